"""Calling a layer that has hooks. Stored layers name `Hook` by this module, so it must stay."""

from __future__ import annotations

import functools
import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from wherry import _core
from wherry._hooks import RemovableHandle
from wherry.nn.modules._backward_taps import BackwardTaps

if TYPE_CHECKING:
    from wherry.nn.modules.module import Layer


class Hook:
    """One registration of a function."""

    # Whether the tensors that a backward hook watches are copied, so that they may be written.
    copies = False

    def __init__(
        self, function: Callable[..., Any], with_kwargs: bool = False, always_call: bool = False
    ) -> None:
        if not callable(function):
            raise TypeError(f"a hook must be callable, but it is {type(function).__name__}")
        self.function = function
        self.with_kwargs = with_kwargs
        self.always_call = always_call


# Each stage that has hooks, with a tuple of them, so that a hook may remove itself as it runs.
Hooks = dict[str, tuple[Hook, ...]]


def add_hook(hooks: Hooks, stage: str, hook: Hook, prepend: bool = False) -> RemovableHandle:
    """Add a hook to a stage, last or first."""
    others = hooks.get(stage, ())
    hooks[stage] = (hook, *others) if prepend else (*others, hook)
    return RemovableHandle(lambda: remove_hooks(hooks, stage, lambda x: x is hook), id(hook))


def remove_hooks(hooks: Hooks, stage: str, is_meant: Callable[[Hook], bool]) -> None:
    """Remove some hooks of a stage, and the stage with its last."""
    if rest := tuple(hook for hook in hooks.get(stage, ()) if not is_meant(hook)):
        hooks[stage] = rest
    else:
        hooks.pop(stage, None)


# Those of all layers. One of the stage "around" is called as `function(call, layer, args, kwargs)`
# in the place of `call(layer, args, kwargs)`, so it sees the other hooks at work too.
_global_hooks: Hooks = {}
_global_lock = threading.RLock()


def add_global_hook(stage: str, hook: Hook) -> RemovableHandle:
    """Add a hook to a stage of every layer, where it runs before the layer's own."""
    with _global_lock:
        handle = add_hook(_global_hooks, stage, hook)
        _core.set_all_layers_have_hooks(True)

    def remove() -> None:
        with _global_lock:
            handle.remove()
            _core.set_all_layers_have_hooks(bool(_global_hooks))

    return RemovableHandle(remove, handle.id)


def _hooks_at(layer: Layer, stage: str) -> tuple[Hook, ...]:
    return _global_hooks.get(stage, ()) + layer._hooks.get(stage, ())


def call_with_hooks(layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Call `forward` between the layer's hooks."""
    call: Callable[..., Any] = _call_between_hooks
    for hook in _global_hooks.get("around", ()):
        call = functools.partial(hook.function, call)
    return call(layer, args, kwargs)


def _call_between_hooks(layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    output = None
    called: list[Hook] = []

    def call_after(hook: Hook) -> Any:
        called.append(hook)
        return hook.function(layer, args, *[kwargs] * hook.with_kwargs, output)

    try:
        for hook in _hooks_at(layer, "before_forward"):
            args, kwargs = _call_before(hook, layer, args, kwargs)
        before, after = _hooks_at(layer, "before_backward"), _hooks_at(layer, "backward")
        taps = BackwardTaps(layer, before, after) if before or after else None
        args = taps.tap_inputs(args) if taps else args
        output = layer.forward(*args, **kwargs)
        for hook in _hooks_at(layer, "forward"):
            if (replacement := call_after(hook)) is not None:
                output = replacement
    except Exception:
        for hook in _hooks_at(layer, "forward"):
            if hook.always_call and hook not in called:
                try:
                    call_after(hook)
                except Exception as second:
                    warnings.warn(f"after forward failed, so did a hook: {second}", stacklevel=2)
        raise
    return taps.tap_output(output) if taps else output


def _call_before(
    hook: Hook, layer: Layer, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    result = hook.function(layer, args, *[kwargs] * hook.with_kwargs)
    if result is None:
        return args, kwargs
    if not hook.with_kwargs:
        return result if isinstance(result, tuple) else (result,), kwargs
    if not isinstance(result, tuple) or len(result) != 2:
        raise RuntimeError("a forward pre-hook with kwargs must return None or (args, kwargs)")
    return result


class ForwardSignature:
    """Gives `inspect.signature` that of `forward` for a layer, and leaves its class alone."""

    def __get__(self, layer: Layer | None, owner: type) -> Any:
        import inspect

        return None if layer is None else inspect.signature(layer.forward)
