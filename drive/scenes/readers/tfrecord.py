"""TFRecord framing: a run of length, checksum, payload, checksum."""

from __future__ import annotations

import atexit
import os
import struct
from collections.abc import Iterator
from io import BufferedIOBase
from itertools import count
from pathlib import Path

from drive.errors import SceneError, require
from drive.scenes import limits
from drive.scenes.check import check_count
from drive.scenes.readers.compression import is_compressed, open_unpacked, unpacking
from drive.scenes.readers.reading import revision
from drive.scenes.readers.record_header import HEADER, has_record_header, masked

_FOOTER = struct.Struct("<I")

# A compressed file can only be unpacked from its start. Its stream is left open after a record,
# so that a process that reads records in order unpacks the file once, not once for each.
_left_open: dict[object, BufferedIOBase] = {}


def record_offsets(path: Path) -> Iterator[int]:
    """Where each record begins in the unpacked file."""
    offset = 0
    with unpacking(), open_unpacked(path) as file:
        for records in count(1):
            header = file.read(HEADER.size)
            if not header:
                break
            check_count(records, limits.MAX_RECORDS, "records")
            length = _length(header, offset)
            end = offset + HEADER.size + length + _FOOTER.size
            file.seek(end - 1)
            if not file.read(1):
                raise SceneError(
                    f"the file is cut: it ends within the {length:,} bytes "
                    f"of the record at byte {offset:,}"
                )
            yield offset
            offset = end
    if not offset:
        raise SceneError("the file is empty")


def read_record(path: Path, offset: int) -> bytes:
    crc32c = require("google_crc32c", "waymo", "Reading TFRecords")
    key = os.getpid(), revision(path)  # a forked process must not move its parent's file position
    file = _left_open.pop(key, None) or open_unpacked(path)
    _close_left_open()
    try:
        with unpacking():
            file.seek(offset)
            payload = file.read(_length(file.read(HEADER.size), offset))
            footer = file.read(_FOOTER.size)
    except BaseException:
        file.close()
        raise
    if is_compressed(path):
        _left_open[key] = file
    else:
        file.close()
    if footer != _FOOTER.pack(masked(crc32c.value(payload))):
        raise SceneError(f"the record at byte {offset:,} is damaged: its CRC does not match")
    return payload


@atexit.register
def _close_left_open() -> None:
    for key in list(_left_open):
        if file := _left_open.pop(key, None):  # unless another thread took it
            file.close()


def _length(header: bytes, offset: int) -> int:
    if len(header) < HEADER.size:
        raise SceneError(f"the file is cut in the header of the record at byte {offset:,}")
    if not has_record_header(header):
        raise SceneError(f"the record at byte {offset:,} is damaged: its length fails the CRC")
    length: int = HEADER.unpack(header)[0]
    check_count(length, limits.MAX_RECORD_BYTES, "bytes in a record")
    return length
