"""Where the compilers, Wherry's headers and its library are."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from pathlib import Path

import wherry


def _find_cuda_home() -> str | None:
    if named := os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH"):
        return named
    if nvcc := shutil.which("nvcc"):
        return str(Path(nvcc).resolve().parents[1])
    return "/usr/local/cuda" if os.path.isdir("/usr/local/cuda") else None


CUDA_HOME = _find_cuda_home()
"""The folder of the CUDA toolkit, or None."""


def toolkit() -> Path:
    """The CUDA toolkit. Raises if it has no nvcc."""
    home = _find_cuda_home()
    if home is None or not Path(home, "bin", "nvcc").is_file():
        where = f"there is none in {home}/bin" if home else "none was found"
        raise OSError(f"CUDA needs nvcc, and {where}. Set CUDA_HOME to a CUDA 13 toolkit.")
    return Path(home)


def get_cxx_compiler() -> str:
    """The C++ compiler's command: the variable CXX, or else "c++"."""
    return os.environ.get("CXX") or "c++"


def compiler() -> list[str]:
    """The same as words. Raises if there is no such program."""
    words = shlex.split(get_cxx_compiler())
    if not words or shutil.which(words[0]) is None:
        raise RuntimeError(
            f"custom ops need a C++20 compiler, and there is no {get_cxx_compiler()}. Install one, "
            "as with `apt install g++`, or name it in CXX."
        )
    return words


def _library_folder() -> Path:
    """That of the libwherry.so in this process, which in a checkout is the build's."""
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        if found := re.search(rb" (/.*)/libwherry\.so( \(deleted\))?$", line):
            return Path(os.fsdecode(found[1]))
    raise RuntimeError("libwherry.so is not among this process's libraries. Install Wherry again.")


def include_paths(device_type: str = "cpu", torch_include_dirs: bool = True) -> list[str]:
    """The folders of the headers that an extension needs. "cuda" adds the toolkit's."""
    package = Path(wherry.__file__).resolve().parent
    folders = [package / "include"]
    if not folders[0].is_dir():  # A checkout, whose build writes one header.
        folders = [package.parents[1] / "include", _library_folder() / "include"]
    folders = [*folders, folders[0] / "wherry" / "pytorch"] if torch_include_dirs else []
    if device_type == "cuda":
        folders.append(toolkit() / "include")
    return [str(folder) for folder in folders]


def library_paths(device_type: str = "cpu", torch_include_dirs: bool = True) -> list[str]:
    """The folders of the libraries that an extension needs. "cuda" adds the toolkit's."""
    folders = [_library_folder()] if torch_include_dirs else []
    if device_type == "cuda":
        folders.append(toolkit() / ("lib64" if (toolkit() / "lib64").is_dir() else "lib"))
    return [str(folder) for folder in folders]


def architecture_flags() -> list[str]:
    """nvcc's flags for TORCH_CUDA_ARCH_LIST, or else this machine's cards, or else any card."""
    names = os.environ.get("TORCH_CUDA_ARCH_LIST", "").replace(";", " ").split()
    if names in ([], ["native"]):
        cards = {wherry.cuda.get_device_capability(at) for at in range(wherry.cuda.device_count())}
        names = [f"{major}.{minor}" for major, minor in sorted(cards)] or ["8.0"]
        names[-1] += "+PTX"
    flags = []
    for name in names:
        if not (parts := re.fullmatch(r"(\d+)\.(\d[af]?)(\+PTX)?", name)):
            raise ValueError(f"TORCH_CUDA_ARCH_LIST has {name!r}, where 8.0 or 9.0+PTX is needed")
        number = parts[1] + parts[2]
        codes = ("sm", "compute") if parts[3] else ("sm",)
        flags += [f"-gencode=arch=compute_{number},code={code}_{number}" for code in codes]
    return flags
