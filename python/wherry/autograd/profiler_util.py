"""The types of a profile's results, where PyTorch keeps them."""

from wherry.profiler._event_list import EventList
from wherry.profiler._events import FunctionEvent, FunctionEventAvg, Interval, Kernel

__all__ = ["EventList", "FunctionEvent", "FunctionEventAvg", "Interval", "Kernel"]
