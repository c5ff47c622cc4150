"""Saved rollouts: an uncompressed NumPy `.npz`, filled step by step where it will stay."""

import io
import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from drive.errors import FormatError
from drive.files import reserve, user_path
from drive.files.migration import Migrations, latest_version, migrate

Arrays = dict[str, NDArray[Any]]

_ROOM_FOR_THE_END = 1 << 16  # bytes, for the small arrays and the archive's directory


def _add_unknown_agents(arrays: Arrays) -> Arrays:
    """Version 1 did not say who was in a row, or where."""
    shape = arrays["masks"].shape
    ids = {name: np.full(shape, -1, np.int32) for name in ("scene", "world", "id")}
    poses = {name: np.full(shape, np.nan) for name in ("x", "y", "z", "heading", "speed")}
    return arrays | ids | poses | {"scene_ids": np.array([], str)}


# Each takes the file's arrays, and returns them as the next version has them.
MIGRATIONS: Migrations = {1: _add_unknown_agents}
VERSION = latest_version(MIGRATIONS)


def read_rollout(path: str | os.PathLike[str]) -> Arrays:
    """The arrays that `drive rollout --out` saved, in the current version whatever the file's."""
    try:
        with np.load(user_path(path)) as archive:
            arrays = dict(archive)
        version, _ = arrays["version"].item(), arrays["masks"]
    except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile):
        raise FormatError(f"{path}: is damaged, or no rollout of drive rollout") from None
    return dict(migrate(arrays, version, MIGRATIONS, str(path)), version=np.array(VERSION))


class RolloutWriter:
    """Claims the space for `steps` entries like `example` at once, and holds none in memory.

    `zipfile` writes one member after the other, but here all grow together. So each gets its
    place in advance, and `zipfile` supplies only the headers and the directory.
    """

    def __init__(self, file: BinaryIO, steps: int, example: Mapping[str, NDArray[Any]]) -> None:
        self._file, self._end = file, 0
        self._columns: dict[str, _Column] = {}
        for name, array in example.items():
            self._columns[name] = _Column(name, array, steps, self._end)
            self._end = self._columns[name].end
        reserve(file, self._end + _ROOM_FOR_THE_END)
        for column in self._columns.values():
            column.append(file, column.npy_header)

    def append(self, arrays: Mapping[str, NDArray[Any]]) -> None:
        """Add the next entry to each of these columns."""
        for name, array in arrays.items():
            self._columns[name].append(self._file, array.tobytes())

    def finish(self, **others: Any) -> None:
        """Once every column is full. `others` are small arrays to store as they are."""
        for column in self._columns.values():
            assert column.position == column.end
            self._file.seek(column.info.header_offset)
            self._file.write(column.info.FileHeader(zip64=True))
        self._file.seek(self._end)
        with zipfile.ZipFile(self._file, "w") as archive:
            archive.filelist += [column.info for column in self._columns.values()]
            for name, value in {"version": VERSION, **others}.items():
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                    np.save(member, np.array(value))
        self._file.truncate()


class _Column:
    """A member of the archive that starts at byte `offset`: an array `[steps, *entry.shape]`."""

    def __init__(self, name: str, entry: NDArray[Any], steps: int, offset: int) -> None:
        header = io.BytesIO()
        about = np.lib.format.header_data_from_array_1_0(entry) | {"shape": (steps, *entry.shape)}
        np.lib.format.write_array_header_1_0(header, about)
        self.npy_header = header.getvalue()
        self.info = zipfile.ZipInfo(f"{name}.npy")
        self.info.header_offset, self.info.CRC = offset, 0
        self.info.file_size = self.info.compress_size = header.tell() + steps * entry.nbytes
        self.position = offset + len(self.info.FileHeader(zip64=True))
        self.end = self.position + self.info.file_size

    def append(self, file: BinaryIO, data: bytes) -> None:
        file.seek(self.position)
        self.position += file.write(data)
        self.info.CRC = zlib.crc32(data, self.info.CRC)
