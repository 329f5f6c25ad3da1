"""Products of matrices and vectors."""

from op_table import B, K, M, N, call, real

MATMUL_SHAPES = (
    ((K,), (K,)),
    ((M, K), (K,)),
    ((K,), (K, N)),
    ((M, K), (K, N)),
    ((B, M, K), (K,)),
    ((K,), (B, K, N)),
    ((B, M, K), (K, N)),
    ((M, K), (B, K, N)),
    ((B, M, K), (B, K, N)),
    ((B, 1, M, K), (3, K, N)),
)

WRONG = [
    call("matmul", real(M, K), real(N, K)),
    call("matmul", real(K), real(N)),
    call("matmul", real(B, M, K), real(3, K, N)),
    call("matmul", real(M, K), real(K, N, dtype="float64")),
    call("matmul", real(), real(N)),
    call("mm", real(B, M, K), real(K, N)),
    call("bmm", real(1, M, K), real(B, K, N)),
    call("bmm", real(M, K), real(K, N)),
    call("mv", real(M, K), real(K, N)),
    call("dot", real(M, K), real(K)),
    call("outer", real(M, K), real(K)),
]

ROWS = [
    *(call("matmul", real(*left), real(*right)) for left, right in MATMUL_SHAPES),
    call("mm", real(M, K), real(K, N)),
    call("bmm", real(B, M, K), real(B, K, N)),
    call("mv", real(M, N), real(N)),
    call("dot", real(N), real(N)),
    call("outer", real(M), real(N)),
    *(row.but(raises=RuntimeError) for row in WRONG),
]
