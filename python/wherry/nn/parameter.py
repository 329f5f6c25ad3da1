"""The tensors that a layer registers when they are assigned to it."""

from __future__ import annotations

from typing import Any

from wherry import _core
from wherry._core import Tensor

__all__ = ["Buffer", "Parameter"]


def _on_data(cls: type, data: Tensor | None, requires_grad: bool) -> Any:
    if data is not None and not isinstance(data, Tensor):
        raise TypeError(f"{cls.__name__}: the data must be a tensor, not {type(data).__name__}")
    return _core.make_subclass(cls, _core.empty(0) if data is None else data, requires_grad)


class Parameter(Tensor):
    """A tensor that a layer learns. It is a leaf on the same memory as `data`."""

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Parameter:
        parameter: Parameter = _on_data(cls, data, requires_grad)
        return parameter

    def __repr__(self) -> str:
        return f"Parameter containing:\n{super().__repr__()}"


class Buffer(Tensor):
    """A tensor that a layer keeps but does not learn, in its state dict if `persistent`."""

    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Buffer:
        buffer: Buffer = _on_data(cls, data, isinstance(data, Tensor) and data.requires_grad)
        buffer.persistent = persistent
        return buffer
