"""Keeping remote shards on the local disk."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from wherry._replacing import replacing
from wherry.shards._reading import MAX_MEMBER_BYTES, ShardError, read_lots
from wherry.shards._urls import base_name
from wherry.shards.gopen import gopen, local_path
from wherry.shards.handlers import Handler, reraise_exception

__all__ = ["FileCache", "LRUCleanup", "pipe_cleaner"]

_ATTEMPTS = 3
_CACHED_NAME = re.compile(r"[0-9a-f]{32}-.*\.shard")
_PARTIAL_NAME = re.compile(r"\.[0-9a-f]{16}\.partial")
# A download that has not grown for this long was killed.
_STALE_SECONDS = 24 * 3600


def pipe_cleaner(spec: str) -> str:
    """The first URL in a `pipe:` command, or else all of `spec`."""
    found = re.search(r"""\b\w+://[^\s'"]+""", spec) if spec.startswith("pipe:") else None
    return found[0] if found else spec


class LRUCleanup:
    """Deletes cached shards, least by `keyfn` first, until they fit in `cache_size` bytes.

    It does so at most every `interval` seconds, and touches no file that a cache did not write.
    """

    def __init__(
        self,
        cache_dir: str | os.PathLike[str] | None = None,
        cache_size: float = 1e12,
        keyfn: Callable[[str], float] = os.path.getctime,
        verbose: bool = False,
        interval: float | None = 30,
    ) -> None:
        self.cache_dir, self.cache_size, self.keyfn = cache_dir, cache_size, keyfn
        self.verbose, self.interval = verbose, interval
        self._last_run = -float("inf")

    def set_cache_dir(self, cache_dir: str | os.PathLike[str]) -> None:
        """Look after another folder."""
        self.cache_dir = cache_dir

    def cleanup(self) -> None:
        """Delete what does not fit. Several processes may do so at once."""
        if time.monotonic() - self._last_run < (self.interval or 0) or not self.cache_dir:
            return
        self._last_run, shards = time.monotonic(), []
        stale = time.time() - _STALE_SECONDS
        for path in Path(self.cache_dir).glob("*"):
            with contextlib.suppress(FileNotFoundError):
                status = path.stat()
                if _CACHED_NAME.fullmatch(path.name):
                    shards.append((self.keyfn(str(path)), status.st_size, path))
                elif _PARTIAL_NAME.fullmatch(path.name) and status.st_mtime < stale:
                    path.unlink()
        excess = sum(size for _, size, _ in shards) - self.cache_size
        for _, size, path in sorted(shards):
            if excess <= 0:
                break
            if self.verbose:
                print(f"# deleting {path}", file=sys.stderr)
            path.unlink(missing_ok=True)
            excess -= size


class FileCache:
    """Opens shards, and keeps whole, checked copies of those that are not local files.

    A copy is known by all of its URL, or by what `url_to_name` makes of that. Beyond `cache_size`
    bytes, if that is positive, those that have gone unused the longest are deleted.
    """

    def __init__(
        self,
        cache_dir: str | os.PathLike[str] | None = None,
        *,
        url_to_name: Callable[[str], str] | None = None,
        verbose: bool = False,
        handler: Handler = reraise_exception,
        cache_size: float = -1,
        max_member_bytes: int = MAX_MEMBER_BYTES,
    ) -> None:
        self._max_member_bytes = max_member_bytes
        self.cache_dir = Path(cache_dir or os.environ.get("WDS_CACHE") or "_cache").expanduser()
        self.url_to_name, self.verbose, self.handler = url_to_name, verbose, handler
        limit = cache_size if cache_size > 0 else float("inf")
        self.cleaner = LRUCleanup(self.cache_dir, limit, verbose=verbose, interval=None)

    def _path_for(self, url: str) -> Path:
        name = self.url_to_name(url) if self.url_to_name else url
        hint = re.sub(r"[^\w.-]", "_", base_name(name), flags=re.ASCII)[-64:]
        return self.cache_dir / f"{hashlib.sha256(os.fsencode(name)).hexdigest()[:32]}-{hint}.shard"

    def _download(self, url: str, path: Path) -> Any:
        """The copy is opened before it has its name, so no other process can delete it first."""
        with replacing(path) as file:
            with contextlib.closing(gopen(url)) as stream:
                shutil.copyfileobj(stream, file, 1 << 20)
            file.flush()
            # A connection that gives no length may end early and seem to have ended well.
            copied = open(file.name, "rb")  # noqa: SIM115
            for lot in read_lots(copied, url, {}, self._max_member_bytes, group=False):
                if isinstance(lot, Exception):
                    raise lot
            return open(file.name, "rb")

    def open(self, url: str) -> tuple[Any, str]:
        """A shard as an open file, and its path."""
        if (local := local_path(url)) is not None:
            return gopen(url), local
        path = self._path_for(url)
        with contextlib.suppress(OSError):  # A cache may be read-only.
            os.utime(path)
        with contextlib.suppress(FileNotFoundError):
            return path.open("rb"), str(path)
        if self.verbose:
            print(f"# downloading {url} to {path}", file=sys.stderr)
        # HTTP has made its own tries by the time that it raises an OSError.
        retried = [ShardError] if url.startswith(("http:", "https:")) else [ShardError, OSError]
        for _ in range(_ATTEMPTS - 1):
            with contextlib.suppress(*retried):
                file = self._download(url, path)
                break
        else:
            file = self._download(url, path)
        self.cleaner.cleanup()
        return file, str(path)

    def __call__(self, urls: Iterable[str | dict[str, Any]]) -> Iterator[dict[str, Any]]:
        """As a stage, it adds each shard's `stream` and `local_path`."""
        for shard in urls:
            url = shard if isinstance(shard, str) else shard["url"]
            try:
                stream, path = self.open(url)
            except Exception as error:
                if not self.handler(error):
                    return
            else:
                yield {"url": url, "stream": stream, "local_path": path}
