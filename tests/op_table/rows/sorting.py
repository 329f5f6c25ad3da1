"""Order and extremes along a dimension."""

from op_table import B, M, N, call, real

X = real(M, N)
CUBE = real(B, M, N)
# PyTorch leaves open which of several equal elements `topk` takes.
DISTINCT = real(3, M, 5, low=-40, high=40, distinct=True)
WIDE_DTYPES = ("float64", "float32", "int64", "int32")

ROWS = [
    *(call("sort", CUBE, dim=dim, stable=True) for dim in (0, -1)),
    call("sort", X, dim=1, descending=True, stable=True),
    call("argsort", X, dim=0, descending=True, stable=True),
    call("topk", DISTINCT, 2).but(dtypes=WIDE_DTYPES),
    call("topk", DISTINCT, 3, 0, largest=False).but(dtypes=WIDE_DTYPES),
    call("topk", real(M, 2), 0),
    *(
        row
        for name in ("max", "min")
        for row in (
            call(name, CUBE, 1),
            call(name, X, -1, keepdim=True),
            call(name, X, real(N)),
            call(f"arg{name}", X),
            call(f"arg{name}", X, keepdim=True),
            call(f"arg{name}", CUBE, 0),
            call(f"arg{name}", X, 1, True),
            call(name, real(M, 0), 1).but(raises=IndexError),
            call(f"arg{name}", real(0)).but(raises=IndexError),
        )
    ),
    call("sort", X, 2).but(raises=IndexError),
    *(call("topk", real(3), k).but(raises=RuntimeError) for k in (-1, 4)),
]
