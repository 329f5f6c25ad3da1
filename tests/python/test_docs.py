"""The examples in the README and the manual run, links lead somewhere, and names have docstrings.

docs/development.md says what becomes of each kind of block.
"""

import importlib
import inspect
import os
import pkgutil
import re
import subprocess
import sys
import textwrap
from pathlib import Path
from typing import NamedTuple

import pytest

import wherry

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WHERRY_BUILD_DIR", ROOT / "build")).resolve()
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r'^( *)```(\w*)(?: title="(.+?)")?\n(.*?)^\1```$', re.M | re.S)
COMPILERS = {"cpp": ["c++", "-std=c++20", "-xc++"], "c": ["cc", "-xc"]}
OUTPUT = ("", "text")


class Block(NamedTuple):
    language: str
    title: str
    text: str


def blocks_of(page):
    return [
        Block(language, title, textwrap.dedent(text))
        for _, language, title, text in FENCE.findall(page.read_text())
        if language not in OUTPUT
    ]


class Reader:
    """Tries examples in a folder, as someone would who has a checkout beside it."""

    def __init__(self, home):
        self.folder, programs = home / "work", home / "bin"
        self.files = []
        self.folder.mkdir()
        (self.folder / "examples").symlink_to(ROOT / "examples")
        programs.mkdir()
        for name, words in (("python", ""), ("wherry", "-m wherry")):
            (programs / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" {words} "$@"\n')
            (programs / name).chmod(0o755)
        self.environment = os.environ | {
            "PATH": f"{programs}:{os.environ['PATH']}",
            "PYTHONPATH": str(ROOT / "python"),
            "PYTHONDONTWRITEBYTECODE": "1",
            "WHERRY_EXTENSIONS_DIR": str(home / "extensions"),
        }

    def run(self, *command, source=""):
        result = subprocess.run(
            command,
            input=source,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
            timeout=300,
        )
        assert result.returncode == 0, f"{source or command}\n{result.stderr}"
        return result.stdout

    def try_out(self, block):
        if block.title and (ROOT / block.title).is_file():
            check_excerpt(block)
        elif block.title:
            (self.folder / block.title).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / block.title).write_text(block.text)
            self.files.append(block.title)
        elif block.language == "python":
            self.run(sys.executable, "-c", block.text)
        elif block.language in COMPILERS:
            self.compile(block)
        elif block.language != "sh":
            pytest.fail(f"This block needs a title, or nothing tries it:\n{block.text}")
        elif set(block.text.split()) & set(self.files):
            self.run("sh", "-ec", block.text)
        else:
            self.check_commands(block.text)

    def compile(self, block):
        compiler = *COMPILERS[block.language], f"-I{ROOT}/include", "-"
        if "int main(" not in block.text:
            self.run(*compiler, "-fsyntax-only", source=block.text)
            return
        self.run(*compiler, f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lwherry", source=block.text)
        self.run("./a.out")

    def check_commands(self, text):
        text = re.sub("#.*", "", text)
        for target in re.findall(r"\bmake ([a-z-]+)", text):
            assert f"\n{target}:" in (ROOT / "Makefile").read_text(), target
        for command in set(re.findall(r"(?:^|exec )wherry ([a-z]+)", text, re.M)):
            self.run("wherry", command, "--help")
        for path in re.findall(r"(?<![\w/])(?:examples|benchmarks|scripts)/[\w./-]+", text):
            assert (ROOT / path).exists(), path


def check_excerpt(block):
    """A page may add comments, and leave lines out."""

    def code(text):
        lines = (re.sub(r"(^|\s)(//|# ).*", "", line).strip() for line in text.splitlines())
        return [line for line in lines if line not in ("", "...")]

    rest = iter(code((ROOT / block.title).read_text()))
    for line in code(block.text):
        assert line in rest, f"{block.title} does not have, in this order: {line}"


@pytest.mark.parametrize("page", list(filter(blocks_of, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    reader, blocks = Reader(tmp_path), blocks_of(page)
    for block in blocks:
        reader.try_out(block)
    for name in reader.files:
        users = [block for block in blocks if block.title != name and Path(name).stem in block.text]
        assert users, f"No example uses {name}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_block_is_overlooked(page):
    assert "```" not in FENCE.sub("", page.read_text())


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def public_values():
    names = (module.name for module in pkgutil.walk_packages(wherry.__path__, "wherry."))
    for module in wherry, *(importlib.import_module(name) for name in names if "._" not in name):
        for name in getattr(module, "__all__", dir(module)):
            if not name.startswith("_"):
                yield f"{module.__name__}.{name}", getattr(module, name)


def has_docstring(value):
    """A native function's starts with its signatures, which do not count."""
    return bool(re.sub(r"(?m)^\w*\(.*\)( -> .*)?$", "", value.__doc__ or "").strip())


def test_public_functions_classes_and_methods_have_docstrings():
    lacking = []
    for path, value in public_values():
        if not callable(value) or not getattr(value, "__module__", "").startswith("wherry"):
            continue
        if not has_docstring(value):
            lacking.append(path)
        for name, member in vars(value).items() if inspect.isclass(value) else ():
            if name.startswith("_") or not (callable(member) or isinstance(member, property)):
                continue
            versions = [vars(base)[name] for base in value.__mro__ if name in vars(base)]
            if not any(map(has_docstring, versions)):
                lacking.append(f"{path}.{name}")
    assert lacking == []
