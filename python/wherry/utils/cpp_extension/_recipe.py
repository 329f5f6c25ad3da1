"""The commands that turn an extension's sources into a library."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from wherry.utils.cpp_extension import _toolchain
from wherry.utils.cpp_extension._cache import Step, make

_SUFFIXES = ".c++", ".cc", ".cpp", ".cu", ".cxx"
_OLD_STANDARD = re.compile(r"--?std=(c|gnu)\+\+(11|14|17)")
_ARCHITECTURE = ("-arch", "-gencode", "--gpu-architecture", "--generate-code")
# Two builds of one source may be loaded together, and must not share their inline variables.
_LIBRARY_FLAGS = "-fPIC", "-fvisibility=hidden"


def as_list(items: str | os.PathLike[str] | Iterable[str | os.PathLike[str]] | None) -> list[str]:
    """One string or path, several, or none."""
    if isinstance(items, (str, os.PathLike)):
        return [os.fspath(items)]
    return [os.fspath(item) for item in items or ()]


def _in_cxx20(flags: list[str]) -> list[str]:
    """Extensions for PyTorch often ask for C++17, in which Wherry's headers do not compile."""
    return ["-std=c++20", *(flag for flag in flags if not _OLD_STANDARD.fullmatch(flag))]


@dataclass
class Recipe:
    """What to build. Each flag is one word."""

    name: str
    sources: list[str]
    cflags: list[str]
    cuda_cflags: list[str]
    ldflags: list[str]
    include_paths: list[str]
    with_cuda: bool = False
    is_program: bool = False

    def build(self, folder: Path, verbose: bool) -> Path:
        """Make whatever the cache in `folder` lacks, and give the finished file."""
        if not self.sources:
            raise ValueError(f"the extension {self.name} has no source")
        sources = dict.fromkeys(Path(source).absolute() for source in self.sources)
        objects = make([self._compiling(source) for source in sources], folder, verbose)
        return make([self._linking(objects)], folder, verbose)[0]

    @property
    def _device_type(self) -> str:
        has_cuda = self.with_cuda or any(source.endswith(".cu") for source in self.sources)
        return "cuda" if has_cuda else "cpu"

    def _compiling(self, source: Path) -> Step:
        if source.suffix not in _SUFFIXES:
            raise ValueError(f"the source {source} ends in none of {' '.join(_SUFFIXES)}")
        if not source.is_file():
            raise FileNotFoundError(f"the source {source} does not exist")
        folders = *self.include_paths, *_toolchain.include_paths(self._device_type)
        shared = ["-O2", f"-DTORCH_EXTENSION_NAME={self.name}"]
        shared += [f"-I{os.path.abspath(folder)}" for folder in folders]
        compiler = _toolchain.compiler()
        if source.suffix == ".cu":
            nvcc = [str(_toolchain.toolkit() / "bin" / "nvcc")]
            tools, flags = [nvcc, compiler], self._nvcc_flags(compiler[-1])
        else:
            tools, flags = [compiler], [*_LIBRARY_FLAGS, *self.cflags]
        command = [*tools[0], *shared, *_in_cxx20(flags), "-c", str(source)]
        return Step(f"'{self.name}': compiling {source.name}", command, tools, f"{source.stem}.o")

    def _nvcc_flags(self, host_compiler: str) -> list[str]:
        flags = ["--expt-relaxed-constexpr", *(f"-Xcompiler={flag}" for flag in _LIBRARY_FLAGS)]
        if not any(flag.startswith(("-ccbin", "--compiler-bindir")) for flag in self.cuda_cflags):
            flags += ["-ccbin", host_compiler]
        if not any(flag.startswith(_ARCHITECTURE) for flag in self.cuda_cflags):
            flags += _toolchain.architecture_flags()
        return flags + self.cuda_cflags

    def _linking(self, objects: list[Path]) -> Step:
        compiler, folders = _toolchain.compiler(), _toolchain.library_paths(self._device_type)
        command = [*compiler, *map(str, objects), *self.ldflags]
        command += [*(f"-L{folder}" for folder in folders), "-lwherry"]
        if self._device_type == "cuda":
            command += ["-lcudart_static", "-ldl", "-lrt", "-pthread"]
        if self.is_program:
            command += ["-Xlinker", f"-rpath={folders[0]}"]
            command += ["-Xlinker", f"-rpath-link={folders[0]}/wherry"]
        else:
            # It has no search path: whoever loads it has loaded libwherry.so, wherever that is.
            command += ["-shared", "-Wl,--no-undefined"]
        return Step(
            f"'{self.name}': linking",
            command,
            [compiler],
            self.name if self.is_program else f"{self.name}.so",
            inputs=[word for word in self.ldflags if os.path.isfile(word)],
        )
