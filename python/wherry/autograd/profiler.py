"""PyTorch's older way to take a profile. `wherry.profiler` has the newer."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from wherry import profiler
from wherry._marks import record_function
from wherry.profiler._event_list import EventList
from wherry.profiler._events import FunctionEvent, FunctionEventAvg

__all__ = ["EventList", "FunctionEvent", "emit_nvtx", "profile", "record_function"]


def emit_nvtx(enabled: bool = True, record_shapes: bool = False) -> nullcontext[None]:
    """A block whose ops PyTorch would name to NVIDIA's tools."""
    return nullcontext()


class profile(profiler.profile):
    """A `wherry.profiler.profile` that prints as its table, and does nothing unless `enabled`.

    It times devices if `use_cuda` or `use_device` is given. The host is always timed.
    """

    def __init__(
        self,
        enabled: bool = True,
        *,
        use_cuda: bool = False,
        use_device: str | None = None,
        use_kineto: bool = False,
        use_cpu: bool = True,
        **options: Any,
    ) -> None:
        times_devices = use_cuda or use_device not in (None, "cpu")
        super().__init__(use_cuda=times_devices, **(options if enabled else {}))
        self.enabled = enabled

    def __enter__(self) -> Any:
        return super().__enter__() if self.enabled else None

    @property
    def function_events(self) -> EventList[FunctionEvent]:
        """The same as `events()`."""
        return self.events()

    @property
    def self_cpu_time_total(self) -> float:
        """The microseconds that the host's threads spent in any event."""
        return self.events().self_cpu_time_total

    def total_average(self) -> FunctionEventAvg:
        """The sum of all the events."""
        return self.events().total_average()

    def table(self, *args: Any, **options: Any) -> str:
        """A row for each event. It takes the arguments of `EventList.table`."""
        return self.events().table(*args, **options)

    def __str__(self) -> str:
        return self.table() if self._finished else "<unfinished profile>"
