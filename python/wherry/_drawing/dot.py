"""Writing the DOT language. Users' text reaches it only through `_quoted`."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from wherry import _core
from wherry._text import printable, shortened

# The fills of the nodes that are not ops.
INPUT, STATE, OUTPUT = "#fff2cc", "#dae8fc", "#d5e8d4"

_LONGEST_LINE = 120
# Besides its own escapes, dot reads HTML's entities in any label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})


def _quoted(lines: Iterable[str]) -> str:
    shown = (shortened(printable(line), _LONGEST_LINE, keeps_end=True) for line in lines if line)
    return '"' + "\\n".join(line.translate(_ESCAPES) for line in shown) + '"'


def type_of(dtype: _core.dtype, sizes: Iterable[object], device: _core.device) -> str:
    """Such as "float32[2, 3] on cuda:0"."""
    place = "" if device.type == "cpu" else f" on {device}"
    return f"{str(dtype).rpartition('.')[2]}[{', '.join(map(str, sizes))}]{place}"


def first_few(lines: Sequence[str]) -> list[str]:
    """An op such as `unbind` may have thousands of results."""
    return [*lines[:3], f"and {len(lines) - 3:,} more"] if len(lines) > 4 else list(lines)


class Digraph:
    """Boxes of text and arrows between them. A box is known by its number."""

    def __init__(self) -> None:
        self.node_count = 0
        self._cluster_count = 0
        self._nodes: list[str] = []
        # They come last, since an arrow that is written within a cluster draws its ends into it.
        self._arrows: list[str] = []

    def node(self, lines: Iterable[str], fill: str = "white") -> int:
        """Add a box."""
        self.node_count += 1
        self._nodes.append(f'n{self.node_count} [label={_quoted(lines)} fillcolor="{fill}"]')
        return self.node_count

    def arrow(self, tail: int, head: int, label: str = "", is_dashed: bool = False) -> None:
        """Add an arrow."""
        style = [f"label={_quoted([label])}"] * bool(label) + ["style=dashed"] * is_dashed
        self._arrows.append(f"n{tail} -> n{head}" + (f" [{' '.join(style)}]" if style else ""))

    @contextlib.contextmanager
    def cluster(self, label: str) -> Iterator[None]:
        """Put a frame around the boxes that are added within the block."""
        self._cluster_count += 1
        self._nodes.append(f"subgraph cluster{self._cluster_count} {{ label={_quoted([label])}")
        yield
        self._nodes.append("}")

    def source(self) -> str:
        """The whole graph."""
        font = "fontname=Helvetica fontsize=10"
        settings = (
            f"graph [{font} ranksep=0.3]",
            f'node [{font} shape=box style="filled,rounded" height=0.25]',
            f"edge [{font} arrowsize=0.6]",
        )
        return "digraph {\n  " + "\n  ".join([*settings, *self._nodes, *self._arrows]) + "\n}\n"
