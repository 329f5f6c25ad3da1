"""The special functions against mpmath, over their whole ranges and close to their poles."""

import mpmath as mp
import numpy as np
import pytest

import wherry
from wherry import special


def spread(low, high, count=30):
    return np.geomspace(low, high, count)


def both_signs(values):
    return np.r_[values, -values]


def ndtri(p):
    if p > 0.5:
        return -ndtri(1 - p)
    return mp.findroot(lambda x: mp.log(mp.ncdf(x) / p), -mp.sqrt(-2 * mp.log(2 * p)))


def erfcx(x):
    return mp.exp(x * x) * mp.erfc(x)


def polygamma(n, x):
    """By reflection below zero, where mpmath would climb one step at a time."""
    if x > 0:
        return mp.psi(n, x)
    return (-1) ** n * mp.psi(n, 1 - x) - mp.pi * mp.diff(lambda t: mp.cot(mp.pi * t), x, n)


POSITIVE = np.r_[spread(1e-30, 1e30), np.linspace(0.1, 30, 60)]
REAL = both_signs(POSITIVE)
MODERATE = REAL[abs(REAL) < 1e6]
NEAR_POLES = np.r_[-3 + both_signs(spread(1e-6, 0.3, 6)), -1000.25, -0.75]
PROBABILITIES = np.r_[spread(1e-37, 0.4), 1 - spread(1e-7, 0.499), np.linspace(0.01, 0.99, 40)]
UNIT = both_signs(PROBABILITIES)

# The function, its exact twin, the points, and the size below which an error counts as absolute.
CASES = {
    "acosh": (wherry.acosh, mp.acosh, 1 + POSITIVE, 0),
    "asinh": (wherry.asinh, mp.asinh, REAL, 0),
    "atanh": (wherry.atanh, mp.atanh, UNIT, 0),
    "exp2": (special.exp2, lambda x: 2**x, np.linspace(-149, 127.9, 90), 0),
    "logit": (special.logit, lambda p: mp.log(p / (1 - p)), PROBABILITIES, 0),
    "sinc": (special.sinc, mp.sincpi, MODERATE, 0),
    "erfc": (special.erfc, mp.erfc, MODERATE, 0),
    "erfcx": (special.erfcx, erfcx, MODERATE[MODERATE > -9], 0),
    "erfinv": (special.erfinv, mp.erfinv, UNIT, 0),
    "ndtr": (special.ndtr, mp.ncdf, MODERATE[MODERATE > -3], 0),
    "ndtri": (special.ndtri, ndtri, PROBABILITIES, 0),
    "log_ndtr": (special.log_ndtr, lambda x: mp.log(mp.ncdf(x)), MODERATE[MODERATE < 3], 0),
    "gammaln beside its roots": (
        special.gammaln,
        mp.loggamma,
        np.add.outer([1, 2], both_signs(spread(1e-6, 0.5, 8))).ravel(),
        0,
    ),
    "gammaln": (special.gammaln, lambda x: mp.loggamma(x).real, np.r_[POSITIVE, NEAR_POLES], 0),
    "digamma": (special.digamma, mp.digamma, np.r_[POSITIVE, NEAR_POLES], 1),
    **{
        f"polygamma {n}": (
            lambda x, n=n: special.polygamma(n, x),
            lambda x, n=n: polygamma(n, x),
            np.r_[POSITIVE[POSITIVE > 1e-3], NEAR_POLES[abs(NEAR_POLES + 3) > 1e-3]],
            0,
        )
        for n in (1, 2, 7)
    },
    "zeta": (lambda s: special.zeta(s, 1), mp.zeta, 1 + spread(1e-6, 300), 0),
    "i0": (special.i0, lambda x: mp.besseli(0, x), np.r_[REAL[abs(REAL) < 90], 91], 0),
    "i1": (special.i1, lambda x: mp.besseli(1, x), np.r_[REAL[abs(REAL) < 90], -91], 0),
    "i0e": (special.i0e, lambda x: mp.besseli(0, x) / mp.exp(abs(x)), REAL, 0),
    "i1e": (special.i1e, lambda x: mp.besseli(1, x) / mp.exp(abs(x)), REAL, 0),
    "k0e": (
        special.scaled_modified_bessel_k0,
        lambda x: mp.besselk(0, x) * mp.exp(x),
        POSITIVE[::3],
        0,
    ),
    "k1e": (
        special.scaled_modified_bessel_k1,
        lambda x: mp.besselk(1, x) * mp.exp(x),
        POSITIVE[::3],
        0,
    ),
    "j0": (special.bessel_j0, mp.j0, MODERATE, 1),
    "j1": (special.bessel_j1, mp.j1, MODERATE, 1),
    "y0": (special.bessel_y0, lambda x: mp.bessely(0, x), POSITIVE[::3], 1),
    "y1": (special.bessel_y1, lambda x: mp.bessely(1, x), POSITIVE[::3], 1),
}


def assert_accurate(actual, function, operands, floor, units):
    limits = np.finfo(actual.dtype)
    with mp.workdps(60):
        exact = np.array([float(function(*map(mp.mpf, map(float, at)))) for at in zip(*operands)])
    scale = np.maximum(abs(exact), max(floor, float(limits.tiny)))
    errors = abs(actual - exact) / scale / limits.eps
    worst = np.argmax(np.where(np.isnan(errors), np.inf, errors))
    assert errors[worst] <= units, f"at {[x[worst] for x in operands]}"


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", CASES)
def test_a_function_is_within_a_few_roundings(name, dtype):
    ours, exact, points, floor = CASES[name]
    points = points.astype(dtype)
    assert_accurate(ours(wherry.tensor(points)).numpy(), exact, [points], floor, units=8)


def test_the_deepest_tail_of_ndtri():
    points = spread(1e-307, 1e-7)
    assert_accurate(special.ndtri(wherry.tensor(points)).numpy(), ndtri, [points], 0, units=4)


@pytest.mark.parametrize("shape", [1e-9, 1e-3, 0.5, 1, 7.3, 12.5, 200, 999, 1001, 30000])
def test_both_incomplete_gammas_keep_their_digits_in_the_tails(shape):
    x = np.r_[shape + np.linspace(-6, 6, 9) * shape**0.5, 1e-3, 0.9, 1.1, 20]
    x = x[x > 0]
    operands = [np.full_like(x, shape), x]
    for ours, exact in (
        (special.gammainc, lambda a, x: mp.gammainc(a, 0, x, regularized=True)),
        (special.gammaincc, lambda a, x: mp.gammainc(a, x, mp.inf, regularized=True)),
    ):
        # The logarithm of a tiny result is rounded before it is raised.
        assert_accurate(ours(*map(wherry.tensor, operands)).numpy(), exact, operands, 0, units=1000)
        narrow = [operand.astype("float32") for operand in operands]
        assert_accurate(ours(*map(wherry.tensor, narrow)).numpy(), exact, narrow, 0, units=8)
