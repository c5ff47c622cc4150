"""Linked centre lines made to meet, where a kink in the road has them overlap or part."""

from __future__ import annotations

import math

import numpy as np

from drive.scenes.readers.neighbors import distances
from drive.scenes.readers.opendrive.folds import crossing
from drive.scenes.readers.opendrive.lanes import SHORTEST, DrivingLane, SectionLanes, each_lane
from drive.scenes.scene import Floats

LINK_GAP = 1.0  # linked ends may lie this far apart
_OVERLAP = 0.1  # a lane may begin this far behind the end of the one before it
_BLEND_LENGTH = 10.0  # over which a lane's end is moved onto another's


def weld_lanes(lanes: SectionLanes) -> None:
    for lane in each_lane(lanes):
        chord = lane.points[-1] - lane.points[0]
        if chord @ (lane.heading(lane.entry) + lane.heading(lane.exit)) < -SHORTEST:
            _shrink_to_corner(lane)
    for lane in each_lane(lanes):
        for successor in lane.successors:
            _weld(lane, successor)


def _shrink_to_corner(lane: DrivingLane) -> None:
    """A lane beyond the centre of its bend runs backwards, and those that it joins cross."""
    if len(lane.predecessors) == len(lane.successors) == 1:
        before, after = lane.predecessors[0], lane.successors[0]
        if _cut_at_crossing(before, after):
            lane.points = before.points[-1] + np.outer([-SHORTEST, 0], lane.heading(lane.entry))


def _cut_at_crossing(lane: DrivingLane, following: DrivingLane) -> bool:
    """End one lane and begin the other where they cross, unless other links share those ends."""
    is_free = len(lane.successors) == len(following.predecessors) == 1 and lane is not following
    if not is_free or not (cut := crossing(lane.points, following.points)):
        return False
    before, corner, after = cut
    lane.points = np.concatenate([lane.points[:before], corner])
    following.points = np.concatenate([corner, following.points[after:]])
    return True


def _weld(lane: DrivingLane, successor: DrivingLane) -> None:
    """Make two linked centre lines meet, if they overlap or lie far apart."""
    gap = successor.points[0] - lane.points[-1]
    ahead = lane.heading(lane.exit) + successor.heading(successor.entry)
    advance, size = gap @ ahead / math.hypot(*ahead), math.hypot(*gap)
    if (advance >= -_OVERLAP and size <= LINK_GAP) or _cut_at_crossing(lane, successor):
        return
    # An end that other links share stays where it is.
    end_is_free, start_is_free = len(lane.successors) == 1, len(successor.predecessors) == 1
    is_ahead = advance > size / 2

    def stiffness(each: DrivingLane) -> tuple[bool, bool]:
        """A connector gives way to a street, if it is long enough to."""
        return each.length < 2 * size, each.strip.road.junction is None

    if end_is_free and (not start_is_free or stiffness(lane) <= stiffness(successor)):
        lane.points = _begun_at(successor.points[0], lane.points[::-1], is_ahead)[::-1]
    elif start_is_free:
        successor.points = _begun_at(lane.points[-1], successor.points, is_ahead)


def _begun_at(start: Floats, points: Floats, extend: bool) -> Floats:
    """The line from a new start: extended back to it, or else with its beginning moved there."""
    if extend:
        return np.concatenate([start[None], points])
    along = distances(points)
    blend = min(_BLEND_LENGTH, along[-1])
    if blend < 2 * math.dist(start, points[0]):  # too short to take up the shift and keep its shape
        chord = points[-1] - points[0]
        is_passed = (points[-1] - start) @ chord <= 0
        stub = start + chord * SHORTEST / max(math.hypot(*chord), SHORTEST)
        return np.array([start, stub if is_passed else points[-1]])
    at = along if np.abs(along - blend).min() < 0.1 else np.union1d(along, [blend])
    points = np.column_stack([np.interp(at, along, axis) for axis in points.T])
    return points + np.outer(np.maximum(1 - at / blend, 0), start - points[0])
