"""How a group of settings is declared, checked and read from text.

A group is a frozen dataclass whose fields come from `setting`. Keywords, TOML tables, flags and
the tables in the docs all derive from those fields.
"""

import dataclasses
import difflib
import functools
import math
import tomllib
import types
import typing
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import msgspec
import numpy as np

from drive.errors import ConfigError

_NUMBER = int | float
_NOUNS = {int: "a whole number", float: "a number", bool: "true or false", str: "text"}


def setting(
    default: Any,
    doc: str,
    low: float | None = None,
    high: float | None = None,
    *,
    live: bool = False,
    unset: str = "",
    convert: Callable[[str, Any], Any] | None = None,
) -> Any:
    """Declare a setting. A `live` one may change between steps. `unset` says what None means.

    Its annotation gives the type, unless `convert(name, value)` checks the value instead.
    """
    limits = {"low": low, "high": high, "live": live}
    metadata = {"doc": doc, "unset": unset, "convert": convert, **limits}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def nearest_name(name: str, known: Iterable[str]) -> str | None:
    """One that `name` misspells, or else the shortest that has all its words."""
    known = list(known)
    if spelt := difflib.get_close_matches(name, known, n=1, cutoff=0.66):
        return spelt[0]
    words = set(name.split("_"))
    longer = (each for each in known if words <= set(each.split("_")))
    return min(longer, key=len, default=None)


def unknown(kind: str, name: object, known: Iterable[str]) -> ConfigError:
    """The error for a name that is not among `known`, with the nearest one that is."""
    nearest = nearest_name(str(name), known)
    hint = f"; did you mean {nearest!r}?" if nearest else ""
    return ConfigError(f"unknown {kind} {name!r}{hint}")


def check_number(
    name: str, value: Any, kind: type, low: float | None = None, high: float | None = None
) -> Any:
    """`value` as a plain int or float (`kind`), if it is one and lies in the range."""
    number = _check_type(name, value, kind)
    if not -math.inf < number < math.inf:
        raise ConfigError(f"{name} must be finite, not {value}")
    if low is not None and number < low:
        raise ConfigError(f"{name} must be at least {low}, not {value}")
    if high is not None and number > high:
        raise ConfigError(f"{name} must be at most {high}, not {value}")
    return kind(value)


@dataclasses.dataclass(frozen=True)
class Settings:
    """Base of every group. Values are checked on construction."""

    def __post_init__(self) -> None:
        for name in self.fields():
            object.__setattr__(self, name, self.check_value(name, getattr(self, name)))

    @classmethod
    def check_value(cls, name: str, value: Any) -> Any:
        """`value` as the setting holds it."""
        return _check(cls.field(name), value)

    @classmethod
    @functools.cache
    def fields(cls) -> dict[str, dataclasses.Field[Any]]:
        return {field.name: field for field in dataclasses.fields(cls)}

    @classmethod
    def field(cls, name: str) -> dataclasses.Field[Any]:
        if name not in cls.fields():
            raise unknown("setting", name, cls.fields())
        return cls.fields()[name]

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        for name in values:
            cls.field(name)
        return cls(**values)

    @classmethod
    def check_each(cls, values: Mapping[str, Any]) -> None:
        """Check a part of the settings. Whether they go together shows only once all are known."""
        for name, value in values.items():
            cls.check_value(name, value)

    @classmethod
    def parse(cls, name: str, text: str) -> Any:
        """A flag's text as a value for the setting. Text that is no such value stays text."""
        kinds = _alternatives(cls.field(name).type)
        if type(None) in kinds and text.lower() == "none":
            return None
        if str in kinds or typing.get_origin(kinds[0]) is typing.Literal:
            return text
        if bool in kinds:
            return {"true": True, "false": False, "1": True, "0": False}.get(text.lower(), text)
        for read in (int, float, lambda text: tomllib.loads(f"value = {text}")["value"]):
            try:
                value = read(text)
            except ValueError:
                continue
            whole = int in kinds and isinstance(value, float) and value.is_integer()
            return int(value) if whole else value  # so that 1e6 is a count
        return text

    def to_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.fields()}

    def replace(self, **changes: Any) -> Self:
        return self.from_mapping(vars(self) | changes)


def _alternatives(annotation: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(annotation) in (types.UnionType, typing.Union)
    return typing.get_args(annotation) if is_union else (annotation,)


def _check(field: dataclasses.Field[Any], value: Any) -> Any:
    name, kinds = field.name, _alternatives(field.type)
    if value is None and type(None) in kinds:
        return None
    if field.metadata["convert"]:
        return field.metadata["convert"](name, value)
    kind = kinds[0]
    if kind in (int, float):
        return check_number(name, value, kind, field.metadata["low"], field.metadata["high"])
    checked = _check_type(name, value, kind)
    return checked if kind is bool else str(checked)


def _check_type(name: str, value: Any, kind: Any) -> Any:
    plain = value.item() if isinstance(value, np.generic) else value
    try:
        # A whole number may be too large for a float, which the check of its range reports.
        return msgspec.convert(plain, _NUMBER if kind is float else kind)
    except msgspec.ValidationError:
        wanted = _NOUNS.get(kind) or f"one of {', '.join(map(repr, typing.get_args(kind)))}"
        raise ConfigError(f"{name} must be {wanted}, not {value!r}") from None
