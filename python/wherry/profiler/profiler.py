"""Taking a profile of a block, or of some steps of a long job."""

from __future__ import annotations

import enum
import json
import os
import time
import warnings
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from wherry import _core
from wherry._compat.missing import explains_keywords
from wherry._marks import record_function
from wherry.profiler import _exports
from wherry.profiler._event_list import EventList, events_of
from wherry.profiler._events import FunctionEvent, FunctionEventAvg
from wherry.profiler._recording import Options, Recording
from wherry.profiler._schedules import ProfilerAction, schedule

if TYPE_CHECKING:
    from wherry.autograd.profiler import profile as _OlderProfile

__all__ = [
    "ProfilerAction",
    "ProfilerActivity",
    "profile",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]

_RECORDING = ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE


class ProfilerActivity(enum.Enum):
    """What is timed. The host always is, and any other member stands for every device."""

    CPU = 0
    XPU = 1
    CUDA = 2
    MTIA = 3
    HPU = 4
    PrivateUse1 = 5


def supported_activities() -> set[ProfilerActivity]:
    """The CPU, and CUDA if there is a GPU."""
    from wherry import cuda

    return {ProfilerActivity.CPU, *([ProfilerActivity.CUDA] if cuda.is_available() else [])}


def _checked(activities: Iterable[ProfilerActivity]) -> set[ProfilerActivity]:
    chosen = list(activities)
    if wrong := [each for each in chosen if not isinstance(each, ProfilerActivity)]:
        raise TypeError(f"profile: an activity must be a ProfilerActivity, not {wrong[0]!r}")
    return set(chosen)


class profile:
    """Records the work of all threads, within a `with` block or from `start` to `stop`.

    With a `schedule`, it records only some of the steps that `step` marks. `on_trace_ready` is
    called with the profile after each cycle. A cycle's events replace those before, unless
    `acc_events` is set. `experimental_config` and `post_processing_timeout_s` change nothing.
    """

    @explains_keywords
    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[Any], object] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
        with_flops: bool = False,
        with_modules: bool = False,
        experimental_config: object = None,
        acc_events: bool = False,
        use_cuda: bool | None = None,
        post_processing_timeout_s: float | None = None,
    ) -> None:
        for name, function in {"schedule": schedule, "on_trace_ready": on_trace_ready}.items():
            if function is not None and not callable(function):
                raise TypeError(f"profile: {name} must be callable, not {type(function).__name__}")
        is_host_alone = activities is not None and _checked(activities) == {ProfilerActivity.CPU}
        self._options = Options(
            shapes=bool(record_shapes or with_flops),
            stacks=bool(with_stack),
            memory=bool(profile_memory),
            kernels=not is_host_alone if use_cuda is None else bool(use_cuda),
            flops=bool(with_flops),
            layers=bool(with_modules),
        )
        self.schedule, self.on_trace_ready, self.acc_events = schedule, on_trace_ready, acc_events
        self.step_num = 0
        self.current_action = self._action_at(0)
        self._is_started = False
        self._step_mark: record_function | None = None
        self._running: Recording | None = None
        self._finished: list[Recording] = []
        self._metadata: dict[str, Any] = {}

    def __enter__(self) -> profile:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def start(self) -> None:
        """Begin, as entering the block does."""
        if self._is_started:
            raise RuntimeError("profile: it has been started already")
        self._is_started = True
        self._begin_step()

    def stop(self) -> None:
        """End, as leaving the block does. A cycle that is being recorded is cut short and kept."""
        self._is_started = False
        self._end_step(ends_cycle=True)

    def step(self) -> None:
        """Say that a step has ended and the next begins."""
        before, after = self.current_action, self._action_at(self.step_num + 1)
        if before == ProfilerAction.RECORD and after not in _RECORDING:
            message = f"Incorrect schedule: RECORD followed by {after.name}, not RECORD_AND_SAVE"
            warnings.warn(message, stacklevel=2)
        self.step_num, self.current_action = self.step_num + 1, after
        self._end_step(ends_cycle=before != ProfilerAction.RECORD or after not in _RECORDING)
        if self._is_started:
            self._begin_step()

    def toggle_collection_dynamic(
        self, enable: bool, activities: Iterable[ProfilerActivity]
    ) -> None:
        """Leave out the host's events or the devices' from now on, or keep them again.

        It holds until the cycle ends. What is left out still takes its time and memory until then.
        """
        chosen = _checked(activities)
        if self._running is not None:
            host = {ProfilerActivity.CPU}
            self._running.toggle(bool(enable), host <= chosen, bool(chosen - host))

    def _action_at(self, step: int) -> ProfilerAction:
        action = ProfilerAction.RECORD if self.schedule is None else self.schedule(step)
        if not isinstance(action, ProfilerAction):
            raise TypeError(f"profile: the schedule gave {action!r}, not a ProfilerAction")
        return action

    def _begin_step(self) -> None:
        if self.current_action not in _RECORDING:
            return
        self._running = self._running or Recording(self._options)
        if self.schedule is not None:
            self._step_mark = record_function(f"ProfilerStep#{self.step_num}").__enter__()

    def _end_step(self, ends_cycle: bool) -> None:
        mark, self._step_mark = self._step_mark, None
        if mark is not None:
            mark.__exit__()
        if not ends_cycle or self._running is None:
            return
        recording, self._running = self._running, None
        recording.stop()
        self._finished = [*(self._finished if self.acc_events else ()), recording]
        if self.on_trace_ready is not None:
            self.on_trace_ready(self)

    def _recordings(self) -> list[Recording]:
        if self._finished:
            return self._finished
        if self._is_started:
            raise RuntimeError("profile: it has no events until it stops, or a cycle ends")
        raise RuntimeError(
            f"profile: it recorded nothing in {self.step_num} steps. "
            "Start it, and call step() until its schedule reaches an active step."
        )

    @property
    def profiler(self) -> _OlderProfile | None:
        """The same results as an `autograd.profiler.profile`, or None until a cycle has ended."""
        from wherry.autograd.profiler import profile as older_profile

        if not self._finished:
            return None
        view = older_profile()
        view._options, view._finished, view._metadata = (
            self._options,
            self._finished,
            self._metadata,
        )
        return view

    def events(self) -> EventList[FunctionEvent]:
        """The events of the last cycle, or with `acc_events` those of all."""
        return events_of(self._recordings())

    def key_averages(
        self,
        group_by_input_shape: bool = False,
        group_by_stack_n: int = 0,
        group_by_overload_name: bool = False,
        *,
        group_by_layer: bool = False,
    ) -> EventList[FunctionEventAvg]:
        """A sum for each name, which may be split by shapes, innermost Python calls and layer."""
        return self.events().key_averages(
            group_by_input_shape,
            group_by_stack_n,
            group_by_overload_name,
            group_by_layer=group_by_layer,
        )

    def layer_averages(self) -> EventList[FunctionEventAvg]:
        """A sum for each layer's calls, and one for their derivatives. It needs `with_modules`."""
        return self.events().layer_averages()

    def add_metadata(self, key: str, value: str) -> None:
        """Add a text to the top level of the traces that are exported."""
        if key == "traceEvents":
            raise ValueError("add_metadata: 'traceEvents' is where a trace keeps its events")
        self._metadata[str(key)] = str(value)

    def add_metadata_json(self, key: str, value: str) -> None:
        """The same for a value that is written as JSON."""
        parsed = json.loads(value, parse_constant=str)
        self.add_metadata(key, value)
        self._metadata[str(key)] = parsed

    preset_metadata_json = add_metadata_json

    def export_chrome_trace(self, path: _exports.Path, use_python_export: bool = False) -> None:
        """Write a trace that Perfetto opens. A name that ends in `.gz` is compressed."""
        _exports.write_trace(path, self.events(), self._recordings(), self._metadata)

    def export_stacks(self, path: _exports.Path, metric: str = "self_cpu_time_total") -> None:
        """Write each stack with its microseconds, for a flame graph. It needs `with_stack`."""
        self.events().export_stacks(path, metric)

    def export_memory_timeline(
        self, path: _exports.Path, device: str | _core.device | None = None
    ) -> None:
        """Write the bytes that tensors held, as a chart in `.html` or else as `[times, bytes]`."""
        if not self._options.memory:
            raise ValueError("export_memory_timeline needs profile_memory=True")
        name = None if device is None else str(_core.device(device))
        _exports.write_memory(path, self._recordings()[-1], name)


def tensorboard_trace_handler(
    dir_name: _exports.Path,
    worker_name: str | None = None,
    use_gzip: bool = False,
    use_python_export: bool = False,
) -> Callable[[profile], None]:
    """An `on_trace_ready` that writes each trace to a new file in a folder, which it makes."""

    def export(profiler: profile) -> None:
        os.makedirs(dir_name, exist_ok=True)
        worker = worker_name or f"{os.uname().nodename}_{os.getpid()}"
        name = f"{worker}.{time.time_ns()}.pt.trace.json{'.gz' if use_gzip else ''}"
        profiler.export_chrome_trace(os.path.join(dir_name, name))

    return export
