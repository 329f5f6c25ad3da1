"""How the tensors that a program takes and gives lie in tuples, lists and dicts.

A nest is JSON, since it is stored with the program. It is one of:

    ["tensor"]
    ["number"]                                a result that is computed from free sizes
    ["constant", value]                       None, a bool, a number or a string
    ["tuple" or "list", nests]
    ["dict", nests, keys]
    ["record", nests, fields, name]           a named tuple or a dataclass

It may come from a file, so nothing in it is imported or evaluated.
"""

from __future__ import annotations

import dataclasses
import functools
import json
from collections import namedtuple
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from wherry._core import Tensor
from wherry.static._sizes import is_free, pinned
from wherry.static._spec import InputSpec

Nest = list[Any]
TENSOR: Nest = ["tensor"]
_VERSION = 1
_CONSTANTS = (type(None), bool, int, float, str)


def _fields_of(value: Any) -> list[str] | None:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [field.name for field in dataclasses.fields(value)]
    if not isinstance(value, tuple):
        return None
    fields = getattr(value, "_fields", None) or getattr(value, "__match_args__", None)
    return list(fields) if fields else None


def _opened(value: Any) -> tuple[str, dict[Any, Any]] | None:
    """The kind of a container, and its items by key, field or position."""
    if isinstance(value, Mapping):
        return "dict", dict(value)
    if (fields := _fields_of(value)) is not None:
        return "record", {field: getattr(value, field) for field in fields}
    if isinstance(value, (list, tuple)):
        return "list" if isinstance(value, list) else "tuple", dict(enumerate(value))
    return None


def flatten(value: Any, path: str, leaves: list[tuple[str, Any]]) -> Nest:
    """Appends each tensor, spec and free number to `leaves`, with its path."""
    if isinstance(value, (Tensor, InputSpec)) or is_free(value):
        leaves.append((path, value))
        return ["number"] if is_free(value) else TENSOR
    if isinstance(value, _CONSTANTS):
        return ["constant", value]
    opened = _opened(value)
    if opened is None or not all(isinstance(key, _CONSTANTS) for key in opened[1]):
        raise TypeError(
            f"capture: '{path}' is a {type(value).__name__}, but a program passes only tensors, "
            "numbers, strings and None, and tuples, lists, dicts and dataclasses of them"
        )
    kind, items = opened
    nest = [kind, [flatten(item, f"{path}.{key}", leaves) for key, item in items.items()]]
    if kind in ("dict", "record"):
        nest.append(list(items))
    return [*nest, type(value).__name__] if kind == "record" else nest


def replaced(value: Any, replace: Callable[[Any], Any]) -> Any:
    """The same containers, of the same types, with another object for each leaf."""
    if isinstance(value, (Tensor, InputSpec)) or is_free(value):
        return replace(value)
    if (opened := _opened(value)) is None:
        return value
    kind, items = opened[0], {key: replaced(item, replace) for key, item in opened[1].items()}
    if kind == "dict" and not dataclasses.is_dataclass(value):
        return items
    if not isinstance(value, (list, tuple)):
        return type(value)(**items)
    return getattr(value, "_make", type(value))(items.values())


@functools.cache
def _record_type(name: str, fields: tuple[str, ...]) -> Any:
    return namedtuple(name, fields, rename=True)


def rebuilt(nest: Nest, tensors: Iterator[Tensor]) -> Any:
    kind = nest[0]
    if kind in ("tensor", "number"):
        return next(tensors) if kind == "tensor" else next(tensors).item()
    if kind == "constant":
        return nest[1]
    items = [rebuilt(each, tensors) for each in nest[1]]
    if kind == "dict":
        return dict(zip(nest[2], items))
    if kind == "record":
        return _record_type(nest[3], tuple(nest[2]))(*items)
    return items if kind == "list" else tuple(items)


def gather(nest: Nest, value: Any, path: str, tensors: list[Tensor]) -> None:
    """Appends the tensors of an argument, which must lie as they did in the capture."""
    kind = nest[0]
    if kind == "tensor":
        if not isinstance(value, Tensor):
            raise TypeError(
                f"program: the input '{path}' must be a tensor, not a {type(value).__name__}"
            )
        tensors.append(value)
    elif kind == "constant":
        if not isinstance(value, type(nest[1])) or repr(pinned(value)) != repr(nest[1]):
            raise ValueError(
                f"program: '{path}' was {nest[1]!r} in the capture and cannot be {value!r}. "
                "Only tensors may change."
            )
    else:
        keys = nest[2] if len(nest) > 2 else list(range(len(nest[1])))
        opened = _opened(value)
        if opened is not None and kind != "dict" and isinstance(value, (list, tuple)):
            opened = (kind, dict(zip(keys, value))) if len(value) == len(keys) else None
        if opened is None or opened[1].keys() != set(keys):
            raise TypeError(f"program: '{path}' must be a {kind} of the items {keys}")
        for key, each in zip(keys, nest[1]):
            gather(each, opened[1][key], f"{path}.{key}", tensors)


def _count(nest: Any, is_result: bool) -> int:
    """The tensors in a nest. Raises for what is not one."""
    match nest:
        case [leaf] if leaf == "tensor" or (leaf == "number" and is_result):
            return 1
        case ["constant", value] if isinstance(value, _CONSTANTS):
            return 0
        case ["tuple" | "list", list(nests)]:
            return sum(_count(each, is_result) for each in nests)
        case ["dict" | "record" as kind, list(nests), list(keys), *name] if len(set(keys)) == len(
            nests
        ) == len(keys) and len(name) == (kind == "record"):
            if name:
                _record_type(name[0], tuple(keys))
            return sum(_count(each, is_result) for each in nests)
    raise ValueError(f"{str(nest)[:60]} is not a nest")


def encode(arguments: dict[str, Nest], results: Nest) -> str:
    return json.dumps({"version": _VERSION, "arguments": arguments, "results": results})


def decode(text: str, input_count: int, result_count: int) -> tuple[dict[str, Nest], Nest]:
    """The nest of each argument by its name, and that of the results."""
    try:
        stored = json.loads(text)
        if stored["version"] != _VERSION:
            raise ValueError(f"its version is {stored['version']}. Upgrade Wherry")
        arguments, results = stored["arguments"], stored["results"]
        inputs = sum(_count(nest, is_result=False) for nest in arguments.values())
        if (inputs, _count(results, is_result=True)) != (input_count, result_count):
            raise ValueError("it has too few tensors or too many")
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"program: the nesting of its tensors cannot be read: {error}") from None
    return arguments, results
