"""Calling a model so that the call leaves no mark on it."""

from __future__ import annotations

import contextlib
import functools
import operator
import random
import sys
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from wherry import _core
from wherry._core import Tensor
from wherry.nn import Layer, Parameter
from wherry.nn.parameter import UninitializedBuffer, UninitializedParameter, is_lazy


def rehearse(run: Callable[[], object], held: object) -> None:
    """Call `run`, and then put back the random states and whatever `held` holds.

    That is layers with their attributes, built-in containers, and tensors with their gradients.
    """
    with contextlib.ExitStack() as undo:
        undo.callback(random.setstate, random.getstate())
        if numpy_random := sys.modules.get("numpy.random"):
            undo.callback(numpy_random.set_state, numpy_random.get_state(legacy=False))
        _core.rehearse(_keep(held, undo), run)


def _keep(root: object, undo: contextlib.ExitStack) -> list[Tensor]:
    """Has `undo` restore the layers and containers below `root`, and gives the tensors there."""
    tensors: list[Tensor] = []
    seen: dict[int, object] = {}
    stand_in = functools.cache(_another_lazy)
    pending = [root]
    while pending:
        value = pending.pop()
        if not isinstance(value, _KEPT) or id(value) in seen:
            continue
        seen[id(value)] = value
        if isinstance(value, Tensor):
            tensors.append(value)
            if value.is_leaf:
                pending.append(value.grad)
                undo.callback(_restore_leaf, value, value.requires_grad, value.grad)
        elif isinstance(value, Layer):
            # A lazy layer changes its class, and so do its tensors, which cannot change back.
            attributes = vars(value)
            undo.callback(_restore_class, value, type(value))
            undo.callback(_restore, attributes, _contents(attributes))
            pending += (each for each in attributes.values() if not is_lazy(each))
            attributes |= {name: stand_in(x) for name, x in attributes.items() if is_lazy(x)}
        else:
            pending += (contents := _contents(value))
            undo.callback(_restore, value, contents)
    return tensors


_KEPT = Tensor, Layer, dict, list, tuple, set, deque


def _another_lazy(tensor: Tensor) -> Tensor:
    kind = UninitializedParameter if isinstance(tensor, Parameter) else UninitializedBuffer
    another: Tensor = kind(tensor.requires_grad, tensor.device, tensor.dtype)
    return another


def _contents(container: Iterable[Any]) -> list[Any]:
    """The items, or the keys and values in turn."""
    if isinstance(container, dict):
        return [each for item in container.items() for each in item]
    return list(container)


def _restore(container: Any, contents: list[Any]) -> None:
    now = _contents(container)
    if len(now) == len(contents) and all(map(operator.is_, now, contents)):
        return
    container.clear()
    if isinstance(container, dict):
        for key, value in zip(contents[::2], contents[1::2], strict=True):
            container[key] = value
    elif isinstance(container, set):
        container.update(contents)
    else:
        container.extend(contents)


def _restore_leaf(tensor: Tensor, requires_grad: bool, grad: Tensor | None) -> None:
    """A model may differentiate within its forward pass, as one that gives forces does."""
    if not tensor.is_leaf:
        return
    if tensor.requires_grad != requires_grad:
        tensor.requires_grad_(requires_grad)
    if tensor.grad is not grad:
        tensor.grad = grad


def _restore_class(layer: Layer, kind: type[Layer]) -> None:
    if type(layer) is not kind:
        layer.__class__ = kind
