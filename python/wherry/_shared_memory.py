"""Tensors in memory that several processes map, and sending those to other processes.

The memory is an anonymous file, which goes when its last user does, even after a kill.
"""

from __future__ import annotations

import itertools
import mmap
import os
import warnings
import weakref
from collections.abc import Iterable
from multiprocessing.reduction import DupFd, ForkingPickler
from typing import Any

from wherry import _copies, _core
from wherry._core import Tensor

_ALIGNMENT = 64


class _Segment(mmap.mmap):
    """A mapping and its descriptor. The tensors that lie in it keep it alive."""

    descriptor: int
    address: int

    def tensor(self, start: int, size: int, dtype: _core.dtype) -> Tensor:
        return _core.share_buffer(memoryview(self)[start : start + size]).view(dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive_segment, (DupFd(self.descriptor),)


# By inode, so that memory which arrives twice has one address, and overlaps can be seen.
_segments: weakref.WeakValueDictionary[int, _Segment] = weakref.WeakValueDictionary()


def _map(descriptor: int) -> _Segment:
    """It takes the descriptor over."""
    segment = None
    try:
        inode = os.fstat(descriptor).st_ino
        if (known := _segments.get(inode)) is not None:
            return known
        segment = _segments[inode] = _Segment(descriptor, 0)
    finally:
        if segment is None:
            os.close(descriptor)
    segment.descriptor = descriptor
    segment.address = _core.share_buffer(segment).data_ptr()
    weakref.finalize(segment, os.close, descriptor)
    return segment


def _receive_segment(handle: Any) -> _Segment:
    return _map(handle.detach())


def _segment_of(tensor: Tensor) -> _Segment | None:
    address = _core.storage_of(tensor).data_ptr() if tensor.is_cpu else 0
    return next((x for x in list(_segments.values()) if 0 <= address - x.address < len(x)), None)


def is_shared(tensor: Tensor) -> bool:
    return _segment_of(tensor) is not None


def share(tensors: Iterable[Tensor]) -> None:
    """Move tensors into one segment, which takes two descriptors however many they are."""
    groups: dict[tuple[int, int], list[Tensor]] = {}
    for tensor in tensors:
        if not tensor.is_cpu:
            raise NotImplementedError(
                f"share_memory_: processes cannot share a tensor on {tensor.device}"
            )
        ForkingPickler.register(type(tensor), _reduce)
        if not is_shared(tensor):
            storage = _core.storage_of(tensor)
            groups.setdefault((storage.data_ptr(), storage.nbytes), []).append(tensor)
    if not groups:
        return
    rooms = [(size // _ALIGNMENT + 1) * _ALIGNMENT for _, size in groups]
    segment = _map(_core.anonymous_file("wherry-shared", sum(rooms)))
    for ((_, size), members), start, room in zip(
        groups.items(), itertools.accumulate(rooms, initial=0), rooms
    ):
        segment.tensor(start, room, _core.uint8)[:size] = _core.storage_of(members[0]).view(
            _core.uint8
        )
        for tensor in members:
            storage = segment.tensor(start, room, tensor.dtype)
            tensor.data = _core.laid_out_like(storage, tensor)


def share_one(tensor: Tensor) -> None:
    if is_shared(tensor):
        return
    old = _core.storage_of(tensor)
    share([tensor])
    if not _core.is_sole_holder(old):
        warnings.warn(
            "share_memory_: other tensors or arrays use this tensor's old memory, and are not "
            "shared. Share the original itself, not its .data, and make views afterwards.",
            stacklevel=3,
        )


def _reduce(tensor: Tensor) -> Any:
    """What `multiprocessing` sends. A tensor that is not shared is copied."""
    if (segment := _segment_of(tensor)) is None:
        return tensor.__reduce_ex__(4)
    if tensor.requires_grad and not tensor.is_leaf:
        raise RuntimeError("a tensor cannot take its graph to another process. Detach it first.")
    storage = _core.storage_of(tensor)
    window = storage.data_ptr() - segment.address, storage.nbytes, tensor.dtype
    layout = tuple(tensor.shape), tensor.stride(), tensor.storage_offset()
    state = _copies.pickled_state(tensor, vars(tensor))
    return _rebuild, (segment, window, layout, type(tensor), tensor.requires_grad), state


def _rebuild(segment: _Segment, window: Any, layout: Any, kind: Any, requires_grad: bool) -> Tensor:
    ForkingPickler.register(kind, _reduce)
    return _core.make_subclass(kind, segment.tensor(*window).as_strided(*layout), requires_grad)


# The views of a shared tensor are plain ones, whatever it is.
ForkingPickler.register(Tensor, _reduce)
