"""A Griffe extension: gives each public name the definition that it has at run time.

Griffe reads source, where `fft = _core.fft_fft` is a variable and a computed `__all__` is empty.
The imported package says which function each name is, and `_core.pyi` has a native one's
signatures.
"""

import abc
import contextlib
import copy
import importlib
import inspect
import typing
from types import ModuleType

import griffe

from wherry import _core

NATIVE_NAMES = {id(value): name for name, value in vars(_core).items() if callable(value)}


def define_overloaded(scope: griffe.Module | griffe.Class) -> None:
    """Griffe waits for an implementation after the overloads, and a stub has none."""
    for name, overloads in scope.overloads.items():
        if overloads:
            scope.members[name] = copy.copy(overloads[0])
            scope.members[name].overloads = overloads


def in_source(value: object, package: griffe.Module) -> griffe.Object | None:
    if id(value) in NATIVE_NAMES:
        return package["_core"][NATIVE_NAMES[id(value)]]
    with contextlib.suppress(AttributeError, KeyError, griffe.AliasResolutionError):
        found = package.modules_collection[f"{value.__module__}.{value.__qualname__}"]
        found = found.final_target if found.is_alias else found
        if found.is_function or found.is_class:
            return found
    return None


def inspected(name: str, value: object) -> griffe.Object:
    """For a constant, or for what a factory has made."""
    is_ours = callable(value) or type(value).__module__.startswith("wherry")
    docstring = griffe.Docstring(inspect.getdoc(value) or "") if is_ours else None
    if inspect.isclass(value):
        return griffe.Class(name, docstring=docstring)
    if not inspect.isfunction(value):
        return griffe.Attribute(name, docstring=docstring)
    parameters = (
        griffe.Parameter(
            parameter.name,
            kind=griffe.ParameterKind[parameter.kind.name.lower()],
            default=None if parameter.default is parameter.empty else repr(parameter.default),
        )
        for parameter in inspect.signature(value).parameters.values()
    )
    return griffe.Function(name, parameters=griffe.Parameters(*parameters), docstring=docstring)


def flatten(entry: griffe.Class, cls: type, package: griffe.Module) -> None:
    """Give a class its constructor and what its private bases define, and name the public base."""
    members, entry.bases = {}, []
    for base in cls.__mro__[:-1]:
        is_private = base.__name__.startswith("_") or base is _core.LayerCall
        if not (base is cls or is_private or entry.bases or base in (typing.Generic, abc.ABC)):
            entry.bases = [griffe.ExprName(base.__name__, entry.parent)]
        if (source := in_source(base, package)) is not None:
            for name, member in source.members.items():
                if name == "__init__" or not entry.bases:
                    members.setdefault(name, member)
    entry.members = {}
    for name, member in members.items():
        # What has no docstring is an attribute, or overrides a method that has one.
        if not member.is_alias and (member.docstring or name in ("__init__", "forward")):
            entry.members[name] = copy.copy(member)
            entry.members[name].parent = entry


def definitions(module: griffe.Module, package: griffe.Module) -> dict[str, griffe.Object]:
    imported, members = importlib.import_module(module.path), {}
    for name in getattr(imported, "__all__", dir(imported)):
        if name.startswith("_") or isinstance(value := getattr(imported, name), ModuleType):
            continue
        member = members[name] = copy.copy(in_source(value, package) or inspected(name, value))
        member.name, member.parent, member.labels = name, module, set()
        if member.is_function and member.overloads:
            member.overloads = [copy.copy(overload) for overload in member.overloads]
            for overload in member.overloads:
                overload.name = name
        if member.is_class:
            flatten(member, value, package)
    return members


def public_modules(module: griffe.Module) -> list[griffe.Module]:
    inner = [member for member in module.members.values() if not member.is_alias]
    inner = [member for member in inner if member.is_module and not member.name.startswith("_")]
    return [module, *(found for member in inner for found in public_modules(member))]


class BoundNames(griffe.Extension):
    def on_package(self, *, pkg, **_):
        for scope in (pkg["_core"], *pkg["_core"].classes.values()):
            define_overloaded(scope)
        # Only in the stub does `Tensor` inherit the methods that are written in Python.
        tensor = pkg["_core.Tensor"]
        tensor.bases, tensor.members = [], tensor.members | pkg["_tensor.Methods"].members

        found = [(module, definitions(module, pkg)) for module in public_modules(pkg)]
        for module, members in found:
            module.members.update(members)
