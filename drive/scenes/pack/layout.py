"""The layout of a pack on disk, and the writing of it. docs/pack.md describes every field."""

from __future__ import annotations

import struct
import zlib
from collections.abc import Sequence
from typing import BinaryIO, NamedTuple

import numpy as np

from drive._core import log_frames
from drive.storage import old_packs

MAGIC = b"DRIVEPAK"
VERSION = 3
ALIGNMENT = 64
HEADER_FIELDS = struct.Struct("<8sIIQQQI16x")  # followed by their own CRC
HEADER_BYTES = HEADER_FIELDS.size + 4
ENTRY = np.dtype(
    [
        ("offset", "<u8"),
        ("map_size", "<u4"),
        ("map_crc", "<u4"),
        ("scene_size", "<u4"),
        ("scene_crc", "<u4"),
        ("digest", "<u8"),
        ("log_frames", "<i8"),
    ]
)
ENTRY_BY_VERSION = {**old_packs.ENTRY_BY_VERSION, VERSION: ENTRY}


class Header(NamedTuple):
    magic: bytes
    version: int
    map_version: int
    scenes: int
    table_offset: int
    file_size: int
    table_crc: int


class Packed(NamedTuple):
    """One scene, ready to be stored."""

    id: str
    map: bytes
    scene: bytes
    digest: int  # of the scene's content


class Entry(NamedTuple):
    """Where a scene is stored: its map at `offset`, and its scene section right after that."""

    id: str
    offset: int
    map_size: int
    map_crc: int
    scene_size: int
    scene_crc: int
    digest: int
    log_frames: int

    @property
    def end(self) -> int:
        return self.offset + self.map_size + self.scene_size


def begin_pack(file: BinaryIO) -> None:
    """The header stays blank until the end, so an unfinished file never passes for a pack."""
    file.write(bytes(HEADER_BYTES))


def append_scene(file: BinaryIO, packed: Packed) -> Entry:
    offset = _align(file)
    file.write(packed.map)
    file.write(packed.scene)
    return entry_for(packed, offset)


def entry_for(packed: Packed, offset: int) -> Entry:
    map, scene = packed.map, packed.scene
    parts = len(map), zlib.crc32(map), len(scene), zlib.crc32(scene)
    return Entry(packed.id, offset, *parts, packed.digest, log_frames(memoryview(map)))


def finish_pack(file: BinaryIO, entries: Sequence[Entry], map_version: int) -> None:
    offset = _align(file)
    table = np.array([entry[1:] for entry in entries], ENTRY).tobytes()
    table += "".join(f"{entry.id}\n" for entry in entries).encode()
    file.write(table)
    size = offset + len(table)
    header = Header(MAGIC, VERSION, map_version, len(entries), offset, size, zlib.crc32(table))
    fields = HEADER_FIELDS.pack(*header)
    file.seek(0)
    file.write(fields + zlib.crc32(fields).to_bytes(4, "little"))


def _align(file: BinaryIO) -> int:
    file.write(bytes(-file.tell() % ALIGNMENT))
    return file.tell()
