"""The few names of PyTorch's compiled module that programs reach for."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

from wherry._compat import missing
from wherry._core import Generator as Generator
from wherry._core import Tensor
from wherry.nn import functional

TensorBase = _TensorBase = Tensor
_nn = functional
# A profile records its stacks without these settings, so they are only kept.
_profiler = SimpleNamespace(_ExperimentalConfig=SimpleNamespace)


def _get_tracing_state() -> None:
    """Nothing is being traced."""


def _are_functorch_transforms_active() -> bool:
    """Inside `wherry.func` too, tensors are ordinary ones."""
    return False


def _log_api_usage_once(event: str) -> None:
    """Wherry keeps no such log."""


def _steer_compiler(*settings: object) -> None:
    """There is no compiler to steer."""


def __getattr__(name: str) -> Any:
    if name.startswith(("_jit_set_", "_jit_override_")):
        return _steer_compiler
    raise missing.internal(f"_C.{name}")
