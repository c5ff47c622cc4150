"""Geometry of polylines, [n, 3] arrays whose lengths and directions are taken in plan view."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]


def without_repeats(points: Floats) -> Floats:
    moved = np.hypot(*np.diff(points[:, :2], axis=0).T) > 1e-4
    return points[np.concatenate([[True], moved])]


def running_length(points: Floats) -> Floats:
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(points[:, :2], axis=0).T))])


def along(points: Floats, distances: Floats) -> Floats:
    length = running_length(points)
    return np.stack([np.interp(distances, length, column) for column in points.T], axis=-1)


def densified(points: Floats, spacing: float) -> Floats:
    """With points added, so that none are farther apart than `spacing`."""
    parts = np.ceil(np.diff(running_length(points)) / spacing)
    ends = np.concatenate([[0], np.cumsum(parts)])
    return np.stack([np.interp(np.arange(ends[-1] + 1), ends, c) for c in points.T], axis=-1)


def simplified(points: Floats, tolerance: float = 0.04) -> Floats:
    """Douglas and Peucker's method, splitting all stretches at once."""
    keep = np.zeros(len(points), bool)
    keep[[0, -1]] = True
    while True:
        kept = np.flatnonzero(keep)
        stretch = np.minimum(np.cumsum(keep) - 1, len(kept) - 2)
        start = points[kept[stretch]]
        chord, offset = points[kept[stretch + 1]] - start, points - start
        share = (offset * chord).sum(1) / np.maximum((chord * chord).sum(1), 1e-12)
        error = np.linalg.norm(offset - share.clip(0, 1)[:, None] * chord, axis=1)
        worst = np.maximum.reduceat(error, kept[:-1])[stretch]
        split = (error == worst) & (error > tolerance)
        if not split.any():
            return points[keep]
        keep |= split


def left_normals(points: Floats) -> Floats:
    """A level unit vector at each point."""
    steps = np.diff(points[:, :2], axis=0)
    steps /= np.hypot(*steps.T)[:, None].clip(1e-9)
    closed = np.array_equal(points[0], points[-1])
    before, after = (steps[-1:], steps[:1]) if closed else (steps[:1], steps[-1:])
    tangents = np.vstack([before, steps]) + np.vstack([steps, after])
    tangents /= np.hypot(*tangents.T)[:, None].clip(1e-9)
    return np.column_stack([-tangents[:, 1], tangents[:, 0], np.zeros(len(points))])


def pieces(points: Floats, length: float, rise: float) -> Iterator[slice]:
    """Stretches of about that length and change of height at most. Neighbours share a segment."""
    bands = np.column_stack([running_length(points) // length, points[:, 2] // rise])
    cuts = np.flatnonzero(np.diff(bands[:-1], axis=0).any(axis=1)) + 1
    for start, stop in zip([0, *cuts], [*cuts, len(points)], strict=True):
        yield slice(start, stop + 2)
