"""The bands of height in which edges are traced, so that a bridge keeps its own."""

from __future__ import annotations

from types import ModuleType

import numpy as np

from drive.scenes.readers.opendrive.strips import Strip, storey
from drive.scenes.scene import Floats

OPEN_GROUND = np.inf  # the one storey of all road that has none above or below it
SAME_LEVEL = 1.0  # roads that come this close in height belong to one surface
_MARGIN = 0.5  # roads this close, seen from above, could affect each other's outline
# Where only some roads have heights, exporters join them by cliffs that no car can climb. Those
# count as having the room that they climb in this many metres, whatever passes near them.
_CLIFF_ROOM = 128.0
_BATCH = 1024  # spans compared with the map at a time, which bounds memory


def span_storeys(shapely: ModuleType, strips: list[Strip]) -> dict[Strip, Floats]:
    """For each span between two cross-sections of a strip, the storey that traces its edges.

    A whole number is a storey of one metre. Each storey costs a pass, so they are as thick as the
    room above and below a span allows.
    """
    storeys = np.concatenate([storey(strip.origin[:-1, 2]) for strip in strips])
    # With a quarter of the room each, two storeys keep half of it between them.
    thickness = 2 ** np.floor(np.log2(_room(shapely, strips) / 4))
    # A thick storey is named after its middle, which no other has, and kept off whole numbers.
    middle = (np.floor(storeys / thickness) + 0.5) * thickness + 0.25
    storeys = np.where(thickness > 1, middle, storeys)
    bounds = np.cumsum([len(strip.s) - 1 for strip in strips])
    return dict(zip(strips, np.split(storeys, bounds[:-1]), strict=True))


def _room(shapely: ModuleType, strips: list[Strip]) -> Floats:
    """For each span, the height to the nearest that passes above or below it, or infinity."""
    sides = [(strip.line(strip.right[:, 0]), strip.line(strip.left[:, -1])) for strip in strips]
    corners = np.concatenate([np.stack([a[:-1], a[1:], b[1:], b[:-1]], axis=1) for a, b in sides])
    low, high = corners[:, :, 2].min(axis=1), corners[:, :, 2].max(axis=1)
    slopes = [np.diff(strip.origin[:, 2]) / (np.diff(strip.s) + 1e-9) for strip in strips]
    grade = np.abs(np.concatenate(slopes))
    spans = shapely.convex_hull(shapely.linestrings(corners[:, :, :2]))
    boxes = shapely.box(*(shapely.bounds(spans) + _MARGIN * np.array([-1, -1, 1, 1])).T)
    tree = shapely.STRtree(spans)
    room = np.full(len(spans), np.inf)
    for first in range(0, len(spans), _BATCH):
        pairs = tree.query(boxes[first : first + _BATCH]) + np.array([[first], [0]])
        # Less the rise within the margin, or a steep road would pass above itself.
        gaps = low[pairs[0]] - high[pairs[1]] - grade[pairs].max(axis=0) * _MARGIN
        is_stacked = gaps >= SAME_LEVEL
        is_stacked[is_stacked] = shapely.distance(*spans[pairs[:, is_stacked]]) <= _MARGIN
        for span in pairs[:, is_stacked]:
            np.minimum.at(room, span, gaps[is_stacked])
    return np.where(grade > 1, np.maximum(room, _CLIFF_ROOM * grade), room)
