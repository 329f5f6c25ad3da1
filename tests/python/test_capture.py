"""Capturing: inputs and results, state, modes, and what is refused."""

import copy
import dataclasses
import inspect
import pickle
import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import wherry
from wherry import nn, static
from wherry.static import InputSpec, capture
from wherry.testing import assert_close

ROWS = InputSpec([None, 3])


def assert_same(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0)


def test_the_listing_names_inputs_state_ops_and_lines():
    layer = nn.Linear(3, 2)
    line = inspect.currentframe().f_lineno + 1
    program = capture(lambda x: layer(x).view(x.shape[0] * 2)[1:], [ROWS])
    assert str(program).replace(f"  # test_capture.py:{line}", " #").splitlines() == [
        "program(x: float32[?, 3]):",
        "  state weight: float32[2, 3]",
        "  state bias: float32[2]",
        "  %0: float32~[4, 2] = linear(x, weight, bias) #",
        "  %1: int = size(x, 0) #",
        "  %2: int = mul(%1, 2) #",
        "  %3: float32~[8] = view(%0, [%2]) #",
        "  %4: float32~[7] = slice(%3, 0, 1, None, 1) #",
        "  return %4",
    ]


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ([(2, 4), (2,)], ValueError, "'x' must have size 3 in dimension 1"),
        ([(3,), (2,)], ValueError, "'x' must have 2 dimensions"),
        ([(2, 3), (1,)], ValueError, "'batch' is 2 in the input 'x' but 1 in 'scale'"),
        ([wherry.ones(2, 3).double(), (2,)], TypeError, "'x' must be float32, not float64"),
        ([np.ones((2, 3)), (2,)], TypeError, "'x' must be a tensor, not a ndarray"),
        ([(2, 3)], TypeError, "'scale' is missing"),
        ([(2, 3), (2,), (2,)], TypeError, "given 3 arguments"),
    ],
)
def test_an_input_that_breaks_the_spec_is_refused(arguments, error, cause):
    specs = [InputSpec(["batch", 3]), InputSpec(["batch"], np.float32, "scale")]
    program = capture(lambda x, y: x * y[:, None], specs)
    assert program.inputs == [InputSpec(["batch", 3], name="x"), specs[1]]
    with pytest.raises(error, match=cause):
        program(*(wherry.ones(x) if isinstance(x, tuple) else x for x in arguments))


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: InputSpec(3), TypeError),
        (lambda: InputSpec([2.0]), TypeError),
        (lambda: InputSpec([-2]), ValueError),
        (lambda: InputSpec([2], "float33"), TypeError),
        (lambda: InputSpec([None, 2], example=wherry.ones(2, 3)), ValueError),
        (lambda: capture(3, [ROWS]), TypeError),
        (lambda: capture(wherry.relu, [object()]), TypeError),
        (lambda: capture(lambda x: {x}, [ROWS]), TypeError),
        (lambda: capture(wherry.add, [InputSpec([1], name="x")] * 2), ValueError),
    ],
)
def test_a_wrong_spec_or_capture_is_refused(make, error):
    with pytest.raises(error, match=r"^(InputSpec|capture): "):
        make()


@pytest.mark.parametrize("dtype", [wherry.int64, "int64", np.int64, np.longlong, np.dtype("int64")])
def test_a_dtype_may_be_named_as_in_paddle(dtype):
    assert InputSpec([-1], dtype) == InputSpec([None], example=wherry.arange(2))


@dataclasses.dataclass
class Pair:
    left: wherry.Tensor
    right: wherry.Tensor


def test_inputs_and_results_keep_their_nesting():
    def function(batch, pair, *, power):
        total = batch["a"] + batch["b"][0] + pair.left * pair.right
        return {"best": total.max(1), "rest": [total**power, None, "text"], "rows": total.shape[0]}

    inputs = [{"a": ROWS, "b": (ROWS,)}, Pair(ROWS, ROWS)]
    program = capture(function, inputs, {"power": 2})
    assert [x.name for x in program.inputs] == ["batch.a", "batch.b.0", "pair.left", "pair.right"]
    a, b, c, d = wherry.randn(4, 5, 3)
    actual = program({"b": [b], "a": a}, pair=Pair(c, d))
    expected = function({"a": a, "b": (b,)}, Pair(c, d), power=2)
    assert_same(actual["best"].indices, expected["best"].indices)
    assert_same(actual["rest"][0], expected["rest"][0])
    assert (actual["rest"][1:], actual["rows"]) == ([None, "text"], 5)
    with pytest.raises(ValueError, match="'power' was 2 in the capture"):
        program({"a": a, "b": [b]}, Pair(c, d), power=3)
    with pytest.raises(TypeError, match="'batch' must be a dict"):
        program({"a": a}, Pair(c, d))


def test_one_example_may_stand_for_two_inputs():
    x = wherry.ones(2)
    assert capture(lambda a, b: a - b, [x, x])(3 * x, x).tolist() == [2, 2]


def test_made_up_examples_grow_until_the_code_takes_them():
    model = nn.Conv2d(1, 1, 7)
    x = wherry.randn(1, 1, 9, 8)
    assert_same(capture(model, [InputSpec([None, 1, None, None])])(x), model(x))


def test_state_is_shared_and_the_capture_leaves_no_trace():
    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Dropout(0.5))
    twin, random_state = copy.deepcopy(model), wherry.get_rng_state()
    program = capture(model, [ROWS])
    assert_same(model.state_dict(), twin.state_dict())
    assert_same(wherry.get_rng_state(), random_state)
    assert program.state_dict().keys() == model.state_dict().keys()

    for run, parameters in ((program, program.parameters()), (twin, twin.parameters())):
        wherry.manual_seed(1)
        optimizer = wherry.optim.SGD(parameters, lr=0.1)
        for rows in (5, 2, 7):
            optimizer.zero_grad()
            run(wherry.randn(rows, 3)).square().sum().backward()
            optimizer.step()
    assert_same(model.state_dict(), twin.state_dict())


def test_writes_reach_inputs_and_views_but_never_constants():
    def function(x):
        total = wherry.tensor([1.0, 2.0, 3.0])
        total[1:] += x.sum()
        x.t()[0].zero_()
        return total, wherry.from_numpy(np.arange(2))

    example = wherry.ones(2, 3)
    program = capture(function, [example])
    assert_same(example, wherry.ones(2, 3))
    for _ in range(2):
        x = wherry.ones(2, 3)
        total, constant = program(x)
        assert (total.tolist(), constant.tolist(), x[0].tolist()) == ([1, 8, 9], [0, 1], [0, 1, 1])
        constant.add_(1)


def test_an_op_that_gave_its_argument_back_may_copy_in_a_run():
    def function(x):
        x.contiguous().add_(1)
        return x * 2

    x = wherry.zeros(3, 2).t()
    assert_same(capture(function, [ROWS])(x), wherry.zeros(2, 3))


def test_a_copy_of_a_constant_may_be_a_view_in_a_run():
    def function(x):
        return wherry.tensor([1.0, 2.0, 3.0]).expand(x.shape).contiguous().add_(x)

    program, x = capture(function, [ROWS]), wherry.ones(1, 3)
    assert [program(x).tolist() for _ in range(2)] == [[[2, 3, 4]]] * 2


@pytest.mark.parametrize("example", [wherry.zeros(2, 3), wherry.zeros(3, 2).t()])
def test_a_copy_that_is_asked_for_is_always_made(example):
    program = capture(lambda x: x.to(copy=True, memory_format=wherry.contiguous_format), [example])
    x = wherry.zeros(2, 3)
    assert program(x).data_ptr() != x.data_ptr()


class Remembering(nn.Module):
    def __init__(self, forward):
        super().__init__()
        self.register_buffer("total", wherry.zeros(3))
        self.pair = (wherry.zeros(3), wherry.zeros(3))
        self.forward = lambda x: forward(self, x)


@pytest.mark.parametrize(
    ("name", "forward"),
    [
        ("total", lambda self, x: setattr(self, "total", self.total + x)),
        ("pair", lambda self, x: setattr(self, "pair", (x, self.pair[0] + x))),
    ],
)
def test_state_that_is_replaced_and_not_written_is_refused(name, forward):
    model = Remembering(forward)
    before = getattr(model, name)
    with pytest.raises(RuntimeError, match=f"reads '{name}' and then assigns"):
        capture(model, [wherry.ones(3)])
    assert getattr(model, name) is before


def test_a_cache_that_grows_is_refused():
    cache = types.SimpleNamespace(keys=[wherry.zeros(1, 3)])

    def function(x):
        cache.keys[0] = wherry.cat([cache.keys[0], x])

    with pytest.raises(RuntimeError, match="reads 'cache' and then assigns"):
        capture(function, [ROWS])


def test_a_replaced_variable_is_refused_unless_nothing_reads_it():
    last = wherry.zeros(3)

    def function(x, reads):
        nonlocal last
        last = x + last if reads else x + 1
        return last

    with pytest.raises(RuntimeError, match="reads 'last' and then assigns"):
        capture(function, [wherry.ones(3), True])
    assert capture(function, [wherry.ones(3), False])(wherry.zeros(3)).tolist() == [1, 1, 1]


def test_modes_are_those_of_the_capture():
    layer = nn.Linear(3, 3)

    def function(x):
        with wherry.autocast("cpu"):
            low = layer(x)
        with wherry.no_grad():
            still = layer(x)
        return low, still, layer(x), wherry.ones(2)

    program, x = capture(function, [ROWS]), wherry.randn(2, 3)
    expected = function(x)
    wherry.set_default_dtype(wherry.float64)
    try:
        with wherry.autocast("cpu", wherry.float16):
            actual = program(x)
            assert layer(x).dtype == wherry.float16
    finally:
        wherry.set_default_dtype(wherry.float32)
    assert_same(actual, expected)
    assert [y.requires_grad for y in actual] == [True, False, True, False]
    with wherry.no_grad():
        assert not program(x)[2].requires_grad


OLDER = wherry.ones(2, 3)
LAZY = nn.LazyLinear(2)
REFUSED = [
    (lambda x: x if x.sum() > 0 else -x, "reads the value"),
    (lambda x: x * x.max().item(), "reads the value"),
    (lambda x: x * float(OLDER[0, 0]), "reads the value"),
    (lambda x: x[: x.argmax()], "reads the value"),
    (lambda x: x.tolist(), "reads the value"),
    (lambda x: wherry.from_numpy(x.numpy() + 1), "reads the value"),
    (lambda x: wherry.from_dlpack(x + 1), "reads the value"),
    (lambda x: wherry.equal(x, x) or x, "reads the value"),
    (lambda x: (x + 1).resize_(6), "without an op"),
    (lambda x: bool(wherry.rand(1) > 0.5), "reads the value"),
    (lambda x: wherry.zeros(1).add_(x.sum()).item(), "reads the value"),
    (lambda x: setattr(OLDER, "data", x), "without an op"),
    (lambda x: OLDER.t_(), "changes the shape"),
    (lambda x: np.allclose(x, 0), "reads the value"),
    (lambda x: copy.deepcopy([x]), "reads the value"),
    (lambda x: x.detach_(), "not an op"),
    (lambda x: wherry.manual_seed(0), "Seed before"),
    (lambda x: wherry.Generator().seed(), "Seed before"),
    (lambda x: wherry.set_rng_state(wherry.get_rng_state()), "Seed before"),
    (lambda x: LAZY(x + 1), "lazy layer"),
    (lambda x: wherry.rand(2, generator=wherry.Generator().manual_seed(0)), "Seed before"),
]


@pytest.mark.parametrize(("function", "cause"), REFUSED)
def test_what_a_program_cannot_repeat_is_refused_with_its_line(function, cause):
    line = function.__code__.co_firstlineno
    with pytest.raises(RuntimeError, match=rf"capture: test_capture\.py:{line}: .*{cause}"):
        capture(function, [wherry.zeros(2, 3)])
    assert OLDER.tolist() == [[1, 1, 1]] * 2


def test_constants_may_be_read_and_any_tensor_printed():
    def function(x):
        assert str(x).startswith("tensor(")
        return x * wherry.tensor([2, 3]).sum().item() + wherry.tensor([x.min(), x.max(), 1.0])

    x = wherry.randn(2, 3)
    assert_same(capture(function, [ROWS])(x), function(x))


def test_an_error_in_a_run_names_the_captured_line():
    def function(x, at):
        return x[at]

    program = capture(function, [ROWS, InputSpec([1], wherry.int64)])
    with pytest.raises(
        IndexError, match=rf"test_capture\.py:{function.__code__.co_firstlineno + 1}"
    ):
        program(wherry.ones(2, 3), wherry.tensor([2]))


def test_a_custom_function_runs_forward_and_says_why_not_backward():
    class Rounded(wherry.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x.round()

        @staticmethod
        def backward(ctx, grad):
            return grad

    x = wherry.randn(2, 3, requires_grad=True)
    result = capture(lambda x: Rounded.apply(x) + 1, [x])(x)
    assert_same(result, x.round() + 1)
    with pytest.raises(NotImplementedError, match="custom Function Rounded"):
        result.sum().backward()


def test_a_program_inside_a_capture_keeps_its_sizes_free():
    layer = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
    twin = copy.deepcopy(layer)
    inner = capture(lambda x: layer(x).view(x.shape[0] * 2) + wherry.tensor(1.0), [ROWS])
    outer = capture(lambda x: inner(x).cumsum(0) + inner(2 * x), [ROWS])
    x = wherry.randn(7, 3)
    assert_same(outer(x), (twin(x).view(14) + 1).cumsum(0) + (twin(2 * x).view(14) + 1))
    assert_same(outer.state_dict(), dict(twin.state_dict()))
    with pytest.raises(RuntimeError, match="dimension 0 of 'x' is free"):
        capture(
            capture(wherry.relu, [wherry.ones(4, 3)]).__call__, [InputSpec([None, 3], name="x")]
        )


def test_threads_share_a_program():
    model = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 1))
    program = static.capture(model, ROWS)
    batches = [wherry.randn(rows, 3) for rows in range(1, 60)]
    with ThreadPoolExecutor(4) as pool:
        assert_same(list(pool.map(program, batches)), [model(x) for x in batches])


@pytest.mark.parametrize("other", [wherry.ones(5), wherry.ones(3, dtype=wherry.float64)])
def test_state_of_another_shape_or_dtype_is_refused(other, tmp_path):
    table, x = wherry.ones(3), wherry.ones(2)
    program = capture(lambda x: x * table.sum() / table.shape[0], [x])
    table.data = wherry.full([3], 2.0)
    assert program(x).tolist() == [2, 2]
    table.data = other
    cause = r"'table' was float32 of shape \[3\] in the capture, but is now"
    with pytest.raises(ValueError, match=cause):
        program(x)
    with pytest.raises(ValueError, match=cause):
        static.save_inference_model(tmp_path / "model.wherry", program)


def test_a_program_says_how_to_copy_and_to_store_it():
    program = capture(nn.Linear(3, 2), [ROWS])
    assert copy.copy(program).state_dict()["weight"] is program.state_dict()["weight"]
    for function in copy.deepcopy, pickle.dumps:
        with pytest.raises(TypeError, match="save_inference_model"):
            function(program)
