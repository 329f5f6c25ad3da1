"""Running a compiler, unless a folder has what it would make.

A result is named by a hash of the command, the tools' versions and the contents of every file that
was read. Which files those are is known only afterwards, so a list of them is kept under the hash
of the rest. Nothing gets its name before it is whole, and no file with a result's name ever
changes. So readers take no lock, and a kill leaves only a scratch folder, for the next build to
sweep.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import wherry

_SCRATCH = "wherry-unfinished-"
# These change what a compiler does, though its command stays the same.
_VARIABLES = "CPATH CPLUS_INCLUDE_PATH LIBRARY_PATH NVCC_APPEND_FLAGS NVCC_PREPEND_FLAGS"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def _version_of(tool: list[str]) -> str:
    program = os.stat(shutil.which(tool[0]) or tool[0])
    return _ask_version((*tool, "--version"), program.st_ino, program.st_mtime_ns)


@functools.cache
def _ask_version(command: tuple[str, ...], *identity: int) -> str:
    return subprocess.run(command, capture_output=True, check=False).stdout.decode(errors="replace")


def _processor() -> list[str]:
    """What "native" means here. Hosts that differ may share a home folder."""
    return re.findall(r"^(?:flags|Features)\b.*", Path("/proc/cpuinfo").read_text(), re.M)[:1]


def _prerequisites(rule: str) -> list[str]:
    """The files in a rule for make, as compilers write one."""
    names = re.findall(r"(?:\\[ #]|\S)+", rule.replace("\\\n", " ").partition(": ")[2])
    return [re.sub(r"\\([ #])", r"\1", name).replace("$$", "$") for name in names]


def _publish(scratch: Path, final: Path) -> None:
    with scratch.open("rb") as file:
        os.fsync(file.fileno())
    scratch.replace(final)


@contextlib.contextmanager
def _building_in(folder: Path) -> Iterator[Path]:
    """Hold the folder's lock, which the system frees at a kill, and give a scratch folder."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "wherry.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for abandoned in folder.glob(f"{_SCRATCH}*"):
            shutil.rmtree(abandoned, ignore_errors=True)
        with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=folder) as scratch:
            yield Path(scratch)


def _now_in(folder: Path) -> int:
    """The time by the file system's own clock."""
    os.utime(folder)
    return folder.stat().st_ctime_ns


@dataclass
class Step:
    """One run of a compiler or a linker."""

    title: str
    command: list[str]
    """It lacks the output."""
    tools: list[list[str]]
    output: str
    inputs: list[str] | None = None
    """The files whose contents matter. With None, the compiler is asked."""

    @functools.cached_property
    def _key(self) -> str:
        facts = [self.command, [_version_of(tool) for tool in self.tools]]
        facts.append([os.environ.get(name, "") for name in _VARIABLES.split()])
        if any("native" in word for word in self.command):
            facts.append(_processor())
        return _digest(json.dumps(facts).encode())

    def _result(self, folder: Path, inputs: list[str]) -> Path:
        contents = " ".join(_digest(Path(name).read_bytes()) for name in inputs)
        return folder / f"{_digest(f'{self._key} {contents}'.encode())}-{self.output}"

    def find(self, folder: Path) -> Path | None:
        """The result, if it has been made from the files as they now are."""
        try:
            result = self._result(folder, json.loads((folder / f"{self._key}.json").read_bytes()))
        except (OSError, ValueError):
            return None
        return result if result.is_file() else None

    def run(self, folder: Path, scratch: Path, verbose: bool) -> Path:
        """Make the result, and put it in the cache."""
        own = Path(tempfile.mkdtemp(dir=scratch))
        made, rule, listing = own / "made", own / "rule", own / "listing"
        asking = ["-MD", "-MT", "made", "-MF", str(rule)] if self.inputs is None else []
        while True:
            start = _now_in(own)
            self._call([*self.command, *asking, "-o", str(made)], verbose)
            inputs = _prerequisites(os.fsdecode(rule.read_bytes())) if asking else self.inputs or []
            result, end = self._result(folder, inputs), _now_in(own)
            # A file that was saved meanwhile would put the old code under the new contents' name.
            if not any(start < os.stat(name).st_ctime_ns <= end for name in inputs):
                break
        listing.write_text(json.dumps(inputs), encoding="ascii")
        _publish(made, result)
        _publish(listing, folder / f"{self._key}.json")
        return result

    def _call(self, command: list[str], verbose: bool) -> None:
        if verbose:
            print(shlex.join(command), file=sys.stderr)
        ended = subprocess.run(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", check=False
        )
        if ended.returncode != 0:
            raise RuntimeError(
                f"Error building extension {self.title} (status {ended.returncode})"
                f"\n{shlex.join(command)}\n{ended.stdout}{_remark_on(ended.stdout)}".rstrip()
            )
        if verbose:
            print(ended.stdout, end="", file=sys.stderr)


def _remark_on(diagnostics: str) -> str:
    if not re.search(r"\b(?:ATen|c10|pybind11|torch)(?:/|::)|\bat::|\bAT_|\bTORCH_", diagnostics):
        return ""
    return "Wherry has only a part of PyTorch's C++ API. Its docs/extending.md says how to port."


def make(steps: list[Step], folder: Path, verbose: bool) -> list[Path]:
    """The results of steps that do not depend on each other."""
    found = [result for step in steps if (result := step.find(folder))]
    if len(found) == len(steps):
        return found
    jobs = os.environ.get("MAX_JOBS", "")
    count = max(int(jobs), 1) if jobs.isdecimal() else wherry.get_num_threads()
    with _building_in(folder) as scratch, ThreadPoolExecutor(count) as pool:
        # Another process may have made them while this one waited.
        return list(pool.map(lambda s: s.find(folder) or s.run(folder, scratch, verbose), steps))


def store_text(folder: Path, text: str, suffix: str) -> Path:
    """A file in the cache that holds the text."""
    data = text.encode()
    path = folder / f"inline-{_digest(data)}{suffix}"
    if not path.is_file():
        with _building_in(folder) as scratch:
            if not path.is_file():
                (scratch / "text").write_bytes(data)
                _publish(scratch / "text", path)
    return path
