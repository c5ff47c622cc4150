"""Lanes that open or close beside another."""

from __future__ import annotations

import numpy as np

from drive.scenes.readers.opendrive.lanes import OPEN_WIDTH, DrivingLane, SectionLanes, each_lane
from drive.scenes.readers.opendrive.sections import END, START

_CLOSED_WIDTH = 1.0  # a lane that gets this narrow is a taper


def bend_tapers(lanes: SectionLanes) -> list[tuple[DrivingLane, int, DrivingLane]]:
    """Move the centre of each closing lane onto a lane beside it, its host, as the width shrinks.

    Cars change lanes only along links, and the true middle of a taper runs into the kerb.
    Returns the closed ends, each with its host.
    """
    closed_ends = []
    seen: set[DrivingLane] = set()
    for narrowest in each_lane(lanes):
        if narrowest in seen or narrowest.width.min() > _CLOSED_WIDTH:
            continue
        taper, open_width = _follow_taper(narrowest)
        members = set(taper)
        seen |= members
        for lane in taper:
            host = _host(lane, lanes[lane.strip.section])
            if host is None:
                continue
            width = np.minimum(lane.width, open_width)
            closed = [end for end in (START, END) if width[end] <= _CLOSED_WIDTH]
            closed = [end for end in closed if members.isdisjoint(lane.linked(end))]
            openness = width / open_width
            for end in closed:  # some tapers stop short of zero
                openness[end] = 0.0
            host_t = lane.strip.middle(host.column)
            apart = np.abs(lane.t - host_t) + (open_width - width) / 2
            lane.t = host_t + np.sign(lane.column - host.column) * openness * apart
            closed_ends += [(lane, end, host) for end in closed]
    return closed_ends


def _follow_taper(first: DrivingLane) -> tuple[list[DrivingLane], float]:
    """The lanes over which a taper stretches, and its width when fully open."""
    taper, members, open_widths = [first], {first}, []
    for lane in taper:
        for end in (START, END):
            if lane.width[end] >= OPEN_WIDTH:
                open_widths.append(float(lane.width[end]))
                continue
            for other in lane.linked(end):
                other_end = other.entry if end == lane.exit else other.exit
                if other not in members and abs(other.width[other_end] - lane.width[end]) < 0.5:
                    taper.append(other)
                    members.add(other)
    return taper, min(open_widths, default=OPEN_WIDTH)


def _host(lane: DrivingLane, section_lanes: list[DrivingLane]) -> DrivingLane | None:
    """The open lane of the same direction that lies beside this one where it is narrowest."""
    at = int(lane.width.argmin())
    strip = lane.strip

    def is_beside(other: DrivingLane) -> bool:
        low, high = sorted((lane.column, other.column))
        between = strip.right[at, high] - strip.left[at, low]
        return between < _CLOSED_WIDTH or all(
            source.is_driving and strip.width(column)[at] < OPEN_WIDTH
            for column, source in enumerate(strip.section.lanes[low + 1 : high], low + 1)
        )

    candidates = [
        other
        for other in section_lanes
        if other.forward == lane.forward
        and other.width[at] > max(lane.width[at], _CLOSED_WIDTH)
        and is_beside(other)
    ]
    return min(
        candidates,
        key=lambda other: (other.width[at] < OPEN_WIDTH, abs(other.source.id)),
        default=None,
    )
