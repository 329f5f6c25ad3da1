"""The includes follow the order of the folders, and the public headers stand alone."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# A folder may use the public headers, itself, and the folders before it.
ORDER = [
    "tensor",
    "formulas",
    "cpu",
    "cuda",
    "profiler",
    "autograd",
    "ops",
    "nn",
    "optim",
    "io",
    "distributed",
    "program",
    "bindings",
]
NOT_LIBRARY = {"benchmarks", "examples", "include", "tests"}


def includes_in(folder):
    """Each (file, header) pair under the folder."""
    return [
        (str(file.relative_to(ROOT)), header)
        for file in sorted((ROOT / folder).rglob("*"))
        if file.suffix in (".h", ".cc", ".cu")
        for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', file.read_text("utf-8"), re.M)
    ]


def uses_of(folders, folder):
    """Includes that reach into one of `folders`, or that hide where they reach."""
    return [pair for pair in includes_in(folder) if pair[1].split("/")[0] in {*folders, ".."}]


def test_every_folder_of_sources_has_its_place_in_the_order():
    assert {file.parent.name for file in ROOT.glob("*/*.cc")} <= {*ORDER, *NOT_LIBRARY}


def test_the_manual_lists_the_folders_in_that_order():
    table = (ROOT / "docs" / "architecture.md").read_text("utf-8").split("|---|---|")[1]
    first_cells = " ".join(re.findall(r"^\|(.*?)\|", table, re.M))
    assert re.findall(r"`(\w+)/`", first_cells) == ORDER


@pytest.mark.parametrize("folder", ORDER)
def test_a_folder_uses_only_those_before_it(folder):
    assert uses_of([*ORDER[ORDER.index(folder) + 1 :], *NOT_LIBRARY], folder) == []


def test_formulas_know_neither_tensors_nor_devices():
    assert {header for _, header in uses_of(["tensor", "wherry"], "formulas")} <= {
        "wherry/elementwise_list.h"
    }


@pytest.mark.parametrize("folder", ORDER[ORDER.index("cpu") + 1 :])
def test_kernels_are_reached_through_the_back_end_interface_alone(folder):
    assert uses_of({"cpu", "cuda"} - {folder}, folder) == []


def test_public_headers_include_only_each_other_and_the_standard_library():
    def is_allowed(header):
        is_standard = re.fullmatch(r"[a-z_]+|stdint\.h", header)
        is_for_nvcc = re.fullmatch(r"cuda_\w+\.h", header)
        is_generated = header == "wherry/release.h"
        return is_standard or is_for_nvcc or is_generated or (ROOT / "include" / header).is_file()

    includes = includes_in("include")
    assert includes
    assert [pair for pair in includes if not is_allowed(pair[1])] == []
