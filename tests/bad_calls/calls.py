"""Calls as data that can be changed, and whose `repr` is their source."""

import math
from dataclasses import dataclass, field, replace

import wherry


@dataclass(frozen=True, repr=False)
class Source:
    """Any expression."""

    text: str

    def __repr__(self):
        return self.text


@dataclass(frozen=True, repr=False)
class Made:
    """A tensor. The fields are the arguments of `trial.t`."""

    shape: tuple
    dtype: str = "float32"
    values: object = None
    grad: bool = False
    layout: str | None = None

    def __repr__(self):
        options = {"values": self.values, "grad": self.grad or None, "layout": self.layout}
        given = "".join(f", {key}={value!r}" for key, value in options.items() if value is not None)
        return f"t({self.shape}, {self.dtype!r}{given})"


@dataclass(frozen=True, repr=False)
class Call:
    """`function` is a path below `wherry`, or the call that makes a layer."""

    function: "str | Call"
    arguments: tuple = ()
    keywords: dict = field(default_factory=dict)

    def __repr__(self):
        given = [*map(repr, self.arguments), *(f"{k}={v!r}" for k, v in self.keywords.items())]
        prefix = "wherry." if isinstance(self.function, str) else ""
        return f"{prefix}{self.function}({', '.join(given)})"

    @property
    def path(self):
        return self.function if isinstance(self.function, str) else self.function.path


def described(value, *, exactly):
    """An argument as data. Real numbers are left for `t` to choose, unless `exactly`."""
    if isinstance(value, wherry.Tensor):
        is_real = value.is_floating_point() or value.is_complex()
        values = value.flatten().tolist() if exactly or not is_real else None
        dtype = str(value.dtype).rpartition(".")[2]
        return Made(tuple(value.shape), dtype, values, value.requires_grad)
    if isinstance(value, (list, tuple)):
        kind = list if isinstance(value, list) else tuple
        return kind(described(item, exactly=exactly) for item in value)
    if isinstance(value, slice):
        return slice(*described((value.start, value.stop, value.step), exactly=exactly))
    if value is None or isinstance(value, (int, float, complex, str)):
        return value
    return Source(repr(value))


def mapped(value, change):
    """A copy in which `change` has had each part, the innermost first."""
    if isinstance(value, Call):
        function = value.function
        return Call(
            mapped(function, change) if isinstance(function, Call) else function,
            tuple(mapped(argument, change) for argument in value.arguments),
            {name: mapped(argument, change) for name, argument in value.keywords.items()},
        )
    if isinstance(value, (list, tuple)):
        value = type(value)(mapped(item, change) for item in value)
    elif isinstance(value, slice):
        value = slice(*(mapped(end, change) for end in (value.start, value.stop, value.step)))
    return change(value)


def parts_of(call):
    """Every argument and every item of one, in the order of `mapped`."""
    parts = []
    mapped(call, lambda part: parts.append(part) or part)
    return parts


def reshaped(tensor, shape):
    """The tensor in another shape, with values that are as valid as before."""
    values = tensor.values
    if isinstance(values, list) and len(values) != math.prod(shape):
        values = values[0] if values else None
    return replace(tensor, shape=tuple(shape), values=values)
