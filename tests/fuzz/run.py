"""Fuzz each parser for some processor time, and report how far the fuzzer got.

A corpus grows from run to run under BUILD/fuzz, where the logs and findings are left too.
"""

import argparse
import hashlib
import os
import re
import resource
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "tests"))

from fuzz import seeds  # noqa: E402

# No small input has a use for a block this large.
CAP = "max_allocation_size_mb=32:quarantine_size_mb=32:malloc_context_size=8:handle_abort=1"
# A program may ask for one, and must then get an error. Its harness has its own `new`.
SOFT_CAP = f"{CAP}:allocator_may_return_null=1:alloc_dealloc_mismatch=0"


@dataclass
class Fuzzer:
    seeds: Callable[[], Iterable[bytes]]
    is_python: bool = False
    longest_input: int = 8192
    asan_options: str = CAP


FUZZERS = {
    "checkpoint": Fuzzer(seeds.checkpoint),
    "pytorch_archive": Fuzzer(seeds.pytorch_archive),
    "tar": Fuzzer(seeds.tar),
    "program": Fuzzer(seeds.program, longest_input=24576, asan_options=SOFT_CAP),
    "pickle": Fuzzer(seeds.pickles, is_python=True),
    "tenbin": Fuzzer(seeds.arrays, is_python=True),
    "tags": Fuzzer(seeds.tags, is_python=True),
    "nesting": Fuzzer(seeds.nesting, is_python=True),
    "urls": Fuzzer(seeds.urls, is_python=True, longest_input=2048),
    "idx": Fuzzer(seeds.idx, is_python=True),
}


def sow(name: str, build: Path) -> None:
    corpus = build / "fuzz" / name / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in FUZZERS[name].seeds():
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)


def processor_seconds(process: subprocess.Popen[bytes]) -> float:
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def fuzz(name: str, build: Path, seconds: float) -> bool:
    """Whether it found nothing. libFuzzer's own limit would count the time spent waiting."""
    fuzzer, folder = FUZZERS[name], build / "fuzz" / name
    in_python = [sys.executable, str(ROOT / "tests/fuzz/python_parsers.py"), name]
    program = in_python if fuzzer.is_python else [f"{build}/address/tests/fuzz/fuzz_{name}"]
    flags = [f"-max_len={fuzzer.longest_input}", "-timeout=30", f"-artifact_prefix={folder}/"]
    settings = {"ASAN_OPTIONS": fuzzer.asan_options, "UBSAN_OPTIONS": "print_stacktrace=1"}
    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(
            [*program, *flags, "-print_final_stats=1", "-reload=0", str(folder / "corpus")],
            env=os.environ | settings | {"WHERRY_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
            stdout=log,
            stderr=log,
        )
        spent = 0.0
        while process.poll() is None:
            if (spent := processor_seconds(process)) >= seconds:
                process.send_signal(signal.SIGUSR1)  # It ends after the input at hand.
            time.sleep(0.5)
    text = (folder / "log").read_text(errors="replace")
    runs = re.findall(r"number_of_executed_units: (\d+)", text) or ["0"]
    edges = re.findall(r" cov: (\d+)", text) or ["0"]
    print(f"{name}: {int(runs[-1]):,} runs in {spent:.0f} s reached {edges[-1]} edges", flush=True)
    if process.returncode != 0:
        found = re.findall(r"Test unit written to (.+)", text)
        again = shlex.join(["env", *(f"{k}={v}" for k, v in settings.items()), *program, *found])
        print(f"  FAILED: see {folder}/log, and repeat it with\n  {again}", flush=True)
    return process.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(FUZZERS)}")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--seconds", type=float, default=600, help="for each")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    if unknown := set(options.names) - FUZZERS.keys():
        parser.error(f"there is no fuzzer named {', '.join(sorted(unknown))}")
    names, build = options.names or list(FUZZERS), options.build.resolve()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for name in names:
        sow(name, build)
    with ThreadPoolExecutor(options.jobs) as pool:
        outcomes = list(pool.map(lambda name: fuzz(name, build, options.seconds), names))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
