"""The distributions of random ops, and how they use their generator."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest

import wherry

FLOATS = [wherry.float64, wherry.float32, wherry.float16, wherry.bfloat16]
COUNT = 200_003


@pytest.fixture(autouse=True)
def _seeded():
    wherry.manual_seed(7)


def philox_words(seed, offset, blocks):
    """The stream as its paper defines it, in 32-bit words."""
    low = np.uint64(0xFFFFFFFF)
    a = np.arange(blocks, dtype=np.uint64)
    b, c, d = (np.full(blocks, x, np.uint64) for x in (0, offset, 0))
    for step in range(10):
        keys = [np.uint64((k + step * s) % 2**32) for k, s in ((seed, 0x9E3779B9), (0, 0xBB67AE85))]
        left, right = a * np.uint64(0xD2511F53), c * np.uint64(0xCD9E8D57)
        a, b, c, d = (
            (right >> 32) ^ b ^ keys[0],
            right & low,
            (left >> 32) ^ d ^ keys[1],
            left & low,
        )
    return np.stack([a, b, c, d], 1).astype(np.uint32).ravel()


def assert_distributed(samples, cdf, resolution=0.0):
    """Kolmogorov's test, at a level of about one in a million."""
    values = np.sort(samples.double().numpy().ravel())
    distance = np.abs(cdf(values) - (np.arange(values.size) + 0.5) / values.size).max()
    assert distance < 2.7 / math.sqrt(values.size) + resolution


def assert_frequencies(samples, chances):
    chances = np.asarray(chances) / np.sum(chances)
    counts = np.bincount(samples.long().numpy().ravel(), minlength=chances.size)
    expected = chances * samples.numel()
    assert np.all(np.abs(counts - expected) <= 5 * np.sqrt(expected * (1 - chances)))


def normal_cdf(x):
    return np.array([(1 + math.erf(value / math.sqrt(2))) / 2 for value in x])


@pytest.mark.parametrize("dtype", FLOATS)
def test_continuous_distributions(dtype):
    resolution = {wherry.float16: 2**-10, wherry.bfloat16: 2**-7}.get(dtype, 0)
    x = wherry.empty(COUNT, dtype=dtype)
    assert_distributed(wherry.rand_like(x), lambda v: v, resolution)
    assert_distributed(x.uniform_(-3, 1), lambda v: (v + 3) / 4, resolution)
    assert_distributed(wherry.randn_like(x), normal_cdf, resolution)
    assert_distributed(x.normal_(1, 3), lambda v: normal_cdf((v - 1) / 3), resolution)
    assert_distributed(x.exponential_(2), lambda v: 1 - np.exp(-2 * v), resolution)


def test_normal_takes_a_mean_and_a_deviation_for_each_element():
    mean, deviation = wherry.arange(4.0).view(4, 1), wherry.linspace(1, 5, 5000)
    assert_distributed((wherry.normal(mean, deviation) - mean) / deviation, normal_cdf)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 0), (-0.3, -0.1), (1000, 1010.01)])
def test_rounding_never_leaves_the_interval(dtype, low, high):
    x = wherry.empty(COUNT, dtype=dtype).uniform_(low, high)
    assert low <= x.min().item() < x.max().item() < high


@pytest.mark.parametrize(("dtype", "bits"), [("float32", 32), ("float64", 64)])
def test_samples_follow_from_the_stream(dtype, bits):
    digits = np.finfo(dtype).nmant + 1
    draws = [philox_words(7, offset, 1000).view(f"uint{bits}") for offset in (0, 1)]
    options = {"dtype": getattr(wherry, dtype)}
    uniform, normal = (make(draws[0].size, **options) for make in (wherry.rand, wherry.randn))
    np.testing.assert_array_equal(uniform, (draws[0] >> (bits - digits)) / 2.0**digits)

    size, direction = draws[1][::2], draws[1][1::2]
    share = ((size >> 1).astype(dtype).astype(float) + 0.5) / 2.0 ** (bits - 1)
    radius = np.sqrt(-2 * np.log(share.astype(dtype).astype(float))) * np.where(
        direction & 1, -1, 1
    )
    angle = ((direction >> (bits - digits)) / 2.0**digits - 0.5) * np.pi / 2
    pairs = np.stack([radius * np.cos(angle), radius * np.sin(angle)], 1)
    expected = np.where((direction & 2)[:, None], pairs[:, ::-1], pairs).ravel()
    np.testing.assert_allclose(normal, expected, rtol=4 * np.finfo(dtype).eps)


def test_every_target_and_thread_count_gives_the_same_bits():
    program = """
import hashlib, sys, wherry
wherry.set_num_threads(int(sys.argv[1]))
wherry.manual_seed(1)
digest = hashlib.sha256(wherry.randint(10**15, (20_001,)).numpy())
for dtype in (wherry.float64, wherry.float32, wherry.float16, wherry.bfloat16):
    x = wherry.randn(20_001, dtype=dtype)
    for samples in (x, wherry.dropout(x, 0.3), wherry.empty_like(x).uniform_(-1, 2)):
        digest.update(samples.double().numpy())
print(digest.hexdigest())
"""

    def digest(threads, **variables):
        command = [sys.executable, "-c", program, str(threads)]
        return subprocess.check_output(command, env={**os.environ, **variables})

    assert digest(3) == digest(1, WHERRY_CPU_TARGET="portable")


def test_integers_are_uniform_and_reach_both_ends():
    assert_frequencies(wherry.randint(-3, 4, (COUNT,)) + 3, [1] * 7)
    assert_frequencies(wherry.empty(COUNT, dtype=wherry.uint8).random_(), [1] * 256)
    assert_frequencies(wherry.empty(COUNT, dtype=wherry.bool).random_(), [1, 1])
    # Reducing 64 bits to so wide a range would favour its first third.
    assert_frequencies(wherry.randint(-(2**63), 2**62, (COUNT,)) // 2**62 + 2, [1] * 3)
    everything = wherry.empty(COUNT, dtype=wherry.int64).random_(-(2**63), None)
    assert_frequencies(everything // 2**62 + 2, [1] * 4)


def test_bernoulli_follows_its_probabilities():
    assert_frequencies(wherry.empty(COUNT).bernoulli_(0.2), [4, 1])
    chances = [0, 0.3, 1]
    samples = wherry.bernoulli(wherry.tensor(chances).expand(COUNT, 3))
    for column, chance in enumerate(chances):
        assert_frequencies(samples[:, column], [1 - chance, chance])


def test_randperm_gives_every_order_equally_often():
    assert sorted(wherry.randperm(1000).tolist()) == list(range(1000))
    orders = wherry.stack([wherry.randperm(3) for _ in range(6000)])
    assert_frequencies(orders[:, 0] * 3 + orders[:, 1], [0, 1, 1, 1, 0, 1, 1, 1, 0])


def test_multinomial_follows_its_weights():
    weights = [0, 1, 0, 2, 5, 0]
    rows = wherry.tensor(weights, dtype=wherry.float32).expand(20_000, -1)
    assert_frequencies(wherry.multinomial(rows[0], COUNT, replacement=True), weights)
    assert_frequencies(wherry.multinomial(rows, 1), weights)
    first, second = wherry.multinomial(rows, 2).unbind(1)
    pairs = [
        (i != j) * a * b / (8 - a) for i, a in enumerate(weights) for j, b in enumerate(weights)
    ]
    assert_frequencies(first * 6 + second, pairs)


@pytest.mark.parametrize("dtype", FLOATS)
def test_dropout_follows_the_stream_and_backward_meets_the_same_mask(dtype):
    x = wherry.ones(COUNT, dtype=dtype, requires_grad=True)
    y = wherry.dropout(x, 0.75)
    y.sum().backward()
    expected = 4.0 * (philox_words(7, 0, COUNT // 4 + 1)[:COUNT] >= 3 * 2**30)
    for actual in (y.detach(), x.grad):
        np.testing.assert_array_equal(actual.double(), expected)


DRAWS = [
    lambda **g: wherry.rand(5, **g),
    lambda **g: wherry.randn(5, **g),
    lambda **g: wherry.randint(1000, (5,), **g),
    lambda **g: wherry.randperm(9, **g),
    lambda **g: wherry.normal(wherry.ones(5), **g),
    lambda **g: wherry.bernoulli(wherry.ones(50) / 2, **g),
    lambda **g: wherry.multinomial(wherry.ones(50), 5, **g),
    lambda **g: wherry.multinomial(wherry.ones(50), 5, True, **g),
    lambda **g: wherry.empty(5).exponential_(**g),
    lambda **g: wherry.dropout(wherry.ones(50), **g),
]


@pytest.mark.parametrize("draw", DRAWS)
def test_an_op_takes_one_step_of_its_own_generator(draw):
    generator = wherry.Generator().manual_seed(7)
    first, second = draw(generator=generator), draw(generator=generator)
    assert not first.equal(second)
    wherry.rand(1000)
    assert draw().equal(second)


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (RuntimeError, lambda: wherry.rand(2, dtype=wherry.int64)),
        (RuntimeError, lambda: wherry.randint(5, (2,), requires_grad=True)),
        (RuntimeError, lambda: wherry.randint(300, (2,), dtype=wherry.uint8)),
        (TypeError, lambda: wherry.randint(3, 10)),
        (RuntimeError, lambda: wherry.randperm(300, dtype=wherry.int8)),
        (RuntimeError, lambda: wherry.randperm(3, requires_grad=True)),
        (TypeError, lambda: wherry.normal(0.0, 1.0)),
        (RuntimeError, lambda: wherry.empty(2).uniform_(0, math.inf)),
        (RuntimeError, lambda: wherry.empty(2).half().uniform_(0, 1e6)),
        (RuntimeError, lambda: wherry.empty(2).normal_(0, math.nan)),
        (RuntimeError, lambda: wherry.empty(1).expand(2).normal_()),
        (RuntimeError, lambda: wherry.empty(2, requires_grad=True).exponential_()),
        (RuntimeError, lambda: wherry.empty(2, requires_grad=True).bernoulli_()),
        (RuntimeError, lambda: wherry.dropout_(wherry.empty(2, requires_grad=True))),
        (RuntimeError, lambda: wherry.multinomial(wherry.tensor([1.0, 0.0]), 2)),
        (RuntimeError, lambda: wherry.multinomial(wherry.tensor([1.0, math.inf]), 1)),
    ],
)
def test_a_refused_call_takes_no_step(error, call):
    before = wherry.get_rng_state()
    with pytest.raises(error):
        call()
    assert wherry.get_rng_state().equal(before)
