"""Autograd graphs and programs as Graphviz."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping
from typing import Any

from wherry import _core
from wherry._core import Tensor
from wherry._drawing.dot import Digraph
from wherry._drawing.programs import add_program
from wherry._drawing.tapes import add_tape
from wherry._nested import tensors_in
from wherry.nn import Layer
from wherry.static import Program

# A notebook asks for a picture unbidden, and dot's time grows much faster than a graph does.
_MOST_NODES_INLINE = 2000
_MOST_SECONDS_INLINE = 30


class Drawing:
    """What `draw` gives. `source` and `str` are its text in the DOT language."""

    source: str

    def __init__(self, graph: Digraph) -> None:
        self.source = graph.source()
        self._node_count = graph.node_count

    def __str__(self) -> str:
        return self.source

    def __repr__(self) -> str:
        if self._node_count <= _MOST_NODES_INLINE:
            return self.source
        return f"<a drawing of {self._node_count:,} nodes, too many to show here. Use save(path).>"

    def _repr_svg_(self) -> str | None:
        """The picture for a notebook, which with None shows the `repr`."""
        if self._node_count > _MOST_NODES_INLINE:
            return None
        try:
            return self._rendered("svg", _MOST_SECONDS_INLINE).decode()
        except (RuntimeError, subprocess.TimeoutExpired):
            return None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the source to a `.dot` or `.gv` file, or have `dot` make an `.svg`, `.pdf`..."""
        ending = os.path.splitext(os.fsdecode(path))[1].removeprefix(".").lower()
        if not ending.isalnum():
            raise ValueError(f"save: the name {path!r} must end in a format, such as .dot or .svg")
        data = self.source.encode() if ending in ("dot", "gv") else self._rendered(ending)
        _core.replace_file(os.fsencode(path), [data])

    def _rendered(self, format: str, seconds: float | None = None) -> bytes:
        if (dot := shutil.which("dot")) is None:
            raise RuntimeError(
                f"save: a .{format} file needs the program dot. Install Graphviz, or save as .dot."
            )
        result = subprocess.run(
            [dot, f"-T{format}"],
            input=self.source.encode(),
            capture_output=True,
            timeout=seconds,
            check=False,
        )
        if result.returncode != 0:
            cause = result.stderr.decode(errors="replace").strip()
            raise RuntimeError(f"save: dot failed with status {result.returncode}. {cause}")
        return result.stdout


def draw(subject: Any, names: Layer | Mapping[str, Tensor] | None = None) -> Drawing:
    """The graph behind a tensor, or behind those in a list, a dict or a dataclass; or a program.

    `names` labels the tensors of an autograd graph. A layer gives the paths of its parameters.
    """
    graph = Digraph()
    if isinstance(subject, Program):
        if names is not None:
            raise TypeError("draw: a program has names of its own, so it takes no others")
        add_program(graph, subject._whole.graph())
        return Drawing(graph)
    if not (outputs := list(tensors_in(subject))):
        remedy = ", as draw(model(input), model)" if isinstance(subject, Layer) else ""
        raise TypeError(f"draw takes a program or tensors{remedy}, not {type(subject).__name__}")
    if not any(tensor.requires_grad for _, tensor in outputs):
        raise ValueError(
            "draw: the tensor has no graph. It came from no tensor that requires grad, or was made "
            "under no_grad."
        )
    add_tape(graph, outputs, _named_tensors(names))
    return Drawing(graph)


def _named_tensors(names: object) -> list[tuple[str, Tensor]]:
    if names is None or isinstance(names, Layer):
        return [] if names is None else list(names.named_parameters())
    if not isinstance(names, Mapping) or not all(isinstance(x, Tensor) for x in names.values()):
        raise TypeError("draw: the names must be a layer, or a mapping from names to tensors")
    if names and not any(tensor.requires_grad for tensor in names.values()):
        raise ValueError(
            "draw: none of the named tensors requires grad, so none is in the graph. In place of "
            "a layer's state_dict(), give the layer."
        )
    return [(str(name), tensor) for name, tensor in names.items()]
