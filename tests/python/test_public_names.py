"""Public names and signatures only ever grow, and the list of them is whole."""

import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = ROOT / "scripts" / "public_names.py"
LIST = ROOT / "tests" / "compatibility" / "public_names.txt"
OPTIONAL = "PIL cbor2 einops lmdb matplotlib msgpack onnx safetensors setuptools tomli torch yaml"


def run_script(*arguments, before=""):
    program = f"import runpy, sys\n{before}\nrunpy.run_path({str(SCRIPT)!r}, run_name='__main__')"
    command = [sys.executable, "-c", program, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)
    return result.returncode, result.stdout + result.stderr


@pytest.mark.parametrize("absent", ["", OPTIONAL], ids=["as installed", "with no optional package"])
def test_the_list_is_true_and_whole(absent):
    status, output = run_script("--check", before=f"sys.modules |= dict.fromkeys({absent.split()})")
    assert status == 0, output


def test_the_script_tells_each_breach_and_only_adds(tmp_path):
    broken = [
        "$ wherry demo --gone VALUE",
        "$ wherry gone()",
        "$ wherry report()",
        "wherry.Tensor.gone",
        "wherry._summary.Summary.gone",
        "wherry.gone.name",
        "wherry.nn.Linear < wherry.nn.Conv2d",
        "wherry.nn.Linear(in_features)",
        "wherry.pi()",
        "wherry.sum(input, axis=None)",
    ]
    older = "wherry.nn.Bilinear(in1_features, in2_features, out_features)"
    before = {*LIST.read_text().splitlines(), *broken, older} - {"wherry.e"}
    copy = tmp_path / "names.txt"
    copy.write_text("\n".join(before))

    status, output = run_script("--check", "--list", copy)
    assert status == 1
    assert "not listed: wherry.e\n" in output and "python scripts/public_names.py" in output
    told = [line for line in output.splitlines() if line.startswith("broken: ")]
    assert [line[len("broken: ") :].partition(" is ")[0] for line in told] == broken
    assert set(copy.read_text().splitlines()) == before

    assert run_script("--list", copy)[0] == 1
    assert set(copy.read_text().splitlines()) >= {*before, "wherry.e"}


@pytest.mark.parametrize(
    ("old", "new", "is_compatible"),
    [
        ("(a)", "(a, b=1, *, c=2)", True),
        ("(a)", "(a=1)", True),
        ("(a, /)", "(b)", True),
        ("(*, a=1, b=2)", "(b=2, *, a=1)", True),
        ("(a=...)", "(a=None)", True),
        ("(*a, **b)", "(*c, d=1, **e)", True),
        ("(a)", "(b)", False),
        ("(a)", "(a, b)", False),
        ("(a)", "(a, *, b)", False),
        ("(a)", "(a, /)", False),
        ("(a)", "(*, a)", False),
        ("(a, b=1)", "(a)", False),
        ("(a, b)", "(b, a)", False),
        ("(a=1, c=1)", "(a=1, b=1, c=1)", False),
        ("(a=1)", "(a=2)", False),
        ("(a=...)", "(a)", False),
        ("(*, a=1)", "(**keywords)", False),
        ("(*a)", "(b=1, *a)", False),
        ("(a, **b)", "(a)", False),
    ],
)
def test_what_counts_as_compatible(old, new, is_compatible):
    script = runpy.run_path(str(SCRIPT))
    parsed = script["parsed"]
    assert script["accepts_all_calls_of"](parsed(new), parsed(old)) == is_compatible
