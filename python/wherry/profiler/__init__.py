"""Time, memory and FLOPs by op and by layer, as tables and traces. See docs/profiling.md."""

from wherry._marks import record_function
from wherry.profiler._events import DeviceType
from wherry.profiler._schedules import ProfilerAction, schedule
from wherry.profiler.profiler import (
    ProfilerActivity,
    profile,
    supported_activities,
    tensorboard_trace_handler,
)

__all__ = [
    "DeviceType",
    "ProfilerAction",
    "ProfilerActivity",
    "profile",
    "record_function",
    "schedule",
    "supported_activities",
    "tensorboard_trace_handler",
]
