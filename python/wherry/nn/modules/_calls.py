"""What surrounds a layer's `forward` only now and then: hooks, and the note on an error."""

from __future__ import annotations

import functools
import threading
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from wherry import _core
from wherry._core import Tensor
from wherry._hooks import RemovableHandle
from wherry.autograd import Function
from wherry.nn.modules._members import dotted

if TYPE_CHECKING:
    from wherry.nn.modules.module import Layer

Grads = tuple[Tensor | None, ...]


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

    def remove() -> None:
        if rest := tuple(other for other in hooks.get(stage, ()) if other is not hook):
            hooks[stage] = rest
        else:
            hooks.pop(stage, None)

    return RemovableHandle(remove, id(hook))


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
        is_tapped = _hooks_at(layer, "before_backward") or _hooks_at(layer, "backward")
        taps = _BackwardTaps(layer) if is_tapped else None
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


class _Tap(Function):
    """Passes tensors through, and all their gradients at once through a function."""

    @staticmethod
    def forward(ctx: Any, function: Callable[[Grads], Grads], *tensors: Tensor) -> Grads:
        ctx.function = function
        ctx.set_materialize_grads(False)
        return tensors

    @staticmethod
    def backward(ctx: Any, *grads: Tensor | None) -> Grads:
        return None, *ctx.function(grads)


def _tapped(
    values: tuple[Any, ...], function: Callable[[Grads], Grads], copies: bool
) -> tuple[Any, ...]:
    """The values, whose gradients go through `function`. It sees None where there is none."""
    count = len(values)
    places = [at for at in range(count) if _wants_grad(values[at])]
    if not places:
        return values

    def on_grads(grads: Grads) -> Grads:
        results = function(tuple(map(dict(zip(places, grads, strict=True)).get, range(count))))
        return tuple(results[at] for at in places)

    views = _Tap.apply(on_grads, *(values[at] for at in places))
    tapped = {at: view.clone() if copies else view for at, view in zip(places, views, strict=True)}
    return tuple(tapped.get(at, value) for at, value in enumerate(values))


def _wants_grad(value: object) -> bool:
    return isinstance(value, Tensor) and value.requires_grad and _core.is_grad_enabled()


class _BackwardTaps:
    """Calls a layer's backward hooks when the gradients of one of its calls go by."""

    def __init__(self, layer: Layer) -> None:
        self._layer = layer
        self._hooks = {stage: _hooks_at(layer, stage) for stage in ("before_backward", "backward")}
        self._copies = any(hook.copies for hook in self._hooks["backward"])
        self._blanks: list[Tensor | None] = []
        self._inputs_want_grad = False
        self._grad_output: Grads | None = None

    def tap_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self._blanks = [
            arg.new_zeros(()).expand(arg.shape) if isinstance(arg, Tensor) else None for arg in args
        ]
        self._inputs_want_grad = any(map(_wants_grad, args))
        return _tapped(args, self._on_grad_input, self._copies)

    def tap_output(self, output: Any) -> Any:
        if isinstance(output, tuple):
            tapped = _tapped(output, self._on_grad_output, self._copies)
            return getattr(output, "_make", type(output))(tapped)
        if not isinstance(output, Tensor):
            message = f"backward hooks need a tensor or a tuple, not a {type(output).__name__}"
            warnings.warn(message, stacklevel=2)
        return _tapped((output,), self._on_grad_output, self._copies)[0]

    def _through(self, stage: str, grads: Grads, *more: Grads) -> Grads:
        for hook in self._hooks[stage]:
            result = hook.function(self._layer, grads, *more)
            if result is not None and len(result) != len(grads):
                raise RuntimeError(f"a backward hook gave {len(result)} gradients for {len(grads)}")
            grads = grads if result is None else tuple(result)
        return grads

    def _on_grad_output(self, grads: Grads) -> Grads:
        self._grad_output = grads = self._through("before_backward", grads)
        if not self._inputs_want_grad:
            unwanted = self._through("backward", (None,) * len(self._blanks), grads)
            if any(grad is not None for grad in unwanted):
                raise RuntimeError("a backward hook gave a gradient, but no input requires one")
        return grads

    def _on_grad_input(self, grads: Grads) -> Grads:
        grad_output, self._grad_output = self._grad_output, None
        if grad_output is None:  # A higher derivative reached the inputs but not the outputs.
            return grads
        pairs = zip(grads, self._blanks, strict=True)
        filled = tuple(blank if grad is None else grad for grad, blank in pairs)
        return self._through("backward", filled, grad_output)


class ForwardSignature:
    """Gives `inspect.signature` that of `forward` for a layer, and leaves its class alone."""

    def __get__(self, layer: Layer | None, owner: type) -> Any:
        import inspect

        return None if layer is None else inspect.signature(layer.forward)


# The errors that Wherry raises. The arguments of any other may be data, so it gets a note instead.
_ERRORS_WITH_MESSAGES = (
    IndexError,
    NotImplementedError,
    RuntimeError,
    TypeError,
    ValueError,
    _core.LinAlgError,
    _core.OutOfMemoryError,
)


def note_layer(layer: Layer, error: Exception) -> None:
    """Say on an error which layer it came from. Each layer that it leaves lengthens the path."""
    try:
        layer._check_initialised()
    except AttributeError as cause:
        error.args = cause.args
        return
    state = vars(error)
    inner_id, path, kind, old_line = state.get("_layer_trail", (None, "", "", ""))
    step = next((name for name, other in layer.named_modules() if id(other) == inner_id), None)
    if step is None:
        path, kind, old_line = "", layer._get_name(), ""
    else:
        path = dotted(step, path)
    line = f"  in {path} ({kind})" if path else f"  in {kind}"
    state["_layer_trail"] = id(layer), path, kind, line

    if type(error) in _ERRORS_WITH_MESSAGES and [*map(type, error.args)] == [str]:
        message = error.args[0].removesuffix(f"\n{old_line}")
        error.args = (f"{message}\n{line}",)
    else:
        notes = [note for note in state.get("__notes__", ()) if note != old_line]
        state["__notes__"] = [*notes, line]
