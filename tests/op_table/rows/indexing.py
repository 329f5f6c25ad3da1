"""Reading and writing at positions: brackets, gather, scatter and their kin."""

import numpy as np

from op_table import FLOATS, B, Difference, K, M, N, Row, call, given, index, mask, real

X = real(M, N)
CUBE = real(B, M, N)
ROWS_OF_X = index(K, below=M)
ALL_COLUMNS = index(N, below=N, distinct=True)
ONE_COLUMN_EACH = index(M, 1, below=N)
TOO_FAR = given([0, 1 << 32], "int64")
NEGATIVE = given([0, -1], "int64")

INDEX_LAYOUT = Difference(
    "the dimensions of an index stay row-major in the result, whatever its own layout",
    "strides",
    lambda case: "transposed" in case.layout,
)
NOTHING_TO_FILL = Difference(
    "a position in an empty dimension is an IndexError", "error", lambda case: case.sizes[M] == 0
)
NOWHERE_TO_ADD = Difference(
    "a position in an empty dimension is refused", "error", lambda case: case.is_empty
)
ANY_LAYOUT = Difference(
    "tensors of any layout are flattened", "error", lambda case: case.layout != "contiguous"
)
ROW_MAJOR = Difference("the coordinates are row-major", "strides")


def read(name, key, *inputs):
    """The row for `x[key(*others)]`."""
    return Row(name, lambda w, x, *others: x[key(*others)], *inputs)


def write(name, key, x, value, *inputs):
    """The row for `x[key(*others)] = value`, on a copy. The value is an input or a constant."""
    is_input = hasattr(value, "draw")

    def in_place(w, x, *others):
        x[key(*others[is_input:])] = others[0] if is_input else value
        return x

    def function(w, x, *others):
        return in_place(w, x.clone(), *others)

    return Row(name, function, x, *[value] * is_input, *inputs, in_place=in_place)


def embedding(**options):
    def function(w, indices, weight):
        weight = weight.reshape(1, 1) if weight.dim() == 0 else weight
        return w.nn.functional.embedding(indices, weight, **options)

    return Row(f"embedding({options})", function, index(B, K, below=3), real(3, N), dtypes=FLOATS)


def renormed(w, indices, weight):
    table = weight.clone()
    return w.nn.functional.embedding(indices, table, max_norm=1.5, norm_type=1), table


BRACKETS = [
    read("x[1::2]", lambda: slice(1, None, 2), X),
    read("x[rows]", lambda i: i, X, index(B, K, below=M, low=-1)).but(differences=[INDEX_LAYOUT]),
    read("x[int32]", lambda i: i, X, index(K, below=M, dtype="int32")),
    read("x[:, columns]", lambda i: (slice(None), i), CUBE, ROWS_OF_X),
    read("x[rows, columns]", lambda *i: i, X, index(K, 1, below=M), index(B, below=N)),
    read(
        "x[i, :, j]", lambda i, j: (i, slice(None), j), CUBE, index(K, below=B), index(K, below=N)
    ),
    read("x[0, None, ..., j]", lambda j: (0, None, ..., j), CUBE, index(K, below=N)),
    read("x[list]", lambda: [0, -1, 0], X),
    read("x[array]", lambda: np.array([[0], [-1]]), X),
    read("x[True]", lambda: True, X),
    read("x[:, False]", lambda: (slice(None), False), X),
    read("x[0-dim]", lambda i: i, X, index(below=M)),
    read("x[mask]", lambda m: m, CUBE, mask(B, M)),
    read("x[..., mask]", lambda m: (..., m), CUBE, mask(M, N)),
    read("x[mask, j]", lambda m, j: (m, j), CUBE, mask(B, M), index(1, below=N)),
    write("x[0] = row", lambda: 0, X, real(1, 1, N)),
    write("x[:, ::2] = 1", lambda: (slice(None), slice(None, None, 2)), X, 1),
    write("x[:, columns] = y", lambda i: (slice(None), i), X, X, ALL_COLUMNS),
    write("x[rows] = 1", lambda i: i, X, 1, ROWS_OF_X),
    write("x[mask] = 1", lambda m: m, CUBE, 1, mask(B, M)),
    write("x[mask] = 0-dim", lambda m: m, X, real(), mask(M, N)),
    write("x[mask] = row", lambda m: m, CUBE, real(N), mask(B, M)),
    call("index_put", X, (ROWS_OF_X, index(K, below=N)), real(K), accumulate=True),
    call("index_put", X, (ROWS_OF_X,), real(N), True),
    *(
        row.but(raises=IndexError)
        for row in (
            read("x[too far]", lambda i: i, X, TOO_FAR),
            read("x[floats]", lambda i: i, X, real(2, dtype="float32")),
            read("x[0, 0, 0]", lambda: (0, 0, 0), X),
            read("x[wrong mask]", lambda m: m, real(2, 3), mask(3)),
            read("x[two, three]", lambda: ([0, 0], [0, 0, 0]), X),
            write("x[too far] = 1", lambda i: i, X, 1, TOO_FAR),
        )
    ),
    write("x[two] = three", lambda: [0, 0], real(M), real(3)).but(raises=RuntimeError),
]

ROWS = [
    *BRACKETS,
    call("index_select", CUBE, 1, ROWS_OF_X),
    call("index_select", X, 0, index(K, below=M, dtype="int32")),
    call("index_select", X, -1, index(below=N)),
    call("index_add", X, 0, ROWS_OF_X, real(K, N)).but(differences=[NOWHERE_TO_ADD]),
    call("index_add", X, 1, index(K, below=N), real(M, K), alpha=2).but(
        differences=[NOWHERE_TO_ADD]
    ),
    call("index_copy", X, 1, ALL_COLUMNS, X),
    call("index_fill", X, 0, index(K, below=M, low=-1), 1).but(differences=[NOTHING_TO_FILL]),
    call("index_fill", X, 0, ROWS_OF_X, real()).but(differences=[NOTHING_TO_FILL]),
    call("gather", X, 1, index(M, K, below=N)),
    call("gather", CUBE, 0, index(K, M, 1, below=B)),
    call("scatter", X, 1, ONE_COLUMN_EACH, real(M, 1)),
    call("scatter", X, 0, index(K, N, below=M), 1),
    call("scatter", X, -1, ONE_COLUMN_EACH, value=1),
    call("scatter_add", CUBE, 1, index(B, K, N, below=M), real(B, K, N)),
    call("take_along_dim", X, index(1, K, below=N), 1),
    call("take_along_dim", X, index(B, K, below=N)).but(differences=[ANY_LAYOUT]),
    call("masked_select", X, mask(N)),
    call("nonzero", real(2, M, N)).but(differences=[ROW_MAJOR]),
    call("nonzero", real(M, 2), as_tuple=True),
    call("where", mask(M, 2)),
    call("nn.functional.one_hot", index(M, K, below=5)),
    call("nn.functional.one_hot", index(M, below=5), 7),
    embedding(),
    embedding(padding_idx=-1).but(slope=False),
    embedding(scale_grad_by_freq=True).but(slope=False),
    Row(
        "embedding with max_norm",
        renormed,
        index(K, below=3),
        real(3, N),
        dtypes=FLOATS,
        slope=False,
    ),
    *(
        row.but(raises=IndexError)
        for row in (
            call("index_select", X, 0, TOO_FAR),
            call("index_select", X, 0, NEGATIVE),
            call("index_select", X, 0, index(2, 2, below=M)),
            call("index_copy", X, 0, TOO_FAR, real(2, N)),
            call("index_fill", X, 0, TOO_FAR, 1),
            call("gather", X, 2, ONE_COLUMN_EACH),
            call("nn.functional.embedding", TOO_FAR, X),
            call("nn.functional.embedding", NEGATIVE, X),
        )
    ),
    *(
        row.but(raises=RuntimeError)
        for row in (
            call("index_select", X, 0, real(2, dtype="float32")),
            call("index_add", X, 0, index(2, below=M), real(3, N)),
            call("index_add", X, 0, ROWS_OF_X, real(K, N, dtype="int8")),
            call("gather", real(M), 0, TOO_FAR),
            call("gather", real(M), 0, NEGATIVE),
            call("gather", X, 0, ROWS_OF_X),
            call("gather", real(2, 3), 0, index(2, 4, below=2)),
            call("scatter", real(M), 0, TOO_FAR, 1),
            call("scatter_add", real(M), 0, index(3, below=M), real(2)),
            call("masked_select", X, X),
            call("nn.functional.one_hot", TOO_FAR, 3),
            call("nn.functional.one_hot", NEGATIVE),
        )
    ),
]
