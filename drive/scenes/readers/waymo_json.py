"""Waymo scenes as JSON, in the dialects of Nocturne, GPUDrive and PufferDrive."""

from __future__ import annotations

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, cast

import numpy as np
from msgspec import Meta, Raw, Struct

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import check_count, check_log_size
from drive.scenes.paths import last_valid
from drive.scenes.readers.reading import (
    WAYMO_CODES,
    WAYMO_LIGHTS,
    Head,
    decode_json,
    id_from_name,
    left_out,
    logged_tracks,
    named_objects,
    point_array,
    radians,
    read_bytes,
)
from drive.scenes.scene import ObjectType, Road, RoadKind, Scene, Signal, Tracks

_OBJECT_TYPES = {kind.name.lower(): kind for kind in ObjectType} | {"unset": ObjectType.OTHER}
_SCENE_KEY = re.compile(rb'"(goalPosition|tl_states|map_element_id)"\s*:')
_SCENE_LIST = re.compile(rb'"(objects|roads)"\s*:\s*\[\s*\{')
_LOGGED_OBJECT = re.compile(rb'"objects"\s*:\s*\[\s*\{[^{}\[]*"position"\s*:\s*\[\s*\{\s*"x"')
_Id = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Number = float | None  # null becomes NaN, which is harmless in a step that is not valid


class _Point(Struct, gc=False):
    x: _Number
    y: _Number
    z: _Number = 0.0


class _Columns(Struct):
    x: list[_Number]
    y: list[_Number]
    z: list[_Number] | None = None


class _Object(Struct, rename={"goal": "goalPosition"}):
    type: str
    position: list[_Point] | _Columns
    velocity: list[_Point] | _Columns
    heading: list[_Number]
    valid: list[bool]
    length: _Number = 0.0
    width: _Number = 0.0
    height: _Number = 0.0
    goal: _Point | None = None
    id: _Id | None = None
    mark_as_expert: bool | None = None


class _Road(Struct):
    type: str
    geometry: list[_Point]
    id: _Id | None = None
    map_element_id: int | None = None


class _Light(Struct):
    state: list[str]
    x: list[_Number]
    y: list[_Number]
    z: list[_Number] | None = None
    time_index: list[Annotated[int, Meta(ge=0, lt=limits.MAX_STEPS)]] | None = None


class _Prediction(Struct):
    track_index: int


class _Metadata(Struct):
    sdc_track_index: int | None = None
    tracks_to_predict: list[_Prediction | int] | None = None


class _File(Struct):
    objects: list[_Object]
    roads: list[_Road]
    scenario_id: str | int | None = None
    tl_states: dict[str, _Light] | tuple[()] | None = None
    metadata: _Metadata | None = None


def recognise(head: Head) -> bool | str:
    text = head.text
    if not text.startswith((b"{", b"[")):
        return False
    if text.startswith(b"{") and (
        _LOGGED_OBJECT.search(text) or (_SCENE_KEY.search(text) and _SCENE_LIST.search(text))
    ):
        return True
    try:  # keys come in any order, so the head may not tell
        content = read_bytes(head.path)
        if text.startswith(b"["):
            decode_json(content, Raw)
            return "a JSON list"
        keys = decode_json(content, dict[str, Raw]).keys()
    except SceneError:
        return False
    if {"lane_segments", "drivable_areas"} <= keys:
        return "the map of an Argoverse 2 scenario (give its folder or its .parquet file)"
    is_scene = len(keys & {"objects", "roads", "tl_states"}) >= 2
    return is_scene or "a JSON file without 'objects' and 'roads'"


def read_waymo_json(path: Path) -> Scene:
    file = decode_json(read_bytes(path), _File)
    metadata = file.metadata or _Metadata()
    notes: list[str] = []
    wanted = [e if isinstance(e, int) else e.track_index for e in metadata.tracks_to_predict or ()]
    ego, to_predict = named_objects(metadata.sdc_track_index, wanted, len(file.objects), notes)
    return Scene(
        id=id_from_name(path) if file.scenario_id in (None, "") else str(file.scenario_id),
        roads=_roads(file.roads, notes),
        tracks=_tracks(file.objects, notes),
        signals=_signals(file.tl_states or {}),
        ego_index=ego,
        tracks_to_predict=to_predict,
        notes=tuple(notes),
    )


def _coordinates(points: list[_Point] | _Columns) -> list[list[_Number]]:
    if isinstance(points, _Columns):
        return [points.x, points.y, points.z or [0.0] * len(points.x)]
    return [[p.x for p in points], [p.y for p in points], [p.z for p in points]]


def _tracks(objects: list[_Object], notes: list[str]) -> Tracks:
    steps = max((len(item.valid) for item in objects), default=0)
    check_log_size(len(objects), steps)
    logs = np.zeros((6, len(objects), steps))
    valid = np.zeros((len(objects), steps), bool)
    too_long = 0
    for index, item in enumerate(objects):
        series = [*_coordinates(item.position), item.heading, *_coordinates(item.velocity)[:2]]
        names = ("position", "position", "position", "heading", "velocity", "velocity")
        flags = len(item.valid)
        for name, length in zip(names, map(len, series), strict=True):
            if length < flags:
                raise SceneError(
                    f"objects[{index}].{name} has {length} steps, but its valid has {flags}"
                )
        too_long += max(map(len, series)) > flags
        if item.type.lower() not in _OBJECT_TYPES:
            raise SceneError(
                f"objects[{index}].type is {item.type!r:.40}, "
                f"but must be one of {', '.join(_OBJECT_TYPES)}"
            )
        logs[:, index, :flags] = [values[:flags] for values in series]
        valid[index, :flags] = item.valid
    if too_long:
        notes.append(f"left out the steps of {too_long:,} objects that have no valid flag")
    # The converters changed from degrees to radians when they began to write object ids.
    logs[3] = radians(logs, valid, usually_degrees=all(item.id is None for item in objects))

    goal = last_valid(logs[:3], valid)
    for index, item in enumerate(objects):
        if item.goal is not None:  # one without a height stays on the level where the log ends
            goal[index] = item.goal.x, item.goal.y, item.goal.z or goal[index, 2]
    marks = [item.mark_as_expert for item in objects]
    return logged_tracks(
        logs,
        valid,
        type=np.array([_OBJECT_TYPES[item.type.lower()] for item in objects], np.uint8),
        length=np.array([item.length for item in objects], np.float64),
        width=np.array([item.width for item in objects], np.float64),
        height=np.array([item.height for item in objects], np.float64),
        goal=goal,
        source_id=np.array([i if o.id is None else o.id for i, o in enumerate(objects)], np.int64),
        expert=None if all(mark is None for mark in marks) else np.array(marks, bool),
    )


def _roads(entries: list[_Road], notes: list[str]) -> list[Road]:
    check_count(len(entries), limits.MAX_ROADS, "roads")
    points = point_array([point for entry in entries for point in entry.geometry])
    ends = np.cumsum([len(entry.geometry) for entry in entries]).tolist()
    roads = []
    unused: Counter[str] = Counter()
    wrong_codes = 0
    for entry, end in zip(entries, ends, strict=True):
        kind = cast(RoadKind, entry.type.lower())
        if kind not in WAYMO_CODES:
            unused[entry.type] += 1
        elif entry.geometry:
            code = -1 if entry.map_element_id is None else entry.map_element_id
            if code != -1 and code not in WAYMO_CODES[kind]:  # PufferDrive's editor writes ids here
                code = -1
                wrong_codes += 1
            id = -1 if entry.id is None else entry.id
            roads.append(Road(kind, points[end - len(entry.geometry) : end], id, code))
    notes += left_out(unused)
    if wrong_codes:
        notes.append(f"left out {wrong_codes:,} map_element_id codes that do not fit their road")
    return roads


def _signals(lights: dict[str, _Light]) -> list[Signal]:
    check_count(len(lights), limits.MAX_SIGNALS, "signals")
    return [_signal(lane, light) for lane, light in lights.items() if light.state]


def _signal(lane: str, light: _Light) -> Signal:
    name = f"tl_states[{lane!r:.40}]"
    times = list(range(len(light.state))) if light.time_index is None else light.time_index
    if len(times) != len(light.state) or not light.x or not light.y:
        raise SceneError(f"{name} needs a time_index, an x and a y for each state")
    states = np.zeros(max(times) + 1, np.uint8)
    try:
        states[times] = [WAYMO_LIGHTS[state.lower()] for state in light.state]
    except KeyError as error:
        raise SceneError(f"{name} has the unknown state {error!s:.40}") from None
    stop_point = np.array([light.x[0], light.y[0], light.z[0] if light.z else 0.0], np.float64)
    return Signal(stop_point, states, int(lane) if lane.isdecimal() and len(lane) < 19 else -1)
