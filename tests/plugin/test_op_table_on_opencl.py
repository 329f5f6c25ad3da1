"""The op table on OpenCL against the CPU: its own rows with no fallback, and all with one."""

import re

import pytest

import wherry
from op_table import all_rows, complex_rows
from op_table.devices import check_complex_row, check_row
from op_table.runner import Runner

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:dropout")

ON_OPENCL = Runner(wherry, "opencl")

# The ops that need only the plug-in's kernels, forward and backward. The last line has composites.
OWN_OPS = """abs add addmm amax bmm cat clone div eq exp flip ge gt le linear log lt matmul maximum
    mean minimum mm mul ne neg reciprocal relu rsqrt sigmoid sqrt square sub sum tanh where
    layer_norm log_softmax mse_loss softmax"""


def op_of(row):
    found = re.match(r"\w+: (?:\w+\.)*(\w+)\(", row.name)
    return found and found[1]


def is_own(row):
    dtypes = {spec.dtype for spec in row.inputs}
    return (
        op_of(row) in OWN_OPS.split()
        and "float32" in row.dtypes
        and dtypes <= {None, "bool", "float32", "int64"}
        # These forms are other ops: a division that rounds, a conversion and `nonzero`.
        and not re.search(r"rounding_mode|dtype=|where\(bool\[\S*\]\)", row.name)
    )


OWN_ROWS = [row.but(dtypes=("float32",)) for row in all_rows() if is_own(row)]


def test_each_of_its_own_ops_has_a_row():
    assert {op_of(row) for row in OWN_ROWS} == set(OWN_OPS.split())


@pytest.mark.parametrize("row", OWN_ROWS, ids=repr)
def test_its_own_rows_need_no_fallback(row, without_fallback):
    check_row(ON_OPENCL, row)


@pytest.mark.parametrize("row", all_rows(), ids=repr)
def test_every_row_agrees_with_the_cpu(row):
    check_row(ON_OPENCL, row)


@pytest.mark.parametrize("row", complex_rows(), ids=repr)
def test_every_row_agrees_with_the_cpu_on_complex_inputs(row):
    check_complex_row(ON_OPENCL, row)
