"""A MkDocs hook: a page for each public module, which mkdocstrings fills from the docstrings."""

import functools
import importlib
import json
import pkgutil
import sys
from types import ModuleType

from mkdocs.structure.files import File

import wherry


def is_listed(module: ModuleType, name: str) -> bool:
    """A name stands in the outermost package that has it, such as `nn`, and in `wherry` too."""
    value, outer = getattr(module, name), module.__name__.rpartition(".")[0]
    while "." in outer:
        if getattr(sys.modules[outer], name, None) is value:
            return False
        outer = outer.rpartition(".")[0]
    return not name.startswith("_") and not isinstance(value, ModuleType)


@functools.cache
def public_names() -> dict[str, list[str]]:
    found = (module.name for module in pkgutil.walk_packages(wherry.__path__, "wherry."))
    modules = [wherry, *(importlib.import_module(name) for name in found if "._" not in name)]
    names = {
        module.__name__: sorted(
            (name for name in getattr(module, "__all__", dir(module)) if is_listed(module, name)),
            key=str.lower,
        )
        for module in modules
    }
    return {module: members for module, members in sorted(names.items()) if members}


def page_of(module: str) -> str:
    return f"python/{module}.md"


def on_config(config):
    packages: dict[str, list[dict[str, str]]] = {}
    for module in public_names():
        name = module.removeprefix("wherry.")
        packages.setdefault(name.split(".")[0], []).append({name: page_of(module)})
    entries = [pages[0] if len(pages) == 1 else {name: pages} for name, pages in packages.items()]
    config.nav[-1]["Reference"].append({"Python": entries})


def on_files(files, config):
    for module, members in public_names().items():
        text = f"# `{module}`\n\n::: {module}\n    options:\n      members: {json.dumps(members)}\n"
        files.append(File.generated(config, page_of(module), content=text))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri != "reference.md":
        return markdown
    rows = (
        f"| [`{module}`]({page_of(module)}) | {sys.modules[module].__doc__.splitlines()[0]} |"
        for module in public_names()
    )
    return "\n".join([markdown, "\n## Python\n\n| Module | Holds |\n|---|---|", *rows])
