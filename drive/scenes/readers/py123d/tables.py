"""Arrow files as py123d writes them: their columns as arrays, and their MessagePack metadata."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from drive.errors import SceneError, require
from drive.files.mapping import map_file
from drive.scenes import limits
from drive.scenes.check import check_count
from drive.scenes.readers.compression import is_compressed
from drive.scenes.readers.reading import read_bytes, revision
from drive.scenes.scene import Floats

T = TypeVar("T")

MAGIC = b"ARROW1"
_FRAME_MAGICS = (0xFD2FB528, 0x184D2204)  # those of Zstandard and LZ4
_NO_LENGTH = 2**40  # A number from here on is data, such as a float, and no buffer's length.
_KEPT_TABLES = 8  # A log's files and a few cities' maps stay open from one window to the next.


def needed(module: str) -> Any:
    return require(module, "py123d", "Reading py123d")


def find_file(folder: Path, stem: str) -> Path | None:
    files = (folder / f"{stem}.arrow{ending}" for ending in ("", ".gz", ".xz"))
    return next((file for file in files if file.is_file()), None)


@contextmanager
def opened(path: Path) -> Iterator[Table]:
    """A file's table. What goes wrong inside is blamed on this file, since a log has several."""
    arrow = needed("pyarrow")
    try:
        yield _open_table(path.absolute(), revision(path))
    except SceneError as error:
        raise SceneError(f"{path}: {error}") from None
    except (arrow.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, OSError) and error.filename:
            raise
        reason = " ".join(str(error).split()).partition(". ")[0]
        raise SceneError(f"{path}: the Arrow table is cut or damaged: {reason:.200}") from None


def decode(content: bytes, schema: type[T], what: str) -> T:
    try:
        return msgspec.msgpack.decode(content, type=schema, strict=False)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise SceneError(f"{what} is damaged, or not py123d's: {error}") from None


class Table:
    """Columns are named without the prefix that their file gives them, and read by rows."""

    def __init__(self, path: Path) -> None:
        arrow = needed("pyarrow")
        content = _content(path)
        file = arrow.ipc.open_file(arrow.py_buffer(content))
        check_count(_packed_bytes(content), limits.MAX_FILE_BYTES, "unpacked bytes")
        batches, rows, size = [], 0, 0
        for index in range(file.num_record_batches):
            batches.append(batch := file.get_batch(index))
            rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
            check_count(rows, limits.MAX_RECORDS, "rows")
            check_count(size, limits.MAX_ARROW_BYTES, "bytes")
            batch.validate(full=True)
        table = arrow.Table.from_batches(batches, file.schema)
        names = (name.rpartition(".")[2] for name in table.column_names)
        self._columns = dict(zip(names, table.columns, strict=True))
        self._metadata = (file.schema.metadata or {}).get(b"metadata", b"")
        self.rows: int = table.num_rows

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def metadata(self, schema: type[T]) -> T:
        return decode(self._metadata, schema, "the metadata")

    def column(self, name: str, rows: NDArray[np.int64] | None = None) -> Column:
        if name not in self:
            raise SceneError(f"there is no column {name}")
        chunks = self._columns[name]
        if rows is None:
            return Column(name, chunks.combine_chunks())
        first, last = (int(rows.min()), int(rows.max())) if len(rows) else (0, -1)
        if last >= self.rows:
            raise SceneError(f"the log refers to row {last:,}, but there are only {self.rows:,}")
        # `take` joins all chunks first, so it is given only those that it needs.
        return Column(name, chunks[first : last + 1].take(rows - first).combine_chunks())


class Column:
    def __init__(self, name: str, array: Any) -> None:
        self._name, self._array = name, array

    def integers(self, missing: int | None = None) -> NDArray[np.int64]:
        array = self._array.cast("int64")
        array = array if missing is None else array.fill_null(missing)
        return np.array(self._full(array), np.int64)

    def texts(self) -> tuple[NDArray[np.int64], list[str]]:
        """A code for each entry, and the texts of the codes in order of appearance."""
        coded = self._full(self._array.cast("string")).dictionary_encode()
        return np.array(coded.indices, np.int64), coded.dictionary.to_pylist()

    def blobs(self) -> list[bytes]:
        return list(self._full(self._array.cast("large_binary")).to_pylist())

    def vectors(self, size: int) -> Floats:
        """[entries, size], with NaN for an empty entry."""
        given = np.array(self._array.is_valid(), bool)
        values, counts = self.flattened(size * limits.MAX_OBJECT_STEPS)
        if (counts[given] != size).any():
            raise SceneError(f"the entries of {self._name} must hold {size} numbers each")
        vectors = np.full((len(given), size), np.nan)
        vectors[given] = np.array(values._array.cast("float64")).reshape(-1, size)
        return vectors

    def flattened(self, limit: int = limits.MAX_OBJECT_STEPS) -> tuple[Column, NDArray[np.int64]]:
        """Of a column of lists: all their entries, and how many each has."""
        compute = needed("pyarrow.compute")
        counts = np.array(compute.list_value_length(self._array).fill_null(0), np.int64)
        check_count(int(counts.sum()), limit, f"entries of {self._name}")
        return Column(self._name, compute.list_flatten(self._array)), counts

    def _full(self, array: Any) -> Any:
        if array.null_count:
            raise SceneError(f"the column {self._name} has empty cells")
        return array


@lru_cache(maxsize=_KEPT_TABLES)
def _open_table(path: Path, revision: object) -> Table:
    return Table(path)


def _content(path: Path) -> bytes | memoryview:
    size = path.stat().st_size
    if not size or is_compressed(path):
        return read_bytes(path)
    check_count(size, limits.MAX_ARROW_BYTES, "bytes")
    with path.open("rb") as file:
        return map_file(file)


def _packed_bytes(content: bytes | memoryview) -> int:
    """What the file's compressed buffers unpack to, which pyarrow would allocate unasked.

    Each begins at a multiple of 8 bytes with that length, followed by its codec's magic number.
    """
    words = np.frombuffer(content, [("low", "<u4"), ("high", "<u4")], len(content) // 8)
    starts = (words["low"][1:] == _FRAME_MAGICS[0]) | (words["low"][1:] == _FRAME_MAGICS[1])
    lengths = words[:-1][starts].view("<u8")
    return int(lengths[lengths < _NO_LENGTH].sum())
