"""Drawing a program, from the plain data of bindings/graph_data.cc."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from wherry import _core
from wherry._drawing.dot import INPUT, OUTPUT, STATE, Digraph, first_few, type_of

_Data = dict[str, Any]

_BLOCK_NAMES = {"cond": ("then", "else"), "while": ("while", "do")}
_NODE_NAMES = {"cond": "cond", "while": "while_loop"}


def add_program(graph: Digraph, program: _Data) -> None:
    """Add a box for each input, node and result, and for each older tensor that is used."""
    _Painter(graph, program).paint()


def _values_in(argument: Any) -> Iterator[int]:
    if isinstance(argument, _core.ProgramValue):
        yield argument.id
    elif isinstance(argument, slice):
        yield from _values_in((argument.start, argument.stop, argument.step))
    elif isinstance(argument, list | tuple):
        for part in argument:
            yield from _values_in(part)


class _Painter:
    def __init__(self, graph: Digraph, program: _Data) -> None:
        self._graph, self._program, self._values = graph, program, program["values"]
        # For each value, its box and the label of the arrows from it.
        self._makers: dict[int, tuple[int, str]] = {}

    def paint(self) -> None:
        for input in self._program["inputs"]:
            value = self._values[input["value"]]
            sizes = ("?" if size is None else size for size in input["dimensions"])
            lines = value["name"], type_of(value["dtype"], sizes, value["device"])
            self._makers[input["value"]] = self._graph.node(lines, INPUT), ""
        for result in self._add_block(self._program["body"]):
            self._use(result, self._graph.node(["output", self._type(result)], OUTPUT))

    def _type(self, id: int) -> str:
        """A tilde marks sizes that are only the example's."""
        value = self._values[id]
        if value["number"] is not None:
            return type(value["number"]).__name__
        text = type_of(value["dtype"], value["shape"], value["device"])
        return text if value["freedom"] == "fixed" else text.replace("[", "~[", 1)

    def _use(self, id: int, user: int, is_dashed: bool = False) -> None:
        if id not in self._makers:
            value = self._values[id]
            lines = value["name"] or value["role"], self._type(id)
            self._makers[id] = self._graph.node(lines, STATE), ""
        box, label = self._makers[id]
        self._graph.arrow(box, user, label, is_dashed)

    def _add_block(self, block: _Data) -> list[int]:
        for at, id in enumerate(block["parameters"]):
            self._makers[id] = self._graph.node([f"variable {at}", self._type(id)], INPUT), ""
        for node in block["nodes"]:
            self._add_node(node)
        return list(block["results"])

    def _add_node(self, node: _Data) -> None:
        kind, results = node["kind"], [id for id in node["results"] if id >= 0]
        yielded = []
        for name, block in zip(_BLOCK_NAMES.get(kind, ()), node["blocks"]):
            with self._graph.cluster(name):
                yielded += self._add_block(block)
        name = node["name"].partition(".")[0] if kind == "op" else node["name"]
        title = f"guard {name}" if kind == "guard" else _NODE_NAMES.get(kind, name)
        box = self._graph.node([title, *first_few(list(map(self._type, results))), node["source"]])
        for id in dict.fromkeys(_values_in(node["arguments"])):
            self._use(id, box)
        for id in yielded:
            self._use(id, box, is_dashed=True)
        for at, id in enumerate(results):
            self._makers[id] = box, str(at) * (len(results) > 1)
