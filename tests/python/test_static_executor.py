"""Paddle's way of working: guards, data, executors, clones and py_func."""

import copy
import cProfile
import profile
import sys
import threading

import numpy as np
import pytest

import wherry
from wherry import nn, optim, static
from wherry.nn import functional as F
from wherry.vision.ops import StochasticDepth

run = static.Executor().run
X = np.linspace(-1, 1, 20, dtype=np.float32).reshape(5, 4)
Y = np.array([0, 1, 2, 1, 0])


def make_model():
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.4), nn.Linear(8, 3))
    nn.init.normal_(model[3].bias)
    return model


def test_minimize_follows_the_eager_step_for_100_steps_and_clones_test_as_eval_does():
    x, y, sizes = wherry.tensor(X), wherry.tensor(Y), (5, 3, 4, 2) * 25
    wherry.manual_seed(3)
    eager = make_model()
    optimizer = optim.Adam(eager.parameters(), 0.05)
    schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, 100)
    expected = []
    for size in sizes:
        optimizer.zero_grad()
        expected.append(F.cross_entropy(eager(x[:size]), y[:size]))
        expected[-1].backward()
        optimizer.step()
        schedule.step()

    wherry.manual_seed(3)
    main, startup = static.Program(), static.Program()
    with static.program_guard(main, startup):
        assert static.default_main_program() is main
        assert static.default_startup_program() is startup
        inputs = static.data("x", [None, 4], "float32")
        labels = static.data("y", [-1], "int64")
        model = make_model()
        logits = model(inputs)
        loss = F.cross_entropy(logits, labels)
        early = main.clone(for_test=True)
        optimizer = optim.Adam(model.parameters(), 0.05)
        schedule = optim.lr_scheduler.CosineAnnealingLR(optimizer, 100)
        _, pairs = optimizer.minimize(loss)
    late = main.clone(for_test=True)
    assert static.default_main_program() is not main
    assert "Adam.step" in str(main)
    assert "Adam.step" not in str(late)

    assert run(startup) == []
    for size, want in zip(sizes, expected, strict=True):
        got, grad = run(main, {"x": X[:size], "y": Y[:size]}, [loss, pairs[0][1]])
        schedule.step()
        assert got == want.item()
    np.testing.assert_array_equal(grad, eager[0].weight.grad)

    random_state = wherry.get_rng_state()
    for clone in (early, late):
        (got,) = run(clone, {"x": X}, [logits], return_numpy=False)
        assert wherry.equal(got, eager.eval()(x))
    wherry.testing.assert_close(model.state_dict(), eager.state_dict(), rtol=0, atol=0)
    assert wherry.equal(wherry.get_rng_state(), random_state)
    with pytest.raises(ValueError, match="a program for testing leaves out"):
        run(late, {"x": X, "y": Y}, [pairs[0][1]])


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Dropout(0.5, inplace=True),
        nn.Dropout1d,
        nn.AlphaDropout,
        nn.FeatureAlphaDropout,
        nn.RReLU,
        lambda: nn.BatchNorm1d(3, track_running_stats=False),
        lambda: nn.InstanceNorm1d(3),
        lambda: nn.InstanceNorm1d(3, track_running_stats=True),
        lambda: nn.utils.parametrizations.spectral_norm(nn.Linear(4, 4)),
        lambda: StochasticDepth(0.5, "row"),
        lambda: nn.GRU(4, 4, 2, dropout=0.5),
        lambda: nn.TransformerEncoderLayer(4, 2, 8, dropout=0.5),
    ],
)
def test_a_clone_for_testing_equals_eval(make):
    layer, x = make(), wherry.randn(2, 3, 4)
    program = static.capture(lambda x: layer(x * 2), [x]).clone(for_test=True)
    twin = copy.deepcopy(layer).eval()
    wherry.testing.assert_close(program(x), twin(x * 2))
    wherry.testing.assert_close(layer.state_dict(), twin.state_dict(), rtol=0, atol=0)


def test_clones_grow_apart():
    count = wherry.zeros(())
    first = static.Program()
    with static.program_guard(first):
        x = static.data("x", [])
        count.add_(x)
    second = first.clone()
    with static.program_guard(second):
        count.add_(x * 10)
    run(first, {"x": 1})
    assert count == 1
    run(second, {"x": 1})
    assert count == 12


def test_guards_nest_and_reopen():
    outer, inner = static.Program(), static.Program()
    with static.program_guard(outer):
        x = static.data("x", [None])
        with static.program_guard(inner):
            negated = -static.data("x", [None])
        assert run(inner, {"x": [1.0]}, negated)[0] == -1
        total = x.sum()
    with static.program_guard(outer):
        mean = total / x.shape[0]
    assert run(outer, {"x": [1, 2, 6]}, [total, mean]) == [9, 3]


def test_data_with_no_guard_is_recorded_until_the_first_run():
    results = []

    def work():
        doubled = static.data("unguarded", [None]) * 2
        results.extend(run(feed={"unguarded": [1, 2, 3]}, fetch_list=[doubled, "unguarded"]))
        results.append(wherry.rand(()).item() < 1)

    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
    np.testing.assert_equal(results, [[2, 4, 6], [1, 2, 3], True])


def test_a_failure_under_the_guard_leaves_eager_mode_and_the_profiler_as_they_were():
    with cProfile.Profile():
        profiler = sys.getprofile()
        with pytest.raises(RuntimeError, match="value"), static.program_guard(static.Program()):
            with pytest.raises(TypeError):
                nn.Linear(2)
            static.data("x", [1]).item()
        assert sys.getprofile() is profiler
    assert wherry.rand(()).item() < 1


def written_layer(meanwhile=lambda: None):
    main = static.Program()
    with static.program_guard(main):
        x = static.data("x", [None, 4])
        meanwhile()
        return main, nn.Linear(4, 2)(x)


def test_a_profiler_in_python_sees_the_block():
    profiler = profile.Profile()
    main, y = profiler.runcall(written_layer)
    profiler.create_stats()
    assert "reset_parameters" in {name for _, _, name in profiler.stats}
    np.testing.assert_equal(run(main, {"x": X}, [y]), run(main, {"x": X}, [y]))


def test_a_tracer_as_of_a_debugger_sees_the_block():
    called, before = set(), sys.gettrace()
    sys.settrace(lambda frame, event, argument: called.add(frame.f_code.co_name))
    try:
        main, y = written_layer()
    finally:
        sys.settrace(before)
    assert "reset_parameters" in called
    np.testing.assert_equal(run(main, {"x": X}, [y]), run(main, {"x": X}, [y]))


def test_a_profiler_that_hides_the_making_of_a_layer_is_noticed():
    main, y = written_layer(lambda: sys.setprofile(None))
    with pytest.raises(RuntimeError, match="a profiler was started or stopped"):
        run(main, {"x": X}, [y])

    main = static.Program()
    with static.program_guard(main):
        y = static.data("x", [None, 4]) * 2
        sys.setprofile(None)
    np.testing.assert_equal(run(main, {"x": X}, [y]), [2 * X])


def test_what_sets_up_under_the_guard_happens_once_and_draws_as_in_eager_mode():
    def build(x):
        hidden = nn.Linear(4, 3)(x)
        width = hidden.shape[1]
        pair = [nn.Parameter(wherry.randn(width * 2).view(2, width) * 0.1) for _ in range(2)]
        shift = nn.Parameter(nn.init.normal_(wherry.empty(3)))
        table = nn.Embedding.from_pretrained(wherry.rand(2, 3))
        normed = nn.utils.weight_norm(nn.Linear(width, 3))
        nn.init.eye_(normed.weight_v[:2])
        hidden = normed(nn.LazyLinear(3)(hidden)) + shift + copy.deepcopy(table).weight[0]
        return hidden @ (pair[0] - pair[1]).T

    wherry.manual_seed(0)
    expected, random_state = build(wherry.tensor(X)), wherry.get_rng_state()
    with static.program_guard(main := static.Program()):
        wherry.manual_seed(0)
        result = build(static.data("x", [None, 4]))
    for _ in range(2):
        assert wherry.equal(run(main, {"x": X}, result, return_numpy=False)[0], expected)
        assert wherry.equal(wherry.get_rng_state(), random_state)


def test_a_program_names_the_weights_of_its_layers():
    with static.program_guard(main := static.Program()):
        loss = nn.Linear(3, 1, bias=False)(nn.Linear(4, 3)(static.data("x", [None, 4]))).sum()
        optim.SGD(main.parameters(), lr=0.01).minimize(loss)
    assert [*main.state_dict()] == ["linear_0.weight", "linear_0.bias", "linear_1.weight"]
    assert main.inputs == [static.InputSpec([None, 4], name="x")]
    assert run(main, {"x": X}, loss) > run(main, {"x": X}, loss)
    with pytest.raises(TypeError, match="Executor.run"):
        main(wherry.tensor(X))


def test_a_training_loop_under_the_guard_does_not_get_into_the_program():
    weight = nn.Parameter(wherry.tensor(0.0))
    with static.program_guard(main := static.Program()):
        optimizer = optim.SGD([weight], lr=1)
        schedule = optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
        optimizer.minimize(weight * static.data("x", []))
        run(static.default_startup_program())
        for _ in range(3):
            run(feed={"x": wherry.rand(()).ceil()})
            schedule.step()
    assert weight == -1.75
    assert "LRScheduler" not in str(main)


def test_a_variable_of_another_program_is_refused():
    with static.program_guard(first := static.Program()):
        x = static.data("x", [None])
    with static.program_guard(second := static.Program()):
        doubled = x * 2
    with pytest.raises(ValueError, match="another program"):
        run(second, {}, doubled)
    assert run(first, {"x": [3]}, x) == [3]


def test_examples_agree_in_their_sizes_and_dtypes_may_be_numpys():
    with static.program_guard(static.Program()):
        x = static.data("x", [None, "length"], example=wherry.ones(7, 9))
        y = static.data("y", [None, "length", None], np.int32)
    assert (x.shape, y.shape, y.dtype) == ((7, 9), (7, 9, 4), wherry.int32)


def test_an_executor_refuses_a_program_that_is_not_in_its_place():
    with static.program_guard(main := static.Program()):
        x = static.data("x", [], "bfloat16")
    assert static.Executor("cpu").run(main, {"x": 1.5}, x) == [1.5]
    with pytest.raises(ValueError, match="place is cuda"):
        static.Executor("cuda").run(main, {"x": 1.5}, x)


@pytest.mark.parametrize(
    "reset", [lambda w: w.data.normal_(), lambda w: w.detach()[0].copy_(wherry.ones(4) * 2)]
)
def test_initial_values_that_each_run_would_write_are_refused(reset):
    with static.program_guard(main := static.Program()):
        layer = nn.Linear(4, 1)
        layer(x := static.data("x", [4]))
        reset(layer.weight)
        optim.SGD(layer.parameters()).minimize(layer(x).sum())
    with pytest.raises(ValueError, match=r"executor.py:\d+: \w+ would reset 'linear_0.weight'"):
        run(main, {"x": X[0]})


def test_variables_have_names_and_other_tensors_none():
    with static.program_guard(main := static.Program()):
        x = static.data("x", [])
        doubled = x * 2
    assert (x.name, doubled.name, wherry.ones(1).name) == ("x", doubled.name, None)
    assert run(main.clone(), {x.name: 2}, [doubled.name, x.name]) == [4, 2]
    with pytest.raises(ValueError, match="no variable 'y'"):
        run(main, {"x": 2}, ["y"])


def test_a_trained_program_is_saved_and_loaded_in_paddles_form(tmp_path):
    executor, path, seen = static.Executor(), tmp_path / "new" / "model", []
    with static.program_guard(main := static.Program()):
        x, y = static.data("x", [None, 4]), static.data("y", [None], "int64")
        model = make_model()
        logits = model(x).view(x.shape[0], -1)
        chances = logits.softmax(1)
        static.py_func(seen.append, logits)
        loss = F.cross_entropy(logits, y)
        optim.Adam(main.parameters(), 0.1).minimize(loss)
    for _ in range(3):
        executor.run(main, {"x": X, "y": Y})
    static.save_inference_model(path, [x], [chances, logits], executor)
    program, names, fetch_list = static.load_inference_model(path, executor)
    assert names == ["x"]
    with wherry.no_grad():
        expected = model.eval()(wherry.tensor(X[:3]))
    got = executor.run(program, {names[0]: X[:3]}, fetch_list, return_numpy=False)
    wherry.testing.assert_close(got, [expected.softmax(1), expected])
    wherry.testing.assert_close(
        static.load_inference_model(path)(wherry.tensor(X[:3]))[1], expected
    )

    for arguments, cause in [
        (([x], [loss]), "'y', which is not fed"),
        (([logits], [chances]), "what static.data gave"),
        (([x, x], [chances]), "once each"),
        (([x], []), "empty"),
        ((main,), "no results of its own"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            static.save_inference_model(tmp_path / "bad", *arguments)
    assert not (tmp_path / "bad").exists()


def test_py_func_with_a_derivative():
    main, seen = static.Program(), []
    with static.program_guard(main):
        x = static.data("x", [None, 4], requires_grad=True)
        out = wherry.empty(1, 4)
        static.py_func(
            lambda x: np.tanh(np.array(x)),
            x,
            out,
            backward_func=lambda y, dy: np.array(dy) * (1 - np.square(np.array(y))),
            skip_vars_in_backward_input=x,
        )
        doubled = out * 2
        (slope,) = static.gradients(doubled, x)
        count = static.py_func(lambda x: (x > 0).sum().item(), x, static.InputSpec([], "int32"))
        assert static.py_func(lambda x: seen.append(len(x)), x) is None
    got = run(main, {"x": X}, [doubled, slope, count])
    np.testing.assert_allclose(got[:2], [2 * np.tanh(X), 2 / np.cosh(X) ** 2], rtol=1e-5)
    assert (got[2], got[2].dtype, seen) == (10, np.int32, [4, 5])


def test_py_func_checks_its_results_and_passes_errors_on():
    def fussy(x):
        return {1: (x, x), 4: x, 3: x[0]}[len(x)]

    program = static.capture(lambda x: static.py_func(fussy, x), [wherry.ones(4)])
    assert wherry.equal(program(wherry.arange(4.0)), wherry.arange(4.0))
    main = static.Program()
    with static.program_guard(main):
        static.py_func(fussy, static.data("x", [None]))
    for size, error, cause in (
        (1, ValueError, "2 results"),
        (3, ValueError, "1 dim"),
        (5, KeyError, "5"),
    ):
        with pytest.raises(error, match=cause):
            run(main, {"x": [0] * size})


def test_a_captured_program_is_fed_by_name_and_fetched_by_position():
    program = static.capture(lambda a: (a + 1, a * 3), [static.InputSpec([None], name="a")])
    assert run(program, {"a": [2]}) == [3, 6]
    assert run(program, {"a": [2]}, [1]) == [6]
    with pytest.raises(ValueError, match="by position"):
        run(program, {"a": [2]}, [2])
    with pytest.raises(ValueError, match="cannot be extended"), static.program_guard(program):
        pass


def test_a_bad_run_is_refused_before_anything_changes():
    main, layer = static.Program(), nn.Linear(4, 3)
    with static.program_guard(main):
        x, y = static.data("x", [None, 4]), static.data("y", [None], wherry.int64)
        with pytest.raises(ValueError, match="already has an input 'x'"):
            static.data("x", [1])
        loss = F.cross_entropy(layer(x), y)
        optim.SGD(layer.parameters()).minimize(loss)
    before = layer.weight.detach().clone()
    for feed, fetch, cause in [
        ({"x": X}, [], "'y', which is not fed"),
        ({"x": X, "y": Y, "z": Y}, [], "no input 'z'"),
        ({"x": X.T, "y": Y}, [], "'x'"),
        ({"x": X.astype(np.float64), "y": Y}, [], "float64"),
        ({"x": X, "y": Y}, [loss * 2], "not made while"),
        ({"x": X, "y": Y}, [None], "must be a tensor"),
        ([X, Y], [], "dict"),
    ]:
        with pytest.raises((TypeError, ValueError), match=cause):
            run(main, feed, fetch)
    assert wherry.equal(layer.weight, before)
