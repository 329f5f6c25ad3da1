"""Which steps of a long job are profiled."""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable


class ProfilerAction(enum.Enum):
    """What a profile does during a step. A cycle ends with `RECORD_AND_SAVE`."""

    NONE = 0
    WARMUP = 1
    RECORD = 2
    RECORD_AND_SAVE = 3


def schedule(
    *,
    wait: int,
    warmup: int,
    active: int,
    repeat: int = 0,
    skip_first: int = 0,
    skip_first_wait: int = 0,
) -> Callable[[int], ProfilerAction]:
    """After `skip_first` steps, cycles that let `wait + warmup` steps go by and record `active`.

    There are `repeat` cycles, or with 0 no end of them. With `skip_first_wait`, the first one does
    not wait.
    """
    counts = {"wait": wait, "warmup": warmup, "repeat": repeat, "skip_first": skip_first}
    for name, count in (counts | {"active": active}).items():
        if operator.index(count) < (least := 0 if name in counts else 1):
            raise AssertionError(f"schedule: {name} must be at least {least}, not {count}")

    def action_at(step: int) -> ProfilerAction:
        length = wait + warmup + active
        cycle, place = divmod(step - skip_first + (wait if skip_first_wait else 0), length)
        if step < skip_first or 0 < repeat <= cycle or place < wait:
            return ProfilerAction.NONE
        if place < wait + warmup:
            return ProfilerAction.WARMUP
        return ProfilerAction.RECORD if place < length - 1 else ProfilerAction.RECORD_AND_SAVE

    return action_at
