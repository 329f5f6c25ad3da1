"""Keep the list of public Python names: public_names.py [--check] [--list FILE].

It adds to the list what is public and not yet there, and never removes or changes a line. With
`--check` it only tells. Either way it exits with 1 if a listed line no longer holds. The lines are:

    wherry.pi                           a name
    wherry.sum(input, dim=None)         a way to call it; `...` is a default that is not pinned
    wherry.nn.Linear < wherry.nn.Layer  a class is that one or derives from it, with all its members
    $ wherry report(runs, /)            a command, with what it requires
    $ wherry demo --steps VALUE         a flag, or one of its choices

A class that users only get as a result, as from `summary`, has its members under its private path.
"""

import argparse
import ast
import contextlib
import enum
import importlib
import inspect
import pkgutil
import re
import sys
import warnings
from collections.abc import Iterator
from inspect import Parameter
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any
from unittest import mock

import wherry
from wherry import _command

LIST = Path(__file__).resolve().parent.parent / "tests" / "compatibility" / "public_names.txt"
# Other special names are Python's own business, and differ from one version to the next.
OPERATORS = re.compile(
    r"__([ri]?(add|sub|mul|truediv|floordiv|mod|pow|matmul|and|or|xor|lshift|rshift)|neg|pos|abs"
    r"|invert|lt|le|gt|ge|call|[gs]etitem|delitem|len|iter|next|reversed|contains|enter|exit|bool"
    r"|int|float|complex|index|array|dlpack|dlpack_device|cuda_array_interface|version)__"
)


def is_public(name: str) -> bool:
    return not name.startswith("_") or OPERATORS.fullmatch(name) is not None


def is_ours(value: object) -> bool:
    return str(getattr(value, "__module__", "")).partition(".")[0] == "wherry"


def stand_in_for_einops() -> None:
    """One module derives from its classes. Whether it is installed must make no difference."""
    for name in "einops", "einops.layers", "einops.layers._einmix":
        module = sys.modules[name] = ModuleType(name)
        for mixin in "RearrangeMixin", "ReduceMixin", "_EinmixMixin":
            setattr(module, mixin, type(mixin, (), {"__init__": object.__init__}))


def modules_from(module: ModuleType) -> Iterator[ModuleType]:
    yield module
    for found in pkgutil.iter_modules(vars(module).get("__path__", [])):
        if is_public(found.name):
            yield from modules_from(importlib.import_module(f"{module.__name__}.{found.name}"))


def names_in(module: ModuleType) -> set[str]:
    """As for a type checker, an import is public only as `x as x`, by `*`, or through `__all__`."""
    exported, imported = set(vars(module).get("__all__", ())), set()
    statements: list[ast.AST] = [ast.parse(inspect.getsource(module) or "")]
    for node in statements:
        if isinstance(node, ast.alias):
            name = node.asname or node.name.partition(".")[0]
            (exported if node.asname == node.name else imported).add(name)
        elif isinstance(node, ast.AnnAssign) and isinstance(node.target, ast.Name):
            exported.add(node.target.id)
        elif not isinstance(node, (ast.FunctionDef, ast.ClassDef, ast.expr)):
            statements += ast.iter_child_nodes(node)
    names = exported | (set(dir(module)) - imported)
    return {name for name in names if is_public(name) and hasattr(module, name)}


def members_of(cls: type, described: set[type]) -> set[str]:
    """Those that it does not merely inherit from a class that is `described` in its own right."""
    covered = {each for base in cls.__mro__[1:] if base in described for each in base.__mro__}
    owners = [owner for owner in cls.__mro__ if is_ours(owner) and owner not in covered]
    names = {name for owner in owners for name in vars(owner)}
    names |= set(cls.__members__) if isinstance(cls, enum.EnumMeta) else set()
    return {name for name in names if is_public(name) and hasattr(cls, name)}


def fields_of(cls: type) -> dict[str, Any]:
    return {name: kind for name, kind in inspect.get_annotations(cls).items() if is_public(name)}


def classes_given_by(value: Any) -> Iterator[type]:
    """Those that the annotations name: of a function's result, or of a class's members."""
    if isinstance(value, type):
        for name, member in vars(value).items():
            if is_public(name) and not isinstance(member, type):
                yield from classes_given_by(getattr(member, "fget", member))
        texts = list(fields_of(value).values())
    elif isinstance(value, FunctionType):
        texts = [value.__annotations__.get("return")]
    else:
        return
    for name in re.findall(r"\b[A-Z]\w*", str(texts)):
        found = vars(sys.modules[value.__module__]).get(name)
        if isinstance(found, type) and is_ours(found):
            yield found


def unnamed_results(values: list[Any]) -> set[type]:
    """The classes that public functions and classes lead to, and that no public module has."""
    named = {value for value in values if isinstance(value, type)}
    found: set[type] = set()
    pending = list(values)
    while pending:
        new = set(classes_given_by(pending.pop())) - named - found
        found |= new
        pending += new
    return found


def default_text(value: object) -> str:
    if type(value) in (tuple, list):
        is_plain = all(default_text(item) != "..." for item in value)  # type: ignore[attr-defined]
        return repr(value) if is_plain else "..."
    if isinstance(value, enum.Enum):
        return f"{type(value).__name__}.{value.name}"
    is_plain = type(value) in (
        type(None),
        bool,
        int,
        float,
        str,
        wherry.dtype,
        wherry.memory_format,
    )
    return repr(value) if is_plain else "..."


class Text(str):
    """A default, as it is written."""

    __repr__ = str.__str__  # type: ignore[assignment]


def parsed(parameters: str) -> list[Parameter]:
    """From source such as "(a: int, /, b=1)". Annotations are dropped."""
    found = ast.parse(f"def f{parameters}: ...").body[0].args  # type: ignore[attr-defined]
    result: list[Parameter] = []

    def add(argument: ast.arg | None, kind: Any, default: ast.expr | None = None) -> None:
        if argument is not None:
            text = Parameter.empty if default is None else Text(ast.unparse(default))
            result.append(Parameter(argument.arg, kind, default=text))

    positional = [*found.posonlyargs, *found.args]
    for argument, default in zip(
        positional, ([None] * len(positional) + found.defaults)[-len(positional) :]
    ):
        is_unnamed = argument in found.posonlyargs
        add(
            argument,
            Parameter.POSITIONAL_ONLY if is_unnamed else Parameter.POSITIONAL_OR_KEYWORD,
            default,
        )
    add(found.vararg, Parameter.VAR_POSITIONAL)
    for argument, default in zip(found.kwonlyargs, found.kw_defaults):
        add(argument, Parameter.KEYWORD_ONLY, default)
    add(found.kwarg, Parameter.VAR_KEYWORD)
    return result


def forms_of(function: Any) -> list[list[Parameter]]:
    """The parameters of each overload. CPython's own slots and tables tell none."""
    if hasattr(function, "_forms"):
        return [parsed(f"({parameters})") for _, parameters, _ in function._forms]
    if type(function).__name__ in ("builtin_function_or_method", "instancemethod"):
        found = re.findall(r"^(?:\d+\. )?\w+(\(.*\)) -> ", function.__doc__ or "", re.MULTILINE)
        # pybind11 shows a type that it knows nothing of as C++, and some defaults in brackets.
        plain = (re.sub(r"\w+(::\w+)+(<.*?>)?|<.*?>", "...", form) for form in found)
        return [parsed(form) for form in plain]
    if not isinstance(inspect.unwrap(function), FunctionType) and not inspect.ismethod(function):
        return []
    return [
        [
            Parameter(each.name, each.kind)
            if each.default is each.empty
            else Parameter(each.name, each.kind, default=Text(default_text(each.default)))
            for each in inspect.signature(function).parameters.values()
        ]
    ]


def without_self(forms: list[list[Parameter]]) -> list[list[Parameter]]:
    return [
        form[1:] if form and form[0].kind != Parameter.VAR_POSITIONAL else form for form in forms
    ]


def forms_at(owner: Any, name: str) -> list[list[Parameter]]:
    """The ways to call a module's function, a class, or a method of an instance."""
    value = getattr(owner, name)
    if isinstance(value, enum.EnumMeta) or not callable(value):
        return []
    if isinstance(value, type):
        home = next(cls for cls in value.__mro__ if {"__init__", "__new__"} & set(vars(cls)))
        maker = getattr(home, "__init__" if "__init__" in vars(home) else "__new__")
        is_written_here = is_ours(home) and getattr(maker, "__module__", "") != "typing"
        return without_self(forms_of(maker)) if is_written_here else []
    stored = inspect.getattr_static(owner, name) if isinstance(owner, type) else None
    takes_self = hasattr(stored, "__get__") and not isinstance(stored, (staticmethod, classmethod))
    return without_self(forms_of(value)) if takes_self else forms_of(value)


def lines_for(path: str, owner: Any, name: str) -> list[str]:
    return [f"{path}{inspect.Signature(form)}" for form in forms_at(owner, name)] or [path]


def python_lines() -> Iterator[str]:
    paths: dict[type, list[str]] = {}
    values = []
    for module in list(modules_from(wherry)):
        yield module.__name__
        for name in names_in(module):
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            yield from lines_for(path, module, name)
            values += [value] * is_ours(value)
            if isinstance(value, type) and is_ours(value):
                paths.setdefault(value, []).append(path)
    homes = {
        cls: min(found, key=lambda path: (path.count("."), path)) for cls, found in paths.items()
    }
    for cls, home in homes.items():
        yield from (f"{path} < {home}" for path in paths[cls] if path != home)
        bases = [base for base in cls.__mro__[1:] if base in homes]
        nearest = (base for base in bases if not any(base in other.__mro__[1:] for other in bases))
        yield from (f"{home} < {homes[base]}" for base in nearest)
        if issubclass(cls, BaseException):
            caught_as = next(base for base in cls.__mro__ if base.__module__ == "builtins")
            yield f"{home} < builtins.{caught_as.__name__}"
        for name in members_of(cls, set(homes)):
            yield from lines_for(f"{home}.{name}", cls, name)
    for cls in unnamed_results(values):
        home = f"{cls.__module__}.{cls.__qualname__}"
        yield from (f"{home}.{name}" for name in fields_of(cls))
        for name in members_of(cls, set(homes)):
            yield from lines_for(f"{home}.{name}", cls, name)


def parser_for(subcommand: str) -> argparse.ArgumentParser:
    """The command builds only the part of its parser that the command line needs."""
    with (
        mock.patch.object(
            argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit
        ) as parse,
        contextlib.suppress(SystemExit),
    ):
        _command._run([subcommand])
    return parse.call_args.args[0]


def lines_of_parser(command: str, parser: argparse.ArgumentParser, only: str = "") -> Iterator[str]:
    positional, required = [], []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name in [only] if only else action.choices:
                yield from lines_of_parser(f"{command} {name}", action.choices[name])
        elif not action.option_strings:
            is_optional = action.nargs in ("?", "*", "...")
            positional.append(action.dest.lower() + "=..." * is_optional)
            yield from (f"{command} {choice}" for choice in action.choices or ())
        else:
            required += [action.dest] * action.required
            values = [""] if action.nargs == 0 else [f" {v}" for v in action.choices or ["VALUE"]]
            yield from (f"{command} {flag}{v}" for flag in action.option_strings for v in values)
    marked = [*positional, *["/"] * bool(positional), *["*"] * bool(required), *required]
    yield f"{command}({', '.join(marked)})"


def command_lines() -> Iterator[str]:
    for name in "run", "doctor", *_command.SUBCOMMANDS:
        yield from lines_of_parser("$ wherry", parser_for(name), only=name)


def accepts_all_calls_of(new: list[Parameter], old: list[Parameter]) -> bool:
    """Whether every call that fitted `old` fits `new`, and means the same."""

    def of_kinds(form: list[Parameter], *kinds: Any) -> list[Parameter]:
        return [each for each in form if each.kind in kinds]

    placed = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
    named = Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY
    variadic = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
    old_places, new_places = of_kinds(old, *placed), of_kinds(new, *placed)
    if any(of_kinds(old, kind) and not of_kinds(new, kind) for kind in variadic):
        return False
    if of_kinds(old, Parameter.VAR_POSITIONAL) and len(new_places) != len(old_places):
        return False
    by_name = {each.name: each for each in of_kinds(new, *named)}
    successors = dict(zip((each.name for each in old_places), new_places))
    successors |= {
        each.name: by_name[each.name]
        for each in of_kinds(old, Parameter.KEYWORD_ONLY)
        if each.name in by_name
    }
    for before in of_kinds(old, *placed, *named):
        after = successors.get(before.name)
        if after is None or (before.kind in named and by_name.get(before.name) is not after):
            return False
        if before.default is not before.empty and (
            after.default is after.empty or before.default not in (after.default, "...")
        ):
            return False
    added = (each for each in of_kinds(new, *placed, *named) if each not in successors.values())
    return all(each.default is not each.empty for each in added)


def owner_of(path: str) -> tuple[Any, str]:
    """What holds the last name of a path. A function may hide the module of the same name."""
    first, *middle, last = path.split(".")
    owner = sys.modules[first]
    for name in middle:
        is_module = isinstance(owner, ModuleType) and f"{owner.__name__}.{name}" in sys.modules
        owner = sys.modules[f"{owner.__name__}.{name}"] if is_module else getattr(owner, name)
    return owner, last


def breach_of(line: str, present: set[str]) -> str | None:
    """What has become of a listed line, unless it still holds."""
    path, bracket, rest = line.partition("(")
    try:
        if line in present:
            return None
        if line.startswith("$"):
            forms = [parsed(now[len(path) :]) for now in present if now.startswith(path + "(")]
            if not forms:
                return "is gone"
        elif " < " in line:
            cls, base = (getattr(*owner_of(side)) for side in line.split(" < "))
            return None if isinstance(cls, type) and issubclass(cls, base) else "is no longer so"
        else:
            forms = forms_at(*owner_of(path))
    except AttributeError:
        return "is gone"
    if not bracket or any(accepts_all_calls_of(form, parsed(bracket + rest)) for form in forms):
        return None
    return "is now " + (
        " or ".join(str(inspect.Signature(form)) for form in forms) or "no function"
    )


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--check", action="store_true")
    parser.add_argument("--list", type=Path, default=LIST)
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    stand_in_for_einops()
    listed = set(options.list.read_text(encoding="utf-8").splitlines())
    present = {*python_lines(), *command_lines()}
    broken = {line: why for line in sorted(listed) if (why := breach_of(line, present))}
    for line, why in broken.items():
        print(f"broken: {line} {why}")
    # An incompatible signature is to be mended, and not to be listed beside the promised one.
    broken_paths = {line.partition("(")[0] for line in broken}
    new = sorted(line for line in present - listed if line.partition("(")[0] not in broken_paths)
    for line in new:
        print("not listed:" if options.check else "added:", line)
    if new and options.check:
        print("To keep these for ever, run `python scripts/public_names.py`. Or make them private.")
    elif new:
        options.list.write_text("\n".join(sorted({*listed, *new})) + "\n", encoding="utf-8")
    return int(bool(broken or (new and options.check)))


if __name__ == "__main__":
    sys.exit(main())
