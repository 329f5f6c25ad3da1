"""Tables and figures for a terminal, in which users' names can only be text."""

from __future__ import annotations

import unicodedata
from collections.abc import Container, Sequence


def printable(text: str) -> str:
    """The text with Python's escapes for line breaks, controls and whatever else does not print."""
    if text.isprintable():
        return text
    return "".join(x if x.isprintable() else ascii(x)[1:-1] for x in text)


def shortened(text: str, limit: int | None, keeps_end: bool = False) -> str:
    """At most `limit` characters, with dots where some are left out."""
    if limit is None or len(text) <= limit:
        return text
    kept = max(limit - 3, 0)
    return "..." + text[len(text) - kept :] if keeps_end else text[:kept] + "..."


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    shown = (x for x in text if unicodedata.category(x) not in ("Mn", "Me"))
    return sum(2 if unicodedata.east_asian_width(x) in "WF" else 1 for x in shown)


def grid(headings: Sequence[str], rows: Sequence[Sequence[str]], left: Container[str]) -> list[str]:
    """The lines of a table between rules. Columns are set right, but for those named in `left`."""
    cells = [[printable(cell) for cell in row] for row in (headings, *rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def line(row: Sequence[str]) -> str:
        gaps = (" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True))
        columns = zip(headings, row, gaps, strict=True)
        return "  ".join(x + gap if name in left else gap + x for name, x, gap in columns).rstrip()

    rule = "  ".join("-" * width for width in widths)
    return [rule, line(cells[0]), rule, *map(line, cells[1:]), rule]


def _scaled(value: float, step: int, units: Sequence[str]) -> str:
    power = next((at for at in range(len(units)) if abs(value) < step ** (at + 1)), len(units) - 1)
    return f"{value / step**power:.{2 if power else 0}f} {units[power]}".rstrip()


def as_bytes(count: float) -> str:
    """Such as "1.50 MB", where a kilobyte is 1024."""
    return _scaled(count, 1024, ("B", "KB", "MB", "GB", "TB"))


def as_count(count: float) -> str:
    """Such as "1.50 G"."""
    return _scaled(count, 1000, ("", "K", "M", "G", "T", "P"))
