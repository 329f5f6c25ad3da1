"""The special functions and the rarer elementwise ops, at their limits and on known values."""

from math import cos, factorial, inf, log, nan, pi, sin, sqrt

import numpy as np
import pytest

import wherry
from wherry import special

EULER = 0.5772156649015329
APERY = 1.2020569031595943

# Each function, with its arguments and then its result in each tuple.
VALUES = {
    special.gammaln: [
        (0, inf),
        (-3, inf),
        (inf, inf),
        (0.5, log(pi) / 2),
        (11, log(factorial(10))),
    ],
    special.digamma: [(0.0, -inf), (-0.0, inf), (-2, nan), (-inf, nan), (inf, inf), (1, -EULER)],
    lambda x: x.polygamma(1): [
        (0, inf),
        (-1, inf),
        (inf, 0),
        (1, pi**2 / 6),
        (-0.5, pi**2 / 2 + 4),
    ],
    lambda x: x.polygamma(2): [(0, -inf), (-4, -inf), (inf, 0), (nan, nan), (1, -2 * APERY)],
    special.zeta: [
        (1, 2, inf),
        (0.5, 2, nan),
        (2, -3, inf),
        (2.5, -0.5, nan),
        (inf, 1, 1),
        (2, -1e6 - 0.5, pi**2 - 1 / (1e6 + 1)),
        (nan, 1, nan),
    ],
    special.gammainc: [
        (0, 0, nan),
        (0, 1, 1),
        (1, 0, 0),
        (inf, 1, 0),
        (1, inf, 1),
        (-1, 1, nan),
        (1, nan, nan),
        (1e30, 1e30, 0.5),
        (1, log(4), 0.75),
    ],
    special.gammaincc: [(0, 1, 0), (1, 0, 1), (inf, inf, nan), (2, 1e30, 0), (1, log(4), 0.25)],
    special.erfcx: [(-inf, inf), (inf, 0), (0, 1), (1e20, 1e-20 / sqrt(pi))],
    special.i0: [(inf, inf), (-inf, inf), (0, 1), (nan, nan), (1e30, inf)],
    special.i1: [(inf, inf), (-inf, -inf), (0, 0)],
    special.i1e: [(inf, 0), (0, 0), (nan, nan)],
    special.modified_bessel_k1: [(0, inf), (-1, nan), (inf, 0), (1e-20, 1e20)],
    special.bessel_j0: [(0, 1), (inf, 0), (-inf, 0), (nan, nan)],
    special.bessel_j1: [(0, 0), (inf, 0), (nan, nan), (-1e-20, -5e-21)],
    special.bessel_y0: [(0, -inf), (-1, nan), (inf, 0), (nan, nan)],
    special.bessel_y1: [(0, -inf), (-1, nan), (inf, 0), (1e-20, -2e20 / pi)],
    special.logit: [(0, -inf), (1, inf), (0.5, 0), (-1, nan), (2, nan), (2.0**-140, -140 * log(2))],
    special.spherical_bessel_j0: [(0, 1), (inf, 0), (nan, nan), (3, sin(3) / 3)],
    lambda x: special.logit(x, 0.25): [(-inf, -log(3)), (7, log(3)), (nan, nan)],
    wherry.hypot: [(3e30, 4e30, 5e30), (3e-30, 4e-30, 5e-30), (inf, nan, inf)],
    wherry.ldexp: [(2.0**-100, 200, 2.0**100), (0, 1e9, 0), (1, -1e9, 0), (3, 0.5, 3 * sqrt(2))],
    lambda x: x.round(decimals=400): [(1.25, 1.25), (0, 0), (inf, inf)],
    lambda x: x.round(decimals=-400): [(1e30, 0)],
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("function", "table"), VALUES.items())
def test_limits_and_known_values(function, table, dtype):
    *operands, expected = np.array(table, dtype).T
    actual = function(*map(wherry.tensor, operands)).numpy()
    np.testing.assert_allclose(actual, expected, rtol=8 * np.finfo(dtype).eps)


@pytest.mark.parametrize(
    ("function", "x", "first", "second"),
    [
        (special.sinc, 0, 0, -(pi**2) / 3),
        (special.sinc, 0.2, (cos(pi / 5) - sin(pi / 5) * 5 / pi) * 5, None),
        (special.i0, 0, 0, 0.5),
        (special.i1, 0, 0.5, 0),
        (special.i1e, 0, 0.5, None),
        (special.bessel_j1, 0, 0.5, 0),
        (special.log_ndtr, -1e8, 1e8, -1),
        (special.log_ndtr, 100, 0, 0),
        (special.erfcx, 1e10, -1e-20 / sqrt(pi), 2e-30 / sqrt(pi)),
        (wherry.asinh, 1e200, 1e-200, 0),
        (lambda x: wherry.logaddexp(x, x.detach()), -inf, 0.5, None),
    ],
)
def test_derivatives_where_the_plain_formula_breaks_down(function, x, first, second):
    x = wherry.tensor(x, dtype=wherry.float64, requires_grad=True)
    (slope,) = wherry.autograd.grad(function(x), x, create_graph=True)
    assert slope.item() == pytest.approx(first, rel=1e-12, abs=0)
    if second is not None:
        assert wherry.autograd.grad(slope, x)[0].item() == pytest.approx(second, rel=1e-12, abs=0)


@pytest.mark.parametrize("function", [wherry.acosh, wherry.asinh, wherry.atanh])
def test_complex_derivatives_in_every_quadrant(function):
    z = wherry.tensor([2 + 1j, -2 + 1j, -0.5 - 3j, 0.5 - 3j], dtype=wherry.complex128)
    assert wherry.autograd.gradcheck(function, z.requires_grad_())


def test_exp2_is_exact_on_whole_numbers():
    exponents = range(-1074, 1024)
    powers = wherry.tensor(exponents, dtype=wherry.float64).exp2()
    assert powers.tolist() == [2.0**exponent for exponent in exponents]


@pytest.mark.parametrize("function", [special.gammainc, special.gammaincc, special.zeta])
def test_a_missing_derivative_is_refused(function):
    result = function(wherry.tensor(2.0, requires_grad=True), wherry.tensor(1.0))
    with pytest.raises(NotImplementedError, match="no derivative"):
        result.backward()


@pytest.mark.parametrize("dtype", [wherry.float16, wherry.bfloat16])
def test_nextafter_steps_through_every_half(dtype):
    patterns = wherry.arange(2**15, dtype=wherry.int16).view(dtype)
    ladder = patterns[~patterns.isnan()]
    ladder = wherry.cat([-ladder[1:].flip(0), ladder])
    assert wherry.equal(ladder[:-1].nextafter(ladder[-1]), ladder[1:])
    assert wherry.equal(ladder[1:].nextafter(ladder[0]), ladder[:-1])


def any_floats(dtype, seed):
    """Numbers of every size and sign, among them zeros, subnormals, infinities and NaN."""
    limits = np.finfo(dtype)
    rng = np.random.default_rng(seed)
    drawn = np.frombuffer(rng.bytes(2000 * limits.bits // 8), dtype)
    edges = np.array(
        [0, limits.smallest_subnormal, limits.tiny / 3, 1, limits.max, inf, nan], dtype
    )
    return rng.permutation(np.r_[drawn, np.tile(np.r_[edges, -edges], 100)])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_the_ops_on_a_floats_bits_agree_with_numpy(dtype):
    x, y = any_floats(dtype, 0), any_floats(dtype, 1)
    bound = 3 * np.finfo(dtype).maxexp
    exponents = np.random.default_rng(2).integers(-bound, bound, x.shape, "int32")
    with np.errstate(all="ignore"):
        expected = np.nextafter(x, y), np.ldexp(x, exponents), *np.frexp(x)
    x, y, exponents = map(wherry.tensor, (x, y, exponents))
    for ours, theirs in zip((x.nextafter(y), x.ldexp(exponents), *x.frexp()), expected):
        np.testing.assert_array_equal(ours.numpy(), theirs)


@pytest.mark.parametrize(
    "function", [special.gammaln, special.erfcx, special.bessel_y0, lambda x: x.polygamma(1)]
)
def test_a_result_does_not_depend_on_its_neighbours(function):
    x = wherry.linspace(-12.1, 12.1, 67)[wherry.arange(67) * 29 % 67]
    alone = wherry.stack([function(number) for number in x])
    np.testing.assert_array_equal(function(x).numpy(), alone.numpy())


def test_frexp_takes_subnormal_and_huge_numbers_apart():
    x = np.array([1e-44, -3e38, 0, 6, inf], "float32")
    parts = wherry.frexp(wherry.tensor(x))
    assert [parts.mantissa.tolist(), parts.exponent.tolist()] == [y.tolist() for y in np.frexp(x)]
    assert wherry.ldexp(*parts).tolist() == x.tolist()


def test_the_least_integer_traps_nowhere():
    least = wherry.tensor([-(2**63)] * 2)
    assert wherry.gcd(least, wherry.tensor([-1, 6])).tolist() == [1, 2]
    assert (least >> wherry.tensor([63, 999])).tolist() == [-1, -1]
