"""The methods of `Tensor` that are written in Python. Importing this module adds them."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from types import FunctionType
from typing import Any

from wherry import (
    _arrays,
    _complex,
    _copies,
    _core,
    _creation,
    _deferred,
    _functions,
    _interchange,
    _layout,
    _queries,
    _storage,
    _typed_constructors,
    autograd,
)
from wherry._core import Tensor
from wherry._hooks import RemovableHandle

# Python's own `int`, `float` and `bool` stand for dtypes too.
_DTYPES = _core.dtype, type


class _Name:
    """None as in PyTorch, but for a program's variable. Unlike a property it can be overwritten."""

    def __get__(self, tensor: Tensor | None, owner: type) -> Any:
        if tensor is None:
            return self
        drafts = sys.modules.get("wherry.static._draft")
        return drafts and drafts.name_of(tensor)


def _set_stop_gradient(tensor: Tensor, stops: bool) -> None:
    from wherry.static._gradients import set_stop_gradient

    set_stop_gradient(tensor, stops)


def _converter(dtype: _core.dtype) -> Callable[..., Tensor]:
    def convert(self: Tensor, *, memory_format: _core.memory_format | None = None) -> Tensor:
        result = _core.to(self, dtype)
        return result if memory_format is None else _core.to(result, memory_format)

    convert.__doc__ = f"This tensor as {dtype}."
    return convert


def _maker(make: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def new(self: Tensor, *args: Any, dtype: Any = None, device: Any = None, **rest: Any) -> Tensor:
        device = self.device if device is None else device
        return make(*args, dtype=dtype or self.dtype, device=device, **rest)

    new.__doc__ = f"`wherry.{make.__name__}`, by default with this tensor's dtype and device."
    return new


def _write_scan(tensor: Tensor, name: str, result: Tensor) -> Tensor:
    if not _core.can_cast(result.dtype, tensor.dtype):
        raise RuntimeError(
            f"{name}: the result is {result.dtype}, which {tensor.dtype} cannot hold"
        )
    return tensor.copy_(result)


class _Empty:
    """Has just the attributes that Python gives to every class."""


class Methods:
    """Each attribute of this class becomes one of `Tensor`."""

    # NumPy's operators defer to ours, so `array * tensor` is a tensor.
    __array_priority__ = 1000

    # Every tensor is dense, and on none of PyTorch's other devices.
    layout = _layout.strided
    is_meta = is_mkldnn = is_mps = is_nested = is_quantized = is_sparse = is_xla = is_xpu = False
    is_sparse_csr = False

    # Optimizers and code that shares gradients between processes use this name.
    _grad = Tensor.grad

    @classmethod
    def __init_subclass__(cls, **options: Any) -> None:
        if hasattr(cls, "__torch_function__"):
            raise TypeError(f"{cls.__name__} defines __torch_function__, which Wherry never calls")
        super(Tensor, cls).__init_subclass__(**options)

    @property
    def T(self: Tensor) -> Tensor:
        """A view with the dimensions reversed."""
        return self.permute(*range(self.ndim - 1, -1, -1)) if self.ndim else self.t()

    @property
    def mT(self: Tensor) -> Tensor:
        """A view with the last two dimensions swapped."""
        if self.ndim < 2:
            raise RuntimeError(f"mT: a tensor of shape {list(self.shape)} holds no matrices")
        return self.transpose(-2, -1)

    @property
    def grad_fn(self: Tensor) -> _core.Node | None:
        """The recorded op that made this tensor, or None for a leaf."""
        return _core.grad_fn_of(self)

    @property
    def is_cpu(self: Tensor) -> bool:
        """Whether the elements are in host memory."""
        return self.device.type == "cpu"

    @property
    def is_cuda(self: Tensor) -> bool:
        """Whether the elements are on a GPU."""
        return self.device.type == "cuda"

    @property
    def _version(self: Tensor) -> int:
        return _core.version_of(self)

    @property
    def itemsize(self: Tensor) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    @property
    def nbytes(self: Tensor) -> int:
        """The bytes in all the elements."""
        return self.numel() * self.dtype.itemsize

    @staticmethod
    def _make_subclass(kind: Any, data: Tensor, require_grad: bool = False) -> Tensor:
        return _core.make_subclass(kind, data, require_grad)

    def as_subclass(self: Tensor, cls: Any) -> Any:
        """A view whose type is a subclass of `Tensor`."""
        return _core.view_as_subclass(cls, self)

    def apply_(self: Tensor, callable: Callable[[Any], Any]) -> Tensor:
        """Replace each element with what a Python function makes of it. This is slow."""
        if self.requires_grad:
            raise RuntimeError("apply_: the tensor requires grad. Detach it first.")
        values = [callable(value) for value in self.flatten().tolist()]
        return self.copy_(self.new_tensor(values).view(self.shape))

    def map_(self: Tensor, tensor: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
        """`apply_` with a function of each element and the matching one of another tensor."""
        others = iter(tensor.expand(self.shape).flatten().tolist())
        return self.apply_(lambda value: callable(value, next(others)))

    def cumsum_(self: Tensor, dim: int) -> Tensor:
        """The in-place form of `cumsum`."""
        return _write_scan(self, "cumsum_", self.cumsum(dim))

    def cumprod_(self: Tensor, dim: int) -> Tensor:
        """The in-place form of `cumprod`."""
        return _write_scan(self, "cumprod_", self.clone().cumprod(dim))

    def swapaxes_(self: Tensor, axis0: int, axis1: int) -> Tensor:
        """NumPy's name for `transpose_`."""
        return self.transpose_(axis0, axis1)

    def is_inference(self: Tensor) -> bool:
        """False: the tensors that `inference_mode` makes are ordinary ones."""
        return False

    def _is_view(self: Tensor) -> bool:
        return self._base is not None

    def element_size(self: Tensor) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    def backward(
        self: Tensor,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Tensor | Sequence[Tensor] | None = None,
    ) -> None:
        """Add the gradient of this tensor to the `.grad` of the leaves that it came from."""
        autograd.backward(self, gradient, retain_graph, create_graph, inputs=inputs)

    def register_hook(self: Tensor, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Call `hook` on each gradient of this tensor. A result takes the gradient's place."""
        _deferred.check_hookable(self)
        return RemovableHandle(_core.register_hook(self, hook).remove)

    def register_post_accumulate_grad_hook(
        self: Tensor, hook: Callable[[Tensor], None]
    ) -> RemovableHandle:
        """Call `hook` on this leaf each time that its `.grad` has been updated."""
        _deferred.check_hookable(self)
        return RemovableHandle(_core.register_post_accumulate_grad_hook(self, hook).remove)

    def to(
        self: Tensor,
        *args: Any,
        device: Any = None,
        dtype: Any = None,
        non_blocking: bool = False,
        copy: bool = False,
        memory_format: _core.memory_format | None = None,
        tensor: Tensor | None = None,
    ) -> Tensor:
        """This tensor on a device, in a dtype, or both, which may be those of another tensor."""
        has_keywords = copy or not (device is None and dtype is None and memory_format is None)
        if len(args) == 1 and tensor is None and not has_keywords:
            # The usual call mostly copies nothing, so sorting out the arguments would be its cost.
            kind = type(args[0])
            if kind is _core.dtype:
                return _core.to(self, args[0])
            if kind is _core.device or kind is str:
                return _core.to(self, args[0], bool(non_blocking))
        if not args and not copy and device is None and dtype is None and tensor is None:
            return self if memory_format is None else _core.to(self, memory_format)
        if tensor is not None:
            device, dtype = tensor.device, tensor.dtype
        if len(args) > 1 and isinstance(args[-1], bool):  # One flag or both came by position.
            non_blocking, copy = args[-2:] if isinstance(args[-2], bool) else (args[-1], copy)
        for target in args:
            if isinstance(target, _DTYPES):
                dtype = target
            elif isinstance(target, Tensor):
                device, dtype = target.device, target.dtype
            elif isinstance(target, _core.memory_format):
                memory_format = target
            elif target is not None and not isinstance(target, bool):
                device = target
        # A GPU does the converting: it is faster, and a copy to the host may not have arrived yet.
        result = self
        if device is not None and result.is_cpu:
            result, device = _core.to(result, device, bool(non_blocking)), None
        if dtype is not None:
            result = _core.to(result, dtype)
        if memory_format is not None:
            result = _core.to(result, memory_format)
        if device is not None:
            result = _core.to(result, device, bool(non_blocking))
        # Whether a format needs a copy depends on the strides, which a program cannot know.
        may_share = result is self or (copy and _core.current_recorder() is not None)
        return result.clone() if copy and may_share else result

    def cpu(self: Tensor, memory_format: _core.memory_format | None = None) -> Tensor:
        """This tensor in host memory."""
        return _core.to(self if memory_format is None else _core.to(self, memory_format), "cpu")

    def cuda(
        self: Tensor,
        device: Any = None,
        non_blocking: bool = False,
        memory_format: _core.memory_format | None = None,
    ) -> Tensor:
        """This tensor on a GPU, which is given as a device or an index."""
        target = "cuda" if device is None else device
        if _core.device(target).type != "cuda":
            raise RuntimeError(f"cuda: a CUDA device is needed, not {target}")
        return self.to(target, non_blocking=non_blocking, memory_format=memory_format)

    def record_stream(self: Tensor, stream: Any) -> None:
        """Keep this tensor's memory from being reused before another stream is through with it."""
        _core.cuda_record_stream(self, stream._queue)

    def polygamma(self: Tensor, n: int) -> Tensor:
        """Derivative number `n` of `digamma`."""
        return _core.polygamma(n, self)

    def share_memory_(self: Tensor) -> Tensor:
        """Move the elements into memory that child processes, and those it is sent to, share."""
        from wherry._shared_memory import share_one

        share_one(self)
        return self

    def is_shared(self: Tensor) -> bool:
        """Whether the elements are in memory that `share_memory_` made."""
        from wherry._shared_memory import is_shared

        return is_shared(self)

    def true_divide_(self: Tensor, other: Tensor | float) -> Tensor:
        """The in-place form of `true_divide`."""
        return self.div_(other)

    def type_as(self: Tensor, other: Tensor) -> Tensor:
        """This tensor with the dtype and device of another."""
        return self.to(other)

    def view_as(self: Tensor, other: Tensor) -> Tensor:
        """`view` in the shape of another tensor."""
        return self.view(other.shape)

    def reshape_as(self: Tensor, other: Tensor) -> Tensor:
        """`reshape` to the shape of another tensor."""
        return self.reshape(other.shape)

    def expand_as(self: Tensor, other: Tensor) -> Tensor:
        """`expand` to the shape of another tensor."""
        return self.expand(other.shape)

    def split(self: Tensor, split_size: int | Sequence[int], dim: int = 0) -> tuple[Tensor, ...]:
        """Views of consecutive pieces, of one size or of each size in a list."""
        return _functions.split(self, split_size, dim)

    def where(self: Tensor, condition: Tensor, other: Tensor | float) -> Tensor:
        """This tensor where the condition holds, else `other`."""
        return _core.where(condition, self, other)

    def __iter__(self: Tensor) -> Iterator[Tensor]:
        if self.ndim == 0:
            raise TypeError("a tensor with no dimensions cannot be iterated")
        return (self.select(0, at) for at in range(len(self)))

    def __reversed__(self: Tensor) -> Tensor:
        return self.flip(0)

    def __contains__(self: Tensor, element: Tensor | float) -> bool:
        return bool(self.eq(element).any())

    def __format__(self: Tensor, spec: str) -> str:
        if self.ndim and spec:
            raise TypeError(f"a tensor of shape {list(self.shape)} takes no format. Use item().")
        return format(self.item() if self.ndim == 0 else str(self), spec)

    def __repr__(self: Tensor) -> str:
        return _core.to_string(self)

    __array__ = _interchange.as_array
    __array_wrap__ = _interchange.wrap_array
    __cuda_array_interface__ = property(_interchange.cuda_array_interface)
    __dlpack__ = _interchange.dlpack
    __dlpack_device__ = _interchange.dlpack_device
    numpy = _interchange.numpy

    real = property(_core.real, _complex.setter_of(_core.real), doc="A view of the real parts.")
    imag = property(_core.imag, _complex.setter_of(_core.imag), doc="A view of the other parts.")
    name = _Name()
    stop_gradient = property(
        lambda self: not self.requires_grad,
        _set_stop_gradient,
        doc="Paddle's name for the opposite of `requires_grad`.",
    )
    H = property(_complex.conjugate_transpose)
    mH = property(_core.adjoint, doc="The conjugate transpose of the last two dimensions.")
    __complex__ = _complex.as_number
    is_conj = _complex.is_conj
    is_neg = _complex.is_neg
    resolve_conj = _complex.resolve_conj
    resolve_neg = _complex.resolve_neg

    __div__ = Tensor.__truediv__
    __idiv__ = Tensor.__itruediv__
    __rdiv__ = Tensor.__rtruediv__

    __copy__ = _copies.shallow
    __deepcopy__ = _copies.deep
    __reduce_ex__ = _copies.reduce

    new = _typed_constructors.new
    type = _typed_constructors.type_method

    dim_order = _queries.dim_order
    get_device = _queries.get_device
    is_complex = _queries.is_complex
    is_floating_point = _queries.is_floating_point
    is_nonzero = _queries.is_nonzero
    is_same_size = _queries.is_same_size
    is_set_to = _queries.is_set_to
    is_signed = _queries.is_signed

    resize = _storage.resize
    resize_ = _storage.resize_
    resize_as = reshape_as
    resize_as_ = _storage.resize_as_
    set_ = _storage.set_
    storage = _storage.typed_storage
    untyped_storage = _storage.untyped_storage

    broadcast_to = _functions.broadcast_to
    ndimension = Tensor.dim
    nelement = Tensor.numel
    nonzero = _functions.nonzero
    norm = _functions.norm
    ravel = _functions.ravel
    std = _functions.std
    swapaxes = _functions.swapaxes
    swapdims_ = Tensor.transpose_
    unsafe_chunk = Tensor.chunk
    unsafe_split = split
    tensor_split = _arrays.tensor_split
    true_divide = _functions.true_divide
    unique = _arrays.unique
    unique_consecutive = _arrays.unique_consecutive
    var = _functions.var

    new_empty = _maker(_core.empty)
    new_empty_strided = _maker(_creation.empty_strided)
    new_full = _maker(_core.full)
    new_ones = _maker(_core.ones)
    new_tensor = _maker(_creation.tensor)
    new_zeros = _maker(_core.zeros)

    bfloat16 = _converter(_core.bfloat16)
    bool = _converter(_core.bool)
    byte = _converter(_core.uint8)
    cdouble = _converter(_core.complex128)
    cfloat = _converter(_core.complex64)
    char = _converter(_core.int8)
    double = _converter(_core.float64)
    float = _converter(_core.float32)
    half = _converter(_core.float16)
    int = _converter(_core.int32)
    long = _converter(_core.int64)
    short = _converter(_core.int16)


for _name, _attribute in vars(Methods).items():
    if _name not in vars(_Empty):
        setattr(Tensor, _name, _attribute)
        if isinstance(_attribute, FunctionType) and _attribute.__module__ == __name__:
            _attribute.__name__, _attribute.__qualname__ = _name, f"Tensor.{_name}"
