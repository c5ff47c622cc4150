"""py123d's Arrow files: a log is a folder with `sync.arrow`, and a map is a single file."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from drive.errors import MissingExtraError, SceneError
from drive.scenes import limits
from drive.scenes.check import check_count
from drive.scenes.readers.py123d import frames
from drive.scenes.readers.py123d.frames import Indices, Sampling
from drive.scenes.readers.py123d.objects import EGO, read_boxes, read_ego, tracks_of
from drive.scenes.readers.py123d.roads import RoadMap, extent
from drive.scenes.readers.py123d.tables import MAGIC, Table, find_file, opened
from drive.scenes.readers.reading import Head, id_from_name, named_objects, present_sizes
from drive.scenes.scene import Floats, Light, ObjectType, Scene, Signal, Tracks

_EGO, _BOXES, _LIGHTS = "ego_state_se3", "box_detections_se3", "traffic_light_detections"
_EXTRAS, _OWN_MAP = "custom.aux", "map"
_WAYMO_MOTION = "wod-motion"
_WITHOUT_MAPS = ("ncore", "pandaset", "physical-ai-av")
_STATES = {0: Light.GREEN, 1: Light.YELLOW, 2: Light.RED}
# In metres.
_MARGIN = 150.0  # of the map that is kept around a window's objects
_WIDEST_WHOLE_MAP = 1000.0


class _LogFacts(Struct):
    dataset: str
    log_name: str
    location: str | None = None


class _Prediction(Struct):
    track_index: int


class _Scenario(Struct):
    """What py123d keeps of a Waymo record besides its logs."""

    sdc_track_index: int = -1
    tracks_to_predict: tuple[_Prediction, ...] = ()
    track_index_to_token: dict[int, str] = {}
    track_token_to_object_type: dict[str, int] = {}


class _Extras(Struct):
    metadata: _Scenario


class _Log(NamedTuple):
    facts: _LogFacts
    times: Floats  # of the frames, in steps
    windows: list[tuple[float, int]]
    rows: dict[str, Indices]  # by a file's stem: its row for each frame, or -1


def recognise_log(head: Head) -> bool:
    """Column names stand as plain text in the schema, so this needs no Arrow library."""
    return head.data.startswith(MAGIC) and b"sync.timestamp_us" in head.data


def recognise_map(head: Head) -> bool | str:
    if not head.data.startswith(MAGIC):
        return False
    is_map, folder = b"map_layer" in head.data, head.path.parent
    first = next(filter(None, (find_file(folder, stem) for stem in ("sync", _EGO, _BOXES))), None)
    if first is None or (is_map and head.path != find_file(folder, _OWN_MAP)):
        return is_map
    if first != head.path:
        return "a part of a py123d log (give its folder)"
    if id_from_name(first) != "sync":  # py123d writes that file last.
        raise SceneError("sync.arrow must lie beside it: the log's conversion was cut short")
    return False


def read_map(path: Path) -> Scene:
    with np.errstate(all="ignore"):  # Wild numbers are refused with the whole scene.
        road_map = RoadMap(path, None)
        return Scene(id_from_name(path), road_map.roads, signals=road_map.signal_cycles())


def window_places(path: Path) -> range:
    return range(len(_log(path).windows))


def log_name(scene_id: str) -> str:
    """The id without the steps that a window adds to it."""
    return re.sub(r"@\d+-\d+$", "", scene_id)


def files_beside(path: Path) -> list[Path]:
    """The other files of the log at `path`, and all shared maps of its data set."""
    stems = (_EGO, _BOXES, _LIGHTS, _EXTRAS, _OWN_MAP)
    files = [file for stem in stems if (file := find_file(path.parent, stem))]
    with suppress(SceneError, MissingExtraError, OSError):  # Reading the log reports these.
        if folder := _shared_maps(path, _log(path).facts):
            files += sorted(folder.iterdir())
    return files


def read_window(path: Path, place: int) -> Scene:
    with np.errstate(all="ignore"):  # Wild numbers are refused with the whole scene.
        return _read_window(path, _log(path), place)


def _read_window(path: Path, log: _Log, place: int) -> Scene:
    start, steps = log.windows[place]
    is_whole = len(log.windows) == 1
    times = np.arange(steps, dtype=np.float64) + start
    parts = {
        stem: (_part(path, stem), found)
        for stem, rows in log.rows.items()
        if (found := frames.sampling(log.times, rows, times))
    }
    scenario = _scenario(path, log.facts) if is_whole else _Scenario()
    tokens = [token for _, token in sorted(scenario.track_index_to_token.items())]
    types = {token: scenario.track_token_to_object_type.get(token) for token in tokens}
    roster = {
        t: code if code in list(ObjectType) else ObjectType.OTHER for t, code in types.items()
    }
    ego = scenario.track_index_to_token.get(scenario.sdc_track_index, EGO)
    objects = [read_boxes(*parts[_BOXES])] if _BOXES in parts else []
    objects += [read_ego(*parts[_EGO], ego)] if _EGO in parts else []
    if not objects:
        raise SceneError("the log has neither an ego car nor boxes")
    tracks, sizes, tokens = tracks_of(objects, roster)

    roads, entries, notes = [], {}, ["the data set has no maps, so no car leaves the road"]
    if map_file := _map_file(path, log.facts):
        fits = is_whole and map_file.parent == path.parent and extent(map_file) <= _WIDEST_WHOLE_MAP
        road_map = RoadMap(map_file, None if fits else _surroundings(tracks))
        roads, entries = road_map.roads, road_map.entries
        notes = [] if road_map.lanes else [f"{map_file.name} has no lane near the objects"]
        if not road_map.facts.map_has_z:
            tracks.z[:] = tracks.valid * tracks.height[:, None] / 2
            tracks.goal[:, 2] = tracks.height / 2
    ego_index, to_predict = named_objects(
        tokens.index(ego) if ego in tokens else None,
        [each.track_index for each in scenario.tracks_to_predict],
        len(tracks),
        notes,
    )
    first = round(start)
    return Scene(
        id=log.facts.log_name + ("" if is_whole else f"@{first}-{first + steps - 1}"),
        roads=roads,
        tracks=tracks,
        signals=_signals(*parts[_LIGHTS], entries) if _LIGHTS in parts else [],
        ego_index=ego_index,
        tracks_to_predict=to_predict,
        notes=tuple(notes),
        present_sizes=present_sizes(tracks, sizes) if roster else None,
    )


def _log(path: Path) -> _Log:
    with opened(path) as table:
        return _log_of(table)


@lru_cache(maxsize=1)
def _log_of(table: Table) -> _Log:
    facts = table.metadata(_LogFacts)
    microseconds = table.column("timestamp_us").integers()
    times = frames.frame_times(microseconds, facts.dataset == _WAYMO_MOTION)
    rows = {s: table.column(s).integers(missing=-1) for s in (_EGO, _BOXES, _LIGHTS) if s in table}
    return _Log(facts, times, frames.windows(times), rows)


def _part(path: Path, stem: str) -> Path:
    if file := find_file(path.parent, stem):
        return file
    raise SceneError(f"{stem}.arrow must lie beside it")


def _scenario(path: Path, facts: _LogFacts) -> _Scenario:
    if facts.dataset == _WAYMO_MOTION and (file := find_file(path.parent, _EXTRAS)):
        with opened(file) as table:
            return table.metadata(_Extras).metadata
    return _Scenario()


def _shared_maps(path: Path, facts: _LogFacts) -> Path | None:
    """`ROOT/maps/DATASET` for `ROOT/logs/SPLIT/LOG/sync.arrow`, as given or with links followed."""
    if not facts.location or not facts.dataset.replace("-", "_").isidentifier():
        return None
    above = (*path.absolute().parents[:4], *path.resolve().parents[:4])
    folders = (root / "maps" / facts.dataset for root in above)
    return next((folder for folder in folders if folder.is_dir()), None)


def _map_file(path: Path, facts: _LogFacts) -> Path | None:
    name = f"{facts.dataset}_{facts.location}"
    if own := find_file(path.parent, _OWN_MAP):
        return own
    if folder := _shared_maps(path, facts):
        for file in sorted(folder.iterdir()):
            if id_from_name(file) == name:
                return file
    if facts.dataset in _WITHOUT_MAPS:
        return None
    shared = f"maps/{facts.dataset}/{name}.arrow"
    other = f", or as {shared!r:.200} beside the folder logs" if facts.location else ""
    raise SceneError(f"the log's map must lie beside it as map.arrow{other}")


def _surroundings(tracks: Tracks) -> Floats:
    places = np.column_stack([tracks.x[tracks.valid], tracks.y[tracks.valid]])
    low, high = places.min(axis=0, initial=np.inf), places.max(axis=0, initial=-np.inf)
    return np.array([low - _MARGIN, high + _MARGIN])


def _signals(path: Path, sampling: Sampling, entries: dict[int, Floats]) -> list[Signal]:
    """A light stands at the start of its lane, and keeps its state until the next frame."""
    with opened(path) as table:
        (lanes, counts), (codes, others) = (
            table.column(name, sampling.rows).flattened() for name in ("lane_id", "status")
        )
        if (counts != others).any():
            raise SceneError("a frame's lists of lane_id and of status differ in length")
        lane_ids, statuses = lanes.integers().tolist(), codes.integers().tolist()
    seen: dict[int, np.ndarray] = {}
    in_frames = np.repeat(np.arange(len(counts)), counts).tolist()
    for frame, lane, status in zip(in_frames, lane_ids, statuses, strict=True):
        if lane in entries:
            if lane not in seen:
                check_count(len(seen) + 1, limits.MAX_SIGNALS, "signals")
                seen[lane] = np.zeros(len(counts), np.uint8)
            seen[lane][frame] = _STATES.get(status, Light.UNKNOWN)
    shown = np.where(sampling.on_time, sampling.nearest, sampling.before)
    known = sampling.on_time | sampling.between
    return [Signal(entries[id].copy(), states[shown] * known, id) for id, states in seen.items()]
