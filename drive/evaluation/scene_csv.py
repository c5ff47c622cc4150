"""The table of scenes as a CSV file."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from drive.files import PathLike, atomic_write

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_scenes(path: PathLike, rows: Sequence[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(rows[0])
    writer.writerows(map(_cell, row.values()) for row in rows)
    with atomic_write(path) as file:
        file.write(text.getvalue().encode(errors="backslashreplace"))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.7g}"
    # A spreadsheet would run such a name as a formula; the apostrophe makes it text.
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
