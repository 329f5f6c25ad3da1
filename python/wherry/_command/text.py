"""Reading a user's text file, however their editor saved it."""

from __future__ import annotations

import codecs
import re
import unicodedata
from pathlib import Path

from wherry._command import CommandError

# UTF-32 comes first, since its little-endian mark starts with UTF-16's.
_MARKED_ENCODINGS = {
    "UTF-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "UTF-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
_SNIFFED_BYTES = 1 << 16
# Text has none of the control characters but white space, bell, backspace, escape and ^Z.
_BINARY = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")


def _encoding_of(start: bytes) -> str:
    marked = (name for name, marks in _MARKED_ENCODINGS.items() if start.startswith(marks))
    return next(marked, "UTF-8")


def _refuse_binary(path: Path, text: str) -> None:
    if _BINARY.search(text):
        raise CommandError(f"{path} is binary, or UTF-16 with no byte-order mark. Give UTF-8 text.")


def read_text(path: Path) -> str:
    """The file's characters, composed, with no byte-order mark and with Unix line ends."""
    try:
        with path.open("rb") as file:
            start = file.read(_SNIFFED_BYTES)
            encoding = _encoding_of(start)
            # Before the rest is read, because a binary file may be huge.
            _refuse_binary(path, start.decode(encoding, errors="replace"))
            content = start + file.read()
    except OSError as error:
        raise CommandError(f"cannot read {path}: {error.strerror}") from error

    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = len((content[: error.start] + b".").splitlines())
        raise CommandError(
            f"{path} is not {encoding}: line {line} has the byte 0x{content[error.start]:02x}. "
            "Save it as UTF-8."
        ) from error
    _refuse_binary(path, text)
    return unicodedata.normalize("NFC", re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")))
