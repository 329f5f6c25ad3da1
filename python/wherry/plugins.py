"""Devices that separately built libraries bring, and what happens when a device lacks a kernel."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from typing import Literal

from wherry import _core
from wherry._core import FallbackWarning

__all__ = [
    "FallbackWarning",
    "device_name",
    "devices",
    "discover",
    "fallback",
    "fallback_counts",
    "get_fallback",
    "kernels",
    "load",
    "reset_fallback_counts",
    "set_fallback",
    "synchronize",
]

_Mode = Literal["warn", "allow", "error"]
# In the order of `wherry::plugins::Fallback`.
_MODES: tuple[_Mode, ...] = ("warn", "allow", "error")


def load(path: str | os.PathLike[str]) -> _core.device:
    """Load a plug-in for good, and give its kind of device. Loading it again changes nothing."""
    return _core.load_plugin(os.fsencode(path))


def discover() -> list[str]:
    """Load the plug-ins that WHERRY_PLUGINS lists, and those of installed packages.

    Gives why each that failed did so. Naming a device that is not known yet does this too.
    """
    return [failure.decode(errors="replace") for failure in _core.discover_plugins()]


def _load_installed() -> list[bytes]:
    from importlib.metadata import entry_points

    failures = []
    for entry in entry_points(group="wherry.plugins"):
        try:
            load(entry.load())
        except Exception as error:  # A broken package must not cost the user the others.
            failures.append(f"the entry point {entry.name} = {entry.value}: {error}")
    return [failure.encode(errors="replace") for failure in failures]


def devices() -> list[_core.device]:
    """Every device of the plug-ins that are loaded, in the order of loading."""
    return _core.plugin_devices()


def device_name(device: _core.device | str) -> str:
    """What the device's maker calls it, or else its kind."""
    return _core.device_name(_core.device(device))


def kernels(device: _core.device | str) -> list[str]:
    """The names of the kernels that the device has, sorted."""
    return _core.device_kernels(_core.device(device))


def synchronize(device: _core.device | str) -> None:
    """Wait until the device has done all its work."""
    _core.synchronize_device(_core.device(device))


def set_fallback(mode: _Mode) -> None:
    """Choose, for all threads, what happens when a device lacks a kernel that has no composite.

    With "warn" it runs on the CPU, with a `FallbackWarning` the first time for each kernel and kind
    of device. With "allow" it does so in silence. With "error" it raises NotImplementedError.
    """
    if mode not in _MODES:
        raise ValueError(f"the fallback is 'warn', 'allow' or 'error', not {mode!r}")
    _core.set_fallback(_MODES.index(mode))


def get_fallback() -> _Mode:
    """The mode of `set_fallback`. It starts as WHERRY_FALLBACK says, or as "warn"."""
    return _MODES[_core.get_fallback()]


@contextlib.contextmanager
def fallback(mode: _Mode) -> Iterator[None]:
    """`set_fallback` until the end of a `with` block."""
    before = get_fallback()
    set_fallback(mode)
    try:
        yield
    finally:
        set_fallback(before)


def fallback_counts(device_type: _core.device | str) -> dict[str, int]:
    """How many times each kernel has run on the CPU in place of that kind of device."""
    return _core.fallback_counts(_core.device(device_type))


def reset_fallback_counts() -> None:
    """Forget the counts of all devices, and which warnings were given."""
    _core.reset_fallback_counts()
