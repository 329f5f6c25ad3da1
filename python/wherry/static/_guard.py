"""Writing a program as Paddle does: declare the inputs, and call ops on them."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from wherry import _core
from wherry._core import Tensor
from wherry.static._draft import Draft, open_draft, switch_to, writing
from wherry.static._program import Program
from wherry.static._spec import InputSpec

# One for all free sizes, so that those of an input and of its labels agree.
_EXAMPLE_SIZE = 4
_defaults = Program(), Program()


class _Thread(threading.local):
    guarded: tuple[Program, Program] | None = None


_thread = _Thread()


def default_main_program() -> Program:
    """The program of the innermost `program_guard`, or else the one of the process."""
    return (_thread.guarded or _defaults)[0]


def default_startup_program() -> Program:
    """The startup program. Layers are initialised as they are made, so it has nothing to do."""
    return (_thread.guarded or _defaults)[1]


def stop_writing_for(program: Program) -> None:
    """End the recording that is about to be used, so that a training loop does not get into it.

    Under a guard, other programs may be used on the way.
    """
    draft = open_draft()
    if draft is None:
        return
    is_this_one = program._draft is not None and program._draft.recorder is draft.recorder
    if _thread.guarded is None or is_this_one or program is default_startup_program():
        switch_to(None)


def _draft_of(program: object) -> Draft:
    if not isinstance(program, Program):
        raise TypeError(f"program_guard needs a Program, not {type(program).__name__}")
    if program._draft is None:
        raise ValueError("program_guard: a captured or loaded program cannot be extended")
    return program._draft


@contextlib.contextmanager
def program_guard(main_program: Program, startup_program: Program | None = None) -> Iterator[None]:
    """Append the ops of the block to `main_program`. They run on examples meanwhile."""
    draft = _draft_of(main_program)
    if startup_program is not None:
        _draft_of(startup_program)
    outer = _thread.guarded
    with writing(draft):
        _thread.guarded = main_program, startup_program or default_startup_program()
        try:
            yield
        except (IndexError, RuntimeError) as error:
            is_of_an_op = open_draft() is draft and not str(error).startswith("capture:")
            if is_of_an_op and draft.inputs and hasattr(error, "add_note"):
                error.add_note("The ops ran on examples. static.data(..., example=) chooses them.")
            raise
        finally:
            _thread.guarded = outer


def _example_for(spec: InputSpec, sizes: dict[str, int]) -> Tensor:
    """Its free sizes agree with those of the examples before it."""
    example = spec._example(_EXAMPLE_SIZE, sizes.get(""), sizes)
    for at, (given, size) in enumerate(zip(spec.shape, example.shape, strict=True)):
        if isinstance(given, str):
            sizes.setdefault(given, size)
        if at == 0 and not isinstance(given, int):
            sizes.setdefault("", size)
    return example


def data(
    name: str,
    shape: Sequence[int | str | None],
    dtype: Any = None,
    *,
    device: Any = None,
    requires_grad: bool = False,
    example: Tensor | None = None,
) -> Tensor:
    """Declare an input of the default main program, and give the variable that stands for it.

    A size of None or -1 is free. The variable holds a copy of `example`, or else made-up data with
    4 for each free size. Outside any guard this starts a recording, which `Executor.run` ends.
    """
    draft = _draft_of(default_main_program())
    if not isinstance(name, str) or not name:
        raise TypeError(f"data: the name must be a string that is not empty, not {name!r}")
    if name in draft.inputs:
        raise ValueError(f"data: the program already has an input {name!r}")
    with _core.Unwatched():
        spec = InputSpec(
            shape,
            _core.get_default_dtype() if dtype is example is None else dtype,
            name,
            device,
            example=example,
        )
        sample = _example_for(spec, draft.example_sizes).detach().requires_grad_(requires_grad)
    if open_draft() is not draft:
        switch_to(draft)
    draft.inputs[name] = draft.recorder.add_input(sample, name, spec._dimensions)
    return draft.inputs[name]
