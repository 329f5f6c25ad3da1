"""Gradients, the modes that govern them, and functions with a derivative of your own."""

import importlib as _importlib
import typing as _typing

from wherry.autograd._anomaly import detect_anomaly, set_detect_anomaly
from wherry.autograd._gradcheck import GradcheckError, gradcheck, gradgradcheck
from wherry.autograd._modes import enable_grad, inference_mode, no_grad, set_grad_enabled
from wherry.autograd._passes import backward, grad
from wherry.autograd._variable import Variable
from wherry.autograd.function import Function

__all__ = [
    "Function",
    "GradcheckError",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "grad",
    "gradcheck",
    "gradgradcheck",
    "inference_mode",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]

if _typing.TYPE_CHECKING:
    from wherry.autograd import functional as functional
    from wherry.autograd import grad_mode as grad_mode
    from wherry.autograd import graph as graph
    from wherry.autograd import profiler as profiler
else:

    def __getattr__(name: str) -> object:
        if name in ("functional", "grad_mode"):
            return _importlib.import_module(f"{__name__}.{name}")
        if name in ("DeviceType", "ProfilerActivity"):
            return getattr(_importlib.import_module("wherry.profiler"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
