"""Times runmodel beside libtorch and ONNX Runtime in float32, and prints a Markdown table.

Needs torch, torchvision, transformers, onnx and onnxruntime, and an otherwise idle machine. Weights
are random, which does not change the work. The engines take turns, and each keeps its best median.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import networks
import onnxruntime
import torch
import transformers
from torch import Tensor, nn

Model = tuple[nn.Module, tuple[Any, ...]]
Timer = Callable[[], float]


def vision(name: str, batch: int = 1) -> Model:
    side = networks.side_of(name)
    return networks.classifier(name), (torch.randn(batch, 3, side, side),)


class Encoder(nn.Module):
    """BERT at the size of MiniLM-L6."""

    def __init__(self) -> None:
        super().__init__()
        sizes = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}
        self.bert = transformers.BertModel(transformers.BertConfig(**sizes))

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        return self.bert(tokens, mask, use_cache=False)[0]


def text(length: int) -> Model:
    tokens = torch.randint(30000, (1, length))
    return Encoder().eval(), (tokens, torch.ones_like(tokens))


def perceptron() -> Model:
    network = nn.Sequential(nn.Linear(48, 512))
    for inputs, outputs in [(512, 256), (256, 128), (128, 12)]:
        network.extend([nn.ELU(), nn.Linear(inputs, outputs)])
    return network.eval(), (torch.randn(1, 48),)


class PrimeCounter(nn.Module):
    def forward(self, below: int) -> int:
        marks, primes = [0] * below, 0
        for candidate in range(2, below):
            if marks[candidate] == 0:
                primes += 1
                for crossed in range(candidate * candidate, below, candidate):
                    marks[crossed] = 1
        return primes


MODELS: dict[str, Callable[[], Model]] = {
    **{name: partial(vision, name) for name in networks.CLASSIFIERS},
    "resnet50, batch 8": partial(vision, "resnet50", 8),
    "efficientnet_b0": partial(vision, "efficientnet_b0"),
    "vit_b_32": partial(vision, "vit_b_32"),
    "bert, 128 tokens": partial(text, 128),
    "bert, 16 tokens": partial(text, 16),
    "perceptron": perceptron,
    "sieve": lambda: (torch.jit.script(PrimeCounter().eval()), (100_000,)),
}


def time_calls(call: Callable[[], Any], seconds: float) -> float:
    call()
    stamps = [time.perf_counter()]
    while len(stamps) < 4 or stamps[-1] < stamps[0] + seconds:
        call()
        stamps.append(time.perf_counter())
    return 1000 * statistics.median(b - a for a, b in zip(stamps, stamps[1:], strict=False))


def libtorch_timers(path: Path, args: tuple[Any, ...], seconds: float) -> list[Timer]:
    """One for the file frozen and one for it optimised; the second call compiles, so both warm."""
    timers: list[Timer] = []
    for prepare in [torch.jit.freeze, torch.jit.optimize_for_inference]:
        call = partial(prepare(torch.jit.load(path)), *args)
        call()
        call()
        timers.append(partial(time_calls, call, seconds))
    return timers


def onnx_timers(model: Model, path: Path, threads: int, seconds: float) -> list[Timer]:
    network, args = model
    if isinstance(network, torch.jit.ScriptModule):
        return []
    with torch.enable_grad():
        torch.onnx.export(network, args, str(path), opset_version=17, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(str(path), options)
    inputs = {slot.name: x.numpy() for slot, x in zip(session.get_inputs(), args, strict=True)}
    return [partial(time_calls, partial(session.run, None, inputs), seconds)]


def time_runmodel(command: list[Any]) -> float:
    return float(json.loads(subprocess.check_output(command))["median_ms"])


def best_times(model: Model, folder: Path, options: argparse.Namespace) -> list[float | None]:
    network, args = model
    path, calls = folder / "model.pt", folder / "calls.pt"
    scripted = isinstance(network, torch.jit.ScriptModule)
    torch.jit.save(network if scripted else torch.jit.trace(network, args, check_trace=False), path)
    torch.save([{"method": "forward", "args": args}], calls)
    command = [options.runmodel, "bench", path, "--calls", calls, "--json"]
    command += [f"--threads={options.threads}", f"--seconds={options.seconds}"]
    engines: list[list[Timer]] = [
        libtorch_timers(path, args, options.seconds),
        onnx_timers(model, folder / "model.onnx", options.threads, options.seconds),
        [partial(time_runmodel, command)],
    ]
    samples: list[list[float]] = [[] for _ in engines]
    for _ in range(options.rounds):
        for timers, times in zip(engines, samples, strict=True):
            time.sleep(0.2 if options.threads > 1 else 0)  # for spinning workers to stop
            times.extend(timer() for timer in timers)
    return [min(times, default=None) for times in samples]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="picks models by name")
    parser.add_argument("--runmodel", default="build/runmodel")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.3)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    print("| Model | libtorch | ONNX Runtime | tsvm | Faster peer / tsvm |\n|---|--:|--:|--:|--:|")
    for name, make in MODELS.items():
        if not re.search(options.pattern, name):
            continue
        torch.manual_seed(0)
        with tempfile.TemporaryDirectory() as folder:
            times = best_times(make(), Path(folder), options)
        *peers, ours = filter(None, times)
        cells = " | ".join(f"{ms:.3g}" if ms else "" for ms in times)
        print(f"| {name} | {cells} | {min(peers) / ours:.2f} |", flush=True)


if __name__ == "__main__":
    main()
