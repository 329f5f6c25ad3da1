"""Paddle's ways to differentiate: stop_gradient, gradients, append_backward and minimize."""

import contextlib

import numpy as np
import pytest

import wherry
from wherry import nn, optim, static

run = static.Executor().run
X = np.linspace(-1, 1, 20, dtype=np.float32).reshape(5, 4)


@pytest.mark.parametrize("is_guarded", [False, True])
def test_stop_gradient_gives_data_a_gradient_and_freezes_a_weight(is_guarded):
    main, layer = static.Program(), nn.Linear(4, 1)
    weight, bias = (each.detach().clone() for each in layer.parameters())
    with static.program_guard(main):
        x = static.data("x", [None, 4])
        assert x.stop_gradient
        count = x.shape[0]
        x.stop_gradient = False
        loss = layer(x).sum() / count
        (slope,) = static.gradients(loss, x)
    with static.program_guard(main) if is_guarded else contextlib.nullcontext():
        layer.weight.stop_gradient = True
        optim.SGD(layer.parameters(), 1.0).minimize(loss)
    for _ in range(2):
        np.testing.assert_allclose(run(main, {"x": X}, [slope])[0], weight.expand(5, 4) / 5, 1e-6)
    assert wherry.equal(layer.weight, weight)
    wherry.testing.assert_close(layer.bias, bias - 2)


def test_stop_gradient_is_refused_where_it_would_do_nothing():
    main = static.Program()
    with static.program_guard(main):
        x = static.data("x", [None, 4])
        y = nn.Linear(4, 1)(x)
        y.stop_gradient, x.stop_gradient = False, True
        with pytest.raises(RuntimeError, match=r"y\.detach\(\)"):
            y.stop_gradient = True
    with pytest.raises(RuntimeError, match="must come before the ops"):
        x.stop_gradient = False
    with pytest.raises(TypeError, match="must be a bool"):
        x.stop_gradient = None


def test_stop_gradient_cuts_the_tape_in_eager_mode():
    x = wherry.full([1], 3.0)
    x.stop_gradient = False
    square = x * x
    square.stop_gradient = True
    (square * x).backward()
    assert x.grad.tolist() == [9]


def test_gradients_of_gradients():
    main = static.Program()
    with static.program_guard(main):
        x = static.data("x", [None, 4], requires_grad=True)
        other = static.data("other", [1], requires_grad=True)
        slope, unused = static.gradients(x**3, [x, other])
        (curvature,) = static.gradients(slope, x, wherry.full_like(x, 0.5))
        with pytest.raises(ValueError, match="requires_grad=True"):
            static.gradients(slope, static.data("plain", [1]))
    assert unused is None
    got = run(main, {"x": X}, [slope, curvature])
    np.testing.assert_allclose(got, [3 * X**2, 3 * X], rtol=1e-6)


def test_append_backward_gives_fresh_gradients_in_each_run():
    main, frozen = static.Program(), nn.Parameter(wherry.ones(()))
    with static.program_guard(main):
        weight = nn.Parameter(wherry.full([4], 2.0))
        loss = (static.data("x", [None, 4]) @ weight * frozen).sum()
        ((parameter, grad),) = static.append_backward(loss, no_grad_set={frozen})
    assert parameter is weight
    assert weight.grad is None
    for rows in (X, X[:3]):
        got = run(main, {"x": rows}, [grad, weight])
        np.testing.assert_allclose(got, [rows.sum(0), [2] * 4], atol=1e-6)
    assert frozen.grad is None


def test_minimize_in_eager_mode_uses_the_gradients_that_there_are_or_computes_them():
    weight = nn.Parameter(wherry.tensor(3.0))
    optimizer = optim.SGD([weight], lr=0.25)
    for expected in (1.5, 0.75):
        optimizer.minimize(weight**2)
        assert weight == expected
    loss = weight**2
    loss.backward()
    nn.utils.clip_grad_value_([weight], 1)
    optimizer.minimize(loss)
    assert weight == 0.5
    with pytest.raises(ValueError, match="none of the parameters"):
        optimizer.minimize(nn.Parameter(wherry.ones(())) * 2)


def test_minimize_outside_the_guard_is_appended_to_the_program_of_the_loss():
    main, weight = static.Program(), nn.Parameter(wherry.tensor(3.0))
    with static.program_guard(main):
        loss = weight * static.data("x", [])
    test = main.clone()
    optim.SGD([weight], lr=0.5).minimize(loss)
    assert weight == 3
    assert run(test, {"x": 2}, [loss, weight]) == [6, 3]
    assert run(main, {"x": 2}, [loss, weight]) == [6, 2]


def test_several_optimizers_share_one_backward_pass():
    first, second = nn.Parameter(wherry.tensor(3.0)), nn.Parameter(wherry.tensor(2.0))
    optimizers = optim.SGD([first], lr=0.5), optim.SGD([second], lr=1)
    with static.program_guard(main := static.Program()):
        loss = first * second
        static.append_backward(loss)
        for optimizer in optimizers:
            optimizer.minimize(loss)
    assert run(main, {}, [first, second]) == [2, -1]
    with static.program_guard(static.Program()):
        optimizers[0].minimize(loss := first * second)
        with pytest.raises(RuntimeError, match="append_backward"):
            optimizers[1].minimize(loss)


def test_a_parameter_can_be_thawed_and_frozen_between_runs():
    with static.program_guard(main := static.Program()):
        first, second = nn.Parameter(wherry.tensor(3.0)), nn.Parameter(wherry.tensor(2.0))
        second.requires_grad = False
        optim.SGD([first, second], lr=1).minimize(first + second)
    assert run(main, {}, [first, second]) == [2, 2]
    first.requires_grad, second.requires_grad = False, True
    assert run(main, {}, [first, second]) == [2, 1]


def test_a_clone_for_testing_leaves_out_an_update_by_hand():
    weight = nn.Parameter(wherry.tensor(3.0))
    with static.program_guard(main := static.Program()):
        (slope,) = static.gradients(weight * static.data("x", []), weight)
        with wherry.no_grad():
            weight -= slope
    assert run(main.clone(for_test=True), {"x": 2}, [slope, weight]) == [2, 3]
    assert run(main, {"x": 2}, [slope, weight]) == [2, 1]


def test_both_branches_of_a_cond_are_trained():
    first, second = nn.Parameter(wherry.tensor(3.0)), nn.Parameter(wherry.tensor(2.0))
    with static.program_guard(main := static.Program()):
        x = static.data("x", [])
        loss = static.cond(x > 0, lambda: first * x, lambda: second * x)
        slopes = static.gradients(loss, [first, second])
        _, pairs = optim.SGD([first, second], lr=1).minimize(loss)
    fetched = [*slopes, *(grad for _, grad in pairs), first, second]
    assert run(main, {"x": 1}, fetched) == [1, 0, 1, 0, 2, 2]
    assert run(main, {"x": -4}, fetched) == [0, -4, 0, -4, 2, 6]


def test_gradients_can_be_added_to_a_clone_after_training():
    with static.program_guard(main := static.Program()):
        x, layer = static.data("x", [4], requires_grad=True), nn.Linear(4, 1)
        test, loss = main.clone(), layer(x).sum()
        optim.SGD(layer.parameters(), lr=1).minimize(loss)
        with pytest.raises(RuntimeError, match="before minimize"):
            static.gradients(loss, x)
    run(main, {"x": X[0]})
    with static.program_guard(test):
        (slope,) = static.gradients(loss, x)
        (curvature,) = static.gradients(slope, x)
    got = run(test, {"x": X[0]}, [slope, curvature])
    np.testing.assert_array_equal(got, [layer.weight[0].tolist(), [0] * 4])
