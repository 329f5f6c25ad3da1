"""The custom ops that are loaded, as `wherry.ops.NAMESPACE.NAME`."""

from __future__ import annotations

import os
from collections import Counter
from types import SimpleNamespace
from typing import Any

from wherry import _core

__all__ = ["load_library", "loaded_libraries"]

loaded_libraries: set[str] = set()
"""The paths that `load_library` has loaded."""

_namespaces: dict[str, SimpleNamespace] = {}


def load_library(path: str | os.PathLike[str]) -> SimpleNamespace:
    """Load a library of custom ops for good, and give its ops by their names alone.

    Each op takes the place of any earlier one of its full name. A name that the library has in two
    namespaces is only in those. A library that was built against another release is refused.
    """
    path = os.path.realpath(path)
    ops = [(*name.split("::"), op) for name, op in _core.load_library(os.fsencode(path)).items()]
    loaded_libraries.add(path)
    for namespace, name, op in ops:
        setattr(_namespaces.setdefault(namespace, SimpleNamespace()), name, op)
    uses = Counter(name for _, name, _ in ops)
    return SimpleNamespace(**{name: op for _, name, op in ops if uses[name] == 1})


def __getattr__(namespace: str) -> Any:
    if namespace in _namespaces:
        return _namespaces[namespace]
    raise AttributeError(
        f"no custom op of the namespace {namespace!r} is loaded. Call wherry.ops.load_library, or "
        "import the package that has it. Wherry's own ops are functions, as in `wherry.add`."
    )


def __dir__() -> list[str]:
    return sorted({*__all__, *_namespaces})


def _find(full_name: str) -> Any:
    """How a custom op is unpickled, so stored files hold this name."""
    namespace, _, name = full_name.partition("::")
    return getattr(__getattr__(namespace), name)
