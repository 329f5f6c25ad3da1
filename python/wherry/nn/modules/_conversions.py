"""Moving a layer's tensors to another device, dtype or kind of memory."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from wherry import _core
from wherry._core import Tensor
from wherry.autograd import no_grad
from wherry.nn.parameter import is_lazy

if TYPE_CHECKING:
    from wherry.nn.modules.module import Layer

Converter = Callable[[Tensor], Tensor]


def convert_own_tensors(layer: Layer, convert: Converter) -> None:
    """Each parameter stays the same object, so ties and optimizers survive."""
    for _, parameter in layer._parameters.present():
        grad = parameter.grad
        with no_grad():
            if (converted := convert(parameter)) is not parameter:
                parameter.data = converted
                parameter.grad = None if grad is None else convert(grad)
    for name, buffer in layer._buffers.present():
        if is_lazy(buffer):
            buffer.data = convert(buffer)
        else:
            layer._buffers[name] = convert(buffer)


def _is_differentiable(dtype: object) -> bool:
    return isinstance(dtype, _core.dtype) and (dtype.is_floating_point or dtype.is_complex)


def converter(
    args: tuple[Any, ...],
    device: Any,
    dtype: Any,
    non_blocking: bool,
    memory_format: _core.memory_format | None,
) -> Converter:
    """What `Layer.to` does to each tensor."""
    for target in args:
        if isinstance(target, Tensor):
            device, dtype = target.device, target.dtype
        elif isinstance(target, _core.dtype | type):
            dtype = target
        elif target is not None and not isinstance(target, bool):
            device = target
    dtype = {float: _core.float64, complex: _core.complex128}.get(dtype, dtype)
    if dtype is not None and not _is_differentiable(dtype):
        raise TypeError(f"to: a layer takes only floating and complex dtypes, not {dtype!r}")
    return lambda tensor: tensor.to(
        device,
        dtype if _is_differentiable(tensor.dtype) else None,
        non_blocking=non_blocking,
        memory_format=memory_format if tensor.dim() in (4, 5) else None,
    )


def share_memory(layer: Layer) -> None:
    """`Layer.share_memory`."""
    from wherry._shared_memory import share

    if any(map(is_lazy, [*layer.parameters(), *layer.buffers()])):
        raise RuntimeError("share_memory: a lazy layer has no elements until it is first called")
    gradients = [x.grad for x in layer.parameters() if x.grad is not None]
    share([*layer.parameters(), *gradients, *layer.buffers()])
