"""Fetching a file so that it is either whole and checked, or absent."""

from __future__ import annotations

import hashlib
import http.client
import os
import time
import urllib.error
import urllib.parse
import urllib.request
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from wherry._replacing import replacing

_ROUNDS = 3
_FIRST_PAUSE_SECONDS = 0.5
_SILENCE_SECONDS = 30
_CHUNK_BYTES = 1 << 20
# The statuses below 500 that ask for another try.
_PASSING_STATUSES = 408, 429


class Checksum(NamedTuple):
    """An algorithm of `hashlib`, and the digits with which its digest must begin."""

    algorithm: str
    digits: str

    def fits(self, path: str | os.PathLike[str]) -> bool:
        return digest_of(path, self.algorithm).startswith(self.digits.lower())


def digest_of(path: str | os.PathLike[str], algorithm: str, chunk: int = _CHUNK_BYTES) -> str:
    digest = hashlib.new(algorithm, usedforsecurity=False)
    with open(path, "rb") as file:
        while data := file.read(chunk):
            digest.update(data)
    return digest.hexdigest()


def name_in(url: str) -> str:
    """The name of the file that an address ends with."""
    if (name := os.path.basename(urllib.parse.urlparse(url).path)) in ("", ".", ".."):
        raise ValueError(f"{url} does not end with the name of a file. Give one.")
    return name


class _Failed(Exception):
    """The fault of a server or of the way to it, as opposed to that of the disk."""

    def __init__(self, cause: object, may_pass: bool = True) -> None:
        super().__init__(cause)
        self.may_pass = may_pass


def _chunks(url: str, name: str, progress: bool, redirects: int) -> Iterator[bytes]:
    redirecting = type(
        "Limited", (urllib.request.HTTPRedirectHandler,), {"max_redirections": redirects}
    )
    request = urllib.request.Request(url, headers={"User-Agent": "wherry"})
    try:
        with urllib.request.build_opener(redirecting).open(
            request, None, _SILENCE_SECONDS
        ) as reply:
            stated, count = reply.headers.get("Content-Length", ""), 0
            total = int(stated) if stated.isdecimal() else None
            hidden = None if progress else True  # None shows it on a terminal only.
            with tqdm(desc=name, total=total, unit="B", unit_scale=True, disable=hidden) as bar:
                while chunk := reply.read(_CHUNK_BYTES):
                    count += len(chunk)
                    bar.update(len(chunk))
                    yield chunk
    except urllib.error.HTTPError as error:
        raise _Failed(error, error.code >= 500 or error.code in _PASSING_STATUSES) from None
    except (OSError, http.client.HTTPException) as error:
        raise _Failed(error) from None
    if total is not None and count != total:
        raise _Failed(f"the connection ended after {count} of {total} bytes")


def download(
    urls: Sequence[str],
    path: Path,
    checksum: Checksum | None,
    progress: bool = True,
    redirects: int = 10,
) -> None:
    """Try each mirror in turn, and then again those whose fault may pass."""
    faults: dict[str, _Failed] = {}
    for attempt in range(_ROUNDS):
        hopeful = [url for url in urls if url not in faults or faults[url].may_pass]
        if attempt and hopeful:
            time.sleep(_FIRST_PAUSE_SECONDS * 2 ** (attempt - 1))
        for url in hopeful:
            try:
                with replacing(path) as file:
                    file.writelines(_chunks(url, path.name, progress, redirects))
                    file.flush()
                    if checksum is not None and not checksum.fits(file.name):
                        found = digest_of(file.name, checksum.algorithm)
                        raise _Failed(
                            f"invalid hash: {checksum.algorithm} is {found}, not {checksum.digits}",
                            False,
                        )
                return
            except _Failed as fault:
                faults[url] = fault
    tried = "".join(f"\n  {url}: {fault}" for url, fault in faults.items())
    raise RuntimeError(
        f"{path.name} could not be downloaded. It can be put at {path} by hand.{tried}"
    )
