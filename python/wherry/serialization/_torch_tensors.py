"""Tensors as PyTorch's pickles spell them. A storage is a flat tensor, and its type a dtype."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

from wherry import _copies, _core
from wherry._core import Tensor
from wherry._size import Size
from wherry.nn.parameter import Parameter

TYPE_NAMES = {
    _core.bool: "Bool",
    _core.uint8: "Byte",
    _core.int8: "Char",
    _core.int16: "Short",
    _core.int32: "Int",
    _core.int64: "Long",
    _core.float16: "Half",
    _core.bfloat16: "BFloat16",
    _core.float32: "Float",
    _core.float64: "Double",
    _core.complex64: "ComplexFloat",
    _core.complex128: "ComplexDouble",
}

# A piece stays in cache between being copied and being hashed.
PIECE_BYTES = 1 << 18


def memory_of(storage: Tensor) -> memoryview:
    """The bytes of a flat CPU tensor, which must outlive them."""
    return memoryview((ctypes.c_char * storage.nbytes).from_address(storage.data_ptr())).cast("B")


def _resolved(tensor: Tensor, marks: dict[str, bool]) -> Tensor:
    """PyTorch can put off a negation or a conjugation."""
    tensor = -tensor if marks.get("neg") else tensor
    return tensor.conj() if marks.get("conj") else tensor


def _rebuild_tensor(
    storage: Tensor,
    offset: int,
    shape: tuple[int, ...],
    strides: tuple[int, ...],
    requires_grad: bool = False,
    hooks: object = None,
    marks: dict[str, bool] | None = None,
) -> Tensor:
    tensor = _core.view_storage(storage, offset, shape, strides)
    if marks and tensor.numel() > storage.numel():  # An expanded tensor can claim any size.
        tensor = _core.view_storage(_resolved(storage, marks), offset, shape, strides)
    elif marks:
        tensor = _resolved(tensor, marks)
    return tensor.requires_grad_(requires_grad)


def _rebuild_typed_tensor(*arguments: Any) -> Tensor:
    storage, *view, dtype = arguments[:7]
    if storage.dtype is not dtype:
        raise RuntimeError(f"it holds a tensor of {dtype} in a storage of {storage.dtype}")
    return _rebuild_tensor(storage, *view, *arguments[7:])


def set_state(tensor: Tensor, state: Any) -> Tensor:
    """Give a tensor the attributes that were pickled with it."""
    if hasattr(type(tensor), "__setstate__"):
        tensor.__setstate__(state)  # type: ignore[attr-defined]
    elif isinstance(state, tuple) and len(state) > 2:
        # Before PyTorch 0.4 this is (data, grad, hooks, requires_grad, volatile), or in the last
        # versions (requires_grad, volatile, hooks).
        if len(state) == 5:
            tensor.data = state[0]
        tensor.requires_grad_(state[3] if len(state) == 5 else state[0])
    else:
        attributes, slots = state if isinstance(state, tuple) else (state, None)
        if not (isinstance(attributes, dict | None) and isinstance(slots, dict | None)):
            raise RuntimeError("the attributes of a tensor are no dict")
        for name in slots or ():
            if hasattr(Tensor, name) and getattr(type(tensor), name) is getattr(Tensor, name):
                raise RuntimeError(f"it takes a tensor's {name} for a slot")
        _copies.with_state(tensor, attributes or {}, slots or {})
    return tensor


def _rebuild_parameter(
    data: Tensor, requires_grad: bool, hooks: object, state: Any = None
) -> Tensor:
    return set_state(Parameter(data, requires_grad), state)


def _rebuild_subclass(
    rebuild: Callable[..., Tensor], kind: type, arguments: tuple[Any, ...], state: Any
) -> Tensor:
    if rebuild not in (_rebuild_tensor, _rebuild_typed_tensor) or type(arguments) is not tuple:
        raise RuntimeError("it rebuilds a subclass of Tensor from what is no tensor")
    data = rebuild(*arguments)
    return set_state(_core.make_subclass(kind, data, data.requires_grad), state)


def _make_device(kind: str, index: int | None = None) -> _core.device:
    """Given the class itself, a pickle could make a device and skip its constructor."""
    return _core.device(kind, index)


#: Their fourth argument has a tensor's attributes, which may be anything.
TAKING_ATTRIBUTES = (_rebuild_parameter, _rebuild_subclass)

GLOBALS: dict[str, Any] = {
    "torch.Size": Size,
    "torch.Tensor": Tensor,
    "torch.device": _make_device,
    "torch.nn.parameter.Parameter": Parameter,
    "torch.storage.UntypedStorage": _core.uint8,
    "torch._tensor._rebuild_from_type_v2": _rebuild_subclass,
    "torch._utils._rebuild_parameter": _rebuild_parameter,
    "torch._utils._rebuild_parameter_with_state": _rebuild_parameter,
    "torch._utils._rebuild_tensor": _rebuild_tensor,
    "torch._utils._rebuild_tensor_v2": _rebuild_tensor,
    "torch._utils._rebuild_tensor_v3": _rebuild_typed_tensor,
    **{str(dtype).replace("wherry", "torch"): dtype for dtype in TYPE_NAMES},
    **{
        f"{module}.{name}{kind}": dtype
        for dtype, name in TYPE_NAMES.items()
        for module in ("torch", "torch.cuda")
        for kind in ("Storage", "Tensor")
    },
}
