"""The instructions in one small call from Python, as Valgrind counts them: Wherry's, and all.

Wherry's own count repeats exactly. The rest, in Python and malloc, varies with the heap's layout.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from overhead import SETUP

CALLS = "a + b", "layer(m)", "chain_and_backward()"
REPEATS = 500
# Callgrind writes its counts on entering getppid, which nothing else here calls.
PROGRAM = f"""
import gc, os, timeit, wherry
gc.disable()
for call in {CALLS}:
    timer = timeit.Timer(call, {SETUP!r}, globals={{"library": wherry}})
    for repeats in {REPEATS}, {REPEATS}, {2 * REPEATS}:
        timer.timeit(repeats)
        os.getppid()
"""


def instructions_in(path):
    """Those in Wherry's two libraries, and those anywhere."""
    own = total = 0
    is_own, lines = False, iter(path.read_text().splitlines())
    for line in lines:
        if line.startswith("ob="):
            is_own = Path(line).name.startswith(("libwherry.", "_core."))
        elif line.startswith("calls="):
            next(lines)  # The callee's count, which comes again under its own name.
        elif line[:1].isdigit():
            count = int(line.split()[1])
            own, total = own + count * is_own, total + count
    return own, total


def main():
    with tempfile.TemporaryDirectory() as folder:
        tool = "valgrind", "-q", "--tool=callgrind", "--dump-before=getppid"
        tool += "--compress-strings=no", "--compress-pos=no"
        subprocess.run(
            [*tool, f"--callgrind-out-file={folder}/counts", sys.executable, "-c", PROGRAM],
            env={**os.environ, "PYTHONHASHSEED": "0"},
            check=True,
        )
        for at, call in enumerate(CALLS):
            once, twice = (instructions_in(Path(folder, f"counts.{3 * at + x}")) for x in (2, 3))
            counts = ((b - a) / REPEATS for a, b in zip(once, twice, strict=True))
            print(f"{call:24}", *(f"{count:10,.0f}" for count in counts))


if __name__ == "__main__":
    main()
