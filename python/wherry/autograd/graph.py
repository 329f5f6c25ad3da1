"""The nodes of the tape, and hooks on the tensors that they save for backward."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from wherry import _core
from wherry._core import Node, Tensor

__all__ = ["Node", "save_on_cpu", "saved_tensors_hooks"]


class saved_tensors_hooks:
    """Within the block, this thread's ops keep `pack_hook(tensor)` of each tensor that they save.

    Backward calls `unpack_hook` on that, which must give a tensor of the same shape, dtype and
    device. Only the innermost block applies. A tensor that is not a leaf is shown detached.
    """

    def __init__(
        self, pack_hook: Callable[[Tensor], Any], unpack_hook: Callable[[Any], Tensor]
    ) -> None:
        for hook in pack_hook, unpack_hook:
            if not callable(hook):
                raise TypeError(f"a hook must be callable, but it is {type(hook).__name__}")
        self.pack_hook, self.unpack_hook = pack_hook, unpack_hook

    def __enter__(self) -> None:
        _core.begin_packing(id(self), self.pack_hook, self.unpack_hook)

    def __exit__(self, *exception: object) -> None:
        _core.end_packing(id(self))


class save_on_cpu(saved_tensors_hooks):
    """Within the block, what ops save waits in the host's memory, which may be pinned."""

    def __init__(self, pin_memory: bool = False, device_type: str = "cuda") -> None:
        def pack(tensor: Tensor) -> Any:
            if tensor.device.type == "cpu":
                return tensor
            is_pinned = pin_memory and tensor.is_cuda  # No other device has pinned memory.
            return tensor.device, tensor.cpu().pin_memory() if is_pinned else tensor.cpu()

        def unpack(packed: Any) -> Tensor:
            if isinstance(packed, Tensor):
                return packed
            device, on_host = packed
            return Tensor.to(on_host, device, non_blocking=pin_memory)

        super().__init__(pack, unpack)
