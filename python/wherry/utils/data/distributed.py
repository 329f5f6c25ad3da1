"""Dividing a data set among the processes of a job."""

from __future__ import annotations

from collections.abc import Iterator, Sized
from typing import Any

import wherry
from wherry.utils.data.sampler import Sampler, _batch_count, _Index

__all__ = ["DistributedSampler"]


def _process_group() -> Any:
    if not wherry.distributed.is_initialized():
        raise ValueError(
            "DistributedSampler: there is no process group to ask. Give num_replicas and rank."
        )
    return wherry.distributed


class DistributedSampler(Sampler[_Index]):
    """One rank's share of the indices.

    Shares are made equal by repeating the first indices, or with `drop_last` by leaving out the
    last. The order follows from `seed` and the epoch alone, so call `set_epoch` before each one.
    """

    def __init__(
        self,
        dataset: Sized,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = True,
        seed: int = 0,
        drop_last: bool = False,
    ) -> None:
        self.num_replicas: int = (
            _process_group().get_world_size() if num_replicas is None else num_replicas
        )
        self.rank: int = _process_group().get_rank() if rank is None else rank
        if not 0 <= self.rank < self.num_replicas:
            raise ValueError(
                f"DistributedSampler: there is no rank {self.rank} among {self.num_replicas}"
            )
        self.dataset = dataset
        self.shuffle = shuffle
        self.seed = seed
        self.drop_last = drop_last
        self.epoch = 0
        self.num_samples = _batch_count(len(dataset), self.num_replicas, drop_last)
        self.total_size = self.num_samples * self.num_replicas

    def __iter__(self) -> Iterator[_Index]:
        size = len(self.dataset)
        if not self.total_size:
            return iter(())
        share = wherry.arange(self.rank, self.total_size, self.num_replicas, device="cpu") % size
        if self.shuffle:
            generator = wherry.Generator().manual_seed(self.seed + self.epoch)
            share = wherry.randperm(size, generator=generator, device="cpu")[share]
        return iter(share.tolist())

    def __len__(self) -> int:
        return self.num_samples

    def set_epoch(self, epoch: int) -> None:
        """Choose the order of the next pass. Every rank must give the same number."""
        self.epoch = epoch

    def state_dict(self) -> dict[str, Any]:
        """The epoch, which a loader keeps in its own state."""
        return {"epoch": self.epoch}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """The inverse of `state_dict`."""
        self.epoch = state_dict["epoch"]
