"""Downloading, checking and unpacking the files of data sets."""

from __future__ import annotations

import bz2
import gzip
import lzma
import os
import shutil
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, TypeVar

from wherry._downloads import Checksum, digest_of, download, name_in
from wherry._replacing import replacing

__all__ = [
    "calculate_md5",
    "check_integrity",
    "check_md5",
    "download_and_extract_archive",
    "download_url",
    "extract_archive",
    "list_dir",
    "list_files",
    "verify_str_arg",
]

_Path = str | os.PathLike[str]
_Text = TypeVar("_Text", str, bytes)
# A name, and the contents unless it is a folder.
_Members = Iterator[tuple[str, IO[bytes] | None]]

_COMPRESSIONS: dict[str, Callable[..., Any]] = {
    ".bz2": bz2.open,
    ".gz": gzip.open,
    ".xz": lzma.open,
}
_TARS = ".tar", ".tbz", ".tbz2", ".tgz", *(f".tar{suffix}" for suffix in _COMPRESSIONS)
_DAMAGE = (
    EOFError,
    gzip.BadGzipFile,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
)


def calculate_md5(fpath: _Path, chunk_size: int = 1 << 20) -> str:
    """A file's MD5 digest."""
    return digest_of(fpath, "md5", chunk_size)


def check_md5(fpath: _Path, md5: str, **kwargs: Any) -> bool:
    """Whether a file has this digest."""
    return calculate_md5(fpath, **kwargs) == md5.lower()


def check_integrity(fpath: _Path, md5: str | None = None) -> bool:
    """Whether a file exists, and has the digest if one is given."""
    return os.path.isfile(fpath) and (md5 is None or check_md5(fpath, md5))


def _fetch(urls: list[str], path: Path, md5: str | None, redirects: int = 10) -> None:
    if not check_integrity(path, md5):
        download(urls, path, None if md5 is None else Checksum("md5", md5), redirects=redirects)


def _path_for(url: str, root: _Path, filename: _Path | None) -> Path:
    return Path(root, filename or name_in(url)).expanduser()


def download_url(
    url: str,
    root: _Path,
    filename: _Path | None = None,
    md5: str | None = None,
    max_redirect_hops: int = 3,
) -> None:
    """Fetch a file into a folder, unless it is there and has the digest."""
    _fetch([url], _path_for(url, root, filename), md5, max_redirect_hops)


def _tar_members(path: Path) -> _Members:
    with tarfile.open(path) as archive:
        for member in archive:
            if not (member.isfile() or member.isdir()):
                raise RuntimeError(f"{path}: {member.name!r} is a link or a device, and is refused")
            yield member.name, archive.extractfile(member)


def _zip_members(path: Path) -> _Members:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            yield member.filename, None if member.is_dir() else archive.open(member)


def _members(path: Path) -> _Members:
    suffix = path.suffix.lower()
    if path.name.lower().endswith(_TARS):
        return _tar_members(path)
    if suffix == ".zip":
        return _zip_members(path)
    if suffix in _COMPRESSIONS:
        return iter([(path.stem, _COMPRESSIONS[suffix](path))])
    raise RuntimeError(
        f"{path} is not named like an archive: {', '.join([*_TARS, '.zip', *_COMPRESSIONS])}"
    )


def extract_archive(
    from_path: _Path, to_path: _Path | None = None, remove_finished: bool = False
) -> Any:
    """Unpack a tar, a zip or one compressed file, by default beside it.

    Only files and folders are made, only inside the folder, and no file is ever half there.
    Returns the folder, or the file if there is only the one compressed file.
    """
    source = Path(from_path)
    folder = source.parent if to_path is None else Path(to_path)
    try:
        for name, contents in _members(source):
            if name.startswith("/") or ".." in PurePosixPath(name).parts:
                raise RuntimeError(f"{source}: {name!r} leads out of the folder, and is refused")
            if contents is None:
                (folder / name).mkdir(parents=True, exist_ok=True)
                continue
            with contents, replacing(folder / name, is_durable=False) as file:
                shutil.copyfileobj(contents, file)
    except _DAMAGE as error:
        raise RuntimeError(f"{source} is damaged: {error}") from error
    if remove_finished:
        source.unlink()
    is_single = not source.name.lower().endswith((*_TARS, ".zip"))
    result = folder / source.stem if is_single else folder
    return str(result) if isinstance(from_path, str) else result


def download_and_extract_archive(
    url: str,
    download_root: _Path,
    extract_root: _Path | None = None,
    filename: _Path | None = None,
    md5: str | None = None,
    remove_finished: bool = False,
) -> None:
    """`download_url`, then `extract_archive`."""
    path = _path_for(url, download_root, filename)
    _fetch([url], path, md5)
    extract_archive(path, Path(extract_root or download_root).expanduser(), remove_finished)


def _listed(root: _Path, prefix: bool, is_wanted: Callable[[Path], bool]) -> list[str]:
    found = sorted(filter(is_wanted, Path(root).expanduser().iterdir()))
    return [str(path) if prefix else path.name for path in found]


def list_dir(root: _Path, prefix: bool = False) -> list[str]:
    """The names of a folder's folders, or with `prefix` their paths."""
    return _listed(root, prefix, Path.is_dir)


def list_files(root: _Path, suffix: str | tuple[str, ...], prefix: bool = False) -> list[str]:
    """The names of a folder's files that have an ending, or with `prefix` their paths."""
    return _listed(root, prefix, lambda path: path.is_file() and path.name.endswith(suffix))


def verify_str_arg(
    value: _Text,
    arg: str | None = None,
    valid_values: Iterable[_Text] | None = None,
    custom_msg: str | None = None,
) -> _Text:
    """The value, if it is a string and among the valid ones."""
    if not isinstance(value, str):
        raise ValueError(f"{arg or 'the argument'} must be a string, not {type(value).__name__}")
    if valid_values is not None and value not in (valid := list(valid_values)):
        raise ValueError(
            custom_msg or f"{arg or 'the argument'} must be one of {valid}, not {value!r}"
        )
    return value
