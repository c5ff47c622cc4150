"""A map's lanes for the user: the core's points and links, and each lane's neighbours."""

from typing import Any

import numpy as np

from drive._core import Map
from drive.scenes.scene import Neighbor, Scene


def lane_graph(map: Map, scene: Scene, lane_changes: bool) -> list[dict[str, Any]]:
    keys = ("points", "exits", "length", "speed_limit", "usable", "neighbors")
    lanes = [dict[str, Any](zip(keys, lane, strict=True)) for lane in map.lanes(lane_changes)]
    for lane, given in zip(lanes, _given_neighbors(lanes, scene), strict=True):
        lane["neighbors"] = tuple(_joined(lane["neighbors"]) if given is None else given)
    return lanes


def _joined(stretches: list[tuple[int, bool, float, float]]) -> list[Neighbor]:
    """The core cuts a stretch wherever a lane change becomes possible or impossible."""
    joined: list[Neighbor] = []
    for lane, is_left, start, end in stretches:
        neighbor = Neighbor(lane, "left" if is_left else "right", start, end)
        if joined and joined[-1][:2] == neighbor[:2] and joined[-1].end == start:
            neighbor = neighbor._replace(start=joined.pop().start)
        joined.append(neighbor)
    return joined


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
