"""The sets in which parameters and samples lie."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import wherry
from wherry import Tensor
from wherry.distributions._numbers import all_last, diagonal_of, limits_of

__all__ = [
    "Constraint",
    "MixtureSameFamilyConstraint",
    "boolean",
    "cat",
    "corr_cholesky",
    "dependent",
    "dependent_property",
    "greater_than",
    "greater_than_eq",
    "half_open_interval",
    "independent",
    "integer_interval",
    "interval",
    "is_dependent",
    "less_than",
    "lower_cholesky",
    "lower_triangular",
    "multinomial",
    "nonnegative",
    "nonnegative_integer",
    "one_hot",
    "positive",
    "positive_definite",
    "positive_integer",
    "positive_semidefinite",
    "real",
    "real_vector",
    "simplex",
    "square",
    "stack",
    "symmetric",
    "unit_interval",
]


class Constraint:
    """A set of values, each of which spans the last `event_dim` dimensions of a tensor."""

    is_discrete = False
    event_dim = 0

    def check(self, value: Tensor) -> Tensor:
        """Whether each event is in the set."""
        raise NotImplementedError

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value}" for name, value in vars(self).items())
        return f"{type(self).__name__.lstrip('_')}({fields})"


class _Dependent(Constraint):
    """Stands for a set that depends on other values."""

    def __init__(self, *, is_discrete: bool | None = None, event_dim: int | None = None) -> None:
        self._known = {"is_discrete": is_discrete, "event_dim": event_dim}

    def _fact(self, name: str) -> Any:
        if self._known[name] is None:
            raise NotImplementedError(f"the {name} of this constraint depends on other values")
        return self._known[name]

    is_discrete: Any = property(lambda self: self._fact("is_discrete"))
    event_dim: Any = property(lambda self: self._fact("event_dim"))

    def __call__(self, **facts: Any) -> Any:
        return _Dependent(**{**self._known, **facts})

    def check(self, value: Tensor) -> Tensor:
        raise ValueError("a dependent constraint cannot check a value")

    def __repr__(self) -> str:
        return "Dependent()"


class _DependentProperty(property, _Dependent):
    """A property that gives an instance's constraint, and is `dependent` on the class."""

    def __init__(self, fn: Callable[[Any], Constraint] | None = None, **facts: Any) -> None:
        property.__init__(self, fn)
        _Dependent.__init__(self, **facts)

    def __call__(self, fn: Callable[[Any], Constraint]) -> Any:  # type: ignore[override]
        return _DependentProperty(fn, **self._known)


def is_dependent(constraint: Constraint) -> bool:
    """Whether the constraint only stands for one that depends on other values."""
    return isinstance(constraint, _Dependent)


class _IndependentConstraint(Constraint):
    """Takes further dimensions into the event, which is valid if all its parts are."""

    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint = base_constraint
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims

    is_discrete: Any = property(lambda self: self.base_constraint.is_discrete)
    event_dim: Any = property(
        lambda self: self.base_constraint.event_dim + self.reinterpreted_batch_ndims
    )

    def check(self, value: Tensor) -> Tensor:
        parts = self.base_constraint.check(value)
        if parts.dim() < self.reinterpreted_batch_ndims:
            raise ValueError(
                f"an event has {self.event_dim} dimensions, but the value has {value.dim()}"
            )
        return all_last(parts, self.reinterpreted_batch_ndims)

    def __repr__(self) -> str:
        return f"IndependentConstraint({self.base_constraint}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamilyConstraint(Constraint):
    """The values that every component of a mixture allows."""

    def __init__(self, base_constraint: Constraint) -> None:
        self.base_constraint = base_constraint

    is_discrete: Any = property(lambda self: self.base_constraint.is_discrete)
    event_dim: Any = property(lambda self: self.base_constraint.event_dim)

    def check(self, value: Tensor) -> Tensor:
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)


class _Real(Constraint):
    def check(self, value: Tensor) -> Tensor:
        return value.eq(value)


class _GreaterThan(Constraint):
    """The numbers above a bound."""

    def __init__(self, lower_bound: Tensor | float) -> None:
        self.lower_bound = lower_bound

    def check(self, value: Tensor) -> Tensor:
        return value > self.lower_bound


class _GreaterThanEq(Constraint):
    """The numbers from a bound upwards."""

    def __init__(self, lower_bound: Tensor | float) -> None:
        self.lower_bound = lower_bound

    def check(self, value: Tensor) -> Tensor:
        return value >= self.lower_bound


class _LessThan(Constraint):
    """The numbers below a bound."""

    def __init__(self, upper_bound: Tensor | float) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return value < self.upper_bound


class _Bounded(Constraint):
    def __init__(self, lower_bound: Tensor | float, upper_bound: Tensor | float) -> None:
        self.lower_bound = lower_bound
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value <= self.upper_bound)


class _Interval(_Bounded):
    """Holds both its ends."""


class _HalfOpenInterval(_Bounded):
    """The numbers from one bound up to another, which is left out."""

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value < self.upper_bound)


def _whole(value: Tensor, in_range: Tensor) -> Tensor:
    return in_range & (value % 1 == 0) if value.dtype.is_floating_point else in_range


class _IntegerInterval(_Bounded):
    """The whole numbers between two bounds, both included."""

    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return _whole(value, super().check(value))


class _IntegerGreaterThan(Constraint):
    is_discrete = True

    def __init__(self, lower_bound: int) -> None:
        self.lower_bound = lower_bound

    def check(self, value: Tensor) -> Tensor:
        return _whole(value, value >= self.lower_bound)


class _Boolean(Constraint):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        return (value == 0) | (value == 1)


class _OneHot(Constraint):
    is_discrete = True
    event_dim = 1

    def check(self, value: Tensor) -> Tensor:
        return boolean.check(value).all(-1) & (value.sum(-1) == 1)


class _Simplex(Constraint):
    event_dim = 1

    def check(self, value: Tensor) -> Tensor:
        tolerance = max(1e-6, 2 * limits_of(value).eps)
        return (value >= 0).all(-1) & ((value.sum(-1) - 1).abs() < tolerance)


class _Multinomial(Constraint):
    """Counts that add up to no more than a bound."""

    is_discrete = True
    event_dim = 1

    def __init__(self, upper_bound: Tensor | int) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & (value.sum(-1) <= self.upper_bound)


class _LowerTriangular(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        return all_last(value.tril().eq(value), 2)


class _LowerCholesky(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        return lower_triangular.check(value) & (diagonal_of(value) > 0).all(-1)


class _CorrCholesky(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        tolerance = 10 * value.shape[-1] * limits_of(value).eps
        lengths = value.detach().square().sum(-1).sqrt()
        return lower_cholesky.check(value) & ((lengths - 1).abs() <= tolerance).all(-1)


class _Square(Constraint):
    event_dim = 2

    def check(self, value: Tensor) -> Tensor:
        is_square = value.shape[-2] == value.shape[-1]
        return wherry.full(value.shape[:-2], is_square, dtype=wherry.bool, device=value.device)


class _Symmetric(_Square):
    def check(self, value: Tensor) -> Tensor:
        if value.shape[-2] != value.shape[-1]:
            return super().check(value)
        value = value.detach()
        is_symmetric = all_last(value.isclose(value.mT, atol=1e-6), 2)
        return self._refine(value, is_symmetric)

    def _refine(self, value: Tensor, is_symmetric: Tensor) -> Tensor:
        return is_symmetric


class _PositiveSemidefinite(_Symmetric):
    def _refine(self, value: Tensor, is_symmetric: Tensor) -> Tensor:
        return is_symmetric & (wherry.linalg.eigvalsh(value.nan_to_num(0, 0, 0)) >= 0).all(-1)


class _PositiveDefinite(_Symmetric):
    def _refine(self, value: Tensor, is_symmetric: Tensor) -> Tensor:
        return is_symmetric & (wherry.linalg.cholesky_ex(value).info == 0)


class _Stack(Constraint):
    """One constraint for each position along a dimension."""

    def __init__(self, cseq: Iterable[Constraint], dim: int = 0) -> None:
        self.cseq = list(cseq)
        self.dim = dim

    is_discrete: Any = property(lambda self: any(part.is_discrete for part in self.cseq))

    @property
    def event_dim(self) -> int:  # type: ignore[override]
        largest = max(part.event_dim for part in self.cseq)
        return largest + (self.dim + largest < 0)

    def check(self, value: Tensor) -> Tensor:
        pairs = zip(self.cseq, value.unbind(self.dim), strict=True)
        return wherry.stack([part.check(piece) for part, piece in pairs], self.dim)


class _Cat(Constraint):
    """One constraint for each run of positions along a dimension."""

    def __init__(
        self, cseq: Iterable[Constraint], dim: int = 0, lengths: Iterable[int] | None = None
    ) -> None:
        self.cseq = list(cseq)
        self.dim = dim
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)

    is_discrete: Any = property(lambda self: any(part.is_discrete for part in self.cseq))
    event_dim: Any = property(lambda self: max(part.event_dim for part in self.cseq))

    def check(self, value: Tensor) -> Tensor:
        pairs = zip(self.cseq, value.split(self.lengths, self.dim), strict=True)
        return wherry.cat([part.check(piece) for part, piece in pairs], self.dim)


cat = _Cat
dependent_property = _DependentProperty
greater_than = _GreaterThan
greater_than_eq = _GreaterThanEq
half_open_interval = _HalfOpenInterval
independent = _IndependentConstraint
integer_interval = _IntegerInterval
interval = _Interval
less_than = _LessThan
multinomial = _Multinomial
stack = _Stack

boolean: Constraint = _Boolean()
corr_cholesky: Constraint = _CorrCholesky()
dependent = _Dependent()
lower_cholesky: Constraint = _LowerCholesky()
lower_triangular: Constraint = _LowerTriangular()
nonnegative: Constraint = _GreaterThanEq(0.0)
nonnegative_integer: Constraint = _IntegerGreaterThan(0)
one_hot: Constraint = _OneHot()
positive: Constraint = _GreaterThan(0.0)
positive_definite: Constraint = _PositiveDefinite()
positive_integer: Constraint = _IntegerGreaterThan(1)
positive_semidefinite: Constraint = _PositiveSemidefinite()
real: Constraint = _Real()
real_vector: Constraint = _IndependentConstraint(real, 1)
simplex: Constraint = _Simplex()
square: Constraint = _Square()
symmetric: Constraint = _Symmetric()
unit_interval: Constraint = _Interval(0.0, 1.0)
