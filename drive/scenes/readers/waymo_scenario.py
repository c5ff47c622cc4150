"""Waymo's Scenario message, the payload of its TFRecords."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

import numpy as np

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import ROAD_KINDS, check_count, check_log_size
from drive.scenes.paths import last_valid
from drive.scenes.readers.neighbors import NO_LINE, Side, metres_at, stretches
from drive.scenes.readers.reading import (
    MPH,
    WAYMO_CODES,
    WAYMO_LIGHTS,
    logged_tracks,
    point_array,
    present_sizes,
)
from drive.scenes.readers.waymo_proto import message_class, protobuf
from drive.scenes.scene import (
    Floats,
    Light,
    Neighbor,
    ObjectType,
    Road,
    RoadKind,
    Scene,
    Signal,
    Tracks,
)

_LIGHTS = dict(enumerate(WAYMO_LIGHTS.values()))
_LINES = dict(enumerate(WAYMO_CODES["road_line"])) | {0: NO_LINE}
_STATE = attrgetter(
    *("center_x", "center_y", "center_z", "heading", "velocity_x", "velocity_y"),
    *("length", "width", "height", "valid"),
)


def read_scenario(payload: bytes) -> Scene:
    try:
        scenario = message_class("Scenario").FromString(payload)
    except protobuf("message").DecodeError:
        raise SceneError("the record is not a Waymo Scenario message") from None
    if not scenario.scenario_id:
        raise SceneError("the record is not a Waymo Scenario message: it has no scenario id")
    tracks, sizes = _tracks(scenario.tracks)
    return Scene(
        id=scenario.scenario_id.decode("utf-8", "replace"),
        roads=_roads(scenario.map_features),
        tracks=tracks,
        signals=_signals(scenario.dynamic_map_states),
        ego_index=scenario.sdc_track_index if scenario.tracks else None,
        tracks_to_predict=tuple(entry.track_index for entry in scenario.tracks_to_predict),
        present_sizes=present_sizes(tracks, sizes),
    )


def _tracks(tracks: Sequence[Any]) -> tuple[Tracks, Floats]:
    """Also returns the sizes at every step."""
    steps = len(tracks[0].states) if tracks else 0
    check_log_size(len(tracks), steps)
    if tracks and not steps:
        raise SceneError("track 0 has no states")
    states = np.empty((len(tracks), steps, 10))
    for index, track in enumerate(tracks):
        if len(track.states) != steps:
            raise SceneError(f"track {index} has {len(track.states)} states, track 0 has {steps}")
        states[index] = list(map(_STATE, track.states))
    columns = np.ascontiguousarray(states.transpose(2, 0, 1))
    valid = columns[9] != 0
    # Sizes vary along a track. The JSON converters keep the last, and so scenes agree.
    length, width, height = last_valid(columns[6:9], valid).T.copy()
    known = set(ObjectType)
    types = [t.object_type if t.object_type in known else ObjectType.OTHER for t in tracks]
    logged = logged_tracks(
        columns[:6],
        valid,
        type=np.array(types, np.uint8),
        length=length,
        width=width,
        height=height,
        source_id=np.array([track.id for track in tracks], np.int64),
    )
    return logged, columns[6:9]


def _roads(features: Sequence[Any]) -> list[Road]:
    check_count(len(features), limits.MAX_ROADS, "roads")
    roads = []
    points = 0
    for feature in features:
        kind = next((kind for kind in ROAD_KINDS if feature.HasField(kind)), None)
        if kind is None:  # a kind from a later release of the data set
            continue
        geometry = _geometry(kind, getattr(feature, kind))
        points += len(geometry)
        check_count(points, limits.MAX_POINTS, "road points")
        if geometry:
            roads.append(_road(kind, feature, geometry))
    return roads


def _geometry(kind: RoadKind, body: Any) -> Sequence[Any]:
    if kind == "stop_sign":
        return [body.position] if body.HasField("position") else []
    return body.polyline if hasattr(body, "polyline") else body.polygon


def _road(kind: RoadKind, feature: Any, geometry: Sequence[Any]) -> Road:
    body, codes = getattr(feature, kind), WAYMO_CODES[kind]
    code = codes.start + getattr(body, "type", 0)  # each kind counts its types from 0
    points = point_array(list(geometry))  # protobuf makes its points anew for each pass over them
    road = Road(kind, points, feature.id, code if code in codes else codes.start)
    if kind == "lane":
        road.speed_limit = body.speed_limit_mph * MPH
        road.links = tuple(body.exit_lanes)
        road.neighbors = _neighbors(body, road.points)
    elif kind == "stop_sign":
        road.links = tuple(body.lane)
    return road


def _neighbors(lane: Any, points: Floats) -> tuple[Neighbor, ...]:
    if not lane.left_neighbors and not lane.right_neighbors:
        return ()
    metres = metres_at(points)
    sides: dict[Side, Any] = {"left": lane.left_neighbors, "right": lane.right_neighbors}
    found = []
    for side, entries in sides.items():
        for entry in entries:
            found += stretches(entry.feature_id, side, entry, _LINES, metres)
    return tuple(found)


def _signals(steps: Sequence[Any]) -> list[Signal]:
    check_count(len(steps), limits.MAX_STEPS, "signal steps")
    signals: dict[int, Signal] = {}
    for step, lights in enumerate(steps):
        for light in lights.lane_states:
            if light.lane not in signals:
                check_count(len(signals) + 1, limits.MAX_SIGNALS, "signals")
                states = np.zeros(len(steps), np.uint8)
                signals[light.lane] = Signal(point_array([light.stop_point])[0], states, light.lane)
            signals[light.lane].states[step] = _LIGHTS.get(light.state, Light.UNKNOWN)
    return list(signals.values())
