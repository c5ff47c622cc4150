"""A map's lanes for the user: the core's points and links, and each lane's neighbours."""

import itertools
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from drive._core import Map
from drive.scenes.scene import Floats, Neighbor, Scene

# Where the source names none, a neighbour is the nearest lane that runs beside one so.
_SPACING = 1.0  # metres between the places that are compared
_NEAREST, _FARTHEST = 2.0, 5.0  # metres to the side
_LEAST_COS = 0.97
_LEVEL_GAP = 1.0
_SHORTEST = 5.0  # metres side by side
_SIDES: dict[Literal["left", "right"], int] = {"left": 1, "right": -1}


def lane_graph(map: Map, scene: Scene) -> list[dict[str, Any]]:
    keys = ("points", "exits", "length", "speed_limit", "usable")
    lanes: list[dict[str, Any]] = [dict(zip(keys, lane, strict=True)) for lane in map.lanes()]
    given = _given_neighbors(lanes, scene)
    found = _Geometry([lane["points"] for lane in lanes]) if None in given else None
    for index, (lane, neighbors) in enumerate(zip(lanes, given, strict=True)):
        lane["neighbors"] = tuple(
            found.neighbors(index) if found and neighbors is None else neighbors or ()
        )
    return lanes


def _given_neighbors(lanes: list[dict[str, Any]], scene: Scene) -> list[list[Neighbor] | None]:
    """The core keeps the scene's lanes in their order, less those that have no length."""
    remaining = (road for road in scene.roads if road.kind == "lane")
    roads = [
        next(
            r
            for r in remaining
            if np.abs(r.points[[0, -1]] - lane["points"][[0, -1]])[:, :2].max() < 0.02
        )
        for lane in lanes
    ]
    indices = {road.id: index for index, road in enumerate(roads) if road.id != -1}
    return [
        None
        if road.neighbors is None
        else [
            n._replace(lane_id=indices[n.lane_id]) for n in road.neighbors if n.lane_id in indices
        ]
        for road in roads
    ]


class _Geometry:
    """Evenly spaced places on all lanes, as complex numbers."""

    def __init__(self, lines: list[Floats]) -> None:
        self._lanes = [_sample(points) for points in lines]
        self._low, self._high = (
            np.array([end(points[:, :2], axis=0) for points in lines]) for end in (np.min, np.max)
        )

    def neighbors(self, lane: int) -> Iterator[Neighbor]:
        near = (self._low < self._high[lane] + _FARTHEST) & (
            self._high > self._low[lane] - _FARTHEST
        )
        others = [other for other in np.flatnonzero(near.all(axis=1)).tolist() if other != lane]
        if not others:
            return
        along = self._lanes[lane][0]
        offsets = np.array([self._offsets(lane, other) for other in others])
        for side, sign in _SIDES.items():
            gaps = np.where(
                (sign * offsets > _NEAREST) & (sign * offsets < _FARTHEST), sign * offsets, np.inf
            )
            beside = np.where(np.isfinite(gaps).any(axis=0), gaps.argmin(axis=0), -1)
            for which, run in itertools.groupby(range(len(along)), beside.__getitem__):
                stretch = along[list(run)]
                if which >= 0 and stretch[-1] - stretch[0] >= min(_SHORTEST, along[-1] / 2):
                    yield Neighbor(others[which], side, float(stretch[0]), float(stretch[-1]))

    def _offsets(self, lane: int, other: int) -> Floats:
        """How far to the left of each place the other lane runs; 0 where it is not abreast."""
        _, at, facing, z = self._lanes[lane]
        _, other_at, other_facing, other_z = self._lanes[other]
        nearest = np.array([np.abs(other_at - place).argmin() for place in at])
        seen = (other_at[nearest] - at) / facing
        abreast = (np.abs(seen.real) < _SPACING) & (np.abs(other_z[nearest] - z) < _LEVEL_GAP)
        return seen.imag * (abreast & ((other_facing[nearest] / facing).real > _LEAST_COS))


def _sample(points: Floats) -> tuple[Floats, NDArray[Any], NDArray[Any], Floats]:
    """Distances along a line, and its places, directions and heights there."""
    places = points[:, 0] + 1j * points[:, 1]
    steps = np.diff(places)
    ends = np.concatenate([[0], np.abs(steps).cumsum()])
    along = np.linspace(0, ends[-1], 2 + int(ends[-1] / _SPACING))
    segment = ends[1:-1].searchsorted(along)
    facing = np.exp(1j * np.angle(steps[segment]))
    return along, np.interp(along, ends, places), facing, np.interp(along, ends, points[:, 2])
