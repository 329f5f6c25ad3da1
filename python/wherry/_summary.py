"""A model's shapes, parameters and FLOPs by layer."""

from __future__ import annotations

import dataclasses
import operator
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from wherry._core import Tensor
from wherry._nested import tensors_in
from wherry._rehearsal import rehearse
from wherry._text import as_bytes, as_count, grid, shortened
from wherry.autograd import no_grad
from wherry.nn import Layer
from wherry.nn.modules._calls import Hook, add_global_hook
from wherry.nn.modules._members import dotted
from wherry.nn.parameter import is_lazy
from wherry.profiler._recording import Options, Recording

_Shapes = tuple[tuple[int, ...], ...]


class LayerCall(NamedTuple):
    """The shapes of the tensors that one call of a layer took and gave."""

    inputs: _Shapes
    outputs: _Shapes


@dataclasses.dataclass(frozen=True)
class LayerSummary:
    """One place in a model. The figures include the layers below it, and all its calls."""

    name: str
    """Its dotted path, which is empty for the model."""
    kind: str
    depth: int
    calls: tuple[LayerCall, ...] = ()
    parameters: int = 0
    trainable_parameters: int = 0
    flops: int = 0
    same_as: str | None = None
    """Where a shared layer first appears. Its figures are there, and not here."""
    tied_to: str | None = None
    """The path at which one of its own parameters has appeared before."""


@dataclasses.dataclass(frozen=True, repr=False)
class Summary:
    """What `summary` gives. It prints as a table. The totals count a shared tensor once."""

    layers: tuple[LayerSummary, ...]
    parameters: int
    trainable_parameters: int
    flops: int
    parameter_bytes: int
    buffer_bytes: int

    def __repr__(self) -> str:
        headings = "Layer", "Output shapes", "Parameters", "FLOPs", "Calls", "Shared"
        count = len(headings) - (not any(x.same_as is not None or x.tied_to for x in self.layers))
        rows = [row[:count] for layer in self.layers for row in _rows_of(layer)]
        totals = (
            f"Parameters: {self.parameters:,} ({as_bytes(self.parameter_bytes)}), "
            f"of which {self.trainable_parameters:,} are trainable",
            f"Buffers: {as_bytes(self.buffer_bytes)}",
            f"FLOPs of the forward pass: {as_count(self.flops)}",
        )
        table = grid(headings[:count], rows, left=("Layer", "Output shapes", "Shared"))
        return "\n".join([*table, *totals])


def _rows_of(layer: LayerSummary) -> Iterator[list[str]]:
    """A row, and one more for each other set of shapes that its calls gave."""
    name = layer.name.rpartition(".")[2]
    label = "  " * layer.depth + (f"{name} ({layer.kind})" if layer.depth else layer.kind)
    outputs = dict.fromkeys(call.outputs for call in layer.calls)
    shapes = [shortened(", ".join(str(list(x)) for x in each), 60) for each in outputs] or [""]
    note = f"same as {layer.same_as or 'the model'}" if layer.same_as is not None else ""
    yield [
        label,
        shapes[0],
        f"{layer.parameters:,}" if layer.parameters else "",
        as_count(layer.flops) if layer.flops else "",
        str(len(layer.calls) or ""),
        f"tied to {layer.tied_to}" if layer.tied_to else note,
    ]
    yield from (["", more, "", "", "", ""] for more in shapes[1:])


def summary(
    model: Layer,
    input: Any = (),
    *,
    kwargs: Mapping[str, Any] | None = None,
    depth: int | None = None,
    train: bool = False,
) -> Summary:
    """Call the model once, and give the shapes, parameters and FLOPs of its layers down to `depth`.

    `input` is its argument, or a tuple of them. It runs under `no_grad`, in the mode for evaluation
    unless `train` is set. The model, the input and the random states are left as they were.
    """
    if not isinstance(model, Layer):
        raise TypeError(f"summary: the model must be a layer, not {type(model).__name__}")
    if depth is not None and operator.index(depth) < 0:
        raise ValueError(f"summary: the depth must not be negative, but is {depth}")
    args = input if isinstance(input, tuple) and not hasattr(input, "_fields") else (input,)
    if args is input and args and all(type(each) is int for each in args):
        raise TypeError(f"summary: the input is a shape. Give a tensor, as wherry.zeros{(*args,)}")
    # Its forward pass may wait for the other ranks, and a summary is often printed by one alone.
    parallel = sys.modules.get("wherry.nn.parallel.distributed")
    if parallel is not None and isinstance(model, parallel.DistributedDataParallel):
        model = model.module
    keywords, summaries = dict(kwargs or {}), []

    def run() -> None:
        for layer in model.modules():
            layer.training = train
        summaries.append(_Call(model, args, keywords).summary(depth))

    rehearse(run, held=(model, args, keywords))
    return summaries[0]


class _Call:
    """One call of a model, and what this thread's layers did in it."""

    def __init__(self, model: Layer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._model, self._thread = model, threading.get_native_id()
        self._calls: dict[int, list[LayerCall]] = defaultdict(list)
        self._called: list[Layer] = []  # So that no `id` is used twice.
        with add_global_hook("around", Hook(self._note_shapes)), no_grad():
            recording = Recording(Options(flops=True, layers=True))
            try:
                model(*args, **kwargs)
            finally:
                recording.stop()
        self._paths = recording.layer_paths
        self._flops_within: Counter[frozenset[str | None]] = Counter()
        for event in recording.events:
            if event.flops and event.thread == self._thread:
                self._flops_within[frozenset(call.layer for call in event._calls)] += event.flops

    def _note_shapes(self, call: Callable[..., Any], layer: Layer, *arguments: Any) -> Any:
        inputs = _shapes_in(arguments)
        output = call(layer, *arguments)
        if threading.get_native_id() == self._thread:
            self._called.append(layer)
            self._calls[id(layer)].append(LayerCall(inputs, _shapes_in(output)))
        return output

    def _flops_of(self, layer: Layer) -> int:
        """Those of its calls, or for a list of layers that is never called, those of theirs."""
        layers = [layer] if id(layer) in self._calls else layer.modules()
        paths = {self._paths.get(id(each)) for each in layers}
        return sum(n for within, n in self._flops_within.items() if not paths.isdisjoint(within))

    def summary(self, depth: int | None) -> Summary:
        parameters = _shaped(self._model.parameters())
        return Summary(
            tuple(row for row in self._layers() if depth is None or row.depth <= depth),
            *_counts(parameters),
            flops=sum(self._flops_within.values()),
            parameter_bytes=sum(tensor.nbytes for tensor in parameters),
            buffer_bytes=sum(tensor.nbytes for tensor in _shaped(self._model.buffers())),
        )

    def _layers(self) -> Iterator[LayerSummary]:
        first_paths: dict[int, str] = {}  # Of layers and of parameters.
        pending = [("", 0, self._model)]
        while pending:
            path, depth, layer = pending.pop()
            place = LayerSummary(path, layer._get_name(), depth)
            if id(layer) in first_paths:
                yield dataclasses.replace(place, same_as=first_paths[id(layer)])
                continue
            own = {id(x): dotted(path, name) for name, x in layer.named_parameters(recurse=False)}
            count, trainable = _counts(_shaped(layer.parameters()))
            yield dataclasses.replace(
                place,
                calls=tuple(self._calls.get(id(layer), ())),
                parameters=count,
                trainable_parameters=trainable,
                flops=self._flops_of(layer),
                tied_to=next((first_paths[key] for key in own if key in first_paths), None),
            )
            first_paths[id(layer)] = path
            first_paths.update({key: name for key, name in own.items() if key not in first_paths})
            children = [(dotted(path, name), depth + 1, x) for name, x in layer._modules.present()]
            pending += reversed(children)


def _shapes_in(value: Any) -> _Shapes:
    return tuple(tuple(tensor.shape) for _, tensor in tensors_in(value))


def _shaped(tensors: Iterable[Tensor]) -> list[Tensor]:
    """A lazy layer that is never called has no size."""
    return [tensor for tensor in tensors if not is_lazy(tensor)]


def _counts(parameters: list[Tensor]) -> tuple[int, int]:
    sizes = [(tensor.numel(), tensor.requires_grad) for tensor in parameters]
    return sum(size for size, _ in sizes), sum(size for size, is_trained in sizes if is_trained)
