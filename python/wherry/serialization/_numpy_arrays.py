"""NumPy's pickles. NumPy trusts them even with pointers, so it is shown only checked parts."""

from __future__ import annotations

import math
import sys
from typing import Any

from wherry._interchange import is_array
from wherry.serialization._nodes import PLAIN_KINDS
from wherry.serialization._repetition import brief

# It is only ever an argument, and the class could be called to lay objects over any bytes.
_ARRAY_CLASS = object()


def _plain(dtype: Any) -> Any:
    import numpy

    if not isinstance(dtype, numpy.dtype) or dtype.kind not in PLAIN_KINDS or dtype.names:
        raise RuntimeError(f"it holds NumPy data of dtype {dtype}, which needs weights_only=False")
    return dtype


def _make_dtype(code: str, align: object = False, copy: object = True) -> Any:
    import numpy

    return _plain(numpy.dtype(str.__str__(code), copy=True))


def _make_empty_array(kind: object, shape: object, code: object) -> Any:
    import numpy

    return numpy.empty(0, numpy.int8)


def _as_bytes(data: Any) -> bytes:
    """Python 2 wrote bytes as strings."""
    return data.encode("latin1") if isinstance(data, str) else bytes(memoryview(data))


def _make_array(data: Any, dtype: Any, shape: tuple[int, ...], order: str = "C") -> Any:
    import numpy

    flat = numpy.frombuffer(_as_bytes(data), _plain(dtype))
    return flat.reshape(shape, order="F" if order == "F" else "C").copy(order="K")


def _make_scalar(dtype: Any, data: Any) -> Any:
    return _make_array(data, dtype, ())[()] if _plain(dtype).itemsize else dtype.type()


def _set_dtype_state(dtype: Any, state: tuple[Any, ...]) -> None:
    import numpy

    wanted = dtype
    if dtype.kind in "Mm":
        unit, count = state[8][1][:2]
        wanted = numpy.dtype(f"{dtype.kind}8[{count:d}{_as_bytes(unit).decode()}]")
    dtype.__setstate__(wanted.newbyteorder(state[1]).__reduce__()[2])


def _set_array_state(array: Any, state: tuple[Any, ...]) -> None:
    shape, dtype, is_fortran, data = state[-4:]
    data = data if type(data) is bytes else _as_bytes(data)
    if not (isinstance(shape, tuple) and all(isinstance(size, int) for size in shape)):
        raise RuntimeError("an array has no valid shape")
    if array.size or math.prod(shape) * _plain(dtype).itemsize != len(data):
        raise RuntimeError(f"an array of shape {shape} and dtype {dtype} has {len(data)} bytes")
    array.__setstate__((1, shape, dtype, bool(is_fortran), data))


def set_state(target: Any, state: Any) -> bool:
    """Give a new array or dtype its pickled state. False if the target is neither."""
    numpy = sys.modules.get("numpy")
    if numpy is None or not isinstance(target, numpy.ndarray | numpy.dtype):
        return False
    (_set_array_state if is_array(target) else _set_dtype_state)(target, brief(state))
    return True


GLOBALS: dict[str, Any] = {
    "numpy.dtype": _make_dtype,
    "numpy.ndarray": _ARRAY_CLASS,
    **{
        f"numpy.{core}.{name}": function
        for core in ("core", "_core")
        for name, function in {
            "multiarray._reconstruct": _make_empty_array,
            "multiarray.scalar": _make_scalar,
            "numeric._frombuffer": _make_array,
        }.items()
    },
}
