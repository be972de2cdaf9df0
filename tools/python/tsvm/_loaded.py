"""A model's file, opened with some options: all that its instances share."""

import functools
import os
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tsvm import _core
from tsvm._errors import ArgumentError, NotFoundError

Operators = Mapping[str, Callable[..., Any]]
FOR_CONTEXTS = {"threads", "seed", "timeout", "max_memory", "copies"}
FOR_LOADS_TOO = {"timeout", "max_memory"}


def spell(options: Mapping[str, Any]) -> tuple[bytes, ...]:
    """As the library takes them. A list repeats its key, and None leaves it out."""
    return tuple(
        os.fsencode(f"{key}={str(item).lower() if isinstance(item, bool) else item}")
        for key, value in options.items()
        for item in (value if isinstance(value, list | tuple) else [value])
        if item is not None
    )


def through_a_file(write: Callable[[str], None]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        write(os.path.join(folder, "saved"))
        return Path(folder, "saved").read_bytes()


class Loaded:
    def __init__(self, source: Any, options: dict[str, Any], operators: Operators) -> None:
        self.options, self.operators = options, dict(operators)
        on_gpu = any(
            "cuda" in str(v) for k, v in options.items() if k.startswith(("device", "place."))
        )
        if on_gpu and any("!" in schema for schema in operators):
            raise ArgumentError("on a GPU a Python operator gets copies, so it can't write to them")
        is_path = isinstance(source, str | os.PathLike)
        if is_path and b"\0" in os.fsencode(source):
            raise ArgumentError("a path can't hold a zero byte")
        self.module = _core.Module(
            os.fsencode(source) if is_path else source,
            is_path,
            spell({k: v for k, v in options.items() if k not in FOR_CONTEXTS - FOR_LOADS_TOO}),
            spell({k: v for k, v in options.items() if k in FOR_CONTEXTS}),
            tuple(operators.items()),
        )
        listed = self.module.methods()
        self.signatures = dict(listed)
        self.methods = {name: index for index, (name, _) in enumerate(listed)}
        if "forward" in self.methods:
            self.methods.setdefault("__call__", self.methods["forward"])
        self.state = [row.get("path") for row in self.module.inspect("state")]
        # The commonest call takes a shorter way.
        self.plain_forward = None if self.state else self.methods.get("__call__")

    def __reduce__(self) -> tuple[Any, ...]:
        return Loaded, (self.content(), self.options | {"mmap": None}, self.operators)

    def content(self) -> bytes:
        return through_a_file(lambda path: self.module.save(os.fsencode(path), ()))

    def reopened(self, changes: dict[str, Any]) -> "Loaded":
        return Loaded(self.content(), self.options | changes | {"mmap": None}, self.operators)

    @functools.cached_property
    def submodules(self) -> dict[str, bool]:
        """Whether each is in training mode."""
        return {row["path"]: row["training"] for row in self.module.inspect("modules")}

    def method(self, name: str) -> int:
        if name not in self.methods:
            shown = "forward" if name == "__call__" else name
            raise NotFoundError(
                f"the model has no method '{shown}'; it has {list(self.signatures)}"
            )
        return self.methods[name]
