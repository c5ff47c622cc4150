"""Settings that are tables, as an env hands them out."""

from collections.abc import Mapping
from typing import Any, NoReturn

from drive.errors import ConfigError


class ReadOnlyError(ConfigError, TypeError):
    """A table was edited in place, where the edit could not have acted."""


class ReadOnlyTable(dict[Any, Any]):
    """A dict that refuses edits. Its copies are plain dicts."""

    def __init__(self, setting: str, table: Mapping[Any, Any]) -> None:
        super().__init__(table)
        self._setting = setting

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise ReadOnlyError(
            f"{self._setting} cannot be edited in place: assign a whole table, as in "
            f"env.{self._setting} = env.{self._setting} | {{key: value}}"
        )

    __setitem__ = __delitem__ = clear = pop = popitem = setdefault = update = _refuse

    def __ior__(self, other: Any) -> dict[Any, Any]:  # type: ignore[override, misc]
        """`env.table |= more` assigns the result, so it acts."""
        return self | dict(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)
