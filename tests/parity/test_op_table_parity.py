"""Every row of the op table against PyTorch."""

from dataclasses import replace

import pytest
import torch

from op_table import all_rows
from op_table.cases import Case, all_cases, main_dtypes
from op_table.comparison import PROPERTIES, differences, error_type, report
from op_table.forms import on_a_copy, overwriting
from op_table.inputs import rounded
from op_table.runner import Runner

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

ORACLE = Runner(torch)
# Wherry gives every entry of its elementwise list an in-place form.
NEVER_IN_PLACE_IN_PYTORCH = tuple(
    f"elementwise: {name}(" for name in ("isfinite", "isinf", "isnan", "maximum", "minimum")
)


def in_widest_dtype(row, case, arrays):
    """PyTorch's outcome for the same values in float64, or in int64 if it takes only integers."""
    outcome = ORACLE.run(row, replace(case, dtype="float64"), arrays)
    if outcome.error and "float" not in case.dtype:
        return ORACLE.run(row, replace(case, dtype="int64"), arrays)
    return outcome


def compare(runner, row, case):
    arrays = case.arrays(row)
    ours, theirs = runner.run(row, case, arrays), ORACLE.run(row, case, arrays)
    found = list(differences(ours, theirs, case, PROPERTIES))
    if found:
        exact = in_widest_dtype(row, case, arrays)
        if theirs.error and not exact.error:
            # PyTorch lacks only this dtype, so we may refuse it too, or give the right answer.
            for output, reference in zip(ours.outputs, exact.outputs, strict=False):
                reference.values = rounded(reference.values, output.dtype)
                reference.dtype = output.dtype
            found = [] if ours.error else list(differences(ours, exact, case))
        elif "float" in case.dtype:
            found = list(differences(ours, theirs, case, PROPERTIES, exact))
    return [each for each in found if not (row.random and each[0] in ("values", "gradients"))]


def trials(row):
    """Yields (label, form of the row, case)."""
    has_in_place = row.in_place and not row.name.startswith(NEVER_IN_PLACE_IN_PYTORCH)
    for case in all_cases(row):
        yield "", row, case
        if has_in_place:
            yield " in place", on_a_copy(row), case
    # Whatever PyTorch lets a program overwrite before backward, so must we.
    for part in ("inputs", "outputs"):
        yield f" with the {part} overwritten", overwriting(row, part), Case(main_dtypes(row)[0])


@pytest.mark.parametrize("row", [row for row in all_rows() if not row.raises], ids=repr)
def test_agrees_with_pytorch(runner, row):
    failures, seen = [], set()
    for label, form, case in trials(row):
        for aspect, description in compare(runner, form, case):
            known = [x for x in row.differences if aspect in x.aspects.split() and x.when(case)]
            seen.update(known)
            if not known:
                failures.append((case, aspect + label, description))
    report(failures)
    assert [x.reason for x in row.differences if x.everywhere and x not in seen] == []


@pytest.mark.parametrize("row", [row for row in all_rows() if row.raises], ids=repr)
def test_pytorch_refuses_with_the_same_type(row):
    error = ORACLE.run(row, Case(main_dtypes(row)[0])).error
    should_differ = any("error" in difference.aspects for difference in row.differences)
    assert (error_type(error) is not row.raises) == should_differ, repr(error)
