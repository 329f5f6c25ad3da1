"""One event of a profile, and the sum of many."""

from __future__ import annotations

import enum
from typing import NamedTuple

from wherry import _core


class DeviceType(enum.Enum):
    """Where an event took place. A plug-in's device is `PrivateUse1`."""

    CPU = 0
    CUDA = 1
    XPU = 12
    PrivateUse1 = 20


class Interval(NamedTuple):
    """Microseconds from the start of the recording."""

    start: float
    end: float

    def elapsed_us(self) -> float:
        """Its length."""
        return self.end - self.start


class Kernel(NamedTuple):
    """A piece of work on the device with this index, and its microseconds."""

    name: str
    device: int
    duration: float


# Each figure that includes an event's children, with the one that leaves them out.
TOTALS = {
    "cpu_time_total": "self_cpu_time_total",
    "device_time_total": "self_device_time_total",
    "cpu_memory_usage": "self_cpu_memory_usage",
    "device_memory_usage": "self_device_memory_usage",
    "total_flops": "flops",
}


class Figures:
    """Microseconds, and bytes allocated less bytes released. `self_` ones leave out children."""

    key: str
    count: int
    device_type = DeviceType.CPU
    input_shapes: list[list[int]]
    stack: list[str]
    layer: str | None = None
    """The path of the layer whose work this is, forward or backward."""
    cpu_parent: FunctionEvent | None = None
    """The event that this one lies within. A sum has that of its first event."""
    is_user_annotation = False
    is_async = False

    cpu_time_total = self_cpu_time_total = 0.0
    device_time_total = self_device_time_total = 0.0
    cpu_memory_usage = self_cpu_memory_usage = 0
    device_memory_usage = self_device_memory_usage = 0
    flops = 0
    """Without those of its children, so that a sum over events counts each FLOP once."""
    total_flops = 0
    _multiplies_on_device = False

    @property
    def cpu_time(self) -> float:
        """The mean over the calls."""
        return self.cpu_time_total / max(self.count, 1)

    @property
    def device_time(self) -> float:
        """The mean over the calls."""
        return self.device_time_total / max(self.count, 1)

    @property
    def flops_per_second(self) -> float:
        """By the clock of the device that did them. It is 0 if that device was not timed."""
        time = self.device_time_total if self._multiplies_on_device else self.cpu_time_total
        return self.total_flops / time * 1e6 if time > 0 else 0.0

    cuda_time = device_time
    cuda_time_total = property(lambda self: self.device_time_total)
    self_cuda_time_total = property(lambda self: self.self_device_time_total)
    cuda_memory_usage = property(lambda self: self.device_memory_usage)
    self_cuda_memory_usage = property(lambda self: self.self_device_memory_usage)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} key={self.key!r} count={self.count} "
            f"cpu_time_total={self.cpu_time_total:.3f} "
            f"device_time_total={self.device_time_total:.3f}>"
        )


class FunctionEvent(Figures):
    """One call of an op, a layer or a derivative, one named block, or one kernel on a device."""

    count = 1
    id: int
    name: str
    thread: int
    """The system's number for the thread, or for a kernel that of its stream."""
    time_range: Interval
    cpu_children: list[FunctionEvent]
    kernels: list[Kernel]
    device_index = -1
    is_backward = False
    """Whether it is a part of a backward pass."""

    _kind: str
    _nanoseconds: tuple[int, int]
    _device: _core.device | None = None
    # The forward event of a derivative, or the event that launched a kernel.
    _cause: FunctionEvent | None = None
    # The calls of layers that this is a part of, from the outermost.
    _calls: tuple[FunctionEvent, ...] = ()


class FunctionEventAvg(Figures):
    """The sum of some events. `count` says how many there were."""

    def __init__(self, key: str = "") -> None:
        self.key, self.count = key, 0
        self.input_shapes, self.stack = [], []

    def add(self, other: Figures) -> FunctionEventAvg:
        """Add an event, or another sum."""
        self.count += other.count
        self._multiplies_on_device |= other._multiplies_on_device
        for name in (*TOTALS, *TOTALS.values()):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        return self

    __iadd__ = add
