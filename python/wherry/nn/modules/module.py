"""The base of all layers and models."""

from __future__ import annotations

import functools
from collections import OrderedDict
from collections.abc import Callable, Container, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from wherry import _core, _deferred
from wherry._compat import missing
from wherry._core import Tensor
from wherry._hooks import RemovableHandle
from wherry.nn.modules import _conversions, _state
from wherry.nn.modules._calls import ForwardSignature, Hook, Hooks, add_hook, call_with_hooks
from wherry.nn.modules._error_notes import note_layer
from wherry.nn.modules._global_hooks import (
    register_module_backward_hook,
    register_module_forward_hook,
    register_module_forward_pre_hook,
    register_module_full_backward_hook,
    register_module_full_backward_pre_hook,
)
from wherry.nn.modules._members import Members, check_member, dotted
from wherry.nn.modules._tables import TransientBuffers, hook_table, member_table
from wherry.nn.parameter import Buffer, Parameter

__all__ = [
    "Layer",
    "Module",
    "register_module_backward_hook",
    "register_module_forward_hook",
    "register_module_forward_pre_hook",
    "register_module_full_backward_hook",
    "register_module_full_backward_pre_hook",
]

_Self = TypeVar("_Self", bound="Layer")
_Function = Callable[..., Any]

_NAME_TABLES = ("_parameter_names", "_buffer_names", "_child_names")


def _missing_forward(self: Layer, *input: Any) -> Any:
    """What the layer computes. Call the layer itself, so that its hooks run too."""
    raise NotImplementedError(f"{type(self).__name__} defines no forward")


class Layer(_core.LayerCall):
    """Subclass this, assign parameters and other layers in `__init__`, and define `forward`."""

    forward: _Function = _missing_forward
    call_super_init = False
    training: bool
    _hooks: Hooks
    _parameter_names: dict[str, bool]
    _buffer_names: dict[str, bool]  # With whether each is persistent.
    _child_names: dict[str, bool]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        for table in ("_hooks", *_NAME_TABLES):
            object.__setattr__(self, table, {})
        object.__setattr__(self, "training", True)
        if self.call_super_init:
            super().__init__(*args, **kwargs)
        elif args or kwargs:
            raise TypeError(f"{type(self).__name__}() takes no arguments")

    # Calling a layer runs `forward`. The base does that, and turns to these two when it must.
    __call__: _Function
    _call_with_hooks = call_with_hooks
    _note_error = note_layer
    __signature__ = ForwardSignature()

    # Members.

    _parameters: Members = member_table("_parameter_names")
    _buffers: Members = member_table("_buffer_names")
    _modules: Members = member_table("_child_names")

    @property
    def _non_persistent_buffers_set(self) -> TransientBuffers:
        return TransientBuffers(self._buffer_names)

    @_non_persistent_buffers_set.setter
    def _non_persistent_buffers_set(self, names: Container[str]) -> None:
        self._buffer_names.update({name: name not in names for name in self._buffer_names})

    def _check_initialised(self) -> None:
        try:
            object.__getattribute__(self, "_child_names")
        except AttributeError:
            message = f"{type(self).__name__} must call super().__init__() first"
            raise AttributeError(message) from None

    def _register(
        self, names: dict[str, bool], name: str, value: Any, persistent: bool = True
    ) -> None:
        if name not in names and hasattr(self, name):
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r}")
        object.__setattr__(self, name, value)
        names[name] = persistent

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Add a parameter, or None in the place of one."""
        self._check_initialised()
        check_member(name, param, Parameter)
        self._register(self._parameter_names, name, param)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Add a tensor that is not learnt. It is in the state dict if `persistent`."""
        self._check_initialised()
        check_member(name, tensor, Tensor)
        self._register(self._buffer_names, name, tensor, persistent)

    def add_module(self, name: str, module: Layer | None) -> None:
        """Add a child, or None in the place of one."""
        self._check_initialised()
        check_member(name, module, Layer)
        self._register(self._child_names, name, module)

    register_module = add_module

    def __setattr__(self, name: str, value: Any) -> None:
        kind: type[object]
        if isinstance(value, Parameter) or name in _names(self, "_parameter_names"):
            table, kind = "_parameter_names", Parameter
        elif isinstance(value, Layer) or name in _names(self, "_child_names"):
            table, kind = "_child_names", Layer
        elif isinstance(value, Buffer) or name in _names(self, "_buffer_names"):
            table, kind = "_buffer_names", Tensor
        else:
            object.__setattr__(self, name, value)
            return
        self._check_initialised()
        check_member(name, value, kind)
        object.__setattr__(self, name, value)
        for other in _NAME_TABLES:
            if other != table:
                _names(self, other).pop(name, None)
        names = _names(self, table)
        names[name] = value.persistent if isinstance(value, Buffer) else names.get(name, True)

    if not TYPE_CHECKING:  # With it, a type checker would accept any attribute.

        def __getattr__(self, name: str) -> Any:
            """For subclasses, which in PyTorch must call it to reach the members."""
            return object.__getattribute__(self, name)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        _core.bypass_getattr(cls, Layer)

    def __delattr__(self, name: str) -> None:
        object.__delattr__(self, name)
        for table in _NAME_TABLES:
            _names(self, table).pop(name, None)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A shallow copy has attributes of its own, so it needs its own lists of their names.
        for name, value in state.items():
            object.__setattr__(self, name, dict(value) if name in _NAME_TABLES else value)

    def get_submodule(self, target: str) -> Layer:
        """The layer at a dotted path."""
        layer = self
        for name in target.split(".") if target else ():
            layer = getattr(layer, name)
            if not isinstance(layer, Layer):
                raise AttributeError(f"{name!r} in {target!r} is not a layer")
        return layer

    def set_submodule(self, target: str, module: Layer, strict: bool = False) -> None:
        """Put a layer at a dotted path. With `strict`, it must replace one."""
        if not target or not isinstance(module, Layer):
            raise ValueError("set_submodule needs a path that is not empty, and a layer")
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a dotted path."""
        path, _, name = target.rpartition(".")
        parameter = getattr(self.get_submodule(path), name)
        if not isinstance(parameter, Parameter):
            raise AttributeError(f"{target!r} is not a parameter")
        return parameter

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a dotted path."""
        path, _, name = target.rpartition(".")
        layer = self.get_submodule(path)
        if name not in layer._buffer_names:
            raise AttributeError(f"{target!r} is not a buffer")
        buffer: Tensor = getattr(layer, name)
        return buffer

    # Walks. A layer's own members come first, then its children's in order of registration.

    def named_children(self) -> Iterator[tuple[str, Layer]]:
        """Each direct child once, with its name."""
        seen = set()
        for name, child in self._modules.present():
            if id(child) not in seen:
                seen.add(id(child))
                yield name, child

    def children(self) -> Iterator[Layer]:
        """Each direct child once."""
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Layer] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Layer]]:
        """This layer and all below it, with their paths. Those in `memo` are passed over."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.present():
            yield from child.named_modules(memo, dotted(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator[Layer]:
        """This layer and all below it."""
        return (layer for _, layer in self.named_modules(remove_duplicate=remove_duplicate))

    def _named_tensors(
        self, kind: str, prefix: str, recurse: bool, remove_duplicate: bool
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        layers = self.named_modules(None, prefix, remove_duplicate) if recurse else [(prefix, self)]
        for path, layer in layers:
            for name, tensor in getattr(layer, kind).present():
                if not (remove_duplicate and tensor in seen):
                    seen.add(tensor)
                    yield dotted(path, name), tensor

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """Each parameter with its path. A tied one comes under its first path alone."""
        return self._named_tensors("_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """Each parameter once."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """Each buffer with its path."""
        return self._named_tensors("_buffers", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """Each buffer once."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self: _Self, fn: Callable[[Layer], object]) -> _Self:
        """Call `fn` on every layer, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    # Modes and gradients.

    def train(self: _Self, mode: bool = True) -> _Self:
        """Set `training`, here and in all the layers below."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: the mode must be a bool, not {type(mode).__name__}")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self: _Self) -> _Self:
        """`train(False)`."""
        return self.train(False)

    def requires_grad_(self: _Self, requires_grad: bool = True) -> _Self:
        """Freeze or thaw all the parameters."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients of all the parameters, or fill them with zeros."""
        if _core.current_recorder() is not None:
            clear = functools.partial(Layer.zero_grad, self)
            _deferred.zero_grad(clear, self.parameters(), set_to_none)
            return
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif parameter.grad is not None:
                parameter.grad.detach_().zero_()

    def compile(self, **hints: Any) -> None:
        """Nothing changes: Wherry has no compile step."""

    # Conversions.

    def _apply(self: _Self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> _Self:
        for child in self.children() if recurse else ():
            child._apply(fn)
        _conversions.convert_own_tensors(self, fn)
        return self

    def to(
        self: _Self,
        *args: Any,
        device: Any = None,
        dtype: Any = None,
        non_blocking: bool = False,
        memory_format: _core.memory_format | None = None,
    ) -> _Self:
        """Move to a device, convert the floating tensors to a dtype, or do both like a tensor.

        A memory format applies to the tensors of 4 and 5 dimensions.
        """
        return self._apply(_conversions.converter(args, device, dtype, non_blocking, memory_format))

    def _cast_floating(self: _Self, dtype: _core.dtype) -> _Self:
        """Unlike `to`, this leaves complex tensors as they are."""
        return self._apply(lambda x: x.to(dtype) if x.is_floating_point() else x)

    def to_empty(self: _Self, *, device: Any, recurse: bool = True) -> _Self:
        """Give every tensor new memory on a device, with nothing written to it."""
        return self._apply(lambda tensor: _core.empty_like(tensor, device=device), recurse)

    def type(self: _Self, dst_type: Any) -> _Self:
        """Convert every tensor, floating or not, to a dtype or a type such as `FloatTensor`."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    def share_memory(self: _Self) -> _Self:
        """Move the parameters, their gradients and the buffers into shared memory."""
        _conversions.share_memory(self)
        return self

    def cpu(self: _Self) -> _Self:
        """Move to host memory."""
        return self.to("cpu")

    def cuda(self: _Self, device: Any = None) -> _Self:
        """Move to a GPU, given as a device or by its index."""
        return self.to(f"cuda:{device}" if isinstance(device, int) else device or "cuda")

    def float(self: _Self) -> _Self:
        """Convert the floating tensors to float32."""
        return self._cast_floating(_core.float32)

    def double(self: _Self) -> _Self:
        """Convert the floating tensors to float64."""
        return self._cast_floating(_core.float64)

    def half(self: _Self) -> _Self:
        """Convert the floating tensors to float16."""
        return self._cast_floating(_core.float16)

    def bfloat16(self: _Self) -> _Self:
        """Convert the floating tensors to bfloat16."""
        return self._cast_floating(_core.bfloat16)

    # State dicts.

    def state_dict(
        self, destination: Any = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """Parameters and persistent buffers under every path, sharing the layer's memory.

        A layer that defines `get_extra_state()` and `set_extra_state(state)` adds any value.
        """
        state: dict[str, Any] = OrderedDict() if destination is None else destination
        for hook in self._hooks.get("before_state_dict", ()):
            hook.function(self, prefix, keep_vars)
        self._save_to_state_dict(state, prefix, keep_vars)
        for name, child in self._modules.present():
            child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in self._hooks.get("state_dict", ()):
            if hook.function(self, state, prefix, {}) is not None:
                raise RuntimeError("a state dict hook must work in place, and return None")
        return state

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        for name, tensor in _state.own_state(self):
            destination[prefix + name] = tensor if keep_vars else tensor.detach()
        if hasattr(self, "get_extra_state"):
            destination[prefix + _state.EXTRA_STATE] = self.get_extra_state()

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _state.IncompatibleKeys:
        """Copy the tensors in, or with `assign` adopt them. A refused load changes nothing.

        With `strict` the keys must be exactly those of `state_dict()`.
        """
        return _state.load(self, state_dict, strict, assign, _loads_plainly)

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        keys = (missing_keys, unexpected_keys) if strict else ([], [])
        _state.load_own_state(
            self, state_dict, prefix, local_metadata, _state.IncompatibleKeys(*keys), error_msgs
        )

    # Hooks. Around forward and backward, a result other than None replaces what the hook was shown.

    _forward_pre_hooks = hook_table("before_forward")
    _forward_hooks = hook_table("forward")
    _backward_pre_hooks = hook_table("before_backward")
    _backward_hooks = hook_table("backward")

    def register_forward_pre_hook(
        self, hook: _Function, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(layer, args)`, or `hook(layer, args, kwargs)`, before `forward`."""
        return add_hook(self._hooks, "before_forward", Hook(hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: _Function,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(layer, args, output)` after `forward`, with `always_call` even if it fails."""
        return add_hook(self._hooks, "forward", Hook(hook, with_kwargs, always_call), prepend)

    def register_full_backward_pre_hook(
        self, hook: _Function, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(layer, grad_output)` when the gradients of the outputs are known."""
        return add_hook(self._hooks, "before_backward", Hook(hook), prepend)

    def register_full_backward_hook(
        self, hook: _Function, prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(layer, grad_input, grad_output)` when those of the inputs are known too."""
        return add_hook(self._hooks, "backward", Hook(hook), prepend)

    def register_backward_hook(self, hook: _Function) -> RemovableHandle:
        """The same, on copies of the inputs and outputs, so that in-place ops may follow."""
        registration = Hook(hook)
        registration.copies = True
        return add_hook(self._hooks, "backward", registration)

    def register_state_dict_pre_hook(self, hook: _Function) -> RemovableHandle:
        """Call `hook(layer, prefix, keep_vars)` before the layer adds to a state dict."""
        return add_hook(self._hooks, "before_state_dict", Hook(hook))

    def register_state_dict_post_hook(self, hook: _Function) -> RemovableHandle:
        """Call `hook(layer, state_dict, prefix, metadata)`, which may edit the dict, afterwards."""
        return add_hook(self._hooks, "state_dict", Hook(hook))

    def register_load_state_dict_pre_hook(self, hook: _Function) -> RemovableHandle:
        """Call `hook(layer, state_dict, prefix, metadata, strict, missing, unexpected, errors)`."""
        return add_hook(self._hooks, "before_load", Hook(hook))

    def register_load_state_dict_post_hook(self, hook: _Function) -> RemovableHandle:
        """Call `hook(layer, incompatible_keys)`, which may edit those lists, after loading."""
        return add_hook(self._hooks, "load", Hook(hook))

    def _register_load_state_dict_pre_hook(
        self, hook: _Function, with_module: bool = False
    ) -> RemovableHandle:
        return self.register_load_state_dict_pre_hook(
            hook if with_module else _state.WithoutLayer(hook)
        )

    def _register_state_dict_hook(self, hook: _Function) -> RemovableHandle:
        return self.register_state_dict_post_hook(_state.ReturningState(hook))

    # Printing.

    def extra_repr(self) -> str:
        """Define this to show a layer's settings in its `repr`."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    def _describe_children(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        extra, children = self.extra_repr(), self._describe_children()
        if not children and "\n" not in extra:
            return f"{self._get_name()}({extra})"
        body = "\n".join([extra, *children] if extra else children).replace("\n", "\n  ")
        return f"{self._get_name()}(\n  {body}\n)"

    def __dir__(self) -> list[str]:
        return [name for name in super().__dir__() if not name[:1].isdigit()]


Module = Layer
_IncompatibleKeys = _state.IncompatibleKeys
missing.explain_class(Layer)


def _names(layer: Layer, table: str) -> dict[str, bool]:
    """One of the name tables, empty before `__init__`. It never calls a subclass's fallback."""
    try:
        names: dict[str, bool] = object.__getattribute__(layer, table)
    except AttributeError:
        return {}
    return names


def _addindent(s_: str, numSpaces: int) -> str:
    """Indent all lines but the first. Programs that summarise a model import this."""
    return s_.replace("\n", "\n" + " " * numSpaces)


def _loads_plainly(layer: Layer) -> bool:
    return (
        type(layer)._load_from_state_dict is Layer._load_from_state_dict
        and not hasattr(layer, "set_extra_state")
        and not {"before_load", "load"} & layer._hooks.keys()
    )
