"""Sharing memory with NumPy and, through DLPack, with other libraries; and pickling."""

from __future__ import annotations

import sys
from typing import Any

from wherry import _core
from wherry._core import Tensor

_DLPACK_CPU = (1, 0)
_DLPACK_CUDA, _DLPACK_EXTENSION, _DLPACK_CUDA_MANAGED = 2, 12, 13
_NO_STREAM, _DEFAULT_STREAM = -1, 1
_PICKLE_VERSION = 1

_NUMPY_TYPES = {
    _core.bool: "|b1",
    _core.uint8: "|u1",
    _core.int8: "|i1",
    _core.int16: "<i2",
    _core.int32: "<i4",
    _core.int64: "<i8",
    _core.float16: "<f2",
    _core.float32: "<f4",
    _core.float64: "<f8",
    _core.complex64: "<c8",
    _core.complex128: "<c16",
}


class _ArrayOwner:
    """The base of an array that shares a tensor's memory. It keeps that memory alive."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor.detach()
        self.__array_interface__ = _interface_of(tensor)


def _interface_of(tensor: Tensor) -> dict[str, Any]:
    return {
        "version": 3,
        "shape": tuple(tensor.shape),
        "strides": tuple(stride * tensor.element_size() for stride in tensor.stride()),
        "typestr": _NUMPY_TYPES[tensor.dtype],
        "data": (tensor.data_ptr(), _core.is_read_only(tensor)),
    }


def _stream_number(index: int) -> int:
    """The current stream of a GPU, as DLPack and the CUDA array interface name it."""
    return _core.cuda_current_stream(f"cuda:{index}").handle() or _DEFAULT_STREAM


def cuda_array_interface(self: Tensor) -> dict[str, Any]:
    """What Numba and CuPy read in order to share the memory of a tensor on a GPU."""
    if not self.is_cuda:
        raise AttributeError(f"a tensor on {self.device} has no __cuda_array_interface__")
    if self.requires_grad:
        raise RuntimeError("__cuda_array_interface__: the tensor requires grad. Use detach().")
    if self.dtype not in _NUMPY_TYPES:
        raise TypeError(f"__cuda_array_interface__ has no {self.dtype}. Use DLPack.")
    interface = {**_interface_of(self), "stream": _stream_number(self.get_device())}
    return interface if self.numel() else {**interface, "data": (0, False)}


def is_array(value: object) -> bool:
    """Whether the value is a NumPy array, told without importing NumPy."""
    return isinstance(value, getattr(sys.modules.get("numpy"), "ndarray", ()))


def as_signed(array: Any) -> Any:
    """An array of uint16 as int32, or one of uint32 or uint64 as int64. No dtype holds those."""
    if array.itemsize == 8 and array.size and array.max() >= 2**63:
        raise OverflowError(f"the uint64 element {array.max()} does not fit in int64")
    return array.astype("int32" if array.itemsize == 2 else "int64")


def is_wide_unsigned(array: Any) -> bool:
    """Whether a NumPy array needs `as_signed`."""
    return bool(array.dtype.kind == "u" and array.itemsize > 1)


def from_numpy(ndarray: Any) -> Tensor:
    """A tensor on the memory of a NumPy array. It cannot be written if the array cannot.

    The wider unsigned types give a signed copy. It is read-only, as no write could reach the array.
    """
    if not is_array(ndarray):
        raise TypeError(f"from_numpy: expected a NumPy array, not {type(ndarray).__name__}")
    if is_wide_unsigned(ndarray):
        ndarray = as_signed(ndarray)
        ndarray.flags.writeable = False
    return _core.share_buffer(ndarray)


def numpy(self: Tensor, *, force: bool = False) -> Any:
    """A NumPy array on the same memory. With `force` it may be a copy, made off the tape."""
    from numpy import asarray

    source = self.detach().cpu() if force else self
    if source.requires_grad and _core.is_grad_enabled():
        raise RuntimeError("numpy: the tensor requires grad. Use tensor.detach().numpy().")
    if not source.is_cpu:
        raise TypeError(f"numpy: the tensor is on {source.device}. Use tensor.cpu().numpy().")
    if source.dtype not in _NUMPY_TYPES:
        raise TypeError(f"numpy: NumPy has no {source.dtype}. Use tensor.float().numpy().")
    return asarray(_ArrayOwner(source))


def as_array(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    """What `numpy.asarray` and `numpy.array` call."""
    array = numpy(self)
    if copy is False and dtype is not None and array.dtype != dtype:
        raise ValueError(f"a tensor of {self.dtype} cannot become {dtype} without a copy")
    return array.astype(array.dtype if dtype is None else dtype, copy=bool(copy))


def wrap_array(self: Tensor, array: Any, *details: Any) -> Tensor:
    """What NumPy calls on the result of a ufunc, so that `numpy.exp(tensor)` is a tensor."""
    return from_numpy(array)


def from_dlpack(
    ext_tensor: Any, *, device: _core.device | str | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor on the memory of an object that has `__dlpack__`, or of a DLPack capsule."""
    capsule = ext_tensor
    if hasattr(ext_tensor, "__dlpack__"):
        kind, index = getattr(ext_tensor, "__dlpack_device__", lambda: _DLPACK_CPU)()
        on_gpu = kind in (_DLPACK_CUDA, _DLPACK_CUDA_MANAGED)
        handshake = {"stream": _stream_number(index)} if on_gpu else {}
        try:
            capsule = ext_tensor.__dlpack__(max_version=(1, 0), **handshake)
        except TypeError:  # The producer is older than DLPack 1.0.
            capsule = ext_tensor.__dlpack__(**handshake)
    shared = _core.from_capsule(capsule)
    result = shared.to(device=device, copy=bool(copy))
    if copy is False and result is not shared:
        raise BufferError(f"from_dlpack: the array cannot reach {device} without a copy")
    return result


def to_dlpack(tensor: Tensor) -> object:
    """A DLPack capsule that shares the tensor's memory, and that can be used once.

    On a GPU its consumer must use the current stream, or wait for it.
    """
    return dlpack(tensor.detach(), stream=_NO_STREAM)


def dlpack_device(self: Tensor) -> tuple[int, int]:
    """DLPack's numbers for the device."""
    if self.is_cpu:
        return _DLPACK_CPU
    return _DLPACK_CUDA if self.is_cuda else _DLPACK_EXTENSION, self.get_device()


def _hand_over(tensor: Tensor, stream: int) -> None:
    """Hold back the consumer's stream until the tensor is ready."""
    consumer = _core.cuda_external_stream(0 if stream == _DEFAULT_STREAM else stream, tensor.device)
    consumer.wait_stream(_core.cuda_current_stream(tensor.device))


def dlpack(
    self: Tensor,
    *,
    stream: int | None = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    """What another library's `from_dlpack` calls."""
    if self.requires_grad:
        raise BufferError("__dlpack__: the tensor requires grad. Use tensor.detach().")
    lent = self
    if dl_device is not None and tuple(dl_device) != dlpack_device(self):
        if tuple(dl_device) != _DLPACK_CPU or copy is False:
            raise BufferError(
                f"__dlpack__: a tensor on {self.device} cannot be lent to the device {dl_device}"
            )
        lent = self.cpu()
    elif not (self.is_cpu or self.is_cuda):
        raise BufferError(f"__dlpack__: a tensor on {self.device} cannot be lent. Use cpu().")
    elif copy:
        lent = self.clone()
    if lent.is_cpu and stream not in (None, _NO_STREAM):
        raise BufferError("__dlpack__: a CPU tensor can be lent only to the CPU, with no stream")
    if stream is not None and stream != _NO_STREAM and stream < _DEFAULT_STREAM:
        raise BufferError(f"__dlpack__: {stream} is not a stream. The default one is 1.")
    versioned = max_version is not None and max_version[0] >= 1
    if _core.is_read_only(lent) and not versioned:
        raise BufferError("__dlpack__: the tensor is read-only, which needs DLPack 1.0 to say")
    if lent.is_cuda and stream != _NO_STREAM:
        _hand_over(lent, stream or _DEFAULT_STREAM)
    return _core.to_capsule(lent, versioned, lent is not self)


def describe(self: Tensor) -> tuple[Any, ...]:
    """The arguments from which `rebuild` makes a copy."""
    elements = _core.bytes_of(self.detach().cpu().contiguous())
    described = (type(self), self.dtype, tuple(self.shape), str(self.device), self.requires_grad)
    return _PICKLE_VERSION, elements, *described


def rebuild(version: int, elements: bytes, *described: Any) -> Tensor:
    """What unpickling calls. Pickles hold this function's name, so it must stay here."""
    if version != _PICKLE_VERSION:
        raise ValueError(f"a newer Wherry pickled this tensor (format {version}). Upgrade Wherry.")
    kind, dtype, shape, device, requires_grad = described
    values = _core.tensor_from_bytes(elements, shape, dtype).to(device)
    return _core.make_subclass(kind, values, requires_grad)
