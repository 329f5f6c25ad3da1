"""The base class of optimizers."""

from __future__ import annotations

import copy
import functools
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

from wherry import _core, _deferred
from wherry._core import Tensor
from wherry._hooks import RemovableHandle
from wherry._marks import record_function

__all__ = [
    "Optimizer",
    "ParamsT",
    "StateDict",
    "register_optimizer_step_post_hook",
    "register_optimizer_step_pre_hook",
    "required",
]

ParamsT = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
StateDict = dict[str, Any]
_Hook = Callable[..., Any]
# By the moment at which they run. Each is in a list of its own, which tells two of one apart.
_Hooks = dict[str, list[list[_Hook]]]

_global_hooks: _Hooks = {}


class _Required:
    def __repr__(self) -> str:
        return "<required parameter>"

    def __reduce__(self) -> str:
        return "required"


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


def _parameters_of(optimizer: Optimizer) -> list[Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def _add_hook(hooks: _Hooks, moment: str, hook: _Hook, prepend: bool = False) -> RemovableHandle:
    entry, others = [hook], hooks.get(moment, [])
    hooks[moment] = [entry, *others] if prepend else [*others, entry]

    def remove() -> None:
        if others := [other for other in hooks.pop(moment, []) if other is not entry]:
            hooks[moment] = others

    return RemovableHandle(remove)


def _hooks_at(moment: str, *tables: _Hooks | None) -> list[_Hook]:
    return [hook for table in tables if table for (hook,) in table.get(moment, [])]


def register_optimizer_step_pre_hook(hook: _Hook) -> RemovableHandle:
    """`Optimizer.register_step_pre_hook` for all optimizers. It runs before their own hooks."""
    return _add_hook(_global_hooks, "before step", hook)


def register_optimizer_step_post_hook(hook: _Hook) -> RemovableHandle:
    """`Optimizer.register_step_post_hook` for all optimizers. It runs after their own hooks."""
    return _add_hook(_global_hooks, "after step", hook)


def _step_with_hooks(step: _Hook, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    optimizer = args[0]
    for hook in _hooks_at("before step", _global_hooks, optimizer._registered_hooks):
        result = hook(optimizer, args, kwargs)
        if result is None:
            continue
        if not (isinstance(result, tuple) and len(result) == 2):
            raise RuntimeError(
                f"a step's pre-hook must give None or (args, kwargs), not {result!r}"
            )
        args, kwargs = result
    optimizer._is_within_step = True
    try:
        loss = step(*args, **kwargs)
    finally:
        del optimizer._is_within_step
    for hook in _hooks_at("after step", optimizer._registered_hooks, _global_hooks):
        hook(optimizer, args, kwargs)
    return loss


def _hooked(step: _Hook) -> _Hook:
    """`step` with the hooks around it, unless it is called by a subclass's, which has them."""

    @functools.wraps(step)
    def hooked(self: Optimizer, /, *args: Any, **kwargs: Any) -> Any:
        if _core.current_recorder() is not None:
            return _deferred.step(self, hooked, args, kwargs)
        is_watched = self._registered_hooks or _global_hooks or _core.is_profiling()
        if is_watched and not self._is_within_step:
            with record_function(f"Optimizer.step#{type(self).__name__}.step"):
                return _step_with_hooks(step, (self, *args), kwargs)
        return step(self, *args, **kwargs)

    return hooked


class Optimizer:
    """Holds groups of parameters with their options, and the state of each parameter.

    `params` are tensors, `(name, tensor)` pairs, or dicts that each have `"params"` and any options
    that differ from `defaults`. A subclass defines `step`.
    """

    # Defaults on the class, since optimizers that wrap another often skip `__init__`.
    _registered_hooks: _Hooks | None = None
    _is_within_step = False
    # Whether `step(closure)` is the same as `closure()` and then `step()`.
    _calls_closure_once = False

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        owner = next(base for base in cls.__mro__ if "step" in vars(base))
        if owner is cls or not issubclass(owner, Optimizer):
            cls.step = _hooked(cls.step)  # type: ignore[method-assign]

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
        if _core.current_recorder() is not None:
            clear = functools.partial(Optimizer.zero_grad, self)
            _deferred.zero_grad(clear, _parameters_of(self), set_to_none)
        else:
            _core.zero_grads(self.param_groups, set_to_none)

    def minimize(
        self,
        loss: Tensor,
        startup_program: object = None,
        parameters: Iterable[Tensor] | None = None,
        no_grad_set: Iterable[Tensor] | None = None,
    ) -> tuple[list[Any], list[tuple[Tensor, Tensor]]]:
        """Take a step that lowers `loss`, for `parameters` or else for all of its own.

        For a variable of a program that is appended to the program. The step uses the gradients
        that `loss.backward()` has left. If there are none it computes them, and drops them again.
        As in Paddle the result is a list of ops, which is empty here, and the pairs of parameter
        and gradient.
        """
        from wherry.static._gradients import minimize

        return [], minimize(self, loss, parameters, no_grad_set)

    def state_dict(self) -> dict[str, Any]:
        """The live state and the groups, with each parameter replaced by its position."""
        for hook in _hooks_at("before state_dict", self._registered_hooks):
            hook(self)
        positions: dict[int, int] = {}
        for position, parameter in enumerate(_parameters_of(self)):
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
        return self._through_hooks("after state_dict", {"state": state, "param_groups": groups})

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Take a copy of saved state and options. If they do not fit, nothing changes."""
        state_dict = self._through_hooks("before load", dict(state_dict))
        groups = copy.deepcopy(self._fitting_groups(state_dict))
        positions = [position for group in groups for position in group["params"]]
        parameters = dict(zip(positions, _parameters_of(self), strict=True))
        for group, own in zip(groups, self.param_groups, strict=True):
            group["params"] = own["params"]
            if "param_names" in own:
                group.setdefault("param_names", own["param_names"])
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            if key in parameters:
                state[parameters[key]] = self._restored_state(value, parameters[key])
            else:
                state[key] = copy.deepcopy(value)
        self._accept_loaded(groups, state)
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in _hooks_at("after load", self._registered_hooks):
            hook(self)

    def register_step_pre_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may give new ones."""
        return self._register_hook("before step", hook)

    def register_step_post_hook(self, hook: _Hook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return self._register_hook("after step", hook)

    def register_state_dict_pre_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer)` before a state dict is made."""
        return self._register_hook("before state_dict", hook, prepend)

    def register_state_dict_post_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` on each new state dict. It may give another."""
        return self._register_hook("after state_dict", hook, prepend)

    def register_load_state_dict_pre_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer, state_dict)` before loading. It may give another to load."""
        return self._register_hook("before load", hook, prepend)

    def register_load_state_dict_post_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(optimizer)` after loading."""
        return self._register_hook("after load", hook, prepend)

    def __getstate__(self) -> dict[str, Any]:
        # An instance's own `step` is a patch that is bound to it, so a copy must not have it.
        transient = ("_registered_hooks", "_is_within_step", "step")
        return {key: value for key, value in vars(self).items() if key not in transient}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for index, group in enumerate(self.param_groups):
            lines.append(f"Parameter Group {index}")
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])

    def _register_hook(self, moment: str, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        if self._registered_hooks is None:
            self._registered_hooks = {}
        return _add_hook(self._registered_hooks, moment, hook, prepend)

    def _through_hooks(self, moment: str, state_dict: StateDict) -> StateDict:
        for hook in _hooks_at(moment, self._registered_hooks):
            result = hook(self, state_dict)
            state_dict = state_dict if result is None else result
        return state_dict

    def _fitting_groups(self, state_dict: StateDict) -> list[dict[str, Any]]:
        saved_groups: list[dict[str, Any]] = state_dict["param_groups"]
        sizes = [len(group["params"]) for group in self.param_groups]
        saved_sizes = [len(group["params"]) for group in saved_groups]
        if sizes != saved_sizes:
            raise ValueError(
                f"load_state_dict: the saved groups have {saved_sizes} parameters, "
                f"but the optimizer's have {sizes}"
            )
        return saved_groups

    def _restored_state(self, value: Any, parameter: Tensor, key: Any = None) -> Any:
        """A copy of saved state, with its tensors on the parameter's device."""
        if isinstance(value, Tensor):
            return self._restored_tensor(value, parameter, key)
        if isinstance(value, dict):
            return {
                name: self._restored_state(item, parameter, name) for name, item in value.items()
            }
        if type(value) in (list, tuple):
            return type(value)(self._restored_state(item, parameter) for item in value)
        return copy.deepcopy(value)

    def _restored_tensor(self, value: Tensor, parameter: Tensor, key: Any) -> Tensor:
        """A half-precision parameter's state keeps its dtype if it is that or float32."""
        if key == "step":
            return value.detach().clone()
        restored = _core.restored_state(value, parameter, False)
        return restored.to(value.dtype) if value.dtype == parameter.dtype else restored

    def _check_parameters(self, params: list[Any]) -> None:
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"only tensors can be optimized, not {type(param).__name__}")
            if not (param.is_leaf or param.retains_grad):
                raise ValueError("a non-leaf tensor cannot be optimized. Detach it first.")
        identities = set(map(id, params))
        if not identities.isdisjoint(map(id, _parameters_of(self))):
            raise ValueError("some parameters appear in more than one parameter group")
        if len(identities) != len(params):
            warnings.warn("a duplicate parameter in a group is updated twice a step", stacklevel=4)

    def _check_group(self, group: dict[str, Any]) -> None:
        """Raise if the options of a new group make no sense."""

    def _accept_loaded(self, groups: list[dict[str, Any]], state: dict[Any, Any]) -> None:
        """Complete what is about to be loaded, or raise if it is not this optimizer's."""
