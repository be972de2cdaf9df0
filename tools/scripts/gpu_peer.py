"""PyTorch's side of tools/gpu-check: it writes cases, and times itself on them.

For each line "NETWORK PRECISION" on standard input it fills FOLDER with model.pt, calls.pt (four
calls at batch 1, so that graphs are replayed, and a large one), and the first and the last of those
as one.pt and large.pt. It answers in a line:

    ready TOLERANCE SHARE BATCH EQUAL DEFAULT EQUAL DEFAULT EQUAL DEFAULT

The pairs are calls a second, at tsvm's precision and at PyTorch's defaults: at batch 1, at BATCH,
and at batch 1 from 8 threads. Each thread has a stream, and waits for each call. Or it answers
"failed", with the cause on standard error.

The expected results are computed in float64. The tolerance is a few times PyTorch's own error at
that precision, and SHARE gives it as a share of the largest output.
"""

import argparse
import copy
import os
import sys
import time
import traceback
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import networks
import torch
from torch import Tensor, nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
LARGE_BATCHES = {"decoder": 8, "unet": 16}
WARM_CALLS, THREADS = 4, 8
# PyTorch may happen to round little, as where it is allowed TF32 and does not use it.
LEAST_SHARES = {"float32": 1e-4, "tf32": 5e-3, "float16": 1e-3, "bfloat16": 8e-3}
# With any more, a wrong answer could pass.
MOST_SHARE = 0.25

Arguments = tuple[Tensor, ...]


def make_network(name: str, small: bool) -> nn.Module:
    makers = {
        "bert": (networks.Bert, (100, 16, 2, 2)),
        "decoder": (networks.Decoder, (100, 128, 2)),
        "unet": (networks.UNet, (8, 2)),
        "force_field": (networks.ForceField, (16, 1)),
    }
    with torch.device(DEVICE):
        if name in makers:
            maker, small_sizes = makers[name]
            network = maker(*small_sizes) if small else maker()
        else:
            network = networks.untrained_classifier(name)
    # Random layers magnify rounding, and far less where most of each ReLU's inputs are positive.
    norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
    for norm in norms:
        norm.momentum = 1.0
        nn.init.ones_(norm.bias)
    if norms:
        network.train()(*make_arguments(name, network, 16, small))
    return network.eval().requires_grad_(False)


def make_arguments(name: str, network: Any, batch: int, small: bool) -> Arguments:
    with torch.device(DEVICE):
        if name == "bert":
            tokens = torch.randint(100, (batch, 12 if small else 128))
            return tokens, (torch.arange(tokens.size(1)) < tokens.size(1) - 3).long().repeat(
                batch, 1
            )
        if name == "decoder":
            heads, length = network.words.embedding_dim // 64, 16 if small else 1024
            cache = torch.randn(len(network.layers), 2, batch, heads, length, 64)
            return torch.randint(100, (batch, 1)), cache, torch.tensor([length - 3])
        if name == "force_field":
            atoms = 5 if small else 48
            return torch.randint(10, (batch, atoms)), 2 * torch.randn(batch, atoms, 3)
        side = 256 if name == "unet" else networks.side_of(name)
        side = side // 32 * 8 + 16 if small else side
        return (torch.randn(batch, 3, side, side),)


def cast(tensors: Arguments, dtype: torch.dtype) -> Arguments:
    """Copies, since a model may write to them."""
    return tuple(x.to(dtype if x.is_floating_point() else x.dtype, copy=True) for x in tensors)


def call(model: Any, args: Arguments) -> Arguments:
    result = model(*args)
    return tuple(x.detach() for x in (result if isinstance(result, tuple) else [result]))


def set_precision(convolutions_in_tf32: bool, sums_in_half: bool) -> None:
    """PyTorch allows both by default. A trace keeps the first."""
    torch.backends.cudnn.allow_tf32 = convolutions_in_tf32
    torch.backends.cuda.matmul.allow_fp16_reduced_precision_reduction = sums_in_half
    torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = sums_in_half


def compile_network(name: str, network: nn.Module, args: Arguments) -> Any:
    if name == "force_field":
        return torch.jit.script(network)
    return torch.jit.trace(network, args, check_trace=False)


def time_calls(model: Any, args: Arguments, threads: int, seconds: float) -> float:
    def repeat(stream: Any, least: int, deadline: float) -> int:
        calls = 0
        with torch.cuda.stream(stream):
            while calls < least or time.perf_counter() < deadline:
                model(*args)
                if stream is not None:
                    stream.synchronize()
                calls += 1
        return calls

    streams = [torch.cuda.Stream() if DEVICE == "cuda" else None for _ in range(threads)]
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(lambda stream: repeat(stream, WARM_CALLS, 0), streams))
        start = time.perf_counter()
        calls = sum(pool.map(lambda stream: repeat(stream, 1, start + seconds), streams))
        return calls / (time.perf_counter() - start)


def time_model(model: Any, one: Arguments, many: Arguments, small: bool) -> list[float]:
    frozen, seconds = torch.jit.freeze(model), 0.01 if small else 0.4
    runs = [(one, 1), (many, 1), (one, THREADS)]
    return [time_calls(frozen, args, threads, seconds) for args, threads in runs]


def write_calls(
    network: nn.Module, model: Any, calls: list[Arguments], folder: Path
) -> tuple[float, float]:
    """Gives PyTorch's largest error, and the largest output."""
    exact, records, error, peak = copy.deepcopy(network).double(), [], 0.0, 0.0
    dtype = next(network.parameters()).dtype
    for args in calls:
        wanted = call(exact, cast(args, torch.float64))
        for got, right in zip(call(model, cast(args, dtype)), wanted, strict=True):
            error = max(error, float((got - right).abs().nan_to_num(torch.inf).max()))
            peak = max(peak, float(right.abs().max()))
        expected = tuple(x.to("cpu", dtype) for x in wanted)
        on_cpu = tuple(x.cpu() for x in args)
        records.append(
            {
                "method": "forward",
                "args": on_cpu,
                "expected": expected if len(expected) > 1 else expected[0],
            }
        )
    torch.save(records, folder / "calls.pt")
    torch.save(records[:1], folder / "one.pt")
    torch.save(records[-1:], folder / "large.pt")
    return error, peak


def prepare(name: str, precision: str, folder: Path, small: bool) -> str:
    torch.manual_seed(0)
    dtype = torch.float32 if precision == "tf32" else getattr(torch, precision)
    batch = 2 if small else LARGE_BATCHES.get(name, 64)
    set_precision(precision == "tf32", False)
    network = make_network(name, small).to(dtype)
    sizes = [1] * WARM_CALLS + [batch]
    calls = [cast(make_arguments(name, network, size, small), dtype) for size in sizes]
    model = compile_network(name, network, calls[0])
    model.save(str(folder / "model.pt"))
    with torch.jit.optimized_execution(False):
        error, peak = write_calls(network, model, calls, folder)
    tolerance = 4 * error + LEAST_SHARES[precision] * peak
    if not tolerance <= MOST_SHARE * peak:
        raise ArithmeticError(f"PyTorch itself is too far off: {tolerance:.3g} in {peak:.3g}")
    equal = time_model(model, calls[0], calls[-1], small)
    set_precision(True, True)
    usual = time_model(compile_network(name, network, calls[0]), calls[0], calls[-1], small)
    figures = " ".join(f"{a} {b}" for a, b in zip(equal, usual, strict=True))
    return f"ready {tolerance} {100 * tolerance / peak:.2g}% {batch} {figures}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true", help="at tiny sizes, and without a GPU")
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    if DEVICE != "cuda" and not options.small:
        sys.exit(f"PyTorch {torch.__version__} sees no GPU")
    options.folder.mkdir(exist_ok=True)
    warnings.simplefilter("ignore")
    # Whatever a library prints must not pass for an answer.
    with os.fdopen(os.dup(1), "w", buffering=1) as answers:
        os.dup2(2, 1)
        for line in sys.stdin:
            name, precision = line.split()
            try:
                answer = prepare(name, precision, options.folder, options.small)
            except Exception:
                traceback.print_exc()
                answer = "failed"
            torch.cuda.empty_cache()
            print(answer, file=answers)


if __name__ == "__main__":
    main()
