"""Run clang-tidy on the C++ sources, skipping those whose content has passed before."""

import argparse
import functools
import hashlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'^#include ["<](.+?)[">]', re.MULTILINE)
# For what the build does not compile: the examples and the benchmarks.
DEFAULT_FLAGS = ["-std=c++20", f"-I{ROOT}", f"-I{ROOT}/include", f"-I{ROOT}/include/wherry/pytorch"]
# One needs libtorch's headers, and the other launches with <<<>>>, which the emulator cannot.
EXCLUDED = ":!benchmarks/libtorch", ":!tests/extensions/for_pytorch.cu"
# Version 22 skips the system's headers, and so takes less than half the time of older ones.
TIDY = shutil.which("clang-tidy-22") or "clang-tidy"


def output_of(*command: str) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout


def all_sources() -> list[Path]:
    """Kernels are checked as the emulator compiles them, since clang-tidy cannot parse CUDA 13."""
    names = output_of("git", "ls-files", "-co", "--exclude-standard", "*.cc", "*.cu", *EXCLUDED)
    return [ROOT / name for name in names.splitlines() if (ROOT / name).exists()]


def flags_by_source(build: Path) -> dict[Path, list[str]]:
    """Vector code is compiled once for each target, and is checked for the last and widest."""
    flags = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        if "wherry_cuda.dir" in entry["command"]:
            continue
        flags[Path(entry["file"]).resolve()] = words[1 : words.index("-o")]
    return flags


@functools.cache
def direct_includes(file: Path) -> list[Path]:
    names = INCLUDE.findall(file.read_text(encoding="utf-8"))
    folders = file.parent, ROOT, ROOT / "include"
    return [folder / name for name in names for folder in folders if (folder / name).is_file()]


def with_includes(source: Path) -> list[Path]:
    files = [source]
    for file in files:
        files += [header for header in direct_includes(file) if header not in files]
    return files


def fingerprint(source: Path, flags: list[str], version: str) -> str:
    """All that the verdict depends on, less the place of the checkout and of system headers."""
    portable = [flag for flag in flags if not flag.startswith(("-I", "/"))]
    digest = hashlib.sha256(shlex.join([version, *portable]).encode())
    settings = [ROOT / folder / ".clang-tidy" for folder in source.relative_to(ROOT).parents]
    for file in [*filter(Path.exists, settings), *with_includes(source)]:
        digest.update(hashlib.sha256(file.read_bytes()).digest())
    return digest.hexdigest()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, help="by default, all of them")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/wherry/tidy")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    known_flags = flags_by_source(options.build)
    default_flags = [*DEFAULT_FLAGS, f"-I{options.build.resolve()}/include"]
    version = output_of(TIDY, "--version").splitlines()[0]

    def passes(source: Path) -> bool:
        flags = known_flags.get(source, default_flags)
        verdict = options.cache / fingerprint(source, flags, version)
        if verdict.exists():
            return True
        command = [TIDY, "--quiet", source, "--", *flags, "-Wno-unknown-warning-option"]
        run = subprocess.run(command, check=False, capture_output=True, text=True)
        if run.returncode == 0:
            verdict.touch()
        else:
            print(run.stdout or run.stderr, end="", flush=True)
        return run.returncode == 0

    sources = [source.resolve() for source in options.sources] or all_sources()
    with ThreadPoolExecutor(options.jobs) as pool:
        failures = list(pool.map(passes, sources)).count(False)
    print(f"clang-tidy: findings in {failures} of {len(sources)} files")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
