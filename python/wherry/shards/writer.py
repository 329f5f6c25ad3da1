"""Writing shards. A file gets its name only once it is whole, and a stream its end mark."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
import tarfile
import time
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, Literal

from wherry._replacing import replacing
from wherry.shards._encoding import (
    Encoders,
    default_handlers,
    encode_sample,
    imageencoder,
    numpy_dumps,
    torch_dumps,
)
from wherry.shards._urls import url_of
from wherry.shards.gopen import gopen, local_path

__all__ = [
    "ShardWriter",
    "TarWriter",
    "default_handlers",
    "imageencoder",
    "numpy_dumps",
    "torch_dumps",
]

_SUFFIXES = {"gz": (".gz", ".tgz"), "bz2": (".bz2", ".tbz2"), "xz": (".xz", ".txz")}


def _compressor(compress: bool | str | None, name: str) -> Any:
    if compress is None:
        compress = next((kind for kind, ends in _SUFFIXES.items() if name.endswith(ends)), False)
    if compress in (True, "gz"):
        return zlib.compressobj(wbits=31)
    if compress == "bz2":
        return importlib.import_module("bz2").BZ2Compressor()
    if compress == "xz":
        return importlib.import_module("lzma").LZMACompressor()
    if compress:
        raise ValueError(f"TarWriter: compress is a bool, 'gz', 'bz2' or 'xz', not {compress!r}")
    return None


@contextlib.contextmanager
def _created(url: str) -> Iterator[IO[bytes]]:
    path = local_path(url)
    # A device or a named pipe cannot be replaced.
    if path is not None and (os.path.isfile(path) or not os.path.exists(path)):
        with replacing(Path(path).resolve()) as file:
            yield file
        return
    stream = gopen(url, "wb")
    try:
        yield stream
    except BaseException:
        getattr(stream, "abort", stream.close)()
        raise
    stream.close()


class _Abandoned(Exception):
    """Leaves the block in which a shard is written, as a failure."""


class TarWriter:
    """Writes samples to a path, a URL of `gopen` or an open file. Close it, or use `with`.

    `compress` follows the name if it is None. `encoder` is a function of a sample, a dict of
    functions by suffix, True for the usual ones, or False. Fields that begin with an underscore
    are written only with `keep_meta`. A fixed `mtime` makes the bytes repeatable.
    """

    _stream: IO[bytes] | None = None

    def __init__(
        self,
        fileobj: str | os.PathLike[str] | IO[bytes],
        user: str = "bigdata",
        group: str = "bigdata",
        mode: int = 0o444,
        compress: bool | str | None = None,
        encoder: bool | Encoders | Callable[[Any], Any] | None = True,
        keep_meta: bool = False,
        mtime: float | None = None,
        format: Literal[0, 1, 2] | None = None,
    ) -> None:
        if encoder is True or isinstance(encoder, Mapping):
            encoder = functools.partial(
                encode_sample, default_handlers if encoder is True else encoder
            )
        self.encoder: Callable[[Any], Any] = encoder or dict
        self.user, self.group, self.mode = user, group, mode
        self.keep_meta, self.mtime = keep_meta, mtime
        self._format: Literal[0, 1, 2] = tarfile.PAX_FORMAT if format is None else format
        self._url = url_of(fileobj) if isinstance(fileobj, (str, os.PathLike)) else ""
        self._compressor = _compressor(compress, self._url)
        self._length, self._owner = 0, os.getpid()
        self._closing = contextlib.ExitStack()
        if isinstance(fileobj, (str, os.PathLike)):
            fileobj = self._closing.enter_context(_created(self._url))
        self._stream = fileobj

    def _header(self, name: str, size: int) -> bytes:
        info = tarfile.TarInfo(name)
        info.size, info.mode, info.uname, info.gname = size, self.mode, self.user, self.group
        # A fraction would cost each member a PAX header.
        info.mtime = int(time.time()) if self.mtime is None else self.mtime
        return info.tobuf(self._format, "utf-8")

    def _emit(self, data: bytes, is_last: bool = False) -> None:
        if self._stream is None:
            raise ValueError("TarWriter: it is closed, or was given up after a failure")
        try:
            self._length += len(data)
            if self._compressor is not None:
                data = self._compressor.compress(data)
                data += self._compressor.flush() if is_last else b""
            self._stream.write(data)
        except BaseException:
            self._abandon()
            raise

    def write(self, obj: Mapping[str, Any]) -> int:
        """Write a sample's fields in sorted order, or none if one is bad. Returns their bytes."""
        sample = self.encoder(obj)
        if not isinstance(key := sample.get("__key__"), str) or "\0" in key:
            raise ValueError(f"TarWriter: a sample needs a string as its __key__, not {key!r}")
        stem = key.rpartition("/")[2]
        if not stem or stem.startswith("."):
            raise ValueError(f"TarWriter: the key {key!r} would make hidden files, which go unread")
        if "." in stem:
            warnings.warn("TarWriter: a key is read back only up to its first dot", stacklevel=2)
        pieces: list[bytes] = []
        total = 0
        for name in sorted(sample):
            if name in ("__key__", "__url__") or (name.startswith("_") and not self.keep_meta):
                continue
            value = sample[name].encode() if isinstance(sample[name], str) else sample[name]
            if not isinstance(value, (bytes, bytearray, memoryview)):
                raise ValueError(f"TarWriter: {key}.{name} is a {type(value).__name__}, not bytes")
            if "/" in name or "\0" in name:
                raise ValueError(f"TarWriter: {name!r} cannot be the name of a field")
            size = len(data := bytes(value))
            pieces += self._header(f"{key}.{name}", size), data, bytes(-size % tarfile.BLOCKSIZE)
            total += size
        self._emit(b"".join(pieces))
        return total

    def close(self) -> None:
        """Finish the shard. A file that was given open stays open."""
        if self._stream is None:
            return
        end = 2 * tarfile.BLOCKSIZE
        self._emit(bytes(end + -(self._length + end) % tarfile.RECORDSIZE), is_last=True)
        self._stream = None
        self._closing.close()

    def _abandon(self) -> None:
        self._stream = None
        with contextlib.suppress(_Abandoned), self._closing:
            raise _Abandoned

    def __enter__(self) -> TarWriter:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        if kind is None:
            self.close()
        else:
            self._abandon()

    def __del__(self) -> None:
        if self._stream is not None and self._url and self._owner == os.getpid():
            warnings.warn(f"{self._url} is not written: its writer was never closed", stacklevel=2)


class ShardWriter:
    """Writes samples to shards named `pattern % number`, from `start_shard` on.

    A shard ends after `maxcount` samples, or once their fields have `maxsize` bytes. `post` gets
    the name of each finished one, and `opener` opens each. The other options are `TarWriter`'s.
    """

    def __init__(
        self,
        pattern: str | os.PathLike[str],
        maxcount: float = 100000,
        maxsize: float = 3e9,
        post: Callable[[str], object] | None = None,
        start_shard: int = 0,
        verbose: int = 1,
        opener: Callable[[str], IO[bytes]] | None = None,
        **kw: Any,
    ) -> None:
        self.pattern = url_of(pattern)
        try:
            self.pattern % start_shard
        except (TypeError, ValueError):
            raise ValueError(
                f"ShardWriter: {self.pattern} needs one number, such as %06d"
            ) from None
        if maxcount < 1 or maxsize <= 0:
            raise ValueError(f"ShardWriter: {maxcount} samples or {maxsize} bytes hold nothing")
        self.maxcount, self.maxsize, self.post, self.verbose = maxcount, maxsize, post, verbose
        self.opener, self.kw = opener, kw
        self.shard, self.count, self.size, self.total = start_shard, 0, 0, 0
        self.tarstream: TarWriter | None = None
        self._closing = contextlib.ExitStack()
        self.next_stream()

    def next_stream(self) -> None:
        """Finish the shard that is being written, and begin the next."""
        self.finish()
        self.fname = self.pattern % self.shard
        if self.verbose:
            print(f"# writing {self.fname}, after {self.total} samples")
        target = self.opener(self.fname) if self.opener else self.fname
        if not isinstance(target, str):
            self._closing.callback(target.close)
        self.tarstream = self._closing.enter_context(TarWriter(target, **self.kw))
        self.shard, self.count, self.size = self.shard + 1, 0, 0

    def write(self, obj: Mapping[str, Any]) -> None:
        """Write a sample."""
        if self.tarstream is None or self.count >= self.maxcount or self.size >= self.maxsize:
            self.next_stream()
        assert self.tarstream is not None
        self.size += self.tarstream.write(obj)
        self.count += 1
        self.total += 1

    def finish(self) -> None:
        """Finish the shard that is being written. Another sample would begin the next."""
        writer, self.tarstream = self.tarstream, None
        is_whole = writer is not None and writer._stream is not None
        self._closing.close()
        if is_whole and self.post is not None:
            self.post(self.fname)

    close = finish

    def __enter__(self) -> ShardWriter:
        return self

    def __exit__(self, kind: type[BaseException] | None, *details: Any) -> None:
        if kind is None:
            self.close()
        else:
            self.tarstream = None
            self._closing.__exit__(kind, *details)
