"""TFRecord framing: a run of length, checksum, payload, checksum."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from drive.errors import SceneError, require
from drive.scenes import limits
from drive.scenes.check import check_count

_HEADER = struct.Struct("<QI")
_FOOTER = struct.Struct("<I")
_VARINT = rb"[\x80-\xff]{0,4}[\0-\x7f]"
# Features, a map entry, and its key: three nested fields number 1, the last holding a name.
_EXAMPLE = re.compile(rb"\n%b\n%b\n[\x01-\x7f][\w/]" % (_VARINT, _VARINT))


def has_record_header(head: bytes) -> bool:
    """Whether the bytes begin with a length and its checksum."""
    if len(head) < _HEADER.size:
        return False
    return bool(_HEADER.unpack_from(head)[1] == _mask(_short_crc(head[:8])))


def describe_payload(payload: bytes) -> str | None:
    """What a payload is, if its beginning shows that it is no Scenario."""
    if _EXAMPLE.match(payload):
        return "a TFRecord of tf.Example messages (use Waymo's 'scenario' files, not 'tf_example')"
    return None


def record_offsets(path: Path) -> Iterator[int]:
    """Where each record begins. Only the headers are read."""
    size = path.stat().st_size
    if not size:
        raise SceneError("the file is empty")
    offset = 0
    with path.open("rb") as file:
        while offset < size:
            length = _read_length(file, offset, size)
            yield offset
            offset += _HEADER.size + length + _FOOTER.size


def read_record(path: Path, offset: int) -> bytes:
    crc32c = require("google_crc32c", "waymo", "Reading TFRecords")
    with path.open("rb") as file:
        payload = file.read(_read_length(file, offset, path.stat().st_size))
        if file.read(_FOOTER.size) != _FOOTER.pack(_mask(crc32c.value(payload))):
            raise SceneError(f"the record at byte {offset:,} is damaged: its CRC does not match")
    return payload


def _read_length(file: BinaryIO, offset: int, size: int) -> int:
    file.seek(offset)
    header = file.read(_HEADER.size)
    if len(header) < _HEADER.size:
        raise SceneError(f"the file is cut in the header of the record at byte {offset:,}")
    if not has_record_header(header):
        raise SceneError(f"the record at byte {offset:,} is damaged: its length fails the CRC")
    length: int = _HEADER.unpack(header)[0]
    if offset + _HEADER.size + length + _FOOTER.size > size:
        raise SceneError(
            f"the file is cut: the record at byte {offset:,} claims {length:,} bytes, "
            f"but the file has {size:,}"
        )
    check_count(length, limits.MAX_RECORD_BYTES, "bytes in a record")
    return length


def _mask(crc: int) -> int:
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _short_crc(data: bytes) -> int:
    """CRC-32C, bit by bit. Every file's head is tested, which must work without the extra."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF
