"""What the readers share: bounded file access, JSON decoding and the conventions for logs."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import check_count
from drive.scenes.paths import last_valid
from drive.scenes.readers.compression import is_compressed, open_unpacked, plain_name, unpacking
from drive.scenes.scene import PRESENT_STEP, Floats, Light, RoadKind, Tracks

T = TypeVar("T")

# Waymo's signal states, in the order of their codes.
WAYMO_LIGHTS = {
    "unknown": Light.UNKNOWN,
    "arrow_stop": Light.RED,
    "arrow_caution": Light.YELLOW,
    "arrow_go": Light.GREEN,
    "stop": Light.RED,
    "caution": Light.YELLOW,
    "go": Light.GREEN,
    "flashing_stop": Light.FLASHING_RED,
    "flashing_caution": Light.FLASHING_YELLOW,
}
# Waymo's map element codes, which are a road's `subtype`.
WAYMO_CODES: dict[RoadKind, range] = {
    "lane": range(4),
    "road_line": range(5, 14),
    "road_edge": range(14, 17),
    "stop_sign": range(17, 18),
    "crosswalk": range(18, 19),
    "speed_bump": range(19, 20),
    "driveway": range(20, 21),
}
MPH = 0.44704  # in m/s
_TYPES_NAMED = 5  # in a note
_HEAD_BYTES = 16384
_UNMEASURED_BYTES = 16 * 2**20  # a compressed file that is larger is measured before it is held
_NOT_FINITE = re.compile(r"(?<=[:,\[\s])(?:NaN|-?Infinity)(?=[\s,\]}])")


class Head(NamedTuple):
    """The beginning of a file, unpacked, from which its format is told."""

    path: Path
    data: bytes
    text: bytes  # the same without a byte order mark and leading space
    damaged: bool  # the compressed data broke off after `data`


def read_head(path: Path) -> Head:
    data, damaged = b"", False
    try:
        with unpacking(), open_unpacked(path) as stream:
            while len(data) < _HEAD_BYTES and (piece := stream.read1(_HEAD_BYTES - len(data))):
                data += piece
    except SceneError:
        damaged = True
    return Head(path, data, data.removeprefix(codecs.BOM_UTF8).lstrip(), damaged)


def read_bytes(path: Path) -> bytes:
    """A file's content, unpacked if it is compressed. One past the size limit is never held."""
    check_count(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
    if not is_compressed(path):
        return path.read_bytes()
    with unpacking(), open_unpacked(path) as stream:
        content = stream.read(_UNMEASURED_BYTES)
        size = stream.seek(limits.MAX_FILE_BYTES + 1)  # stops at the end
        if size > limits.MAX_FILE_BYTES:
            raise SceneError(f"unpacks to more than the limit of {limits.MAX_FILE_BYTES:,} bytes")
        if size > len(content):
            stream.seek(0)
            content = stream.read(size)
        return content


def revision(path: Path) -> tuple[int, ...]:
    """Differs between files, and changes when one is rewritten."""
    status = path.stat()
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def decode_json(content: bytes, schema: type[T]) -> T:
    """Parse and validate JSON. NaN and Infinity, which Python writes, are read as null."""
    if len(content) > limits.MAX_JSON_VALUES:
        check_count(content.count(b","), limits.MAX_JSON_VALUES, "JSON values")
    try:
        text = content.decode("utf-8-sig")
        try:
            return msgspec.json.decode(text, type=schema, strict=False)
        except msgspec.DecodeError:
            if "NaN" not in text and "Infinity" not in text:
                raise
            return msgspec.json.decode(_NOT_FINITE.sub("null", text), type=schema, strict=False)
    except UnicodeDecodeError as error:
        raise SceneError(f"byte {error.start:,} is not UTF-8: save the JSON as UTF-8") from None
    except msgspec.ValidationError as error:
        raise SceneError(f"unexpected JSON content: {error}") from None
    except (msgspec.DecodeError, RecursionError) as error:
        raise SceneError(f"cut or malformed JSON: {error}") from None


def id_from_name(path: Path) -> str:
    """The id of a scene whose file gives none: the file's name without extensions."""
    stem = Path(plain_name(path)).stem
    return "".join(letter if letter.isprintable() else "_" for letter in stem)


def number_names(names: Sequence[str]) -> NDArray[np.int64]:
    """Ids for things named by text: a number stays, and the others get the lowest that are free."""
    ids = np.array([int(n) if len(n) < 19 and n.isdecimal() else -1 for n in names], np.int64)
    unnamed = ids < 0
    ids[unnamed] = np.setdiff1d(np.arange(len(ids)), ids)[: unnamed.sum()]
    return ids


def left_out(roads_by_type: Counter[Any]) -> list[str]:
    """The note on roads of types that the simulator has no use for, if there are any."""
    types = [f"{name!r:.40}" for name, _ in roads_by_type.most_common(_TYPES_NAMED)]
    types += ["others"] * (len(roads_by_type) > _TYPES_NAMED)
    return [f"left out {roads_by_type.total():,} roads of type {', '.join(types)}"] if types else []


def named_objects(
    ego: int | None, to_predict: Sequence[int], objects: int, notes: list[str]
) -> tuple[int | None, tuple[int, ...]]:
    """The ego's index and the tracks to predict, without those that an edit has left stale."""
    present = range(objects)
    if ego is not None and ego not in present:
        if ego != -1:
            notes.append(f"left out the ego index {ego}, as there are {objects:,} objects")
        ego = None
    kept = tuple(index for index in to_predict if index in present)
    if stale := len(to_predict) - len(kept):
        notes.append(f"left out {stale:,} tracks to predict that are not among the objects")
    return ego, kept


def numbers(name: str, values: Any) -> Floats:
    """A new array of floats, from an array or from nested lists."""
    try:
        return np.array(values, np.float64, order="C")
    except (TypeError, ValueError, OverflowError):
        raise SceneError(f"{name} is no array of numbers") from None


def point_array(points: Sequence[Any]) -> Floats:
    """[n, 3] from objects with the attributes x, y and z."""
    columns = [[p.x for p in points], [p.y for p in points], [p.z for p in points]]
    return np.array(columns, np.float64).T.copy()


def logged_tracks(logs: Floats, valid: NDArray[np.bool_], **columns: Any) -> Tracks:
    """Tracks from `logs`, [6, objects, steps] of x, y, z, heading, vx and vy.

    Filler values are zeroed and headings wrapped. `columns` holds the per-object fields;
    the goal defaults to the last valid position.
    """
    x, y, z, heading, vx, vy = logs = np.where(valid, logs, 0.0)
    turned = np.isfinite(heading) & (np.abs(heading) > np.pi)
    heading[turned] = (heading[turned] + np.pi) % (2 * np.pi) - np.pi
    if "goal" not in columns:
        columns["goal"] = last_valid(logs[:3], valid)
    return Tracks(x=x, y=y, z=z, heading=heading, vx=vx, vy=vy, valid=valid, **columns)


def present_sizes(tracks: Tracks, sizes: Floats) -> dict[int, tuple[float, float, float]] | None:
    """`Scene.present_sizes` from `sizes`, [3, objects, steps] of length, width and height."""
    if tracks.steps <= PRESENT_STEP:
        return None
    now = sizes[:, :, PRESENT_STEP]
    sound = tracks.valid[:, PRESENT_STEP] & ((now > 0) & (now <= limits.MAX_SIZE)).all(axis=0)
    kept = sound & (now != [tracks.length, tracks.width, tracks.height]).any(axis=0)
    ids, boxes = tracks.source_id[kept].tolist(), map(tuple, now.T[kept].tolist())
    return dict(zip(ids, boxes, strict=True)) or None


def radians(logs: Floats, valid: ArrayLike, *, usually_degrees: bool) -> Floats:
    """The headings of `logs` in radians, for formats that do not state their unit.

    The dialect's usual unit holds unless the directions of travel clearly contradict it.
    """
    heading, vx, vy = logs[3:]
    known = np.isfinite(logs[3:]).all(axis=0) & np.asarray(valid)
    if not usually_degrees and np.abs(heading[known]).max(initial=0) <= 2 * np.pi:
        return heading
    usual, other = np.radians(heading), heading
    if not usually_degrees:
        usual, other = other, usual
    moving = known & ((np.abs(vx) > 1) | (np.abs(vy) > 1))
    if not moving.any():
        return usual
    course = np.arctan2(vy[moving], vx[moving])
    # The sine, so that a reversing car counts as aligned.
    usual_slip, other_slip = (np.abs(np.sin(h[moving] - course)).mean() for h in (usual, other))
    return other if 3 * other_slip + 0.02 < usual_slip else usual
