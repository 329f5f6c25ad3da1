"""Reductions over some dimensions or all."""

from op_table import B, M, N, Row, call, real
from op_table.differences import NO_DEGREES_OF_FREEDOM, NO_DIMS_MEANS_ALL, NOT_FINITE_GRADIENT

X = real(M, N)
CUBE = real(B, M, N)
NEAR_ONE = real(B, M, N, low=0.5, high=1.5)

OVER_ANY_DIMS = ("sum", "mean", "amax", "amin", "all", "any", "logsumexp", "var", "std")


def reduction(name, *arguments, **keywords):
    differences = [NOT_FINITE_GRADIENT] if name in ("amax", "amin", "prod", "var") else []
    return call(name, *arguments, **keywords).but(differences=differences)


ROWS = [
    *(
        reduction(name, X)
        for name in ("sum", "mean", "amax", "max", "min", "all", "any", "var", "std")
    ),
    *(reduction(name, CUBE, dim) for name in OVER_ANY_DIMS for dim in (0, -1)),
    *(reduction(name, CUBE, (0, 2), keepdim=True) for name in OVER_ANY_DIMS),
    *(reduction(name, X, ()) for name in ("sum", "mean", "amax")),
    *(call(name, X, ()).but(differences=[NO_DIMS_MEANS_ALL]) for name in ("all", "any")),
    call("sum", CUBE, None, keepdim=True),
    reduction("prod", real(M, 3)),
    reduction("prod", CUBE, 1),
    reduction("prod", NEAR_ONE, -1, keepdim=True),
    Row("sum in float64", lambda w, x: x.sum(0, dtype=w.float64), X),
    Row("sum in int16", lambda w, x: x.sum(dtype=w.int16), real(M, N, edges=False, grad=False)),
    Row("mean in float64", lambda w, x: x.mean(1, dtype=w.float64), real(M, N, edges=False)),
    Row("prod in float64", lambda w, x: x.prod(0, dtype=w.float64), real(M, N, edges=False)),
    *(call("count_nonzero", CUBE, *dim) for dim in ((), (1,), ((0, 2),))),
    reduction("var", X, 1, correction=0),
    reduction("var", X, 0, correction=0.5),
    call("var", X, 0, correction=9).but(slope=False, differences=[NO_DEGREES_OF_FREEDOM]),
    call("std", X, False),
    call("std", X, 1, False, True),
    call("norm", X),
    *(call("norm", CUBE, order, -1) for order in (0, 1, 2, float("inf"), float("-inf"))),
    *(call("norm", CUBE, p, -1).but(differences=[NOT_FINITE_GRADIENT]) for p in (3, 0.5, -1)),
    call("norm", CUBE, 2, (0, 1), True),
    call("Tensor.sum_to_size", real(B, M, 3), 1, 3),
    call("Tensor.sum_to_size", real(2, 3), 2, 3),
    *(call(name, X, 2).but(raises=IndexError) for name in (*OVER_ANY_DIMS, "prod")),
    *(call(name, X, (0, -2)).but(raises=RuntimeError) for name in OVER_ANY_DIMS),
    *(call(name, X).but(raises=RuntimeError, dtypes=["int64"]) for name in ("mean", "var", "norm")),
    call("amax", real(M, 0), 1).but(raises=IndexError),
    call("max", real(0)).but(raises=RuntimeError),
    call("Tensor.sum_to_size", X, 2, 4).but(raises=RuntimeError),
]
