"""Layers that drop elements at random while training."""

from __future__ import annotations

from wherry._core import Tensor
from wherry.nn.functional import dropout
from wherry.nn.modules._settings import describe
from wherry.nn.modules.module import Layer

__all__ = ["Dropout"]


class Dropout(Layer):
    """While training, zeroes each element with probability `p` and divides the rest by `1 - p`."""

    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise ValueError(f"Dropout: p must be between 0 and 1, not {p}")
        self.p = p
        self.inplace = inplace

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training, self.inplace)

    def extra_repr(self) -> str:
        return describe(self, "p", "inplace")
