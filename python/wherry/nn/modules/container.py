"""Layers that hold other layers, or parameters."""

from __future__ import annotations

import itertools
import operator
from collections.abc import (
    ItemsView,
    Iterable,
    Iterator,
    KeysView,
    Mapping,
    MutableMapping,
    ValuesView,
)
from typing import Any, TypeVar

from wherry._core import Tensor
from wherry.nn.modules._members import Members, check_member
from wherry.nn.modules.module import Layer
from wherry.nn.parameter import Parameter

__all__ = ["ModuleDict", "ModuleList", "ParameterDict", "ParameterList", "Sequential"]

_List = TypeVar("_List", bound="_LayerList")


def _position(container: Any, index: int) -> int:
    size, at = len(container), operator.index(index)
    if not -size <= at < size:
        raise IndexError(f"index {at} is out of range for a {container._get_name()} of {size}")
    return at % size


def _listed(items: Iterable[Any]) -> list[Any]:
    if isinstance(items, Tensor) or not isinstance(items, Iterable):
        raise TypeError(f"expected a list or another iterable, not {type(items).__name__}")
    return list(items)


class _LayerList(Layer):
    """Children in order. Inserting or removing one names them all by their positions."""

    def __len__(self) -> int:
        return len(self._child_names)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._modules.values())

    def _name_at(self, index: int) -> str:
        return next(itertools.islice(self._child_names, _position(self, index), None))

    def __setitem__(self, index: int, module: Layer) -> None:
        self.add_module(self._name_at(index), module)

    def __delitem__(self, index: int | slice) -> None:
        layers = list(self)
        del layers[index if isinstance(index, slice) else _position(self, index)]
        self._renumber(layers)

    def __iadd__(self: _List, modules: Iterable[Layer]) -> _List:
        return self.extend(modules)

    def _renumber(self, layers: list[Layer]) -> None:
        self._modules.clear()
        self.extend(layers)

    def append(self: _List, module: Layer) -> _List:
        """Add a layer at the end."""
        names = map(str, itertools.count(len(self)))
        self.add_module(next(name for name in names if name not in self._child_names), module)
        return self

    def extend(self: _List, modules: Iterable[Layer]) -> _List:
        """Add layers at the end."""
        layers = _listed(modules)
        for at, layer in enumerate(layers, len(self)):
            check_member(str(at), layer, Layer)
        for layer in layers:
            self.append(layer)
        return self

    def insert(self: _List, index: int, module: Layer) -> _List:
        """Add a layer before a position."""
        check_member(str(index), module, Layer)
        layers = list(self)
        layers.insert(index if index == len(self) else _position(self, index), module)
        self._renumber(layers)
        return self

    def pop(self: Any, key: int | slice) -> Any:
        """Remove what is at a position, and return it."""
        removed = self[key]
        del self[key]
        return removed


class Sequential(_LayerList):
    """Feeds each layer's output to the next. Takes the layers, or one dict of them by name."""

    def __init__(self, *args: Any) -> None:
        super().__init__()
        if len(args) == 1 and isinstance(args[0], dict):
            for name, layer in args[0].items():
                self.add_module(name, layer)
        else:
            self.extend(args)

    def forward(self, input: Any) -> Any:
        for name in self._child_names:
            input = getattr(self, name)(input)
        return input

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(dict(list(self._modules.items())[index]))
        return getattr(self, self._name_at(index))

    def __add__(self, other: Sequential) -> Sequential:
        return Sequential(*self, *other) if isinstance(other, Sequential) else NotImplemented

    def __mul__(self, count: int) -> Sequential:
        if count <= 0:
            raise ValueError(f"a Sequential can be repeated once or more, not {count} times")
        return Sequential(*list(self) * count)

    __rmul__ = __mul__

    def __imul__(self, count: int) -> Sequential:
        return self.extend(list(self * count)[len(self) :])


class ModuleList(_LayerList):
    """A list whose layers are registered."""

    def __init__(self, modules: Iterable[Layer] | None = None) -> None:
        super().__init__()
        self.extend(() if modules is None else modules)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(list(self)[index])
        return getattr(self, self._name_at(index))

    def __add__(self, other: Iterable[Layer]) -> ModuleList:
        return ModuleList([*self, *other])

    def _describe_children(self) -> list[str]:
        lines, first = [], 0
        for text, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            last = first + count - 1
            lines.append(
                f"({first}-{last}): {count} x {text}" if count > 1 else f"({first}): {text}"
            )
            first += count
        return lines


class _Keyed(Layer):
    """The part of a dict's interface that needs only `_entries` and `__setitem__`."""

    @property
    def _entries(self) -> MutableMapping[str, Any]:
        return self._modules

    def __getitem__(self, key: str) -> Any:
        return self._entries[key]

    def __setitem__(self, key: str, value: Any) -> None:
        self.add_module(key, value)

    def __delitem__(self, key: str) -> None:
        self.pop(key)

    def __len__(self) -> int:
        return len(self._entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __contains__(self, key: object) -> bool:
        return key in self._entries

    def keys(self) -> KeysView[str]:
        """The keys, in order of insertion."""
        return self._entries.keys()

    def values(self) -> ValuesView[Any]:
        """The values, in order of insertion."""
        return self._entries.values()

    def items(self) -> ItemsView[str, Any]:
        """Each key with its value."""
        return self._entries.items()

    def pop(self, key: str) -> Any:
        """Remove a key, and return its value."""
        value = self._entries.pop(key)
        self._parameter_names.pop(key, None)
        return value

    def clear(self) -> None:
        """Remove everything."""
        for key in list(self):
            self.pop(key)

    def update(self, entries: Any, /) -> None:
        """Add the entries of a mapping, or pairs of key and value."""
        for key, value in dict(entries).items():
            self[key] = value


class ModuleDict(_Keyed):
    """A dict whose layers are registered."""

    def __init__(self, modules: Mapping[str, Layer] | None = None) -> None:
        super().__init__()
        self.update(() if modules is None else modules)


def _as_parameter(value: Any) -> Any:
    is_plain_tensor = isinstance(value, Tensor) and not isinstance(value, Parameter)
    return Parameter(value) if is_plain_tensor else value


def _describe_entries(entries: Iterable[tuple[Any, Any]]) -> str:
    def describe(value: Any) -> str:
        if not isinstance(value, Tensor):
            return f"Object of type: {type(value).__name__}"
        return f"Parameter containing: [{value.dtype} of size {'x'.join(map(str, value.shape))}]"

    return "\n".join(f"  ({key}): {describe(value)}" for key, value in entries)


class ParameterList(Layer):
    """A list in which each tensor becomes a registered parameter."""

    def __init__(self, values: Iterable[Any] | None = None) -> None:
        super().__init__()
        self._size = 0
        self.extend(() if values is None else values)

    def __len__(self) -> int:
        return self._size

    def __iter__(self) -> Iterator[Any]:
        return (self[at] for at in range(len(self)))

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return type(self)(list(self)[index])
        return getattr(self, str(_position(self, index)))

    def __setitem__(self, index: int, value: Any) -> None:
        setattr(self, str(_position(self, index)), _as_parameter(value))

    def __iadd__(self, values: Iterable[Any]) -> ParameterList:
        return self.extend(values)

    def append(self, value: Any) -> ParameterList:
        """Add a value at the end."""
        setattr(self, str(self._size), _as_parameter(value))
        self._size += 1
        return self

    def extend(self, values: Iterable[Any]) -> ParameterList:
        """Add values at the end."""
        for value in [*map(_as_parameter, _listed(values))]:
            self.append(value)
        return self

    def extra_repr(self) -> str:
        return _describe_entries(enumerate(self))


class ParameterDict(_Keyed):
    """A dict in which each tensor becomes a registered parameter."""

    def __init__(self, parameters: Any = None) -> None:
        super().__init__()
        self._keys: dict[str, bool] = {}
        self.update(() if parameters is None else parameters)

    @property
    def _entries(self) -> Members:
        return Members(self, self._keys)

    def __setitem__(self, key: str, value: Any) -> None:
        if key not in self._keys and hasattr(self, key):
            raise KeyError(f"ParameterDict already has an attribute {key!r}")
        setattr(self, key, _as_parameter(value))
        self._keys[key] = True

    def __reversed__(self) -> Iterator[str]:
        return reversed(self._keys)

    def __or__(self, other: Any) -> ParameterDict:
        return self.copy().__ior__(other)

    def __ror__(self, other: Any) -> ParameterDict:
        return ParameterDict(other).__ior__(self)

    def __ior__(self, other: Any) -> ParameterDict:
        self.update(other)
        return self

    def update(self, entries: Any, /) -> None:
        """Add entries. As in PyTorch, those of a plain dict come in the order of their keys."""
        super().update(sorted(entries.items()) if type(entries) is dict else entries)

    def copy(self) -> ParameterDict:
        """Another dict of the same parameters."""
        return ParameterDict(self)

    def get(self, key: str, default: Any = None) -> Any:
        """The value of a key, or the default if there is none."""
        return self._entries.get(key, default)

    def setdefault(self, key: str, default: Any = None) -> Any:
        """The value of a key, which is first set to the default if there is none."""
        if key not in self:
            self[key] = default
        return self[key]

    def popitem(self) -> tuple[str, Any]:
        """Remove the last key, and return it with its value."""
        if not self:
            raise KeyError("popitem: the ParameterDict is empty")
        key = next(reversed(self))
        return key, self.pop(key)

    def fromkeys(self, keys: Iterable[str], default: Any = None) -> ParameterDict:
        """A new dict in which each key has the default."""
        return ParameterDict((key, default) for key in keys)

    def extra_repr(self) -> str:
        return _describe_entries(self.items())
