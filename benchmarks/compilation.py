"""The time to compile the C++ example, beside that of the same program written for libtorch."""

import functools
import os
from pathlib import Path

from comparison import Comparison, in_turns
from overhead import seconds_to_run

ROOT = Path(__file__).resolve().parents[1]
MOST_ROUNDS = 3  # libtorch takes tens of seconds each time.


def seconds_to_compile(source, includes):
    flags = ["-std=c++20", "-O2", *(f"-isystem{folder}" for folder in includes)]
    return seconds_to_run(os.environ.get("CXX", "c++"), *flags, "-c", source, "-o", os.devnull)


def compare(rounds):
    from torch.utils.cpp_extension import include_paths

    programs = [
        (ROOT / "examples" / "gpt.cc", [ROOT / "include"]),
        (ROOT / "benchmarks" / "libtorch" / "gpt.cc", include_paths()),
    ]
    measures = [functools.partial(seconds_to_compile, *program) for program in programs]
    yield Comparison("compile gpt.cc at -O2", "s", *in_turns(measures, min(rounds, MOST_ROUNDS)))
