"""Ctrl-C stops what runs for long inside the library, and leaves that usable."""

import pytest

import fresh_process

PRELUDE = """
import signal, threading
from wherry import nn, static

def interrupt(work):
    # The handler of Ctrl-C, on a timer that counts only the time in which this process runs.
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
    try:
        work()
    except KeyboardInterrupt:
        print("stopped")

def long_pass(nodes):
    '''Each node is quick to make and slow to differentiate, and calls no Python.'''
    early, late = wherry.ones((), requires_grad=True), wherry.ones((), requires_grad=True)
    total = early * 1
    for _ in range(nodes):
        total = total.expand(1 << 22)[0]
    return early, late, total + late
"""


def output_of(program):
    return fresh_process.output_of(PRELUDE + program, WHERRY_NUM_THREADS="1").split()


@pytest.mark.parametrize("call", ["loss.backward()", "wherry.autograd.grad(loss, [early, late])"])
def test_backward_stops_before_its_end(call):
    program = f"""
early, late, loss = long_pass(20_000)
early.register_hook(lambda _: print("finished"))
interrupt(lambda: {call})
print(early.grad, wherry.is_grad_enabled())
(early * 3).backward()
print(early.grad.item())
"""
    assert output_of(program) == ["stopped", "None", "True", "finished", "3.0"]


def test_a_handler_that_raises_nothing_runs_during_backward_and_changes_nothing():
    program = """
early, late, loss = long_pass(200)
seen = []
signal.signal(signal.SIGVTALRM, lambda *_: seen.extend([late.grad.item(), early.grad]))
signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
loss.backward()
print(*seen, early.grad.item(), late.grad.item())
"""
    assert output_of(program) == ["1.0", "None", "1.0", "1.0"]


def test_backward_on_another_thread_goes_on():
    program = """
early, late, loss = long_pass(200)
is_done = threading.Event()
threading.Thread(target=lambda: (loss.backward(), is_done.set())).start()
interrupt(lambda: any(is_done.wait(0.001) and False for _ in iter(int, 1)))
is_done.wait()
print(early.grad.item())
"""
    assert output_of(program) == ["stopped", "1.0"]


@pytest.mark.parametrize("optimize", [False, True])
def test_a_loaded_program_leaves_an_endless_loop(tmp_path, optimize):
    program = f"""
def grow(x):
    return static.while_loop(lambda x: x.sum() < 8, lambda x: (2 * x,), [x])[0]
path = {str(tmp_path / "grow.wherry")!r}
static.save_inference_model(path, static.capture(grow, [wherry.ones(1)]))
program = static.load_inference_model(path, optimize={optimize})
interrupt(lambda: program(wherry.zeros(1)))
print(program(wherry.ones(1)).item())
"""
    assert output_of(program) == ["stopped", "8.0"]


def test_ops_with_a_count_of_iterations_stop():
    program = """
interrupt(lambda: wherry.svd_lowrank(wherry.eye(3), 2, niter=2**62))
interrupt(lambda: nn.utils.spectral_norm(nn.Linear(2, 2), n_power_iterations=2**62)(wherry.ones(2)))
"""
    assert output_of(program) == ["stopped", "stopped"]
