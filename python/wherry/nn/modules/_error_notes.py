"""The line on an error that says which layer it came from."""

from __future__ import annotations

from typing import TYPE_CHECKING

from wherry import _core
from wherry.nn.modules._members import dotted

if TYPE_CHECKING:
    from wherry.nn.modules.module import Layer

# The errors that Wherry raises. The arguments of any other may be data, so it gets a note instead.
_ERRORS_WITH_MESSAGES = (
    IndexError,
    NotImplementedError,
    RuntimeError,
    TypeError,
    ValueError,
    _core.LinAlgError,
    _core.OutOfMemoryError,
)


def note_layer(layer: Layer, error: Exception) -> None:
    """Say on an error which layer it came from. Each layer that it leaves lengthens the path."""
    try:
        layer._check_initialised()
    except AttributeError as cause:
        error.args = cause.args
        return
    state = vars(error)
    inner_id, path, kind, old_line = state.get("_layer_trail", (None, "", "", ""))
    step = next((name for name, other in layer.named_modules() if id(other) == inner_id), None)
    if step is None:
        path, kind, old_line = "", layer._get_name(), ""
    else:
        path = dotted(step, path)
    line = f"  in {path} ({kind})" if path else f"  in {kind}"
    state["_layer_trail"] = id(layer), path, kind, line

    if type(error) in _ERRORS_WITH_MESSAGES and [*map(type, error.args)] == [str]:
        message = error.args[0].removesuffix(f"\n{old_line}")
        error.args = (f"{message}\n{line}",)
    else:
        notes = [note for note in state.get("__notes__", ()) if note != old_line]
        state["__notes__"] = [*notes, line]
