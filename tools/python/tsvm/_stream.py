"""A model's state: taking turns at it, saving it, and keeping it whole across a fork."""

import os
import threading
import weakref
from typing import Any

from tsvm import _core
from tsvm._loaded import Loaded, through_a_file


class Stream:
    """The state that a run of calls shares. Where a model has any, its calls take turns."""

    all: "weakref.WeakSet[Stream]" = weakref.WeakSet()
    listing = threading.RLock()

    def __init__(self, loaded: Loaded, instance: _core.Instance | None = None) -> None:
        self.loaded, self.instance = loaded, instance or loaded.module.instance()
        self.has_changed = False
        self.turn = threading.RLock()
        with Stream.listing:
            Stream.all.add(self)

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any], *request: Any) -> Any:
        loaded = self.loaded
        if not loaded.state:
            return loaded.module.call(loaded.method(name), None, args, kwargs, *request)
        with self.turn:
            self.has_changed = True
            return loaded.module.call(loaded.method(name), self.instance, args, kwargs, *request)

    def saved_state(self) -> bytes | None:
        """None where the state is still the file's."""
        with self.turn:
            return through_a_file(self.instance.save) if self.has_changed else None


def restored(loaded: Loaded, state: bytes | None, changes: dict[str, Any]) -> Stream:
    """A stream in that state, of the model with those changes to its options."""
    known = loaded.options.get("settable") or []
    wanted = [*known, *changes.get("settable", []), *(loaded.state if state else [])]
    settable = list(dict.fromkeys(wanted))
    if changes or len(settable) > len(known):
        loaded = loaded.reopened(changes | {"settable": settable})
    stream = Stream(loaded)
    if state:
        stream.instance.load(state)
        stream.has_changed = True
    return stream


def hold_streams() -> None:
    """A fork waits for calls that are changing state, so that the child's is whole."""
    # Whoever has a turn may be about to make a stream, so the list is not kept locked meanwhile.
    with Stream.listing:
        waiting = sorted(Stream.all, key=id)
    for stream in waiting:
        stream.turn.acquire()
    Stream.listing.acquire()
    held.extend(waiting)


def release_streams() -> None:
    while held:
        held.pop().turn.release()
    Stream.listing.release()


held: list[Stream] = []
os.register_at_fork(
    before=hold_streams, after_in_parent=release_streams, after_in_child=release_streams
)
