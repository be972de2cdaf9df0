"""An exception for each of the library's codes."""


class Error(Exception):
    """Anything that the library refuses. `code` is its `tsvm_code`."""

    code = 0


class ArgumentError(Error, TypeError):
    """A wrong option, or a wrong count or name of arguments."""

    code = 1


class NotFoundError(Error, AttributeError):
    """No method or attribute has that name."""

    code = 2


class FileError(Error, OSError):
    """A file could not be read or written."""

    code = 3


class FormatError(Error):
    """A file is damaged, or holds no model."""

    code = 4


class UnsupportedError(Error, NotImplementedError):
    """The model needs an operator or a feature that tsvm lacks."""

    code = 5


class WrongTypeError(Error, TypeError):
    """A value has the wrong type, or a tensor the wrong dtype."""

    code = 6


class ShapeError(Error, ValueError):
    """A tensor has the wrong rank or sizes."""

    code = 7


class OutOfRangeError(Error, IndexError):
    """An index, a dimension or a key is out of range."""

    code = 8


class InvalidValueError(Error, ValueError):
    """An operator was given a value that it can't take."""

    code = 9


class RaisedError(Error):
    """The model's own `raise` or `assert`."""

    code = 10


class OutOfMemoryError(Error, MemoryError):
    """There is no memory, or none within `max_memory`."""

    code = 11


class LimitError(Error):
    """Past a fixed limit, such as rank or nesting."""

    code = 12


class TimeLimitError(Error):
    """Past the `timeout`."""

    code = 13


class InterruptError(Error):
    """The call or the load was interrupted."""

    code = 14


class BusyError(Error):
    """A model with state was called from inside one of its own calls."""

    code = 15


class DeviceError(Error):
    """A device is missing, failed, or is not the one expected."""

    code = 16


class InternalError(Error):
    """A fault in tsvm itself."""

    code = 17


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


def error_of(code: int, message: bytes) -> Error:
    return _BY_CODE.get(code, Error)(message.decode(errors="replace"))
