"""Telling from a file's content which format it has, or what else it is."""

from __future__ import annotations

import re
import zlib
from enum import Enum
from pathlib import Path

from msgspec import Raw

from drive.errors import SceneError
from drive.scenes.pack.layout import MAGIC as PACK_MAGIC
from drive.scenes.readers.pufferdrive import looks_like_map
from drive.scenes.readers.reading import GZIP_MAGIC, decode_json, read_bytes, to_utf8
from drive.scenes.readers.tfrecord import describe_payload, has_record_header

_HEAD_BYTES = 16384


class Format(Enum):
    WAYMO_JSON = "Waymo JSON"
    TFRECORD = "Waymo TFRecord"
    PUFFERDRIVE = "PufferDrive map"
    ARGOVERSE = "Argoverse 2"
    OPENDRIVE = "OpenDRIVE"
    PACK = "pack"


# A file that nothing identifies, but has one of these names, is a damaged scene and not a stray.
_NAMES = {
    Format.WAYMO_JSON: r".*\.json(\.gz)?",
    Format.TFRECORD: r".*\.tfrecords?(-\d+-of-\d+)?",
    Format.PUFFERDRIVE: r"map_.*\.bin",
    Format.ARGOVERSE: r"scenario_.*\.parquet",
    Format.OPENDRIVE: r".*\.xodr",
    Format.PACK: r".*\.pack",
}
_OTHER_MAGICS = {
    b"\x89PNG": "a PNG picture",
    b"\xff\xd8\xff": "a JPEG picture",
    b"%PDF": "a PDF document",
    b"PK\x03\x04": "a zip archive or a PyTorch checkpoint",
    b"\x93NUMPY": "a NumPy array",
    b"PACK\0\0\0": "a Git pack",
}
_SCENE_JSON = re.compile(rb'"(goalPosition|tl_states|map_element_id)"\s*:')
_LOGGED_OBJECT = re.compile(rb'"objects"\s*:\s*\[\s*\{[^{}\[]*"position"\s*:\s*\[\s*\{\s*"x"')


def identify(path: Path) -> Format | str:
    """The format of a scene file, even a damaged one, or a description of any other file."""
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    by_name = format_by_name(path)
    if head.startswith(PACK_MAGIC):
        return Format.PACK
    if has_record_header(head):  # before gzip: a record's length can begin like gzip's magic
        return describe_payload(head[12:]) or Format.TFRECORD
    if head.startswith(b"PAR1"):
        return _identify_parquet(path) or by_name or "a Parquet table of something else"
    if head.startswith(GZIP_MAGIC):
        try:
            head = zlib.decompressobj(wbits=31).decompress(head, _HEAD_BYTES)
        except zlib.error:
            return by_name or "a damaged gzip file"
        if has_record_header(head) or b"<OpenDRIVE" in head:
            raise SceneError("only JSON and PufferDrive maps are read gzipped: unpack this file")
    for magic, description in _OTHER_MAGICS.items():
        if head.startswith(magic):
            return description
    if looks_like_map(head):
        return Format.PUFFERDRIVE
    if head.startswith(b"version https://git-lfs") and by_name:
        raise SceneError("is a Git LFS pointer, not the data: run git lfs pull")

    text = to_utf8(head).lstrip()
    if text.startswith(b"<"):
        return Format.OPENDRIVE if b"<OpenDRIVE" in text else by_name or "an XML or HTML document"
    if text.startswith(b"{") and (found := _identify_json(path, text)):
        return found
    if text.startswith(b"[") and (by_name is not Format.WAYMO_JSON or _parses(path)):
        return "a JSON list or a text file"
    return by_name or _describe_other(head)


def format_by_name(path: Path) -> Format | None:
    name = path.name.lower()
    return next((kind for kind, pattern in _NAMES.items() if re.fullmatch(pattern, name)), None)


def _identify_json(path: Path, head: bytes) -> Format | str | None:
    if _LOGGED_OBJECT.search(head) or (
        _SCENE_JSON.search(head) and re.search(rb'"(objects|roads)"\s*:\s*\[\s*\{', head)
    ):
        return Format.WAYMO_JSON
    try:  # keys come in any order, so the head may not tell
        keys = decode_json(read_bytes(path), dict[str, Raw]).keys()
    except SceneError:
        return None
    if len(keys & {"objects", "roads", "tl_states"}) >= 2:
        return Format.WAYMO_JSON
    if {"lane_segments", "drivable_areas"} <= keys:
        return "the map of an Argoverse 2 scenario (give its folder or its .parquet file)"
    return "a JSON file without 'objects' and 'roads'"


def _parses(path: Path) -> bool:
    try:
        decode_json(read_bytes(path), Raw)
    except SceneError:
        return False
    return True


def _identify_parquet(path: Path) -> Format | None:
    """Column names stand as plain text in the footer, so this needs no Parquet library."""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 4 * _HEAD_BYTES))
        footer = file.read()
    return Format.ARGOVERSE if b"track_id" in footer and b"position_x" in footer else None


def _describe_other(head: bytes) -> str:
    if not head:
        return "an empty file"
    if re.match(rb"\n[\x80-\xff]{0,4}[\0-\x7f]\n[\x01-\x20][0-9a-f]+\x12", head):
        return "a Waymo sim-agents submission (rollouts without a map)"
    return "a binary file of no known format" if b"\0" in head else "a text file"
