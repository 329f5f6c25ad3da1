"""The events of a profile, and the ways to sum them."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from wherry.profiler import _exports, _table
from wherry.profiler._events import TOTALS, Figures, FunctionEvent, FunctionEventAvg
from wherry.profiler._recording import Options, Recording

_Row = TypeVar("_Row", bound=Figures)


class EventList(list[_Row]):
    """Events, or sums of events, which can be shown as a table."""

    def __init__(self, rows: Iterable[_Row] = ()) -> None:
        super().__init__(rows)
        self._recordings: Sequence[Recording] = ()
        self._shows = Options(shapes=True, stacks=True, memory=True, flops=True, layers=True)
        # The events that the rows were summed from.
        self._source: Sequence[Figures] = self

    @property
    def self_cpu_time_total(self) -> float:
        """The microseconds that the host's threads spent in any event."""
        return sum(row.self_cpu_time_total for row in self._source)

    def _events(self, action: str) -> list[FunctionEvent]:
        events: list[FunctionEvent] = [row for row in self if isinstance(row, FunctionEvent)]
        if len(events) < len(self):
            raise TypeError(f"{action} needs single events, not averages. Call it on the profile.")
        return events

    def _of_sums(self, sums: Iterable[FunctionEventAvg], **shows: bool) -> EventList[Any]:
        result = EventList(sums)
        result._shows, result._source = dataclasses.replace(self._shows, **shows), self._source
        return result

    def _check_has_layers(self, action: str) -> None:
        if not self._shows.layers:
            raise RuntimeError(f"{action} needs a profile that was taken with with_modules=True")

    def key_averages(
        self,
        group_by_input_shapes: bool = False,
        group_by_stack_n: int = 0,
        group_by_overload_name: bool = False,
        *,
        group_by_layer: bool = False,
    ) -> EventList[FunctionEventAvg]:
        """A sum for each name, which may be split by shapes, innermost Python calls and layer.

        No op has a name for each overload, so `group_by_overload_name` splits nothing.
        """
        if operator.index(group_by_stack_n) < 0:
            raise ValueError(f"group_by_stack_n must not be negative, but is {group_by_stack_n}")
        if group_by_layer:
            self._check_has_layers("group_by_layer")
        sums: dict[tuple[Any, ...], FunctionEventAvg] = {}
        for row in self:
            is_step = row.is_user_annotation and row.key.startswith("ProfilerStep#")
            name = "ProfilerStep*" if is_step else row.key
            shapes = row.input_shapes if group_by_input_shapes else []
            stack, layer = row.stack[:group_by_stack_n], row.layer if group_by_layer else None
            kind = row.device_type, row.is_user_annotation
            key = name, kind, layer, tuple(map(tuple, shapes)), *stack
            if (total := sums.get(key)) is None:
                total = sums[key] = FunctionEventAvg(name)
                total.device_type, total.is_user_annotation = kind
                total.input_shapes, total.stack, total.layer = shapes, stack, layer
                total.cpu_parent = row.cpu_parent
            total.add(row)
        return self._of_sums(sums.values(), layers=group_by_layer)

    def layer_averages(self) -> EventList[FunctionEventAvg]:
        """A sum for each layer's calls, as "Net.fc", and for their derivatives, "Net.fc backward".

        Totals include the layers that it called, and `self_` figures do not.
        """
        self._check_has_layers("layer_averages")
        sums: dict[tuple[str | None, bool], FunctionEventAvg] = {}
        calls: dict[tuple[str | None, bool], set[int]] = {}
        for event in self._events("layer_averages"):
            for call in event._calls:
                calls.setdefault((call.layer, event.is_backward), set()).add(call.id)
            for path in dict.fromkeys(call.layer for call in event._calls):
                if (total := sums.get((path, event.is_backward))) is None:
                    name = f"{path} backward" if event.is_backward else str(path)
                    total = sums[path, event.is_backward] = FunctionEventAvg(name)
                    total.layer, total.cpu_parent = path, _caller_of(path, event)
                _add_own_figures(total, event)
        for key, total in sums.items():
            total.count = len(calls[key])
        paths = dict.fromkeys(path for path, _ in sums)
        keys = ((path, is_backward) for path in paths for is_backward in (False, True))
        return self._of_sums((sums[key] for key in keys if key in sums), layers=False)

    def total_average(self) -> FunctionEventAvg:
        """The sum of all the rows."""
        total = FunctionEventAvg("Total")
        for row in self:
            total.add(row)
        return total

    def table(
        self,
        sort_by: str | None = None,
        row_limit: int = 100,
        max_src_column_width: int | None = 75,
        max_name_column_width: int | None = 55,
        max_shapes_column_width: int | None = 80,
        header: str | None = None,
        top_level_events_only: bool = False,
        time_unit: str | None = None,
    ) -> str:
        """The rows as text, from the largest `sort_by`. A negative `row_limit` shows them all."""
        rows: list[Figures] = [
            row for row in self if not (top_level_events_only and row.cpu_parent)
        ]
        if sort_by is not None:
            rows.sort(key=_table.figure_named(sort_by), reverse=True)
        widths = _table.Widths(max_name_column_width, max_shapes_column_width, max_src_column_width)
        table = _table.Table(self._source, self._shows, widths, time_unit)
        return table.text(rows[:row_limit] if row_limit >= 0 else rows, header) if self else ""

    def __str__(self) -> str:
        return self.table()

    def export_chrome_trace(self, path: _exports.Path) -> None:
        """Write a trace that Perfetto opens. A name that ends in `.gz` is compressed."""
        _exports.write_trace(path, self._events("export_chrome_trace"), self._recordings, {})

    def export_stacks(self, path: _exports.Path, metric: str = "self_cpu_time_total") -> None:
        """Write each stack with its microseconds, as flame graph tools read them."""
        if not self._shows.stacks:
            raise AssertionError(
                "export_stacks needs a profile that was taken with with_stack=True"
            )
        _exports.write_stacks(path, self._events("export_stacks"), metric)


def events_of(recordings: Sequence[Recording]) -> EventList[FunctionEvent]:
    """The events of some recordings that have the same options."""
    events = EventList(event for recording in recordings for event in recording.events)
    events._recordings, events._shows = recordings, recordings[0].options
    return events


def _caller_of(path: str | None, event: FunctionEvent) -> FunctionEvent | None:
    """Among the calls of layers that an event is a part of, the one around that of this layer."""
    at = [call.layer for call in event._calls].index(path)
    return event._calls[at - 1] if at else None


def _add_own_figures(layer: FunctionEventAvg, event: FunctionEvent) -> None:
    """Events of one layer need not lie within each other, so their children are not counted."""
    layer._multiplies_on_device |= event._multiplies_on_device and event.flops > 0
    for total, own in TOTALS.items():
        for name in (total, own) if event.layer == layer.layer else (total,):
            setattr(layer, name, getattr(layer, name) + getattr(event, own))
