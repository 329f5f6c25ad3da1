"""Dividing shards among ranks and workers, so that each sample has exactly one reader."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator
from typing import Any

from wherry.shards._ranks import current_ranks
from wherry.shards._stages import Agreement, Context, Flow, Numbering

__all__ = ["single_node_only", "split_by_node", "split_by_worker"]


class Shard(dict[str, Any]):
    """`{"url": url}`, with its place in its list, and which of its samples are to be read.

    A splitter goes by that place and not by the order of arrival. So its readers need not agree on
    how the shards were shuffled before it.
    """

    start, step = 0, 1
    stop: int | None = None
    #: How many samples the whole shard is said to have.
    total: int | None = None

    def __init__(self, url: str, place: int, count: int) -> None:
        super().__init__(url=url)
        self.place, self.count = place, count

    def share(self, reader: int, readers: int, may_divide: bool) -> Shard | None:
        """What one of several readers gets. With too few shards they take samples in turn."""
        # Standard input can be read only once.
        is_divided = may_divide and self.count < readers and self["url"] != "-"
        if self.place % readers != (reader % self.count if is_divided else reader):
            return None
        part = copy.copy(self)
        if is_divided:
            part.start += self.step * (reader // self.count)
            part.step *= len(range(self.place, readers, self.count))
            part.place, part.count = 0, 1
        else:
            part.place, part.count = self.place // readers, len(range(reader, self.count, readers))
        return part


class Splitter(Numbering):
    """Keeps this reader's share of the items."""

    _keeps_shards = True

    def __init__(self, name: str, among: Agreement) -> None:
        self.__name__, self._among = name, among
        self._goes_by_place = False
        self._group: Any = None

    def _describe(self) -> str:
        return self.__name__

    def _before(self, context: Context) -> Context:
        return context.agreeing(self._among)

    def _readers(self, context: Context) -> tuple[int, int]:
        if self._among == Agreement.WORKERS:
            return context.seat.worker, context.seat.workers
        if self._group is not None:
            return current_ranks(self._group)
        return context.seat.rank, context.seat.world_size

    def _treat(self, numbered: Iterator[tuple[int, Any]], context: Context) -> Iterator[Any]:
        reader, readers = self._readers(context)
        for number, item in numbered:
            if not self._goes_by_place:
                if number % readers == reader:
                    yield item
            elif (part := item.share(reader, readers, context.reads_parts)) is not None:
                yield part

    def _connect(self, source: Flow, context: Context) -> Flow:
        if context.equalizer is not None:  # The list has given only this reader's share.
            return source
        fitted = copy.copy(self)
        fitted._goes_by_place = source.is_listed
        return Numbering._connect(fitted, source, context)._replace(
            is_listed=source.is_listed, is_dealt=source.is_dealt or self._among == Agreement.WORKERS
        )

    def __call__(self, source: Iterable[Any], group: Any = None) -> Iterator[Any]:
        fitted = copy.copy(self)
        fitted._group = group
        return fitted.run(source)


class _SingleNode(Splitter):
    """Passes every shard on, and raises if there are several ranks."""

    def _readers(self, context: Context) -> tuple[int, int]:
        if (size := super()._readers(context)[1]) > 1:
            raise ValueError(f"single_node_only: there are {size} ranks. Use split_by_node.")
        return 0, 1


#: Keeps the shards of this rank.
split_by_node = Splitter("split_by_node", Agreement.RANKS)
#: Keeps the shards of this worker of a loader.
split_by_worker = Splitter("split_by_worker", Agreement.WORKERS)
#: Keeps every shard, and raises if there are several ranks.
single_node_only: Splitter = _SingleNode("single_node_only", Agreement.RANKS)
