"""The road users of one window of a log."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from drive.errors import SceneError
from drive.scenes.check import check_log_size
from drive.scenes.paths import last_valid, rate_of_change
from drive.scenes.readers.py123d.frames import Sampling
from drive.scenes.readers.py123d.labels import object_types
from drive.scenes.readers.py123d.tables import opened
from drive.scenes.readers.reading import logged_tracks, number_names
from drive.scenes.scene import LOG_DT, Floats, ObjectType, Tracks

EGO = "ego"
_MOVING = 1.0  # Below this speed, in m/s, a direction is mostly noise.
_ALIGNED = 0.95  # The least mean cosine between the stated velocities and the directions of travel.


class _Vehicle(Struct):
    length: float
    width: float
    height: float
    center_to_imu_se3: tuple[float, float, float, float, float, float, float]


class _Labelling(Struct):
    box_detection_label_class: str


class Objects(NamedTuple):
    tokens: list[str]
    types: NDArray[np.uint8]
    states: Floats  # [9, objects, steps]: x, y, z, heading, vx, vy, length, width and height
    valid: NDArray[np.bool_]


def read_ego(path: Path, frames: Sampling, token: str) -> Objects:
    """The file has the pose of the car's inertial sensor, and its motion in the car's frame."""
    with opened(path) as table:
        car = table.metadata(_Vehicle)
        poses = table.column("imu_se3", frames.rows).vectors(7)
        motion = table.column("dynamic_state_se3", frames.rows).vectors(9)
    offset, turn = np.split(np.array([car.center_to_imu_se3]), [3], axis=1)
    centre = poses[:, :3] + _rotated(poses[:, 3:], offset)
    heading = _heading(poses[:, 3:], _rotated(turn, np.eye(3)[:1]))
    velocity = _rotated(poses[:, 3:], motion[:, :3] + np.cross(motion[:, 6:], offset))
    size = np.tile([car.length, car.width, car.height], (len(poses), 1))
    states = np.column_stack([centre, heading, velocity[:, :2], size]).T[:, None]
    types = np.array([ObjectType.VEHICLE], np.uint8)
    return Objects([token], types, *_at_steps(frames, states, np.ones(states.shape[1:], bool)))


def read_boxes(path: Path, frames: Sampling) -> Objects:
    with opened(path) as table:
        names = ("track_token", "label", "bounding_box_se3", "velocity_3d")
        lists = [table.column(name, frames.rows).flattened() for name in names]
        (tokens, counts), (labels, _), (boxes, _), (velocities, _) = lists
        for name, (_, others) in zip(names, lists, strict=True):
            if (others != counts).any():
                raise SceneError(f"a frame's lists of track_token and of {name} differ in length")
        track, words = tokens.texts()
        check_log_size(len(words), len(frames.share))
        box, velocity = boxes.vectors(10), velocities.vectors(3)
        types = np.zeros(len(words), np.uint8)
        label_class = table.metadata(_Labelling).box_detection_label_class
        types[track] = object_types(label_class, labels.integers())
    frame = np.repeat(np.arange(len(counts)), counts)
    states, seen = np.zeros((9, len(words), len(counts))), np.zeros((len(words), len(counts)), bool)
    heading = _heading(box[:, 3:7], np.eye(3)[:1])
    states[:, track, frame] = np.column_stack([box[:, :3], heading, velocity[:, :2], box[:, 7:]]).T
    seen[track, frame] = True
    return Objects(words, types, *_at_steps(frames, states, seen))


def tracks_of(parts: list[Objects], roster: dict[str, int]) -> tuple[Tracks, Floats, list[str]]:
    """The tracks, their sizes at every step, and their tokens.

    `roster` has the types of the objects that come first, in its order, even if they never appear.
    """
    seen = [
        t for part in parts for t, valid in zip(part.tokens, part.valid, strict=True) if valid.any()
    ]
    index = {token: place for place, token in enumerate(dict.fromkeys([*roster, *seen]))}
    steps = parts[0].valid.shape[1]
    check_log_size(len(index), steps)
    states, valid = np.zeros((9, len(index), steps)), np.zeros((len(index), steps), bool)
    types = np.array([roster.get(token, ObjectType.OTHER) for token in index], np.uint8)
    for part in parts:
        own = np.flatnonzero(part.valid.any(axis=1))
        places = [index[part.tokens[each]] for each in own]
        states[:, places], valid[places] = part.states[:, own], part.valid[own]
        types[places] = part.types[own]
    length, width, height = last_valid(states[6:], valid).T.copy()
    tracks = logged_tracks(
        states[:6],
        valid,
        type=types,
        length=length,
        width=width,
        height=height,
        source_id=number_names(list(index)),
    )
    return tracks, states[6:], list(index)


def _at_steps(
    frames: Sampling, states: Floats, seen: NDArray[np.bool_]
) -> tuple[Floats, NDArray[np.bool_]]:
    """Velocities that a data set lacks, or gives in another frame, come from the positions."""
    states, valid = frames.resampled(states, seen)
    derived = np.array([rate_of_change(np.where(valid, log, 0), valid) for log in states[:2]])
    derived /= LOG_DT
    missing = np.isnan(states[4:6]) | (not _are_usable(states[4:6, valid], derived[:, valid]))
    states[4:6] = np.where(missing, derived, states[4:6])
    return states, valid


def _are_usable(stated: Floats, derived: Floats) -> bool:
    """Whether velocities, [2, n], are more than zeros, and point where the objects go."""
    speeds = np.hypot(*stated), np.hypot(*derived)
    moving = (speeds[0] > _MOVING) & (speeds[1] > _MOVING)
    along, most = (stated * derived)[:, moving].sum(), (speeds[0] * speeds[1])[moving].sum()
    return bool((speeds[0] > 0).any() and along >= _ALIGNED * most)


def _rotated(quaternions: Floats, vectors: Floats) -> Floats:
    """The quaternions are rows of w, x, y and z."""
    unit = quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)
    twice = 2 * np.cross(unit[:, 1:], vectors)
    return vectors + unit[:, :1] * twice + np.cross(unit[:, 1:], twice)


def _heading(quaternions: Floats, forward: Floats) -> Floats:
    x, y, _ = _rotated(quaternions, forward).T
    return np.arctan2(y, x)
