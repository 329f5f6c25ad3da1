"""What `copy` and `pickle` ask of a tensor."""

from __future__ import annotations

import copy
from types import MemberDescriptorType
from typing import Any

from wherry import _core, _interchange
from wherry._core import Tensor


def slots_of(tensor: Tensor) -> dict[str, Any]:
    """The values in the `__slots__` of a subclass."""
    return {
        name: getattr(tensor, name)
        for base in type(tensor).__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if isinstance(member, MemberDescriptorType) and hasattr(tensor, name)
    }


def pickled_state(tensor: Tensor, attributes: dict[str, Any]) -> Any:
    """These attributes and the tensor's slots, in the form that `pickle` restores by itself."""
    slots = slots_of(tensor)
    return (attributes, slots) if slots else attributes or None


def with_state(tensor: Tensor, attributes: dict[str, Any], slots: dict[str, Any]) -> Tensor:
    """The tensor, once it has been given these."""
    vars(tensor).update(attributes)
    for name, value in slots.items():
        setattr(tensor, name, value)
    return tensor


def shallow(self: Tensor) -> Tensor:
    """A leaf on the same memory."""
    result = _core.make_subclass(type(self), self, self.requires_grad)
    return with_state(result, vars(self), slots_of(self))


def deep(self: Tensor, memo: dict[Any, Any]) -> Tensor:
    """A leaf on a copy of the whole storage, so that tensors which shared memory still do."""
    if not self.is_leaf:
        raise RuntimeError("deepcopy: only a leaf can be copied. Detach the tensor first.")
    storage = _core.storage_of(self)
    key = (storage.device, storage.data_ptr(), storage.dtype, len(storage))
    if key not in memo:
        memo[key] = storage.clone(), storage  # While the original lives, its address is its own.
    values = _core.laid_out_like(memo[key][0], self)
    result = memo[id(self)] = _core.make_subclass(type(self), values, self.requires_grad)
    if (grad := self.grad) is not None:
        result.grad = copy.deepcopy(grad if grad.is_leaf else grad.detach(), memo)
    return with_state(result, *copy.deepcopy((vars(self), slots_of(self)), memo))


def reduce(self: Tensor, protocol: object) -> tuple[Any, ...]:
    """The elements are stored, and the graph is not."""
    return _interchange.rebuild, _interchange.describe(self), pickled_state(self, vars(self))
