"""The examples in the README and the manual run, and their links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WHERRY_BUILD_DIR", ROOT / "build"))
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def programs(language, mark):
    """The code blocks that contain `mark`. The others are excerpts."""
    return [
        pytest.param(block, id=f"{page.name}-{number}")
        for page in PAGES
        for number, block in enumerate(
            re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)
        )
        if mark in block
    ]


def run(*command, **options):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "python")}
    result = subprocess.run(
        command, env=environment, capture_output=True, text=True, check=False, **options
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("source", programs("python", "import wherry"))
def test_python_examples_run(source, tmp_path):
    run(sys.executable, "-c", source, cwd=tmp_path)


@pytest.mark.parametrize("source", programs("cpp", "int main("))
def test_cpp_examples_run(source, tmp_path):
    linking = f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lwherry"
    run(
        "c++", "-std=c++20", f"-I{ROOT}/include", "-xc++", "-", *linking, input=source, cwd=tmp_path
    )
    run(tmp_path / "a.out", cwd=tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
