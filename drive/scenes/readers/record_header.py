"""The header of a TFRecord's record: a length and its checksum."""

from __future__ import annotations

import struct

HEADER = struct.Struct("<QI")


def has_record_header(head: bytes) -> bool:
    """Whether the bytes begin with a length and its checksum."""
    if len(head) < HEADER.size:
        return False
    return bool(HEADER.unpack_from(head)[1] == masked(_short_crc(head[:8])))


def masked(crc: int) -> int:
    """A CRC as TFRecords store it."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def _short_crc(data: bytes) -> int:
    """CRC-32C, bit by bit. Every file's head is tested, which must work without the extra."""
    crc = 0xFFFFFFFF
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x82F63B78 if crc & 1 else 0)
    return crc ^ 0xFFFFFFFF
