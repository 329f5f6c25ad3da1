"""`DistributedDataParallel`. The work is that of the C++ `Replica`."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NoReturn

import wherry
from wherry import _core, _deferred
from wherry._core import Tensor
from wherry.nn.modules.module import Layer
from wherry.nn.parallel.data_parallel import _Gpu, _index, _moved
from wherry.nn.parameter import UninitializedParameter

__all__ = ["DistributedDataParallel"]

_Named = list[tuple[str, Tensor]]


class DistributedDataParallel(Layer):
    """Calls `module`, and has backward average its gradients over the ranks of a process group.

    Every rank makes one, with the same model, and starts from rank 0's values. The keys of the
    state dict gain the prefix "module.". With `device_ids`, inputs move to that GPU. Unused
    parameters are always allowed. docs/data-parallel.md describes the other options.
    """

    _is_joining = _refuses_early_ends = False
    _last_to_train = 0

    def __init__(
        self,
        module: Layer,
        device_ids: Sequence[_Gpu] | None = None,
        output_device: _Gpu | None = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: Any = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        delay_all_reduce_named_params: None = None,
        param_to_hook_all_reduce: None = None,
        mixed_precision: None = None,
        device_mesh: None = None,
        skip_all_reduce_unused_params: bool = False,
        bucket_cap_mb_list: Sequence[int] | None = None,
        batched_grad_copy: bool = False,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        from wherry.distributed._groups import resolve

        super().__init__()
        _refuse(
            delay_all_reduce_named_params=delay_all_reduce_named_params,
            param_to_hook_all_reduce=param_to_hook_all_reduce,
            mixed_precision=mixed_precision,
            device_mesh=device_mesh,
        )
        if not isinstance(module, Layer):
            raise TypeError(f"DistributedDataParallel wraps a layer, not {type(module).__name__}")
        self.module = module
        self.process_group = resolve(process_group)
        self.parameters_to_ignore = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        parameters = self._kept(module.named_parameters())
        _check_parameters(parameters)
        self.device = parameters[0][1].device
        self.device_type = self.device.type
        self.device_ids = _gpu_of_inputs(device_ids, parameters)
        self.output_device = self.device_ids and _index(
            self.device_ids[0] if output_device is None else output_device
        )
        self.dim = dim
        starts_with_buffers = forward_sync_buffers is not None or broadcast_buffers is None
        starts_with_buffers |= bool(broadcast_buffers)
        #: Programs turn it off for a while, as to evaluate on one rank alone.
        self.forward_sync_buffers = (
            starts_with_buffers if forward_sync_buffers is None else forward_sync_buffers
        )
        self.bucket_bytes_cap = int((25 if bucket_cap_mb is None else bucket_cap_mb) * 2**20)
        self.find_unused_parameters = find_unused_parameters
        self.gradient_as_bucket_view = gradient_as_bucket_view
        self.static_graph = static_graph
        #: False inside `no_sync`. Programs also set it themselves, before a forward pass.
        self.require_backward_grad_sync = True
        buffers = self._kept(module.named_buffers()) if starts_with_buffers else []
        self._replica = self._new_replica(buffers, init_sync)

    @property
    def broadcast_buffers(self) -> bool:
        """The older name of `forward_sync_buffers`."""
        return self.forward_sync_buffers

    @broadcast_buffers.setter
    def broadcast_buffers(self, value: bool) -> None:
        self.forward_sync_buffers = value

    def _kept(self, named: Iterable[tuple[str, Tensor]]) -> _Named:
        return [pair for pair in named if pair[0] not in self.parameters_to_ignore]

    def _new_replica(self, buffers: _Named, init_sync: bool) -> _core.Replica:
        parameters = self._kept(self.module.named_parameters())
        self._averaged = {id(each) for _, each in parameters}  # The replica keeps them alive.
        return _core.Replica(
            self.process_group._native,
            parameters,
            buffers,
            True,  # Whether they are broadcast again is decided at each forward pass.
            bool(init_sync),
            self.bucket_bytes_cap / 2**20,
            bool(self.find_unused_parameters),
            bool(self.gradient_as_bucket_view),
        )

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        syncs = bool(self.require_backward_grad_sync)
        if syncs and _core.is_grad_enabled():
            self._warn_of_new_parameters()
        is_counted = self._is_joining and not _core.is_in_backward_pass()
        source = self._roll_call(True, syncs)[0] if is_counted else 0
        if _core.current_recorder() is not None and _core.is_grad_enabled():
            _deferred.defer("DistributedDataParallel", self._begin_forward, syncs, source)
        else:
            self._begin_forward(syncs, source)
        if self.device_ids:
            inputs, kwargs = _moved((inputs, kwargs), self.device_ids[0])
        return self.module(*inputs, **kwargs)

    def _warn_of_new_parameters(self) -> None:
        for name, each in self._kept(self.module.named_parameters()):
            if id(each) not in self._averaged and each.requires_grad and each.is_leaf:
                warnings.warn(
                    f"DistributedDataParallel: {name} was added or replaced after wrapping, so its "
                    "gradient is not averaged and the ranks drift apart. Wrap the model again.",
                    stacklevel=3,
                )
                return

    def _begin_forward(self, syncs: bool, source: int) -> None:
        if self._replica.begin_forward(syncs) and self.forward_sync_buffers:
            buffers = self._kept(self.module.named_buffers())
            self._replica.broadcast([each for _, each in buffers], source)

    def _roll_call(self, has_input: bool, syncs: bool = False) -> tuple[int, bool]:
        """The first rank that still has inputs, or else their number, and whether it will sync."""
        from wherry import distributed

        size = self.process_group.size()
        syncs = syncs and _core.is_grad_enabled()
        place = self.process_group.rank() if has_input else size
        answers = wherry.tensor([place, not syncs, has_input], device="cpu")
        distributed.all_reduce(answers, distributed.ReduceOp.MIN, self.process_group)
        first, is_local, have_all_inputs = answers.tolist()
        if first < size:
            self._last_to_train = first
            if self._refuses_early_ends and not have_all_inputs:
                raise RuntimeError("DistributedDataParallel: a rank has run out of inputs")
        return first, not is_local

    @contextlib.contextmanager
    def join(
        self,
        divide_by_initial_world_size: bool = True,
        enable: bool = True,
        throw_on_early_termination: bool = False,
    ) -> Iterator[None]:
        """A block around a loop that some ranks leave before others.

        Those add zeros to the others' gradients, and at the end all take the weights of a rank that
        trained longest. With `throw_on_early_termination` all raise instead, once one has left.
        """
        if not divide_by_initial_world_size:
            raise NotImplementedError("join: gradients are always divided by the number of ranks")
        self._is_joining, self._refuses_early_ends = enable, throw_on_early_termination
        try:
            yield
            if enable:
                self._accompany_others()
        finally:
            self._is_joining = False

    def _accompany_others(self) -> None:
        while (answer := self._roll_call(False))[0] < self.process_group.size():
            source, syncs = answer
            with wherry.enable_grad():
                self._begin_forward(syncs, source)
            self.zero_grad()
            self._replica.settle()
        named: _Named = [*self.module.named_parameters()]
        named += self.module.named_buffers() if self.forward_sync_buffers else ()
        self._replica.broadcast([each for _, each in self._kept(named)], self._last_to_train)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Forward passes in this block are ones whose gradients only add up on this rank."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def register_comm_hook(self, state: object, hook: object) -> NoReturn:
        """Refused, since the buckets never pass through Python."""
        raise NotImplementedError(
            "DistributedDataParallel: Wherry does not have register_comm_hook"
        )

    @staticmethod
    def _set_params_and_buffers_to_ignore_for_model(module: Layer, names: Iterable[str]) -> None:
        module._ddp_params_and_buffers_to_ignore = list(names)

    def __getstate__(self) -> dict[str, Any]:
        from wherry.distributed._groups import resolve

        if self.process_group is not resolve(None):
            raise RuntimeError(
                "DistributedDataParallel: only one on the default process group can be copied or "
                "pickled. Copy its module instead."
            )
        return {k: v for k, v in vars(self).items() if k not in ("process_group", "_replica")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        from wherry.distributed._groups import resolve

        super().__setstate__(state)
        self.process_group = resolve(None)
        self._replica = self._new_replica([], init_sync=False)


def _refuse(**options: object) -> None:
    for name, value in options.items():
        if value is not None:
            raise NotImplementedError(f"DistributedDataParallel: Wherry does not have {name}")


def _check_parameters(parameters: _Named) -> None:
    if any(isinstance(each, UninitializedParameter) for _, each in parameters):
        raise RuntimeError(
            "DistributedDataParallel: a lazy layer has no parameters yet. Call the model first."
        )
    if not any(each.requires_grad for _, each in parameters):
        raise RuntimeError(
            "DistributedDataParallel: no parameter requires grad, so there is nothing to average. "
            "Use the model as it is."
        )


def _gpu_of_inputs(device_ids: Sequence[_Gpu] | None, parameters: _Named) -> list[int] | None:
    if not device_ids:
        return None
    devices = sorted({str(each.device) for _, each in parameters})
    if len(device_ids) > 1 or len(devices) > 1 or any(not x.startswith("cuda:") for x in devices):
        raise ValueError(
            f"DistributedDataParallel: device_ids is {list(device_ids)} and the parameters are on "
            f"{' and '.join(devices)}. It must be None, or name the one GPU that they are all on."
        )
    return [_index(device_ids[0])]
