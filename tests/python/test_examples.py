"""The examples, and the ways in which a user's project takes Wherry in."""

import json
import math
import os
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy
import pytest

import wherry
from runs import toy

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("WHERRY_BUILD_DIR", ROOT / "build"))
EXAMPLES = ROOT / "examples"
TEXT = ROOT / "LICENSE"


def run(*command, cwd=None):
    environment = {
        **os.environ,
        "PYTHONPATH": str(ROOT / "python"),
        "MYPYPATH": str(ROOT / "python"),
    }
    result = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, errors="replace", check=False
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def configure(source, build, *options):
    """Returns the flags with which the project would compile gpt.cc."""
    run(
        "cmake",
        "-S",
        source,
        "-B",
        build,
        "-GNinja",
        "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
        *options,
    )
    entries = json.loads((build / "compile_commands.json").read_text())
    words = next(shlex.split(entry["command"]) for entry in entries if "gpt.cc" in entry["file"])
    return [word for word in words[1 : words.index("-o")] if not word.startswith("-std=")]


def check_training(printed, vocabulary):
    first, last = map(float, re.findall(r"^step \d+: loss (\S+)$", printed, re.MULTILINE))
    assert first == pytest.approx(math.log(vocabulary), abs=0.3)
    assert last < first - 0.5


def python_gpt(**sizes):
    return runpy.run_path(str(EXAMPLES / "gpt.py"))["GPT"](**sizes)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved since it was made."""
    folder = tmp_path_factory.mktemp("installation")
    run("cmake", "--install", BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


def test_the_python_example_trains(tmp_path):
    printed = run(sys.executable, EXAMPLES / "gpt.py", TEXT, "10", cwd=tmp_path)
    check_training(printed, len(set(TEXT.read_text())))
    assert "blocks.2.down.weight" in wherry.load(tmp_path / "gpt.safetensors")


def test_the_cpp_example_trains_against_an_installation(prefix, tmp_path):
    verbose_link = "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--verbose"
    flags = configure(EXAMPLES, tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", verbose_link)
    assert flags == ["-isystem", f"{prefix}/include"]
    linked = re.findall(r"found libabsl\S+ at (.+)", run("cmake", "--build", tmp_path, "-t", "gpt"))
    assert [path for path in linked if not path.startswith(str(prefix))] == []
    check_training(run(tmp_path / "gpt", TEXT, "10", cwd=tmp_path), 256)

    model = python_gpt(vocabulary=256, context=64, width=128, heads=4, depth=3)
    model.load_state_dict(wherry.load(tmp_path / "gpt.safetensors"))
    tokens = wherry.tensor(list(TEXT.read_bytes()[1000:1065]))
    loss = wherry.nn.functional.cross_entropy(model(tokens[None, :-1])[0], tokens[1:])
    assert loss.item() < math.log(256) - 0.5


def test_the_cpp_example_classifies_with_a_model_from_python(prefix, tmp_path):
    nn = wherry.nn
    brightest = nn.Sequential(nn.Conv2d(3, 3, 1, bias=False), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    nn.init.dirac_(brightest[0].weight)
    runpy.run_path(str(EXAMPLES / "save_classifier.py"))["save"](brightest, tmp_path / "model")
    (tmp_path / "labels").write_text("red\ngreen\nblue\n\n")
    colour = numpy.array([120, 200, 10], numpy.uint8)
    (tmp_path / "picture").write_bytes(b"P6\n# A field\n31 17\n255\n" + colour.tobytes() * 31 * 17)
    configure(EXAMPLES, tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path, "-t", "classify")
    words = run(tmp_path / "classify", "model", "labels", "picture", cwd=tmp_path).split()

    odds = numpy.exp((colour / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225])
    assert words[1::2] == ["green", "red", "blue"]
    chances = [float(word.rstrip("%")) for word in words[::2]]
    assert chances == pytest.approx(100 * odds[[1, 0, 2]] / odds.sum(), abs=0.06)


def test_an_installation_stands_alone(prefix):
    assert sorted(os.listdir(prefix / "include")) == ["wherry"]
    (library,) = prefix.rglob("libwherry.so")
    found = dict(re.findall(r"^\s*(\S+) => (\S+)", run("ldd", library), re.MULTILINE))
    foreign = {name.split(".")[0] for name, path in found.items() if str(prefix) not in path}
    assert "libc" in foreign
    assert foreign <= {"libc", "libdl", "libgcc_s", "libm", "libpthread", "librt", "libstdc++"}


def test_fetch_content_passes_on_nothing_but_the_public_headers(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(user LANGUAGES CXX)
        include(FetchContent)
        FetchContent_Declare(wherry SOURCE_DIR "{ROOT}")
        FetchContent_MakeAvailable(wherry)
        add_executable(gpt "{EXAMPLES}/gpt.cc")
        target_link_libraries(gpt PRIVATE wherry::wherry)
    """)
    generated = tmp_path / "build/_deps/wherry-build/include"
    assert configure(tmp_path, tmp_path / "build") == [f"-I{ROOT}/include", f"-I{generated}"]
    assert list(generated.rglob("*.h")) == [generated / "wherry/release.h"]


def test_the_example_model_reads_the_checkpoint_of_the_demo(tmp_path):
    run(sys.executable, "-m", "wherry", "demo", TEXT, "--steps", "10", "--out", tmp_path)
    checkpoint = wherry.load(tmp_path / "model.safetensors")
    model = python_gpt(**checkpoint["sizes"])
    model.load_state_dict(checkpoint["model"])
    tokens = wherry.tensor([checkpoint["alphabet"].index(c) for c in TEXT.read_text()[1000:1065]])
    loss = wherry.nn.functional.cross_entropy(model(tokens[None, :-1])[0], tokens[1:])
    assert loss.item() < math.log(len(checkpoint["alphabet"])) - 0.5


def test_the_language_model_trains_from_its_config(tmp_path):
    brief = "steps=12", "schedule.warmup_steps=1", "model.width=32", "model.depth=1", "log.every=1"
    config = EXAMPLES / "train" / "language_model.yaml"
    run(
        sys.executable, "-m", "wherry", "train", config, f"runner.text={TEXT}", *brief, cwd=tmp_path
    )
    losses = toy.curve(tmp_path / "runs/language_model", "train/loss")
    assert losses[12] < losses[1] - 0.2


def test_the_classifier_trains_from_its_config(tmp_path):
    labels = numpy.arange(240, dtype=numpy.uint8) % 10
    stripes = 255 * (numpy.arange(28) // 3 == labels[:, None]).astype(numpy.uint8)
    raw = tmp_path / "data/FashionMNIST/raw"
    raw.mkdir(parents=True)
    for part in "train", "t10k":
        for kind, values in ("images", stripes[..., None].repeat(28, 2)), ("labels", labels):
            header = numpy.array([0x800 + values.ndim, *values.shape], ">u4").tobytes()
            (raw / f"{part}-{kind}-idx{values.ndim}-ubyte").write_bytes(header + values.tobytes())
    brief = "loader.batch_size=16", "schedule.warmup_steps=1", "model.width=4"
    config = EXAMPLES / "train" / "classifier.toml"
    run(sys.executable, "-m", "wherry", "train", config, *brief, cwd=tmp_path)
    assert toy.records(tmp_path / "runs/classifier")[-1]["test/accuracy"] > 0.9


TYPED_PROGRAM = """
import wherry
from wherry import Tensor
from typing_extensions import assert_type

x = wherry.randn(2, 3, dtype=wherry.float32, device="cpu", requires_grad=True)
assert_type((2 * x.T[0].float().tanh() @ wherry.ones(size=(2,))).sum(dim=0), Tensor)
assert_type((x.shape[0], x.size(), x.size(1), x.grad), tuple[int, wherry.Size, int, Tensor | None])
assert_type((x.max(), x.max(1).indices, x > 0), tuple[Tensor, Tensor, Tensor])
assert_type(wherry.nn.Linear(3, 4).weight.dtype, wherry.dtype)
assert_type(wherry.optim.SGD([x], lr=0.1), wherry.optim.SGD)
x.grad = None
x.sum(dims=0)  # type: ignore[call-arg]
x.no_such_method()  # type: ignore[attr-defined]
wherry.relu("x")  # type: ignore[arg-type]
"""


def test_programs_pass_a_type_check(tmp_path):
    (tmp_path / "program.py").write_text(TYPED_PROGRAM)
    options = ["--strict", "--no-warn-return-any", "--follow-imports=silent"]
    command = [sys.executable, "-m", "mypy", *options, "program.py", EXAMPLES / "gpt.py"]
    assert run(*command, cwd=tmp_path).startswith("Success")
