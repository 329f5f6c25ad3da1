"""Schedules of the learning rate. Call a schedule's `step` after the optimizer's."""

from __future__ import annotations

import copy
import operator
from collections.abc import Iterable
from typing import Any

from wherry import _core
from wherry._core import Tensor
from wherry.optim.optimizer import Optimizer

__all__ = ["CosineAnnealingLR", "CosineWarmupLR", "LRScheduler"]
__dir__ = __all__.copy


def _snapshot(lr: Any) -> Any:
    return lr.clone() if isinstance(lr, Tensor) else lr


class LRScheduler:
    """The base of schedules. A subclass defines `get_lr`, in terms of `last_epoch` and `base_lrs`.

    A `last_epoch` other than -1 continues a schedule on an optimizer that has been through it.
    """

    # Subclasses written for PyTorch look at this before they warn.
    _get_lr_called_within_step = True

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        if not isinstance(optimizer, Optimizer):
            raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")
        for index, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", _snapshot(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(f"group {index} has no 'initial_lr' for the schedule to resume from")
        self.optimizer = optimizer
        self.base_lrs = self._rates("initial_lr")
        self.last_epoch = last_epoch
        self._step_count = 0
        self.step()

    def get_lr(self) -> list[Any]:
        """The rate of each group at `last_epoch`. It is for `step`; others use `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} does not define get_lr")

    def get_last_lr(self) -> list[Any]:
        """The rate that each group was last given."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Give each group its next rate, or that of `epoch`."""
        self._check_group_count(self.base_lrs)
        self._step_count += 1
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._set_rates(self.get_lr() if epoch is None else self._get_closed_form_lr())
        self._last_lr: list[Any] = self._rates("lr")

    def state_dict(self) -> dict[str, Any]:
        """Every attribute but the optimizer, and as `group_lrs` the rates that its groups have."""
        attributes = {key: value for key, value in vars(self).items() if key != "optimizer"}
        return attributes | {"group_lrs": self._rates("lr")}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore the schedule and the groups' rates, before or after the optimizer's own state."""
        attributes = {key: copy.copy(value) for key, value in state_dict.items()}
        rates = attributes.pop("group_lrs", attributes.get("_last_lr"))
        base_lrs = attributes.get("base_lrs", self.base_lrs)
        self._check_group_count(base_lrs)
        if rates is not None:
            self._set_rates(rates)
        vars(self).update(attributes)
        for group, base_lr in zip(self.optimizer.param_groups, base_lrs, strict=True):
            group["initial_lr"] = _snapshot(base_lr)

    def _get_closed_form_lr(self) -> list[Any]:
        """The rates at `last_epoch`, whatever they were before."""
        return self.get_lr()

    def _rates(self, key: str) -> list[Any]:
        return [_snapshot(group[key]) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Iterable[Any]) -> None:
        rates = list(rates)
        self._check_group_count(rates)
        for group, lr in zip(self.optimizer.param_groups, rates, strict=True):
            if isinstance(group["lr"], Tensor):
                group["lr"].detach().fill_(float(lr))
            else:
                group["lr"] = lr

    def _check_group_count(self, rates: list[Any]) -> None:
        if len(rates) != len(self.optimizer.param_groups):
            raise ValueError(
                f"the schedule has rates for {len(rates)} groups, "
                f"but the optimizer has {len(self.optimizer.param_groups)}"
            )


_LRScheduler = LRScheduler  # Its name before PyTorch 2.


class CosineAnnealingLR(LRScheduler):
    """Half a cosine, from the base rate down to `eta_min` in `T_max` steps, and then up again.

    Each rate follows from the one before, so it chains with others and respects one set by hand.
    """

    def __init__(
        self, optimizer: Optimizer, T_max: float, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        _core.check_cosine_annealing(T_max, eta_min)
        self.T_max = T_max
        self.eta_min = eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        if self._step_count == 1:
            return self._rates("lr")
        return [
            _core.cosine_annealing_after(self.T_max, self.eta_min, base_lr, self.last_epoch, lr)
            for base_lr, lr in zip(self.base_lrs, self._rates("lr"), strict=True)
        ]

    def _get_closed_form_lr(self) -> list[Any]:
        return [
            _core.cosine_annealing_at(self.T_max, self.eta_min, base_lr, self.last_epoch)
            for base_lr in self.base_lrs
        ]


class CosineWarmupLR(LRScheduler):
    """A linear warm-up from `start_factor` times the base rate, then half a cosine to `min_lr`.

    At each step in `restarts` a new cosine starts, from the base rate times the matching entry of
    `restart_scales`, or 1. The rate depends on the step alone.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        warmup_steps: int,
        total_steps: int,
        min_lr: float = 0,
        start_factor: float = 0,
        restarts: Iterable[int] = (),
        restart_scales: Iterable[float] = (),
    ) -> None:
        self.warmup_steps = operator.index(warmup_steps)
        self.total_steps = operator.index(total_steps)
        self.min_lr = min_lr
        self.start_factor = start_factor
        self.restarts = [operator.index(step) for step in restarts]
        self.restart_scales = list(restart_scales)
        self._rates_at(0, [])  # Checks the options before the optimizer is touched.
        super().__init__(optimizer)

    def get_lr(self) -> list[Any]:
        return self._rates_at(self.last_epoch, self.base_lrs)

    def _rates_at(self, step: int, base_lrs: list[Any]) -> list[float]:
        return _core.cosine_warmup_at(
            self.warmup_steps,
            self.total_steps,
            self.min_lr,
            self.start_factor,
            self.restarts,
            self.restart_scales,
            base_lrs,
            step,
        )
