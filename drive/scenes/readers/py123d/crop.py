"""Cutting lines to a box, whose rows are the lowest x and y, and the highest.

A place on a line is the index of a point, with a fraction for the way to the next.
"""

from __future__ import annotations

import numpy as np

from drive.scenes.scene import Floats


def runs_inside(points: Floats, box: Floats | None) -> list[tuple[float, float]]:
    """The places where a line enters the box and leaves it. Without a box, it is all inside."""
    if box is None or ((box[0] <= points[:, :2]) & (points[:, :2] <= box[1])).all():
        return [(0, len(points) - 1)]
    with np.errstate(all="ignore"):  # A segment along one axis never meets the other's borders.
        meets = (box[:, None] - points[:-1, :2]) / np.diff(points[:, :2], axis=0)
    enters, leaves = np.fmin(*meets).max(axis=1, initial=0), np.fmax(*meets).min(axis=1, initial=1)
    inside = np.flatnonzero(enters < leaves)
    firsts, lasts = inside + enters[inside], inside + leaves[inside]
    return list(zip(np.setdiff1d(firsts, lasts), np.setdiff1d(lasts, firsts), strict=True))


def between(points: Floats, first: float, last: float) -> Floats:
    """The part of a line from one place to another."""
    indices = np.arange(len(points))
    if (first, last) == (0, indices[-1]):
        return points
    places = [first, *indices[(first < indices) & (indices < last)], last]
    return np.column_stack([np.interp(places, indices, axis) for axis in points.T])
