"""A profile as text, with PyTorch's columns."""

from __future__ import annotations

import operator
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from wherry._text import as_bytes, as_count, grid, printable, shortened
from wherry.profiler._events import TOTALS, DeviceType, Figures, FunctionEvent
from wherry.profiler._recording import Options

_FIGURES = (*TOTALS, *TOTALS.values(), "cpu_time", "device_time", "count", "flops_per_second")
_MICROSECONDS_IN = {"s": 1e6, "ms": 1e3, "us": 1.0}
_TEXT_COLUMNS = "Name", "Layer", "Input Shapes", "Source Location"

_Column = tuple[str, Callable[[Figures], str]]


def figure_named(name: str) -> Callable[[Figures], float]:
    """What reads a figure off a row. A device's type, as in "cuda_time", stands for "device"."""
    plain = re.sub(r"^(self_|)(?!cpu_|self_)[a-z\d]+_(time|memory)", r"\1device_\2", name)
    if plain not in _FIGURES:
        raise AttributeError(f"a profile has no figure {name!r}, only {', '.join(_FIGURES)}")
    return operator.attrgetter(plain)


class Widths(NamedTuple):
    """The most characters that are shown."""

    name: int | None
    shapes: int | None
    source: int | None


class Table:
    """Shows rows that are, or were summed from, some of `events`."""

    def __init__(
        self, events: Sequence[Figures], shows: Options, widths: Widths, time_unit: str | None
    ) -> None:
        if time_unit is not None and time_unit not in _MICROSECONDS_IN:
            raise ValueError(f"table: the time_unit must be s, ms or us, not {time_unit!r}")
        self._shows, self._widths, self._time_unit = shows, widths, time_unit
        self._cpu_time = sum(event.self_cpu_time_total for event in events)
        kernels = (event for event in events if event.device_type != DeviceType.CPU)
        self._device_time = sum(kernel.self_device_time_total for kernel in kernels)
        devices = {x._device.type for x in events if isinstance(x, FunctionEvent) and x._device}
        self._device = devices.pop().upper() if len(devices) == 1 else "Device"
        self._has_device_memory = any(event.self_device_memory_usage for event in events)

    def text(self, rows: Sequence[Figures], header: str | None) -> str:
        """The rows between rules, and then the totals of all the events."""
        headings, cells = zip(*self._columns(rows), strict=True)
        body = []
        for row in rows:
            body.append([cell(row) for cell in cells])
            body += ([""] * (len(cells) - 1) + [self._source(x)] for x in row.stack[1:])
        lines = [] if header is None else [printable(header)]
        lines += grid(headings, body, _TEXT_COLUMNS)
        lines.append(f"Self CPU time total: {self._time(self._cpu_time)}")
        if self._device_time > 0:
            lines.append(f"Self {self._device} time total: {self._time(self._device_time)}")
        return "\n".join(lines) + "\n"

    def _time(self, microseconds: float) -> str:
        fitting = (unit for unit, size in _MICROSECONDS_IN.items() if microseconds >= size)
        unit = self._time_unit or next(fitting, "us")
        return f"{microseconds / _MICROSECONDS_IN[unit]:.3f}{unit}"

    def _source(self, call: str) -> str:
        return shortened(printable(call), self._widths.source, keeps_end=True)

    def _name(self, row: Figures) -> str:
        """The end of a layer's path tells it from its neighbours."""
        is_path = row.key.startswith((row.layer or "nn.Module: ", "nn.Module: "))
        return shortened(printable(row.key), self._widths.name, keeps_end=is_path)

    def _layer(self, row: Figures) -> str:
        return shortened(printable(row.layer or ""), self._widths.name, keeps_end=True)

    def _columns(self, rows: Sequence[Figures]) -> Iterator[_Column]:
        yield "Name", self._name
        if self._shows.layers:
            yield "Layer", self._layer
        yield from self._time_columns()
        if self._shows.memory:
            yield from self._memory_columns()
        yield "# of Calls", lambda row: str(row.count)
        if self._shows.flops:
            yield "Total FLOPs", lambda row: _unless_zero(row.total_flops)
            yield "FLOP/s", lambda row: _unless_zero(row.flops_per_second)
        if any(row.input_shapes for row in rows):
            yield "Input Shapes", lambda row: shortened(str(row.input_shapes), self._widths.shapes)
        if any(row.stack for row in rows):
            yield "Source Location", lambda row: self._source(row.stack[0]) if row.stack else ""

    def _time_columns(self) -> Iterator[_Column]:
        time, device = self._time, self._device
        yield "Self CPU %", lambda row: _share(row.self_cpu_time_total, self._cpu_time)
        yield "Self CPU", lambda row: time(row.self_cpu_time_total)
        yield "CPU total %", lambda row: _share(row.cpu_time_total, self._cpu_time)
        yield "CPU total", lambda row: time(row.cpu_time_total)
        yield "CPU time avg", lambda row: time(row.cpu_time)
        if (whole := self._device_time) > 0:
            yield f"Self {device}", lambda row: time(row.self_device_time_total)
            yield f"Self {device} %", lambda row: _share(row.self_device_time_total, whole)
            yield f"{device} total", lambda row: time(row.device_time_total)
            yield f"{device} time avg", lambda row: time(row.device_time)

    def _memory_columns(self) -> Iterator[_Column]:
        yield "CPU Mem", lambda row: as_bytes(row.cpu_memory_usage)
        yield "Self CPU Mem", lambda row: as_bytes(row.self_cpu_memory_usage)
        if self._has_device_memory:
            yield f"{self._device} Mem", lambda row: as_bytes(row.device_memory_usage)
            yield f"Self {self._device} Mem", lambda row: as_bytes(row.self_device_memory_usage)


def _share(part: float, whole: float) -> str:
    return f"{part / whole:.2%}" if whole > 0 else "--"


def _unless_zero(count: float) -> str:
    return as_count(count) if count > 0 else "--"
