"""Running sums and products."""

from op_table import B, M, N, Row, call, real

ROWS = [
    *(call(name, real(B, M, N), dim) for name in ("cumsum", "cumprod") for dim in (0, 1, -1)),
    Row("cumsum in float64", lambda w, x: x.cumsum(0, dtype=w.float64), real(M, N)),
    Row("cumprod in float64", lambda w, x: x.cumprod(0, dtype=w.float64), real(M, N)),
    call("cumsum", real(M, N), 2).but(raises=IndexError),
    call("cumprod", real(M, N), -3).but(raises=IndexError),
]
