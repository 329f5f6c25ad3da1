"""A profile as files: a trace in Chrome's format, folded stacks, and memory over time."""

from __future__ import annotations

import gzip
import html
import itertools
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from wherry import _core
from wherry._text import as_bytes, printable
from wherry.profiler._events import FunctionEvent
from wherry.profiler._recording import MemorySample, Recording
from wherry.profiler._table import figure_named

Path = str | os.PathLike[str]
_Entry = dict[str, Any]

# PyTorch's, which the tools that read its traces select by.
_CATEGORIES = {"mark": "user_annotation", "layer": "python_function", "kernel": "kernel"}
# A device appears as a process. Linux numbers none as high as this.
_FIRST_DEVICE_PID = 1 << 22


def _write(path: Path, text: str) -> None:
    """The path keeps its old contents until the new are whole."""
    name, data = os.fsencode(path), text.encode(errors="backslashreplace")
    _core.replace_file(name, [gzip.compress(data, 6, mtime=0) if name.endswith(b".gz") else data])


def write_trace(
    path: Path,
    events: Sequence[FunctionEvent],
    recordings: Sequence[Recording],
    metadata: Mapping[str, Any],
) -> None:
    """One entry a line, with times in microseconds of the machine's monotonic clock."""
    trace = _Trace()
    threads = {key: name for each in recordings for key, name in each.thread_names.items()}
    entries = [
        *itertools.chain.from_iterable(map(trace.entries_of, events)),
        *(trace.counter(sample) for each in recordings for sample in each.memory),
        *trace.names(threads),
    ]
    as_json = json.JSONEncoder(ensure_ascii=False).encode  # Perfetto shows escapes as they are.
    head = as_json({**metadata, "displayTimeUnit": "ms"}).removesuffix("}")
    lines = ",\n".join(map(as_json, entries))
    text = f'{head}, "traceEvents": [\n{lines}\n]}}\n'
    # Perfetto misses the end of a string whose last character is a backslash in its short form.
    _write(path, text.replace("\\\\", "\\u005c"))


class _Trace:
    """Gives each thread and each stream a track, and turns events into entries on them."""

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._threads: dict[int, None] = {}
        self._device_pids: dict[str, int] = {}
        self._streams: dict[tuple[int, int], int] = {}
        self._stream_ends: dict[int, int] = {}

    def _track(self, event: FunctionEvent) -> _Entry:
        if event._kind != "kernel":
            self._threads[event.thread] = None
            return {"pid": self._pid, "tid": event.thread}
        pid = self._device_pids.setdefault(
            str(event._device), _FIRST_DEVICE_PID + len(self._device_pids)
        )
        tid = self._streams.setdefault(
            (pid, event.thread), 2 * _FIRST_DEVICE_PID + len(self._streams)
        )
        return {"pid": pid, "tid": tid}

    def entries_of(self, event: FunctionEvent) -> Iterator[_Entry]:
        if event._kind == "memory":
            return
        track, (start, end) = self._track(event), event._nanoseconds
        if event._kind == "kernel":
            # Viewers drop what overlaps, as the rounded times of a stream's kernels may.
            delay = max(self._stream_ends.get(track["tid"], start) - start, 0)
            start, end = start + delay, end + delay
            self._stream_ends[track["tid"]] = end
        category = _CATEGORIES.get(event._kind, "cpu_op")
        entry = {"name": event.name, "cat": category, **track, "ts": start / 1e3}
        if event.is_async:
            yield entry | {"ph": "b", "id": event.id, "args": _arguments(event)}
            yield entry | {"ph": "e", "id": event.id, "ts": end / 1e3}
            return
        yield entry | {"ph": "X", "dur": (end - start) / 1e3, "args": _arguments(event)}
        if (cause := event._cause) is not None:
            name = "ac2g" if event._kind == "kernel" else "fwdbwd"
            arrow = {"name": name, "cat": name, "id": event.id}
            yield arrow | {"ph": "s", **self._track(cause), "ts": cause._nanoseconds[0] / 1e3}
            yield arrow | {"ph": "f", "bp": "e", **track, "ts": start / 1e3}

    def counter(self, sample: MemorySample) -> _Entry:
        entry = {"name": f"{sample.device} memory", "ph": "C", "pid": self._pid}
        return entry | {"ts": sample.time / 1e3, "args": {"bytes": sample.bytes}}

    def names(self, threads: Mapping[int | None, str]) -> Iterator[_Entry]:
        for name, pid in ({"wherry": self._pid} | self._device_pids).items():
            yield {"name": "process_name", "ph": "M", "pid": pid, "args": {"name": name}}
        tracks = [(self._pid, tid, threads.get(tid, f"thread {tid}")) for tid in self._threads]
        tracks += [(pid, tid, f"stream {at:#x}") for (pid, at), tid in self._streams.items()]
        for pid, tid, name in tracks:
            yield {"name": "thread_name", "ph": "M", "pid": pid, "tid": tid, "args": {"name": name}}


def _arguments(event: FunctionEvent) -> _Entry:
    arguments = {
        "Layer": event.layer,
        "Input Dims": event.input_shapes,
        "FLOPs": event.total_flops,
        "FLOP/s": round(event.flops_per_second),
        "CPU bytes": event.cpu_memory_usage,
        "Device bytes": event.device_memory_usage,
        "Call stack": ";".join(event.stack),
    }
    return {name: value for name, value in arguments.items() if value}


def write_stacks(path: Path, events: Iterable[FunctionEvent], metric: str) -> None:
    """A line for each stack: the calls from the outermost, then the event and its microseconds."""
    if not (metric.startswith("self_") and metric.endswith("_time_total")):
        raise ValueError(
            "export_stacks: the metric must be self_cpu_time_total or self_device_time_total, "
            f"not {metric!r}"
        )
    time_of = figure_named(metric)
    times: Counter[tuple[str, ...]] = Counter()
    for event in events:
        if event._kind != "kernel":
            times[(*_calls_of(event), event.name)] += round(time_of(event) * 1e3)
    plain = str.maketrans(" ;", "__")
    lines = (
        f"{';'.join(printable(call).translate(plain) for call in calls)} {round(time / 1e3)}\n"
        for calls, time in times.items()
        if time > 500
    )
    _write(path, "".join(lines))


def _calls_of(event: FunctionEvent) -> list[str]:
    """Inside a backward pass, an event has no stack of its own."""
    names: list[str] = []
    while not event.stack and event.cpu_parent is not None:
        event = event.cpu_parent
        names.append(event.name)
    return [*reversed(event.stack), *reversed(names)]


def write_memory(path: Path, recording: Recording, device: str | None) -> None:
    """A page with a chart if the name ends in `.html`, and else JSON: `[times, bytes]`."""
    devices = dict.fromkeys(sample.device for sample in recording.memory)
    device = device or next((name for name in devices if name != "cpu"), "cpu")
    samples = [x for x in recording.memory if device in (x.device, x.device.removesuffix(":0"))]
    times = [0.0, *((sample.time - recording.start) / 1e3 for sample in samples)]
    sizes = [0, *(sample.bytes for sample in samples)]
    is_page = os.fsdecode(path).endswith(".html")
    _write(path, _page(device, times, sizes) if is_page else json.dumps([times, sizes]))


def _page(device: str, times: Sequence[float], sizes: Sequence[int]) -> str:
    width, height, low, high = 1000, 300, min(sizes), max(sizes)
    xs = [width * time / (times[-1] or 1) for time in times]
    ys = [height * (high - size) / (high - low or 1) for size in sizes]
    steps = "".join(f"H{x:.1f}V{y:.1f}" for x, y in zip(xs, ys, strict=True))
    title = html.escape(
        f"Tensors on {device} over {times[-1] / 1e3:.3f} ms: "
        f"from {as_bytes(low)} to {as_bytes(high)} more than at the start"
    )
    return (
        f'<!doctype html>\n<meta charset="utf-8">\n<title>{title}</title>\n<p>{title}</p>\n'
        f'<svg viewBox="-2 -2 {width + 4} {height + 4}">\n'
        f'<path d="M0 {ys[0]:.1f}{steps}" fill="none" stroke="steelblue"/>\n</svg>\n'
    )
