"""Every row of the op table against PyTorch."""

from dataclasses import replace

import pytest
import torch
from op_table import all_rows
from op_table.cases import Case, all_cases, main_dtypes
from op_table.comparison import PROPERTIES, differences, error_type, report
from op_table.inputs import rounded
from op_table.runner import Runner

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::RuntimeWarning")

ORACLE = Runner(torch)
# Wherry gives every entry of its elementwise list an in-place form.
NEVER_IN_PLACE_IN_PYTORCH = ("isfinite", "isinf", "isnan", "maximum", "minimum")


def on_a_copy(row):
    """The row's in-place form, as a row."""
    return row.but(function=lambda w, first, *rest: row.in_place(w, first.clone(), *rest))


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


@pytest.mark.parametrize("row", [row for row in all_rows() if not row.raises], ids=repr)
def test_agrees_with_pytorch(runner, row):
    failures, seen = [], set()
    forms = {"": row}
    if row.in_place and row.name.split()[1].split("(")[0] not in NEVER_IN_PLACE_IN_PYTORCH:
        forms[" in place"] = on_a_copy(row)
    for case in all_cases(row):
        for label, form in forms.items():
            for aspect, description in compare(runner, form, case):
                known = [x for x in row.differences if aspect in x.aspects.split() and x.when(case)]
                seen.update(known)
                if not known:
                    failures.append((case, aspect + label, description))
    report(failures)
    assert seen == set(row.differences), "the row lists a difference that it does not have"


@pytest.mark.parametrize("row", [row for row in all_rows() if row.raises], ids=repr)
def test_pytorch_refuses_with_the_same_type(row):
    error = ORACLE.run(row, Case(main_dtypes(row)[0])).error
    assert (error_type(error) is row.raises) != bool(row.differences), repr(error)
