"""Runs PyTorch models with no PyTorch: `model = tsvm.load("model.pt2")`, and then `model(x)`."""

from tsvm._core import VERSION, Value
from tsvm._errors import (
    ArgumentError,
    BusyError,
    DeviceError,
    Error,
    FileError,
    FormatError,
    InternalError,
    InterruptError,
    InvalidValueError,
    LimitError,
    NotFoundError,
    OutOfMemoryError,
    OutOfRangeError,
    RaisedError,
    ShapeError,
    TimeLimitError,
    UnsupportedError,
    WrongTypeError,
)
from tsvm._model import Method, Model, load
from tsvm._values import requires_grad
from tsvm._verify import Report, verify

__version__ = VERSION
__all__ = [
    "ArgumentError",
    "BusyError",
    "DeviceError",
    "Error",
    "FileError",
    "FormatError",
    "InternalError",
    "InterruptError",
    "InvalidValueError",
    "LimitError",
    "Method",
    "Model",
    "NotFoundError",
    "OutOfMemoryError",
    "OutOfRangeError",
    "RaisedError",
    "Report",
    "ShapeError",
    "TimeLimitError",
    "UnsupportedError",
    "Value",
    "WrongTypeError",
    "load",
    "requires_grad",
    "verify",
]
