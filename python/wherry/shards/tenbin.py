"""tenbin, a format for lists of arrays.

It is a run of chunks: a magic word, a length, and bytes padded to a multiple of 64. An array is
two of them. The first has its dtype, a name of up to 8 characters and its shape.
"""

from __future__ import annotations

import io
import itertools
import math
import os
import struct
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from wherry._replacing import replacing

__all__ = ["decode_buffer", "encode_buffer", "load", "read", "save", "write"]

_MAGIC = b"~TenBin~"
_CHUNK = struct.Struct("<8sq")
_HEADER = struct.Struct("<8s8sq")
_ALIGNMENT = 64
_MAX_RANK = 64
_DTYPES = "f2", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8"
_Infos = Sequence[str] | None


def _chunks_of(arrays: Sequence[Any], infos: _Infos) -> Iterator[bytes]:
    if infos is not None and len(infos) != len(arrays):
        raise ValueError(f"tenbin: there are {len(infos)} names for {len(arrays)} arrays")
    for array, info in zip(map(np.asarray, arrays), infos or itertools.repeat("")):
        if (code := array.dtype.str[1:]) not in _DTYPES:
            raise ValueError(f"tenbin: it holds integers and floats, not {array.dtype}")
        if len(name := info.encode()) > 8:
            raise ValueError(f"tenbin: the name {info!r} is longer than 8 bytes")
        sizes = struct.pack(f"<{array.ndim}q", *array.shape)
        yield _HEADER.pack(code.encode(), name, array.ndim) + sizes
        yield array.astype(f"<{code}", copy=False).tobytes()


def encode_buffer(l: Sequence[Any], infos: _Infos = None) -> bytes:  # noqa: E741
    """The bytes for a list of arrays, which `infos` may name."""
    return b"".join(
        piece
        for chunk in _chunks_of(l, infos)
        for piece in (_CHUNK.pack(_MAGIC, len(chunk)), chunk, bytes(-len(chunk) % _ALIGNMENT))
    )


def _read_exactly(stream: IO[bytes], count: int) -> bytearray:
    """In pieces, so that a false length reserves no memory."""
    data = bytearray()
    while len(data) < count:
        if not (piece := stream.read(min(count - len(data), 1 << 24))):
            raise ValueError("tenbin: the data is cut short")
        data += piece
    return data


def _read_chunk(stream: IO[bytes], start: bytes = b"") -> bytearray:
    magic, length = _CHUNK.unpack(start + _read_exactly(stream, _CHUNK.size - len(start)))
    if magic != _MAGIC or length < 0:
        raise ValueError("tenbin: a chunk is damaged, or this is no tenbin data")
    data = _read_exactly(stream, length)
    _read_exactly(stream, -length % _ALIGNMENT)
    return data


def _read_array(stream: IO[bytes], start: bytes) -> tuple[Any, str]:
    header, data = _read_chunk(stream, start), _read_chunk(stream)
    try:
        code, name, rank = _HEADER.unpack_from(header)
        if rank > _MAX_RANK:
            raise ValueError(f"tenbin: an array has {rank} dimensions, and at most {_MAX_RANK} fit")
        shape = struct.unpack_from(f"<{rank}q", header, _HEADER.size)
    except struct.error:
        raise ValueError("tenbin: an array's header is damaged") from None
    code = code.rstrip(b"\0").decode(errors="replace")
    if (
        code not in _DTYPES
        or min(shape, default=0) < 0
        or math.prod(shape) * int(code[1]) != len(data)
    ):
        raise ValueError(f"tenbin: {len(data)} bytes are no array of {code!r} with shape {shape}")
    try:
        return np.frombuffer(data, f"<{code}").reshape(shape), name.rstrip(b"\0").decode()
    except ValueError as error:  # The name is not UTF-8, or an empty array's sizes are absurd.
        raise ValueError(f"tenbin: an array's header is damaged: {error}") from None


def read(stream: IO[bytes], n: int = sys.maxsize, infos: bool = False) -> Any:
    """A list of up to `n` arrays. With `infos`, a pair of that and their names."""
    arrays: list[Any] = []
    names = []
    while len(arrays) < n and (start := stream.read(1)):
        array, name = _read_array(stream, start)
        arrays.append(array)
        names.append(name)
    return (arrays, names) if infos else arrays


def decode_buffer(buf: bytes, infos: bool = False) -> Any:
    """What `read` gives for these bytes."""
    return read(io.BytesIO(buf), infos=infos)


def write(stream: IO[bytes], l: Sequence[Any], infos: _Infos = None) -> None:  # noqa: E741
    """Write a list of arrays."""
    stream.write(encode_buffer(l, infos))


def _checked(fname: str | os.PathLike[str], nocheck: bool) -> Path:
    if not nocheck and not os.fspath(fname).endswith(".ten"):
        raise ValueError(f"tenbin: {fname} does not end in .ten, and nocheck is false")
    return Path(fname)


def save(
    fname: str | os.PathLike[str], *args: Any, infos: _Infos = None, nocheck: bool = False
) -> None:
    """Write arrays to a file whose name ends in `.ten`, unless `nocheck` is true."""
    with replacing(_checked(fname, nocheck)) as file:
        write(file, args, infos)


def load(fname: str | os.PathLike[str], infos: bool = False, nocheck: bool = False) -> Any:
    """What `read` gives for a file."""
    with _checked(fname, nocheck).open("rb") as file:
        return read(file, infos=infos)
