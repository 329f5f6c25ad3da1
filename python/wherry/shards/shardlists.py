"""The sources of shards. Each gives dicts with a `url`."""

from __future__ import annotations

import itertools
import os
import random
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from wherry.shards._directory import DirectoryShardList
from wherry.shards._optional import optional
from wherry.shards._splitting import Shard, single_node_only, split_by_node, split_by_worker
from wherry.shards._stages import (
    Agreement,
    Context,
    Cursor,
    Flow,
    PipelineStage,
    Stage,
    counted,
    digest,
    uniform,
)
from wherry.shards._stream import Stream
from wherry.shards._urls import Urls, base_name, expand_urls, urls_in

__all__ = [
    "DirectoryShardList",
    "MultiShardSample",
    "ResampledShardList",
    "ResampledShards",
    "SimpleShardList",
    "expand_urls",
    "non_empty",
    "resampled",
    "shardspec",
    "single_node_only",
    "split_by_node",
    "split_by_worker",
]


def _shuffled(items: Iterable[Any], seed: int) -> list[Any]:
    """`Random.shuffle` may change with Python's version, and `random` may not."""
    generator = random.Random(seed)
    return sorted(items, key=lambda _: generator.random())


class _Listing(Stream):
    urls: list[str]
    _fingerprint: tuple[int, str] = -1, ""

    def _names(self) -> str:
        """Only base names count, so that a data set can move between saving and resuming."""
        if self._fingerprint[0] != len(self.urls):
            self._fingerprint = len(self.urls), f"{digest(list(map(base_name, self.urls))):016x}"
        return f"{len(self.urls)} shards, whose names sum to {self._fingerprint[1]}"


class SimpleShardList(_Listing):
    """Each shard once. With a `seed`, or True for the pipeline's, each epoch has its own order."""

    def __init__(self, urls: Urls, seed: int | bool | None = None) -> None:
        self.urls = urls_in(urls)
        self._deals_anew = self._shuffles = seed is not None and seed is not False
        self._given_seed = None if seed is None or isinstance(seed, bool) else int(seed)

    def __len__(self) -> int:
        return len(self.urls)

    def _describe(self) -> str:
        return f"SimpleShardList({self._names()}{', shuffled' * self._deals_anew})"

    def _flow(self, context: Context) -> Flow:
        urls = self.urls
        if (self._deals_anew or context.is_shuffled) and context.deal is not None:
            urls = _shuffled(urls, digest((context.given_seed, context.deal)))
        if context.equalizer is not None:
            shards = context.equalizer.share_of(urls, context.seat)
        else:
            shards = [Shard(url, place, len(urls)) for place, url in enumerate(urls)]
        if self._shuffles:
            shards = _shuffled(shards, context.agreeing(Agreement.RANKS).seed())
        return counted(lambda start: map(_copy_of, shards[start:]), is_listed=True)


def _copy_of(shard: Shard) -> Shard:
    """A user's stage may change the dict that it is given."""
    copied = Shard(shard["url"], shard.place, shard.count)
    vars(copied).update(vars(shard))
    return copied


class ResampledShards(_Listing):
    """`nshards` shards, drawn with replacement. Each rank, worker and epoch draws its own.

    The draws follow from `seed` and from the pipeline's. If the pipeline was given none, it draws
    one, unless `deterministic` is set. A function `worker_seed` takes the place of the rank and
    the worker.
    """

    def __init__(
        self,
        urls: Urls,
        nshards: int = sys.maxsize,
        seed: int = 0,
        worker_seed: Callable[[], int] | None = None,
        deterministic: bool = False,
        max_urls: int = 1_000_000,
        empty_check: bool = True,
    ) -> None:
        patterns = [urls] if isinstance(urls, (str, os.PathLike)) else urls
        self.urls = [url for pattern in patterns for url in urls_in(pattern)]
        if len(self.urls) > max_urls:
            raise ValueError(f"ResampledShards: {len(self.urls)} shards exceed max_urls={max_urls}")
        if empty_check and not self.urls:
            raise ValueError("ResampledShards: there are no shards")
        self.nshards, self.seed, self.worker_seed = nshards, int(seed), worker_seed
        self.deterministic = deterministic

    def _describe(self) -> str:
        return f"ResampledShards({self._names()}, seed={self.seed})"

    def _flow(self, context: Context) -> Flow:
        context = replace(context, agreement=Agreement.NOBODY)
        if self.deterministic:
            context = replace(context, default_seed=0)
        if self.worker_seed is not None:
            seat = context.seat._replace(rank=int(self.worker_seed()), worker=0)
            context = replace(context, seat=seat)
        seed, urls = digest((context.seed(), self.seed)), self.urls
        return counted(
            lambda start: (
                {"url": urls[int(uniform(seed, number) * len(urls))]}
                for number in range(start, self.nshards if urls else 0)
            )
        )


ResampledShardList = ResampledShards


def _with_known_keys(entry: Any, *keys: str) -> Mapping[str, Any]:
    if not isinstance(entry, Mapping) or not entry.keys() <= set(keys):
        raise ValueError(f"MultiShardSample: {entry!r} is no mapping with only the keys {keys}")
    return entry


class MultiShardSample(_Listing):
    """Shards from several data sets, as a dict or a YAML file describes them.

    Each of its `datasets` has `shards`, and perhaps a `name`, `buckets`, and either `choose` or
    `resample`: how many to draw in each epoch, without or with replacement. A URL is the `prefix`,
    the bucket and the shard.
    """

    def __init__(self, fname: str | os.PathLike[str] | Mapping[str, Any]) -> None:
        self.parse_spec(fname)

    def parse_spec(self, fname: str | os.PathLike[str] | Mapping[str, Any]) -> None:
        """Take the data sets of another description."""
        spec: Any = fname
        if not isinstance(fname, Mapping):
            with open(fname, "rb") as file:
                spec = optional("yaml").safe_load(file)
        spec = _with_known_keys(spec, "prefix", "datasets", "buckets")
        self._sources: list[tuple[list[str], int | None, int | None]] = []
        for entry in spec.get("datasets") or [{}]:
            entry = _with_known_keys(entry, "name", "shards", "buckets", "choose", "resample")
            buckets = entry.get("buckets", spec.get("buckets")) or [""]
            buckets = [buckets] if isinstance(buckets, str) else buckets
            if "shards" not in entry or len(buckets) > 1 or entry.keys() >= {"choose", "resample"}:
                raise ValueError(
                    f"MultiShardSample: {entry} needs shards, and may have one bucket and one of "
                    "choose and resample"
                )
            start = os.path.expanduser(os.path.expandvars(spec.get("prefix") or ""))
            start += os.path.expandvars(buckets[0])
            patterns = [entry["shards"]] if isinstance(entry["shards"], str) else entry["shards"]
            urls = [start + url for pattern in patterns for url in expand_urls(pattern)]
            if (entry.get("choose") or 0) > len(urls):
                raise ValueError(f"MultiShardSample: {entry} chooses from only {len(urls)} shards")
            self._sources.append((urls, entry.get("choose"), entry.get("resample")))
        self.urls = [url for urls, _, _ in self._sources for url in urls]

    def _describe(self) -> str:
        return f"MultiShardSample({self._names()}, {[source[1:] for source in self._sources]})"

    def _chosen(self, seed: int) -> list[str]:
        chosen, draws = [], map(uniform, itertools.repeat(seed), itertools.count())
        for number, (urls, choose, resample) in enumerate(self._sources):
            if resample:
                chosen += [urls[int(next(draws) * len(urls))] for _ in range(resample)]
            else:
                chosen += _shuffled(urls, digest((seed, number)))[:choose]
        return _shuffled(chosen, seed)

    def get_shards_for_epoch(self) -> list[str]:
        """The URLs of a new pass."""
        return [shard["url"] for shard in self]

    def _flow(self, context: Context) -> Flow:
        urls = self._chosen(context.agreeing(Agreement.RANKS).seed())
        return counted(
            lambda start: (Shard(urls[at], at, len(urls)) for at in range(start, len(urls))), True
        )


def shardspec(spec: str) -> Stream:
    """The list that a `.yaml` file describes, or that a pattern stands for."""
    return MultiShardSample(spec) if spec.endswith((".yaml", ".yml")) else SimpleShardList(spec)


class resampled(PipelineStage):
    """Draws `n` items from all those of its source, with replacement."""

    def __init__(self, n: int = sys.maxsize) -> None:
        self.n = n

    def run(self, source: Iterable[Any]) -> Iterator[Any]:
        if not (items := list(source)):
            raise ValueError("resampled: there is nothing to draw from")
        return (items[int(random.random() * len(items))] for _ in range(self.n))

    __call__ = run


class _NonEmpty(Stage):
    """Passes its input on, and raises if there is none."""

    _keeps_shards = _keeps_count = True

    def _connect(self, source: Flow, context: Context) -> Flow:
        def open_at(place: Any) -> Cursor:
            has_any, inner = place or (False, None)
            cursor = source.open(inner)

            def items() -> Iterator[Any]:
                nonlocal has_any
                for item in cursor.items:
                    has_any = True
                    yield item
                if not has_any:
                    raise ValueError("non_empty: the stage before it gave nothing")

            return Cursor(items(), lambda: [has_any, cursor.tell()])

        return source._replace(open=open_at)


#: Hands on its items, and raises if there are none.
non_empty = _NonEmpty()
