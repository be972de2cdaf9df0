"""Checks and times tsvm beside PyTorch on a GPU, and prints a part of tools/gpu-check's report.

Both run the same traced file from inputs that are on the GPU, and wait for each call. TF32 is off
in both, unless the row names it. Each thread has a stream of its own. The figure is calls a second
over all the threads.
"""

import argparse
import importlib.util
import json
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import networks
import torch
from torch import Tensor, nn

PEER_DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# The first calls build graphs, so these check their replay too.
CHECKED_CALLS = 4
# As a share of the largest output. Deep networks with random weights magnify rounding.
TOLERANCES = {"float32": 5e-3, "tf32": 0.1, "float16": 0.1}
# The most telling come first, since the time may run out.
FIRST_ROWS = [(name, precision) for precision in TOLERANCES for name in ("bert", "resnet50")]


def make_network(name: str, small: bool) -> nn.Module:
    if name != "bert":
        return networks.classifier(name, PEER_DEVICE)
    return (networks.Bert(100, 16, 2, 2) if small else networks.Bert()).to(PEER_DEVICE).eval()


def make_inputs(name: str, batch: int, dtype: torch.dtype, small: bool) -> tuple[Tensor, ...]:
    if name == "bert":
        tokens = torch.randint(100, (batch, 12 if small else 128), device=PEER_DEVICE)
        return tokens, torch.ones_like(tokens)
    side = 32 if small else networks.side_of(name)
    return (torch.randn(batch, 3, side, side, dtype=dtype, device=PEER_DEVICE),)


def time_pytorch(model: Any, args: tuple[Tensor, ...], threads: int, seconds: float) -> float:
    streams = [torch.cuda.Stream() if PEER_DEVICE == "cuda" else None for _ in range(threads)]

    def repeat(stream: Any, least: int, deadline: float) -> int:
        calls = 0
        with torch.no_grad(), torch.cuda.stream(stream):
            while calls < least or time.perf_counter() < deadline:
                model(*args)
                if stream:
                    stream.synchronize()
                calls += 1
        return calls

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda stream: repeat(stream, CHECKED_CALLS, 0), streams))
        start = time.perf_counter()
        calls = sum(pool.map(lambda stream: repeat(stream, 1, start + seconds), streams))
        return calls / (time.perf_counter() - start)


def run(options: argparse.Namespace, *arguments: Any) -> subprocess.CompletedProcess[str]:
    """Runs runmodel on the GPU, and notes its warnings, which say where a library was left out."""
    if PEER_DEVICE == "cuda":
        torch.cuda.empty_cache()
    command = [options.runmodel, *map(str, arguments), "--device", "cuda"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    options.notes.update(dict.fromkeys(done.stderr.splitlines()[:2]))
    return done


def compare(
    name: str, precision: str, folder: Path, options: argparse.Namespace
) -> tuple[bool, list[str]]:
    """Whether every run gave the right answer, and a cell for each batch and number of threads."""
    path, calls = folder / "model.pt", folder / "calls.pt"
    dtype, tf32 = torch.float16 if precision == "float16" else torch.float32, precision == "tf32"
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = tf32
    setting = ["--option", f"cuda.tf32={str(tf32).lower()}"]
    inputs = [make_inputs(name, batch, dtype, options.small) for batch in options.batches]
    network = make_network(name, options.small).to(dtype)
    traced = torch.jit.trace(network, inputs[0], check_trace=False)
    traced.save(str(path))
    records = [{"method": "forward", "args": args, "expected": traced(*args)} for args in inputs]
    torch.save(records[:1] * CHECKED_CALLS + records[1:], calls)
    peak = max(float(record["expected"][0].abs().max()) for record in records)
    tolerance = TOLERANCES[precision] * peak
    matches = run(options, "replay", path, calls, "--atol", tolerance, *setting).returncode == 0

    frozen, cells = torch.jit.freeze(traced), []
    for args in inputs:
        torch.save([{"method": "forward", "args": args}], calls)
        for threads in options.threads:
            flags = ["--calls", calls, "--workers", threads, "--seconds", options.seconds, "--json"]
            done = run(options, "bench", path, *flags, *setting)
            if done.returncode != 0:
                matches &= "out of memory" in done.stderr
                cells.append("did not run")
                continue
            ours = json.loads(done.stdout)["calls_per_second"]
            try:
                theirs = time_pytorch(frozen, args, threads, options.seconds)
                cells.append(f"{ours:.4g} / {theirs:.4g} = {ours / theirs:.2f}")
            except torch.cuda.OutOfMemoryError:
                cells.append(f"{ours:.4g} / out of memory")
    return matches, cells


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runmodel", default="build/runmodel")
    parser.add_argument("--within", type=float, default=3600, help="seconds to finish in")
    parser.add_argument("--small", action="store_true", help="two networks, at tiny sizes")
    options = parser.parse_args()
    options.batches, options.threads = ([1, 2], [1, 2]) if options.small else ([1, 64], [1, 8])
    options.seconds = 0.01 if options.small else 0.4
    options.notes = {}
    return options


def main() -> int:
    options = read_options()
    deadline = time.monotonic() + options.within
    warnings.simplefilter("ignore")
    torch.set_grad_enabled(False)
    rows = [*FIRST_ROWS, *((name, "float32") for name in networks.CLASSIFIERS)]
    if options.small:
        rows = [("bert", "float32"), ("squeezenet1_0", "float32")]
    if not importlib.util.find_spec("torchvision"):
        rows = [row for row in rows if row[0] == "bert"]
        options.notes["The classifiers were not run: torchvision is missing."] = None
    titles = [
        f"batch {b}, {t} thread{'s' * (t > 1)}" for b in options.batches for t in options.threads
    ]
    print(f"Calls a second: tsvm / PyTorch {torch.__version__} on {PEER_DEVICE}.\n")
    print(f"| Network | Answers | {' | '.join(titles)} |\n|---|---|{'--:|' * len(titles)}")
    all_match, longest = True, 0.0
    for name, precision in rows:
        title, start = name if precision == "float32" else f"{name}, {precision}", time.monotonic()
        if start + longest > deadline:
            print(f"| {title} | not reached in time |")
            continue
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            matches, cells = compare(name, precision, Path(folder), options)
        all_match &= matches
        longest = max(longest, time.monotonic() - start)
        print(f"| {title} | {'match' if matches else 'FAIL'} | {' | '.join(cells)} |", flush=True)
    print("".join(f"\n    {note}" for note in list(options.notes)[:10]))
    return 0 if all_match else 1


if __name__ == "__main__":
    sys.exit(main())
