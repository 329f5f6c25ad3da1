"""Bad arguments, and ways to put them into calls."""

import itertools
import math
import random
from dataclasses import replace

from bad_calls.calls import Call, Made, Source, mapped, parts_of, reshaped
from bad_calls.valid import is_layer, parameters_of, valid_calls

LEAST, MOST = -(2**63), 2**63 - 1
# Nothing between these and the small ones, for a size that just fits only burns time.
HUGE_SIZES = (2**31 - 1, 2**31, 2**32, 2**32 + 1, 2**40, 2**50, 2**56)
SMALL_INTEGERS = (0, 0, -1, -1, 1, 2, 3, -2, -5, 7, 17, 70)
INTEGERS = (
    *SMALL_INTEGERS,
    *HUGE_SIZES,
    *(2**61, 2**62, 2**62 + 1, MOST - 1, MOST, MOST),
    *(-(2**31), -(2**40), -(2**62), LEAST + 1, LEAST, LEAST),
)
REALS = (0.0, -1.0, 0.5, 1.5, 1e-300, 1e10, 2.0**63, 1e300, -1e300, math.inf, -math.inf, math.nan)
DTYPES = ("bool", "uint8", "int8", "int32", "int64", "float16", "bfloat16", "float64", "complex64")
LAYOUTS = ("expanded", "reversed", "channels last", "overlapping", "far apart", "far apart")
ODDITIES = (
    *(None, True, False, 2**63, -(2**64), 10**400, 1j, "", "same", "\0\ud800", b"x"),
    *([], (), [[]], [None], ["a"], [[1, 2], [3]], [1] * 70, slice(None, None, -1)),
    *map(Source, ("...", "{}", "object()", "len", "range(2**62)", "wherry.channels_last")),
    *map(Source, ("nested(None)", "nested(70)", "nested(30_000)", "shrinking(2)", "shrinking(40)")),
    *map(Source, ("numpy.arange(4)[::-1]", "numpy.array([None])", "numpy.empty((0, 2**40))")),
    *(Source(f"wherry.{dtype}") for dtype in ("bool", "int8", "float16", "complex64")),
)


def bad_calls(path, seed, count):
    """About `count` calls of a simple op, and more of one with many forms or arguments."""
    chance, valid = random.Random(f"{seed} {path}"), valid_calls()[path]
    calls = [_blind_call(chance, path) for _ in range(count // 5 if valid else count)]
    width = max((len(parts_of(call)) for call in valid), default=0) + len(parameters_of(path))
    for _ in range(round(count * math.sqrt(len(valid)) * width / 4)):
        call = chance.choice(valid)
        for _ in range(chance.choice((1, 1, 1, 2, 2, 3))):
            call = chance.choice(CHANGES)(chance, call)
        calls.append(call)
    return list(dict.fromkeys(map(repr, calls)))


def _blind_call(chance, path):
    count = chance.randint(1, max(1, len(parameters_of(path))) + 1)
    arguments = [_anything(chance) for _ in range(count)]
    if chance.random() < 0.7 and not is_layer(path):
        arguments[0] = _any_tensor(chance)
    call = Call(path, tuple(arguments))
    return Call(call, (_any_tensor(chance),)) if is_layer(path) else call


def _anything(chance):
    kind = chance.randrange(8)
    if kind < 2:
        return _any_tensor(chance)
    if kind == 2:
        return [_integer(chance) for _ in range(chance.randint(1, 4))]
    return _integer(chance) if kind < 6 else chance.choice(REALS if kind == 6 else ODDITIES)


def _integer(chance):
    return chance.choice(INTEGERS)


def _any_tensor(chance):
    tensor = Made(tuple(chance.choices((1, 2, 3), k=chance.randint(0, 5))), grad=True)
    return _other_tensor(chance, tensor) if chance.random() < 0.7 else tensor


def _other_tensor(chance, tensor):
    shape = list(tensor.shape)
    at, other = (chance.randrange(len(shape) or 1) for _ in range(2))
    match chance.randrange(12):
        case 0:
            return replace(tensor, dtype=chance.choice(DTYPES))
        case 1:
            return replace(tensor, layout=chance.choice(LAYOUTS))
        case 2 | 3:
            is_real = tensor.dtype.startswith(("float", "bfloat", "complex"))
            value = chance.choice(REALS if is_real else INTEGERS)
            if isinstance(tensor.values, list) and tensor.values and chance.random() < 0.6:
                at = chance.randrange(len(tensor.values))
                value = [*tensor.values[:at], value, *tensor.values[at + 1 :]]
            return replace(tensor, values=value)
        case 4:
            del shape[at : at + 1]
        case 5:
            shape[at:at] = chance.choice(([0], [1], [2], [1] * 9, [1] * (64 - len(shape))))
        case 6:
            shape = chance.choice(([], [0], [1], [0] * len(shape), [1] * len(shape)))
        case 7 | 8:
            shape[at : at + 1] = [chance.choice((0, 0, 1, 7, 33))]
        case 9:
            shape[at : at + 1] = [chance.choice(HUGE_SIZES)]
        case _:
            shape[at : at + 1] = [chance.choice(HUGE_SIZES)]
            shape[other : other + (other != at)] = [0]
    return reshaped(tensor, shape)


def _other_value(chance, value):
    """Mostly of the same type, since any other is refused at the door."""
    if chance.random() < 0.15:
        return _anything(chance)
    if isinstance(value, Made):
        return _other_tensor(chance, value)
    if isinstance(value, bool):
        return not value
    if isinstance(value, (int, float)):
        return chance.choice(INTEGERS if isinstance(value, int) else REALS)
    if isinstance(value, (list, tuple)) and value:
        alike = type(value)([_other_value(chance, value[0])] * len(value))
        others = value[1:], value[:0], value + value[:1], value * 40, alike, alike
        return chance.choice((*others, Source(f"shrinking({len(value)})")))
    return _anything(chance)


def _change_one_part(chance, call):
    chosen, places = chance.randrange(len(parts_of(call)) or 1), itertools.count()
    return mapped(call, lambda part: _other_value(chance, part) if next(places) == chosen else part)


def _add_an_option(chance, call):
    """Gives a parameter that the call leaves to its default."""
    if isinstance(call.function, Call) and chance.random() < 0.8:
        return replace(call, function=_add_an_option(chance, call.function))
    method = "forward" if isinstance(call.function, Call) else None
    parameters = list(parameters_of(call.path, method).values())[len(call.arguments) :]
    options = {each.name: each.default for each in parameters if each.default is not each.empty}
    if not options:
        return _change_one_part(chance, call)
    name = chance.choice(sorted(options))
    default = options[name] if isinstance(options[name], (int, float, tuple)) else None
    return replace(call, keywords={**call.keywords, name: _other_value(chance, default)})


def _change_sizes_together(chance, call):
    """Replaces sizes wherever they occur, so that the arguments still agree with each other."""
    tensors = [part for part in parts_of(call) if isinstance(part, Made)]
    sizes = sorted({size for tensor in tensors for size in tensor.shape})
    huge = chance.choice(HUGE_SIZES)
    news = chance.choice(([0], [0], [1], [0, 0], [0, 1], [33], [130], [huge], *[[0, huge]] * 5))
    other = dict(zip(chance.sample(sizes, len(sizes)), news))
    changes_integers = chance.random() < 0.5

    def change(part):
        if isinstance(part, Made):
            return reshaped(part, [other.get(size, size) for size in part.shape])
        return other.get(part, part) if changes_integers and type(part) is int else part

    return mapped(call, change)


def _change_tensors_together(chance, call):
    fields = chance.choice(
        (
            *[{"dtype": chance.choice(DTYPES)}] * 2,
            {"layout": chance.choice(LAYOUTS)},
            {"values": chance.choice(REALS)},
            {"grad": False},
            {"shape": ()},
        )
    )
    return mapped(
        call,
        lambda part: replace(part, **fields) if getattr(part, "dtype", "") == "float32" else part,
    )


def _write_into_a_tensor(chance, call):
    """With `out=`, which refuses tensors that require grad."""
    call = mapped(call, lambda part: replace(part, grad=False) if isinstance(part, Made) else part)
    return replace(
        call, keywords={**call.keywords, "out": replace(_any_tensor(chance), grad=False)}
    )


CHANGES = (
    *[_change_one_part] * 16,
    *[_add_an_option] * 6,
    *[_change_sizes_together] * 6,
    *[_change_tensors_together] * 3,
    _write_into_a_tensor,
)
