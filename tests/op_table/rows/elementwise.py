"""Functions of each element, or of each pair or triple after broadcasting."""

from op_table import B, K, M, N, Row, call, mask, real
from op_table.differences import (
    NOT_FINITE_GRADIENT,
    ORDER_OF_A_CONVERTED_OPERAND,
    OVERWRITTEN_BY_TRUTH,
    SAVES_THE_INPUT_ITSELF,
)

X = real(M, N)
POSITIVE = real(M, N, low=0.5, high=3)
UNIT = real(M, N, low=-0.9, high=0.9)
WIDE = real(M, N, low=-9, high=9)

UNARY = {
    X: "atan cos cosh erf exp expm1 isfinite isinf isnan neg relu sigmoid sign sinh square tanh",
    WIDE: "abs bitwise_not ceil floor round sin trunc",
    POSITIVE: "log log10 log1p log2 reciprocal rsqrt sqrt",
    UNIT: "acos asin tan",
}
COMPARISONS = "eq ge gt le lt ne"
BINARY = "add bitwise_and bitwise_or bitwise_xor mul sub"
DIVISIONS = "floor_divide fmod remainder"

ROWS = [
    *(call(name, x) for x, names in UNARY.items() for name in names.split()),
    *(call(name, X, X) for name in f"{BINARY} {COMPARISONS} maximum minimum".split()),
    call("logical_not", X).but(differences=[OVERWRITTEN_BY_TRUTH]),
    *(
        call(f"logical_{name}", X, X).but(differences=[OVERWRITTEN_BY_TRUTH])
        for name in ("and", "or", "xor")
    ),
    *(call(name, X, 1) for name in f"{COMPARISONS} add sub".split()),
    *(call(name, X, 0.5) for name in f"{COMPARISONS} add mul".split()),
    call("atan2", X, X).but(differences=[ORDER_OF_A_CONVERTED_OPERAND]),
    call("div", WIDE, POSITIVE).but(differences=[ORDER_OF_A_CONVERTED_OPERAND]),
    call("div", WIDE, real(N, low=-3, high=-0.5), rounding_mode=None),
    call("true_divide", WIDE, 3),
    *(call("div", WIDE, number) for number in (3, -1.5)),
    *(call(name, WIDE, POSITIVE) for name in DIVISIONS.split()),
    *(call(name, WIDE, real(N, low=-3, high=-0.5)) for name in DIVISIONS.split()),
    *(call(name, WIDE, number) for name in DIVISIONS.split() for number in (3, -1.5)),
    *(call("div", WIDE, POSITIVE, rounding_mode=mode) for mode in ("floor", "trunc")),
    *(call(name, real(B, 1, N), real(M, 1)) for name in ("add", "mul", "maximum", "lt")),
    *(call(name, X, real()) for name in ("sub", "mul", "atan2")),
    call("mul", real(N), real(B, M, N)),
    *(call(name, X, real(N), alpha=alpha) for name in ("add", "sub") for alpha in (1, 3, -0.5)),
    Row("x * x", lambda w, x: x * x, X, in_place=lambda w, x: x.mul_(x)),
    Row("2 - x", lambda w, x: 2 - x, X),
    Row("2 / x", lambda w, x: 2 / x, POSITIVE, differences=[SAVES_THE_INPUT_ITSELF]),
    Row("2.5 ** x", lambda w, x: 2.5**x, X),
    Row("7 % x", lambda w, x: 7 % x, POSITIVE),
    call("pow", POSITIVE, X),
    *(call("pow", POSITIVE, exponent) for exponent in (0.5, -1, -2.0)),
    *(call("pow", POSITIVE, power).but(differences=[NOT_FINITE_GRADIENT]) for power in (-0.5, 1.5)),
    *(call("pow", X, exponent) for exponent in (0, 1, 2, 3)),
    call("addcmul", X, X, real(N)),
    call("addcmul", X, X, X, value=2),
    call("addcdiv", X, X, POSITIVE, value=0.5),
    call("lerp", X, X, UNIT),
    *(call("lerp", X, real(N), weight) for weight in (0.25, 0.75)),
    *(call("clamp", X, *bounds) for bounds in ((0, 1), (-0.5, 1.5), (1, 0), (None, 1), (0, None))),
    call("clamp", X, X, X),
    *(call(name, X, bound) for name in ("clamp_min", "clamp_max") for bound in (1, X)),
    call("where", mask(M, N), X, real(N)),
    call("where", mask(N), X, 1),
    call("where", mask(M, N), 0.5, X),
    call("where", mask(M, N), 1, 0.5),
    call("Tensor.where", X, mask(M, N), X),
    call("masked_fill", X, mask(N), 1),
    call("masked_fill", X, mask(M, N), real()),
    call("masked_fill", X, mask(M, N), float("-inf")),
    call("nan_to_num", X),
    call("nan_to_num", X, 1, 2.5, -2.5),
    call("logaddexp", X, WIDE).but(differences=[NOT_FINITE_GRADIENT]),
    call("isclose", X, X),
    call("isclose", X, X, rtol=0.25, atol=0.5, equal_nan=True),
    call("allclose", X, X, atol=4),
    call("equal", X, X),
    Row("equal(x, x)", lambda w, x: w.equal(x, x.clone()), X),
    call("equal", X, real(M, K)),
    call("add", X, real(M, K)).but(raises=RuntimeError),
    call("lerp", X, X, real(K)).but(raises=RuntimeError),
    call("where", mask(M, K), X, X).but(raises=RuntimeError),
    call("where", X, X, X).but(raises=RuntimeError),
    call("masked_fill", X, X, 1).but(raises=RuntimeError),
    call("masked_fill", X, mask(M, N), real(N)).but(raises=RuntimeError),
    call("clamp", X).but(raises=RuntimeError),
    call("div", X, X, rounding_mode="up").but(raises=RuntimeError),
    call("add", X, "one").but(raises=TypeError),
    call("add", X, X, alpha=0.5).but(raises=RuntimeError, dtypes=["int64"]),
    call("sub", X, X).but(raises=RuntimeError, dtypes=["bool"]),
    call("neg", X).but(raises=RuntimeError, dtypes=["bool"]),
    call("bitwise_and", X, X).but(raises=RuntimeError),
    call("pow", X, -1).but(raises=RuntimeError, dtypes=["int64"]),
    call("remainder", X, 0).but(raises=RuntimeError, dtypes=["int64"]),
    call("isclose", X, real(M, N, dtype="float64")).but(raises=RuntimeError),
    call("isclose", X, X, rtol=-1).but(raises=RuntimeError),
    call("Tensor.add_", real(N), X).but(raises=RuntimeError),
    call("Tensor.div_", X, POSITIVE).but(raises=RuntimeError, dtypes=["int64"]),
    call("Tensor.exp_", X).but(raises=RuntimeError, dtypes=["int64"]),
    Row("write to expanded", lambda w, x: x.expand(2, -1).add_(1), real(N), raises=RuntimeError),
]
