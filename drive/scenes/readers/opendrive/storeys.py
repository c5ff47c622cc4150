"""Which stretches of road have their edges traced by height, so that bridges keep their own."""

from __future__ import annotations

from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from drive.scenes.readers.opendrive.strips import Strip, storey
from drive.scenes.scene import Floats

OPEN_GROUND = np.inf  # the one storey of all road that has none above or below it
SAME_LEVEL = 1.0  # roads that come this close in height belong to one surface
_FEW_STOREYS = 32
_MARGIN = 1.0  # roads this close, seen from above, could affect each other's outline
_BATCH = 1024  # spans compared with the map at a time, which bounds memory


def span_storeys(shapely: ModuleType, strips: list[Strip]) -> dict[Strip, Floats]:
    """For each span between two cross-sections of a strip, the storey that traces its edges.

    Each storey costs a pass. A map with few gets all of them, which keeps the points of its edges,
    and so the bytes of runs on it, as released. A taller one gets those of its overpasses only.
    """
    storeys = np.concatenate([storey(strip.origin[:-1, 2]) for strip in strips])
    if len(np.unique(storeys)) > _FEW_STOREYS:
        storeys[~_is_stacked(shapely, strips)] = OPEN_GROUND
    bounds = np.cumsum([len(strip.s) - 1 for strip in strips])
    return dict(zip(strips, np.split(storeys, bounds[:-1]), strict=True))


def _is_stacked(shapely: ModuleType, strips: list[Strip]) -> NDArray[np.bool_]:
    """For each span, whether another passes above or below it."""
    sides = [(strip.line(strip.right[:, 0]), strip.line(strip.left[:, -1])) for strip in strips]
    corners = np.concatenate([np.stack([a[:-1], a[1:], b[1:], b[:-1]], axis=1) for a, b in sides])
    low, high = corners[:, :, 2].min(axis=1), corners[:, :, 2].max(axis=1)
    spans = shapely.convex_hull(shapely.linestrings(corners[:, :, :2]))
    boxes = shapely.box(*(shapely.bounds(spans) + _MARGIN * np.array([-1, -1, 1, 1])).T)
    tree = shapely.STRtree(spans)
    is_stacked = np.zeros(len(spans), bool)
    for first in range(0, len(spans), _BATCH):
        pairs = tree.query(boxes[first : first + _BATCH]) + np.array([[first], [0]])
        pairs = pairs[:, low[pairs[0]] - high[pairs[1]] >= SAME_LEVEL]
        is_stacked[pairs[:, shapely.distance(*spans[pairs]) <= _MARGIN]] = True
    return is_stacked
