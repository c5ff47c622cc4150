"""Road points to 0.1 mm. Packs store them so, and every map is built from them so."""

from dataclasses import replace
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from drive.scenes.scene import Floats, Scene

Corner = tuple[float, float, float]
_UNITS_PER_METRE = 10_000  # decimal, so that coordinates typed by hand come back exactly


def to_units(scene: Scene) -> NDArray[np.int64]:
    """The points of all roads, [3, n]."""
    points = np.concatenate([np.empty((0, 3)), *(road.points for road in scene.roads)]).T
    return np.rint(points * _UNITS_PER_METRE).astype("<i8", order="C")


def corners(scene: Scene) -> list[Corner]:
    """The bounds of the lanes, lines and edges.

    They are not rounded, since they fix the map's origin, from which snapshots count positions.
    """
    lines = [r.points for r in scene.roads if r.kind in ("lane", "road_line", "road_edge")]
    if not lines:
        return []
    axes = np.concatenate(lines, dtype=float).T.copy()
    return [tuple(axes.min(axis=1).tolist()), tuple(axes.max(axis=1).tolist())]


def to_points(units: NDArray[np.int64], exact: list[Corner]) -> Floats:
    """[n, 3], from the units of all roads and their `corners`."""
    points = units / _UNITS_PER_METRE
    for corner in np.reshape(exact, (-1, 3, 1)):
        np.copyto(points, corner + 0.0, where=units == np.rint(corner * _UNITS_PER_METRE))
    return np.ascontiguousarray(points.T)


def to_lines(points: Floats, counts: list[int]) -> list[Floats]:
    return [points[start:end] for start, end in pairwise(accumulate(counts, initial=0))]


def rounded_points(scene: Scene) -> Floats:
    """Those of all roads, [n, 3]."""
    return to_points(to_units(scene), corners(scene))


def rounded(scene: Scene) -> Scene:
    lines = to_lines(rounded_points(scene), [len(road.points) for road in scene.roads])
    roads = [road._with_points(line) for road, line in zip(scene.roads, lines, strict=True)]
    return replace(scene, roads=roads)
