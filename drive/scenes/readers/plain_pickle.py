"""Loading a pickle as plain data, without running anything that it names.

Each name on a fixed list is answered by a stand-in that only builds data, and any other name is
refused. The result holds dicts with text keys, lists, tuples, scalars and NumPy arrays.

This builds on the standard library's Python unpickler. The one in C cannot be bounded: a few
bytes make it fill gigabytes of memo, or hash nested tuples for ever.
"""

from __future__ import annotations

import io
import math
import pickle
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import check_count

_MAX_DEPTH = 64
_MAX_KEY_LENGTH = 1024
_ENTRY_BYTES = 64  # about what an entry of a list or dict takes in memory
_CONTAINERS = {dict, list, tuple, np.ndarray}
_TEXTS = {str, bytes}
# Instructions that the standard library may carry out as they are.
_HARMLESS = (
    *("PROTO", "MARK", "POP", "POP_MARK", "NONE", "NEWTRUE", "NEWFALSE", "BINFLOAT", "LONG1"),
    *("BININT", "BININT1", "BININT2", "SHORT_BINUNICODE", "BINUNICODE", "BINUNICODE8"),
    *("SHORT_BINBYTES", "BINBYTES", "BINBYTES8", "EMPTY_TUPLE", "TUPLE", "TUPLE1", "TUPLE2"),
    *("TUPLE3", "EMPTY_LIST", "APPEND", "APPENDS", "EMPTY_DICT", "MEMOIZE", "BINPUT", "BINGET"),
    *("LONG_BINGET", "GLOBAL", "STACK_GLOBAL", "REDUCE"),
)


class ForeignPickleError(SceneError):
    """A pickle holds more than plain data."""


def load_plain(content: bytes) -> Any:
    try:
        value = _Unpickler(content).load()
    except SceneError:
        raise
    except (
        pickle.UnpicklingError,
        struct.error,
        *(LookupError, TypeError, ValueError, AttributeError, OverflowError),
    ) as error:
        raise SceneError(f"the pickle is cut or damaged ({error!s:.100})") from None
    _expanded_bytes([value], {}, 0)
    return value


def _expanded_bytes(value: Any, known: dict[int, int], depth: int) -> int:
    """The size of a container if none of its parts were shared, which bounds work done on it."""
    if type(value) is np.ndarray:
        return 8 * value.size
    if id(value) not in known:
        if depth > _MAX_DEPTH:
            raise ForeignPickleError(
                f"the pickle contains itself, or is nested over {_MAX_DEPTH} deep"
            )
        size = _ENTRY_BYTES * len(value)
        for part in value.values() if type(value) is dict else value:
            if type(part) in _CONTAINERS:
                size += _expanded_bytes(part, known, depth + 1)
            elif type(part) in _TEXTS:
                size += len(part)
        check_count(size, limits.MAX_FILE_BYTES, "bytes of unpickled data")
        known[id(value)] = size
    return known[id(value)]


def _key(key: Any) -> str:
    """Keys become short text, whose hashes are cheap and cannot be made to collide."""
    if type(key) is int:
        return str(key)
    return key if type(key) is str and len(key) <= _MAX_KEY_LENGTH else f"<key {id(key)}>"


@dataclass
class _Element:
    """Stands in for a dtype, whose byte order a pickle sets after it has made it."""

    dtype: np.dtype[Any]


def _element(code: Any, align: Any = False, copy: Any = False) -> _Element:
    if not re.fullmatch(r"[biufSU][1-9]\d{0,3}", code):
        raise ForeignPickleError(
            f"the pickle holds an array of {code!r:.20}, and only numbers and text are read"
        )
    return _Element(np.dtype(code))


def _array(data: Any, element: _Element, shape: Any, order: str) -> NDArray[Any]:
    """A view of `data`, so that no claim of a size allocates anything."""
    if len(shape) > 8 or not all(type(n) is int and 0 <= n <= limits.MAX_FILE_BYTES for n in shape):
        raise SceneError("an array in the pickle claims an impossible shape")
    if type(data) is not bytes or math.prod(shape) * element.dtype.itemsize != len(data):
        raise SceneError(f"an array in the pickle claims the shape {shape}, but lacks the data")
    return np.ndarray(shape, element.dtype, data, order="F" if order == "F" else "C")


class _StandIns:
    """All that a pickle of `size` bytes may name."""

    def __init__(self, size: int) -> None:
        self._copyable = 4 * size  # bytes; sound pickles copy each value once or twice
        numpy: dict[str, Callable[..., Any]] = {
            "multiarray._reconstruct": lambda kind, shape, code: np.empty(0),
            "multiarray.scalar": lambda kind, data: self.copied(data, kind, ()).item(),
            "numeric._frombuffer": _array,
        }
        self._by_name: dict[str, Callable[..., Any] | None] = {
            **{f"numpy.{core}.{n}": f for core in ("core", "_core") for n, f in numpy.items()},
            "numpy.dtype": _element,
            "_codecs.encode": self._encode,  # bytes in protocol 2
            "builtins.bytes": lambda: b"",
            "builtins.set": lambda items=(): items,
            "collections.OrderedDict": lambda: {},
            "collections.defaultdict": lambda factory=None: {},
            "metadrive.scenario.scenario_description.ScenarioDescription": lambda: {},
            "metadrive.utils.math.Vector": lambda values: values,
            # These are only named, never called.
            **dict.fromkeys(["numpy.ndarray", "builtins.int", "builtins.float"]),
            **dict.fromkeys(["builtins.list", "builtins.dict", "builtins.long"]),
        }

    def find(self, module: str, name: str) -> Any:
        full_name = f"{'builtins' if module == '__builtin__' else module:.100}.{name:.100}"
        if full_name not in self._by_name:
            raise ForeignPickleError(
                f"the pickle names {full_name!r}, which is not plain data, so it was not loaded"
            )
        return self._by_name[full_name]

    def _allow_copy(self, size: int) -> None:
        self._copyable -= size
        if self._copyable < 0:
            raise SceneError("the pickle uses the same bytes for value after value")

    def copied(self, data: Any, element: _Element, shape: Any) -> NDArray[Any]:
        self._allow_copy(len(data))
        return _array(data, element, shape, "C")

    def _encode(self, text: str, encoding: Any) -> bytes:
        self._allow_copy(len(text))
        return text.encode("latin1")


class _Unpickler(pickle._Unpickler):
    stack: list[Any]
    memo: dict[int, Any]
    pop_mark: Callable[[], list[Any]]

    def __init__(self, content: bytes) -> None:
        file = io.BytesIO(content)
        super().__init__(file)
        self.read, self.readline = file.read, file.readline
        self.stack, self.metastack = [], list[Any]()
        self.append = self.stack.append
        self._stand_ins = _StandIns(len(content))

    def load(self) -> Any:
        read, instructions = self.read, _INSTRUCTIONS
        for _ in range(limits.MAX_PICKLE_INSTRUCTIONS):
            code = read(1)
            if code in instructions:
                instructions[code](self)
            elif code == pickle.STOP:
                return self.stack.pop()
            else:
                raise pickle.UnpicklingError(f"{code!r} is no data" if code else "it ends early")
        raise SceneError(
            f"the pickle exceeds the limit of {limits.MAX_PICKLE_INSTRUCTIONS:,} instructions"
        )

    def find_class(self, module: str, name: str) -> Any:
        return self._stand_ins.find(module, name)

    def build(self) -> None:
        """Finish an array or a dtype. Attributes of anything else are dropped."""
        state, target = self.stack.pop(), self.stack[-1]
        if type(target) is _Element and state[1] == ">":
            target.dtype = target.dtype.newbyteorder(">")
        elif type(target) is np.ndarray:
            _, shape, element, is_fortran, data = state
            checked = self._stand_ins.copied(data, element, shape)
            checked_state: Any = 1, checked.shape, checked.dtype, is_fortran is True, data
            target.__setstate__(checked_state)

    def set_items(self, items: list[Any]) -> None:
        target = self.stack[-1]
        if type(target) is not dict:
            raise pickle.UnpicklingError("items are set on what is no dict")
        target.update(zip(map(_key, items[::2]), items[1::2], strict=True))

    def long_put(self) -> None:
        index = int.from_bytes(self.read(4), "little")
        if index > len(self.memo):
            raise pickle.UnpicklingError(f"it skips to entry {index:,} of its memo")
        self.memo[index] = self.stack[-1]


def _standard(name: str) -> Callable[[_Unpickler], Any]:
    return pickle._Unpickler.dispatch[getattr(pickle, name)[0]]  # type: ignore[return-value]


_INSTRUCTIONS: dict[bytes, Callable[[_Unpickler], Any]] = {
    **{getattr(pickle, name): _standard(name) for name in _HARMLESS},
    pickle.FRAME: lambda self: self.read(8),  # only a hint for buffering
    pickle.BUILD: _Unpickler.build,
    pickle.LONG_BINPUT: _Unpickler.long_put,
    pickle.SETITEM: lambda self: self.set_items([self.stack.pop(-2), self.stack.pop()]),
    pickle.SETITEMS: lambda self: self.set_items(self.pop_mark()),
    pickle.NEWOBJ: _standard("REDUCE"),  # the stand-ins are functions
    pickle.BYTEARRAY8: _standard("BINBYTES8"),  # which reads before it allocates
    # Sets become lists, so that nothing is hashed.
    pickle.EMPTY_SET: _standard("EMPTY_LIST"),
    pickle.ADDITEMS: _standard("APPENDS"),
    pickle.FROZENSET: _standard("LIST"),
}
