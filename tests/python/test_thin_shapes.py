"""Tensors that are long in one dimension and short in the others, against NumPy.

Kernels change their loops for such shapes, and the op table's inputs are too small to reach those.
"""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wherry
from wherry.nn import functional

WIDTHS = (1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 70)
LENGTH = 1203


@pytest.fixture
def random():
    return np.random.default_rng(0)


def whole_numbers(random, shape, dtype="float32"):
    """Sums of them are exact in any order."""
    return random.integers(0, 2 if dtype == "bool" else 9, shape).astype(dtype)


def in_both_layouts(array):
    return [wherry.from_numpy(array), wherry.from_numpy(array.T.copy()).t()]


@pytest.mark.parametrize("dtype", ["uint8", "float16", "float32", "int64"])
def test_copies_of_a_few_columns(random, dtype):
    for width in WIDTHS:
        array = whole_numbers(random, (LENGTH, width + 2), dtype)
        for x in in_both_layouts(array):
            part = x[:, 1:-1]
            assert_array_equal(part.contiguous().numpy(), array[:, 1:-1])
            assert_array_equal(part.t().contiguous().numpy(), array[:, 1:-1].T)
            framed = wherry.full(array.shape, 9.0, dtype=wherry.float64)
            framed[:, 1:-1] = part
            assert_array_equal(
                framed.numpy(), np.pad(array[:, 1:-1], [(0, 0), (1, 1)], constant_values=9)
            )


def test_every_order_of_short_axes_and_a_long_one(random):
    array = whole_numbers(random, (3, LENGTH, 2, 5))
    for order in itertools.permutations(range(4)):
        x = wherry.from_numpy(array).permute(order)
        assert_array_equal(x.contiguous().numpy(), array.transpose(order))
        assert_array_equal((x.contiguous() + x).numpy(), 2 * array.transpose(order))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int16", "float32", "float64"])
def test_reductions_along_and_across_short_rows(random, dtype):
    for width, dim in itertools.product(WIDTHS, (0, 1)):
        array = whole_numbers(random, (LENGTH, width), dtype)
        for x in in_both_layouts(array):
            assert_array_equal(x.sum(dim).numpy(), array.sum(dim))
            assert_array_equal(x.amax(dim).numpy(), array.max(dim))
            assert_array_equal(x.all(dim).numpy(), array.all(dim))
            assert_array_equal(x.cumsum(dim).numpy(), array.cumsum(dim))


@pytest.mark.parametrize("dtype", ["uint8", "int8", "int16", "int32"])
def test_a_sum_of_narrow_integers_does_not_overflow(dtype):
    for value in (np.iinfo(dtype).min, np.iinfo(dtype).max):
        assert wherry.from_numpy(np.full(70_001, value, dtype)).sum().item() == 70_001 * value


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_statistics_of_a_long_tensor(random, dtype):
    array = whole_numbers(random, (23_001, 3), dtype) - 4
    array[9_000, 1], array[-1, -1] = -20, 30
    x = wherry.from_numpy(array)
    assert [end.item() for end in wherry.aminmax(x)] == [-20, 30]
    array[-1, -1] = np.nan
    assert all(end.isnan() for end in wherry.aminmax(x))
    assert_array_equal(x.nansum(0).numpy(), np.nansum(array, 0, dtype="float64"))


def test_orders_within_short_rows_are_stable(random):
    for width in WIDTHS:
        array = whole_numbers(random, (LENGTH, width))
        order = np.argsort(array, 1, kind="stable")
        x, k = wherry.from_numpy(array), width // 3 + 1
        assert_array_equal(x.topk(k, largest=False).indices.numpy(), order[:, :k])
        assert_array_equal(x.kthvalue(k).indices.numpy(), order[:, k - 1])


def test_repeated_positions_act_in_order_on_short_rows(random):
    for width in (1, 2, 4, 5):
        positions = random.integers(-7, 7, LENGTH)
        values = random.normal(size=(LENGTH, width)).astype("float32")
        expected = np.zeros((7, width), "float32")
        np.add.at(expected, positions, values)
        for table in in_both_layouts(np.zeros_like(expected)):
            index = wherry.from_numpy(positions)
            table.index_put_((index,), wherry.from_numpy(values), accumulate=True)
            assert_array_equal(table.numpy(), expected)
            assert_array_equal(table[index].numpy(), expected[positions])


def test_few_long_slices_that_differ_late(random):
    array = np.tile(whole_numbers(random, (LENGTH, 1)), 6)
    array[-1] = [3, 1, 3, -0.0, 0, 1]
    expected = np.unique(array, return_inverse=True, return_counts=True, axis=1)
    for x in in_both_layouts(array):
        found = wherry.unique(x, return_inverse=True, return_counts=True, dim=1)
        for ours, theirs in zip(found, expected, strict=True):
            assert_array_equal(ours.numpy().ravel(), theirs.ravel())


def test_long_slices_with_nan_are_all_distinct():
    x = wherry.ones(4, 9)
    x[0, 5] = x[2, 5] = float("nan")
    assert wherry.unique(x, return_inverse=True, dim=0)[1].tolist() == [1, 0, 2, 0]


@pytest.mark.parametrize("p", [0, 1, 2, np.inf])
@pytest.mark.parametrize(("points", "features"), [(3, LENGTH), (150, 3), (140, 45)])
def test_distances(random, p, points, features):
    array = whole_numbers(random, (points, features))
    expected = np.linalg.norm(array[:, None] - array, p, -1)
    x = wherry.from_numpy(array)
    assert_allclose(wherry.pdist(x, p).numpy(), expected[np.triu_indices(points, 1)], rtol=1e-6)
    found = wherry.cdist(x, x[:2], p, "donot_use_mm_for_euclid_dist")
    assert_allclose(found.numpy(), expected[:, :2], rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_products_of_a_tall_narrow_matrix(random, dtype):
    for width in WIDTHS:
        array = whole_numbers(random, (5 * LENGTH, width), dtype)
        x = wherry.from_numpy(array)
        assert_array_equal((x @ x[0]).numpy(), array @ array[0])
        assert_array_equal((x.t() @ x).numpy(), array.T @ array)
        biased = functional.linear(x[0], x, x[:, 0])
        assert_array_equal(biased.numpy(), array @ array[0] + array[:, 0])


def test_bags_of_every_width(random):
    indices = random.integers(0, 5, (3, 11))
    factors = whole_numbers(random, indices.shape)
    for width in (*WIDTHS, 255):
        weight = whole_numbers(random, (5, width))
        sums = functional.embedding_bag(
            wherry.from_numpy(indices),
            wherry.from_numpy(weight),
            mode="sum",
            per_sample_weights=wherry.from_numpy(factors),
        )
        assert_array_equal(sums.numpy(), (weight[indices] * factors[..., None]).sum(1))


@pytest.mark.parametrize("lookups", [2, 50])
def test_max_norm_shrinks_only_the_rows_that_are_looked_up(lookups):
    weight = wherry.tensor([[3.0, 4.0], [6.0, 8.0], [0.3, 0.4]])
    functional.embedding(wherry.tensor([0, 2] * (lookups // 2)), weight, max_norm=1)
    assert_allclose(weight.numpy(), [[0.6, 0.8], [6, 8], [0.3, 0.4]], rtol=1e-6)


@pytest.mark.parametrize("width", [3, 10, 33])
def test_threads_change_no_bit(random, width):
    x = wherry.from_numpy(random.normal(size=(100_003, width)).astype("float32"))

    def results_on(threads):
        wherry.set_num_threads(threads)
        return [x @ x[0], x.t() @ x, x.sum(0), x.sum(1), x.nansum(), wherry.pdist(x.t())]

    before = wherry.get_num_threads()
    try:
        for alone, *shared in zip(results_on(1), results_on(2), results_on(3), strict=True):
            assert all(wherry.equal(alone, other) for other in shared)
    finally:
        wherry.set_num_threads(before)
