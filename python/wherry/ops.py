"""The custom ops that are loaded, as `wherry.ops.NAMESPACE.NAME`."""

# Any other name here would hide a user's namespace.
import collections as _collections
import os as _os
import types as _types
import typing as _typing

from wherry import _core

__all__ = ["load_library", "loaded_libraries"]

loaded_libraries: set[str] = set()
"""The paths that `load_library` has loaded."""

_namespaces: dict[str, _types.ModuleType] = {}


def load_library(path: str | _os.PathLike[str]) -> _types.SimpleNamespace:
    """Load a library of custom ops for good, and give its ops by their names alone.

    Each op takes the place of any earlier one of its full name. A name that the library has in two
    namespaces is only in those. A library that was built against another release is refused.
    """
    path = _os.path.realpath(path)
    ops = [(*name.split("::"), op) for name, op in _core.load_library(_os.fsencode(path)).items()]
    loaded_libraries.add(path)
    for namespace, name, op in ops:
        module = _namespaces.setdefault(namespace, _types.ModuleType(f"{__name__}.{namespace}"))
        setattr(module, name, op)
    uses = _collections.Counter(name for _, name, _ in ops)
    return _types.SimpleNamespace(**{name: op for _, name, op in ops if uses[name] == 1})


def __getattr__(namespace: str) -> _typing.Any:
    if namespace in _namespaces:
        return _namespaces[namespace]
    raise AttributeError(
        f"no custom op of the namespace {namespace!r} is loaded. Call wherry.ops.load_library, or "
        "import the package that has it. Wherry's own ops are functions, as in `wherry.add`."
    )


def __dir__() -> list[str]:
    return sorted({*__all__, *_namespaces})


def _find(full_name: str) -> _typing.Any:
    """How a custom op is unpickled, so stored files hold this name."""
    namespace, _, name = full_name.partition("::")
    return getattr(__getattr__(namespace), name)
