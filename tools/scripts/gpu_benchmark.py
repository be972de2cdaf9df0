"""Checks and times tsvm beside PyTorch on a GPU, and prints a part of tools/gpu-check's report.

Both run the same traced file in float32 with no TF32, from inputs that are on the GPU, and wait for
each call. Each thread has a stream of its own. The figure is calls a second over all the threads.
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
# The first calls capture a graph, so these check its replay too.
CHECKED_CALLS = 4
# As a share of the largest output. Deep networks with random weights magnify rounding.
TOLERANCE = 5e-3


def make_network(name: str, small: bool) -> nn.Module:
    if name != "bert":
        return networks.classifier(name, PEER_DEVICE)
    return (networks.Bert(100, 16, 2, 2) if small else networks.Bert()).to(PEER_DEVICE).eval()


def make_inputs(name: str, batch: int, small: bool) -> tuple[Tensor, ...]:
    if name == "bert":
        tokens = torch.randint(100, (batch, 12 if small else 128), device=PEER_DEVICE)
        return tokens, torch.ones_like(tokens)
    side = 32 if small else networks.side_of(name)
    return (torch.randn(batch, 3, side, side, device=PEER_DEVICE),)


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


def compare(name: str, folder: Path, options: argparse.Namespace) -> tuple[bool, list[str]]:
    """Whether the answers matched, and a cell for each batch and number of threads."""
    path, calls = folder / "model.pt", folder / "calls.pt"
    inputs = [make_inputs(name, batch, options.small) for batch in options.batches]
    traced = torch.jit.trace(make_network(name, options.small), inputs[0], check_trace=False)
    traced.save(str(path))
    records = [{"method": "forward", "args": args, "expected": traced(*args)} for args in inputs]
    torch.save(records[:1] * CHECKED_CALLS + records[1:], calls)
    peak = max(float(record["expected"][0].abs().max()) for record in records)
    matches = run(options, "replay", path, calls, "--atol", TOLERANCE * peak).returncode == 0

    frozen, cells = torch.jit.freeze(traced), []
    for args in inputs:
        torch.save([{"method": "forward", "args": args}], calls)
        for threads in options.threads:
            flags = ["--calls", calls, "--workers", threads, "--seconds", options.seconds, "--json"]
            done = run(options, "bench", path, *flags)
            try:
                theirs = time_pytorch(frozen, args, threads, options.seconds)
                ours = json.loads(done.stdout)["calls_per_second"]
                cells.append(f"{ours:.4g} / {theirs:.4g} = {ours / theirs:.2f}")
            except (torch.cuda.OutOfMemoryError, json.JSONDecodeError):
                cells.append("did not run")
    return matches, cells


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runmodel", default="build/runmodel")
    parser.add_argument("--within", type=float, default=3600, help="seconds to start networks in")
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
    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    names = ["bert"]
    if importlib.util.find_spec("torchvision"):
        names += ["squeezenet1_0"] if options.small else networks.CLASSIFIERS
    else:
        options.notes["The classifiers were not run: torchvision is missing."] = None
    titles = [
        f"batch {b}, {t} thread{'s' * (t > 1)}" for b in options.batches for t in options.threads
    ]
    print(f"Calls a second: tsvm / PyTorch {torch.__version__} on {PEER_DEVICE}.\n")
    print(f"| Network | Answers | {' | '.join(titles)} |\n|---|---|{'--:|' * len(titles)}")
    all_match = True
    for name in names:
        if time.monotonic() > deadline:
            print(f"| {name} | not reached in time |")
            continue
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            matches, cells = compare(name, Path(folder), options)
        all_match &= matches
        print(f"| {name} | {'match' if matches else 'DIFFER'} | {' | '.join(cells)} |", flush=True)
    print("".join(f"\n    {note}" for note in list(options.notes)[:10]))
    return 0 if all_match else 1


if __name__ == "__main__":
    sys.exit(main())
