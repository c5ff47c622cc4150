"""The lanes beside a lane, and whether cars may change to them."""

from __future__ import annotations

from collections import defaultdict
from itertools import groupby, pairwise
from typing import Literal

import numpy as np

from drive.scenes.readers.neighbors import distances
from drive.scenes.readers.opendrive.lanes import NO_WIDTH, DrivingLane, SectionLanes
from drive.scenes.readers.opendrive.markings import line_code
from drive.scenes.readers.opendrive.sections import Mark
from drive.scenes.scene import Neighbor

_UNMARKED = Mark(-np.inf, "none", "", "")
_BARRIERS = frozenset(("solid", "curb", "grass", "edge"))
_SHORTEST_STRETCH = 0.01


def lane_neighbors(lanes: SectionLanes) -> dict[DrivingLane, list[Neighbor]]:
    found: dict[DrivingLane, list[Neighbor]] = defaultdict(list)
    for section_lanes in lanes.values():
        for forward in (True, False):
            same_way = [lane for lane in section_lanes if lane.forward == forward]
            for right, left in pairwise(same_way):  # as seen along the reference line
                strip = right.strip
                if (strip.right[:, left.column] - strip.left[:, right.column]).max() <= NO_WIDTH:
                    found[right] += _stretches(right, left, *_marks_between(right, left))
                    found[left] += _stretches(left, right, *_marks_between(right, left))
    return found


def _marks_between(right: DrivingLane, left: DrivingLane) -> tuple[list[Mark], int]:
    """The marks on the border of two lanes, and the id of the lane that carries them."""
    first, last = right.column + (right.source.id < 0), left.column - (left.source.id > 0)
    owners = right.strip.section.lanes[first : last + 1]  # several if some have no width
    owner = max(owners, key=lambda lane: any(mark.pattern != "none" for mark in lane.marks))
    return owner.marks, owner.id


def _stretches(
    lane: DrivingLane, other: DrivingLane, marks: list[Mark], owner_id: int
) -> list[Neighbor]:
    """One entry for each stretch with one kind of line, in driving order."""
    strip, leftwards = lane.strip, other.column > lane.column
    share = distances(strip.line(lane.t))
    share /= max(share[-1], 1e-12)
    metres = (share if lane.forward else 1 - share) * distances(lane.points)[-1]

    def kind(mark: Mark) -> tuple[int, bool]:
        return line_code(mark) or -1, _may_cross(mark, owner_id, leftwards)

    changes = [(next(same).s, key) for key, same in groupby([_UNMARKED, *marks], kind)]
    at = np.interp([*(s for s, _ in changes), np.inf], strip.s, metres).tolist()
    side: Literal["left", "right"] = "left" if leftwards == lane.forward else "right"
    stretches = [
        Neighbor(other.id, side, min(ends), max(ends), *key)
        for ends, (_, key) in zip(pairwise(at), changes, strict=True)
        if max(ends) - min(ends) >= _SHORTEST_STRETCH
    ]
    return stretches if lane.forward else stretches[::-1]


def _may_cross(mark: Mark, owner_id: int, leftwards: bool) -> bool:
    """`laneChange` decides where it is given, and otherwise the nearer half of the line."""
    if mark.lane_change in ("both", "none", "increase", "decrease"):
        return mark.lane_change in ("both", "increase" if leftwards else "decrease")
    # Double lines are named from the inside out, and the centre line from left to right.
    halves = mark.pattern.split()
    return halves[0 if leftwards == (owner_id > 0) else -1] not in _BARRIERS
