"""PufferDrive's binary maps.

The files have no magic number and no version. Each known layout is walked with bounds checks,
and the one that ends exactly at the last byte is the file's.
"""

from __future__ import annotations

import struct
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import ROAD_KINDS, check_count, check_log_size
from drive.scenes.readers.reading import (
    Head,
    id_from_name,
    left_out,
    logged_tracks,
    named_objects,
    radians,
    read_bytes,
)
from drive.scenes.scene import Floats, ObjectType, Road, Scene, Tracks

_ROAD_TYPES = dict(enumerate(ROAD_KINDS, start=4))  # they follow the object types
_TAIL_WORDS = 7  # width, length, height, goal x, y, z, expert flag
_ID_WORDS = 4
_USUAL_STEPS = 91


@dataclass(frozen=True)
class _Layout:
    name: str
    prefix: tuple[str, ...]  # the words that open each record
    names_ego: bool = False
    names_scenario: bool = False
    object_arrays: int = 8  # x, y, z, vx, vy, vz, heading, valid, and any that we skip


_PREFIX_2 = ("map", "type", "id", "count")
_LAYOUTS = (
    _Layout("early", ("type", "id", "count")),
    _Layout("1.0", ("type", "count")),
    _Layout("2.0", _PREFIX_2, names_ego=True),
    _Layout("2.x", _PREFIX_2, names_ego=True, names_scenario=True),
    _Layout("2.x", _PREFIX_2, names_ego=True, names_scenario=True, object_arrays=13),
)


class _Header(NamedTuple):
    scenario_id: str
    ego: int
    tracks_to_predict: tuple[int, ...]
    objects: int
    roads: int


class _Record(NamedTuple):
    type: int
    id: int | None
    length: int  # steps or points
    start: int  # the word at which its arrays begin
    tail: int


class _Walk:
    """A cursor over the file under one layout. It raises `SceneError` where they disagree."""

    def __init__(self, content: bytes, layout: _Layout) -> None:
        self.content = content
        self.layout = layout
        self.word = 0
        self.records: list[_Record] = []

    def skip(self, words: int) -> int:
        start = self.word
        if 4 * (start + words) > len(self.content):
            raise SceneError(f"it is cut: {4 * words:,} bytes are due at byte {4 * start:,}")
        self.word += words
        return start

    def integers(self, count: int) -> tuple[int, ...]:
        return struct.unpack_from(f"<{count}i", self.content, 4 * self.skip(count))

    def header(self) -> _Header:
        scenario_id, ego, predicted = "", -1, 0
        if self.layout.names_scenario:
            self.skip(_ID_WORDS)
            scenario_id = self.content[: 4 * _ID_WORDS].rstrip(b"\0").decode("utf-8", "replace")
            if not scenario_id.isprintable():
                raise SceneError("its scenario id is not text")
        if self.layout.names_ego:
            ego, predicted = self.integers(2)
            if not 0 <= predicted <= limits.MAX_OBJECTS:
                raise SceneError(f"it claims {predicted:,} tracks to predict")
        header = _Header(scenario_id, ego, self.integers(predicted), *self.integers(2))
        if header.objects < 0 or header.roads < 0 or header.objects + header.roads == 0:
            raise SceneError(f"it claims {header.objects:,} objects and {header.roads:,} roads")
        return header

    def prefix(self, is_object: bool) -> dict[str, int]:
        names = self.layout.prefix
        prefix = dict(zip(names, self.integers(len(names)), strict=True))
        # The writer passes on any road code that it does not know, so a road may have any type.
        if is_object and prefix["type"] not in range(len(ObjectType)):
            raise SceneError(f"record {len(self.records)} has the type {prefix['type']}")
        if prefix["count"] < is_object:
            raise SceneError(f"record {len(self.records)} claims {prefix['count']} points")
        return prefix

    def whole_file(self) -> _Header:
        header = self.header()
        for index in range(header.objects + header.roads):
            is_object = index < header.objects
            prefix = self.prefix(is_object)
            start = self.skip(prefix["count"] * (self.layout.object_arrays if is_object else 3))
            tail = self.skip(_TAIL_WORDS)
            self.records.append(
                _Record(prefix["type"], prefix.get("id"), prefix["count"], start, tail)
            )
            if index == 0:  # only now, so that the layout that fits has got furthest
                check_count(header.objects, limits.MAX_OBJECTS, "objects")
                check_count(header.roads, limits.MAX_ROADS, "roads")
        if spare := len(self.content) - 4 * self.word:
            raise SceneError(f"{spare:,} bytes follow the last road")
        return header


def recognise(head: Head) -> bool:
    """Whether a file begins as a map of some layout does, be it one that we refuse."""
    for layout in _LAYOUTS:
        walk = _Walk(head.data, layout)
        try:
            header = walk.header()
            first = walk.prefix(header.objects > 0)
        except SceneError:
            continue
        if not header.objects and first["type"] not in _ROAD_TYPES:
            continue
        count = first["count"]
        if (count == _USUAL_STEPS and header.objects) or (
            header.objects <= limits.MAX_OBJECTS
            and header.roads <= limits.MAX_ROADS
            and 0 < count <= limits.MAX_STEPS
            and _has_floats(head.data, walk.word)
        ):
            return True
    return _looks_like_version_3(head.data)


def _has_floats(head: bytes, word: int) -> bool:
    """Arrays of small integers would pass for a header, but read as tiny floats."""
    values = np.abs(np.frombuffer(head[4 * word : 4 * word + 12].ljust(12, b"\0"), "<f4"))
    return bool(((values == 0) | ((values > 1e-30) & (values < limits.MAX_COORDINATE))).all())


def _looks_like_version_3(head: bytes) -> bool:
    """Three or four counts, then the first agent: id 0, a type, and a log length."""
    if len(head) < 40:
        return False
    words = struct.unpack_from("<7i", head)
    return any(
        all(0 <= count <= limits.MAX_ROADS for count in words[:counts])
        and words[0] > 0
        and words[counts] == 0
        and 1 <= words[counts + 1] <= max(ObjectType)
        and 0 < words[counts + 2] <= limits.MAX_STEPS
        and _has_floats(head, counts + 3)
        for counts in (3, 4)
    )


def read_pufferdrive(path: Path) -> Scene:
    content = read_bytes(path)
    header, records = _find_layout(content)
    with np.errstate(invalid="ignore"):  # a signalling NaN is refused later, as any NaN is
        floats = np.frombuffer(content, "<f4")
        check_count(
            sum(road.length for road in records[header.objects :]), limits.MAX_POINTS, "road points"
        )
        roads = [
            Road(
                kind=_ROAD_TYPES[road.type],
                points=floats[road.start : road.tail].reshape(3, -1).T.astype(np.float64, "C"),
                id=-1 if road.id is None else road.id,
            )
            for road in records[header.objects :]
            if road.length and road.type in _ROAD_TYPES
        ]
        tracks = _tracks(content, records[: header.objects])
    types = (road.type for road in records[header.objects :])
    notes = left_out(Counter(code for code in types if code not in _ROAD_TYPES))
    ego, to_predict = named_objects(header.ego, header.tracks_to_predict, header.objects, notes)
    return Scene(
        id=header.scenario_id or id_from_name(path),
        roads=roads,
        tracks=tracks,
        ego_index=ego,
        tracks_to_predict=to_predict,
        notes=tuple(notes),
    )


def _find_layout(content: bytes) -> tuple[_Header, list[_Record]]:
    failures = []
    for layout in _LAYOUTS:
        walk = _Walk(content, layout)
        try:
            return walk.whole_file(), walk.records
        except SceneError as error:
            failures.append((len(walk.records), f"read as the {layout.name} layout, {error}"))
    progress, reason = max(failures, key=lambda failure: failure[0])
    known = "the early, 1.0, 2.0 and 2.x layouts"
    if progress < 2 and _looks_like_version_3(content):
        raise SceneError(f"is a map in PufferDrive's 3.0 layout, and only {known} are read")
    if not progress:
        raise SceneError(f"is cut, damaged or no PufferDrive map: it fits none of {known}")
    raise SceneError(f"is a damaged PufferDrive map, or has another layout: {reason}")


def _tracks(content: bytes, objects: list[_Record]) -> Tracks:
    floats, integers = np.frombuffer(content, "<f4"), np.frombuffer(content, "<i4")
    steps = max((record.length for record in objects), default=0)
    check_log_size(len(objects), steps)
    logs: Floats = np.zeros((6, len(objects), steps))
    valid = np.zeros((len(objects), steps), bool)
    for index, (_, _, length, start, _) in enumerate(objects):
        x, y, z, vx, vy, _, heading = floats[start : start + 7 * length].reshape(7, length)
        logs[:, index, :length] = x, y, z, heading, vx, vy
        valid[index, :length] = integers[start + 7 * length : start + 8 * length] != 0
    logs[3] = radians(logs, valid, usually_degrees=False)

    tails = np.array([record.tail for record in objects], np.intp)
    width, length, height, *goal = floats[tails + np.arange(6)[:, None]].astype(np.float64)
    ids = [index if record.id is None else record.id for index, record in enumerate(objects)]
    return logged_tracks(
        logs,
        valid,
        type=np.array([record.type for record in objects], np.uint8),
        length=length,
        width=width,
        height=height,
        goal=np.stack(goal, axis=1),
        source_id=np.array(ids, np.int64),
        expert=integers[tails + 6] != 0,
    )
