"""`FloatTensor` and its kin: constructors that cast, and that `isinstance` reads as a dtype."""

from __future__ import annotations

from typing import Any

from wherry import _core
from wherry._core import Tensor
from wherry._size import Size

__all__ = [
    "BFloat16Tensor",
    "BoolTensor",
    "ByteTensor",
    "CharTensor",
    "DoubleTensor",
    "FloatTensor",
    "HalfTensor",
    "IntTensor",
    "LongTensor",
    "ShortTensor",
]

_BY_DTYPE: dict[_core.dtype, _TensorType] = {}


class _TensorType(type):
    dtype: _core.dtype
    is_cuda = False

    def __call__(cls, *args: Any, size: Any = None, device: Any = None) -> Tensor:
        if device is not None and _core.device(device).type != "cpu":
            raise RuntimeError(f"{cls.__name__} is on the CPU. For {device}, use wherry.tensor.")
        return construct(args if size is None else (*args, Size(size)), cls.dtype)

    def __instancecheck__(cls, instance: object) -> bool:
        kind = (instance.dtype, instance.device.type) if isinstance(instance, Tensor) else None
        return kind == (cls.dtype, "cuda" if cls.is_cuda else "cpu")


def _define(name: str, dtype: _core.dtype) -> Any:
    doc = f"`Tensor(...)` in {dtype}."
    _BY_DTYPE[dtype] = _TensorType(
        name, (), {"dtype": dtype, "__module__": "wherry", "__doc__": doc}
    )
    return _BY_DTYPE[dtype]


BFloat16Tensor = _define("BFloat16Tensor", _core.bfloat16)
BoolTensor = _define("BoolTensor", _core.bool)
ByteTensor = _define("ByteTensor", _core.uint8)
CharTensor = _define("CharTensor", _core.int8)
DoubleTensor = _define("DoubleTensor", _core.float64)
FloatTensor = _define("FloatTensor", _core.float32)
HalfTensor = _define("HalfTensor", _core.float16)
IntTensor = _define("IntTensor", _core.int32)
LongTensor = _define("LongTensor", _core.int64)
ShortTensor = _define("ShortTensor", _core.int16)
# As in PyTorch, these two are names that `Tensor.type` gives and takes, and no more.
_define("ComplexFloatTensor", _core.complex64)
_define("ComplexDoubleTensor", _core.complex128)


def construct(args: tuple[Any, ...], dtype: _core.dtype) -> Tensor:
    """`Tensor(*args)` in a dtype."""
    result = _core.tensor_from_arguments(args, dtype)
    if result.dtype is not dtype:
        raise TypeError(f"expected a tensor of {dtype}, not {result.dtype}. Convert it with `to`.")
    return result


def new(self: Tensor, *args: Any, size: Any = None, device: Any = None) -> Tensor:
    """`Tensor(*args)` with this tensor's dtype and device."""
    made = construct(args if size is None else (*args, Size(size)), self.dtype)
    return _core.to(made, self.device if device is None else device)


def type_method(self: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """This tensor in a dtype or a type such as `FloatTensor`. With neither, its type's name."""
    if dtype is None:
        place = "" if self.is_cpu else f"{self.device.type}."
        return f"wherry.{place}{_BY_DTYPE[self.dtype].__name__}"
    name = f"{dtype.__module__}.{dtype.__name__}" if isinstance(dtype, _TensorType) else dtype
    for kind in _BY_DTYPE.values():
        if name in (f"wherry.{kind.__name__}", f"torch.{kind.__name__}"):
            return _core.to(_core.to(self, "cpu"), kind.dtype)
        if name in (f"wherry.cuda.{kind.__name__}", f"torch.cuda.{kind.__name__}"):
            return _core.to(self if self.is_cuda else self.cuda(), kind.dtype)
        for device in _core.plugin_devices():
            if name == f"wherry.{device.type}.{kind.__name__}":
                is_there = self.device.type == device.type
                return _core.to(self if is_there else _core.to(self, device.type), kind.dtype)
    if not isinstance(dtype, _core.dtype):
        raise ValueError(f"type: {dtype!r} is neither a dtype nor a type of tensor")
    return _core.to(self, dtype)
