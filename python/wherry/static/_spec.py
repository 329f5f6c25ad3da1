"""What a program takes as one input."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

from wherry import _core
from wherry._core import Tensor

Dimension = int | str | None


def _dimension(size: Any) -> Dimension:
    if size is None or (isinstance(size, str) and size):
        return size
    if isinstance(size, bool) or not hasattr(size, "__index__"):
        raise TypeError(f"InputSpec: a size is an integer, None or a name, not {size!r}")
    if size < -1:
        raise ValueError(f"InputSpec: a size cannot be {size}. None or -1 leaves it free.")
    return None if size == -1 else operator.index(size)


def _dtype(dtype: Any) -> _core.dtype:
    if type(dtype).__module__.startswith("numpy") or getattr(dtype, "__module__", "") == "numpy":
        import numpy

        dtype = numpy.dtype(dtype).name
    found = getattr(_core, dtype, None) if isinstance(dtype, str) else dtype
    if not isinstance(found, _core.dtype):
        raise TypeError(f"InputSpec: {dtype!r} is not a dtype")
    return found


class InputSpec:
    """The shape, dtype, name and device of an input.

    A size of None or -1 is free. So is one given as a name, and all of one name must be equal.
    The capture runs on `example`, or else on made-up data. The dtype and the device are the
    example's unless they are given, and else float32 and the default device.
    """

    def __init__(
        self,
        shape: Sequence[Dimension],
        dtype: _core.dtype | str | None = None,
        name: str | None = None,
        device: _core.device | str | None = None,
        *,
        example: Tensor | None = None,
    ) -> None:
        if not isinstance(shape, (list, tuple)):
            raise TypeError(f"InputSpec: the shape is a list or a tuple, not {shape!r}")
        if not isinstance(name, (str, type(None))):
            raise TypeError(f"InputSpec: the name is a string, not {name!r}")
        if not isinstance(example, (Tensor, type(None))):
            raise TypeError(f"InputSpec: the example is a tensor, not a {type(example).__name__}")
        if example is not None:
            dtype, device = example.dtype if dtype is None else dtype, device or example.device
        self.shape = tuple(map(_dimension, shape))
        self.dtype = _core.float32 if dtype is None else _dtype(dtype)
        self.name = name
        self.device = _core.device(device or _core.get_default_device())
        self.example = example
        if example is not None and not self._fits(example):
            raise ValueError(
                f"InputSpec: the example, {example.dtype} of shape {list(example.shape)} on "
                f"{example.device}, does not fit {self}"
            )

    @classmethod
    def from_tensor(cls, tensor: Tensor, name: str | None = None) -> InputSpec:
        """The spec that takes the tensor's shape alone, with the tensor as its example."""
        return cls(tensor.shape, name=name, example=tensor)

    @property
    def _dimensions(self) -> list[Dimension]:
        return list(self.shape)

    @property
    def _is_made_up(self) -> bool:
        """Whether the capture chooses some sizes of the example."""
        return self.example is None and not all(isinstance(size, int) for size in self.shape)

    def _fits(self, tensor: Tensor) -> bool:
        return (
            (tensor.dtype, tensor.device.type) == (self.dtype, self.device.type)
            and tensor.ndim == len(self.shape)
            and all(a == b for a, b in zip(self.shape, tensor.shape) if isinstance(a, int))
        )

    def _example(
        self, size: int, first: int | None = None, named: dict[str, int] | None = None
    ) -> Tensor:
        """A tensor that fits. Its free sizes are `size`, unless `first` or `named` says otherwise.

        Zeros are valid as indices, and reals between 0 and 1 suit logarithms and losses.
        """
        if self.example is not None:
            return self.example
        named = {} if named is None else named
        shape = []
        for at, given in enumerate(self.shape):
            chosen = first if at == 0 and first is not None else size
            if isinstance(given, str):
                chosen = named.setdefault(given, chosen)
            shape.append(given if isinstance(given, int) else chosen)
        with _core.Unwatched():
            if not (self.dtype.is_floating_point or self.dtype.is_complex):
                return _core.full(
                    shape, self.dtype == _core.bool, dtype=self.dtype, device=self.device
                )
            reals = _core.rand(shape, generator=_core.Generator().manual_seed(0), device="cpu")
            return reals.to(self.device, self.dtype)

    def _key(self) -> tuple[Any, ...]:
        return self.shape, self.dtype, self.name, self.device

    def __eq__(self, other: object) -> bool:
        return isinstance(other, InputSpec) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def __repr__(self) -> str:
        described = f"{list(self.shape)}, {self.dtype}, name={self.name!r}, device='{self.device}'"
        return f"InputSpec({described})"
