"""Python's brackets against NumPy's, and the indexing kernels at sizes that threads share."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_array_equal

import wherry

SETTINGS = settings(max_examples=400, derandomize=True, deadline=None, database=None)


@st.composite
def subscripts(draw):
    """An array in some layout and a key. Integers stay apart from index arrays, since only NumPy
    counts them among those."""
    shape = draw(arrays.array_shapes(min_dims=1, max_dims=4, max_side=4))
    x = np.arange(float(np.prod(shape))).reshape(shape)
    x = x.transpose(draw(st.permutations(range(x.ndim))))
    kinds = draw(st.sampled_from(["integer slice none", "positions slice none", "mask slice none"]))
    picked = draw(arrays.array_shapes(max_dims=2, min_side=0, max_side=3))
    key, dim = [], 0
    while dim < x.ndim and draw(st.integers(0, 7)):
        size, kind = x.shape[dim], draw(st.sampled_from(kinds.split()))
        positions = st.integers(-size, size - 1)
        if kind == "integer":
            key.append(draw(positions))
        elif kind == "positions":
            own = draw(st.sampled_from([picked, picked[-1:], (1,)]))
            key.append(draw(arrays.arrays(np.int64, own, elements=positions)))
        elif kind == "mask":
            key.append(draw(arrays.arrays(bool, x.shape[dim : dim + draw(st.integers(1, 2))])))
            kinds = "slice none"
        elif kind == "slice":
            bound = st.none() | st.integers(-5, 5)
            key.append(slice(draw(bound), draw(bound), draw(st.none() | st.integers(1, 3))))
        else:
            key.append(None)
        dim += {"none": 0, "mask": np.ndim(key[-1])}.get(kind, 1)
    if dim == x.ndim and key and isinstance(key[0], slice) and draw(st.booleans()):
        key[0] = ...
    return x, tuple(key)


def with_tensors(key):
    return tuple(wherry.tensor(item) if isinstance(item, np.ndarray) else item for item in key)


@SETTINGS
@given(subscripts())
def test_reading_and_its_gradient_match_numpy(subscript):
    x, key = subscript
    expected = np.asarray(x[key])
    weights = np.arange(1.0, expected.size + 1).reshape(expected.shape)
    gradient = np.zeros_like(x)
    np.add.at(gradient, key, weights)
    for form in (key, with_tensors(key)):
        tensor = wherry.from_numpy(x).requires_grad_()
        result = tensor[form]
        assert_array_equal(result.detach(), expected, strict=True)
        result.backward(wherry.tensor(weights))
        assert_array_equal(tensor.grad, gradient)


@SETTINGS
@given(subscripts(), st.integers(0, 4))
def test_writing_matches_numpy(subscript, dropped):
    x, key = subscript
    shape = np.shape(x[key])[dropped:]
    values = -np.arange(1.0, np.prod(shape) + 1).reshape(shape)
    tensor = wherry.from_numpy(x.copy(order="K"))
    tensor[with_tensors(key)] = wherry.tensor(values).float()
    x[key] = values
    assert_array_equal(tensor, x)


GRID = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize(
    ("key", "same"),
    [
        (range(2), [0, 1]),
        ([], np.zeros(0, int)),
        ([True, False], [0]),
        (np.int16(1), 1),
        (np.array(1), 1),
        (np.array([1, 0], np.uint32), [1, 0]),
        (np.array([1, 0])[::-1], [0, 1]),
        (np.True_, None),
        (wherry.tensor(-1, dtype=wherry.int8), 1),
        (wherry.tensor([0, 1], dtype=wherry.uint8), [1]),
        (slice(wherry.tensor(1), 10**30), slice(1, None)),
        ((slice(None), (0, 2)), (slice(None), [0, 2])),
        ([[0, 1], [1, 2]], ([0, 1], [1, 2])),
        ((0, slice(None), [1, 2]), (0, slice(None), slice(1, 3))),
        ((), ...),
    ],
    ids=str,
)
def test_other_spellings_of_a_key(key, same):
    assert_array_equal(wherry.tensor(GRID)[key], GRID[same], strict=True)


@pytest.mark.parametrize(
    "value", [7, 7.9, np.int8(7), [7] * 4, np.full((1, 1, 1, 4), 7.5)], ids=str
)
@pytest.mark.parametrize("key", [1, [1], np.array([False, True])], ids=str)
def test_assignment_converts_its_source(key, value):
    x = wherry.tensor(GRID)
    x[key] = value
    assert_array_equal(x, [GRID[0], np.full((3, 4), 7)])


def test_only_basic_keys_give_views():
    x = wherry.zeros(2, 3)
    for key, is_view in ((0, True), (..., True), (wherry.tensor(0), True), ([0], False)):
        assert x[key] is not x
        assert (x[key].data_ptr() == x.data_ptr()) == is_view


def test_brackets_keep_channels_last():
    images = wherry.zeros(5, 4, 4, 3).permute(0, 3, 1, 2)
    assert images[[1, 3]].stride() == images.stride()


def test_a_source_or_an_index_may_overlap_the_destination():
    x = wherry.tensor([1, 2, 3, 0])
    x[x] = x
    assert x.tolist() == [0, 1, 2, 3]
    x[1:] = x[:-1]
    assert x.tolist() == [0, 0, 1, 2]
    assert x.scatter_add_(0, x, x + 1).tolist() == [2, 2, 4, 2]


@pytest.mark.parametrize(
    ("error", "key", "value"),
    [
        (IndexError, 2, 0),
        (IndexError, 10**30, 0),
        (IndexError, [0, -3], 0),
        (IndexError, 0.0, 0),
        (IndexError, [0.5], 0),
        (IndexError, "a", 0),
        (IndexError, (..., ...), 0),
        (ValueError, slice(None, None, -1), 0),
        (TypeError, slice(0.5), 0),
        (TypeError, 0, None),
        (TypeError, 0, "a"),
        (RuntimeError, 0, [1, 2]),
        (RuntimeError, [0], 300),
        (RuntimeError, np.ones(2, bool), 300),
    ],
    ids=str,
)
def test_a_wrong_assignment_changes_nothing(error, key, value):
    x = wherry.tensor(GRID, dtype=wherry.int8)
    with pytest.raises(error):
        x[key] = value
    assert_array_equal(x, GRID)


def test_elements_cannot_be_deleted():
    with pytest.raises(TypeError, match="deleted"):
        del wherry.zeros(2)[0]


def test_backward_refuses_an_index_that_has_changed():
    index = wherry.tensor([0, 1])
    picked = wherry.ones(3, requires_grad=True)[index]
    index.add_(1)
    with pytest.raises(RuntimeError, match="add_ changed"):
        picked.sum().backward()


@pytest.mark.parametrize("shape", [(50, 700), (700, 50), (9, 70, 130)])
@pytest.mark.parametrize("dim", [0, 1])
def test_large_writes_happen_in_order(shape, dim):
    """Sums of floats show their order in their last bits."""
    random = np.random.default_rng(0)
    source = random.standard_normal(shape, np.float32)
    elements = random.integers(0, 5, shape)
    slices = random.integers(0, 5, shape[dim])
    coordinates = list(np.indices(shape))
    coordinates[dim] = elements
    for method, index, key in (
        ("scatter_add", elements, tuple(coordinates)),
        ("index_add", slices, (slice(None),) * dim + (slices,)),
    ):
        expected = np.zeros(shape, np.float32)
        np.add.at(expected, key, source)
        write = getattr(wherry.zeros(shape), method)
        assert_array_equal(write(dim, wherry.tensor(index), wherry.tensor(source)), expected)
    x = wherry.tensor(source)
    assert_array_equal(x.gather(dim, wherry.tensor(elements)), source[tuple(coordinates)])
    assert_array_equal(x.index_select(dim, wherry.tensor(slices)), source.take(slices, dim))


def test_a_late_bad_index_is_found_before_anything_is_written():
    index = wherry.arange(200_000)
    index[-1] = 200_000
    x = wherry.zeros(200_000)
    for write in (x.index_add_, x.scatter_):
        with pytest.raises((IndexError, RuntimeError), match="index 200000 is out of range"):
            write(0, index, wherry.ones(200_000))
    assert not x.any()


@pytest.mark.parametrize("shift", [0, 20, 48])
def test_wide_keys_whose_leading_digits_tie_are_sorted(shift):
    random = np.random.default_rng(0)
    leading = random.integers(-(2**62), 2**62, 700) >> shift << shift
    x = random.choice(leading, 3000) + random.integers(0, 4, 3000)
    assert_array_equal(wherry.tensor(x).argsort(), np.argsort(x, kind="stable"))


@pytest.mark.parametrize("name", ["bitwise_and", "bitwise_xor", "logical_or", "less", "not_equal"])
def test_masks_may_hold_any_byte_for_true(name):
    a, b = np.random.default_rng(0).choice(np.uint8([0, 0, 1, 2, 255]), (2, 70, 3001))
    for key in (..., np.s_[0], np.s_[:, ::2]):
        x, y = (wherry.from_numpy(bytes_.view(bool))[key] for bytes_ in (a, b))
        expected = getattr(np, name)(a[key] != 0, b[key] != 0)
        assert_array_equal(getattr(x, name)(y).numpy().view(np.uint8), expected)


@pytest.mark.parametrize("dtype", ["float64", "float32", "float16", "int64", "int32", "int8"])
@pytest.mark.parametrize("size", [30, 200, 5000])
def test_order_is_stable_at_every_size(dtype, size):
    random = np.random.default_rng(0)
    x = (random.integers(-100, 100, (3, size)) * 0.37).astype(dtype)
    if "float" in dtype:
        x[:, :20] = [np.nan, -0.0, np.inf, 0.0, -np.inf] * 4
    else:
        x[:, :2] = np.iinfo(dtype).max, np.iinfo(dtype).min
    x = random.permuted(x, axis=1)
    rising = np.argsort(x, kind="stable")
    falling = size - 1 - np.argsort(x[:, ::-1], kind="stable")[:, ::-1]
    tensor = wherry.tensor(x)
    for order, descending in ((rising, False), (falling, True)):
        assert_array_equal(tensor.argsort(descending=descending), order)
        for k in (1, 7, size // 3, size - 1):
            values, indices = tensor.topk(k, largest=descending)
            assert_array_equal(indices, order[:, :k])
            assert_array_equal(values, np.take_along_axis(x, order[:, :k], 1))
    for dim in (0, 1):
        assert_array_equal(tensor.argmax(dim), x.argmax(dim))
        assert_array_equal(tensor.argmin(dim), x.argmin(dim))


@pytest.fixture(params=[1, 2, 3])
def threads(request):
    usual = wherry.get_num_threads()
    wherry.set_num_threads(request.param)
    yield
    wherry.set_num_threads(usual)


@pytest.mark.usefixtures("threads")
@pytest.mark.parametrize("count", [14, 40])
def test_writes_to_one_place_keep_their_order_across_ragged_tiles(count):
    """The operands are transposed to each other, and each side is one more than a tile's."""
    values = np.random.default_rng(0).standard_normal((count, 33, 65), np.float32)
    sums = values.cumsum(0)[-1]
    source = wherry.tensor(values)
    elements = wherry.zeros(count, 65, 33, dtype=wherry.int64).mT
    slices = wherry.zeros(count, dtype=wherry.int64)
    for _ in range(30):
        zeros = wherry.zeros(1, 65, 33).mT
        assert_array_equal(zeros.scatter(0, elements, source)[0], values[-1])
        assert_array_equal(zeros.scatter_add(0, elements, source)[0], sums)
        assert_array_equal(zeros.index_add_(0, slices, source)[0], sums)


def test_a_tensor_that_keeps_a_gradient_keeps_its_shape():
    leaf = wherry.ones(2, requires_grad=True)
    retaining = leaf * 2
    retaining.retain_grad()
    for tensor in (leaf, retaining):
        with pytest.raises(RuntimeError, match="without the underscore"):
            tensor.unsqueeze_(0)
        assert tensor.shape == (2,)
