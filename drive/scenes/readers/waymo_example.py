"""Waymo's scenes as tf.Example messages, the form that Waymax reads: flat arrays of fixed size."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import check_count, check_log_size
from drive.scenes.paths import last_valid
from drive.scenes.readers.compression import open_unpacked, unpacking
from drive.scenes.readers.reading import (
    WAYMO_CODES,
    WAYMO_LIGHTS,
    Head,
    left_out,
    logged_tracks,
    present_sizes,
)
from drive.scenes.readers.record_header import HEADER, has_record_header
from drive.scenes.readers.waymo_proto import message_class, protobuf
from drive.scenes.scene import Floats, Light, ObjectType, Road, Scene, Signal, Tracks

_VARINT = rb"[\x80-\xff]{0,4}[\0-\x7f]"
# Features, a map entry, and its key: three nested fields number 1, the last holding a name.
_EXAMPLE = re.compile(rb"\n%b\n%b\n[\x01-\x7f][\w/]" % (_VARINT, _VARINT))
_WAYMO_NAME = re.compile(rb"roadgraph_samples/|state/(past|current|future)/")
_KINDS = {code: kind for kind, codes in WAYMO_CODES.items() for code in codes}
_LIGHTS = dict(enumerate(WAYMO_LIGHTS.values()))
_PERIODS = ("past", "current", "future")
_STATE = ("x", "y", "z", "bbox_yaw", "velocity_x", "velocity_y", "length", "width", "height")


def recognise(head: Head) -> bool | str:
    if not has_record_header(head.data) or not _EXAMPLE.match(head.data, HEADER.size):
        return False
    if _WAYMO_NAME.search(head.data):
        return True
    # Features come in any order, and the first may be a large one that a user has added.
    size = HEADER.size + min(HEADER.unpack_from(head.data)[0], limits.MAX_RECORD_BYTES)
    with unpacking(), open_unpacked(head.path) as file:
        record = file.read(size)
    is_scene = len(record) < size or bool(_WAYMO_NAME.search(record))
    return is_scene or "a TFRecord of tf.Example messages without Waymo's features"


class _Features:
    def __init__(self, payload: bytes) -> None:
        try:
            entries = message_class("Example").FromString(payload).features.feature
        except protobuf("message").DecodeError:
            raise SceneError("the record is not a tf.Example message") from None
        self._features = {e.key.decode("utf-8", "replace"): e.value for e in entries}

    def __contains__(self, name: str) -> bool:
        return name in self._features

    def text(self, name: str) -> str:
        return b"".join(self._feature(name).bytes_list.value).decode("utf-8", "replace")

    def numbers(self, name: str, size: int | None = None) -> NDArray[Any]:
        feature = self._feature(name)
        values = feature.float_list.value or feature.int64_list.value
        check_count(len(values), limits.MAX_OBJECT_STEPS, f"values of {name}")
        if size not in (None, len(values)):
            raise SceneError(f"the feature {name} has {len(values):,} values, not {size:,}")
        with np.errstate(invalid="ignore"):  # a signalling NaN is refused later, as any NaN is
            return np.array(values, np.float64 if feature.float_list.value else np.int64)

    def integers(self, name: str, size: int | None = None) -> NDArray[np.int64]:
        """Some are stored as floats."""
        with np.errstate(invalid="ignore"):
            return self.numbers(name, size).astype(np.int64)

    def _feature(self, name: str) -> Any:
        if name not in self._features:
            raise SceneError(f"the tf.Example lacks Waymo's feature {name}")
        return self._features[name]


def read_example(payload: bytes) -> Scene:
    features = _Features(payload)
    notes: list[str] = []
    roads = _roads(features, notes)
    tracks, rows, sizes = _tracks(features, notes)
    ego, predicted = (
        np.flatnonzero(features.integers(f"state/{flag}", len(rows))[rows] == 1).tolist()
        for flag in ("is_sdc", "tracks_to_predict")
    )
    return Scene(
        id=features.text("scenario/id"),
        roads=roads,
        tracks=tracks,
        signals=_signals(features),
        ego_index=ego[0] if ego else None,
        tracks_to_predict=tuple(predicted),
        notes=tuple(notes),
        present_sizes=present_sizes(tracks, sizes),
    )


def _steps(features: _Features, group: str, slots: int) -> dict[str, int]:
    """The length of each period. The test split has no future."""
    periods = [p for p in _PERIODS if p == "current" or f"{group}/{p}/valid" in features]
    return {p: len(features.numbers(f"{group}/{p}/valid")) // max(slots, 1) for p in periods}


def _tracks(features: _Features, notes: list[str]) -> tuple[Tracks, NDArray[np.bool_], Floats]:
    """Also returns which of the rows are in use, and the sizes at every step."""
    types = features.integers("state/type")
    count, periods = len(types), _steps(features, "state", len(types))
    check_log_size(count, sum(periods.values()))
    if not sum(periods.values()):
        raise SceneError("the feature state/current/valid has no steps")

    def log(name: str) -> NDArray[Any]:
        parts = [
            features.numbers(f"state/{period}/{name}", count * steps).reshape(count, steps)
            for period, steps in periods.items()
        ]
        return np.concatenate(parts, axis=1)

    valid = log("valid") == 1
    rows = valid.any(axis=1) | (types > 0)
    if rows.all():
        notes.append(f"all {count:,} rows for objects are in use, so more may have been cut off")
    states, valid = np.array([log(name)[rows] for name in _STATE], np.float64), valid[rows]
    length, width, height = last_valid(states[6:], valid).T.copy()
    tracks = logged_tracks(
        states[:6],
        valid,
        type=np.where(np.isin(types, list(ObjectType)), types, 0)[rows].astype(np.uint8),
        length=length,
        width=width,
        height=height,
        source_id=features.integers("state/id", count)[rows],
    )
    return tracks, rows, states[6:]


def _roads(features: _Features, notes: list[str]) -> list[Road]:
    valid = features.integers("roadgraph_samples/valid") == 1
    if not valid.any():
        return []
    if valid.all():
        notes.append(f"the map is cut off: it fills all {len(valid):,} points of the record")
    ids, codes = (
        features.integers(f"roadgraph_samples/{name}", len(valid))[valid] for name in ("id", "type")
    )
    points = features.numbers("roadgraph_samples/xyz", 3 * len(valid)).reshape(-1, 3)[valid]
    starts = np.flatnonzero(np.append(True, (ids[1:] != ids[:-1]) | (codes[1:] != codes[:-1])))
    check_count(len(starts), limits.MAX_ROADS, "roads")
    ids, codes = ids[starts].tolist(), codes[starts].tolist()
    notes += left_out(Counter(code for code in codes if code not in _KINDS))
    runs = zip(np.split(points, starts[1:]), ids, codes, strict=True)
    return [Road(_KINDS[code], run, id, code) for run, id, code in runs if code in _KINDS]


def _signals(features: _Features) -> list[Signal]:
    """These arrays run step by step, and a light may have another slot at each step."""
    group = "traffic_light_state"
    if f"{group}/current/valid" not in features:
        return []
    slots = len(features.numbers(f"{group}/current/valid"))
    periods = _steps(features, group, slots)
    steps = sum(periods.values())
    check_count(steps, limits.MAX_STEPS, "signal steps")
    check_count(slots * steps, limits.MAX_SIGNAL_STEPS, "signal steps")

    def log(name: str, read: Callable[[str, int], NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([read(f"{group}/{p}/{name}", slots * n) for p, n in periods.items()])

    valid, lanes, states = (log(name, features.integers) for name in ("valid", "id", "state"))
    stop = [log(axis, features.numbers) for axis in "xyz"]
    signals: dict[int, Signal] = {}
    for at in np.flatnonzero(valid == 1).tolist():
        lane = int(lanes[at])
        if lane not in signals:
            check_count(len(signals) + 1, limits.MAX_SIGNALS, "signals")
            point = np.array([axis[at] for axis in stop], np.float64)
            signals[lane] = Signal(point, np.zeros(steps, np.uint8), lane)
        signals[lane].states[at // slots] = _LIGHTS.get(states[at], Light.UNKNOWN)
    return list(signals.values())
