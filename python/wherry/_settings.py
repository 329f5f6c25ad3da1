"""PyTorch's switches for the whole process that have nothing to switch in Wherry.

Every op is deterministic already, and backward runs on the caller's thread. The choices are kept,
for programs that read them back.
"""

from __future__ import annotations

import importlib
import operator
from types import ModuleType, SimpleNamespace

from wherry import _core

__all__ = [
    "are_deterministic_algorithms_enabled",
    "get_deterministic_debug_mode",
    "get_device_module",
    "get_num_interop_threads",
    "is_deterministic_algorithms_warn_only_enabled",
    "set_deterministic_debug_mode",
    "set_flush_denormal",
    "set_num_interop_threads",
    "use_deterministic_algorithms",
]

_DEBUG_MODES = ("default", "warn", "error")
_chosen = SimpleNamespace(deterministic=False, warn_only=False, interop_threads=1)


def use_deterministic_algorithms(mode: bool, *, warn_only: bool = False) -> None:
    """A hint: all of Wherry's algorithms are deterministic."""
    if not isinstance(mode, bool) or not isinstance(warn_only, bool):
        raise TypeError("use_deterministic_algorithms: mode and warn_only must be True or False")
    _chosen.deterministic, _chosen.warn_only = mode, warn_only


def are_deterministic_algorithms_enabled() -> bool:
    """The mode last given to `use_deterministic_algorithms`."""
    return _chosen.deterministic


def is_deterministic_algorithms_warn_only_enabled() -> bool:
    """The `warn_only` last given to `use_deterministic_algorithms`."""
    return _chosen.warn_only


def set_deterministic_debug_mode(debug_mode: int | str) -> None:
    """`use_deterministic_algorithms` by 0 or "default", 1 or "warn", 2 or "error"."""
    level = _DEBUG_MODES.index(debug_mode) if debug_mode in _DEBUG_MODES else debug_mode
    if level not in (0, 1, 2):
        raise RuntimeError(f"the debug mode is 0 to 2 or in {_DEBUG_MODES}, not {debug_mode!r}")
    use_deterministic_algorithms(level != 0, warn_only=level == 1)


def get_deterministic_debug_mode() -> int:
    """The level that `set_deterministic_debug_mode` would take for the present choice."""
    return 2 - _chosen.warn_only if _chosen.deterministic else 0


def set_num_interop_threads(num: int) -> None:
    """A hint: Wherry runs ops one after another, each on the threads of `set_num_threads`."""
    if operator.index(num) < 1:
        raise RuntimeError(f"set_num_interop_threads: the count must be positive, not {num}")
    _chosen.interop_threads = operator.index(num)


def get_num_interop_threads() -> int:
    """What `set_num_interop_threads` was last given, at first 1."""
    return _chosen.interop_threads


def set_flush_denormal(mode: bool) -> bool:
    """Whether the mode could be set. Wherry always keeps denormal numbers."""
    return not mode


def get_device_module(device: _core.device | str | None = None) -> ModuleType:
    """`wherry.cuda` or `wherry.cpu`, for a device or else for the best one of the machine."""
    if device is None:
        device = "cuda" if _core.cuda_device_count() else "cpu"
    kind = _core.device(device).type
    if any(kind == each.type for each in _core.plugin_devices()):
        raise RuntimeError(f"get_device_module: {kind} has no module. Use wherry.plugins.")
    return importlib.import_module(f"wherry.{kind}")
