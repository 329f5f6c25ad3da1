"""The parts of a thread's autocast, read and set one at a time, with no block to end them."""

from __future__ import annotations

from typing import Any

from wherry import _core

__all__ = [
    "clear_autocast_cache",
    "get_autocast_cpu_dtype",
    "get_autocast_gpu_dtype",
    "is_autocast_cache_enabled",
    "is_autocast_cpu_enabled",
    "set_autocast_cache_enabled",
    "set_autocast_cpu_dtype",
    "set_autocast_cpu_enabled",
    "set_autocast_dtype",
    "set_autocast_enabled",
    "set_autocast_gpu_dtype",
]


def _change(
    device_type: str,
    dtype: _core.dtype | None = None,
    enabled: bool | None = None,
    cache_enabled: bool | None = None,
) -> None:
    enabled = _core.is_autocast_enabled(device_type) if enabled is None else enabled
    _core.set_autocast_state(_core.autocast_state_with(device_type, dtype, enabled, cache_enabled))


def set_autocast_enabled(device_type: Any = "cuda", enabled: bool | None = None) -> None:
    """Turn autocast on or off for a kind of device. A lone flag is for CUDA."""
    if enabled is None:
        device_type, enabled = "cuda", device_type
    if not isinstance(enabled, bool):
        raise TypeError(f"set_autocast_enabled: True or False is needed, not {enabled!r}")
    _change(device_type, enabled=enabled)


def set_autocast_dtype(device_type: str, dtype: _core.dtype) -> None:
    """Choose the half type for a kind of device."""
    _change(device_type, dtype)


def set_autocast_cache_enabled(enabled: bool) -> None:
    """Choose whether autocast keeps the weights that it has converted."""
    _change("cpu", cache_enabled=enabled)


def is_autocast_cache_enabled() -> bool:
    """Whether autocast keeps the weights that it has converted."""
    enabled: bool = _core.autocast_state().cache_enabled
    return enabled


def clear_autocast_cache() -> None:
    """Drop the converted weights."""
    before = _core.autocast_state()
    for device_type in ("cpu", "cuda", *(device.type for device in _core.plugin_devices())):
        _change(device_type, enabled=False)
    _core.set_autocast_state(before)


def is_autocast_cpu_enabled() -> bool:
    """`is_autocast_enabled("cpu")`."""
    return _core.is_autocast_enabled("cpu")


def set_autocast_cpu_enabled(enabled: bool) -> None:
    """`set_autocast_enabled` for "cpu"."""
    set_autocast_enabled("cpu", enabled)


def get_autocast_cpu_dtype() -> _core.dtype:
    """`get_autocast_dtype("cpu")`."""
    return _core.get_autocast_dtype("cpu")


def get_autocast_gpu_dtype() -> _core.dtype:
    """`get_autocast_dtype("cuda")`."""
    return _core.get_autocast_dtype("cuda")


def set_autocast_cpu_dtype(dtype: _core.dtype) -> None:
    """`set_autocast_dtype` for "cpu"."""
    _change("cpu", dtype)


def set_autocast_gpu_dtype(dtype: _core.dtype) -> None:
    """`set_autocast_dtype` for "cuda"."""
    _change("cuda", dtype)
