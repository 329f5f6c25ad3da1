"""Finds the public ops, and valid calls of them."""

import contextlib
import inspect
import random
from collections import defaultdict
from functools import cache
from operator import attrgetter
from unittest import mock

import wherry
from bad_calls import trial, written
from bad_calls.calls import Call, Made, Source, described
from op_table import all_rows
from op_table.cases import Case, main_dtypes
from op_table.runner import REFUSALS, Runner

HOMES = (
    *("Tensor", "fft", "linalg", "metrics", "special"),
    *("nn", "nn.functional", "nn.grad", "nn.init", "nn.utils", "nn.utils.rnn"),
)
# These change the process or write files, and so would change the calls that follow.
NOT_OPS = ("set_", "use_deterministic_algorithms", "save", "load")
# What every Python object has, and which is no op.
PLUMBING = {*dir(object), "__delitem__", "__getstate__"} - {
    f"__{name}__" for name in ["eq", "ne", "lt", "le", "gt", "ge", "format", "repr", "reduce_ex"]
}


@cache
def public_ops():
    """The functions, methods and classes, by their paths below `wherry`."""
    found = {name: getattr(wherry, name) for name in dir(wherry) if not name.startswith(NOT_OPS)}
    for home in HOMES:
        owner = attrgetter(home)(wherry)
        found |= {f"{home}.{name}": getattr(owner, name, None) for name in dir(owner)}
    return {path: op for path, op in found.items() if callable(op) and _is_public(path, op)}


def _is_public(path, op):
    name = path.rpartition(".")[2]
    is_operator = path.startswith("Tensor.__") and name not in PLUMBING
    is_imported = getattr(op, "__module__", "") in ("typing", "collections.abc")
    return is_operator or not (name.startswith("_") or is_imported)


def is_layer(path):
    op = public_ops()[path]
    return isinstance(op, type) and issubclass(op, wherry.nn.Module)


@cache
def parameters_of(path, method=None):
    """By name. Where there is no signature, one to three positional ones are supposed."""
    op = public_ops()[path]
    try:
        if method is None:
            return dict(inspect.signature(op).parameters)
        return dict(list(inspect.signature(getattr(op, method)).parameters.items())[1:])
    except (TypeError, ValueError):
        return {"any": inspect.Parameter("any", inspect.Parameter.VAR_POSITIONAL)}


def is_valid(call):
    try:
        trial.evaluate(repr(call))
    except Exception:
        return False
    return True


@cache
def valid_calls():
    """For each op: its known calls, or else a namesake's, or else lucky guesses."""
    known = _calls_in_table()
    for call in written.CALLS:
        trial.evaluate(repr(call))
        known.setdefault(call.path, []).append(call)
    namesakes = defaultdict(list)
    for path, calls in known.items():
        namesakes[_stem(path)] += calls
    found = {}
    for path in public_ops():
        borrowed = (Call(path, call.arguments, call.keywords) for call in namesakes[_stem(path)])
        found[path] = known.get(path) or list(filter(is_valid, borrowed)) or _guesses(path)
    return found


def _stem(path):
    return path.rpartition(".")[2].strip("_")


def _calls_in_table():
    """Runs the rows, and notes the calls that they make themselves."""
    noted, is_listening = defaultdict(dict), False

    def listening(path, op):
        def wrapper(*arguments, **keywords):
            nonlocal is_listening
            if not is_listening:
                return op(*arguments, **keywords)
            is_listening = False
            try:
                _note(noted[path], path, arguments, keywords)
                return op(*arguments, **keywords)
            finally:
                is_listening = True

        return wrapper

    runner = Runner(wherry)
    with contextlib.ExitStack() as patches:
        for path, op in public_ops().items():
            if not isinstance(op, type):
                patches.enter_context(mock.patch(f"wherry.{path}", listening(path, op)))
        for row in all_rows():
            case = Case(main_dtypes(row)[0])
            tensors = [
                runner.tensor(array, spec.dtype or case.dtype)
                for spec, array in zip(row.inputs, case.arrays(row))
            ]
            for spec, tensor in zip(row.inputs, tensors):
                tensor.requires_grad_(spec.grad and tensor.is_floating_point())
            is_listening = True
            with contextlib.suppress(*REFUSALS):
                row.function(wherry, *tensors)
            is_listening = False
    return {path: list(calls.values()) for path, calls in noted.items()}


def _note(calls, path, arguments, keywords):
    for exactly in False, True:
        named = {name: described(value, exactly=exactly) for name, value in keywords.items()}
        call = Call(path, described(arguments, exactly=exactly), named)
        if repr(call) in calls or is_valid(call):
            calls[repr(call)] = call
            return


def _guesses(path, wanted=4, tries=120):
    chance, found = random.Random(path), {}
    for _ in range(tries):
        size, rank = chance.choice((2, 4)), chance.randint(1, 5)
        call = Call(path, _plain_arguments(chance, parameters_of(path), size, rank))
        if is_layer(path):
            inputs = _plain_arguments(chance, parameters_of(path, "forward"), size, rank)
            call = Call(call, inputs)
        if is_valid(call):
            found[repr(call)] = call
            if len(found) == wanted:
                break
    return list(found.values())


def _plain_arguments(chance, parameters, size, rank):
    tensor = Made((size,) * rank, grad=True)
    indices = Made((size,) * chance.choice((rank, rank - 1, 1)), "int64")
    by_annotation = {
        "Tensor": [tensor, tensor, indices],
        "int": [size, size, 1],
        "float": [0.5],
        "dtype": [Source("wherry.float64")],
        "Module": [Call("nn.Linear", (size, size))],
    }
    anything = [tensor, tensor, indices, size, 1, 0.5, [size] * rank, [tensor, tensor]]
    arguments = []
    for name, parameter in parameters.items():
        if parameter.kind == parameter.VAR_POSITIONAL:
            arguments += chance.choices(anything, k=chance.randint(0, 3))
        elif parameter.default is parameter.empty and parameter.kind < parameter.KEYWORD_ONLY:
            hint = "Tensor" if name in ("self", "input") else str(parameter.annotation)
            fitting = next((values for word, values in by_annotation.items() if word in hint), None)
            arguments.append(
                chance.choice(fitting if fitting and chance.random() < 0.85 else anything)
            )
    return tuple(arguments)
