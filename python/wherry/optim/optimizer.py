"""The base class of optimizers."""

from __future__ import annotations

import copy
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from wherry import _core
from wherry._core import Tensor

__all__ = ["Optimizer", "ParamsT", "required"]

ParamsT = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"


required = _Required()
"""As a default, it makes every group give a value of its own."""


def _ordered(params: Any) -> list[Any]:
    if isinstance(params, (set, frozenset)):
        raise TypeError("the parameters are a set, whose order changes between runs. Use a list.")
    return list(params)


def _split_names(group: dict[str, Any]) -> None:
    """Make `params` a list of tensors, and move any names that came with them to `param_names`."""
    params = group["params"]
    params = [params] if isinstance(params, Tensor) else _ordered(params)
    names = [param[0] for param in params if isinstance(param, tuple)]
    if names and len(names) != len(params):
        raise ValueError("either all the parameters have names, or none")
    group["params"] = [param[1] for param in params] if names else params
    if names:
        group["param_names"] = names


def _restored(value: Any, parameter: Tensor, key: Any = None) -> Any:
    """A copy of saved state, with its tensors on the parameter's device and in its precision."""
    if isinstance(value, Tensor):
        return _core.restored_state(value, parameter, key == "step")
    if isinstance(value, dict):
        return {name: _restored(item, parameter, name) for name, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_restored(item, parameter) for item in value)
    return copy.deepcopy(value)


class Optimizer:
    """Holds groups of parameters with their options, and the state of each parameter.

    `params` are tensors, `(name, tensor)` pairs, or dicts that each have `"params"` and any options
    that differ from `defaults`. A subclass defines `step`.
    """

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimizer takes an iterable of tensors or dicts, not one tensor")
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        groups = _ordered(params)
        if not groups:
            raise ValueError("the optimizer got an empty parameter list")
        for group in groups if isinstance(groups[0], dict) else [{"params": groups}]:
            self.add_param_group(group)

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Add more parameters. The options that the dict lacks are the optimizer's defaults."""
        if not isinstance(param_group, dict):
            raise TypeError(f"a group must be a dict, not {type(param_group).__name__}")
        group = dict(param_group)
        _split_names(group)
        self._check_parameters(group["params"])
        if self.param_groups and ("param_names" in group) != (
            "param_names" in self.param_groups[0]
        ):
            raise ValueError("either all the groups have names for their parameters, or none")
        for key, default in self.defaults.items():
            if group.setdefault(key, default) is required:
                raise ValueError(f"a group gives no value for the required option {key!r}")
        self._check_group(group)
        param_group.update(group)
        self.param_groups.append(param_group)

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters. `closure` computes the gradients, and gives the loss."""
        raise NotImplementedError(f"{type(self).__name__} does not define step")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients of all the parameters, or fill them with zeros."""
        _core.zero_grads(self.param_groups, set_to_none)

    def state_dict(self) -> dict[str, Any]:
        """The live state and the groups, with each parameter replaced by its position."""
        positions: dict[int, int] = {}
        for position, parameter in enumerate(self._parameters()):
            positions.setdefault(id(parameter), position)
        groups = [
            {key: value for key, value in group.items() if key != "params"}
            | {"params": [positions[id(parameter)] for parameter in group["params"]]}
            for group in self.param_groups
        ]
        state = {
            positions[id(key)] if isinstance(key, Tensor) else key: value
            for key, value in self.state.items()
            if id(key) in positions or not isinstance(key, Tensor)
        }
        return {"state": state, "param_groups": groups}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a copy of saved state and options. If they do not fit, nothing changes."""
        saved_groups = state_dict["param_groups"]
        sizes = [len(group["params"]) for group in self.param_groups]
        saved_sizes = [len(group["params"]) for group in saved_groups]
        if sizes != saved_sizes:
            raise ValueError(
                f"load_state_dict: the saved groups have {saved_sizes} parameters, "
                f"but the optimizer's have {sizes}"
            )
        groups = copy.deepcopy(saved_groups)
        positions = [position for group in groups for position in group["params"]]
        parameters = dict(zip(positions, self._parameters(), strict=True))
        for group, own in zip(groups, self.param_groups, strict=True):
            group["params"] = own["params"]
            if "param_names" in own:
                group.setdefault("param_names", own["param_names"])
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            if key in parameters:
                state[parameters[key]] = _restored(value, parameters[key])
            else:
                state[key] = copy.deepcopy(value)
        self._accept_loaded(groups, state)
        self.__setstate__({"state": state, "param_groups": groups})

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for index, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {index}")
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def _check_parameters(self, params: list[Any]) -> None:
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"only tensors can be optimized, not {type(param).__name__}")
            if not (param.is_leaf or param.retains_grad):
                raise ValueError("a non-leaf tensor cannot be optimized. Detach it first.")
        identities = set(map(id, params))
        if not identities.isdisjoint(map(id, self._parameters())):
            raise ValueError("some parameters appear in more than one parameter group")
        if len(identities) != len(params):
            warnings.warn("a duplicate parameter in a group is updated twice a step", stacklevel=4)

    def _check_group(self, group: dict[str, Any]) -> None:
        """Raise if the options of a new group make no sense."""

    def _accept_loaded(self, groups: list[dict[str, Any]], state: dict[Any, Any]) -> None:
        """Complete what is about to be loaded, or raise if it is not this optimizer's."""
