"""Reading and writing through indices: repeats, long runs, packs and bad indices."""

import numpy as np
import pytest
from on_both import DTYPES, assert_agrees, assert_same, samples
from schedules import assert_same_bits_on_any_schedule, misaligned

import emulator
import wherry
import wherry.nn.functional as F


def indices(*shape, below, seed=0):
    return wherry.from_numpy(np.random.default_rng(seed).integers(below, size=shape))


def whole(*shape, dtype=wherry.float32, seed=0):
    """Summed exactly in any order."""
    return samples(*shape, seed=seed).round().to(wherry.int64).to(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("width", [5, 32])
def test_slices_of_each_dtype(dtype, width):
    def run(table, index, values):
        for view in (table, misaligned(table), table.t().contiguous().t()):
            yield view[index]
            yield view.index_put_((index,), values, accumulate=True).clone()
            yield view.index_put_((index,), values).clone()

    table, values = whole(20, width, dtype=dtype), whole(60, width, dtype=dtype, seed=1)
    assert_agrees(lambda *all: list(run(*all)), table, indices(60, below=40) - 20, values)


@pytest.mark.parametrize(("count", "rows"), [(300, 1), (300, 7), (2500, 3), (4500, 900)])
def test_long_runs_of_one_index(count, rows):
    def run(table, index, values):
        return table.index_add(0, index, values), table.index_copy(0, index, values)

    assert_agrees(run, whole(rows, 8), indices(count, below=rows), whole(count, 8, seed=1))


def test_short_runs_are_added_in_the_cpu_s_order():
    table, index, values = samples(9, 12), indices(200, below=9), samples(200, 12, seed=1)
    assert_agrees(lambda x, i, v: x.index_add(0, i, v), table, index, values)


def test_half_gradients_are_summed_in_float():
    index = wherry.zeros(1000, dtype=wherry.int64, device="cuda")
    ones = wherry.ones(1000, 8, dtype=wherry.bfloat16, device="cuda")
    assert ones.new_zeros(1, 8).index_add(0, index, ones).tolist() == [[1000] * 8]


def test_several_index_tensors():
    def run(table, rows, columns, values):
        added = table.index_put((rows, columns), values, accumulate=True)
        table[:, columns, rows] = 7
        return added, added[rows, columns], added[:, columns], table

    rows, columns = indices(400, below=6), indices(400, below=5, seed=1)
    assert_agrees(run, whole(6, 5, 8), rows, columns, whole(400, 8, seed=1))


@pytest.mark.parametrize(
    ("shape", "dim"), [((300, 5), 0), ((5, 300), 1), ((900, 1), 1), ((3, 40, 8), 1), ((2, 2100), 1)]
)
@pytest.mark.parametrize("is_expanded", [False, True])
def test_gather_and_scatter(shape, dim, is_expanded):
    def run(table, index, values):
        if is_expanded:
            index = index[..., :1].expand(shape)
        return (
            table.gather(dim, index),
            table.scatter(dim, index, values),
            table.scatter(dim, index, 9),
            table.scatter_add(dim, index, values),
        )

    table = whole(*shape[:dim], 11, *shape[dim + 1 :])
    assert_agrees(run, table, indices(*shape, below=11), whole(*shape, seed=1))


def test_updates_have_the_same_bits_however_they_run():
    def run(table, values, index, each):
        yield from (table[index], table.index_add(0, index, values))
        yield from (table.scatter_add(0, each, values), table.scatter(0, each, values))

    tensors = samples(5, 8), samples(2200, 8), indices(2200, below=5), indices(300, 8, below=5)
    assert_same_bits_on_any_schedule(run, *tensors)


UPDATES = {
    "index_add_": lambda x, index, values: x.index_add_(0, index, values),
    "index_copy_": lambda x, index, values: x.index_copy_(0, index, values),
    "index_fill_": lambda x, index, values: x.index_fill_(0, index, 1),
    "scatter_add_": lambda x, index, values: x.scatter_add_(0, index.view(-1, 4), values),
    "scatter_": lambda x, index, values: x.scatter_(0, index.view(-1, 4), values),
}


@pytest.mark.parametrize("name", UPDATES)
@pytest.mark.parametrize(("count", "bad"), [(8, 5), (8, -6), (8, 1 << 32), (2400, 5)])
def test_a_bad_index_changes_nothing(name, count, bad):
    table, values, good = whole(5, 4), whole(count, 4, seed=1), indices(count, below=5)
    index = good.clone()
    index[count // 2 + 1] = bad
    there = table.cuda()
    with pytest.raises(IndexError, match=f"index {bad} is out of range for a dimension of size 5"):
        UPDATES[name](there, index.cuda(), values.cuda())
        wherry.cuda.synchronize()
    assert_same(there, table)
    assert_agrees(UPDATES[name], table, good, values)


@pytest.mark.parametrize("bad", [5, -1, 1 << 40])
def test_a_bad_index_is_not_read(bad):
    table, index = samples(5, 4).cuda(), wherry.tensor([[0, bad]], device="cuda")
    for read in (lambda: F.embedding(index, table), lambda: table.gather(0, index)):
        with pytest.raises(IndexError, match=f"index {bad} is out of range"):
            read().cpu()
        assert_same(table[index.clamp(0, 4)], table.cpu()[index.cpu().clamp(0, 4)])


@pytest.mark.emulator
def test_an_embedding_takes_few_launches_and_never_waits():
    weight, grad = samples(50, 16).cuda().requires_grad_(), samples(4, 128, 16).cuda()
    tokens = indices(4, 128, below=50).cuda()
    F.embedding(tokens, weight).backward(grad)
    weight.grad = None
    with emulator.counting() as counts:
        F.embedding(tokens, weight).backward(grad)
    assert counts.waits == 0
    # The lookup, then zeros for the gradient, the sort, the pieces and the runs.
    assert counts.launches.total() + counts.memsets == 5


@pytest.mark.parametrize("reduce", ["amax", "amin", "prod"])
@pytest.mark.parametrize("dtype", [wherry.float32, wherry.int32])
def test_long_runs_are_folded_by_other_reductions(reduce, dtype):
    def run(table, index, values):
        return table.index_reduce(0, index, values, reduce, include_self=False)

    values = whole(900, 3, dtype=dtype, seed=1)
    # Extremes on one side of zero would show a piece that started from it.
    values = {"amax": -1 - values.abs(), "amin": 1 + values.abs(), "prod": values % 2 * 2 - 1}
    assert_agrees(run, whole(3, 3, dtype=dtype), indices(900, below=2), values[reduce])


@pytest.mark.emulator
def test_searches_and_masked_scatters_do_not_wait():
    values = samples(40).cuda()
    mask, index = values > 0, indices(40, below=40).cuda()
    with emulator.counting() as counted:
        wherry.searchsorted(values.sort().values, values)
        values.masked_scatter(mask, values)
        values.scatter_reduce(0, index, values, "mean", include_self=False)
        mask.nonzero_static(size=5)
        values.median()
    assert counted.waits == counted.downloads == 0


def test_a_subscript_takes_24_index_tensors():
    def pick(count):
        first = wherry.zeros(1, dtype=wherry.int64, device="cuda")
        return wherry.full([1] * count, 7, device="cuda")[(first,) * count].tolist()

    assert pick(24) == [7]
    with pytest.raises(RuntimeError, match="at most 24 index tensors"):
        pick(25)


def test_an_op_takes_24_dimensions_that_cannot_be_merged():
    elements = wherry.ones(26, dtype=wherry.uint8, device="cuda")
    with pytest.raises(RuntimeError, match="at most 24 dimensions"):
        elements.as_strided([2] * 25, [1] * 25).neg()
