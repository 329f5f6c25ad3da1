"""Gradients, the modes that govern them, and functions with a derivative of your own."""

from wherry.autograd._anomaly import detect_anomaly, set_detect_anomaly
from wherry.autograd._gradcheck import GradcheckError, gradcheck, gradgradcheck
from wherry.autograd._modes import enable_grad, inference_mode, no_grad, set_grad_enabled
from wherry.autograd._passes import backward, grad
from wherry.autograd.function import Function

__all__ = [
    "Function",
    "GradcheckError",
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
