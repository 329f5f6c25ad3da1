"""Finding the tensors in whatever a model takes or gives."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from wherry._core import Tensor


def _parts_of(value: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, list | tuple):
        return zip(getattr(value, "_fields", range(len(value))), value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return ((x.name, getattr(value, x.name, None)) for x in dataclasses.fields(value))
    return ()


def tensors_in(value: Any) -> Iterator[tuple[str, Tensor]]:
    """The tensors in sequences, mappings and dataclasses, in order, with their dotted paths."""
    pending = [("", value)]
    opened: dict[int, Any] = {}
    while pending:
        path, item = pending.pop()
        if isinstance(item, Tensor):
            yield path, item
        elif id(item) not in opened:
            opened[id(item)] = item
            parts = [(f"{path}.{key}" if path else str(key), x) for key, x in _parts_of(item)]
            pending += reversed(parts)
