"""Turns a town whose traffic keeps right into one whose traffic keeps left."""

from __future__ import annotations

from drive.scenes.scene import Scene

_OUTLINES = ("road_edge", "crosswalk", "speed_bump", "driveway")


def mirror(town: Scene) -> None:
    """Reflect it in the x axis, in place. Its parked objects have no velocity to reflect."""
    for road in town.roads:
        road.points[:, 1] *= -1
        if road.kind in _OUTLINES:  # what they enclose stays on their left
            road.points = road.points[::-1].copy()
        if road.neighbors:
            road.neighbors = tuple(
                each._replace(side="left" if each.side == "right" else "right")
                for each in road.neighbors
            )
    for signal in town.signals:
        signal.stop_point[1] *= -1
    tracks = town.tracks
    for values in (tracks.y, tracks.heading, tracks.goal[:, 1]):
        values *= -1
