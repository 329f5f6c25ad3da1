"""The optimizers whose step is one call into C++. The classes hold only their state."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from wherry import _core
from wherry._core import Tensor
from wherry.autograd._modes import enable_grad
from wherry.optim.optimizer import Optimizer, ParamsT

# A saved group may lack these: C++ has no hints, and its AdamW is always decoupled.
_OPTIONAL_KEYS = (
    "foreach",
    "capturable",
    "differentiable",
    "fused",
    "decoupled_weight_decay",
)
_BUFFERS = ("momentum_buffer", "exp_avg", "exp_avg_sq", "max_exp_avg_sq")


class _BuiltIn(Optimizer):
    _take_step: Callable[[Any, Any], None]
    _check_options: Callable[[Any], None]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update each parameter that has a gradient. Calls `closure` first, and gives its loss."""
        loss = None if closure is None else enable_grad()(closure)()
        self._take_step(self.param_groups, self.state)
        return loss

    def _check_group(self, group: dict[str, Any]) -> None:
        if group.get("differentiable"):
            raise NotImplementedError(f"{type(self).__name__}: a step cannot be differentiable")
        self._check_options(group)

    def _accept_loaded(self, groups: list[dict[str, Any]], state: dict[Any, Any]) -> None:
        for group in groups:
            for key in _OPTIONAL_KEYS:
                if key in self.defaults:
                    group.setdefault(key, self.defaults[key])
            try:
                self._check_group(group | {"lr": abs(group["lr"])})
            except KeyError as key:
                raise ValueError(
                    f"load_state_dict: a saved group has no {key}, "
                    f"so it is not from {type(self).__name__}"
                ) from None
        for parameter in self._parameters():
            _accept_state(state.get(parameter, {}), parameter)


def _accept_state(entries: dict[str, Any], parameter: Tensor) -> None:
    if isinstance(entries.get("step"), (int, float)):
        entries["step"] = _core.full((), entries["step"], dtype=_core.float32)
    for key in _BUFFERS:
        if isinstance(entries.get(key), Tensor) and entries[key].shape != parameter.shape:
            raise ValueError(
                f"load_state_dict: the saved {key} has shape {list(entries[key].shape)}, "
                f"but its parameter has shape {list(parameter.shape)}"
            )


def _defaults(arguments: dict[str, Any]) -> dict[str, Any]:
    """The options among the `locals()` of a constructor, in their order."""
    return {k: v for k, v in arguments.items() if k not in ("self", "params", "__class__")}


class SGD(_BuiltIn):
    """Gradient descent, with or without momentum. `foreach` and `fused` change nothing."""

    _take_step = staticmethod(_core.sgd_step)
    _check_options = staticmethod(_core.check_sgd_group)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float | Tensor = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, _defaults(locals()))


class Momentum(_BuiltIn):
    """Gradient descent with momentum, on gradients that are multiplied by `rescale_grad`."""

    _take_step = staticmethod(_core.momentum_step)
    _check_options = staticmethod(_core.check_momentum_group)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        momentum: float = 0.9,
        nesterov: bool = False,
        weight_decay: float = 0,
        rescale_grad: float = 1,
    ) -> None:
        super().__init__(params, _defaults(locals()))


class Adam(_BuiltIn):
    """Adam, or AMSGrad. `foreach`, `capturable` and `fused` change nothing."""

    _take_step = staticmethod(_core.adam_step)
    _check_options = staticmethod(_core.check_adam_group)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(params, _defaults(locals()))


class AdamW(Adam):
    """Adam whose weight decay shrinks the parameters directly."""

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float | Tensor, float | Tensor] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, **_defaults(locals()), decoupled_weight_decay=True)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:
            group["decoupled_weight_decay"] = True


class LAMB(_BuiltIn):
    """Adam with a step scaled, for each tensor, by the norm of the tensor over that of the step."""

    _take_step = staticmethod(_core.lamb_step)
    _check_options = staticmethod(_core.check_lamb_group)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-6,
        weight_decay: float = 0.01,
        bias_correction: bool = True,
        grad_averaging: bool = True,
        max_grad_norm: float | None = 1.0,
        trust_clip: bool = False,
        always_adapt: bool = False,
    ) -> None:
        super().__init__(params, _defaults(locals()))
