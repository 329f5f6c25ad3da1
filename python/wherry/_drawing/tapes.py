"""Drawing the autograd graph behind some tensors, in the direction of the forward pass."""

from __future__ import annotations

from collections.abc import Sequence

from wherry import _core
from wherry._core import Node, Tensor
from wherry._drawing.dot import INPUT, OUTPUT, STATE, Digraph, first_few, type_of

_Named = Sequence[tuple[str, Tensor]]


def add_tape(graph: Digraph, outputs: _Named, names: _Named) -> None:
    """Add a box for each output, and for each op and leaf that a gradient of one would reach."""
    names_at: dict[Node | None, list[str]] = {}
    for name, tensor in names:
        names_at.setdefault(_core.gradient_node_of(tensor), []).append(name)
    boxes: dict[Node, int] = {}
    pending: list[Node] = []

    def box_of(node: Node) -> int:
        if node not in boxes:
            boxes[node] = _add_node(graph, node, first_few(names_at.get(node, [])))
            pending.append(node)
        return boxes[node]

    for name, tensor in outputs:
        lines = name or "output", type_of(tensor.dtype, tensor.shape, tensor.device)
        box = graph.node(lines, OUTPUT)
        if (last := _core.gradient_node_of(tensor)) is not None:
            graph.arrow(box_of(last), box)
    result_counts: dict[Node, int] = {}
    while pending:
        node = pending.pop()
        for maker, result in node.next_functions:
            if maker is None:
                continue
            if maker not in result_counts:
                result_counts[maker] = len(maker._outputs())
            graph.arrow(box_of(maker), boxes[node], str(result) * (result_counts[maker] > 1))


def _add_node(graph: Digraph, node: Node, names: list[str]) -> int:
    types = first_few([type_of(dtype, shape, device) for shape, dtype, device in node._outputs()])
    if not hasattr(node, "variable"):
        return graph.node([node.name(), *names, *types])
    return graph.node([*(names or ["leaf"]), *types], STATE if names else INPUT)
