"""Transforms that are made of others."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import wherry
from wherry import Size, Tensor
from wherry.distributions import constraints
from wherry.distributions._bases import forwarded
from wherry.distributions._numbers import sum_last
from wherry.distributions.constraints import Constraint
from wherry.distributions.transforms._base import Transform


def _with_event_dim(constraint: Constraint, event_dim: int) -> Constraint:
    extra = event_dim - constraint.event_dim
    return constraints.independent(constraint, extra) if extra else constraint


def _cached(parts: Iterable[Transform], cache_size: int) -> list[Transform]:
    """A part keeps a cache that it has already."""
    return [part.with_cache(cache_size) if cache_size else part for part in parts]


class ComposeTransform(Transform):
    """Applies the parts in turn."""

    _compared = ("parts",)

    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = _cached(parts, cache_size)

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Constraint:
        """The set of valid inputs."""
        if not self.parts:
            return constraints.real
        return _with_event_dim(self.parts[0].domain, self._event_dims()[0])

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Constraint:
        """The set of possible outputs."""
        if not self.parts:
            return constraints.real
        return _with_event_dim(self.parts[-1].codomain, self._event_dims()[-1])

    @property
    def bijective(self) -> bool:  # type: ignore[override]
        return all(part.bijective for part in self.parts)

    @property
    def sign(self) -> Tensor | int:
        return math.prod(part.sign for part in self.parts)

    @property
    def inv(self) -> Transform:
        return ComposeTransform([part.inv for part in reversed(self.parts)])

    def with_cache(self, cache_size: int = 1) -> Transform:
        return ComposeTransform([part.with_cache(cache_size) for part in self.parts], cache_size)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        if not self.parts:
            return wherry.zeros_like(x)
        values = [x]
        for part in self.parts[:-1]:
            values.append(part(values[-1]))
        steps = zip(self.parts, values, [*values[1:], y], self._event_dims())
        terms = [
            sum_last(part.log_abs_det_jacobian(before, after), rank - part.domain.event_dim)
            for part, before, after, rank in steps
        ]
        return sum(terms[1:], terms[0])

    def forward_shape(self, shape: Sequence[int]) -> Size:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return Size(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Size:
        return self.inv.forward_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.parts})"

    def _call(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        return self.inv(y)

    def _event_dims(self) -> list[int]:
        """The least ranks of an event, before each part and after the last, that suit them all."""
        gains = (part.codomain.event_dim - part.domain.event_dim for part in self.parts)
        offsets = [0, *itertools.accumulate(gains)]
        first = max(part.domain.event_dim - offset for part, offset in zip(self.parts, offsets))
        return [first + offset for offset in offsets]


identity_transform = ComposeTransform([])


class IndependentTransform(Transform):
    """Takes further dimensions into the event, and sums the log-determinant over them."""

    bijective = forwarded("base_transform", "bijective")
    sign = forwarded("base_transform", "sign")
    _compared = ("base_transform", "reinterpreted_batch_ndims")

    def __init__(
        self, base_transform: Transform, reinterpreted_batch_ndims: int, cache_size: int = 0
    ) -> None:
        super().__init__(cache_size)
        (self.base_transform,) = _cached([base_transform], cache_size)
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    @constraints.dependent_property(is_discrete=False)
    def domain(self) -> Constraint:
        """The set of valid inputs."""
        return constraints.independent(self.base_transform.domain, self.reinterpreted_batch_ndims)

    @constraints.dependent_property(is_discrete=False)
    def codomain(self) -> Constraint:
        """The set of possible outputs."""
        return constraints.independent(self.base_transform.codomain, self.reinterpreted_batch_ndims)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return sum_last(
            self.base_transform.log_abs_det_jacobian(x, y), self.reinterpreted_batch_ndims
        )

    def forward_shape(self, shape: Sequence[int]) -> Size:
        return self.base_transform.forward_shape(shape)

    def inverse_shape(self, shape: Sequence[int]) -> Size:
        return self.base_transform.inverse_shape(shape)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_transform!r}, {self.reinterpreted_batch_ndims})"

    def _call(self, x: Tensor) -> Tensor:
        _check_rank(x.shape, self.domain.event_dim)
        return self.base_transform(x)

    def _inverse(self, y: Tensor) -> Tensor:
        _check_rank(y.shape, self.codomain.event_dim)
        return self.base_transform.inv(y)


def _check_rank(shape: Sequence[int], event_dim: int) -> None:
    if len(shape) < event_dim:
        raise ValueError(f"an event has {event_dim} dimensions, but the shape is {list(shape)}")


class _Piecewise(Transform):
    """Applies a transform to each piece of a tensor along `dim`."""

    def __init__(self, tseq: Sequence[Transform], dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.transforms = _cached(tseq, cache_size)
        self.dim = dim

    @property
    def bijective(self) -> bool:  # type: ignore[override]
        return all(part.bijective for part in self.transforms)

    def _pieces(self, value: Tensor) -> Sequence[Tensor]:
        raise NotImplementedError

    def _joined(self, pieces: Sequence[Tensor], dim: int) -> Tensor:
        raise NotImplementedError

    def _paired(self, *values: Tensor) -> Iterator[Any]:
        return zip(self.transforms, *map(self._pieces, values), strict=True)

    def _call(self, x: Tensor) -> Tensor:
        return self._joined([part(piece) for part, piece in self._paired(x)], self.dim)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._joined([part.inv(piece) for part, piece in self._paired(y)], self.dim)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        rank = max(part.event_dim for part in self.transforms)
        terms = [
            sum_last(part.log_abs_det_jacobian(before, after), rank - part.event_dim)
            for part, before, after in self._paired(x, y)
        ]
        dim = self.dim % x.dim()
        is_within_event = dim >= x.dim() - rank
        return sum(terms[1:], terms[0]) if is_within_event else self._joined(terms, dim)


class CatTransform(_Piecewise):
    """Applies each transform to a run of `lengths` positions along `dim`."""

    _compared = ("transforms", "dim", "lengths")

    def __init__(
        self,
        tseq: Sequence[Transform],
        dim: int = 0,
        lengths: Sequence[int] | None = None,
        cache_size: int = 0,
    ) -> None:
        super().__init__(tseq, dim, cache_size)
        self.lengths = [1] * len(self.transforms) if lengths is None else list(lengths)
        if len(self.lengths) != len(self.transforms):
            raise ValueError(f"there are {len(tseq)} transforms but {len(self.lengths)} lengths")

    @property
    def length(self) -> int:
        """The size of the whole dimension."""
        return sum(self.lengths)

    @constraints.dependent_property()
    def domain(self) -> Constraint:
        """The set of valid inputs."""
        return constraints.cat([x.domain for x in self.transforms], self.dim, self.lengths)

    @constraints.dependent_property()
    def codomain(self) -> Constraint:
        """The set of possible outputs."""
        return constraints.cat([x.codomain for x in self.transforms], self.dim, self.lengths)

    def _pieces(self, value: Tensor) -> Sequence[Tensor]:
        return value.split(self.lengths, self.dim)

    def _joined(self, pieces: Sequence[Tensor], dim: int) -> Tensor:
        return wherry.cat(pieces, dim)


class StackTransform(_Piecewise):
    """Applies each transform to one position along `dim`."""

    _compared = ("transforms", "dim")

    @constraints.dependent_property()
    def domain(self) -> Constraint:
        """The set of valid inputs."""
        return constraints.stack([x.domain for x in self.transforms], self.dim)

    @constraints.dependent_property()
    def codomain(self) -> Constraint:
        """The set of possible outputs."""
        return constraints.stack([x.codomain for x in self.transforms], self.dim)

    def _pieces(self, value: Tensor) -> Sequence[Tensor]:
        return value.unbind(self.dim)

    def _joined(self, pieces: Sequence[Tensor], dim: int) -> Tensor:
        return wherry.stack(pieces, dim)
