"""What follows from logs of positions. Each is `[objects, steps]`, and so is `valid`."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
_STANDING_SPEED = 1e-6


def rate_of_change(log: Floats, valid: NDArray[np.bool_]) -> Floats:
    """Per step: the mean of the changes before and after, where the object is there for them."""
    known = np.pad(valid[:, 1:] & valid[:, :-1], ((0, 0), (1, 1))).astype(float)
    changes = np.pad(np.diff(log), ((0, 0), (1, 1))) * known
    return (changes[:, 1:] + changes[:, :-1]) / np.maximum(known[:, 1:] + known[:, :-1], 1)


def headings(vx: Floats, vy: Floats) -> Floats:
    """The direction of travel. One who stands faces as it last moved, or else as it first will."""
    moving = np.hypot(vx, vy) > _STANDING_SPEED
    latest = np.maximum.accumulate(moving * np.arange(moving.shape[1]), axis=1)
    steps = np.maximum(latest, moving.argmax(axis=1)[:, None])
    return np.take_along_axis(np.arctan2(vy, vx), steps, axis=1)


def last_valid(logs: Floats, valid: NDArray[np.bool_]) -> Floats:
    """From [k, objects, steps], each object's values at its last valid step, as [objects, k]."""
    last = (valid * np.arange(valid.shape[1])).max(axis=1, initial=0)
    values = logs[:, np.arange(len(valid)), last].T
    return np.where(valid.any(axis=1, keepdims=True), values, 0.0)
