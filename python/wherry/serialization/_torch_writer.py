"""Writing PyTorch's zip format, with no need of PyTorch."""

from __future__ import annotations

import io
import pickle
import struct
import sys
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import Any

from wherry import _copies, _core
from wherry._core import Tensor
from wherry._size import Size
from wherry.nn.parameter import Buffer, Parameter
from wherry.serialization import _nodes
from wherry.serialization._torch_tensors import PIECE_BYTES, TYPE_NAMES, memory_of
from wherry.torch_version import TorchVersion

# A reader can then map each storage, and run vector code on it.
_ALIGNMENT = 64
_PADDING_FIELD = b"FB"
_HEADER_BYTES = 30
_ZIP64_FIELD_BYTES = 20

_PUBLIC_MODULES = (
    "wherry.nn",
    "wherry.nn.functional",
    "wherry.optim",
    "wherry.optim.lr_scheduler",
    "wherry.amp",
    "wherry",
)
# Pickle stores classes, functions and ops by their names.
_NAMED_TYPES = (type, FunctionType, type(_core.relu))


class _Global:
    """A name to be written as it is, with nothing imported."""

    def __init__(self, module: str, name: str) -> None:
        self.opcodes = pickle.GLOBAL + f"{module}\n{name}\n".encode()

    def __call__(self) -> None:
        """Pickle writes a call only of what can be called."""


_DEVICE = _Global("torch", "device")
_SIZE = _Global("torch", "Size")
_TENSOR = _Global("torch", "Tensor")
_REBUILD_TENSOR = _Global("torch._utils", "_rebuild_tensor_v2")
_REBUILD_PARAMETER = _Global("torch._utils", "_rebuild_parameter")
_REBUILD_PARAMETER_WITH_STATE = _Global("torch._utils", "_rebuild_parameter_with_state")
_REBUILD_SUBCLASS = _Global("torch._tensor", "_rebuild_from_type_v2")
_DTYPES = {dtype: _Global("torch", str(dtype).rpartition(".")[2]) for dtype in TYPE_NAMES}
_STORAGE_TYPES = {dtype: _Global("torch", f"{name}Storage") for dtype, name in TYPE_NAMES.items()}


class _Storage:
    """All the memory behind a tensor, which goes beside the pickle."""

    def __init__(self, elements: Tensor, key: str) -> None:
        self.elements = elements
        self.key = key


def _public_name(value: Callable[..., Any]) -> _Global | None:
    """Wherry's classes and functions go under the names that never move."""
    for home in _PUBLIC_MODULES if str(value.__module__).startswith("wherry.") else ():
        if getattr(sys.modules.get(home), value.__name__, None) is value:
            return _Global(home, value.__name__)
    return None


def _is_plain(value: object) -> bool:
    try:
        _nodes.encode(value)
    except _nodes.NeedsPickling:
        return False
    return True


# The pickler that is written in C would import each name to see that it is there.
class _Pickler(pickle._Pickler):
    memo: dict[int, Any]
    memoize: Callable[[object], None]
    write: Callable[[bytes], None]

    def __init__(self, file: io.BytesIO, protocol: int, is_plain: bool) -> None:
        super().__init__(file, protocol)
        self.storages: dict[tuple[Any, ...], _Storage] = {}
        self._is_plain = is_plain

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if type(obj) is _core.dtype:
            obj = _DTYPES[obj]
        elif type(obj) is TorchVersion:
            obj = str(obj)
        elif isinstance(obj, _NAMED_TYPES):
            obj = _public_name(obj) or obj
        if type(obj) is _Global and id(obj) not in self.memo:
            self.write(obj.opcodes)
            self.memoize(obj)
        else:
            super().save(obj, save_persistent_id)  # type: ignore[misc]

    def persistent_id(self, obj: Any) -> Any:
        if type(obj) is not _Storage:
            return None
        elements = obj.elements
        return (
            "storage",
            _STORAGE_TYPES[elements.dtype],
            obj.key,
            str(elements.device),
            len(elements),
        )

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor):
            return self._reduce_tensor(obj)
        if type(obj) is Size:
            return _SIZE, (tuple(obj),)
        if type(obj) is _core.device:
            return _DEVICE, (str(obj),)
        if (numpy := sys.modules.get("numpy")) and type(obj) is numpy.memmap:
            return numpy.asarray(obj).__reduce__()
        return NotImplemented

    def _storage_of(self, tensor: Tensor) -> _Storage:
        elements = _core.storage_of(tensor)
        identity = (elements.device, elements.data_ptr(), elements.dtype, len(elements))
        return self.storages.setdefault(identity, _Storage(elements, str(len(self.storages))))

    def _state_of(self, tensor: Tensor) -> Any:
        attributes = {} if type(tensor) is Buffer else vars(tensor)
        if self._is_plain:  # A stray attribute must not keep plain data from loading.
            attributes = {name: value for name, value in attributes.items() if _is_plain(value)}
        return _copies.pickled_state(tensor, attributes)

    def _reduce_tensor(self, tensor: Tensor) -> tuple[Any, ...]:
        kind, state = type(tensor), self._state_of(tensor)
        flags: tuple[Any, ...] = (tensor.requires_grad, OrderedDict())  # The hooks are never saved.
        if kind is Parameter:
            if state is None:
                return _REBUILD_PARAMETER, (tensor.detach(), *flags)
            return _REBUILD_PARAMETER_WITH_STATE, (tensor.detach(), *flags, state)
        offset = 0 if 0 in tensor.shape else tensor.storage_offset()
        view = (self._storage_of(tensor), offset, tuple(tensor.shape), tensor.stride(), *flags)
        if kind not in (Tensor, Buffer):
            return _REBUILD_SUBCLASS, (_REBUILD_TENSOR, kind, view, state)
        if state is not None:
            return _REBUILD_SUBCLASS, (_REBUILD_TENSOR, _TENSOR, view, state)
        return _REBUILD_TENSOR, view


class _Outbox:
    """Keeps what is written until it is taken. Since it cannot seek, zipfile never goes back."""

    def __init__(self) -> None:
        self._pieces: list[bytes] = []
        self._position = 0

    def write(self, piece: bytes) -> int:
        self._pieces.append(piece)
        self._position += len(piece)
        return len(piece)

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        """There is nowhere to flush to."""

    def take(self) -> list[bytes]:
        pieces, self._pieces = self._pieces, []
        return pieces


def _members(pickled: bytes, storages: Iterable[_Storage]) -> Iterator[tuple[str, memoryview]]:
    yield "data.pkl", memoryview(pickled)
    yield "byteorder", memoryview(b"little")
    for storage in storages:
        on_host = storage.elements.cpu()
        yield f"data/{storage.key}", memory_of(on_host)
    yield "version", memoryview(b"3\n")


def _zipped(members: Iterable[tuple[str, memoryview]]) -> Iterator[bytes]:
    outbox: Any = _Outbox()
    with zipfile.ZipFile(outbox, "w") as archive:
        for name, contents in members:
            member, is_large = zipfile.ZipInfo(f"archive/{name}"), len(contents) > 1 << 30
            header = _HEADER_BYTES + len(member.filename) + 4 + is_large * _ZIP64_FIELD_BYTES
            padding = -(outbox.tell() + header) % _ALIGNMENT
            member.extra = struct.pack(f"<2sH{padding}x", _PADDING_FIELD, padding)
            with archive.open(member, "w", force_zip64=is_large) as file:
                # What is hashed must be what is written, even if a thread is changing the tensor.
                for start in range(0, len(contents), PIECE_BYTES):
                    file.write(bytes(contents[start : start + PIECE_BYTES]))
                    yield from outbox.take()
    yield from outbox.take()


def archive_of(value: object, protocol: int, is_plain: bool) -> Iterator[bytes]:
    """The file, piece by piece. What cannot be pickled is refused at once."""
    if not 2 <= protocol <= pickle.HIGHEST_PROTOCOL:
        raise ValueError(f"save: pickle_protocol is {protocol}, not 2 to {pickle.HIGHEST_PROTOCOL}")
    pickled = io.BytesIO()
    pickler = _Pickler(pickled, protocol, is_plain)
    try:
        pickler.dump(value)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
        raise TypeError(f"save: obj holds something that cannot be pickled: {error}") from error
    return _zipped(_members(pickled.getvalue(), pickler.storages.values()))
