"""Lane neighbours, from the two ways in which sources give them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from drive.scenes.scene import Floats, Neighbor

Side = Literal["left", "right"]
NO_LINE = -1
SOLID_LINES = {7, 8, 11, 12, 13}  # Waymo's codes. 13 is half broken, on a side that is not told.


def distances(points: Floats) -> Floats:
    """How far along a line each of its points lies, seen from above."""
    steps = points[1:] - points[:-1]
    return np.concatenate(([0.0], np.hypot(steps[:, 0], steps[:, 1]).cumsum()))


def shares_along(line: Floats) -> Floats:
    """How far along the line each point lies, from 0 to 1."""
    distance = distances(line)
    return distance / max(distance[-1], 1e-9)


def points_at(line: Floats, shares: Floats) -> Floats:
    own = shares_along(line)
    return np.column_stack([np.interp(shares, own, axis) for axis in line.T])


def metres_at(points: Floats) -> Callable[[int], float]:
    """From the index of a point to its distance along the line. Indices past an end stop there."""
    with np.errstate(all="ignore"):  # wild points are refused with the whole scene
        along = distances(points).tolist()
    return lambda index: along[min(max(index, 0), len(along) - 1)]


def stretches(
    lane_id: int,
    side: Side,
    entry: Any,
    codes: Mapping[Any, int],
    metres: Callable[[int], float],
) -> list[Neighbor]:
    """A neighbour as Waymo gives it, split wherever the line between the lanes changes.

    `entry` has the fields of Waymo's `LaneNeighbor`. `codes` has ours for each `boundary_type`.
    """
    first, last = entry.self_start_index, entry.self_end_index
    lines = [
        (b.lane_start_index, b.lane_end_index, codes.get(b.boundary_type, NO_LINE))
        for b in entry.boundaries
    ]
    changes = [(first, NO_LINE)]  # from which point each line holds
    for start, end, code in sorted(lines):
        # A line ends one point before the next begins. That is no gap to cross through.
        if start <= changes[-1][0] + 1:
            start = changes.pop()[0]
        if not changes or changes[-1][1] != code:
            changes.append((start, code))
        changes.append((max(start, end), NO_LINE))
    if len(changes) > 1 and changes[-1][0] + 1 >= last:
        changes.pop()
    found: list[Neighbor] = []
    for (start, code), (end, _) in pairwise([*changes, (last, NO_LINE)]):
        begins, ends = metres(start), metres(min(end, last))
        if found and found[-1].line == code:
            begins = found.pop().start
        if begins < ends:
            found.append(Neighbor(lane_id, side, begins, ends, code, code not in SOLID_LINES))
    return found


def run_together(one: Floats, other: Floats) -> bool:
    """Whether two lanes that lie side by side from end to end have the same direction."""
    return bool((one[-1] - one[0])[:2] @ (other[-1] - other[0])[:2] > 0)
