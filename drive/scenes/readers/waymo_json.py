"""Waymo scenes as JSON, in the dialects of Nocturne, GPUDrive and PufferDrive."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, cast

import numpy as np
from msgspec import Meta, Raw, Struct

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import check_count, check_log_size
from drive.scenes.readers.reading import (
    WAYMO_LIGHTS,
    Head,
    decode_json,
    id_from_name,
    last_valid,
    logged_tracks,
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
    ego = metadata.sdc_track_index
    return Scene(
        id=id_from_name(path) if file.scenario_id in (None, "") else str(file.scenario_id),
        roads=_roads(file.roads),
        tracks=_tracks(file.objects),
        signals=_signals(file.tl_states or {}),
        ego_index=None if ego == -1 else ego,
        tracks_to_predict=tuple(
            entry if isinstance(entry, int) else entry.track_index
            for entry in metadata.tracks_to_predict or ()
        ),
    )


def _coordinates(points: list[_Point] | _Columns) -> list[list[_Number]]:
    if isinstance(points, _Columns):
        return [points.x, points.y, points.z or [0.0] * len(points.x)]
    return [[p.x for p in points], [p.y for p in points], [p.z for p in points]]


def _tracks(objects: list[_Object]) -> Tracks:
    steps = len(objects[0].valid) if objects else 0
    check_log_size(len(objects), steps)
    logs = np.empty((6, len(objects), steps))
    valid = np.empty((len(objects), steps), bool)
    for index, item in enumerate(objects):
        series = [*_coordinates(item.position), item.heading, *_coordinates(item.velocity)[:2]]
        names = ("position", "position", "position", "heading", "velocity", "velocity", "valid")
        for name, length in zip(names, [*map(len, series), len(item.valid)], strict=True):
            if length != steps:
                raise SceneError(
                    f"objects[{index}].{name} has {length} steps, but objects[0].valid has {steps}"
                )
        if item.type.lower() not in _OBJECT_TYPES:
            raise SceneError(
                f"objects[{index}].type is {item.type!r:.40}, "
                f"but must be one of {', '.join(_OBJECT_TYPES)}"
            )
        logs[:, index] = series
        valid[index] = item.valid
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


def _roads(roads: list[_Road]) -> list[Road]:
    check_count(len(roads), limits.MAX_ROADS, "roads")
    points = point_array([point for road in roads for point in road.geometry])
    ends = np.cumsum([len(road.geometry) for road in roads]).tolist()
    return [
        Road(
            kind=cast(RoadKind, road.type.lower()),  # checked with the whole scene
            points=points[end - len(road.geometry) : end],
            id=-1 if road.id is None else road.id,
            subtype=-1 if road.map_element_id is None else road.map_element_id,
        )
        for road, end in zip(roads, ends, strict=True)
        if road.geometry
    ]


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
