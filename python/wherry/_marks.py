"""Naming a stretch of work for a profile. This is apart from the profiler, which is large."""

from __future__ import annotations

from contextlib import ContextDecorator

from wherry import _core


class record_function(ContextDecorator):
    """Names a `with` block or a function in any profile that is being taken."""

    __module__ = "wherry.profiler"

    def __init__(self, name: str, args: str | None = None) -> None:
        self.name = name
        self.args = args
        self._events: list[int] = []

    def _recreate_cm(self) -> record_function:
        """Threads may be in one decorated function at once."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), _events=[])
        return twin

    def __enter__(self) -> record_function:
        self._events.append(_core.open_mark(str(self.name)) if _core.is_profiling() else 0)
        return self

    def __exit__(self, *exception: object) -> None:
        if self._events and (event := self._events.pop()):
            _core.close_event(event)
