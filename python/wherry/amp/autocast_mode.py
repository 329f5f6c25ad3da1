"""Running each op in the dtype that suits it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

from wherry import _core
from wherry._core import Tensor

__all__ = ["autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]

_Decorated = TypeVar("_Decorated", bound=Callable[..., Any])


def is_autocast_available(device_type: str) -> bool:
    """Whether autocast knows this kind of device."""
    return device_type in ("cpu", "cuda", *(device.type for device in _core.plugin_devices()))


class autocast:
    """A block or a function in which products and convolutions run in a half type.

    Ops that need range, such as losses, run in float32. float64 tensors and ops that write in place
    are left alone, and backward uses the dtypes that forward did. It holds for one thread and one
    kind of device. The default dtype is bfloat16 on the CPU and float16 elsewhere.
    """

    def __init__(
        self,
        device_type: str,
        dtype: _core.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"autocast: device_type is 'cpu' or 'cuda', not {device_type!r}")
        self._settings = device_type, dtype, bool(enabled), cache_enabled
        self._before: list[_core.AutocastState] = []
        _core.autocast_state_with(*self._settings)  # Refuses bad settings now.

    def __enter__(self) -> autocast:
        self._before.append(_core.autocast_state())
        _core.set_autocast_state(_core.autocast_state_with(*self._settings))
        return self

    def __exit__(self, *exception: object) -> None:
        _core.set_autocast_state(self._before.pop())

    def __call__(self, func: _Decorated) -> _Decorated:
        @functools.wraps(func)
        def call(*args: Any, **kwargs: Any) -> Any:
            with autocast(*self._settings):  # A new one, since threads may share the function.
                return func(*args, **kwargs)

        return cast(_Decorated, call)


def _converted(value: Any, device_type: str, dtype: _core.dtype) -> Any:
    if isinstance(value, Tensor):
        is_eligible = value.is_floating_point() and value.dtype != _core.float64
        return value.to(dtype) if is_eligible and value.device.type == device_type else value
    if isinstance(value, dict):
        return {key: _converted(item, device_type, dtype) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_converted(item, device_type, dtype) for item in value)
    return value


def custom_fwd(
    fwd: Callable[..., Any] | None = None,
    *,
    device_type: str,
    cast_inputs: _core.dtype | None = None,
) -> Any:
    """Decorate the `forward` of a custom function, so that `custom_bwd` knows its autocast.

    Under autocast, `cast_inputs` converts the floating inputs and turns autocast off inside.
    """
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        enabled = _core.is_autocast_enabled(device_type)
        if enabled and cast_inputs is not None:
            args, kwargs = _converted((args, kwargs), device_type, cast_inputs)
            enabled = False
        ctx._autocast = _core.get_autocast_dtype(device_type), enabled
        with autocast(device_type, *ctx._autocast):
            return fwd(ctx, *args, **kwargs)

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Any:
    """Decorate the `backward` of a custom function, to run in the autocast of its `forward`."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *args: Any, **kwargs: Any) -> Any:
        if not hasattr(ctx, "_autocast"):
            raise RuntimeError("custom_bwd: forward must be decorated with custom_fwd")
        with autocast(device_type, *ctx._autocast):
            return bwd(ctx, *args, **kwargs)

    return backward
