"""Unpickling with Wherry in PyTorch's place, and by default with only a short list of globals."""

from __future__ import annotations

import pickle
import struct
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import IO, Any

from wherry._core import Tensor
from wherry._interchange import is_array
from wherry._size import Size
from wherry.serialization import _numpy_arrays, _torch_layers, _torch_tensors
from wherry.serialization._repetition import CONTAINERS, Keys, brief
from wherry.serialization._safe_globals import added_by_name

# The opcodes that put items in a container, with how many they take. None is all since the mark.
_FILLING = {
    pickle.ADDITEMS: None,
    pickle.APPEND: 1,
    pickle.APPENDS: None,
    pickle.SETITEM: 2,
    pickle.SETITEMS: None,
}
# Those that hash items, with where on the stack these are.
_HASHING = {
    pickle.ADDITEMS: slice(None),
    pickle.DICT: slice(None, None, 2),
    pickle.FROZENSET: slice(None),
    pickle.SETITEM: slice(-2, -1),
    pickle.SETITEMS: slice(None, None, 2),
}
# Those that call, with how many items the function and its arguments take.
_CALLING = {pickle.NEWOBJ: 2, pickle.NEWOBJ_EX: 3, pickle.REDUCE: 2}
_FREEZING = (pickle.FROZENSET, pickle.TUPLE, pickle.TUPLE1, pickle.TUPLE2, pickle.TUPLE3)


class Refusal(pickle.UnpicklingError, RuntimeError):
    """A pickle asks for something that it may not have."""


def _encode(text: str, encoding: str) -> bytes:
    if encoding != "latin1":  # Any other would import a codec.
        raise Refusal(f"it calls _codecs.encode for {encoding!r}")
    return str.encode(text, "latin1")


def _make_bytearray(data: Any = b"", encoding: object = None) -> bytearray:
    return bytearray(_encode(data, "latin1") if encoding else memoryview(data))


_PYTHON_GLOBALS = {
    "_codecs.encode": _encode,
    "builtins.bytearray": _make_bytearray,
    "builtins.bytes": lambda: b"",
    "builtins.complex": complex,
    "builtins.frozenset": frozenset,
    "builtins.set": set,
    "collections.Counter": Counter,
    "collections.OrderedDict": OrderedDict,
}


def full_name(module: str, name: str) -> str:
    """Protocol 2 has Python 2's name for the built-ins."""
    return f"{'builtins' if module == '__builtin__' else module}.{name}"


# The unpickler that is written in C hides its steps, and lets a file choose the size of its memo.
class GuardedUnpickler(pickle._Unpickler):
    """Survives any bytes, as long as what `find_class` gives does."""

    stack: list[Any]
    metastack: list[list[Any]]
    read: Callable[[int], bytes]
    dispatch: Any  # type: ignore[misc]

    def __init__(self, file: IO[bytes], find_stored: Callable[[Any], Any], encoding: str) -> None:
        super().__init__(file, encoding=encoding)
        self._find_stored = find_stored
        self._keys = Keys()
        self.dispatch = _Steps(self.dispatch)
        self.dispatch[pickle.BYTEARRAY8[0]] = GuardedUnpickler._load_bytearray
        for opcode in pickle.EXT1 + pickle.EXT2 + pickle.EXT4:  # These can bypass `find_class`.
            del self.dispatch[opcode]
        self._check_before(_HASHING, GuardedUnpickler._check_keys)
        self._check_before(_CALLING, GuardedUnpickler._check_call_on_stack)
        for (opcode,) in *_FREEZING, *_CALLING:
            self.dispatch[opcode] = _measuring(self.dispatch[opcode])

    def persistent_load(self, pid: Any) -> Any:
        return self._find_stored(brief(pid))

    def _load_bytearray(self) -> None:
        """Takes memory for the bytes that are there, not for those that are claimed."""
        self.stack.append(bytearray(self.read(*struct.unpack("<Q", self.read(8)))))

    def _check_before(self, places: Mapping[bytes, Any], check: Callable[[Any, Any], None]) -> None:
        for opcode, place in places.items():
            self.dispatch[opcode[0]] = _checking(self.dispatch[opcode[0]], check, place)

    def _check_keys(self, place: slice) -> None:
        self._keys.admit(self.stack[place])

    def _check_call_on_stack(self, count: int) -> None:
        function, arguments, *keywords = self.stack[-count:]
        if not isinstance(arguments, tuple) or (keywords and not isinstance(keywords[0], dict)):
            raise RuntimeError("it is damaged: a call in its pickle has no arguments")
        self._check_call(function, (*arguments, *(keywords[0].values() if keywords else ())))

    def _instantiate(self, kind: Any, arguments: list[Any]) -> None:
        """How protocols 0 and 1 call a class."""
        self._check_call(kind, tuple(arguments))
        super()._instantiate(kind, arguments)  # type: ignore[misc]
        self._keys.measure(self.stack[-1])

    def _check_call(self, function: object, arguments: tuple[Any, ...]) -> None:
        """Raises if the function may not have these arguments."""


_Step = Callable[[Any], None]


class _Steps(dict[int, _Step]):
    def __missing__(self, opcode: int) -> _Step:
        raise RuntimeError(f"it is damaged: its pickle has the opcode {opcode}")


def _checking(plain: _Step, check: Callable[[Any, Any], None], place: object) -> _Step:
    def step(unpickler: GuardedUnpickler) -> None:
        check(unpickler, place)
        plain(unpickler)

    return step


def _measuring(plain: _Step) -> _Step:
    def step(unpickler: GuardedUnpickler) -> None:
        plain(unpickler)
        unpickler._keys.measure(unpickler.stack[-1])

    return step


def _keys_in(items: Any, are_pairs: bool) -> Iterable[object]:
    """Those of a container that is made from `items`. A tensor could claim any length."""
    if not isinstance(items, (*CONTAINERS, str, bytes)):
        raise Refusal(f"it makes a container from a {type(items).__name__}")
    if not are_pairs or isinstance(items, dict):
        return items
    keys = [pair[0] for pair in items if isinstance(pair, list | tuple) and len(pair) == 2]
    if len(keys) != len(items):
        raise Refusal("it makes an OrderedDict from what are no pairs")
    return keys


class Unpickler(GuardedUnpickler):
    """Unless the file `is_trusted`, it names only what is listed and changes only what it made."""

    def __init__(
        self,
        file: IO[bytes],
        find_stored: Callable[[Any], Any],
        encoding: str,
        is_trusted: bool,
        stand_ins: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(file, find_stored, encoding)
        self._is_trusted = is_trusted
        self._added = added_by_name()
        plain = {} if is_trusted else _PYTHON_GLOBALS | _numpy_arrays.GLOBALS
        replaced = {**_torch_tensors.GLOBALS, **(stand_ins or {})}
        self._known = plain | self._added | replaced
        self._listed = set(map(id, (plain | replaced).values()))
        self._build_plainly = self.dispatch[pickle.BUILD[0]]
        self.dispatch[pickle.BUILD[0]] = Unpickler._build
        if not is_trusted:
            self._check_before(_FILLING, Unpickler._check_container)

    def _was_added(self, value: object) -> bool:
        return any(value is added for added in self._added.values())

    def find_class(self, module: str, name: str) -> Any:
        wanted = full_name(module, name)
        if wanted in self._known:
            return self._known[wanted]
        package = module.partition(".")[0]
        if package == "torch" or (package == "wherry" and not self._is_trusted):
            found = _torch_layers.counterpart(module, name)
            if found is None:
                raise Refusal(f"it names {wanted}, which Wherry lacks")
            if self._is_trusted or self._was_added(found):
                return found
        elif self._is_trusted:
            return super().find_class(module, name)
        raise Refusal(
            f"it names {wanted}, which is not on the list of safe globals. If you trust the file, "
            "add that with wherry.serialization.add_safe_globals, or pass weights_only=False."
        )

    def _check_container(self, count: int | None) -> None:
        target = self.metastack[-1][-1] if count is None else self.stack[-1 - count]
        if isinstance(target, Tensor | bytearray) or is_array(target):
            raise Refusal(f"it sets the items of a {type(target).__name__}")

    def _check_call(self, function: object, arguments: tuple[Any, ...]) -> None:
        """What is listed gets only what writers give it, so its work follows the file's size."""
        if self._is_trusted or id(function) not in self._listed:
            return
        if function in (set, frozenset, Counter, OrderedDict, Size):
            for items in arguments:
                self._keys.admit(_keys_in(items, are_pairs=function is OrderedDict))
        elif function is Tensor and arguments:
            raise Refusal("it calls torch.Tensor with arguments, which needs weights_only=False")
        elif function in _torch_tensors.TAKING_ATTRIBUTES:
            brief(arguments[:3])
        else:
            brief(arguments)

    def _build(self) -> None:
        target, state = self.stack[-2:]
        if isinstance(target, Tensor):
            _torch_tensors.set_state(target, self.stack.pop())
            return
        if not self._is_trusted:
            if _numpy_arrays.set_state(target, state):
                self.stack.pop()
                return
            if type(target) is not OrderedDict and not self._was_added(type(target)):
                raise Refusal(f"it sets the attributes of a {type(target).__name__}")
            for attributes in state[:2] if isinstance(state, tuple) else (state,):
                self._keys.admit(attributes if isinstance(attributes, dict) else ())
        if _torch_layers.is_torch_state(target, state):
            self.stack[-1] = _torch_layers.layer_state(target, state)
        self._build_plainly(self)
