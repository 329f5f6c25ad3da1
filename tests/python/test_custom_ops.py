"""Ops that users write in C++, once they are built. test_extension_builds.py has the building."""

import copy
import inspect
import json
import pickle
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import wherry
from fresh_process import output_of
from wherry import nn, static
from wherry.autograd import gradcheck, gradgradcheck
from wherry.testing import assert_close
from wherry.utils.cpp_extension import load

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples/custom_op"
WARNINGS = ["-O0 -Wall -Wextra -Werror"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    sources = [EXAMPLE / "snake.cc", ROOT / "tests/extensions/assorted.cc"]
    return load("built", sources, WARNINGS, build_directory=tmp_path_factory.mktemp("built"))


@pytest.fixture(scope="module")
def ported(tmp_path_factory):
    source, folder = ROOT / "tests/extensions/for_pytorch.cc", tmp_path_factory.mktemp("ported")
    return load("ported", source, [*WARNINGS, "-std=c++17"], build_directory=folder)


def doubles(*size):
    return wherry.randn(*size, dtype=wherry.float64, requires_grad=True)


@pytest.mark.parametrize("size", [(), (0, 3), (3, 5), (300, 101)])
def test_the_example_computes_its_formula(built, size):
    x = wherry.randn(size)
    x = x.t() if x.ndim == 2 else x
    expected = x.numpy() + np.sin(3 * x.numpy()) ** 2 / 3
    np.testing.assert_allclose(built.snake(x, alpha=3), expected, atol=1e-6)


def test_the_example_has_two_derivatives(built):
    assert gradcheck(built.snake, (doubles(2, 3), 0.7))
    assert gradgradcheck(built.snake, (doubles(2, 3), 0.7))


def test_a_function_has_several_results_and_an_absent_argument(built):
    def call(*arguments):
        return tuple(built.scale_and_shift(*arguments))

    assert gradcheck(call, (doubles(2, 3), doubles(3), doubles(1)))
    assert gradcheck(call, (doubles(2, 3), doubles(3)))


def test_errors_name_the_op(built):
    with pytest.raises(RuntimeError, match="^snake_ops::snake: alpha must be positive, not -1$"):
        built.snake(wherry.ones(2), -1)
    with pytest.raises(NotImplementedError, match="snake: .* int64, only for float32, float64"):
        built.snake(wherry.arange(2))
    with pytest.raises(TypeError, match=r"snake\(\) needs float for 'alpha', not str"):
        built.snake(wherry.ones(2), "one")
    with pytest.raises(TypeError, match=r"snake\(\) needs Tensor for 'input', not NoneType"):
        built.snake(None)
    with pytest.raises(RuntimeError, match="add_halves: accessor: it takes 2 dimensions"):
        built.add_halves(wherry.ones(2).half())


def test_whatever_an_op_throws_becomes_an_exception(built):
    with pytest.raises(RuntimeError, match="^in words$"):
        built.throw_oddly(is_text=True)
    with pytest.raises(RuntimeError, match="no std::exception"):
        built.throw_oddly(is_text=False)


def test_an_op_is_an_ordinary_function(built):
    assert str(inspect.signature(built.snake)) == "(input, alpha=1.0)"
    assert "x + sin²(αx) / α" in built.snake.__doc__  # noqa: RUF001
    assert wherry.ops.snake_ops.snake is built.snake
    assert pickle.loads(pickle.dumps(built.snake)) is copy.deepcopy(built.snake) is built.snake
    assert (wherry.ops.assorted.twin(), wherry.ops.os.twin()) == (1, 2)
    assert not hasattr(built, "twin")
    with pytest.raises(AttributeError, match="no custom op of the namespace 'aten'"):
        wherry.ops.aten
    with pytest.raises(AttributeError, match="'wherry.ops.assorted' has no attribute 'triplet'"):
        wherry.ops.assorted.triplet


def test_an_op_is_its_own_default_overload(built):
    assert wherry.ops.snake_ops.snake.default is built.snake
    assert not hasattr(wherry.sin, "default")


def test_an_op_that_an_earlier_release_pickled_is_found(built):
    assert pickle.loads(b"cwherry.ops\n_find\n(Vsnake_ops::snake\ntR.") is built.snake


def test_every_type_of_argument_arrives(built):
    named = {"dtype": wherry.int16, "device": "cpu"}
    assert built.describe(1, **named).tolist() == [1, 2, 1, 3, 4, 4, 2, 1, 7]
    described = built.describe(-1, 0.5, False, 2.5, [8, 9], word="", maybe=None, **named)
    assert described.tolist() == [-1, 0.5, 0, 2.5, 9, 0, 2, 1, -1]
    with pytest.raises(ValueError, match="4294967296 does not fit"):
        built.describe(2**32, **named)
    with pytest.raises(TypeError, match="at most 5 positional"):
        built.describe(1, 2, True, 3, 4, "word", **named)


@pytest.mark.parametrize("dtype", [wherry.float16, wherry.bfloat16])
def test_half_types_are_read_through_strides(built, dtype):
    x = wherry.randn(4, 6).to(dtype)[:, ::2]
    assert wherry.equal(built.add_halves(x), (x.float() + 0.5).to(dtype))


def test_the_parallel_loop_covers_its_range_and_passes_errors_on(built):
    assert built.sum_range(-5, 100_000) == sum(range(-5, 100_000))
    assert built.sum_range(5, 2) == 0
    with pytest.raises(RuntimeError, match="poisoned"):
        built.sum_range(0, 100_000, poison=99_999)


def test_a_function_of_ops_has_their_derivative(built):
    assert gradcheck(built.pair, (doubles(3),))
    assert gradcheck(lambda x: built.exp_(x * 1), (doubles(3),))


def test_a_kernel_with_no_derivative_does_not_cut_the_graph_in_silence(built):
    x = wherry.ones(2, 2, requires_grad=True)
    for result in built.add_halves(x.half()), built.bump_(x[0] * 1):
        with pytest.raises(NotImplementedError, match="assorted::.* has no derivative"):
            (result + x).sum().backward()
    assert not built.add_halves(x.detach().half()).requires_grad


def test_autograd_sees_the_write_of_an_op_in_place(built):
    weight, x = wherry.ones(2, requires_grad=True), wherry.ones(2)
    product = weight * x
    assert built.bump_(x) is x
    with pytest.raises(RuntimeError, match="bump_ changed"):
        product.sum().backward()
    with pytest.raises(RuntimeError, match="leaf"):
        built.bump_(weight)
    assert (x.tolist(), weight.tolist()) == ([2, 2], [1, 1])


@pytest.mark.parametrize("marks", [False, True])
def test_autograd_sees_the_write_of_a_function_in_place(built, marks):
    weight, x = wherry.ones(2, requires_grad=True), wherry.ones(2)
    product = weight * x
    built.double_(x, marks)
    with pytest.raises(RuntimeError, match="double_ changed"):
        product.sum().backward()
    with pytest.raises(RuntimeError, match="leaf"):
        built.double_(weight, marks)
    layer = nn.Identity()
    layer.forward = lambda x: built.double_(x, marks)
    wherry.summary(layer, x)
    assert (x.tolist(), weight.tolist()) == ([2, 2], [1, 1])


def test_a_function_in_place_has_its_derivative_or_is_refused(built):
    x = wherry.ones(3, requires_grad=True)
    y = x * 1
    built.double_(y[1:], marks=True)
    assert wherry.autograd.grad(y.sum(), x)[0].tolist() == [1, 2, 2]
    y = x * 1
    with pytest.raises(RuntimeError, match="double_: .* must call mark_dirty"):
        built.double_(y, marks=False)
    with pytest.raises(NotImplementedError, match="double_ has no derivative"):
        y.sum().backward()


def test_autocast_follows_the_op_s_rule(built):
    x = wherry.ones(2, 2)
    with wherry.autocast("cpu"):
        assert built.snake(x @ x).dtype == wherry.float32
        assert built.add_halves(x).dtype == wherry.bfloat16
        assert built.pair(x)[0].dtype == wherry.float32


def test_the_profiler_shows_the_op(built):
    with wherry.profiler.profile() as profile:
        built.snake(wherry.ones(3))
    assert "snake_ops::snake" in [event.key for event in profile.key_averages()]


def test_a_program_holds_the_op_with_its_derivative_and_is_loaded_again(built, tmp_path):
    layer, path = nn.Linear(3, 4), tmp_path / "model.wherry"
    program = static.capture(lambda x: built.snake(layer(x), 2), [static.InputSpec([None, 3])])
    assert "snake_ops::snake(%0, 2" in str(program)
    x = wherry.ones(5, 3, requires_grad=True)
    expected = built.snake(layer(x), 2)
    assert_close(wherry.autograd.grad(program(x).sum(), x), wherry.autograd.grad(expected.sum(), x))

    static.save_inference_model(path, program)
    said = output_of(f"""
        try:
            wherry.static.load_inference_model({str(path)!r})
        except Exception as error:
            print(error)
        wherry.ops.load_library({built.__file__!r})
        print(wherry.static.load_inference_model({str(path)!r})(wherry.ones(5, 3))[4].tolist())
    """)
    assert "no custom op named snake_ops::snake. Load its library first" in said
    assert_close(wherry.tensor(json.loads(said.splitlines()[-1])), expected[4].detach())


def test_a_program_keeps_the_writes_of_kernels(built, tmp_path):
    state = wherry.zeros(2)

    def step(x):
        doubled = x * 2
        built.bump_second(x, doubled)
        built.bump_(state)
        return doubled + state

    static.save_inference_model(tmp_path / "step", static.capture(step, [wherry.ones(2)]))
    assert state.tolist() == [0, 0]
    served = static.load_inference_model(tmp_path / "step")
    assert [served(wherry.ones(2)).tolist() for _ in range(2)] == [[4, 4], [5, 5]]


def test_a_program_refuses_an_op_that_gives_a_number(built):
    assert built.is_positive(wherry.ones(1)) is True
    with pytest.raises(RuntimeError, match="reads the value of a tensor"):
        static.capture(lambda x: x * built.is_positive(x), [wherry.ones(1)])


def test_a_cpp_program_uses_the_same_library(built, tmp_path):
    options = {"is_python_module": False, "is_standalone": True, "build_directory": tmp_path}
    program = load("use_snake", EXAMPLE / "use_snake.cc", WARNINGS, **options)
    said = subprocess.run([program, built.__file__], capture_output=True, text=True, check=True)
    x = wherry.tensor([0, 0.5, 1])
    assert said.stdout == f"{x + (2 * x).sin() ** 2 / 2}\n{1 + (4 * x).sin()}\n"


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda data: data[: len(data) // 2], "is cut short"),
        (lambda data: b"", "is not a library"),
        (lambda data: data.replace(b"wherry-custom", b"pytorch-built"), "defines no custom op"),
        (lambda data: data.replace(b"d::twin\0", b"d::pair\0"), "two ops named assorted::pair"),
        (lambda data: data.replace(b"pair(x)", b"pair(1)"), r"pair\(1\).*'1' is no name"),
    ],
)
def test_an_unfit_library_is_refused(built, tmp_path, spoil, words):
    (tmp_path / "unfit.so").write_bytes(spoil(Path(built.__file__).read_bytes()))
    said = output_of(f"""
        try:
            wherry.ops.load_library({str(tmp_path / "unfit.so")!r})
        except RuntimeError as error:
            print(error)
    """)
    assert re.search(words, said)


def test_a_library_of_another_release_is_refused_before_it_runs(built, tmp_path):
    data = Path(built.__file__).read_bytes()
    other = re.sub(rb"(?<=ops/release=)\d+", lambda major: b"9" * len(major[0]), data)
    (tmp_path / "other.so").write_bytes(other)
    words = f"built against Wherry 9.*, but this is {wherry.__version__}.*Build it again"
    with pytest.raises(RuntimeError, match=words):
        wherry.ops.load_library(tmp_path / "other.so")
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
    with pytest.raises(FileNotFoundError):
        wherry.ops.load_library(tmp_path / "none.so")


def test_an_extension_for_pytorch_works_unchanged(ported):
    x, counts = wherry.randn(40, 10), wherry.ones(3, dtype=wherry.int64)
    assert wherry.equal(ported.leaky(x), wherry.where(x > 0, x, x / 4))
    assert wherry.equal(ported.leaky(x, slope=0, bias=x), x.relu() + x)
    assert ported.count(counts) is None and counts.tolist() == [1, 2, 3]
    assert_close(ported.gates(x, wherry.eye(10)), [x[:, :5].sigmoid(), x[:, 5:].tanh()])
    assert isinstance(ported.gates(x, wherry.eye(10)), list)
    with pytest.raises(RuntimeError, match="ported::leaky: input must be contiguous"):
        ported.leaky(x.t())


def test_an_extension_for_pytorch_takes_its_derivative_from_python(ported):
    class Leaky(wherry.autograd.Function):
        @staticmethod
        def forward(context, x):
            context.save_for_backward(x)
            return ported.leaky(x)

        @staticmethod
        def backward(context, grad):
            return grad * wherry.where(context.saved_tensors[0] > 0, 1, 0.25)

    assert gradcheck(Leaky.apply, (doubles(7),))
    program, x = static.capture(Leaky.apply, [static.InputSpec([None])]), wherry.randn(9)
    assert wherry.equal(program(x), ported.leaky(x))
