"""The fixed cost of one call from Python, and of starting Python and importing the library."""

import functools
import importlib
import subprocess
import sys
import time
import timeit

from comparison import Comparison, in_turns

LIBRARIES = ["wherry", "torch"]
SETUP = """
a, b, m = library.randn(8), library.randn(8), library.randn(8, 8)
leaf, layer = library.randn(8, requires_grad=True), library.nn.Linear(8, 8)
def chain_and_backward():
    x = leaf
    for _ in range(20):
        x = x.tanh() + b
    x.sum().backward()
"""
# Each call, and how many of it make one measurement.
CALLS = {
    "a + b": 3000,
    "leaf * b": 3000,
    "a * 2.0": 3000,
    "library.relu(a)": 3000,
    "m[1]": 3000,
    "m.view(64)": 3000,
    "m.sum(dim=1)": 3000,
    "m @ m": 3000,
    "layer(m)": 3000,
    "chain_and_backward()": 50,
}


def seconds_to_call(call, library):
    timer = timeit.Timer(call, SETUP, globals={"library": importlib.import_module(library)})
    return min(timer.repeat(3, CALLS[call])) / CALLS[call]


def seconds_to_run(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True)
    return time.perf_counter() - start


def compare_calls(rounds):
    for call in CALLS:
        measures = [functools.partial(seconds_to_call, call, library) for library in LIBRARIES]
        ours, theirs = in_turns(measures, rounds)
        yield Comparison(f"call: {call}", "ns", ours, theirs)


def compare_import(rounds):
    commands = [(sys.executable, "-c", f"import {library}") for library in LIBRARIES]
    ours, theirs = in_turns([functools.partial(seconds_to_run, *line) for line in commands], rounds)
    yield Comparison("start Python and import", "ms", ours, theirs)
