"""Building custom ops with setuptools.

An extension `pkg._C` becomes the plain library `pkg/lib_C.so` and a module `pkg/_C.py` that loads
it. So it is checked against Wherry's release before it runs, and fits any version of Python.
"""

from __future__ import annotations

import os
import shutil
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wherry.utils.cpp_extension._recipe import Recipe, as_list

try:
    from setuptools import Extension
    from setuptools.command.build_ext import build_ext
except ModuleNotFoundError:  # A program may import these names, and use only `load`.

    class _WithoutSetuptools:
        def __init__(self, *args: Any, **kwargs: Any) -> None:
            raise ModuleNotFoundError("building a package needs setuptools: pip install setuptools")

    Extension = build_ext = _WithoutSetuptools

_MODULE = '''\
"""Custom ops for Wherry. This file was written by its BuildExtension."""

import os as _os

from wherry.ops import load_library as _load_library

globals().update(vars(_load_library(_os.path.join(_os.path.dirname(__file__), {library!r}))))
'''


class _Ops(Extension):
    with_cuda = False

    def recipe(self, command: Any) -> Recipe:
        """With the options of the `build_ext` command, such as `--define`, after its own."""
        given: Any = self.extra_compile_args
        flags = given if isinstance(given, dict) else {"cxx": given, "nvcc": given}
        defined = [*self.define_macros, *(command.define or ())]
        shared = [f"-D{name}" + (f"={to}" if to is not None else "") for name, to in defined]
        shared += [f"-U{name}" for name in (*self.undef_macros, *(command.undef or ()))]
        shared += ["-g"] if command.debug else []
        folders = [*self.library_dirs, *command.library_dirs]
        # setuptools adds Python's own, whose C++ runtime may be older than the compiler's.
        if command.library_dirs[-1:] == [sysconfig.get_config_var("LIBDIR")]:
            folders.pop()
        return Recipe(
            self.name.rpartition(".")[2],
            sources=as_list(self.sources),
            cflags=[*shared, *flags.get("cxx", ())],
            cuda_cflags=[*shared, *flags.get("nvcc", ())],
            ldflags=[
                *self.extra_objects,
                *as_list(command.link_objects),
                *(f"-L{folder}" for folder in folders),
                *(f"-Wl,-rpath,{path}" for path in (*self.runtime_library_dirs, *command.rpath)),
                *(f"-l{library}" for library in (*self.libraries, *command.libraries)),
                *self.extra_link_args,
            ],
            include_paths=as_list([*self.include_dirs, *command.include_dirs]),
            with_cuda=self.with_cuda,
        )


def CppExtension(name: str, sources: Sequence[str], *args: Any, **kwargs: Any) -> Extension:
    """A setuptools `Extension` of custom ops in C++, which `BuildExtension` builds."""
    return _Ops(name, as_list(sources), *args, **kwargs)


def CUDAExtension(name: str, sources: Sequence[str], *args: Any, **kwargs: Any) -> Extension:
    """The same with CUDA. `extra_compile_args` may be a dict with the keys "cxx" and "nvcc"."""
    extension = _Ops(name, as_list(sources), *args, **kwargs)
    extension.with_cuda = True
    return extension


class BuildExtension(build_ext):
    """The `build_ext` command for custom ops. It builds other extensions as usual."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        for option in "no_python_abi_suffix", "use_ninja":  # PyTorch's, which subclasses pass.
            kwargs.pop(option, None)
        super().__init__(*args, **kwargs)

    @classmethod
    def with_options(cls, **options: Any) -> type[BuildExtension]:
        """The same command. PyTorch's options choose ninja or a file's name, so none applies."""
        return cls

    def get_ext_filename(self, fullname: str) -> str:
        """For custom ops, the plain library."""
        if not isinstance(self.ext_map.get(fullname), _Ops):
            return super().get_ext_filename(fullname)
        *packages, last = fullname.split(".")
        return os.path.join(*packages, f"lib{last}.so")

    def build_extension(self, ext: Extension) -> None:
        """Build one extension, through a cache among setuptools' temporary files."""
        if not isinstance(ext, _Ops):
            super().build_extension(ext)
            return
        cache = Path(self.build_temp, ext.name).absolute()
        built = ext.recipe(self).build(cache, bool(self.verbose))
        library = Path(self.get_ext_fullpath(ext.name))
        library.parent.mkdir(parents=True, exist_ok=True)
        library.unlink(missing_ok=True)  # A process may have it mapped.
        shutil.copy(built, library)
        self._write_module(ext)

    def copy_extensions_to_source(self) -> None:
        """For a build in place, bring the modules too."""
        super().copy_extensions_to_source()
        for ext in self._ops():
            self._write_module(ext)

    def get_outputs(self) -> list[str]:
        """The files that the command makes."""
        return [*super().get_outputs(), *(str(self._module(ext)) for ext in self._ops())]

    def _ops(self) -> list[_Ops]:
        return [ext for ext in self.extensions if isinstance(ext, _Ops)]

    def _module(self, ext: _Ops) -> Path:
        return Path(self.get_ext_fullpath(ext.name)).with_name(f"{ext.name.rpartition('.')[2]}.py")

    def _write_module(self, ext: _Ops) -> None:
        module = self._module(ext)
        text = _MODULE.format(library=f"lib{module.stem}.so")
        if (
            module.exists()
            and module.read_bytes().partition(b"\n")[0] != text.split("\n")[0].encode()
        ):
            raise FileExistsError(f"the extension {ext.name} would replace {module}. Rename one.")
        module.write_text(text, encoding="utf-8")
