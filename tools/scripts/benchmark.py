"""Times runmodel beside libtorch, ONNX Runtime and OpenVINO, and prints a Markdown table.

Needs torch, torchvision, timm, transformers, onnx, onnxruntime and openvino, and an otherwise idle
machine. All runs in float32. Weights are random, which does not change the work. The engines take
turns, and each keeps its best median. draw_benchmark.py makes a chart of the table.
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
import openvino
import torch
from torch import Tensor, nn

Model = tuple[nn.Module, tuple[Any, ...]]
Timer = Callable[[], float]


def vision(name: str, batch: int = 1) -> Model:
    side = networks.side_of(name)
    return networks.classifier(name), (torch.randn(batch, 3, side, side),)


def from_timm(name: str) -> Model:
    import timm

    network = timm.create_model(name)
    size = network.pretrained_cfg["input_size"]
    # Layer scales and some norms start at or near zero, and would switch their branches off.
    for parameter in network.parameters():
        if parameter.abs().max() < 1e-3:
            parameter.normal_(0, 0.1)
    return networks.with_real_statistics(network, torch.randn(2, *size)), (torch.randn(1, *size),)


class HiddenStates(nn.Module):
    """A model of transformers, by the name of its configuration, with its first result alone."""

    def __init__(self, family: str, **settings: Any) -> None:
        import transformers

        super().__init__()
        config = transformers.AutoConfig.for_model(family, use_cache=False, **settings)
        self.network = transformers.AutoModel.from_config(config)

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.network(*inputs)[0]


def text(family: str, length: int, **settings: Any) -> Model:
    tokens = torch.randint(30000, (1, length))
    return HiddenStates(family, **settings).eval(), (tokens, torch.ones_like(tokens))


def signal(family: str, size: tuple[int, ...], **settings: Any) -> Model:
    return HiddenStates(family, **settings).eval(), (torch.randn(1, *size),)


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


MINI_LM = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}
TIMM = """mobilevit_xs efficientformer_l1 edgenext_small pvt_v2_b0 swin_s3_tiny_224 convnextv2_atto
    poolformer_s12 regnety_016 seresnext26d_32x4d tf_efficientnetv2_b0 ghostnet_100
    res2net50_26w_4s""".split()

GROUPS: dict[str, dict[str, Callable[[], Model]]] = {
    "classifiers": {name: partial(vision, name) for name in networks.CLASSIFIERS},
    "mixed": {
        "resnet50, batch 8": partial(vision, "resnet50", 8),
        "efficientnet_b0": partial(vision, "efficientnet_b0"),
        "vit_b_32": partial(vision, "vit_b_32"),
        "bert, 128 tokens": partial(text, "bert", 128, **MINI_LM),
        "bert, 16 tokens": partial(text, "bert", 16, **MINI_LM),
        "perceptron": perceptron,
        "sieve": lambda: (torch.jit.script(PrimeCounter().eval()), (100_000,)),
    },
    "architectures": {
        **{name: partial(from_timm, name) for name in TIMM},
        "mobilebert, 64 tokens": partial(text, "mobilebert", 64),
        "segformer, 256x256": partial(signal, "segformer", (3, 256, 256)),
        "wav2vec2, 1 second": partial(signal, "wav2vec2", (16000,), **MINI_LM),
    },
}
ENGINES = ["libtorch", "ONNX Runtime", "OpenVINO", "tsvm"]


def save(model: Model, folder: Path) -> None:
    """Writes calls.pt last, so that it marks a whole folder. Loops do not reach ONNX unchanged."""
    network, args = model
    folder.mkdir(parents=True, exist_ok=True)
    if not isinstance(network, torch.jit.ScriptModule):
        with torch.enable_grad():  # keeps attention out of a fused operator that ONNX lacks
            onnx = str(folder / "model.onnx")
            torch.onnx.export(network, args, onnx, opset_version=17, dynamo=False)
        network = torch.jit.trace(network, args, check_trace=False)
    torch.jit.save(network, folder / "model.pt")
    torch.save([{"method": "forward", "args": args}], folder / "calls.pt")


def time_calls(call: Callable[[], Any], seconds: float) -> float:
    call()
    stamps = [time.perf_counter()]
    while len(stamps) < 4 or stamps[-1] < stamps[0] + seconds:
        call()
        stamps.append(time.perf_counter())
    return 1000 * statistics.median(b - a for a, b in zip(stamps, stamps[1:], strict=False))


def libtorch_calls(path: Path, args: tuple[Any, ...]) -> list[Callable[[], Any]]:
    """The file as it is, frozen and optimised. The second call compiles, so each is warmed up."""
    calls: list[Callable[[], Any]] = []
    for prepare in [nn.Module.eval, torch.jit.freeze, torch.jit.optimize_for_inference]:
        try:
            call = partial(prepare(torch.jit.load(path).eval()), *args)
            call()
            call()
        except RuntimeError:
            continue  # PyTorch fails on some models in one of these forms
        calls.append(call)
    return calls


def onnx_runtime_call(path: Path, args: tuple[Any, ...], threads: int) -> Callable[[], Any]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(str(path), options)
    inputs = {slot.name: x.numpy() for slot, x in zip(session.get_inputs(), args, strict=True)}
    return partial(session.run, None, inputs)


def openvino_call(path: Path, args: tuple[Any, ...], threads: int) -> Callable[[], Any]:
    """Compiled for these very sizes. Left to itself it would use bfloat16 where it can."""
    settings = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "ENABLE_CPU_PINNING": False,
    }
    request = openvino.Core().compile_model(str(path), "CPU", settings).create_infer_request()
    return partial(request.infer, [x.numpy() for x in args], share_inputs=True, share_outputs=True)


def time_runmodel(command: list[Any]) -> float:
    return float(json.loads(subprocess.check_output(command))["median_ms"])


def best_times(folder: Path, options: argparse.Namespace) -> list[float | None]:
    path, onnx, calls = folder / "model.pt", folder / "model.onnx", folder / "calls.pt"
    args = torch.load(calls)[0]["args"]
    peers = [libtorch_calls(path, args)]
    for make_call in [onnx_runtime_call, openvino_call]:
        peers.append([make_call(onnx, args, options.threads)] if onnx.exists() else [])
    engines: list[list[Timer]] = [
        [partial(time_calls, call, options.seconds) for call in peer] for peer in peers
    ]
    command = [options.runmodel, "bench", path, "--calls", calls, "--json"]
    command += [f"--threads={options.threads}", f"--seconds={options.seconds}"]
    engines.append([partial(time_runmodel, command)])
    samples: list[list[float]] = [[] for _ in engines]
    for _ in range(options.rounds):
        for timers, times in zip(engines, samples, strict=True):
            time.sleep(0.2 if options.threads > 1 else 0)  # for spinning workers to stop
            times.extend(timer() for timer in timers)
    return [min(times, default=None) for times in samples]


def measure(name: str, make: Callable[[], Model], options: argparse.Namespace) -> float:
    """Prints a row, and gives its last figure."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(options.keep or scratch) / re.sub(r"\W+", "_", name)
        if not (folder / "calls.pt").exists():
            torch.manual_seed(0)
            save(make(), folder)
        times = best_times(folder, options)
    *peers, ours = filter(None, times)
    cells = " | ".join(f"{ms:.3g}" if ms else "" for ms in times)
    print(f"| {name} | {cells} | {min(peers) / ours:.2f} |", flush=True)
    return min(peers) / ours


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="picks models by name or by group")
    parser.add_argument("--runmodel", default="build/runmodel")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument("--seconds", type=float, default=0.3)
    parser.add_argument("--keep", help="a folder that keeps the models' files for the next run")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)
    chosen = {
        name: make
        for group, models in GROUPS.items()
        for name, make in models.items()
        if options.pattern == group or re.search(options.pattern, name)
    }
    if not chosen:
        parser.error(f"no model matches {options.pattern!r}; the groups are {', '.join(GROUPS)}")
    print(f"| Model | {' | '.join(ENGINES)} | Fastest peer / tsvm |\n|---|--:|--:|--:|--:|--:|")
    gains = [measure(name, make, options) for name, make in chosen.items()]
    print(f"\nThe geometric mean is {statistics.geometric_mean(gains):.2f}.")


if __name__ == "__main__":
    main()
