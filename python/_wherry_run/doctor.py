"""`wherry doctor`: check each part of the installation, and say how to mend what is broken.

Each check runs in a process of its own (`wherry/_doctor.py`), and this one never imports Wherry. So
a part that crashes, hangs or cannot be imported is reported, and the others are still checked.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections import deque
from dataclasses import dataclass, field

SUMMARY = "check the installation, and train a tiny model on each device"

_REINSTALL = "Install Wherry again, with `pip install --force-reinstall`."
# Each check, and the remedy for a failure that brings none.
_CHECKS = {
    "Version": _REINSTALL,
    "Vector target": "Unset WHERRY_CPU_TARGET.",
    "Threads": "Unset WHERRY_NUM_THREADS and OMP_NUM_THREADS.",
    "BLAS": "Unset WHERRY_LAPACK_LIBRARY, or install Wherry or OpenBLAS again.",
    "CUDA": "Unset WHERRY_CUDA_LIBRARY, check nvidia-smi, or install 'wherry[cuda]' again.",
    "MPI": "Unset WHERRY_MPI_LIBRARY, or install Open MPI again.",
    "Plug-ins": "Mend the plug-in, or take it out of WHERRY_PLUGINS or uninstall it.",
    "Compiler": "Install a C++20 compiler, such as GCC 12, and name it in CXX or unset that.",
}
_NEEDED_BY_ALL = "Version", "Vector target"
_TRAINING_REMEDY = (
    "Mend any fault above. If there is none, update this device's back end or driver."
)
_CHILD = """
import sys
sys.path[:] = sys.argv[4:]
from wherry._doctor import main
main(*sys.argv[1:4])
"""


@dataclass
class _Finding:
    state: str
    """It is "ok", "absent" or "FAULT"."""
    text: str
    devices: list[str] = field(default_factory=list)


def _examine(check: str, device: str, timeout: float) -> _Finding:
    # Files, since a pipe would stay open in whatever the check had started.
    with tempfile.NamedTemporaryFile() as answer, tempfile.TemporaryFile() as output:
        command = [sys.executable, "-c", _CHILD, answer.name, check, device, *sys.path]
        child = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True
        )
        try:
            status = child.wait(timeout)
        except subprocess.TimeoutExpired:
            return _Finding("FAULT", f"it did not finish in {timeout:g} s (see --timeout)")
        finally:
            if child.returncode is None:
                _end(child)
        if status == 0 and (written := answer.read()):
            return _Finding(**json.loads(written))
        output.seek(0)
        last_words = output.read().decode(errors="replace").strip().splitlines()[-1:]
    ending = (
        f"crashed ({signal.strsignal(-status)})" if status < 0 else f"ended with status {status}"
    )
    return _Finding("FAULT", ": ".join([f"it {ending}", *last_words]))


def _end(child: subprocess.Popen[bytes]) -> None:
    """End the check and what it started. mpirun needs a moment to end its ranks."""
    for number in signal.SIGTERM, signal.SIGKILL:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, number)
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(5)


def _show(label: str, *lines: str) -> None:
    for at, line in enumerate(lines):
        print(f"{label if at == 0 else '':<23} {line}", flush=True)


def _diagnose(timeout: float) -> int:
    """Print what each check finds, and give the number of faults."""
    waiting = deque((check, "") for check in _CHECKS)
    faults = 0
    while waiting:
        check, device = waiting.popleft()
        finding = _examine(check, device, timeout)
        lines = finding.text.splitlines()
        if finding.state == "FAULT":
            faults += 1
            lines.append(f"Remedy: {_CHECKS.get(check, _TRAINING_REMEDY)}")
        _show(f"{finding.state:<6} {f'Train {device}' if device else check}", *lines)
        if finding.state == "FAULT" and check in _NEEDED_BY_ALL:
            break
        waiting += [("Train", found) for found in finding.devices]
    return faults


def _seconds(text: str) -> float:
    if not 0 < float(text) <= 86400:
        raise argparse.ArgumentTypeError(f"{text} is not above 0 and at most a day")
    return float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the subcommand's flags."""
    parser.add_argument(
        "--timeout", type=_seconds, default=120, metavar="SECONDS", help="for each check (120)"
    )


def main(arguments: list[str]) -> int:
    """Run the checks, and return the exit status."""
    parser = argparse.ArgumentParser("wherry doctor", description=SUMMARY, allow_abbrev=False)
    add_arguments(parser)
    timeout = parser.parse_args(arguments).timeout
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    try:
        faults = _diagnose(timeout)
    except KeyboardInterrupt:
        print("wherry: interrupted", file=sys.stderr)
        return 128 + signal.SIGINT
    print(
        {0: "No fault was found.", 1: "1 fault was found."}.get(
            faults, f"{faults} faults were found."
        )
    )
    return min(faults, 1)
