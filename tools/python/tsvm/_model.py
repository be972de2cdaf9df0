"""Models, their methods and their state."""

import inspect
import itertools
import os
from collections.abc import Iterable, Mapping
from typing import IO, Any

from tsvm._errors import ArgumentError, NotFoundError
from tsvm._loaded import Loaded, Operators, spell
from tsvm._stream import Stream, restored


def load(
    source: str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes],
    *,
    device: Any = None,
    threads: int | None = None,
    operators: Operators | None = None,
    options: Mapping[str, Any] | None = None,
    **more_options: Any,
) -> "Model":
    """Opens a TorchScript, torch.export or .tsvm file, from its path or its content.

    `threads` share each call. `operators` maps schemas to Python functions. Other keywords are the
    library's options, and `options` takes those whose names have dots.
    """
    chosen = {
        "device": device and str(device),
        "threads": threads,
        **(options or {}),
        **more_options,
    }
    if isinstance(chosen.get("settable"), str):
        chosen["settable"] = [chosen["settable"]]
    return Model(
        Loaded(source.read() if hasattr(source, "read") else source, chosen, operators or {})
    )


def unpickled(loaded: Loaded, state: bytes | None) -> "Model":
    return Model(restored(loaded, state, {}))


class Model:
    """A loaded model. Call it, or its methods; its attributes and submodules are Python's."""

    __slots__ = ("__weakref__", "_stream")
    _stream: Stream

    def __init__(self, of: Loaded | Stream) -> None:
        object.__setattr__(self, "_stream", of if isinstance(of, Stream) else Stream(of))

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        loaded = self._stream.loaded
        if loaded.plain_forward is not None:
            return loaded.module.call(loaded.plain_forward, None, args, kwargs)
        return self._stream.call("__call__", args, kwargs)

    def __getattr__(self, name: str) -> Any:
        return self[name]

    def __getitem__(self, path: str) -> Any:
        """A method, a submodule, or a copy of an attribute, even one whose name Model has too."""
        stream = self._stream
        if path in stream.loaded.signatures:
            return Method(self, path)
        if path in stream.loaded.submodules:
            return Submodule(self, path)
        with stream.turn:
            return stream.instance.get(path)

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __setitem__(self, path: str, value: Any) -> None:
        if isinstance(self[path], Method | Submodule):
            raise ArgumentError(f"'{path}' is a method or a submodule, which can't be set")
        # Its value may have been folded into the code.
        if path not in (self._stream.loaded.options.get("settable") or []):
            self._reopen(settable=[path])
        stream = self._stream
        with stream.turn:
            stream.instance.set(path, value)
            stream.has_changed = True

    def __dir__(self) -> Iterable[str]:
        loaded = self._stream.loaded
        paths = [*loaded.submodules, *(row["path"] for row in self.inspect("attributes"))]
        return [*super().__dir__(), *loaded.signatures, *(p for p in paths if p.isidentifier())]

    def __repr__(self) -> str:
        return f"<tsvm.Model {'; '.join(self._stream.loaded.signatures.values())}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return unpickled, (self._stream.loaded, self._stream.saved_state())

    def __copy__(self) -> "Model":
        stream = self._stream
        with stream.turn:
            copy = Stream(stream.loaded, stream.instance.clone())
            copy.has_changed = stream.has_changed
        return Model(copy)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Model":
        return self.__copy__()

    def _reopen(self, **changes: Any) -> None:
        stream = self._stream
        with stream.turn:
            object.__setattr__(
                self, "_stream", restored(stream.loaded, stream.saved_state(), changes)
            )

    @property
    def extra_files(self) -> dict[str, bytes]:
        return self._stream.loaded.module.extra_files()

    def instance(self) -> "Model":
        """The same model with state of its own, as the file has it. The weights are shared."""
        return Model(self._stream.loaded)

    def eval(self) -> "Model":
        if any(self._stream.loaded.submodules.values()):
            self._reopen(eval=True)
        return self

    def to(self, device: Any) -> "Model":
        if str(device) != (self._stream.loaded.options["device"] or "cpu"):
            self._reopen(device=str(device))
        return self

    def inspect(self, topic: str) -> list[dict[str, Any]]:
        """The rows of tsvm_module_inspect, as for "unsupported" or "attributes"."""
        return self._stream.loaded.module.inspect(topic)

    def save(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Writes the model as it was opened, as a .tsvm file."""
        self._stream.loaded.module.save(os.fsencode(path), spell(options))


class Submodule:
    """A way to the attributes below it. It can't be called, since its code is inlined."""

    __slots__ = ("_model", "_path")
    _model: Model
    _path: str

    def __init__(self, model: Model, path: str) -> None:
        object.__setattr__(self, "_model", model)
        object.__setattr__(self, "_path", path)

    def __getattr__(self, name: str) -> Any:
        return self[name]

    def __getitem__(self, name: str | int) -> Any:
        try:
            return self._model[f"{self._path}.{name}"]
        except NotFoundError as error:
            raise IndexError(name) if isinstance(name, int) else error from None

    def __setattr__(self, name: str, value: Any) -> None:
        self._model[f"{self._path}.{name}"] = value

    def __reduce__(self) -> tuple[Any, ...]:
        return Submodule, (self._model, self._path)


class Method:
    def __init__(self, model: Model, name: str) -> None:
        self._model, self.__name__ = model, name

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._model._stream.call(self.__name__, args, kwargs)

    def __repr__(self) -> str:
        return f"<tsvm.Method {self._model._stream.loaded.signatures[self.__name__]}>"

    def _parameters(self) -> Iterable[tuple[str, str, int, Any, int, Any]]:
        loaded = self._model._stream.loaded
        for index in itertools.count():
            parameter = loaded.module.parameter(loaded.method(self.__name__), index)
            if not parameter:
                return
            yield parameter

    @property
    def __signature__(self) -> inspect.Signature:
        kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        return inspect.Signature(
            [
                inspect.Parameter(
                    name,
                    kinds[by_name],
                    annotation=annotation,
                    default=default if has_default else inspect.Parameter.empty,
                )
                for name, annotation, has_default, default, by_name, _ in self._parameters()
            ]
        )

    @property
    def inputs(self) -> dict[str, Any]:
        """For each parameter, what the file knows of its dtype and sizes, or None."""
        return {parameter[0]: parameter[-1] for parameter in self._parameters()}

    def gradients(
        self, /, *args: Any, of: str | None = None, weights: Any = None, **kwargs: Any
    ) -> tuple[Any, dict[str, Any]]:
        """The result, and the gradients of its sum for the arguments that require one.

        The model must have been loaded with `gradients=True`. `of` is the dotted path of a tensor
        in the result, where it has several, and `weights` multiply it before the sum.
        """
        if kwargs:
            bound = self.__signature__.bind(*args, **kwargs)
            bound.apply_defaults()
            args = tuple(bound.arguments.values())
        return self._model._stream.call(self.__name__, args, {}, (of, weights))
