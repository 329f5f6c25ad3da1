"""The vector code that runs on this processor."""

from wherry import _core

__all__ = ["get_cpu_capability"]


def get_cpu_capability() -> str:
    """The name "AVX512" or "AVX2", or "DEFAULT" for any other code."""
    target = _core.device_name("cpu").partition("_")[0].upper()
    return {"AMX": "AVX512", "AVX512": "AVX512", "AVX2": "AVX2"}.get(target, "DEFAULT")
