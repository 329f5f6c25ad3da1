"""Layers that learn the size of their input from the first call, or from a state dict."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from wherry._core import Tensor
from wherry.autograd import no_grad
from wherry.nn.modules import batchnorm, conv, instancenorm, linear
from wherry.nn.modules._calls import Hook, add_hook, remove_hooks
from wherry.nn.modules._state import own_state
from wherry.nn.modules.module import Layer
from wherry.nn.parameter import Parameter, UninitializedBuffer, UninitializedParameter, is_lazy

__all__ = [
    "LazyBatchNorm1d",
    "LazyBatchNorm2d",
    "LazyBatchNorm3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
    "LazyInstanceNorm1d",
    "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
    "LazyLinear",
    "LazyModuleMixin",
]


def _initialize(layer: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    with no_grad():
        layer.initialize_parameters(*args, **kwargs)
    if layer.has_uninitialized_params():
        raise RuntimeError(f"{layer._get_name()}: initialize_parameters left a tensor unshaped")
    remove_hooks(layer._hooks, "before_forward", lambda hook: hook.function is _initialize)
    if layer.cls_to_become is not None:
        layer.__class__ = layer.cls_to_become


class LazyModuleMixin(Layer):
    """For a layer with `UninitializedParameter`s, which its `initialize_parameters` materializes.

    That is called with the arguments of the first call. The layer is a `cls_to_become` afterwards.
    """

    cls_to_become: type | None = None

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        add_hook(self._hooks, "before_forward", Hook(_initialize, with_kwargs=True))

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Define this to give each tensor its shape and its values."""
        raise NotImplementedError(f"{type(self).__name__} defines no initialize_parameters")

    def has_uninitialized_params(self: Any) -> bool:
        """Whether one of the layer's own tensors still has no shape."""
        return any(map(is_lazy, [*self._parameters.values(), *self._buffers.values()]))

    def _load_from_state_dict(self: Any, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        for name, tensor in own_state(self):
            source = state.get(prefix + name)
            if is_lazy(tensor) and isinstance(source, Tensor) and source.numel() > 0:
                tensor.materialize(source.shape)  # type: ignore[attr-defined]
        super()._load_from_state_dict(state, prefix, *rest)


class _BuiltIn(LazyModuleMixin):
    """Takes the arguments of the layer that it will become, less the first: the input's size."""

    _size_name: str

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, *args, **kwargs)
        for name, tensor in own_state(self):
            if tensor.ndim > 0:
                kind = (
                    UninitializedParameter if isinstance(tensor, Parameter) else UninitializedBuffer
                )
                setattr(self, name, kind(device=tensor.device, dtype=tensor.dtype))

    def _size_of(self, input: Tensor) -> int:
        raise NotImplementedError

    def _shape_of(self, name: str) -> tuple[int, ...]:
        raise NotImplementedError

    def initialize_parameters(self: Any, input: Tensor, *args: Any, **kwargs: Any) -> None:
        setattr(self, self._size_name, self._size_of(input))
        unshaped = {name: tensor for name, tensor in own_state(self) if is_lazy(tensor)}
        for name, shape in [(name, self._shape_of(name)) for name in unshaped]:
            unshaped[name].materialize(shape)  # type: ignore[attr-defined]
        if unshaped:
            loaded = [(x, x.clone()) for name, x in own_state(self) if name not in unshaped]
            self.reset_parameters()
            for tensor, values in loaded:
                tensor.copy_(values)


def _constructor(layer: Any) -> Callable[..., None]:
    """One whose signature is the layer's, less the first argument."""

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        _BuiltIn.__init__(self, *args, **kwargs)

    vars(__init__)["__wrapped__"] = functools.partial(layer.__init__, None)
    return __init__


class LazyLinear(_BuiltIn, linear.Linear):
    """`Linear` with no `in_features`."""

    __init__ = _constructor(linear.Linear)
    cls_to_become = linear.Linear
    _size_name = "in_features"

    def _size_of(self, input: Tensor) -> int:
        return input.size(-1)

    def _shape_of(self, name: str) -> tuple[int, ...]:
        return (self.out_features, self.in_features)[: 2 if name == "weight" else 1]


class _LazyConvolution(_BuiltIn):
    _size_name = "in_channels"

    def _size_of(self: Any, input: Tensor) -> int:
        return input.size(-1 - len(self.kernel_size))

    def _shape_of(self: Any, name: str) -> tuple[int, ...]:
        if fault := self._find_fault():
            raise ValueError(f"{self._get_name()}: {fault}")
        rows, columns = (self.out_channels, self.in_channels)[:: -1 if self.transposed else 1]
        weight = rows, columns // self.groups, *self.kernel_size
        return weight if name == "weight" else (self.out_channels,)


class _LazyNorm(_BuiltIn):
    _size_name = "num_features"

    def _size_of(self: Any, input: Tensor) -> int:
        self._check_input_dim(input)
        is_instance_norm = isinstance(self, instancenorm._InstanceNorm)
        return input.size(1 - self._input_dims[-1] if is_instance_norm else 1)

    def _shape_of(self: Any, name: str) -> tuple[int, ...]:
        return (self.num_features,)


class _LazyInstanceNorm(_LazyNorm):
    """As in PyTorch, these alone among instance norms are affine and keep statistics by default."""

    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(eps, momentum, affine, track_running_stats, device, dtype, bias=bias)


def _lazy(mixin: type, layer: type) -> Any:
    doc = f"`{layer.__name__}` with no first argument."
    members: dict[str, Any] = {"cls_to_become": layer, "__doc__": doc, "__module__": __name__}
    if "__init__" not in vars(mixin):
        members["__init__"] = _constructor(layer)
    return type(f"Lazy{layer.__name__}", (mixin, layer), members)


LazyBatchNorm1d = _lazy(_LazyNorm, batchnorm.BatchNorm1d)
LazyBatchNorm2d = _lazy(_LazyNorm, batchnorm.BatchNorm2d)
LazyBatchNorm3d = _lazy(_LazyNorm, batchnorm.BatchNorm3d)
LazyConv1d = _lazy(_LazyConvolution, conv.Conv1d)
LazyConv2d = _lazy(_LazyConvolution, conv.Conv2d)
LazyConv3d = _lazy(_LazyConvolution, conv.Conv3d)
LazyConvTranspose1d = _lazy(_LazyConvolution, conv.ConvTranspose1d)
LazyConvTranspose2d = _lazy(_LazyConvolution, conv.ConvTranspose2d)
LazyConvTranspose3d = _lazy(_LazyConvolution, conv.ConvTranspose3d)
LazyInstanceNorm1d = _lazy(_LazyInstanceNorm, instancenorm.InstanceNorm1d)
LazyInstanceNorm2d = _lazy(_LazyInstanceNorm, instancenorm.InstanceNorm2d)
LazyInstanceNorm3d = _lazy(_LazyInstanceNorm, instancenorm.InstanceNorm3d)
