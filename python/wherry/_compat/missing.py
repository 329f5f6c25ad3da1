"""Errors that tell a part of PyTorch which Wherry lacks from a slip of the pen.

`lacking.txt`, which `scripts/write_coverage.py` writes, has the names. Each error keeps the type
that Python would give it, so `hasattr` and `except ImportError` work.
"""

from __future__ import annotations

import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterable
from types import FrameType, ModuleType
from typing import Any, NoReturn, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])

_NOT_COMPILED = "Here `compile` and `jit.script` return the layer itself"
_REMEDIES = {
    "_orig_mod": f"{_NOT_COMPILED}, so write getattr(model, '_orig_mod', model)",
    "save": f"{_NOT_COMPILED}, which `torch.save` can store. "
    "To serve it without its code, see docs/deployment.md",
}

# Programs name these on paths that they never take here, in tables, or in `isinstance`.
_MENTIONABLE = {
    "wherry": """SymBool SymFloat SymInt complex32 float8_e4m3fn float8_e4m3fnuz float8_e5m2
        float8_e5m2fnuz qint32 qint8 quint8 uint16 uint32 uint64""",
    "wherry.cuda": "CUDAGraph",
    "wherry.fx": "GraphModule Proxy",
    "wherry.nn": "CrossMapLRN2d FractionalMaxPool2d FractionalMaxPool3d",
    "wherry.optim": "SparseAdam",
}
# Programs list what a flag may choose from these.
_CATALOGUES = "wherry.vision.datasets", "wherry.vision.models"


@functools.cache
def _listing() -> str:
    with open(os.path.join(os.path.dirname(__file__), "lacking.txt"), encoding="utf-8") as file:
        return file.read()


@functools.cache
def lacking(owner: str) -> frozenset[str]:
    """The names that are missing from "wherry.nn" or "Tensor", or the keywords from "sum()"."""
    return frozenset(_listing().partition(f"\n[{owner}]\n")[2].partition("\n[")[0].split())


def _message(subject: str, remedy: str | None = None) -> str:
    parts = f"PyTorch has {subject}, but Wherry does not", remedy, "See Wherry's docs/pytorch.md"
    return ". ".join(filter(None, parts))


def _in_pytorch(name: str) -> str:
    return name.replace("wherry.vision", "torchvision", 1).replace("wherry", "torch", 1)


def internal(path: str) -> AttributeError:
    """The error for a name in one of PyTorch's private modules, of which there is no list."""
    return AttributeError(
        f"Wherry lacks torch.{path}, which is private to PyTorch. See Wherry's docs/pytorch.md"
    )


class _StandIn(type):
    """The type of a class that has no instances, and that explains itself when it is called."""

    def __call__(cls, *args: Any, **keywords: Any) -> NoReturn:
        raise NotImplementedError(_message(cls.__name__))

    def __repr__(cls) -> str:
        return f"<{_message(cls.__name__)}>"

    def __getattr__(cls, name: str) -> Any:
        if not name.isupper():  # A constant such as `ReduceOp.SUM` may be a default argument.
            raise AttributeError(_message(f"{cls.__name__}.{name}"))
        return _stand_in(f"{cls.__name__}.{name}")


@functools.cache
def _stand_in(subject: str) -> type:
    return _StandIn(subject, (), {})


def refuse_stand_ins(values: Iterable[object]) -> None:
    """For an op that no form fits: raise, if an argument is a name that only PyTorch has."""
    for value in values:
        if isinstance(value, _StandIn):
            raise NotImplementedError(_message(value.__name__))


def _is_mentionable(owner: str, name: str) -> bool:
    return owner in _CATALOGUES or name in _MENTIONABLE.get(owner, "").split()


def _instruction(frame: FrameType) -> str:
    import opcode  # Only an error needs it.

    return opcode.opname[frame.f_code.co_code[frame.f_lasti]]


def explain_module(module: ModuleType) -> None:
    """Make a module import its submodules on first use, and explain the names that it lacks."""
    owner, fallback = module.__name__, vars(module).get("__getattr__")

    def __getattr__(name: str) -> object:
        if fallback is not None:
            try:
                return fallback(name)
            except AttributeError as error:
                if f"attribute {name!r}" not in str(error):
                    raise
        if _has_submodule(module, name):
            return importlib.import_module(f"{owner}.{name}")
        if name not in lacking(owner):
            raise AttributeError(f"module {owner!r} has no attribute {name!r}")
        if name == "__path__":  # PyTorch's is a package, so imports below it must reach a finder.
            return []
        subject, instruction = _in_pytorch(f"{owner}.{name}"), _instruction(sys._getframe(1))
        # `hasattr` and `getattr` are calls, so a program that asks first is still told the truth.
        if instruction.startswith(("IMPORT_FROM", "LOAD_")) and _is_mentionable(owner, name):
            return _stand_in(subject)
        # `from module import name` would swap an AttributeError for a message of Python's own.
        raise (ImportError if instruction == "IMPORT_FROM" else AttributeError)(_message(subject))

    vars(module)["__getattr__"] = __getattr__


@functools.cache
def _has_submodule(package: ModuleType, name: str) -> bool:
    if not name.isidentifier() or name.startswith("__"):
        return False
    places = (os.path.join(folder, name) for folder in vars(package).get("__path__", ()))
    return any(os.path.isfile(at + end) for at in places for end in (".py", "/__init__.py"))


def refuse_import(name: str) -> None:
    """For a finder that has found nothing: raise, if PyTorch has the module.

    `importlib.util.find_spec` asks finders too, and must get None.
    """
    package, _, last = name.rpartition(".")
    is_import = sys._getframe(3).f_code.co_name == "_find_and_load_unlocked"
    if is_import and last in lacking(package):
        # `from package import last` goes on to the attribute if the error has the module's name.
        known_as = name if _is_mentionable(package, last) else None
        raise ModuleNotFoundError(_message(_in_pytorch(name)), name=known_as)


class _Absent:
    """Holds a name's place in a class. A `__getattr__` would slow every attribute that is there."""

    def __init__(self, home: type, name: str) -> None:
        self._home, self._name = home, name

    def __get__(self, instance: object, owner: type) -> Any:
        mixed_in: Any = super(self._home, owner if instance is None else instance)
        if hasattr(mixed_in, self._name):
            return getattr(mixed_in, self._name)
        subject = f"{self._home.__name__.replace('Layer', 'Module')}.{self._name}"
        raise AttributeError(_message(subject, _REMEDIES.get(self._name)))


def explain_class(cls: type) -> None:
    """Make `Tensor` or `Layer` explain the attributes that it lacks."""
    for name in lacking(cls.__name__):
        if not hasattr(cls, name):
            setattr(cls, name, _Absent(cls, name))
    listed = cls.__dir__

    def __dir__(self: object) -> list[str]:
        absent = {name for name in lacking(cls.__name__) if not hasattr(self, name)}
        return [name for name in listed(self) if name not in absent]  # type: ignore[call-arg]

    cls.__dir__ = __dir__  # type: ignore[method-assign,assignment]


def explain_keywords(function: str, keywords: Iterable[str]) -> str:
    """What an op adds to its TypeError if one of a call's keywords is PyTorch's alone."""
    known = [keyword for keyword in keywords if keyword in lacking(f"{function}()")]
    return "\n" + _message(f"the argument {known[0]!r} of {function}") if known else ""


def explains_keywords(function: _Function) -> _Function:
    """Give a Python function or an `__init__` the remark of `explain_keywords`."""
    name = function.__qualname__.removesuffix(".__init__").rpartition(".")[2]

    @functools.wraps(function)
    def call(*args: Any, **keywords: Any) -> Any:
        try:
            return function(*args, **keywords)
        except TypeError as error:
            if remark := explain_keywords(name, keywords):
                error.args = (f"{error}{remark}",)
            raise

    return cast(_Function, call)
