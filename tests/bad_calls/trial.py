"""Makes one call and its backward pass, and judges what comes of them."""

import math
import re
import zlib
from math import inf, nan

import numpy

import wherry

__all__ = ["inf", "nan", "nested", "numpy", "shrinking", "t", "wherry"]

# A tensor of more elements is made by expanding one, and is not read to check it.
MOST_ELEMENTS = 1 << 16
# What the C++ library and pybind11 say when no check of ours came first.
UNEXPLAINED = re.compile(
    r"std::|vector::|basic_string|bad optional|bad_(alloc|cast|array|variant|function)|absl"
    r"|Inlined|Unknown internal|unknown exception"
)

_leaves = []


class Fault(BaseException):
    """The call came back, but not as it should."""


def on_vast_work():
    """Replaced by whoever must know that a call may now rightly take hours."""


def t(shape, dtype="float32", values=None, grad=False, layout=None):
    """A tensor of the listed values, of one value, or else of ordinary ones.

    `layout` is one of `mutations.LAYOUTS`. One with `grad` is no leaf, so it may be written.
    """
    kind, count = getattr(wherry, dtype), math.prod(shape)
    if count > MOST_ELEMENTS:
        on_vast_work()
    is_expanded = count > MOST_ELEMENTS or layout == "expanded"
    dims = list(range(len(shape)))
    order = {"reversed": dims[::-1], "channels last": dims[:1] + dims[2:] + dims[1:2]}.get(layout)
    stored = () if is_expanded else [shape[dim] for dim in order or dims]
    count = math.prod(stored)
    if values is None:
        flat = wherry.arange(count) * 7 % 11
        flat = (flat + 1) / 12 if kind.is_floating_point or kind.is_complex else flat % 2
    else:
        flat = wherry.tensor(values[:count] if isinstance(values, list) else [values] * count)
    tensor = flat.to(kind).reshape(stored)
    if grad and (kind.is_floating_point or kind.is_complex):
        _leaves.append(tensor.requires_grad_())
        tensor = tensor.clone()
    if is_expanded:
        return tensor.expand(shape)
    if layout == "overlapping":
        return tensor.as_strided(shape, [1] * len(shape))
    if layout == "far apart":  # A stride that places no element may be anything.
        strides = zip(shape, tensor.stride())
        return tensor.as_strided(shape, [s if n > 1 and count else 2**62 + 1 for n, s in strides])
    return tensor.permute([order.index(dim) for dim in dims]) if order else tensor


def nested(depth):
    """A list within lists, or for no depth one within itself."""
    inner = [1]
    if depth is None:
        inner[0] = inner
    for _ in range(depth or 0):
        inner = [inner]
    return inner


def shrinking(length):
    """A list that is emptied when one of its numbers is read."""

    class Number:
        def __index__(self):
            numbers.clear()
            return 1

    numbers = [Number() for _ in range(length)]
    return numbers


def evaluate(source):
    _leaves.clear()
    return eval(source, {name: globals()[name] for name in __all__})


def attempt(source):
    """Raises `Fault`, or returns the call's exception or None."""
    try:
        outputs = _checked(evaluate(source))
        # The text decides, so that a call does the same when it is repeated alone.
        if zlib.crc32(source.encode()) % 3 == 0 and _leaves:
            outputs = _checked(_differentiate(outputs, inputs=_leaves, create_graph=True))
        _differentiate(outputs)
        _checked([leaf.grad for leaf in _leaves])
    except Exception as error:
        is_from_python = isinstance(error, (MemoryError, TypeError))
        if isinstance(error, SystemError) or (
            UNEXPLAINED.search(str(error)) and not is_from_python
        ):
            raise Fault(f"{type(error).__name__}: {error}"[:200]) from error
        return error
    return None


def _differentiate(outputs, **options):
    outputs = [output for output in outputs if output.requires_grad]
    if not outputs:
        return []
    seeds = [output.new_ones(()).expand(output.shape) for output in outputs]
    if options:
        return wherry.autograd.grad(outputs, grad_outputs=seeds, allow_unused=True, **options)
    return wherry.autograd.backward(outputs, seeds)


def _checked(result):
    """The tensors in a result, each of which must lie within its storage."""
    if isinstance(result, (list, tuple)):
        return [tensor for item in result[:8] for tensor in _checked(item)]
    if not isinstance(result, wherry.Tensor) or wherry.nn.parameter.is_lazy(result):
        return []
    shape, strides, offset = tuple(result.shape), result.stride(), result.storage_offset()
    count = math.prod(shape)
    end = offset + sum((size - 1) * stride for size, stride in zip(shape, strides)) + 1
    steps = [stride for size, stride in zip(shape, strides) if size > 1]
    is_outside = end * result.element_size() > result.untyped_storage().nbytes()
    if (
        count != result.numel()
        or min((offset, *shape)) < 0
        or (count > 0 and (is_outside or min(steps, default=0) < 0))
    ):
        raise Fault(f"a result has the shape {shape}, the strides {strides} and offset {offset}")
    if count > MOST_ELEMENTS and 0 in steps:
        on_vast_work()
    return [result]
