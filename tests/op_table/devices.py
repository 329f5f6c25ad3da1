"""Compares a row on another device with the same on the CPU."""

from dataclasses import replace

import wherry
from op_table.cases import Case, all_cases, main_dtypes
from op_table.comparison import PROPERTIES, differences, report
from op_table.forms import on_a_copy
from op_table.runner import Runner

ON_CPU = Runner(wherry)


def compare(runner, row, case, **options):
    arrays = case.arrays(row)
    there, here = (each.run(row, case, arrays, **options) for each in (runner, ON_CPU))
    if runner.device == "cuda" and "is out of range for a dimension" in str(here.error):
        # On a GPU every bad index is an IndexError, also that of gather or scatter.
        here.error = IndexError(here.error)
    found = list(differences(there, here, case, PROPERTIES))
    if found and "float" in case.dtype and not row.random:
        exact = ON_CPU.run(row, replace(case, dtype="float64"), arrays, **options)
        found = differences(there, here, case, PROPERTIES, exact)
    return [(case, *each) for each in found]


def check_row(runner, row):
    """In all its cases, and then with a recorded backward pass and in place."""
    plain = [Case(dtype) for dtype in main_dtypes(row)]
    failures = []
    for case in plain[:1] if row.raises else all_cases(row):
        failures += compare(runner, row, case)
    for case in plain:
        failures += compare(runner, row, case, create_graph=True)
        if row.in_place:
            failures += compare(runner, on_a_copy(row), case)
    report(failures)


def check_complex_row(runner, row):
    cases = [Case("complex128"), Case("complex64", layout="gapped,transposed")]
    report([failure for case in cases for failure in compare(runner, row, case)])
