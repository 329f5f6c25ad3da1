"""Limits on what a pickle makes by repeating itself.

Fifty tuples that each hold the one before twice take 250 bytes, and do no harm where they lie. But
hashing or printing the last would never end.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, TypeVar

CONTAINERS = (tuple, list, dict, set, frozenset)

# Hashing a tuple recurses with no check, and would overflow the stack.
_MAX_TUPLE_DEPTH = 1000
_MAX_HASHED_ITEMS = 1 << 28
_MAX_DESCRIPTION_ITEMS = 1000

_T = TypeVar("_T")


def brief(description: _T) -> _T:
    """What describes a tensor, an array or a storage, once it is known to be safe to go through."""
    waiting: list[Any] = [description]
    for item in waiting:
        if isinstance(item, CONTAINERS):
            if len(waiting) + len(item) > _MAX_DESCRIPTION_ITEMS + 1:
                raise RuntimeError(f"it describes a value with over {_MAX_DESCRIPTION_ITEMS} items")
            waiting += item
            if isinstance(item, dict):
                waiting += dict.values(item)
    return description


class Keys:
    """Counts the work of hashing and comparing the keys of one pickle, before it is done."""

    def __init__(self) -> None:
        # The depth and the items of those that hold others. Each is kept, so its id stays its own.
        self._measured: dict[int, tuple[int, int, object]] = {}
        self._hashed_items = 0

    def _measure_of(self, value: tuple[Any, ...] | frozenset[Any]) -> tuple[int, int, object]:
        return self._measured.get(id(value)) or (1, len(value), value)

    def measure(self, value: object) -> None:
        """Take note of a value that has just been made."""
        if not isinstance(value, (tuple, frozenset)):
            return
        if inner := [self._measure_of(x) for x in value if isinstance(x, (tuple, frozenset))]:
            depths, sizes, _ = zip(*inner)
            depth = max(depths) + 1 if isinstance(value, tuple) else 0  # A set keeps its hashes.
            if depth > _MAX_TUPLE_DEPTH:
                raise RuntimeError(f"its tuples nest over {_MAX_TUPLE_DEPTH} deep")
            size = min(len(value) + sum(sizes), _MAX_HASHED_ITEMS + 1)
            self._measured[id(value)] = depth, size, value

    def admit(self, keys: Iterable[object]) -> None:
        """Raise unless there is room to hash these too."""
        for key in keys:
            if isinstance(key, (tuple, frozenset)):
                self._hashed_items += self._measure_of(key)[1]
        if self._hashed_items > _MAX_HASHED_ITEMS:
            raise RuntimeError(f"the tuples in its keys have over {_MAX_HASHED_ITEMS} items in all")
