"""`python -m op_table.snapshot FILE` pickles the outcome of every row, for another process."""

import pickle
import sys
from pathlib import Path

import wherry
from op_table import all_rows
from op_table.cases import MEDIUM, Case, main_dtypes
from op_table.runner import Runner


def snapshot(runner):
    """Lists (row's name, case, outcome), over the cases that take different paths in a kernel."""
    return [
        (row.name, case, runner.run(row, case))
        for row in all_rows()
        if not row.raises
        for case in (
            *(Case(dtype, MEDIUM) for dtype in row.dtypes),
            Case(main_dtypes(row)[0], MEDIUM, values="edges"),
            Case(main_dtypes(row)[0], MEDIUM, layout="transposed,contiguous"),
        )
    ]


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps(snapshot(Runner(wherry))))
