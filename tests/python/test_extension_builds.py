"""Building extensions: the cache, its lock, errors and packages.

Most of these build a tiny program with no headers of Wherry's, since that compiles at once.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import wherry
from wherry import static
from wherry.utils.cpp_extension import load, load_inline

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/custom_op"
BUILD_PROGRAM = """
import sys
from wherry.utils.cpp_extension import load
print(load("tiny", sys.argv[1], is_python_module=False, is_standalone=True))
"""


class Project:
    """A program that exits with a number from a header, and a compiler that counts its runs."""

    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"
        self.source, self.header = folder / "main.cc", folder / "a #1 $header.h"
        self.source.write_text(f'#include "{self.header.name}"\nint main() {{ return NUMBER; }}\n')
        self.say(1)
        self.compiler, self._log = folder / "compiler", folder / "log"
        self._log.touch()
        self.wrap_compiler()

    def say(self, number):
        self.header.write_text(f"#ifndef NUMBER\n#define NUMBER {number}\n#endif\n")

    def wrap_compiler(self, afterwards=":", version="1"):
        self.compiler.unlink(missing_ok=True)
        self.compiler.write_text(f"""#!/bin/sh
            [ "$1" = --version ] && echo {version} && exit
            case "$*" in *" -c "*) echo >> '{self._log}';; esac
            c++ "$@" || exit
            {afterwards}
        """)
        self.compiler.chmod(0o755)

    @property
    def compilations(self):
        return len(self._log.read_text())

    def status(self, **options):
        built = load("tiny", self.source, is_python_module=False, is_standalone=True, **options)
        return subprocess.run([built], check=False).returncode

    def start(self):
        command = [sys.executable, "-c", BUILD_PROGRAM, self.source]
        return subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "a space").mkdir()
    made = Project(tmp_path / "a space")
    monkeypatch.setenv("WHERRY_EXTENSIONS_DIR", str(made.cache))
    monkeypatch.setenv("CXX", f"'{made.compiler}'")
    return made


def test_the_cache_follows_contents_and_not_times(project):
    assert project.status() == project.status() == 1
    project.source.touch()
    assert (project.status(), project.compilations) == (1, 1)
    before = project.header.stat()
    project.say(2)
    os.utime(project.header, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (project.status(), project.compilations) == (2, 2)
    project.say(1)
    assert (project.status(), project.compilations) == (1, 2)


def test_the_cache_follows_flags_and_the_compiler(project):
    assert (project.status(), project.status(extra_cflags=["-g -DNUMBER=3"])) == (1, 3)
    project.wrap_compiler(version="2")
    assert (project.status(), project.compilations) == (1, 3)


def test_the_cache_follows_a_file_that_is_linked(project):
    project.source.write_text("int number(); int main() { return number(); }")
    linked = project.folder / "number.o"
    for number in 4, 5:
        source = f"int number() {{ return {number}; }}".encode()
        subprocess.run(["c++", "-xc++", "-c", "-", "-o", linked], input=source, check=True)
        assert project.status(extra_ldflags=[f"'{linked}'"]) == number
    assert project.compilations == 1


def test_a_file_that_is_saved_during_the_build_is_not_missed(project):
    header = project.header
    project.wrap_compiler(f"grep -q 1 '{header}' && echo '#define NUMBER 6' > '{header}'; :")
    assert project.status() == 6


def test_processes_that_start_together_compile_once(project):
    paths = {process.communicate()[0] for process in [project.start() for _ in range(3)]}
    assert len(paths) == 1 and (project.status(), project.compilations) == (1, 1)


def test_a_kill_leaves_no_lock_and_no_half_of_a_file(project):
    mark = project.folder / "reached"
    cut_and_wait = f"for last; do :; done; truncate -s 99 \"$last\"; touch '{mark}'; sleep 100"
    project.wrap_compiler(cut_and_wait)
    with project.start() as process:
        while not mark.exists():
            assert process.poll() is None
            time.sleep(0.01)
        os.killpg(process.pid, signal.SIGKILL)
    assert list(project.cache.glob("tiny/*unfinished*"))
    project.wrap_compiler()
    assert project.status() == 1 and not list(project.cache.glob("tiny/*unfinished*"))


def test_a_spoiled_cache_is_built_again(project):
    project.status()
    for listing in project.cache.glob("tiny/*.json"):
        listing.write_text("[")
    assert (project.status(), project.compilations) == (1, 2)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            "int main() {\n  return nothing;\n}",
            r"(?s)'tiny': compiling main.cc.*main.cc:2:.*nothing",
        ),
        ("int absent(); int main() { return absent(); }", r"(?s)'tiny': linking.*absent"),
        ("#include <ATen/native/Pool.h>", "only a part of PyTorch's C"),
        ("#include <torch/library.h>\nTORCH_LIBRARY(a, m) {}", "with wherry::custom_op"),
    ],
)
def test_the_compiler_s_errors_are_shown(project, source, words):
    project.source.write_text(source)
    with pytest.raises(RuntimeError, match=words):
        project.status()


def test_what_cannot_be_built_is_named(project, monkeypatch):
    with pytest.raises(ValueError, match="must be an identifier"):
        load("../tiny", project.source)
    with pytest.raises(ValueError, match="has no source"):
        load("tiny", [])
    with pytest.raises(FileNotFoundError, match="none.cc does not exist"):
        load("tiny", project.folder / "none.cc")
    with pytest.raises(ValueError, match="ends in none of"):
        load("tiny", project.header)
    with pytest.raises(RuntimeError, match="defines no custom op"):
        load("tiny", project.source)
    monkeypatch.setenv("CUDA_HOME", str(project.folder))
    with pytest.raises(OSError, match="CUDA needs nvcc.*Set CUDA_HOME"):
        load("tiny", EXAMPLE / "snake.cu")
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(RuntimeError, match="there is no no-such-compiler. Install one"):
        load("tiny", project.source)


def test_inline_functions_become_ops(project):
    source = "at::Tensor sin_add(at::Tensor x, at::Tensor y) { return x.sin() + y.sin(); }"
    module = load_inline("inlined", source, functions={"sin_add": 'A "sum"'}, extra_cflags=["-O0"])
    x = wherry.randn(3)
    assert wherry.equal(module.sin_add(x, x), 2 * x.sin()) and 'A "sum"' in module.sin_add.__doc__


def test_an_edited_op_takes_the_place_of_the_old_one(project):
    def version(number):
        source = f"""#include <wherry/custom_op.h>
            wherry::Tensor shift(const wherry::Tensor& x) {{ return x.clone().fill_({number}); }}
            inline const auto op = wherry::custom_op("edited::shift(x)", shift);"""
        return load_inline("edited", source, no_implicit_headers=True, extra_cflags=["-O0"]).shift

    x, first, second = wherry.zeros(()), version(1), version(2)
    assert [op(x).item() for op in (first, second, wherry.ops.edited.shift)] == [1, 2, 2]
    with pytest.raises(RuntimeError, match="a newer op has taken its name"):
        static.capture(first, [x])
    version(1)
    assert static.capture(wherry.ops.edited.shift, [x])(x).item() == 1
    assert project.compilations == 2


def test_the_example_builds_as_a_package(tmp_path):
    source = shutil.copytree(EXAMPLE, tmp_path / "source")
    subprocess.run([sys.executable, "setup.py", "-q", "build", "-b", "out"], cwd=source, check=True)
    assert sorted(file.name for file in source.glob("out/lib*/*")) == [
        "libsnake_ops.so",
        "snake_ops.py",
    ]
    in_place = "build", "-b", "out", "build_ext", "--inplace"
    subprocess.run([sys.executable, "setup.py", "-q", *in_place], cwd=source, check=True)
    subprocess.run([sys.executable, source / "check.py"], check=True)


def test_a_package_takes_the_options_of_its_command(tmp_path):
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers" / "number.h").write_text("#ifdef WANTED\nint number();\n#endif\n")
    (tmp_path / "main.cc").write_text("#include <number.h>\nint twice() { return 2 * number(); }\n")
    (tmp_path / "number.cc").write_text("int number() { return 1; }\n")
    (tmp_path / "setup.py").write_text("""from setuptools import setup
from wherry.utils.cpp_extension import ROCM_HOME, BuildExtension, CppExtension
assert ROCM_HOME is None
setup(ext_modules=[CppExtension("tiny", ["main.cc"])], cmdclass={"build_ext": BuildExtension})""")
    options = "--inplace", "-DWANTED", "-Iheaders", "-Lheaders", "-lnumber"
    for command in (
        ["c++", "-shared", "-fPIC", "number.cc", "-o", "headers/libnumber.so"],
        [sys.executable, "setup.py", "-q", "build_ext", *options],
    ):
        subprocess.run(command, cwd=tmp_path, check=True)
    assert b"libnumber.so" in (tmp_path / "libtiny.so").read_bytes()
