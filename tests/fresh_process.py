"""Runs a program in an interpreter of its own, for what can happen only once in a process."""

import os
import subprocess
import sys
import textwrap


def output_of(program, **environment):
    """What the program prints. It starts with `wherry` imported, and must end cleanly."""
    result = subprocess.run(
        [sys.executable, "-c", "import wherry\n" + textwrap.dedent(program)],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), **environment},
        capture_output=True,
        text=True,
        check=False,
        timeout=120,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def output_without_gpu(program):
    """The same where there is no CUDA back end, even if this machine has one."""
    return output_of(program, WHERRY_CUDA_LIBRARY="/nonexistent/libwherry_cuda.so")
