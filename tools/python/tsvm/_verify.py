"""From a PyTorch module to a file that tsvm is known to run rightly."""

import copy
import dataclasses
import io
import os
import statistics
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tsvm._model import Model, load

HALF_TOLERANCES = {"torch.float16": 1e-2, "torch.bfloat16": 5e-2}


@dataclasses.dataclass(frozen=True)
class Report:
    model: Model
    largest_difference: float
    pytorch_ms: float
    tsvm_ms: float

    def __str__(self) -> str:
        return (
            f"The answers match; the largest difference is {self.largest_difference:.3g}. "
            f"PyTorch takes {self.pytorch_ms:.3g} ms and tsvm {self.tsvm_ms:.3g} ms: "
            f"{self.pytorch_ms / self.tsvm_ms:.2f} times the speed."
        )


def leaves_of(value: Any) -> list[Any]:
    if dataclasses.is_dataclass(value) and not isinstance(value, Mapping):
        value = vars(value)
    if isinstance(value, Mapping):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return [leaf for item in value for leaf in leaves_of(item)]
    return [] if value is None else [value]


def largest_difference(torch: Any, got: Any, wanted: Any, tolerance: float | None) -> float:
    """Raises AssertionError, as torch.testing does, where the two differ by too much."""
    ours, theirs, largest = leaves_of(got), leaves_of(wanted), 0.0
    if len(ours) != len(theirs):
        raise AssertionError(f"tsvm gives {len(ours)} values, and PyTorch {len(theirs)}")
    for our, their in zip(ours, theirs, strict=True):
        if isinstance(their, str):
            if our != their:
                raise AssertionError(f"tsvm gives {our!r}, and PyTorch {their!r}")
            continue
        our, their = torch.as_tensor(our).cpu(), torch.as_tensor(their).cpu()
        is_exact = not (their.is_floating_point() or their.is_complex())
        finite = their.isfinite()
        allowed = HALF_TOLERANCES.get(str(their.dtype), 1e-4) if tolerance is None else tolerance
        allowed = 0.0 if is_exact else allowed
        scale = 0.0 if is_exact or not finite.any() else their[finite].abs().double().mean().item()
        torch.testing.assert_close(our, their, rtol=allowed, atol=allowed * scale, equal_nan=True)
        if scale:
            largest = max(largest, (our - their)[finite].abs().max().item())
    return largest


def median_ms(call: Callable[[], Any], seconds: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def verify(
    module: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None = None,
    *,
    path: str | os.PathLike[str] | None = None,
    dynamic_shapes: Any = None,
    tolerance: float | None = None,
    seconds: float = 1.0,
    **options: Any,
) -> Report:
    """Exports a module, checks tsvm's answer against PyTorch's, and times both.

    A scripted or traced module is saved as it is. The file goes to `path`, if the answers match:
    floats within `tolerance` times the sum of their magnitude and their tensor's mean magnitude.
    Otherwise this raises AssertionError. Neither the module nor the arguments are changed. tsvm
    has as many threads as PyTorch, unless `options`, which go to `load`, say otherwise.
    """
    import torch

    if any(getattr(part, "training", False) for part in module.modules()):
        raise ValueError("the module is in training mode; call its eval() first")
    inputs = (tuple(args) if isinstance(args, tuple | list) else (args,), kwargs or {})
    module, file = copy.deepcopy(module), io.BytesIO()
    if isinstance(module, torch.jit.ScriptModule):
        torch.jit.save(module, file)
    else:
        program = torch.export.export(module, *copy.deepcopy(inputs), dynamic_shapes=dynamic_shapes)
        torch.export.save(program, file)
    model = load(file.getvalue(), **{"threads": torch.get_num_threads(), **options})

    def bound(function: Any) -> Callable[[], Any]:
        own_args, own_kwargs = copy.deepcopy(inputs)
        return lambda: function(*own_args, **own_kwargs)

    ours, theirs = bound(model.instance()), bound(module)
    with torch.no_grad():
        difference = largest_difference(torch, ours(), theirs(), tolerance)
        if path is not None:
            Path(path).write_bytes(file.getvalue())
        return Report(model, difference, median_ms(theirs, seconds), median_ms(ours, seconds))
