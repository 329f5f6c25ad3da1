"""Which dtype, and which values, every mixture of tensors and numbers gives."""

import itertools
import operator

import numpy as np
import pytest
import torch

import wherry
from op_table import DTYPES, Row, given
from op_table.cases import Case
from op_table.comparison import differences, report
from op_table.runner import Runner

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ORACLE = Runner(torch)
TENSORS = [given(values, dtype, grad=False) for dtype in DTYPES for values in ([1, 2, 5], 3)]
NUMBERS = [True, 2, 2.5]

ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and_", "or_", "xor")
OPERATORS = {
    name: getattr(operator, name) for name in (*ARITHMETIC, "eq", "ne", "lt", "le", "gt", "ge")
}


def of_library(name):
    return lambda w, a, b: getattr(w, name)(a, b)


def without_library(function):
    return lambda w, a, b: function(a, b)


def in_place(name):
    function = getattr(operator, f"i{name.rstrip('_')}")
    return lambda w, a, b: function(a.clone() if w.is_tensor(a) else a, b)


def tensor_of(w, value):
    return value if w.is_tensor(value) else w.tensor(value)


FUNCTIONS = {
    **{name: without_library(function) for name, function in OPERATORS.items()},
    **{f"{name} in place": in_place(name) for name in ARITHMETIC},
    **{name: of_library(name) for name in ("atan2", "clamp_min", "fmod", "logical_and", "maximum")},
    "add with alpha": lambda w, a, b: w.add(a, b, alpha=2),
    "sub with alpha": lambda w, a, b: w.sub(a, b, alpha=2),
    "addcmul": lambda w, a, b: w.addcmul(a, b, b, value=2),
    "addcdiv": lambda w, a, b: w.addcdiv(a, b, a, value=2),
    "lerp": lambda w, a, b: w.lerp(a, a + a, b),
    "clamp": lambda w, a, b: w.clamp(a, b, b),
    "div truncated": lambda w, a, b: w.div(a, b, rounding_mode="trunc"),
    "where": lambda w, a, b: w.where(w.tensor([True, False, True]), a, b),
    "masked_fill": lambda w, a, b: w.masked_fill(a, w.ones_like(a, dtype=w.bool), b),
    "cat": lambda w, a, b: w.cat([tensor_of(w, a).reshape(-1), tensor_of(w, b).reshape(-1)]),
    "result_type": lambda w, a, b: w.zeros(1, dtype=w.result_type(a, b)),
}


def row_for(function, operands):
    specs = [operand for operand in operands if operand not in NUMBERS]

    def apply(w, *tensors):
        remaining = iter(tensors)
        return function(w, *(x if x in NUMBERS else next(remaining) for x in operands))

    return Row(f"{operands}", apply, *specs)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_mixed_operands(runner, name):
    """Where PyTorch refuses a mixture we may answer, but never by narrowing a destination."""
    failures = []
    for operands in itertools.product(TENSORS + NUMBERS, repeat=2):
        row, case = row_for(FUNCTIONS[name], operands), Case("float64")
        if not row.inputs:
            continue
        ours, theirs = runner.run(row, case), ORACLE.run(row, case)
        if theirs.error is None or "can't be cast" in str(theirs.error):
            failures += [(row, *found) for found in differences(ours, theirs, case)]
    report(failures)


@pytest.mark.parametrize("name", ["atan2", "div", "mul", "pow", "remainder"])
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16"])
def test_gradients_do_not_wrap_or_round_in_a_narrower_operand(runner, name, dtype):
    """PyTorch's do in places, so it is given both operands in float64."""

    def both_ways(w, x, narrow):
        return getattr(w, name)(x, narrow), getattr(w, name)(narrow, x)

    row = Row(name, both_ways, given([0.75, 1.25]), given([200, 17], dtype, grad=False))
    case = Case("float64")
    exact = ORACLE.run(row.but(inputs=[row.inputs[0], given([200, 17], grad=False)]), case)
    assert list(differences(runner.run(row, case), exact, case)) == []


def test_promote_types():
    for names in itertools.product(DTYPES, repeat=2):
        ours, theirs = (w.promote_types(*(getattr(w, x) for x in names)) for w in (wherry, torch))
        assert str(ours).split(".")[1] == str(theirs).split(".")[1], names


@pytest.mark.parametrize("dtype", ["float64", "float16"])
def test_numbers_and_integers_take_the_default_dtype(runner, dtype):
    def function(w, x):
        w.set_default_dtype(getattr(w, dtype))
        try:
            return x * 0.5, x / 2, x.sqrt(), x.logsumexp(0), w.ones(2), w.arange(0, 1, 0.5)
        finally:
            w.set_default_dtype(w.float32)

    row, case = Row(dtype, function, given([1, 2, 5])), Case("int32")
    assert list(differences(runner.run(row, case), ORACLE.run(row, case), case)) == []


def test_a_python_integer_never_wraps():
    """A deliberate difference: PyTorch takes 300 as 44 in uint8."""
    values = np.array([44], "uint8")
    assert (torch.from_numpy(values) + 300).item() == 88
    with pytest.raises(RuntimeError, match="300"):
        wherry.from_numpy(values) + 300
    assert not (wherry.from_numpy(values) == 300).item()
