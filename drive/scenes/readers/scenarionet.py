"""ScenarioNet's and MetaDrive's pickles: exports of Waymo, nuScenes, nuPlan and other data sets."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import check_count, check_log_size
from drive.scenes.paths import last_valid
from drive.scenes.readers.plain_pickle import ForeignPickleError, load_plain
from drive.scenes.readers.reading import (
    WAYMO_LIGHTS,
    Head,
    id_from_name,
    logged_tracks,
    number_names,
    numbers,
    present_sizes,
    read_bytes,
)
from drive.scenes.readers.scenarionet_map import Feature, read_roads
from drive.scenes.scene import LOG_DT, Floats, Light, ObjectType, Road, Scene, Signal, Tracks

T = TypeVar("T")

_PICKLE = re.compile(rb"\x80[\x02-\x05]|\}q\0|\(dp0\n")  # before protocol 2: a dict
_INDEX_NAMES = ("dataset_summary", "dataset_mapping")
_OLD_LAYOUT = "is a MetaDrive scene in an old layout without 'metadata', which is not read"
_TYPES = {kind.name: kind for kind in ObjectType}
_LIGHTS: dict[str | int | None, Light] = {
    None: Light.UNKNOWN,
    **dict(enumerate(WAYMO_LIGHTS.values())),
    **{f"LANE_STATE_{name.upper()}": light for name, light in WAYMO_LIGHTS.items()},
    **{f"TRAFFIC_LIGHT_{light.name}": light for light in Light},
}
# From the rear axle to the centre of nuScenes' Renault Zoe: half of 4.08 m, less the overhang.
_NUSCENES_AXLE_TO_CENTRE = 1.385


class _Track(Struct):
    type: str
    state: dict[str, Any]


class _Light(Struct):
    state: dict[str, Any]
    lane: int | str | None = None
    stop_point: Any = None


class _Metadata(Struct):
    sdc_id: int | str | None = None
    scenario_id: int | str | None = None
    dataset: str = ""
    ts: Any = ()
    metadrive_processed: bool = False
    tracks_to_predict: dict[str, Any] | list[int | str] | None = None  # by their keys in `tracks`


class _File(Struct):
    tracks: dict[str, _Track]
    map_features: dict[str, Feature]
    metadata: _Metadata
    id: int | str | None = None
    dynamic_map_states: dict[str, _Light] | None = None


def recognise(head: Head) -> bool | str:
    if not _PICKLE.match(head.data):
        return False
    if head.path.name.lower().startswith(_INDEX_NAMES):
        return "the summary or mapping of a ScenarioNet data set (give the folder of its scenes)"
    if _has_key(head.data, "tracks") or _has_key(head.data, "map_features"):
        return True
    try:  # keys come in any order, so the head may not tell
        content = read_bytes(head.path)
        if _has_key(content, "map_features"):
            return True
        load_plain(content)
    except ForeignPickleError as error:
        return not id_from_name(head.path).startswith("sd_") and f"a foreign file ({error})"
    except SceneError:
        return False
    return "a pickle without 'tracks' and 'map_features'"


def _has_key(content: bytes, key: str) -> bool:
    """Text stands in a pickle after its length, which takes one byte or four, or after a V."""
    marks = bytes([len(key)]), len(key).to_bytes(4, "little"), b"V"
    return any(mark + key.encode() in content for mark in marks)


def read_scenarionet(path: Path) -> Scene:
    file = _load(read_bytes(path))
    metadata = file.metadata
    dataset = re.split("[^a-z]", metadata.dataset.lower(), maxsplit=1)[0]  # without a version
    names = {name: index for index, name in enumerate(file.tracks)}
    ego = names.get(str(metadata.sdc_id))
    notes: list[str] = []
    with np.errstate(all="ignore"):  # what is not finite is refused with the whole scene
        _check_rate(metadata.ts)
        tracks, sizes = _tracks(file.tracks)
        sizes_now = present_sizes(tracks, sizes)
        lacks_z = bool(tracks.valid.any() and not tracks.z.any())  # as Argoverse's tracks do
        roads, lanes, is_flat = read_roads(
            file.map_features, notes, dataset, metadata.metadrive_processed, is_flat=lacks_z
        )
        if dataset == "nuscenes" and ego is not None:
            _mend_nuscenes_ego(tracks, ego)
        if is_flat:  # the objects' true heights would lift them off the map
            tracks.z[:] = np.where(tracks.valid, tracks.height[:, None] / 2, 0)
        tracks.goal = last_valid(np.stack([tracks.x, tracks.y, tracks.z]), tracks.valid)
        signals = _signals(file.dynamic_map_states or {}, lanes, dataset, is_flat, notes)
    given_id = next((id for id in (file.id, metadata.scenario_id) if id not in (None, "")), None)
    to_predict = map(str, metadata.tracks_to_predict or ())
    return Scene(
        id=id_from_name(path) if given_id is None else str(given_id),
        roads=roads,
        tracks=tracks,
        signals=signals,
        ego_index=ego,
        tracks_to_predict=tuple(names[name] for name in to_predict if name in names),
        notes=tuple(notes),
        present_sizes=sizes_now,
    )


def _load(content: bytes) -> _File:
    is_old = _has_key(content, "tracks") and not _has_key(content, "metadata")
    try:
        data = load_plain(content)
    except ForeignPickleError as error:
        raise SceneError(f"{_OLD_LAYOUT}; {error}" if is_old else str(error)) from None
    if type(data) is dict and "tracks" in data and "metadata" not in data:
        raise SceneError(_OLD_LAYOUT)
    return _convert(data, _File, "unexpected ScenarioNet content")


def _convert(data: Any, schema: type[T], complaint: str) -> T:
    try:
        return msgspec.convert(data, schema, strict=False)
    except (msgspec.ValidationError, UnicodeError, IndexError) as error:  # an array for a dict
        raise SceneError(f"{complaint}: {error}") from None


def _check_rate(times: Any) -> None:
    steps = np.diff(numbers("metadata.ts", times).ravel())
    step = np.median(steps) if len(steps) else LOG_DT
    # From 1 on, the times count frames or microseconds and say nothing of the rate.
    if 0 < step < 1 and abs(step / LOG_DT - 1) > 0.1:
        raise SceneError(f"its steps are {step:.3g} s apart, and logs must run at 10 Hz")


def _series(name: str, state: dict[str, Any], key: str, steps: int, columns: int = 1) -> Floats:
    """[steps, at least `columns`]"""
    name = f"tracks[{name!r:.40}].state.{key}"
    if key not in state:
        raise SceneError(f"{name} is missing")
    values = numbers(name, state[key])
    table = values[:, None] if values.ndim == 1 else values
    if table.ndim != 2 or len(table) != steps or table.shape[1] < columns:
        raise SceneError(f"{name} has the shape {list(values.shape)}, not [{steps}, {columns}]")
    return table


def _tracks(tracks: dict[str, _Track]) -> tuple[Tracks, Floats]:
    """Also returns the sizes at every step."""
    first = next(iter(tracks.values()), None)
    steps = numbers("state.valid", first.state.get("valid", ())).size if first else 0
    check_log_size(len(tracks), steps)
    if tracks and not steps:
        raise SceneError("the first track has no steps in state.valid")
    logs, sizes = np.zeros((6, len(tracks), steps)), np.zeros((3, len(tracks), steps))
    valid = np.zeros((len(tracks), steps), bool)
    for index, (name, track) in enumerate(tracks.items()):
        state = track.state
        position = _series(name, state, "position", steps, 2)[:, :3]
        logs[: position.shape[1], index] = position.T
        logs[3, index] = _series(name, state, "heading", steps)[:, 0]
        logs[4:, index] = _series(name, state, "velocity", steps, 2)[:, :2].T
        valid[index] = _series(name, state, "valid", steps)[:, 0] > 0
        if "size" in state:  # early files
            sizes[:, index] = _series(name, state, "size", steps, 3)[:, :3].T
        for axis, key in enumerate(("length", "width", "height")):
            if key in state:
                sizes[axis, index] = _series(name, state, key, steps)[:, 0]
    length, width, height = last_valid(sizes, valid & (sizes[0] != 0)).T.copy()
    logged = logged_tracks(
        logs,
        valid,
        type=np.array([_TYPES.get(t.type, ObjectType.OTHER) for t in tracks.values()], np.uint8),
        length=length,
        width=width,
        height=height,
        source_id=number_names(list(tracks)),
    )
    return logged, sizes


def _mend_nuscenes_ego(tracks: Tracks, ego: int) -> None:
    """The converter swaps its length and width, and gives the position of its rear axle."""
    tracks.width[ego], tracks.length[ego] = sorted([tracks.width[ego], tracks.length[ego]])
    ahead = _NUSCENES_AXLE_TO_CENTRE * tracks.valid[ego]
    tracks.x[ego] += ahead * np.cos(tracks.heading[ego])
    tracks.y[ego] += ahead * np.sin(tracks.heading[ego])


def _signals(
    lights: dict[str, _Light], lanes: dict[str, Road], dataset: str, is_flat: bool, notes: list[str]
) -> list[Signal]:
    check_count(len(lights), limits.MAX_SIGNALS, "signals")
    signals = []
    for key, light in lights.items():
        name = f"dynamic_map_states[{key!r:.40}]"
        states = _light_states(name, light.state.get("object_state", ()))
        # Early files give the stop point at each step, and zeros while the light is not seen.
        given = light.state.get("stop_point", light.stop_point)
        points = np.atleast_2d(numbers(f"{name}.stop_point", () if given is None else given))
        if len(states) and points.ndim == 2 and len(points) and points.shape[1] in (2, 3):
            point = points[points.any(axis=1).argmax(), : 2 if is_flat else 3]
            lane = lanes.get(key if light.lane is None else str(light.lane))
            if lane and dataset == "nuplan":  # its converter puts the point 8 m into the junction
                point = lane.points[0].copy()
            signals.append(Signal(point, np.array(states, np.uint8), lane.id if lane else -1))
    if lost := len(lights) - len(signals):
        notes.append(f"left out {lost:,} signals without states or a stop point")
    return signals


def _light_states(name: str, states: Any) -> list[Light]:
    if isinstance(states, np.ndarray) and states.ndim == 1:
        check_count(len(states), limits.MAX_STEPS, "signal steps")
        states = states.tolist()
    names = _convert(states, list[str | int | None], f"{name} needs a list of states")
    try:
        return [_LIGHTS[state] for state in names]
    except KeyError as error:
        raise SceneError(f"{name} has the unknown state {error!s:.40}") from None
