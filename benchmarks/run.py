"""Measure Wherry beside PyTorch, and print one table. A ratio above 1 is in Wherry's favour."""

import argparse
import functools
import importlib.metadata
import platform
import re
from pathlib import Path

import compilation
import overhead
import training
from comparison import HEADING

BENCHMARKS = {
    **{
        name: functools.partial(training.compare, name)
        for name in ("tiny-mlp", "mlp", "gpt-small", "gpt-large")
    },
    "calls": overhead.compare_calls,
    "import": overhead.compare_import,
    "compile": compilation.compare,
}


def describe_machine():
    # Not at the top, since the contenders' processes import this module again.
    import wherry

    named = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return (
        f"{named[1] if named else platform.machine()}, {wherry.get_num_threads()} threads; "
        f"Wherry {wherry.__version__}, PyTorch {importlib.metadata.version('torch')}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"by default, all of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--rounds", type=int, default=7, help="each figure is their median")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no benchmark is called {', '.join(unknown)}")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")

    print(describe_machine(), HEADING, sep="\n\n", flush=True)
    for name in options.names or BENCHMARKS:
        for comparison in BENCHMARKS[name](options.rounds):
            print(comparison, flush=True)


if __name__ == "__main__":
    main()
