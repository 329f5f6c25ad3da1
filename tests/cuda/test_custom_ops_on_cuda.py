"""Custom ops in CUDA. nvcc builds them, and the emulator runs the example from its own build."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import emulator
import wherry
from fresh_process import output_of
from wherry.utils.cpp_extension import load

ROOT = Path(__file__).resolve().parents[2]
SETUP = """
from setuptools import setup
from wherry.utils.cpp_extension import BuildExtension, CUDAExtension

flags = {"cxx": ["-O3"], "nvcc": ["-O0", "-std=c++17"]}
ops = CUDAExtension("squares._C", ["for_pytorch.cu"], extra_compile_args=flags)
command = BuildExtension.with_options(use_ninja=False)
setup(name="squares", packages=["squares"], ext_modules=[ops], cmdclass={"build_ext": command})
"""


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    source, folder = ROOT / "examples/custom_op/snake.cu", tmp_path_factory.mktemp("snake")
    strict = ["-O0 --Werror=all-warnings"]
    return load("cuda_snake", source, extra_cuda_cflags=strict, build_directory=folder)


def test_the_example_computes_and_differentiates(compiled):
    library, environment = compiled.__file__, {}
    if emulator.is_in_use():
        library = Path(os.environ["WHERRY_CUDA_LIBRARY"]).with_name("libemulator_with_snake.so")
        environment = {"WHERRY_CUDA_LIBRARY": str(library)}
    program = f"""
        snake = wherry.ops.load_library({str(library)!r}).snake
        for index in range(wherry.cuda.device_count()):
            device = wherry.device("cuda", index)
            x = wherry.randn(2, 3, dtype=wherry.float64, device=device, requires_grad=True)
            assert wherry.autograd.gradcheck(lambda x: snake(x.t(), 0.7), (x,))
        assert snake(wherry.ones(0, device="cuda")).shape == (0,)

        host = wherry.randn(1000)
        with wherry.cuda.stream(wherry.cuda.Stream()):
            result = snake(host.cuda() * 2, 3).cpu()
        wherry.testing.assert_close(result, 2 * host + (6 * host).sin() ** 2 / 3)

        program = wherry.static.capture(lambda x: snake(x + 1) * 2, [host.cuda()])
        for shift in range(4):
            x = host.cuda() + shift
            assert wherry.equal(program(x), snake(x + 1) * 2)
    """
    output_of(program, **environment)


def test_the_example_refuses_a_tensor_on_the_cpu(compiled):
    with pytest.raises(RuntimeError, match="cuda_snake_ops::snake: the input is on cpu"):
        compiled.snake(wherry.ones(1))


def test_an_extension_for_pytorch_builds_as_a_package(tmp_path):
    (tmp_path / "squares").mkdir()
    (tmp_path / "setup.py").write_text(SETUP)
    (tmp_path / "for_pytorch.cu").symlink_to(ROOT / "tests/extensions/for_pytorch.cu")
    subprocess.run([sys.executable, "setup.py", "-q", "build_ext", "-i"], cwd=tmp_path, check=True)
    output_of(f"""
        import sys
        sys.path.insert(0, {str(tmp_path)!r})
        from squares import _C

        x, stream = wherry.arange(4.0, device="cuda"), wherry.cuda.Stream()
        assert _C.address(x[1:]) == x.data_ptr() + 4
        with wherry.cuda.stream(stream):
            assert _C.stream() == stream.cuda_stream != 0
        # nvcc's code cannot run on the emulator.
        assert {emulator.is_in_use()} or _C.square_all(x).tolist() == [0, 1, 4, 9]
    """)


def test_a_wrong_list_of_architectures_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "8.0;sm90")
    with pytest.raises(ValueError, match="TORCH_CUDA_ARCH_LIST has 'sm90'"):
        load("wrong", ROOT / "examples/custom_op/snake.cu", build_directory=tmp_path)
