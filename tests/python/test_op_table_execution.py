"""The op table on each vector target, on one thread and several, and on the device under test."""

import itertools
import os
import pickle
import subprocess
import sys
from dataclasses import replace

import pytest

import wherry
from op_table import all_rows
from op_table.cases import SMALL, Case, main_dtypes
from op_table.comparison import PROPERTIES, differences, report
from op_table.snapshot import snapshot

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# More than the elements at which any kernel is shared among threads.
LARGE = 150_000


def python_on(target, *arguments):
    environment = {
        **os.environ,
        "WHERRY_CPU_TARGET": target,
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    return subprocess.run(
        [sys.executable, *arguments], env=environment, capture_output=True, text=True, check=False
    )


def available_targets():
    """The refusal of an unknown target lists them."""
    refusal = python_on("none", "-c", "import wherry; wherry.ones(1)").stderr
    return refusal.split("runs only ")[1].strip().split(", ")


@pytest.fixture(scope="module")
def outcomes(runner):
    return snapshot(runner)


@pytest.mark.parametrize("target", available_targets())
def test_each_vector_target_agrees(outcomes, target, tmp_path):
    """With `--device` this compares that device with the CPU."""
    path = tmp_path / "outcomes.pickle"
    finished = python_on(target, "-m", "op_table.snapshot", path)
    assert finished.returncode == 0, finished.stderr
    pairs = zip(outcomes, pickle.loads(path.read_bytes()), strict=True)
    report(
        (f"{name}, {case}", *found)
        for (name, case, here), (_, _, there) in pairs
        for found in differences(there, here, case, PROPERTIES)
    )


def large_case(runner, row):
    """Grows the free sizes in turn until an input or an output is large."""
    case = Case(main_dtypes(row)[0], SMALL)
    for size in itertools.cycle(row.free_sizes):
        outcome = runner.run(row, case, grad=False)
        arrays = (*outcome.inputs_afterwards, *(output.values for output in outcome.outputs))
        if max(array.size for array in arrays) >= LARGE or case.sizes[size] >= LARGE:
            break
        case = replace(case, sizes={**case.sizes, size: 2 * case.sizes[size] + 1})
    return case


@pytest.fixture
def set_threads():
    before = wherry.get_num_threads()
    yield wherry.set_num_threads
    wherry.set_num_threads(before)


@pytest.mark.parametrize(
    "row", [row for row in all_rows() if row.free_sizes and not row.raises], ids=repr
)
def test_threads_change_no_bit(runner, row, set_threads):
    def bits(threads, case, arrays):
        set_threads(threads)
        outcome = runner.run(row, case, arrays)
        return [x.values.tobytes() for x in (*outcome.outputs, *outcome.gradients)]

    case = large_case(runner, row)
    arrays = case.arrays(row)
    for layout in ("contiguous", "transposed,contiguous"):
        case = replace(case, layout=layout)
        is_same = bits(1, case, arrays) == bits(3, case, arrays)
        assert is_same, case
