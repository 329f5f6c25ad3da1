"""Building custom ops from C++ and CUDA, under PyTorch's names. See docs/extending.md."""

from __future__ import annotations

import importlib
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import wherry.ops
from wherry.utils.cpp_extension._cache import store_text
from wherry.utils.cpp_extension._recipe import Recipe, as_list
from wherry.utils.cpp_extension._toolchain import (
    CUDA_HOME,
    get_cxx_compiler,
    include_paths,
    library_paths,
)

__all__ = [
    "CUDA_HOME",
    "ROCM_HOME",
    "BuildExtension",
    "CUDAExtension",
    "CppExtension",
    "get_cxx_compiler",
    "get_default_build_root",
    "include_paths",
    "library_paths",
    "load",
    "load_inline",
]

ROCM_HOME: str | None = None
"""Always None, as in a PyTorch that was built without ROCm."""

_Path = str | os.PathLike[str]


def get_default_build_root() -> str:
    """The cache of built extensions, unless WHERRY_EXTENSIONS_DIR names another."""
    cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return os.path.join(cache, "wherry", "extensions")


def _folder_for(name: str, build_directory: _Path | None) -> Path:
    if not (name.isidentifier() and name.isascii()):
        raise ValueError(f"the name of an extension must be an identifier, and {name!r} is not")
    if build_directory is not None:
        return Path(build_directory).absolute()
    named = os.environ.get("WHERRY_EXTENSIONS_DIR") or os.environ.get("TORCH_EXTENSIONS_DIR")
    return Path(named or get_default_build_root(), name).absolute()


def load(
    name: str,
    sources: _Path | Sequence[_Path],
    extra_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_sycl_cflags: Sequence[str] | None = None,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[_Path] | None = None,
    build_directory: _Path | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    is_standalone: bool = False,
    keep_intermediates: bool = True,
) -> Any:
    """Compile C++ and CUDA files, unless the cache has the result, and load their custom ops.

    Gives a module whose attributes are the ops. Without `is_python_module` it gives the library's
    path, and the ops are in `wherry.ops` alone. With `is_standalone` it builds a program, and gives
    its path. Object files are always kept, so that a change compiles only what it touches.
    """
    if with_sycl or extra_sycl_cflags:
        raise NotImplementedError("Wherry cannot build SYCL. For another device, see its plug-ins.")
    if is_standalone and is_python_module:
        raise ValueError("is_standalone builds a program, so it needs is_python_module=False")
    folder = _folder_for(name, build_directory)
    recipe = Recipe(
        name,
        sources=as_list(sources),
        cflags=_words(extra_cflags),
        cuda_cflags=_words(extra_cuda_cflags),
        ldflags=_words(extra_ldflags),
        include_paths=as_list(extra_include_paths),
        with_cuda=bool(with_cuda),
        is_program=is_standalone,
    )
    path = str(recipe.build(folder, verbose))
    if is_standalone:
        return path
    ops = wherry.ops.load_library(path)
    if not is_python_module:
        return path
    module = ModuleType(name)
    vars(module).update(vars(ops), __file__=path)
    return module


def _words(flags: Sequence[str] | None) -> list[str]:
    """PyTorch gives flags to a shell, so one string may hold several, or quotes."""
    return [word for flag in as_list(flags) for word in shlex.split(flag)]


def load_inline(
    name: str,
    cpp_sources: str | Sequence[str],
    cuda_sources: str | Sequence[str] | None = None,
    sycl_sources: str | Sequence[str] | None = None,
    functions: str | Sequence[str] | Mapping[str, str] | None = None,
    extra_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_sycl_cflags: Sequence[str] | None = None,
    extra_ldflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[_Path] | None = None,
    build_directory: _Path | None = None,
    verbose: bool = False,
    with_cuda: bool | None = None,
    with_sycl: bool | None = None,
    is_python_module: bool = True,
    with_pytorch_error_handling: bool = True,
    keep_intermediates: bool = True,
    use_pch: bool = False,
    no_implicit_headers: bool = False,
) -> Any:
    """As `load`, for source that is given as text.

    Unless `no_implicit_headers`, the text follows `<torch/extension.h>`, which has all of Wherry's
    API. Each of `functions`, which may map to docstrings, becomes an op in the namespace `name`.
    Errors always become exceptions, and no header is precompiled.
    """
    folder = _folder_for(name, build_directory)
    header = [] if no_implicit_headers else ["#include <torch/extension.h>"]
    texts = {".cc": as_list(cpp_sources), ".cu": as_list(cuda_sources)}
    if functions is not None:
        docs = functions if isinstance(functions, Mapping) else {f: f for f in as_list(functions)}
        quoted = {each: json.dumps(doc, ensure_ascii=False) for each, doc in docs.items()}
        lines = [f'  m.def("{each}", {each}, {doc});' for each, doc in quoted.items()]
        texts[".cc"] += ["PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {", *lines, "}"]
    sources = [
        store_text(folder, "\n".join([*header, *parts, ""]), suffix)
        for suffix, parts in texts.items()
        if any(parts)
    ]
    return load(
        name,
        sources,
        extra_cflags,
        extra_cuda_cflags,
        extra_sycl_cflags,
        extra_ldflags,
        extra_include_paths,
        folder,
        verbose,
        with_cuda,
        with_sycl or bool(sycl_sources),
        is_python_module,
    )


if TYPE_CHECKING:
    from wherry.utils.cpp_extension._packages import BuildExtension, CppExtension, CUDAExtension
else:

    def __getattr__(name: str) -> object:
        """Import setuptools only for those who build a package."""
        if name in __all__:
            return getattr(importlib.import_module(f"{__name__}._packages"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
