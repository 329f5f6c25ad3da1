"""The controls of the simulated GPU, which tests/emulator/controls.h declares.

Mark a test that uses them with `@pytest.mark.emulator`.
"""

import ctypes
import functools
import os
import re
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field, fields

ORDERS = ("forward", "reverse", "shuffled")
LINKS = ("up", "silent", "broken")


@functools.cache
def _library():
    path = os.environ.get("WHERRY_CUDA_LIBRARY")
    library = ctypes.CDLL(path) if path else None
    if not hasattr(library, "wherry_emulator_counts"):
        return None
    library.wherry_emulator_counts.restype = ctypes.c_char_p
    library.wherry_emulator_set_capacity.argtypes = ctypes.c_int, ctypes.c_int64
    library.wherry_emulator_set_capacity.restype = ctypes.c_int64
    return library


def is_in_use():
    return _library() is not None


@contextmanager
def _setting(name, value, *where):
    replace = getattr(_library(), f"wherry_emulator_set_{name}")
    earlier = replace(*where, value)
    try:
        yield
    finally:
        replace(*where, earlier)


def order(name):
    """Kernels that are queued meanwhile run their blocks, warps and lanes in one of ORDERS."""
    return _setting("order", ORDERS.index(name))


def patience(queries):
    """That many queries find queued work unfinished, before the next one runs it."""
    return _setting("patience", queries)


def failing_allocations(count):
    """The next `count` calls of cudaMalloc fail."""
    return _setting("failing_allocations", count)


def refusing_plans():
    """cuDNN refuses to build the plan of any graph."""
    return _setting("refusing_plans", 1)


def link(state):
    """What NCCL sends from this process is lost if "silent", and NCCL notices if "broken"."""
    return _setting("link", LINKS.index(state))


def capacity(size, device=0):
    """The device has `size` bytes in all."""
    return _setting("capacity", size, device)


@dataclass
class Counts:
    """What was asked of the runtime. Work counts when it is queued."""

    # By the name of a kernel, without its template arguments, or of a vendor's function.
    launches: Counter = field(default_factory=Counter)
    mallocs: int = 0
    frees: int = 0
    host_allocations: int = 0
    waits: int = 0
    uploads: int = 0
    pageable_uploads: int = 0  # Those of the uploads for which a real driver may wait.
    downloads: int = 0
    device_copies: int = 0
    memsets: int = 0
    graphs: int = 0  # Instantiated. Their work counts once, when it is captured.
    graph_launches: int = 0


def _bare_name(signature):
    name = re.split("[<(]", signature.replace("(anonymous namespace)::", ""))[0]
    return re.split("[ :]", name)[-1]


def _totals():
    totals = Counter()
    for line in _library().wherry_emulator_counts().decode().splitlines():
        count, name = line.split(" ", 1)
        totals[name] += int(count)
    return totals


@contextmanager
def counting():
    """Gives Counts, which are filled in when the block ends."""
    counts, before = Counts(), _totals()
    yield counts
    added = _totals() - before
    for each in fields(Counts)[1:]:
        setattr(counts, each.name, added.pop(each.name, 0))
    for signature, count in added.items():
        counts.launches[_bare_name(signature)] += count
