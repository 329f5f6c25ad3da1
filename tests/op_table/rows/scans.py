"""Running sums and products."""

from op_table import B, M, N, Row, call, real
from op_table.differences import NOT_FINITE_GRADIENT

X = real(M, N, edges=False)
CUBE = real(B, M, N)

ROWS = [
    *(call("cumsum", CUBE, dim) for dim in (0, 1, -1)),
    *(call("cumprod", CUBE, dim).but(differences=[NOT_FINITE_GRADIENT]) for dim in (0, 1, -1)),
    Row("cumsum in float64", lambda w, x: x.cumsum(0, dtype=w.float64), X),
    Row("cumprod in float64", lambda w, x: x.cumprod(0, dtype=w.float64), X),
    call("cumsum", X, 2).but(raises=IndexError),
    call("cumprod", X, -3).but(raises=IndexError),
]
