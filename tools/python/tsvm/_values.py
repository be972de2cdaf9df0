"""The values that the extension module leaves to Python: the rarer arrays, and torch tensors.

Nothing here imports PyTorch: whoever passes a torch tensor has done so already.
"""

import _signal  # type: ignore[import-not-found]
import collections
import dataclasses
import functools
import os
import sys
import threading
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tsvm import _core
from tsvm._errors import UnsupportedError, WrongTypeError, error_of

FROM_TORCH, REQUIRES_GRAD = 1, 2  # as in core/convert.c
LEVELS = {"qint8": "int8", "quint8": "uint8", "qint32": "int32"}
LOG_WARNING = 1


@dataclasses.dataclass(frozen=True)
class Marked:
    tensor: Any


def requires_grad(array: Any) -> Any:
    """Marks an argument as one whose gradient is wanted, as `requires_grad_` does in PyTorch."""
    return Marked(array)


@functools.cache
def connect_torch(torch: Any) -> None:
    """From then on `adapt` gets only tensors that need care, or that `to_dlpack` refuses."""
    needs_care = ("requires_grad", "is_cuda", "is_conj", "is_neg")
    _core.connect_torch(
        torch.Tensor, needs_care, torch.utils.dlpack.to_dlpack, torch._C._from_dlpack
    )


def adapt(thing: Any) -> tuple[Any, int]:
    """What to pass in place of `thing`, and flags for it."""
    torch = sys.modules.get("torch")
    if torch and isinstance(thing, torch.Tensor):
        connect_torch(torch)
        wanted = thing.requires_grad and thing.dtype in (torch.float32, torch.float64)
        return from_torch(torch, thing), FROM_TORCH | (REQUIRES_GRAD if wanted else 0)
    if isinstance(thing, Marked):
        return thing.tensor, REQUIRES_GRAD
    if isinstance(thing, np.ndarray):
        return from_awkward_array(thing), 0
    if isinstance(thing, np.number | np.bool_) and not isinstance(thing.item(), np.generic):
        return thing.item(), 0
    if torch and isinstance(thing, torch.device):
        return str(thing), 0
    if torch and isinstance(thing, torch.dtype):
        return _core.DTYPES[str(thing).removeprefix("torch.")], 0
    if isinstance(thing, Mapping):
        return dict(thing), 0
    if isinstance(thing, bytes):
        return thing.decode(errors="surrogateescape"), 0
    if hasattr(thing, "__dlpack__"):
        return thing.__dlpack__(max_version=(1, 0)), 0
    if isinstance(thing, Sequence):
        return list(thing), 0
    raise WrongTypeError(f"a model can't take a value of type {type(thing).__name__}")


def from_awkward_array(array: np.ndarray) -> Any:
    """For a subclass, or a layout or a dtype that the buffer protocol can't give as it is."""
    if isinstance(array, np.ma.MaskedArray):
        raise WrongTypeError("a model can't take a masked array; fill it first")
    if type(array) is not np.ndarray:
        return np.asarray(array)
    if array.dtype.name not in _core.DTYPES:
        raise WrongTypeError(f"a model can't take an array of {array.dtype}")
    plain = np.require(array, array.dtype.newbyteorder("="), ["C", "A"])
    bits = plain.view(f"u{plain.itemsize}") if plain.itemsize <= 8 else plain
    return _core.retyped(bits, _core.DTYPES[array.dtype.name])


def from_torch(torch: Any, tensor: Any) -> Any:
    if tensor.layout is not torch.strided:
        coo = tensor.detach().cpu().to_sparse()
        sizes = np.array(coo.shape, np.int64).tobytes()
        return _core.new_sparse((coo._indices(), coo._values()), sizes)
    if tensor.is_quantized:
        if tensor.qscheme() == torch.per_tensor_affine:
            axis, pairs = -1, [tensor.q_scale(), tensor.q_zero_point()]
        else:
            axis = tensor.q_per_channel_axis()
            pairs = [
                tensor.q_per_channel_scales().tolist(),
                tensor.q_per_channel_zero_points().tolist(),
            ]
        return _core.new_quantised(tensor.int_repr().cpu(), axis, np.array(pairs, float).tobytes())
    if tensor.is_conj() or tensor.is_neg():
        tensor = tensor.resolve_conj().resolve_neg()
    if tensor.is_cuda:
        # A call follows the work of the default stream.
        stream = torch.cuda.current_stream(tensor.device)
        if stream != torch.cuda.default_stream(tensor.device):
            torch.cuda.default_stream(tensor.device).wait_stream(stream)
    return torch.utils.dlpack.to_dlpack(tensor)


def read(value: _core.Value, dtype: str) -> np.ndarray:
    array = np.empty(np.frombuffer(value._describe()[1], np.int64), dtype)
    value._read_into(array, _core.DTYPES[dtype])
    return array


def to_numpy(value: _core.Value) -> np.ndarray:
    """A dense copy on the host. A dtype that NumPy lacks gives its real values as float32."""
    dtype = value._describe()[0]
    return read(value, "float32" if dtype.startswith(("q", "bfloat", "float8")) else dtype)


def to_quantised(torch: Any, value: _core.Value, dtype: str) -> Any:
    levels = torch.from_numpy(read(value, LEVELS[dtype]))
    axis, *pairs = value._quantisation()
    scales, zero_points = (torch.tensor(np.frombuffer(part)) for part in pairs)
    if axis < 0:
        return torch._make_per_tensor_quantized_tensor(levels, scales.item(), int(zero_points))
    if not torch.equal(zero_points, zero_points.round()):
        raise UnsupportedError("PyTorch can't be given a tensor with fractional zero points")
    return torch._make_per_channel_quantized_tensor(levels, scales, zero_points.long(), axis)


def to_torch(value: _core.Value, is_on_host: bool) -> Any:
    torch = sys.modules["torch"]
    dtype, sizes, device = value._describe()
    if dtype in LEVELS:
        return to_quantised(torch, value, dtype)
    if parts := value._sparse_parts():
        indices, values = (to_torch(part, is_on_host) for part in parts)
        shape = np.frombuffer(sizes, np.int64).tolist()
        return torch.sparse_coo_tensor(
            indices.to(values.device), values, shape, check_invariants=False
        )
    if is_on_host and device != "cpu":
        return torch.from_numpy(to_numpy(value)).to(getattr(torch, dtype))
    return torch._C._from_dlpack(value._to_capsule())


@functools.lru_cache(maxsize=1024)
def tuple_class(name: str, fields: tuple[str, ...]) -> type:
    short = name.rpartition(".")[2]
    make: Any = collections.namedtuple
    made = make(short if short.isidentifier() else "Result", fields, rename=True)
    made.__reduce__ = lambda self: (named_tuple, (name, fields, tuple(self)))
    return made


def named_tuple(name: str | None, fields: tuple[str, ...], items: tuple[Any, ...]) -> Any:
    return tuple_class(name or "", fields)(*items)


def log(kind: int, message: bytes) -> None:
    text = message.decode(errors="replace")
    if kind == LOG_WARNING:
        warnings.warn(text, stacklevel=3)
    else:
        print(text)


def note_main_thread() -> None:
    _core.set_main_thread(threading.main_thread().ident or 0)


# signal.getsignal wraps _signal's in a microsecond of enums.
_core.connect(
    *(adapt, to_numpy, to_torch, named_tuple, error_of, log),
    *(np.ndarray, np.asarray, _signal.getsignal, _signal.default_int_handler),
)
note_main_thread()
os.register_at_fork(after_in_child=note_main_thread)
