"""Showing a layer's backward hooks the gradients of its inputs and outputs."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from wherry import _core
from wherry._core import Tensor
from wherry.autograd import Function

if TYPE_CHECKING:
    from wherry.nn.modules._calls import Hook
    from wherry.nn.modules.module import Layer

Grads = tuple[Tensor | None, ...]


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


class BackwardTaps:
    """Calls a layer's backward hooks when the gradients of one of its calls go by."""

    def __init__(self, layer: Layer, before: tuple[Hook, ...], after: tuple[Hook, ...]) -> None:
        self._layer = layer
        self._before, self._after = before, after
        self._copies = any(hook.copies for hook in after)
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

    def _through(self, hooks: tuple[Hook, ...], grads: Grads, *more: Grads) -> Grads:
        for hook in hooks:
            result = hook.function(self._layer, grads, *more)
            if result is not None and len(result) != len(grads):
                raise RuntimeError(f"a backward hook gave {len(result)} gradients for {len(grads)}")
            grads = grads if result is None else tuple(result)
        return grads

    def _on_grad_output(self, grads: Grads) -> Grads:
        self._grad_output = grads = self._through(self._before, grads)
        if not self._inputs_want_grad:
            unwanted = self._through(self._after, (None,) * len(self._blanks), grads)
            if any(grad is not None for grad in unwanted):
                raise RuntimeError("a backward hook gave a gradient, but no input requires one")
        return grads

    def _on_grad_input(self, grads: Grads) -> Grads:
        grad_output, self._grad_output = self._grad_output, None
        if grad_output is None:  # A higher derivative reached the inputs but not the outputs.
            return grads
        pairs = zip(grads, self._blanks, strict=True)
        filled = tuple(blank if grad is None else grad for grad, blank in pairs)
        return self._through(self._after, filled, grad_output)
