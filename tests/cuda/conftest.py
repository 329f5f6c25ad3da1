"""These tests run on a GPU, or on the simulated one that WHERRY_CUDA_LIBRARY names."""

import pytest
from schedules import SCHEDULES, scheduled

import wherry
from op_table.runner import Runner


@pytest.fixture(autouse=True)
def _without_fallback():
    """The GPU has a kernel or a composite for everything."""
    with wherry.plugins.fallback("error"):
        yield


@pytest.fixture
def without_tf32(monkeypatch):
    """Convolutions keep all of float32's bits, as on the CPU."""
    monkeypatch.setattr(wherry.backends.cudnn, "allow_tf32", False)


@pytest.fixture(scope="session")
def on_gpu():
    """Runs rows of the op table on the first GPU."""
    return Runner(wherry, "cuda")


@pytest.fixture(params=SCHEDULES, ids=lambda schedule: schedule[0])
def every_schedule(request):
    """Repeats a test so that small tensors take the paths of large ones."""
    with scheduled(*request.param):
        yield
