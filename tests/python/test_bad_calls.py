"""Whatever an op is given, it gives a result or an exception. See `tests/bad_calls`."""

import os
import re
import subprocess
import sys

import numpy as np
import pytest

import fresh_process
import wherry
from wherry.nn import functional as F


def test_every_op_survives_bad_arguments():
    result = subprocess.run(
        [sys.executable, "-m", "bad_calls"],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        text=True,
        check=False,
    )
    output = (result.stdout + result.stderr).strip()
    summary = re.fullmatch(r"(\d+) calls of (\d+) ops, (\d+) with valid calls: 0 findings", output)
    assert summary, output
    calls, ops, with_valid_calls = map(int, summary.groups())
    assert calls > 20 * ops
    assert with_valid_calls > 0.95 * ops > 1400


def test_each_kind_of_finding_is_told_with_its_call():
    program = """
    from bad_calls import children
    children.HANG_SECONDS = 0.2
    calls = [
        "t((2, 3), grad=True).sum(5)",
        "__import__('os').abort()",
        "wherry.empty(2**30)",
        "sum(range(2**62))",
        "any(False for _ in range(2**62))",
        "t((2**50,)).sum()",
        "exec('raise RuntimeError(`vector::reserve`)'.replace('`', chr(34)))",
    ]
    for finding, call in children.findings_in(calls):
        print(calls.index(call), finding)
    """
    told = fresh_process.output_of(program).splitlines()
    assert told == ["1 SIGABRT", "3 hang", "6 fault 'RuntimeError: vector::reserve'"]


def test_nothing_is_measured_for_an_empty_batch_of_similarities():
    assert F.cosine_similarity(wherry.ones(0, 2**50, 2), wherry.ones(2)).shape == (0, 2)


@pytest.mark.parametrize("shape", [(0, 4), (1, 1)])
def test_a_stride_that_places_no_element_overflows_no_view(shape):
    strides = (2**62, 2**62)
    for x in (
        wherry.ones(1).as_strided(shape, strides),
        wherry.empty_strided(shape, strides),
        wherry.from_numpy(np.lib.stride_tricks.as_strided(np.ones(1, "uint8"), shape, strides)),
    ):
        for view in x[1:, 1:], x[:, 3:], x[:, -1], x.diagonal(), x[:, ::3]:
            assert min(view.storage_offset(), *view.stride()) >= 0
