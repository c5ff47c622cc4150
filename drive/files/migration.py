"""Bringing what an earlier release stored up to the current version of its format.

Each format has a `MIGRATIONS` table beside its reader. Entry `n` turns version `n` into `n + 1`,
so adding an entry is all that makes a new version.
"""

from collections.abc import Callable, Mapping
from typing import Any

from drive.errors import DriveError, FormatError

Migrations = Mapping[int, Callable[[Any], Any]]


def latest_version(migrations: Migrations) -> int:
    return len(migrations) + 1


def migrate(
    stored: Any,
    version: object,
    migrations: Migrations,
    name: str,
    error: type[DriveError] = FormatError,
) -> Any:
    """`stored` in the latest version. `name` is the file's, for the message."""
    latest = latest_version(migrations)
    if type(version) is not int or not 1 <= version <= latest:
        advice = ": upgrade drive" if type(version) is int and version > latest else ""
        raise error(f"{name}: has version {version!r}; this release reads up to {latest}{advice}")
    for each in range(version, latest):
        stored = migrations[each](stored)
    return stored
