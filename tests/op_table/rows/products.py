"""Products of matrices and vectors."""

from op_table import B, K, M, N, call, real
from op_table.differences import REFUSAL_OF_0_DIM, SAVES_THE_INPUT_ITSELF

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
)

FACTORS = ({}, {"beta": 2, "alpha": 3}, {"beta": 0})

WRONG = [
    call("addmm", real(K), real(M, K), real(K, N), beta=0),
    call("baddbmm", real(3, B, M, N), real(B, M, K), real(B, K, N)),
    call("nn.functional.linear", real(M, K), real(K, N)),
    call("nn.functional.linear", real(M, K), real(N, K), real(K)),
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
    call("matmul", real(B, 1, M, K), real(3, K, N)).but(differences=[SAVES_THE_INPUT_ITSELF]),
    call("mm", real(M, K), real(K, N)),
    call("bmm", real(B, M, K), real(B, K, N)),
    call("mv", real(M, N), real(N)).but(differences=[REFUSAL_OF_0_DIM]),
    call("dot", real(N), real(N)),
    call("outer", real(M), real(N)),
    *(call("addmm", real(N), real(M, K), real(K, N), **factors) for factors in FACTORS),
    *(
        call("baddbmm", real(M, N), real(B, M, K), real(B, K, N), **factors).but(
            differences=[REFUSAL_OF_0_DIM]
        )
        for factors in FACTORS
    ),
    call("nn.functional.linear", real(M, K), real(N, K)),
    call("nn.functional.linear", real(M, K), real(N, K), real(N)),
    call("nn.functional.linear", real(B, M, K), real(N, K), real(N)),
    call("nn.functional.linear", real(K), real(N, K), real(N)),
    call("nn.functional.linear", real(M, K), real(N, K), real(M, 1)),
    call("nn.functional.linear", real(M, K), real(K)),
    *(row.but(raises=RuntimeError) for row in WRONG),
]
