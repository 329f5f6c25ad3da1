"""Registering a hook on every layer at once."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from wherry._hooks import RemovableHandle
from wherry.nn.modules._calls import Hook, add_global_hook

_Function = Callable[..., Any]


def register_module_forward_pre_hook(hook: _Function) -> RemovableHandle:
    """`Layer.register_forward_pre_hook` for all layers. It runs before their own hooks."""
    return add_global_hook("before_forward", Hook(hook))


def register_module_forward_hook(
    hook: _Function, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """`Layer.register_forward_hook` for all layers. It runs before their own hooks."""
    return add_global_hook("forward", Hook(hook, with_kwargs, always_call))


def register_module_full_backward_pre_hook(hook: _Function) -> RemovableHandle:
    """`Layer.register_full_backward_pre_hook` for all layers. It runs before their own hooks."""
    return add_global_hook("before_backward", Hook(hook))


def register_module_full_backward_hook(hook: _Function) -> RemovableHandle:
    """`Layer.register_full_backward_hook` for all layers. It runs before their own hooks."""
    return add_global_hook("backward", Hook(hook))


def register_module_backward_hook(hook: _Function) -> RemovableHandle:
    """`Layer.register_backward_hook` for all layers. It runs before their own hooks."""
    registration = Hook(hook)
    registration.copies = True
    return add_global_hook("backward", registration)
