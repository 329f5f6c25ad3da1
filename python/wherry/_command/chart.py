"""A series of numbers, drawn in characters."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

_ROWS = 10
_LABEL_WIDTH = 6
# The axes, then a cell filled from none to eight eighths.
_UNICODE = "│└─ ▁▂▃▄▅▆▇█"
_ASCII = "|+- ...:::##"


def _resampled(values: Sequence[float], columns: int) -> list[float]:
    """The mean of the values that fall in each column, or the nearest if none does."""
    edges = [len(values) * column // columns for column in range(columns + 1)]
    spans = (values[start : max(stop, start + 1)] for start, stop in itertools.pairwise(edges))
    return [sum(span) / len(span) for span in spans]


def draw_chart(values: Sequence[float], width: int, encoding: str) -> str:
    """An area chart of one value for each step, in characters that `encoding` has."""
    has_blocks = _UNICODE.encode(encoding, errors="ignore").decode(encoding) == _UNICODE
    upright, corner, level, *fills = list(_UNICODE if has_blocks else _ASCII)
    heights = _resampled(values, max(width - _LABEL_WIDTH - 2, 16))
    low, high = min(heights), max(heights)
    # The lowest value fills the bottom row, and the highest the top one.
    row_height = (high - low) / (_ROWS - 1) or 1
    eighths = [round(8 * (height - low) / row_height) + 8 for height in heights]

    lines = []
    for row in reversed(range(_ROWS if high > low else 1)):
        label = f"{low + row * row_height:.2f}" if row % 3 == 0 else ""
        cells = "".join(fills[min(max(filled - 8 * row, 0), 8)] for filled in eighths)
        lines.append(f"{label:>{_LABEL_WIDTH}} {upright}{cells}".rstrip())
    margin = " " * (_LABEL_WIDTH + 1)
    lines.append(margin + corner + level * len(heights))
    lines.append(f"{margin} 1{f'step {len(values)}':>{len(heights) - 1}}")
    return "\n".join(lines)
