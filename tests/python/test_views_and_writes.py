"""Writes through views. Random programs are compared with a model that never writes in place."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import wherry
from wherry import autograd

# Each acts alike on a tensor and on the array of its positions in the root.
VIEWS = [
    lambda x: x[..., None],
    lambda x: x.T,
    lambda x: x[1:] if x.ndim and len(x) > 1 else x[None],
    lambda x: x[::2] if x.ndim else x[None],
    lambda x: x[-1] if x.ndim else x[None],
    lambda x: x.diagonal() if x.ndim > 1 else x[None],
    lambda x: x.squeeze(),
]

# The write, and the same out of place.
WRITES = [
    (lambda x, y: x.add_(y), lambda x, y: x + y),
    (lambda x, y: x.mul_(y), lambda x, y: x * y),
    (lambda x, y: x.mul_(x), lambda x, y: x * x),
    (lambda x, y: x.sin_(), lambda x, y: x.sin()),
    (lambda x, y: x.copy_(y), lambda x, y: y + 0 * x),
    (lambda x, y: x.fill_(0.5), lambda x, y: 0.5 + 0 * x),
]

picks = st.integers(0, 100)
programs = st.lists(st.tuples(st.booleans(), picks, picks, picks), min_size=1, max_size=10)


def selector(positions, size):
    """The matrix that picks these positions out of a flat root."""
    return wherry.from_numpy(np.eye(size)[np.ravel(positions)])


@settings(max_examples=300, deadline=None, derandomize=True)
@given(program=programs, transposed=st.booleans(), starts_constant=st.booleans())
def test_random_programs_agree_to_the_second_derivative(program, transposed, starts_constant):
    rng = np.random.default_rng(0)
    start = wherry.tensor(rng.uniform(-1, 1, (3, 4)), requires_grad=True)
    weight = wherry.tensor(0.7, dtype=wherry.float64, requires_grad=True)
    source = start.detach() if starts_constant else start
    root = (source.t().contiguous().t() if transposed else source).clone()
    model = source.reshape(-1)
    views = [(root, np.arange(12).reshape(3, 4))]

    def read(positions):
        return (selector(positions, 12) @ model).view(np.shape(positions))

    for is_write, which, target, other in program:
        view, positions = views[target % len(views)]
        if not is_write:
            make = VIEWS[which % len(VIEWS)]
            views.append((make(view), np.asarray(make(positions))))
            continue
        operand, operand_positions = views[other % len(views)]
        if operand.shape == view.shape:
            operands = operand, read(operand_positions)
        else:
            operands = weight, weight
        write, compute = WRITES[which % len(WRITES)]
        before = read(positions)
        change = compute(before, operands[1]) - before
        model = model + selector(positions, 12).t() @ change.reshape(-1)
        write(view, operands[0])

    def derivatives(tensors):
        loss = sum((x * x).sum() for x in tensors) + (start * start).sum() * weight
        first = autograd.grad(loss, [start, weight], create_graph=True)
        fused = autograd.grad(loss, [start, weight], retain_graph=True)
        second = autograd.grad(sum((g * g).sum() for g in first), [start, weight])
        return [*tensors, *first, *fused, *second]

    got = derivatives([view for view, _ in views])
    want = derivatives([read(positions) for _, positions in views])
    for ours, modelled in zip(got, want, strict=True):
        np.testing.assert_allclose(ours.tolist(), modelled.tolist(), rtol=1e-9, atol=1e-9)


def test_a_stale_expanded_view_sums_its_gradient():
    weight = wherry.tensor([1.0, 2.0], requires_grad=True)
    root = wherry.ones(2)
    wide = root.expand(3, 2)
    root.mul_(weight)
    wide.sum().backward()
    assert weight.grad.tolist() == [3, 3]


def test_overlapping_operands_read_the_values_from_before_the_write():
    values = np.arange(9.0).reshape(3, 3)
    x = wherry.tensor(values)
    x.sub_(x.t())
    np.testing.assert_array_equal(x.numpy(), values - values.T)
    shared = np.arange(5.0)
    wherry.from_numpy(shared[1:]).add_(wherry.from_numpy(shared[:-1]))
    assert shared.tolist() == [0, 1, 3, 5, 7]


def untracked_view(x):
    with wherry.no_grad():
        return x.view(2)


@pytest.mark.parametrize(
    ("destination", "message"),
    [
        (lambda x: x, "a leaf that requires grad"),
        (lambda x: x.view(2), "a view of a leaf"),
        (untracked_view, "made under no_grad"),
        (lambda x: x.detach().expand(2, 2), "share memory"),
    ],
)
def test_a_refusal_comes_before_the_write(destination, message):
    x = wherry.ones(2, requires_grad=True)
    version = x._version
    with pytest.raises(RuntimeError, match=message):
        destination(x).add_(1)
    assert (x.tolist(), x._version) == ([1, 1], version)


def test_a_view_made_a_leaf_takes_the_gradient():
    root = wherry.ones(4)
    view = root.view(2, 2).requires_grad_()
    view.t().sum().backward()
    assert (view.grad.tolist(), root.requires_grad) == ([[1, 1], [1, 1]], False)
