"""An allocation that fails raises, wherever that is, and the process goes on."""

import textwrap

import pytest

import fresh_process
from short_of_memory import WORKS

PRELUDE = """
from short_of_memory import *
def refused(work):
    try:
        work()
    except wherry.OutOfMemoryError as error:
        print(error)
"""


def output_of(program):
    return fresh_process.output_of(PRELUDE + textwrap.dedent(program))


@pytest.mark.parametrize("name", WORKS)
def test_at_any_point_of_some_work(name):
    """The pool and LAPACK start under the cap too, or have started and not been used in full."""
    program = f"""
    for warm_up in lambda: None, lambda: (wherry.ones(MIB).exp(), wherry.eye(40).inverse()):
        print(*outcomes(WORKS[{name!r}], warm_up))
    """
    assert output_of(program).splitlines() == ["done raised"] * 2


def test_in_the_middle_of_backward():
    program = """
    early, late = wherry.ones((), requires_grad=True), wherry.ones((), requires_grad=True)
    loss = early.expand(64 * MIB)[0] + late
    with only(16 * MIB):
        refused(lambda: loss.backward(retain_graph=True))
    print(early.grad, late.grad.item(), wherry.is_grad_enabled())
    late.grad = None
    loss.backward()
    print(early.grad.item(), late.grad.item())
    """
    error, failed, repeated = output_of(program).splitlines()
    assert "cannot allocate 268435456 bytes on cpu" in error
    assert (failed, repeated) == ("None 1.0 True", "1.0 1.0")


def test_a_step_that_cannot_make_its_state_changes_nothing():
    program = """
    parameters = [nn.Parameter(wherry.zeros(size)) for size in (4, 4 * MIB)]
    optimizer = optim.Adam(parameters, lr=0.5, eps=0)
    sum(parameter.sum() for parameter in parameters).backward()
    with only(24 * MIB):
        refused(optimizer.step)
    print(len(optimizer.state), *(parameter[0].item() for parameter in parameters))
    optimizer.step()
    print(len(optimizer.state), *(round(parameter[0].item(), 5) for parameter in parameters))
    """
    assert output_of(program).splitlines() == [
        "Adam: cannot allocate 16777216 bytes on cpu",
        "0 0.0 0.0",
        "2 -0.5 -0.5",
    ]


def test_a_step_that_fails_between_two_parameters_keeps_the_state_of_the_first():
    program = """
    parameters = [nn.Parameter(wherry.ones(size, size)) for size in (4, 2048)]
    optimizer = optim.Adafactor(parameters)
    sum(parameter.sum() for parameter in parameters).backward()
    with only(8 * MIB):
        refused(optimizer.step)
    print(*((parameter[0, 0] != 1).item() for parameter in parameters))
    optimizer.step()
    print(*(optimizer.state[parameter]["step"].item() for parameter in parameters))
    """
    assert output_of(program).splitlines()[1:] == ["True False", "2.0 1.0"]


def test_in_the_workers_of_the_pool():
    """Each row's work space is too large, so whichever thread takes one fails."""
    program = """
    wherry.set_num_threads(3)
    rows = wherry.rand(6, MIB)
    with only(80 * MIB):
        for _ in range(3):
            refused(rows.sort)
    print(rows.sort().values.diff().min().item() >= 0)
    """
    refusal = "sort: there is not enough memory for the kernel's work space"
    assert output_of(program).splitlines() == [refusal] * 3 + ["True"]


def test_when_small_tensors_have_used_up_the_heap():
    program = """
    x = wherry.ones(1, requires_grad=True)
    y = x
    cap_memory(16 * MIB)
    with contextlib.suppress(wherry.OutOfMemoryError, MemoryError):
        while True:
            y = y * x
    del y
    (x * 3).backward()
    print(x.grad.item())
    """
    assert output_of(program) == "3.0"


def test_memory_that_was_only_being_kept_serves_lapack():
    program = """
    wherry.set_num_threads(1)
    matrix, large = wherry.eye(40), wherry.empty(300 * MIB, dtype=wherry.uint8)
    cap_memory(MIB)
    del large
    print(matrix.inverse().sum().item())
    """
    assert output_of(program) == "40.0"
