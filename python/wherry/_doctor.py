"""The checks of `wherry doctor`, each of which is run in a process of its own.

A check says what it found, or raises: `_Absent` for an optional part that is not installed, and
anything else for a fault. It adds the devices that it finds to a list, and each is then trained on.
A check imports what it alone needs, since every process would pay for the rest.
"""

from __future__ import annotations

import ctypes
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import wherry
from wherry import _core, plugins

_Devices = list[str]
# The core's words for a machine that simply has no GPU to use.
_NO_CUDA = "there is no back end for CUDA. ", "no NVIDIA driver was found", "finds no card"
_SUM_OVER_RANKS = """
import wherry, wherry.distributed as dist
dist.init_process_group("mpi")
total = wherry.tensor(dist.get_rank() + 1)
dist.all_reduce(total)
assert total.item() == 3, f"1 + 2 over two ranks gave {total.item()}"
"""


class _Absent(Exception):
    pass


def _require(condition: bool, fault: str) -> None:
    if not condition:
        raise RuntimeError(fault)


def _version(devices: _Devices) -> str:
    import numpy as np

    others = f"Python {platform.python_version()}, NumPy {np.__version__}, {platform.machine()}"
    return f"Wherry {wherry.__version__} ({others})\nin {Path(wherry.__file__).parent}"


def _vector_target(devices: _Devices) -> str:
    wherry.ones(1)  # A target that is refused says so at its first kernel.
    devices.append("cpu")
    is_forced = bool(os.environ.get("WHERRY_CPU_TARGET"))
    return _core.device_name("cpu") + ", from WHERRY_CPU_TARGET" * is_forced


def _threads(devices: _Devices) -> str:
    for name in "WHERRY_NUM_THREADS", "OMP_NUM_THREADS":
        if value := os.environ.get(name):
            is_count = re.fullmatch(r"\s*\+?0*[1-9]\d*(,.*)?", value) is not None
            _require(is_count, f"{name} is {value!r}, which is no number above 0 and is ignored")
            break
    return f"{wherry.get_num_threads()}, on {len(os.sched_getaffinity(0))} processors"


def _mapped_files() -> set[str]:
    return set(re.findall(r" (/.*)", os.fsdecode(Path("/proc/self/maps").read_bytes())))


def _describe_blas(path: str) -> str:
    library = ctypes.CDLL(path)
    for name in "scipy_openblas_get_config", "openblas_get_config":
        if describe := getattr(library, name, None):
            describe.restype = ctypes.c_char_p
            return f"{' '.join(describe().decode().split()[:2])}, in {path}"
    return path


def _blas(devices: _Devices) -> str:
    import numpy as np

    size = 48  # Small matrices do without the library.
    matrix = np.eye(size) * size + np.cos(np.arange(size * size)).reshape(size, size)
    before = _mapped_files()
    try:
        inverse = wherry.linalg.inv(wherry.from_numpy(matrix)).numpy()
    except RuntimeError as error:
        folder = wherry.utils.cpp_extension.library_paths()[0]
        is_bundled = Path(folder, "libwherry_openblas.so").exists()
        if is_bundled or os.environ.get("WHERRY_LAPACK_LIBRARY") or "No such" not in str(error):
            raise
        raise _Absent(f"only linalg needs it. {error}") from None
    _require(np.allclose(inverse @ matrix, np.eye(size)), "it inverted a matrix wrongly")
    loaded = sorted(path for path in _mapped_files() - before if re.search("blas|lapack", path))
    named = loaded[0] if loaded else os.environ.get("WHERRY_LAPACK_LIBRARY", "liblapack.so.3")
    return f"{_describe_blas(named)}\nIt serves linalg. Products are Wherry's own."


def _cuda(devices: _Devices) -> str:
    try:
        wherry.cuda.init()
    except RuntimeError as error:
        cause = str(error).split("cannot be used: ", 1)[-1]
        is_absent = any(words in cause for words in _NO_CUDA)
        raise (_Absent if is_absent else RuntimeError)(cause) from None
    cudnn = wherry.backends.cudnn.version()
    nccl = "NCCL" if _core.is_nccl_available() else "no NCCL"
    lines = [f"{wherry.version.cuda}, {f'cuDNN {cudnn}' if cudnn else 'no cuDNN'}, {nccl}"]
    for index in range(wherry.cuda.device_count()):
        card = wherry.cuda.get_device_properties(index)
        capability, memory = f"{card.major}.{card.minor}", f"{card.total_memory / 2**30:.1f} GiB"
        lines.append(f"cuda:{index} is {card.name}, of capability {capability}, with {memory}")
        devices.append(f"cuda:{index}")
    return "\n".join(lines)


def _mpi(devices: _Devices) -> str:
    from wherry._command import CommandError, launch

    if failure := _core.mpi_loading_failure():
        is_absent = "(libmpi.so.40: cannot open" in failure
        raise (_Absent if is_absent else RuntimeError)(failure)
    text = ctypes.create_string_buffer(8192)
    ctypes.CDLL(None).MPI_Get_library_version(text, ctypes.byref(ctypes.c_int()))
    version = text.value.decode(errors="replace").partition(",")[0]
    if "OMPI_COMM_WORLD_SIZE" in os.environ:
        return f"{version}. This process is a rank, so it launched none."
    try:
        launch.find_mpirun()
    except CommandError as error:
        raise _Absent(f"{version} is here, but {error}") from None
    ranks = "launch", "--standalone", "-n", "2", "--no-python", sys.executable, "-c"
    ended = subprocess.run(
        [sys.executable, "-m", "wherry", *ranks, _SUM_OVER_RANKS],
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        capture_output=True,
        errors="replace",
        check=False,
    )
    said = [line for line in ended.stderr.splitlines() if line.strip("- ")][-8:]
    _require(ended.returncode == 0, "\n".join([f"{version} cannot run two ranks here:", *said]))
    return f"{version}. Two ranks added their numbers."


def _plugins(devices: _Devices) -> str:
    failures = plugins.discover()
    devices += map(str, plugins.devices())
    _require(not failures, "\n".join(failures))
    if not devices:
        raise _Absent("none is installed")
    return "\n".join(f"{device} is {plugins.device_name(device)}" for device in devices)


def _compiler(devices: _Devices) -> str:
    command = shlex.split(wherry.utils.cpp_extension.get_cxx_compiler())
    if not os.environ.get("CXX") and shutil.which(command[0]) is None:
        raise _Absent("only custom ops need one. Install it with `apt install g++`.")
    ended = subprocess.run([*command, "--version"], capture_output=True, text=True, check=True)
    version = ended.stdout.partition("\n")[0]
    trial = subprocess.run(
        [*command, "-std=c++20", "-fsyntax-only", "-xc++", "-"],
        input="#include <concepts>\nstatic_assert(std::integral<int>);\n",
        capture_output=True,
        errors="replace",
        check=False,
    )
    cause = trial.stderr.strip().partition("\n")[0]
    _require(trial.returncode == 0, f"{version} cannot compile C++20: {cause}")
    return version


def _train(device: str) -> str:
    """Fit a small network to a curve. NumPy says what the first loss must be."""
    import numpy as np

    from wherry import nn

    plugins.set_fallback("error")
    wherry.manual_seed(0)
    hidden, output = nn.Linear(2, 16), nn.Linear(16, 1)
    inputs = wherry.rand(64, 2) * 2 - 1
    targets = inputs[:, :1] * inputs[:, 1:]
    model = nn.Sequential(hidden, nn.Tanh(), output)
    w1, b1, w2, b2 = (each.detach().numpy() for each in model.parameters())
    expected = np.mean((np.tanh(inputs.numpy() @ w1.T + b1) @ w2.T + b2 - targets.numpy()) ** 2)

    model, inputs, targets = model.to(device), inputs.to(device), targets.to(device)
    optimizer = wherry.optim.Adam(model.parameters(), lr=0.05)
    losses = []
    for _ in range(60):
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(model(inputs), targets)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    first, last = losses[0], losses[-1]
    _require(np.isclose(first, expected, rtol=1e-3), f"the loss is {first:g}, not {expected:g}")
    _require(
        last < first / 10, f"the model does not learn: its loss went from {first:g} to {last:g}"
    )
    return f"the loss fell from {first:.3f} to {last:.3f}, with fallback off"


_CHECKS: dict[str, Callable[[_Devices], str]] = {
    "Version": _version,
    "Vector target": _vector_target,
    "Threads": _threads,
    "BLAS": _blas,
    "CUDA": _cuda,
    "MPI": _mpi,
    "Plug-ins": _plugins,
    "Compiler": _compiler,
}


def main(answer: str, check: str, device: str) -> None:
    """Run one check, or train on the device, and write what was found to the file `answer`."""
    devices: _Devices = []
    try:
        state, text = "ok", _train(device) if device else _CHECKS[check](devices)
    except _Absent as absence:
        state, text = "absent", str(absence)
    except Exception as error:
        state, text = "FAULT", str(error) or type(error).__name__
    found = {"state": state, "text": text, "devices": devices}
    Path(answer).write_text(json.dumps(found), encoding="ascii")
