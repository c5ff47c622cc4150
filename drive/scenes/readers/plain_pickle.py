"""Loading a pickle as plain data, without running anything that it names.

Each name on a fixed list is answered by a stand-in that only builds data, and any other name is
refused. The result holds dicts with text keys, lists, tuples, scalars and NumPy arrays.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive._core import expanded_bytes, run_pickle
from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import check_count

_MAX_DEPTH = 64


class ForeignPickleError(SceneError):
    """A pickle holds more than plain data."""


def load_plain(content: bytes) -> Any:
    try:
        stand_ins = _StandIns(len(content))
        value = run_pickle(content, stand_ins.find, stand_ins.build, limits.MAX_PICKLE_INSTRUCTIONS)
    except SceneError:
        raise
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise SceneError(f"the pickle is cut or damaged ({error!s:.100})") from None
    try:
        size = expanded_bytes([value], limits.MAX_FILE_BYTES, _MAX_DEPTH, {})
    except RecursionError:
        raise ForeignPickleError(
            f"the pickle contains itself, or is nested over {_MAX_DEPTH} deep"
        ) from None
    check_count(size, limits.MAX_FILE_BYTES, "bytes of unpickled data")
    return value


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


def _blank_array(kind: Any, shape: Any, code: Any) -> NDArray[Any]:
    """NumPy pickles an array as an empty one, which is then given its shape and its data."""
    if shape != (0,):
        raise SceneError("an array in the pickle claims a shape, but lacks the data")
    return np.empty(0)


def _array(data: Any, element: _Element, shape: Any, order: str, axes: Any = None) -> NDArray[Any]:
    """A view of `data`, so that no claim of a size allocates anything."""
    if len(shape) > 8 or not all(type(n) is int and 0 <= n <= limits.MAX_FILE_BYTES for n in shape):
        raise SceneError("an array in the pickle claims an impossible shape")
    if type(data) is not bytes or math.prod(shape) * element.dtype.itemsize != len(data):
        raise SceneError(f"an array in the pickle claims the shape {shape}, but lacks the data")
    array = np.ndarray(shape, element.dtype, data, order="F" if order == "F" else "C")
    return array if axes is None else array.transpose(axes)


class _StandIns:
    """All that a pickle of `size` bytes may name."""

    def __init__(self, size: int) -> None:
        self._copyable = 4 * size  # bytes; sound pickles copy each value once or twice
        numpy: dict[str, Callable[..., Any]] = {
            "multiarray._reconstruct": _blank_array,
            "multiarray.scalar": lambda kind, data: self.copied(data, kind, ()).item(),
            "numeric._frombuffer": _array,
        }
        self._by_name: dict[str, Callable[..., Any] | None] = {
            **{f"numpy.{core}.{n}": f for core in ("core", "_core") for n, f in numpy.items()},
            "numpy.dtype": _element,
            "_codecs.encode": self._encode,  # bytes, up to protocol 2
            "builtins.bytes": lambda: b"",
            "builtins.set": lambda items=(): items,
            "builtins.frozenset": lambda items=(): items,
            "copy_reg._reconstructor": lambda kind, base, items: (
                items
            ),  # subclasses, up to protocol 1
            "collections.Counter": lambda counts: counts,
            "collections.OrderedDict": lambda: {},
            "collections.defaultdict": lambda factory=None: {},
            "metadrive.scenario.scenario_description.ScenarioDescription": lambda: {},
            "metadrive.utils.math.Vector": lambda values: values,
            # These are only named, never called.
            **dict.fromkeys(["numpy.ndarray", "builtins.int", "builtins.float"]),
            **dict.fromkeys(["builtins.list", "builtins.dict", "builtins.tuple", "builtins.long"]),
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

    def build(self, target: Any, state: Any) -> None:
        """Finish an array or a dtype. Attributes of anything else are dropped."""
        if type(target) is _Element and state[1] == ">":
            target.dtype = target.dtype.newbyteorder(">")
        elif type(target) is np.ndarray:
            _, shape, element, is_fortran, data = state
            checked = self.copied(data, element, shape)
            checked_state: Any = 1, checked.shape, checked.dtype, is_fortran is True, data
            target.__setstate__(checked_state)
