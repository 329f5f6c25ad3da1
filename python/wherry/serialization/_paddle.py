"""Paddle's files, which are bare pickles of NumPy arrays, and its conventions for layers."""

from __future__ import annotations

import re
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any

from wherry import _core, nn
from wherry._core import Tensor
from wherry._interchange import is_array
from wherry.serialization._nodes import TENSOR_TYPESTRS
from wherry.serialization._repetition import brief

_NAME_TABLE = "StructuredToParameterName@@"
_SLICE_TABLE = "UnpackBigParamInfor@@"

# Paddle's names for what a layer here calls otherwise.
_OTHER_NAMES = {
    "running_mean": ("_mean",),
    "running_var": ("_variance",),
    "weight": ("scale", "_weight"),
}


def _named_tensor(pair: Any) -> Any:
    match pair:
        case (str(), array) if is_array(array):
            return array
    raise RuntimeError("it calls builtins.tuple, and not as Paddle does")


def _unnamed_tensor(*arguments: Any) -> Any:
    match arguments:
        case ("data", {"data": array}) if is_array(array):
            return array
    from wherry.serialization._unpickler import Refusal

    raise Refusal("it calls builtins.eval, and not as Paddle does")


# Paddle writes a tensor as a call of one of these. They match the pattern, and run nothing.
STAND_INS = {"builtins.tuple": _named_tensor, "builtins.eval": _unnamed_tensor}


def _join_slices(entries: dict[Any, Any]) -> None:
    """Under protocols 2 and 3, Paddle cuts up each array of over 1 GiB."""
    for key, cut in entries.pop(_SLICE_TABLE, {}).items():
        import numpy

        slices = [entries.pop(name) for name in brief(cut)["slices"]]
        if not all(map(is_array, slices)):
            raise RuntimeError("an array is cut into what are no arrays")
        entries[key] = numpy.concatenate(slices).reshape(cut["OriginShape"])


def _tensor_of(array: Any) -> Tensor | None:
    import numpy

    if array.dtype.str not in (*TENSOR_TYPESTRS, "<u2"):
        return None
    dense = numpy.require(array, requirements=["C", "A", "W"])
    if array.dtype.str == "<u2":  # NumPy has no bfloat16, and Paddle no uint16.
        return _core.elements_on(dense.reshape(-1).view("u1"), _core.bfloat16).view(array.shape)
    return _core.share_buffer(dense)


def with_tensors(saved: Any, place: Callable[[Tensor], Tensor]) -> Any:
    """What Paddle saved, with tensors for its arrays and without its own tables."""
    # A container that is held in many places is converted once, and stays shared.
    containers: dict[int, Any] = {}

    def convert(value: Any) -> Any:
        if is_array(value):
            tensor = _tensor_of(value)
            return value if tensor is None else place(tensor).detach()
        if id(value) in containers:
            return containers[id(value)]
        if type(value) in (list, tuple):
            containers[id(value)] = type(value)(map(convert, value))
        elif type(value) in (dict, OrderedDict):
            entries = {key: item for key, item in value.items() if key != _NAME_TABLE}
            _join_slices(entries)
            containers[id(value)] = type(value)(zip(entries, map(convert, entries.values())))
        return containers.get(id(value), value)

    return convert(saved)


def _join_projections(state: dict[str, Any], prefix: str) -> None:
    """Attention has four Linears in Paddle, and here one tensor for the first three."""
    for kind in ("weight", "bias"):
        keys = [f"{prefix}{letter}_proj.{kind}" for letter in "qkv"]
        if all(key in state for key in keys):
            parts = [state.pop(key).t() for key in keys]
            if all(part.shape == parts[0].shape for part in parts):
                state[f"{prefix}in_proj_{kind}"] = _core.cat(parts)
            else:
                for letter, part in zip("qkv", parts):
                    state[f"{prefix}{letter}_proj_{kind}"] = part.contiguous()


def _convert_layer(state: dict[str, Any], prefix: str, layer: nn.Layer) -> None:
    if hasattr(layer, "in_proj_weight"):
        _join_projections(state, prefix)
    if isinstance(layer, nn.RNNBase):  # Paddle lists each weight again, under its cell.
        under_cell = re.compile(re.escape(prefix) + r"\d+\.cell(_fw|_bw)?\.")
        for key in list(filter(under_cell.match, state)):
            del state[key]
    for name, own in (*layer._parameters.present(), *layer._buffers.present()):
        key = prefix + name
        for other in _OTHER_NAMES.get(name, ()):
            if key not in state and prefix + other in state and not hasattr(layer, other):
                state[key] = state.pop(prefix + other)
        if not isinstance(saved := state.get(key), Tensor):
            continue
        if isinstance(layer, nn.Linear) and name == "weight" and saved.dim() == 2:
            state[key] = saved.t().contiguous()
        elif isinstance(layer, nn.LayerNorm) and saved.shape == (own.numel(),):
            state[key] = saved.reshape(own.shape)
        elif name == "bias" and saved.shape == (1, *own.shape):  # As that of Bilinear is.
            state[key] = saved[0]


def convert_paddle_state_dict(state_dict: Mapping[str, Any], model: nn.Layer) -> dict[str, Any]:
    """A state dict from Paddle, with the names and layouts that `model.load_state_dict` takes.

    The layers must have the same paths as in Paddle. Each decides for its own tensors, so that a
    `Linear` has its weight transposed and an `Embedding` does not. Other keys pass unchanged.
    """
    state = dict(state_dict)
    for path, layer in model.named_modules(remove_duplicate=False):
        _convert_layer(state, f"{path}." if path else "", layer)
    return state
