"""The containers of PyTorch's pickles and storages, and the bare pickle of Paddle."""

from __future__ import annotations

import io
import mmap
import os
import struct
import zipfile
import zlib
from collections.abc import Callable
from typing import IO, Any, cast

from wherry import _core
from wherry._core import Tensor
from wherry.serialization import _paddle
from wherry.serialization._repetition import brief
from wherry.serialization._torch_tensors import GLOBALS, PIECE_BYTES, memory_of
from wherry.serialization._unpickler import GuardedUnpickler, Unpickler, full_name

_STREAM_MAGIC = 0x1950A86A20F9469CFC6C
_STREAM_VERSION = 1001


class _Inert:
    """Stands for any class, function or object, and does nothing."""

    def __init__(self, *arguments: object, **keywords: object) -> None:
        pass

    def __call__(self, *arguments: object) -> _Inert:
        return self

    __setstate__ = __setitem__ = add = append = extend = __call__


class _Surveyor(GuardedUnpickler):
    """Passes through a pickle to learn which storages it wants."""

    def find_class(self, module: str, name: str) -> Any:
        found = GLOBALS.get(full_name(module, name))
        if isinstance(found, _core.dtype):
            return found
        if name.endswith("Storage") and module.startswith("torch"):
            raise RuntimeError(f"it names {module}.{name}, which Wherry lacks")
        # A class of its own, since a pickle can set the attributes of a class.
        return type("Inert", (_Inert,), {})


class _Bounded:
    """A file sets aside memory for all that it is asked for, and a parser asks for any claim."""

    def __init__(self, stream: IO[bytes], size: int) -> None:
        self._stream, self._size = stream, size

    def read(self, count: int = -1) -> bytes:
        return self._stream.read(min(count, self._size))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _refuse_stored(pid: object) -> Any:
    raise RuntimeError("its pickle refers to data outside it")


def _dtype(kind: object) -> _core.dtype:
    if not isinstance(kind, _core.dtype):
        raise RuntimeError(f"a storage has the type {kind!r}")
    return kind


def _stored_size(member: zipfile.ZipInfo) -> int:
    return member.file_size if member.compress_type == zipfile.ZIP_STORED else member.compress_size


class Reader:
    """Reads one file from a stream that can seek. Errors speak of the file as "it"."""

    def __init__(
        self,
        stream: IO[bytes],
        place: Callable[[Tensor, str], Tensor | None],
        is_trusted: bool,
        maps: bool,
        encoding: str,
    ) -> None:
        self._place = place
        self._is_trusted = is_trusted
        self._encoding = encoding
        self._mapped = (
            memoryview(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_COPY)) if maps else None
        )
        self._storages: dict[Any, Tensor] = {}
        start = stream.tell()
        stream.seek(0, os.SEEK_END)
        self._end = stream.tell()
        stream.seek(start)
        self._stream = cast("IO[bytes]", _Bounded(stream, self._end))

    def read(self, form: str) -> Any:
        """The value in a "zip", a "tar" or a "stream" of pickles."""
        return {"zip": self._read_zip, "tar": self._read_tar, "stream": self._read_stream}[form]()

    def _unpickle(
        self, find_stored: Callable[[Any], Any] = _refuse_stored, source: IO[bytes] | None = None
    ) -> Any:
        return Unpickler(
            source or self._stream, find_stored, self._encoding, self._is_trusted
        ).load()

    def _check_room(self, size: int) -> None:
        if not 0 <= size <= (left := self._end - self._stream.tell()):
            raise RuntimeError(f"it is damaged or cut short: it claims {size} bytes of {left}")

    def _take_numbers(self, layout: str) -> tuple[Any, ...]:
        self._check_room(size := struct.calcsize(layout))
        return struct.unpack(layout, self._stream.read(size))

    def _take_elements(self, dtype: _core.dtype, count: int) -> Tensor:
        self._check_room(size := count * dtype.itemsize)
        start = self._stream.tell()
        if self._mapped is not None and start % dtype.itemsize == 0:
            self._stream.seek(start + size)
            return _core.elements_on(self._mapped[start : start + size], dtype)
        elements = _core.empty(count, dtype=dtype, device="cpu")
        unread = memory_of(elements)
        while unread:
            if not (piece := self._stream.read(min(len(unread), PIECE_BYTES))):
                raise EOFError
            unread[: len(piece)] = piece
            unread = unread[len(piece) :]
        return elements

    def _placed(self, storage: Tensor, saved: str) -> Tensor:
        if storage.dtype is _core.bool:  # Any byte but 0 is true.
            storage = _core.elements_on(memory_of(storage), _core.uint8) != 0
        chosen = self._place(storage, saved)
        if isinstance(chosen, Tensor):
            return chosen
        if chosen is not None:
            raise RuntimeError(f"map_location gave a {type(chosen).__name__}, not a tensor or None")
        try:
            return storage.to(saved)
        except (RuntimeError, ValueError) as error:
            remedy = "To load its tensors on another device, give a map_location."
            raise RuntimeError(f"{error}\n  {remedy}") from None

    def _take_storage(self, key: object, kind: object, saved: str) -> None:
        """Outside a zip, a storage is its length and its elements."""
        (count,) = self._take_numbers("<q")
        self._storages[key] = self._placed(self._take_elements(_dtype(kind), count), saved)

    def _storage(self, key: object) -> Tensor:
        if key not in self._storages:
            raise RuntimeError(f"it lacks the storage {key!r}")
        return self._storages[key]

    def _part_of(self, key: object, offset: int, count: int) -> Tensor:
        return _core.view_storage(self._storage(key), offset, (count,), (1,))

    # Since PyTorch 1.6: a zip of data.pkl and of data/KEY for each storage, all in one folder.

    def _read_member(
        self, archive: zipfile.ZipFile, member: zipfile.ZipInfo, dtype: _core.dtype
    ) -> Tensor:
        if member.compress_type == zipfile.ZIP_DEFLATED:
            with archive.open(member) as file:
                return _core.elements_on(bytearray(file.read(member.file_size)), dtype)
        if member.compress_type != zipfile.ZIP_STORED:  # zipfile inflates others with no bound.
            raise RuntimeError(f"{member.filename!r} is compressed, and not with deflate")
        # zipfile cannot map a member, nor pass the checksum of 0 that PyTorch can be told to write.
        self._stream.seek(member.header_offset)
        mark, name_size, extra_size = self._take_numbers("<4s22xHH")
        if mark != b"PK\3\4":
            raise RuntimeError(f"it is damaged: {member.filename!r} is not where it should be")
        self._stream.seek(name_size + extra_size, os.SEEK_CUR)
        elements = self._take_elements(dtype, member.file_size // dtype.itemsize)
        if member.CRC not in (0, zlib.crc32(memory_of(elements))):
            raise RuntimeError(f"it is damaged: the checksum of {member.filename!r} does not match")
        return elements

    def _read_zip(self) -> Any:
        start = self._stream.tell()
        try:
            archive = zipfile.ZipFile(self._stream)
        except zipfile.BadZipFile as error:
            raise RuntimeError(
                f"it is a zip archive that is damaged or cut short ({error})"
            ) from None
        # zipfile reads from the end, and would pass over an archive that came before.
        if all(member.header_offset != start for member in archive.infolist()):
            raise RuntimeError("it is damaged, or several archives were saved to it in a row")
        if sum(map(_stored_size, archive.infolist())) > self._end:
            raise RuntimeError("it is damaged: its members claim more bytes than it has")
        members = {member.filename.partition("/")[2]: member for member in archive.infolist()}

        def member_named(name: str) -> zipfile.ZipInfo:
            if name not in members:
                raise RuntimeError(f"it is a zip archive with no {name!r}")
            return members[name]

        def read_bytes(name: str) -> bytes:
            return _core.bytes_of(self._read_member(archive, member_named(name), _core.uint8))

        def find_storage(pid: tuple[Any, ...]) -> Tensor:
            _, kind, key, saved, count = pid
            if key not in self._storages:
                member, dtype = member_named(f"data/{key}"), _dtype(kind)
                if member.file_size != count * dtype.itemsize:
                    raise RuntimeError(
                        f"its storage {key!r} has {member.file_size} bytes "
                        f"for {count} elements of {dtype}"
                    )
                self._storages[key] = self._placed(self._read_member(archive, member, dtype), saved)
            return self._storages[key]

        if "constants.pkl" in members:
            raise RuntimeError("it is a TorchScript program. Save its state_dict() instead.")
        if "byteorder" in members and read_bytes("byteorder") != b"little":
            raise RuntimeError("it is big-endian")
        return self._unpickle(find_storage, io.BytesIO(read_bytes("data.pkl")))

    # Before that: pickles of a magic number, a version, the machine, the value and the storages'
    # keys, and then the storages.

    def _read_stream(self) -> Any:
        first = Unpickler(
            self._stream, _refuse_stored, "latin1", self._is_trusted, _paddle.STAND_INS
        ).load()
        if not (isinstance(first, int) and first == _STREAM_MAGIC):
            return _paddle.with_tensors(first, lambda tensor: self._placed(tensor, "cpu"))
        if (version := brief(self._unpickle())) != _STREAM_VERSION:
            raise RuntimeError(f"it has the unknown version {version!r}")
        self._unpickle()
        wanted: dict[Any, tuple[Any, str]] = {}

        def note(pid: tuple[Any, ...]) -> Any:
            if pid[0] == "module":
                return pid[1]
            wanted[pid[2]] = pid[1], pid[3]
            return _Inert()

        def find_stored(pid: tuple[Any, ...]) -> Any:
            if pid[0] == "module":  # A layer's class, with its source code.
                return pid[1]
            if pid[5] is None:
                return self._storage(pid[2])
            _, offset, count = pid[5]
            return self._part_of(pid[2], offset, count)

        # Only the value tells how wide the storages' elements are, and it needs them filled.
        value_start = self._stream.tell()
        _Surveyor(self._stream, note, self._encoding).load()
        for key in map(brief, self._unpickle()):
            self._take_storage(key, *wanted[key])
        end = self._stream.tell()
        self._stream.seek(value_start)
        value = self._unpickle(find_stored)
        self._stream.seek(end)
        return value

    # The first: a tar of the storages, the tensors and the value, in which early models survive.

    def _read_tar(self) -> Any:
        import tarfile

        starts = {}
        with tarfile.open(fileobj=self._stream, mode="r:") as archive:
            for member in archive:
                if archive.offset < member.offset_data:  # tarfile would go round for ever.
                    raise RuntimeError(f"it is damaged: {member.name!r} has a negative size")
                starts[member.name] = member.offset_data
        if not {"storages", "tensors", "pickle"} <= starts.keys():
            raise RuntimeError("it is a tar archive that is cut short, or not from PyTorch")
        self._stream.seek(starts["storages"])
        for _ in range(self._unpickle()):
            key, saved, kind = brief(self._unpickle())
            self._take_storage(key, kind, saved)
        for key, whole, offset, count in map(brief, self._unpickle()):
            self._storages[key] = self._part_of(whole, offset, count)

        self._stream.seek(starts["tensors"])
        for _ in range(self._unpickle()):
            key, storage_key, _ = brief(self._unpickle())
            (rank,) = self._take_numbers("<i4x")
            *numbers, offset = self._take_numbers(f"<{2 * rank + 1}q")
            storage = self._storage(storage_key)
            self._storages[key] = _core.view_storage(
                storage, offset, numbers[:rank], numbers[rank:]
            )

        self._stream.seek(starts["pickle"])
        return self._unpickle(lambda pid: pid[0] if type(pid) is tuple else self._storage(int(pid)))
