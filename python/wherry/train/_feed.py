"""Batches on their way from a loader to the device."""

from __future__ import annotations

import collections
import contextlib
import itertools
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import wherry
from wherry._core import Tensor
from wherry.train._belongings import GENERATORS
from wherry.train._config import Loader
from wherry.train._dealing import dealt
from wherry.train._errors import ConfigError
from wherry.train._progress import say
from wherry.train._ranks import Ranks
from wherry.utils.data import DataLoader, IterableDataset
from wherry.utils.data._utils.collate import map_members
from wherry.utils.data._utils.progress import is_stateful


def make_loader(dataset: Any, settings: Loader, is_training: bool) -> Any:
    """The loader that the config describes, unless the data set is a loader already."""
    shards = sys.modules.get("wherry.shards")
    if isinstance(dataset, DataLoader) or (shards and isinstance(dataset, shards.WebLoader)):
        return dataset
    is_stream = isinstance(dataset, IterableDataset)
    if is_stream and settings.shuffle and is_training:
        raise ConfigError("loader.shuffle cannot shuffle a stream. Shuffle inside the data set.")
    return DataLoader(
        dataset,
        settings.batch_size if is_training else settings.eval_batch_size or settings.batch_size,
        shuffle=is_training and not is_stream and settings.shuffle is not False,
        num_workers=settings.num_workers,
        collate_fn=settings.collate_fn,
        drop_last=is_training and settings.drop_last,
    )


def first_length(batch: Any) -> int | None:
    """The length of the first tensor in a batch that has one."""
    if isinstance(batch, Tensor):
        return len(batch) if batch.ndim else None
    members = batch.values() if isinstance(batch, Mapping) else batch
    if isinstance(batch, Mapping | list | tuple):
        return next((length for length in map(first_length, members) if length is not None), None)
    return None


class Uploader:
    """Moves batches to a device.

    On a GPU the copy has a stream of its own and the host does not wait. Nor does the loop wait for
    a step, so a batch arrives while the steps before it still run. A thread that read ahead would
    gain no more, and the loader's place would no longer be that of the last step.
    """

    def __init__(self, device: wherry.device) -> None:
        self._device = device
        self._stream = wherry.cuda.Stream(device) if device.type == "cuda" else None

    def __call__(self, batch: Any) -> Any:
        if self._stream is None:
            return batch if self._device.type == "cpu" else self._moved(batch, None)
        consumer = wherry.cuda.current_stream(self._device)
        with self._stream:
            batch = self._moved(batch, consumer)
        consumer.wait_stream(self._stream)
        return batch

    def _moved(self, value: Any, consumer: wherry.cuda.Stream | None) -> Any:
        if isinstance(value, Tensor):
            if value.device.type != "cpu":
                return value
            if consumer is None:
                return value.to(self._device)
            value = value.pin_memory().to(self._device, non_blocking=True)
            value.record_stream(consumer)
            return value
        if isinstance(value, wherry.nn.utils.rnn.PackedSequence):  # Its sizes stay on the host.
            with consumer or contextlib.nullcontext():
                return value.to(self._device)
        moved = map_members(lambda member: self._moved(member, consumer), value)
        return tuple(moved) if type(value) is tuple else moved


def _warn_of_generators(dataset: Any) -> None:
    """Only the loader could save one, since each worker has a copy."""
    if is_stateful(dataset):
        return
    for name, value in getattr(dataset, "__dict__", {}).items():
        if isinstance(value, GENERATORS):
            say(
                f"{type(dataset).__name__}.{name} is not saved, so a resumed run will draw other "
                "numbers from it. Use a global generator, or give the data set a state_dict."
            )
        elif name in ("dataset", "transform"):
            _warn_of_generators(value)


class Feed:
    """The training batches, a step's worth at a time, from one epoch after another.

    At an epoch's end some ranks may have fewer batches than others, or none. If a step
    `needs_all` the ranks, the others leave theirs out.
    """

    def __init__(
        self, loader: Any, group_size: int, ranks: Ranks, needs_all: Callable[[], bool]
    ) -> None:
        if not hasattr(loader, "state_dict"):
            raise ConfigError(
                f"a {type(loader).__name__} has no state_dict, so a run could not resume from it. "
                "Use a DataLoader."
            )
        _warn_of_generators(getattr(loader, "dataset", None))
        self._given, self._loader = loader, dealt(loader, ranks, "train")
        self._group_size, self._ranks = group_size, ranks
        self._needs_all = needs_all
        self._batches: Iterator[Any] | None = None
        # A short group has met the epoch's end, and the loader would go on to the next epoch.
        self._is_exhausted = False

    def _is_even(self) -> bool:
        return getattr(self._given, "drop_last", False) or self._needs_all()

    def steps_per_epoch(self) -> int | None:
        """None if the data set does not know its length."""
        try:
            lengths = self._ranks.everyones(len(self._loader))
        except TypeError:
            return None
        return -(-(min if self._is_even() else max)(lengths) // self._group_size)

    def take(self, epoch: int) -> list[Any] | None:
        """This rank's batches of the next step. The end of an epoch gives None, once."""
        group: list[Any] = []
        if not self._is_exhausted:
            if self._batches is None:
                self._announce(epoch)
                self._batches = iter(self._loader)
            group = list(itertools.islice(self._batches, self._group_size))
        most, minus_fewest = self._ranks.highest(len(group), -len(group))
        if most != -minus_fewest and self._is_even():
            most = -minus_fewest
            del group[most:]
            collections.deque(self._batches or (), maxlen=0)
        self._is_exhausted = most > 0 and len(group) < self._group_size
        if not most:
            self._batches = None
        return group if most else None

    def _announce(self, epoch: int) -> None:
        """On resuming too, which is why this cannot be left to `on_epoch_start`."""
        names = "dataset", "sampler", "batch_sampler"
        for part in self._given, *(getattr(self._given, name, None) for name in names):
            if set_epoch := getattr(part, "set_epoch", None):
                set_epoch(epoch)

    def close(self) -> None:
        """Stop the workers."""
        self._batches = None

    def state_dict(self) -> dict[str, Any]:
        return {"loader": self._loader.state_dict(), "is_exhausted": self._is_exhausted}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._loader.load_state_dict(state["loader"])
        self._is_exhausted = state["is_exhausted"]
