"""The instructions in one small call from Python, as Valgrind counts them.

Unlike a time, the count is the same from run to run, so it shows a change of one in a thousand.
"""

import os
import re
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


def main():
    with tempfile.TemporaryDirectory() as folder:
        tool = "valgrind", "-q", "--tool=callgrind", "--dump-before=getppid"
        subprocess.run(
            [*tool, f"--callgrind-out-file={folder}/counts", sys.executable, "-c", PROGRAM],
            env={**os.environ, "PYTHONHASHSEED": "0"},
            check=True,
        )
        for at, call in enumerate(CALLS):
            texts = (Path(folder, f"counts.{3 * at + part}").read_text() for part in (2, 3))
            once, twice = (int(re.search(r"^summary: (\d+)", x, re.M)[1]) for x in texts)
            print(f"{call:24}{(twice - once) / REPEATS:10,.0f}")


if __name__ == "__main__":
    main()
