"""Views, and copies that only move elements. No value is special to them."""

from op_table import B, K, M, N, Row, call, real
from op_table.differences import REFUSAL_OF_0_DIM


def data(*shape, **options):
    return real(*shape, edges=False, **options)


def sliced(w, x):
    """Only C++ has `slice` by that name, in either library."""
    return (w._core if w.__name__ == "wherry" else w.ops.aten).slice(x, -1, 1, None, 2)


X = data(M, N)
CUBE = data(B, M, N)
THIN = data(1, M, 1, N)

VIEWS = [
    call("Tensor.view", CUBE, -1).but(needs_layout=True),
    call("Tensor.view", data(M, 6), -1, 2, 3).but(needs_layout=True),
    Row("view_as", lambda w, x: x.view_as(x.unsqueeze(1)), X),
    call("reshape", CUBE, [-1]),
    call("reshape", data(M, 6), [3, -1, 2]),
    call("Tensor.reshape", data(M, 6), -1, 1, 2, 3),
    call("Tensor.reshape_as", X, data(N, M)),
    *(call("flatten", CUBE, *dims) for dims in ((), (1,), (0, 1), (-1, -1))),
    call("unflatten", data(M, 6), 1, (2, -1)),
    call("unflatten", X, 0, (1, -1)).but(differences=[REFUSAL_OF_0_DIM]),
    *(call("squeeze", THIN, *dims) for dims in ((), (0,), (1,), (-2,), ((0, 2),), ((),))),
    *(call("unsqueeze", X, dim) for dim in (0, 1, -1)),
    call("permute", CUBE, (2, 0, -2)),
    call("transpose", CUBE, 0, -1),
    call("swapaxes", CUBE, axis0=1, axis1=0),
    call("ravel", CUBE),
    call("movedim", CUBE, 0, -1),
    call("movedim", CUBE, (0, 2), (1, 0)),
    call("t", X),
    call("t", data(N)),
    Row("T", lambda w, x: x.T, X),
    Row("mT", lambda w, x: x.mT, CUBE, differences=[REFUSAL_OF_0_DIM]),
    call("Tensor.expand", data(M, 1), 2, -1, 3),
    call("Tensor.expand_as", data(1, N), CUBE),
    call("broadcast_to", data(1), (2, 3)),
    call("broadcast_tensors", data(M, 1), data(N), data()),
    *(call("select", CUBE, dim, at) for dim, at in ((0, 1), (1, -1), (-1, 0))),
    *(call("narrow", CUBE, *run) for run in ((1, 1, 2), (-1, -2, 2), (0, 1, 0), (0, 0, 1))),
    Row("slice", sliced, X),
    Row("x[1:, ::2]", lambda w, x: x[1:, ::2], X),
    Row("x[..., -3:99, None]", lambda w, x: x[..., -3:99, None], CUBE),
    *(call("diagonal", X, offset) for offset in (0, 1, -2, 50)),
    call("diagonal", CUBE, 1, -1, 0),
    call("split", data(5, N), 2),
    call("split", data(M, 5), [1, 0, 4], -1),
    call("split", X, 1000, 1),
    *(call("chunk", X, chunks, -1) for chunks in (1, 3)),
    call("chunk", data(2, N), 5),
    call("unbind", data(M, 3, N), 1),
    Row("unbind, one used", lambda w, x: x.unbind(1)[1], data(M, 3, N)),
    Row("overlapping slices", lambda w, x: x.narrow(1, 0, 2) * x.narrow(1, 1, 2), data(M, 3)),
]

COPIES = [
    call("cat", [X, data(K, N)]),
    call("cat", [X, data(M, 1), data(M, K)], -1),
    call("cat", [CUBE]),
    Row("cat of channels-last", lambda w, x: w.cat([x.movedim(-1, 1)] * 2, 1), data(B, M, N, K)),
    Row("stack of channels-last", lambda w, x: w.stack([x.movedim(-1, 0)] * 2), CUBE),
    call("cat", [data(0), X, data(0, N)]),
    call("cat", [X, data(M, N, dtype="int16")], 1),
    *(call("stack", [X, X, X], dim) for dim in (0, 1, -1)),
    call("stack", [data(N), data(N, dtype="float64")]),
    *(call("flip", CUBE, dims) for dims in ((0,), (-1, 1), ())),
    call("Tensor.repeat", X, 2, 1),
    call("Tensor.repeat", X, 2, 1, 3),
    call("Tensor.repeat", data(N), 0),
    *(call(name, CUBE, diagonal) for name in ("tril", "triu") for diagonal in (0, 1, -2, 99)),
    call("tril", real(M, N)),
]

BAD_DIMS = [
    call("flatten", X, 2),
    call("unflatten", X, 2, (1, -1)),
    call("squeeze", X, 2),
    call("unsqueeze", X, -4),
    call("permute", X, (0, 2)),
    call("transpose", X, 0, 2),
    call("movedim", X, 2, 0),
    call("select", X, 2, 0),
    call("select", X, 0, 3),
    call("narrow", X, 0, 4, 0),
    call("diagonal", X, 0, 0, 2),
    call("split", X, 1, 2),
    call("chunk", X, 1, 2),
    call("unbind", X, 2),
    call("cat", [X, X], 2),
    call("stack", [X, X], 3),
    call("flip", X, (2,)),
]

BAD_SHAPES = [
    call("Tensor.view", X, 5),
    call("Tensor.view", X, -1, -1),
    Row("view of a transpose", lambda w, x: x.t().view(-1), X),
    call("reshape", X, [5, -1]),
    call("reshape", X, [-2, -6]),
    call("flatten", X, 1, 0),
    call("unflatten", X, 1, (3, 2)),
    call("unflatten", X, 1, ()),
    call("squeeze", THIN, (0, 0)),
    call("permute", X, (0, 0)),
    call("permute", X, (0,)),
    call("movedim", CUBE, (0, 0), (1, 2)),
    call("movedim", CUBE, (0, 1), (1,)),
    call("t", CUBE),
    call("Tensor.expand", X, 3, 5),
    call("Tensor.expand", X, 4),
    call("Tensor.expand", X, -1, 3, 4),
    call("broadcast_tensors", X, data(K)),
    call("narrow", X, 0, 2, 2),
    call("narrow", X, 0, 0, -1),
    call("diagonal", X, 0, 1, 1),
    call("split", X, 0),
    call("split", X, [1, 1]),
    call("split", X, [4, -1]),
    call("chunk", X, 0),
    call("cat", [X, data(M, K)]),
    call("cat", [X, CUBE]),
    call("stack", [X, data(K, N)]),
    call("stack", []),
    call("flip", X, (0, 0)),
    call("Tensor.repeat", X, 2),
    call("Tensor.repeat", X, 1, -1),
    call("tril", data(N)),
]

ROWS = [
    *VIEWS,
    *COPIES,
    *(row.but(raises=IndexError) for row in BAD_DIMS),
    *(row.but(raises=RuntimeError) for row in BAD_SHAPES),
    call("cat", []).but(raises=ValueError),
]
