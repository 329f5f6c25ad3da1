"""Batches from a data set, made here or in worker processes."""

from __future__ import annotations

import functools
import itertools
import operator
import warnings
from collections.abc import Callable, Iterable, Iterator, Sized
from typing import Any, Generic, TypeVar

import wherry
from wherry import _core
from wherry._core import Generator, Tensor
from wherry._marks import record_function
from wherry.utils.data._utils import generators
from wherry.utils.data._utils.collate import default_collate, default_convert, map_members
from wherry.utils.data._utils.fetch import Reader, Recipe
from wherry.utils.data._utils.progress import (
    Place,
    Progress,
    Samplers,
    freeze,
    restore,
    state_of,
    thaw,
)
from wherry.utils.data._utils.worker import get_worker_info
from wherry.utils.data.dataset import Dataset, IterableDataset
from wherry.utils.data.sampler import (
    BatchSampler,
    RandomSampler,
    Sampler,
    SequentialSampler,
    _batch_count,
    _draw_seed,
)

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

_Sample = TypeVar("_Sample", covariant=True)

_STATE_VERSION = 1

# The other attributes were derived from these, and would not follow a change.
_FIXED = {"batch_sampler", "batch_size", "dataset", "drop_last", "persistent_workers", "sampler"}


def _refuse(reason: str, **given: object) -> None:
    if names := [name for name, is_given in given.items() if is_given]:
        raise ValueError(f"DataLoader: {' and '.join(names)} cannot be given {reason}")


def _pinned(batch: Any) -> Any:
    if isinstance(batch, Tensor) or hasattr(batch, "pin_memory"):
        return batch.pin_memory()
    return map_members(_pinned, batch)


def _epoch_length(dataset: Any, index_sampler: Any) -> int:
    if not isinstance(dataset, IterableDataset):
        return len(index_sampler)
    length = len(dataset)  # type: ignore[arg-type]
    if isinstance(index_sampler, BatchSampler):
        return _batch_count(length, index_sampler.batch_size, index_sampler.drop_last)
    return length


class _InfiniteConstantSampler(Sampler[Any]):
    """The sampler of a stream, which has no indices and ends by itself."""

    def __iter__(self) -> Iterator[None]:
        return itertools.repeat(None)


class DataLoader(Generic[_Sample]):
    """An iterable over the batches of a data set. Each iteration is an epoch.

    `sampler` orders the indices, `batch_sampler` groups them, and `collate_fn` joins the samples
    of a group. With `batch_size=None` samples come singly. Each of `num_workers` processes keeps
    `prefetch_factor` batches ready, and with `in_order=False` they come as they are finished.
    The order and the workers' seeds follow from `generator`, or from the default generator.
    """

    __initialized = False
    _iterator: _MultiProcessingDataLoaderIter | None = None
    _progress: Progress | None = None
    _is_resuming = False

    def __init__(
        self,
        dataset: Dataset[_Sample],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Sampler[Any] | Iterable[Any] | None = None,
        batch_sampler: Sampler[Any] | Iterable[Any] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: Any = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        for name, value in ("num_workers", operator.index(num_workers)), ("timeout", timeout):
            if not value >= 0:
                raise ValueError(f"DataLoader: {name} must be 0 or more, not {value}")
        if prefetch_factor is not None and operator.index(prefetch_factor) < 1:
            raise ValueError(f"DataLoader: prefetch_factor must be positive, not {prefetch_factor}")
        if pin_memory_device and wherry.device(pin_memory_device).type != "cuda":
            raise ValueError(f"DataLoader: memory is pinned for CUDA, not {pin_memory_device}")
        if not num_workers:
            _refuse(
                "without workers",
                prefetch_factor=prefetch_factor,
                persistent_workers=persistent_workers,
            )
        ordering = {"shuffle": shuffle, "sampler": sampler is not None}
        if isinstance(dataset, IterableDataset):
            _refuse("for an IterableDataset", batch_sampler=batch_sampler is not None, **ordering)
            sampler = _InfiniteConstantSampler()
        elif sampler is not None:
            _refuse("with a sampler", shuffle=shuffle)
        else:
            sized: Any = dataset
            sampler = (
                RandomSampler(sized, generator=generator) if shuffle else SequentialSampler(sized)
            )
        if batch_sampler is not None:
            _refuse(
                "with a batch_sampler", batch_size=batch_size != 1, drop_last=drop_last, **ordering
            )
            batch_size = None
        elif batch_size is None:
            _refuse("with batch_size=None", drop_last=drop_last)
        else:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        if collate_fn is None:
            collate_fn = default_convert if batch_sampler is None else default_collate

        self.dataset = dataset
        self.batch_size = batch_size
        self.sampler = sampler
        self.batch_sampler = batch_sampler
        self.num_workers = num_workers
        self.collate_fn = collate_fn
        self.pin_memory = pin_memory
        self.drop_last = drop_last
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.generator = generator
        self.prefetch_factor = (prefetch_factor or 2) if num_workers else None
        self.persistent_workers = persistent_workers
        self.pin_memory_device = pin_memory_device
        self.in_order = in_order
        self.__initialized = True

    def __setattr__(self, name: str, value: Any) -> None:
        if self.__initialized and name in _FIXED:
            raise ValueError(f"DataLoader: {name} cannot be changed. Make a new loader.")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        """A copy starts workers and epochs of its own."""
        transient = "_iterator", "_progress", "_is_resuming"
        return {name: value for name, value in vars(self).items() if name not in transient}

    @property
    def multiprocessing_context(self) -> Any:
        """How workers are started. It can be set to a context, or to the name of a start method."""
        return self._context

    @multiprocessing_context.setter
    def multiprocessing_context(self, context: Any) -> None:
        if context is not None:
            import multiprocessing.context

            _refuse("without workers", multiprocessing_context=not self.num_workers)
            if isinstance(context, str):
                context = multiprocessing.get_context(context)
            if not isinstance(context, multiprocessing.context.BaseContext):
                raise TypeError(f"DataLoader: {context!r} is no context of multiprocessing")
        self._context = context

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def _samplers(self) -> Samplers:
        return Samplers(self._index_sampler, self.generator)

    def _next_progress(self) -> Progress:
        """The epoch that was loaded, or else a new one."""
        last, is_resuming, self._is_resuming = self._progress, self._is_resuming, False
        if is_resuming and last is not None and not last.is_finished:
            return last
        # Drawn with no workers too, so that their number does not change the order.
        seed, count = _draw_seed(self.generator), self.num_workers
        # What workers' copies count is lost with them, so wherry.shards counts its epochs here.
        if count and hasattr(self.dataset, "_enter_workers"):
            self.dataset._enter_workers()
        if is_resuming and last is not None and self.persistent_workers and last.workers == count:
            self._progress = last.following(seed)
        else:
            self._progress = Progress(count, seed, [Place() for _ in range(count or 1)])
        return self._progress

    def _get_iterator(self) -> _BaseDataLoaderIter:
        if self.timeout and not self.num_workers:
            raise AssertionError("DataLoader: a timeout needs workers, and num_workers is 0")
        progress = self._next_progress()
        kind = _MultiProcessingDataLoaderIter if progress.workers else _SingleProcessDataLoaderIter
        return kind(self, progress)

    def __iter__(self) -> _BaseDataLoaderIter:
        if self._iterator is not None and self._iterator._can_serve(self):
            self._iterator._reset(self)
            return self._iterator
        self._iterator = None
        iterator = self._get_iterator()
        if self.persistent_workers and isinstance(iterator, _MultiProcessingDataLoaderIter):
            self._iterator = iterator
        return iterator

    def __len__(self) -> int:
        return _epoch_length(self.dataset, self._index_sampler)

    def _arrangement(self) -> dict[str, Any]:
        """What must be the same for a state to mean the same."""
        is_stream, samplers = isinstance(self.dataset, IterableDataset), self._samplers()
        is_sized = not is_stream and isinstance(self.dataset, Sized)
        return {
            "an iterable data set": is_stream,
            "a length of": len(self.dataset) if is_sized else None,  # type: ignore[arg-type]
            "batch_size": self.batch_size,
            "drop_last": self.drop_last,
            "the samplers": [type(sampler).__name__ for sampler in samplers.chain],
            "a count of generators": len(samplers.generators),
        }

    def state_dict(self) -> dict[str, Any]:
        """The place after the last batch of the newest iterator, and the random states.

        It holds only plain values, apart from what the data set and the samplers put in it.
        """
        samplers = self._samplers()
        return {
            "version": _STATE_VERSION,
            "arrangement": self._arrangement(),
            "dataset": thaw(freeze(lambda: state_of(self.dataset))),
            "samplers": thaw(freeze(samplers.states)),
            "generators": generators.get_states(samplers.generators),
            "progress": None if self._progress is None else self._progress.as_plain(),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Make the next iterator go on from the place of a `state_dict`.

        This also sets the global generators of Wherry, Python and NumPy, since later epochs, and
        a data set that is read without workers, draw from those.
        """
        if (version := state_dict.get("version")) != _STATE_VERSION:
            raise ValueError(
                f"DataLoader: the state has the version {version}, and this Wherry reads "
                f"{_STATE_VERSION}. It is from a newer Wherry, or not from a loader."
            )
        for name, value in self._arrangement().items():
            if (saved := state_dict["arrangement"][name]) != value:
                raise ValueError(
                    f"DataLoader: the state was saved with {name} {saved}, not {value}"
                )
        plain, samplers = state_dict["progress"], self._samplers()
        progress = None if plain is None else Progress.from_plain(plain)
        if progress is None or progress.is_finished or progress.sampler_start is None:
            samplers.restore(state_dict["samplers"])
        if progress and not progress.is_finished and progress.workers != self.num_workers:
            warnings.warn(
                f"DataLoader: the epoch began with {progress.workers} workers, and will end with "
                f"as many, so that its batches stay the same. Later ones get {self.num_workers}.",
                stacklevel=2,
            )
        restore(self.dataset, state_dict["dataset"])
        generators.set_states(state_dict["generators"], samplers.generators)
        self._progress, self._is_resuming, self._iterator = progress, True, None


class _BaseDataLoaderIter(Iterator[Any]):
    """One epoch of a loader."""

    def __init__(self, loader: DataLoader[Any], progress: Progress) -> None:
        is_batched = loader.batch_sampler is not None
        self._recipe = Recipe(
            loader.dataset, loader.collate_fn, is_batched, loader.batch_size, loader.drop_last
        )
        self._index_sampler = loader._index_sampler
        self._pin_memory = loader.pin_memory and wherry.cuda.is_available()
        self._progress = progress

    def _next_data(self) -> Any:
        raise NotImplementedError

    def _finish(self) -> None:
        self._progress.is_finished = True

    def __next__(self) -> Any:
        try:
            batch = self._marked_next_data() if _core.is_profiling() else self._next_data()
        except StopIteration:
            self._finish()
            raise
        self._progress.yielded += 1
        return _pinned(batch) if self._pin_memory else batch

    def _marked_next_data(self) -> Any:
        with record_function(f"enumerate(DataLoader)#{type(self).__name__}.__next__"):
            return self._next_data()

    def __len__(self) -> int:
        return _epoch_length(self._recipe.dataset, self._index_sampler)


def _place_of(reader: Reader, start: Place) -> Place:
    """A stream with no snapshots keeps the random states that it began with instead."""
    return Place(start.taken, freeze(reader.snapshot)) if reader.has_snapshots else start


class _SingleProcessDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any], progress: Progress) -> None:
        super().__init__(loader, progress)
        self._sampler_iter = loader._samplers().indices(progress)
        [self._place] = progress.places
        self._reader = self._open(self._place)
        progress.take_place = functools.partial(_place_of, self._reader, self._place)

    def _open(self, place: Place) -> Reader:
        snapshot = thaw(place.snapshot)
        if snapshot is None:
            place.snapshot = freeze(lambda: {"generators": generators.get_states()})
            return self._recipe.reader(0, None)
        with generators.rewound(snapshot["generators"]):
            return self._recipe.reader(place.taken, snapshot if "dataset" in snapshot else None)

    def _next_data(self) -> Any:
        indices = next(self._sampler_iter)
        self._place.taken += 1
        return self._reader.read(indices)

    def __del__(self) -> None:
        if hasattr(self, "_reader"):
            self._reader.release()


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any], progress: Progress) -> None:
        from wherry.utils.data._utils.crew import Crew

        super().__init__(loader, progress)
        self._is_persistent = loader.persistent_workers
        self._in_order, self._timeout = loader.in_order, loader.timeout
        indices = loader._samplers().indices(progress)
        self._crew = Crew(
            self._recipe,
            loader.worker_init_fn,
            loader.multiprocessing_context,
            progress.workers,
            loader.prefetch_factor or 2,
        )
        self._crew.start_epoch(indices, progress, is_new_crew=True)

    def _can_serve(self, loader: DataLoader[Any]) -> bool:
        return self._crew.is_present and self._progress.workers == loader.num_workers

    def _reset(self, loader: DataLoader[Any]) -> None:
        self._in_order, self._timeout = loader.in_order, loader.timeout
        self._crew.drop_epoch(self._timeout)
        loader._progress = self._progress = self._progress.following(_draw_seed(loader.generator))
        indices = loader._samplers().indices(self._progress)
        self._crew.start_epoch(indices, self._progress, is_new_crew=False)

    def _next_data(self) -> Any:
        return self._crew.take(self._in_order, self._timeout)

    def _finish(self) -> None:
        super()._finish()
        if not self._is_persistent:
            self._shutdown_workers()

    def _shutdown_workers(self) -> None:
        self._crew.dismiss()
