"""The `wherry` command, run as a user runs it."""

import codecs
import math
import os
import re
import shlex
import signal
import subprocess
import sys
import unicodedata

import pytest

import wherry
from wherry._command import CommandError
from wherry._command.chart import draw_chart
from wherry._command.text import read_text

COMMAND = [sys.executable, "-m", "wherry"]
TEXT = "The wherry \N{EM DASH} a café afloat \N{EM DASH} crosses the Thames.\n" * 8


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test runs in a folder of its own, which holds text.txt."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(wherry.__path__[0]))
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8")
    (tmp_path / "text.txt").write_text(TEXT, encoding="utf-8")
    return tmp_path


def run(*arguments):
    return subprocess.run(
        [*COMMAND, *arguments], capture_output=True, encoding="utf-8", check=False
    )


def start(*arguments):
    return subprocess.Popen(
        [*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8"
    )


def test_version():
    assert run("--version").stdout == f"wherry {wherry.__version__}\n"


def test_no_arguments_give_the_help():
    result = run()
    assert result.returncode == 0
    assert "demo" in result.stdout


def test_a_subcommand_is_imported_only_when_it_is_chosen():
    command = [sys.executable, "-X", "importtime", "-m", "wherry", "--version"]
    imports = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "wherry._command" in imports
    assert not re.search(r"\b(numpy|tqdm|wherry\.nn)\b", imports)


def test_demo_learns_and_reports(folder):
    result = run("demo", "text.txt", "--steps", "40", "--out", "new/place")
    assert result.returncode == 0
    assert "40/40" in result.stderr
    first, last = map(float, re.search(r"Loss: (\S+) at first, (\S+)", result.stdout).groups())
    assert first == pytest.approx(math.log(len(set(TEXT))), abs=0.3)
    assert last < first / 2
    assert "█" in result.stdout
    sample = re.search(r"Sample:\n\n(.*)\n\nSaved", result.stdout, re.DOTALL)[1]
    assert len(sample) == 400
    assert set(sample) <= set(TEXT)
    assert os.listdir(folder / "new/place") == ["model.safetensors"]
    assert wherry.load("new/place/model.safetensors")["alphabet"] == "".join(sorted(set(TEXT)))


def test_demo_needs_no_file_and_no_unicode_terminal(folder, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    result = run("demo", "--steps", "1")
    assert result.returncode == 0
    assert "##" in result.stdout
    assert (folder / "runs/demo/model.safetensors").is_file()


def test_the_seed_alone_decides_the_result(folder):
    (folder / "windows.txt").write_text(TEXT, encoding="utf-8-sig", newline="\r\n")

    def outcome(name, seed):
        printed = run("demo", name, "--steps", "2", "--seed", seed).stdout
        return printed, (folder / "runs/demo/model.safetensors").read_bytes()

    assert outcome("text.txt", "1") == outcome("windows.txt", "1") != outcome("text.txt", "2")


@pytest.mark.parametrize(
    "content",
    [
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n").encode(),
        TEXT.replace("\n", "\r").encode(),
        codecs.BOM_UTF16_LE + TEXT.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"),
        TEXT.encode("utf-32"),
        unicodedata.normalize("NFD", TEXT).encode(),
    ],
    ids=["bom", "crlf", "cr", "utf-16-le", "utf-16-be", "utf-32", "decomposed"],
)
def test_text_reads_the_same_however_it_was_saved(folder, content):
    (folder / "text.txt").write_bytes(content)
    assert read_text(folder / "text.txt") == TEXT


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TEXT.encode("utf-16-le"), "UTF-16 with no byte-order mark"),
        (("plain\n" + TEXT).encode("cp1252"), "not UTF-8: line 2 has the byte 0x97"),
        (TEXT.encode("utf-16")[:-1], "not UTF-16"),
        (TEXT.encode() * 200 + b"\0", "is binary"),
    ],
    ids=["unmarked", "cp1252", "cut", "binary at the end"],
)
def test_text_of_unknown_encoding_is_refused(folder, content, cause):
    (folder / "text.txt").write_bytes(content)
    with pytest.raises(CommandError, match=cause):
        read_text(folder / "text.txt")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("demo absent.txt", "cannot read absent.txt: No such file"),
        ("demo .", "cannot read .: Is a directory"),
        ("demo binary", "binary is binary"),
        ("demo short.txt", "short.txt is too short: it has 64 characters"),
        ("demo --steps 0", "--steps: '0' is not"),
        ("demo --steps many", "--steps: 'many' is not"),
        ("demo --seed -1", "--seed: '-1' is not"),
        ("demo --device abacus", "cannot use --device 'abacus'"),
        ("demo --device cuda:99", "cannot use --device 'cuda:99'"),
        ("demo --out text.txt", "cannot write to text.txt: it is not a folder"),
        ("demo --out text.txt/inside", "cannot write to text.txt/inside"),
        ("demo --out taken", "taken/model.safetensors: it is a folder"),
        ("demo --step 3", "unrecognized arguments"),
        ("row", "invalid choice"),
        ("--cmake-dir demo", "takes no command"),
        ("--cmake-dir", "a checkout has no CMake package"),
    ],
)
def test_a_mistake_gets_one_line_before_any_training(folder, arguments, cause):
    (folder / "binary").write_bytes(bytes(range(256)))
    (folder / "short.txt").write_text("x" * 64)
    (folder / "taken/model.safetensors").mkdir(parents=True)
    result = run(*arguments.split())
    assert result.returncode in (1, 2)
    assert result.stdout == ""
    assert len(result.stderr.splitlines()) == 1
    assert cause in result.stderr
    assert not (folder / "runs").exists()


def test_an_interrupt_leaves_the_earlier_checkpoint(folder):
    (folder / "model.safetensors").write_text("earlier")
    # A job that a shell put in the background inherits an ignored SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = start("demo", "text.txt", "--steps", "100000", "--out", ".")
    signal.signal(signal.SIGINT, before)
    process.stdout.readline()
    process.send_signal(signal.SIGINT)
    errors = process.communicate()[1]
    assert process.returncode == 130
    assert errors.endswith("wherry: interrupted\n")
    assert "Traceback" not in errors
    assert (folder / "model.safetensors").read_text() == "earlier"


def test_a_closed_pipe_ends_quietly_and_keeps_the_model():
    with start("demo", "text.txt", "--steps", "5", "--out", ".") as process:
        process.stdout.readline()
        process.stdout.close()
        errors = process.stderr.read()
    assert process.returncode == 141
    assert "Error" not in errors
    assert wherry.load("model.safetensors")["sizes"]["vocabulary"] == len(set(TEXT))


@pytest.mark.parametrize(("redirection", "status"), [(">&-", 0), ("2>&-", 0), (">/dev/full", 1)])
def test_output_that_goes_nowhere_gives_no_traceback(redirection, status):
    line = f"{shlex.join(COMMAND)} demo text.txt --steps 1 {redirection}"
    result = subprocess.run(line, shell=True, capture_output=True, encoding="utf-8", check=False)
    assert result.returncode == status
    assert "Error" not in result.stderr


def test_chart_of_a_falling_series():
    chart = draw_chart([9, 9, 9, 9, 1, 2, 0, 0], width=24, encoding="utf-8")
    assert chart.splitlines() == [
        "  9.00 │████████",
        "       │████████",
        "       │████████",
        "  6.00 │████████",
        "       │████████",
        "       │████████",
        "  3.00 │████████",
        "       │████████  ██",
        "       │████████████",
        "  0.00 │████████████████",
        "       └────────────────",
        "        1         step 8",
    ]
