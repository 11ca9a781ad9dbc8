"""Callbacks: from VTK objects, to the panel, and put off until the user pauses."""

from collections.abc import Callable
from typing import Any

Callback = Callable[[], None]


class Observers:
    def __init__(self) -> None:
        self._tags: list[tuple[Any, int]] = []

    def add(self, source: Any, event: int | str, callback: Callback, priority: float = 0.0) -> None:
        self._tags.append((source, source.AddObserver(event, lambda *_: callback(), priority)))

    def removeAll(self) -> None:
        for source, tag in self._tags:
            source.RemoveObserver(tag)
        self._tags.clear()


class Signal:
    def __init__(self) -> None:
        self._callbacks: list[Callback] = []

    def connect(self, callback: Callback) -> None:
        self._callbacks.append(callback)

    def disconnect(self, callback: Callback) -> None:
        self._callbacks.remove(callback)

    def emit(self) -> None:
        for callback in list(self._callbacks):
            callback()


class Postponed:
    """Slow work. It runs at once, unless a timer has been given as `wake`, which must then call `run`."""

    def __init__(self) -> None:
        self.wake: Callback | None = None
        self._waiting: list[Callback] = []

    def add(self, work: Callback) -> None:
        if work not in self._waiting:
            self._waiting.append(work)
        (self.wake or self.run)()

    def run(self) -> None:
        """What this work postpones in its turn waits for the next pause."""
        waiting, self._waiting = self._waiting, []
        for work in waiting:
            work()

    def clear(self) -> None:
        self._waiting.clear()
