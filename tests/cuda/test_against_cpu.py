"""Every row of the op table, on the GPU against the CPU."""

import pytest

from op_table import all_rows, complex_rows
from op_table.devices import check_complex_row, check_row

pytestmark = [
    pytest.mark.usefixtures("without_tf32"),
    pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:dropout"),
]


@pytest.mark.parametrize("row", all_rows(), ids=repr)
def test_the_gpu_agrees_with_the_cpu(on_gpu, row):
    check_row(on_gpu, row)


@pytest.mark.parametrize("row", complex_rows(), ids=repr)
def test_the_gpu_agrees_with_the_cpu_on_complex_inputs(on_gpu, row):
    check_complex_row(on_gpu, row)
