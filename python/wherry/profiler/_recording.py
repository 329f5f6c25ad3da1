"""One stretch of profiling, from the core's flat list of events to a tree with totals."""

from __future__ import annotations

import bisect
import dataclasses
import functools
import os
import threading
import time
import weakref
from typing import NamedTuple

from wherry import _core
from wherry.profiler._events import TOTALS, DeviceType, FunctionEvent, Interval, Kernel


@dataclasses.dataclass(frozen=True)
class Options:
    """What a recording holds, besides times on the host."""

    shapes: bool = False
    stacks: bool = False
    memory: bool = False
    kernels: bool = False
    flops: bool = False
    layers: bool = False


class Raw(NamedTuple):
    """An event as profiler/trace.h describes it. The device is None for the CPU."""

    id: int
    parent: int
    origin: int
    kind: str
    name: str
    device: _core.device | None
    lane: int
    start: int
    end: int
    shapes: list[tuple[int, ...]]
    stack: str
    flops: float
    bytes: int


class MemorySample(NamedTuple):
    """From this nanosecond on, tensors held `bytes` more of a device than at the start."""

    time: int
    device: str
    bytes: int


class Recording:
    """Records all threads from its making until `stop`."""

    # The nanoseconds at which each was switched off, on again, and so on.
    _host_toggles: tuple[int, ...] = ()
    _device_toggles: tuple[int, ...] = ()

    def __init__(self, options: Options) -> None:
        self.options = options
        self.start = time.monotonic_ns()
        self.thread_names: dict[int | None, str] = {}
        self.layer_paths: dict[int, str] = {}
        """By the `id` of each layer."""
        self._rows: list[Raw] = []
        self._path_of_call: dict[int, str] = {}
        self._layer_calls = None
        if options.layers:
            from wherry.profiler._layers import LayerCalls

            self._layer_calls = LayerCalls()
            weakref.finalize(self, self._layer_calls.handle.remove)
        self._trace = _core.Trace(options.shapes, options.stacks, options.memory, options.kernels)

    def toggle(self, enable: bool, host: bool, devices: bool) -> None:
        """Choose whether the events that begin from now on are kept."""
        now = time.monotonic_ns()
        if host and enable != _is_on(self._host_toggles, now):
            self._host_toggles += (now,)
        if devices and enable != _is_on(self._device_toggles, now):
            self._device_toggles += (now,)

    def stop(self) -> None:
        """Waits for the kernels that were timed, and raises the errors that they have found."""
        layer_calls, self._layer_calls = self._layer_calls, None
        try:
            self._rows = list(map(Raw._make, self._trace.finish()))
        finally:
            del self._trace  # What remains can be pickled.
            calls = {} if layer_calls is None else layer_calls.stop()
        self.thread_names = {thread.native_id: thread.name for thread in threading.enumerate()}
        if calls:
            from wherry.profiler._layers import paths_of

            self.layer_paths = paths_of(calls.values())
            self._path_of_call = {key: self.layer_paths[id(each)] for key, each in calls.items()}

    @functools.cached_property
    def events(self) -> list[FunctionEvent]:
        """In the order in which the host began them."""
        return _Tree(self).events

    @functools.cached_property
    def memory(self) -> list[MemorySample]:
        """One for each allocation and each release."""
        held: dict[str, int] = {}
        samples = []
        changes = [row for row in self._rows if row.kind == "memory" and self.options.memory]
        for row in sorted(changes, key=lambda row: row.start):
            device = str(row.device or "cpu")
            held[device] = held.get(device, 0) + row.bytes
            samples.append(MemorySample(row.start, device, held[device]))
        return samples


def _is_on(toggles: tuple[int, ...], moment: int) -> bool:
    return bisect.bisect(toggles, moment) % 2 == 0


class _Tree:
    """Builds the events in two passes with no recursion, since a parent comes before its children.

    Rows and details that only an overlapping recording asked for are passed over, as are the rows
    that began while they were toggled off.
    """

    def __init__(self, recording: Recording) -> None:
        self._recording, self._options = recording, recording.options
        self.events: list[FunctionEvent] = []
        # For each row, the event that takes its children.
        self._holders: dict[int, FunctionEvent | None] = {}
        # The last forward call of each path, both alone and with the path of its caller.
        self._forward_calls: dict[object, FunctionEvent] = {}
        # A kernel's own times are the device's. The row before it tells when it was launched.
        host_time = recording.start
        for row in recording._rows:
            if row.kind == "kernel":
                if _is_on(recording._device_toggles, host_time):
                    self._add_kernel(row)
                continue
            host_time = row.start
            if not _is_on(recording._host_toggles, host_time):
                self._holders[row.id] = self._parent_of(row)
            elif row.kind == "memory":
                self._add_memory(row)
            else:
                self._add_span(row)
        for event in reversed(self.events):
            _add_up(event)

    def _new(self, row: Raw, name: str) -> FunctionEvent:
        event, origin = FunctionEvent(), self._recording.start
        event.id, event.thread, event._kind = row.id, row.lane, row.kind
        event.key = event.name = name
        event._nanoseconds, event._device = (row.start, row.end), row.device
        event.time_range = Interval((row.start - origin) / 1e3, (row.end - origin) / 1e3)
        event.input_shapes = list(map(list, row.shapes)) if self._options.shapes else []
        event.stack = list(_frames(row.stack)) if self._options.stacks else []
        event.cpu_children, event.kernels = [], []
        self.events.append(event)
        return event

    def _add_kernel(self, row: Raw) -> None:
        if not self._options.kernels or row.device is None:
            return
        event = self._new(row, f"[{row.device.type}] {row.name}")
        event.device_type = DeviceType.CUDA if row.device.type == "cuda" else DeviceType.PrivateUse1
        event.device_index = row.device.index or 0
        event.self_device_time_total = (row.end - row.start) / 1e3
        if (launcher := self._holders.get(row.parent)) is not None:
            event._cause, event.layer = launcher, launcher.layer
            event.is_backward = launcher.is_backward
            launcher.self_device_time_total += event.self_device_time_total
            kernel = Kernel(row.name, event.device_index, event.self_device_time_total)
            launcher.kernels.append(kernel)

    def _add_memory(self, row: Raw) -> None:
        if not self._options.memory:
            return
        event = self._parent_of(row) or self._new(row, "[memory]")
        if row.device is None:
            event.self_cpu_memory_usage += row.bytes
        else:
            event.self_device_memory_usage += row.bytes
            event._device = row.device

    def _parent_of(self, row: Raw) -> FunctionEvent | None:
        parent = self._holders.get(row.parent)
        while parent is not None and parent._nanoseconds[1] < row.start:
            parent = parent.cpu_parent
        return parent

    def _add_span(self, row: Raw) -> None:
        parent = self._holders[row.id] = self._parent_of(row)
        path = self._recording._path_of_call.get(row.id)
        if row.kind == "layer" and path is None:
            return
        names = {"layer": f"nn.Module: {path}", "derivative": f"{row.name} backward"}
        event = self._new(row, names.get(row.kind, row.name))
        event.is_user_annotation = row.kind == "mark"
        if row.flops and self._options.flops:
            event.flops, event._multiplies_on_device = int(row.flops), row.device is not None
        self._attribute(event, parent, row.origin, path)

        # A block that outlives the one it began in, as in a generator, has no place in a tree.
        if parent is not None and row.end > parent._nanoseconds[1]:
            event.is_async = True
            return
        self._holders[row.id] = event
        if parent is not None:
            event.cpu_parent = parent
            parent.cpu_children.append(event)

    def _attribute(
        self, event: FunctionEvent, parent: FunctionEvent | None, origin: int, path: str | None
    ) -> None:
        """Says which calls of layers the event is a part of."""
        if parent is not None:
            event._calls, event.layer = parent._calls, parent.layer
        event.is_backward = event._kind in ("pass", "derivative") or bool(
            parent and parent.is_backward
        )
        if event._kind == "derivative":
            cause = event._cause = self._holders.get(origin)
            event._calls, event.layer = (cause._calls, cause.layer) if cause else ((), None)
        elif path is not None:
            calls, place = self._forward_calls, (event.layer, path)
            event._calls, event.layer = (*event._calls, event), path
            if not event.is_backward:
                calls[place] = calls[path] = event
            elif first := calls.get(place) or calls.get(path):
                # A checkpoint calls layers again within whichever derivative first needs them.
                event._calls = first._calls


_PACKAGE = os.path.dirname(os.path.dirname(__file__))
# Calls in these files are on a stack only because layers are being recorded, or have hooks.
_HIDDEN_FILES = f"{_PACKAGE}/profiler/_layers.py(", f"{_PACKAGE}/nn/modules/_calls.py("


@functools.lru_cache(maxsize=256)
def _frames(stack: str) -> tuple[str, ...]:
    """Events with the same stack share its texts."""
    return tuple(call for call in stack.split("\0")[:-1] if not call.startswith(_HIDDEN_FILES))


def _add_up(event: FunctionEvent) -> None:
    """Gives an event its totals, once its children have theirs."""
    children = event.cpu_children
    if event._kind != "kernel" and not event.is_async:
        start, end = event._nanoseconds
        in_children = sum(child._nanoseconds[1] - child._nanoseconds[0] for child in children)
        event.self_cpu_time_total = (end - start - in_children) / 1e3
    for total, own in TOTALS.items():
        setattr(event, total, getattr(event, own) + sum(getattr(x, total) for x in children))
    event._multiplies_on_device |= any(child._multiplies_on_device for child in children)
    if event.is_async:
        event.cpu_time_total = event.time_range.elapsed_us()
