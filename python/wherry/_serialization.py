"""`save` and `load`. C++ owns the format, and this module maps Python's types to its tags."""

from __future__ import annotations

import io
import os
import sys
from collections import Counter, OrderedDict
from collections.abc import Callable, Mapping
from typing import IO, Any

from wherry import _core
from wherry._core import Tensor
from wherry._size import Size
from wherry.nn.parameter import Buffer, Parameter

__all__ = ["load", "save"]

File = str | bytes | os.PathLike[str] | os.PathLike[bytes] | IO[bytes]
Location = str | _core.device
MapLocation = Location | Mapping[str, Location] | Callable[[Tensor, str], Tensor | None] | None

_SEQUENCES: dict[str, type] = {"tuple": tuple, "Size": Size, "set": set, "frozenset": frozenset}
_MAPPINGS: dict[str, type] = {"OrderedDict": OrderedDict, "Counter": Counter}
_BYTES: dict[str, type] = {"bytes": bytes, "bytearray": bytearray}

# The NumPy dtypes that tensors have too, and the kinds whose bytes can be stored as they are.
_TENSOR_TYPESTRS = ("|b1", "|u1", "|i1", "<i2", "<i4", "<i8", "<f2", "<f4", "<f8")
_PLAIN_KINDS = "biufcSUMm"


def _byte_tensor(data: bytes | bytearray) -> Tensor:
    return _core.share_buffer(memoryview(data))


def _bytes_of(tensor: Tensor) -> bytes:
    import ctypes

    dense = _expect(tensor, Tensor).cpu().contiguous()
    size = dense.numel() * dense.element_size()
    return bytes((ctypes.c_char * size).from_address(dense.data_ptr())) if size else b""


def _refuse(what: str, path: tuple[Any, ...], advice: str = "") -> TypeError:
    place = "obj" + "".join(f"[{key!r}]" for key in path)
    return TypeError(f"save: {place} is {what}, which cannot be stored. {advice}".rstrip())


def _encode_numpy(value: Any, path: tuple[Any, ...]) -> Any:
    import numpy

    typestr = value.dtype.str
    if value.dtype.kind not in _PLAIN_KINDS:
        raise _refuse(f"NumPy data of dtype {value.dtype}", path)
    if isinstance(value, numpy.generic):
        array = numpy.asarray(value)
        return "numpy.scalar", [array.dtype.str, array.tobytes().hex()]
    if typestr in _TENSOR_TYPESTRS:
        return "ndarray", _core.share_buffer(numpy.require(value, requirements=["C", "A"]))
    return "ndarray.raw", [typestr, list(value.shape), _byte_tensor(value.tobytes())]


def _encode_container(value: Any, path: tuple[Any, ...]) -> Any:
    if value and len(path) >= _core.MAX_TREE_DEPTH:
        problem = f"a container that holds itself or nests over {_core.MAX_TREE_DEPTH} deep"
        raise _refuse(problem, path[:4])
    if isinstance(value, dict):
        entries = [_encode(part, (*path, pair[0])) for pair in value.items() for part in pair]
        return {"entries": entries}
    return [_encode(item, (*path, at)) for at, item in enumerate(value)]


def _encode(value: Any, path: tuple[Any, ...]) -> Any:
    """The node for a value. Subclasses are refused, since they would not come back."""
    kind = type(value)
    if value is None or kind in (bool, float, Tensor, Buffer):
        return value
    if kind is int:
        return value if -(2**63) <= value < 2**63 else ("int", hex(value))
    if kind is str:
        try:
            value.encode()
        except UnicodeEncodeError:
            raise _refuse("a string with lone surrogates", path) from None
        return value
    if kind in (list, dict):
        return _encode_container(value, path)
    if kind in (_SEQUENCES.get(kind.__name__), _MAPPINGS.get(kind.__name__)):
        return kind.__name__, _encode_container(value, path)
    if kind in _BYTES.values():
        return kind.__name__, _byte_tensor(value)
    if kind is complex:
        return "complex", [value.real, value.imag]
    if kind in (_core.dtype, _core.device):
        return kind.__name__, str(value).removeprefix("wherry.")
    if kind is Parameter:
        return "Parameter", value
    numpy = sys.modules.get("numpy")
    if numpy and (kind in (numpy.ndarray, numpy.memmap) or isinstance(value, numpy.generic)):
        return _encode_numpy(value, path)
    advice = "Save its state_dict()." if hasattr(value, "state_dict") else "Wherry pickles nothing."
    raise _refuse(f"a {kind.__name__}", path, advice)


def _expect(value: Any, kind: type) -> Any:
    if not isinstance(value, kind):
        raise TypeError(f"a {type(value).__name__} stands where a {kind.__name__} should")
    return value


def _array_from(typestr: str, shape: list[int], data: bytes) -> Any:
    import numpy

    dtype = numpy.dtype(_expect(typestr, str))
    if dtype.kind not in _PLAIN_KINDS:
        raise TypeError(f"an array claims the dtype {dtype}")
    return numpy.frombuffer(data, dtype).reshape(shape).copy()


class _Decoder:
    def __init__(self) -> None:
        self._parameters: dict[Tensor, Tensor] = {}

    def decode(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.decode(item) for item in node]
        if isinstance(node, dict):
            parts = self.decode(node["entries"])
            return dict(zip(parts[::2], parts[1::2], strict=True))
        if isinstance(node, tuple):
            return self._typed(node[0], self.decode(node[1]))
        return node

    def _typed(self, tag: str, value: Any) -> Any:
        if tag in _SEQUENCES:
            return _SEQUENCES[tag](_expect(value, list))
        if tag in _MAPPINGS:
            return _MAPPINGS[tag](_expect(value, dict))
        if tag in _BYTES:
            return _BYTES[tag](_bytes_of(value))
        match tag:
            case "int":
                return int(value, 16)
            case "complex":
                return complex(*_expect(value, list))
            case "dtype":
                return _expect(getattr(_core, value, value), _core.dtype)
            case "device":
                return _core.device(value)
            case "Parameter":
                if _expect(value, Tensor) not in self._parameters:
                    self._parameters[value] = Parameter(value, value.requires_grad)
                return self._parameters[value]
            case "ndarray":
                return _expect(value, Tensor).numpy(force=True)
            case "ndarray.raw":
                typestr, shape, data = value
                return _array_from(typestr, shape, _bytes_of(data))
            case "numpy.scalar":
                typestr, digits = value
                return _array_from(typestr, [], bytes.fromhex(digits))[()]
        raise ValueError(f"it holds a value of the unknown type {tag!r}")


def _check_binary(file: Any, method: str) -> None:
    if isinstance(file, io.TextIOBase) or not hasattr(file, method):
        raise TypeError(f"expected a path or a file open in binary mode, not {type(file).__name__}")


def _write_all(file: IO[bytes], data: bytes) -> None:
    if not isinstance(file, io.RawIOBase):
        file.write(data)
        return
    while data:  # An unbuffered file may take only a part.
        count = file.write(data)
        if not count:
            raise BlockingIOError("save: the file takes no more bytes")
        data = data[count:]


def _placer(map_location: MapLocation) -> Callable[[Tensor, str], Tensor | None]:
    if callable(map_location):
        return map_location
    if not isinstance(map_location, str | _core.device | Mapping | None):
        raise TypeError(
            "load: map_location must be a device, a dict or a function, "
            f"not {type(map_location).__name__}"
        )

    def place(tensor: Tensor, saved: str) -> Tensor | None:
        target = map_location.get(saved) if isinstance(map_location, Mapping) else map_location
        return None if target is None else tensor.to(target)

    return place


def save(obj: object, f: File) -> None:
    """Write tensors, arrays, plain values and containers of them to a path or a binary file.

    The file is safetensors, with a checksum. A path keeps its old contents until the new are whole
    and on the disk.
    """
    node = _encode(obj, ())
    if isinstance(f, str | bytes | os.PathLike):
        _core.save_node(node, os.fsencode(f))
        return
    _check_binary(f, "write")
    _core.save_node(node, lambda data: _write_all(f, data))
    if hasattr(f, "flush"):
        f.flush()


def load(
    f: File,
    map_location: MapLocation = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
) -> Any:
    """Read what `save` wrote, or a plain safetensors file as a dict.

    `map_location` moves the tensors. It is a device, a dict from saved devices to new ones, or a
    function of a CPU tensor and its saved device. Loading never runs code from the file and always
    reads all of it, so `weights_only` and `mmap` change nothing.
    """
    place = _placer(map_location)
    if isinstance(f, str | bytes | os.PathLike):
        name = os.fsdecode(f)
        node = _core.load_node(os.fsencode(f), place)
    else:
        _check_binary(f, "read")
        name = str(getattr(f, "name", f"<{type(f).__name__}>"))
        stream = f if hasattr(f, "seekable") and f.seekable() else io.BytesIO(f.read())
        start = stream.tell()
        stream.seek(0, os.SEEK_END)
        size = stream.tell() - start
        stream.seek(start)
        node = _core.load_node(os.fsencode(name), place, stream.read, size)
    try:
        return _Decoder().decode(node)
    except (TypeError, ValueError, OverflowError, RuntimeError, SyntaxError) as error:
        raise RuntimeError(f"cannot load '{name}': {error}") from None
