"""Counting the FLOPs of a block, forward and backward. docs/profiling.md says what counts."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict

from wherry._compat.missing import explains_keywords
from wherry._text import as_count, grid
from wherry.profiler._recording import Options, Recording

__all__ = ["FlopCounterMode"]


class FlopCounterMode:
    """Counts this thread's FLOPs within a `with` block, and if `display` prints them at its end.

    The table has `depth` levels of layers. Those are found as they are called, with no `mods`.
    """

    @explains_keywords
    def __init__(self, mods: object = None, depth: int = 2, display: bool = True) -> None:
        self.depth, self.display = depth, display
        self._recording: Recording | None = None
        self._counts: dict[str, Counter[str]] = {}
        self._depths: dict[str, int] = {}

    def __enter__(self) -> FlopCounterMode:
        if self._recording is not None:
            raise RuntimeError("FlopCounterMode: it is counting already")
        self._recording = Recording(Options(flops=True, layers=True))
        return self

    def __exit__(self, *exception: object) -> None:
        recording, self._recording = self._recording, None
        if recording is None:
            return
        recording.stop()
        self._counts, self._depths = defaultdict(Counter, Global=Counter()), {"Global": 0}
        for event in recording.events:
            if event.flops and event.thread == threading.get_native_id():
                paths = dict.fromkeys(["Global", *(str(call.layer) for call in event._calls)])
                for depth, path in enumerate(paths):
                    self._counts[path][event.name] += event.flops
                    self._depths.setdefault(path, depth)
        if self.display:
            print(self.get_table())

    def get_flop_counts(self) -> dict[str, dict[str, int]]:
        """For "Global" and for each layer's path, the FLOPs by the name of the op."""
        if self._recording is not None:
            raise RuntimeError("FlopCounterMode: it has no counts until the block ends")
        return {path: dict(counts) for path, counts in self._counts.items()}

    def get_total_flops(self) -> int:
        """The FLOPs of the whole block."""
        return sum(self.get_flop_counts().get("Global", {}).values())

    def get_table(self, depth: int | None = None) -> str:
        """The FLOPs of each layer and of its ops, as text."""
        total, rows = self.get_total_flops(), []
        for path, counts in self.get_flop_counts().items():
            if (level := self._depths[path]) > (self.depth if depth is None else depth):
                continue
            lines = {path: sum(counts.values())} | {f" - {op}": n for op, n in counts.items()}
            for name, flops in lines.items():
                rows.append([" " * level + name, as_count(flops), f"{flops / (total or 1):.2%}"])
        return "\n".join(grid(["Module", "FLOP", "% Total"], rows, left=["Module"]))
