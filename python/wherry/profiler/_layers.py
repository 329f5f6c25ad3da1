"""Noting the calls of layers, and naming the layers afterwards."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from wherry import _core
from wherry.nn.modules._calls import Hook, add_global_hook
from wherry.nn.modules.module import Layer


class LayerCalls:
    """Makes an event of each call of a layer, on any thread, until `stop`."""

    def __init__(self) -> None:
        self._calls: dict[int, Layer] = {}
        self.handle = add_global_hook("around", Hook(self._around))

    def _around(self, call: Callable[..., Any], layer: Layer, *arguments: Any) -> Any:
        event = _core.open_layer("")
        self._calls[event] = layer
        try:
            return call(layer, *arguments)
        finally:
            _core.close_event(event)

    def stop(self) -> dict[int, Layer]:
        """The layer of each event."""
        self.handle.remove()
        calls, self._calls = self._calls, {}
        return calls.copy()  # Another thread may be about to add to it.


def paths_of(layers: Iterable[Layer]) -> dict[int, str]:
    """By `id`, each layer's path within the largest of them that holds it, as "Net.blocks.0".

    A shared layer has its first path. Outermost layers of one class are numbered from the second.
    """
    distinct = {id(layer): layer for layer in layers}.values()
    members = [list(layer.named_modules()) for layer in distinct]
    paths: dict[int, str] = {}
    outermost: Counter[str] = Counter()
    for below in sorted(members, key=len, reverse=True):
        _, layer = below[0]
        if id(layer) in paths:
            continue
        name = layer._get_name()
        outermost[name] += 1
        name += f"#{outermost[name]}" if outermost[name] > 1 else ""
        for path, member in below:
            paths.setdefault(id(member), f"{name}.{path}" if path else name)
    return paths
