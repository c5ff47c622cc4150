"""The paved surface in patches, and the islands in it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from drive.scenes.readers.opendrive.lanes import NO_WIDTH, DrivingLane
from drive.scenes.readers.opendrive.sections import END, START, Lane, Section
from drive.scenes.readers.opendrive.strips import Strip, along, storey
from drive.scenes.scene import Floats

CRACK = 0.2  # narrower gaps between roads are paved over
_CARRIAGEWAY_TYPES = frozenset(("bidirectional", "bus", "taxi", "hov"))  # paved even on their own
_PAVED_TYPES = _CARRIAGEWAY_TYPES.union(
    ("shoulder", "parking", "stop", "biking", "restricted", "roadworks", "shared", "tram")
)
_GUTTER_WIDTH = 1.0  # a wider lane of type "border" is a verge
_FLUSH_HEIGHT = 0.05
_OVERLAP = 0.01  # patches are this much longer at each end, so that rounding opens no seam


@dataclass
class Patch:
    """Adjoining paved lanes of one strip, within one storey."""

    ring: Floats  # up the right side and down the left, closed
    open_sides: NDArray[np.bool_]  # per side of the ring: the road just stops there
    storey: float
    is_driven: bool
    in_junction: bool


def _paved_runs(strip: Strip) -> Iterator[tuple[int, int, bool]]:
    """First and last columns of the stretches across a strip that a car can roll over."""
    lanes = strip.section.lanes
    widths = (strip.left - strip.right).max(axis=0)
    runs: list[list[int]] = [[]]
    for column, lane in enumerate(lanes):
        is_gutter = lane.type == "border" and widths[column] <= _GUTTER_WIDTH
        is_flush = (lane.type in _PAVED_TYPES or is_gutter) and lane.height < _FLUSH_HEIGHT
        has_kerb = _has_kerb(lane, strip.section)
        if has_kerb and lane.id <= 0:
            runs.append([])
        if widths[column] > NO_WIDTH:
            if lane.is_driving or is_flush:
                runs[-1].append(column)
            else:
                runs.append([])
        if has_kerb and lane.id > 0:
            runs.append([])
    # Exporters draw a junction's corner as a road of its own, with only shoulder and pavement.
    is_corner = strip.road.junction is not None and not any(lane.is_driving for lane in lanes)
    for run in filter(None, runs):
        is_driven = any(lanes[c].is_driving or lanes[c].type in _CARRIAGEWAY_TYPES for c in run)
        if is_driven or is_corner:
            yield run[0], run[-1], is_driven


def _has_kerb(lane: Lane, section: Section) -> bool:
    """Whether a kerb runs along the lane's outer border, halfway along the section."""
    middle = (section.start + section.end) / 2
    pattern = next((mark.pattern for mark in reversed(lane.marks) if mark.s <= middle), "none")
    return pattern in ("curb", "grass")


def patches(strip: Strip, lanes: list[DrivingLane], storeys: Floats) -> Iterator[Patch]:
    """The pavement of a strip with these driving lanes, cut where its spans change storey."""
    last = len(storeys)
    cuts = [0, *(np.flatnonzero(storeys[1:] != storeys[:-1]) + 1).tolist(), last]
    for first_column, last_column, is_driven in _paved_runs(strip):
        driven = [lane for lane in lanes if first_column <= lane.column <= last_column]
        stops = {
            end: is_driven and not any(lane.linked(end) for lane in driven) for end in (START, END)
        }
        if all(stops.values()) and strip.section.end - strip.section.start < CRACK:
            continue  # an exporter's leftover, which would only breach the edge beside it
        right, left = (
            strip.line(strip.right[:, first_column]),
            strip.line(strip.left[:, last_column]),
        )
        for begin, end in pairwise(cuts):
            sides = np.stack([right[begin : end + 1], left[begin : end + 1]])
            for index, row, sign in ((START, begin, -1), (END, end, 1)):
                sides[:, index] += sign * _OVERLAP * along(strip.across[row])
            ring = _ring(*sides)
            open_sides = np.zeros(len(ring) - 1, bool)
            open_sides[-1] = stops[START] and begin == 0
            open_sides[end - begin] = stops[END] and end == last
            level = _level(ring, storeys[begin])
            yield Patch(ring, open_sides, level, is_driven, strip.road.junction is not None)


def link_patches(lane: DrivingLane, storeys: Floats) -> Iterator[Patch]:
    """Pavement for the gaps after a lane, such as the wedge on the outside of a kink."""
    for successor in lane.successors:
        if math.dist(lane.point(lane.exit), successor.point(successor.entry)) > CRACK:
            ends = _cross_section(lane, lane.exit), _cross_section(successor, successor.entry)
            ring = _ring(*np.stack(ends, axis=1))
            level = _level(ring, storeys[lane.exit])
            yield Patch(ring, np.zeros(4, bool), level, True, lane.strip.road.junction is not None)


def _cross_section(lane: DrivingLane, end: int) -> Floats:
    """A lane's right and left border at one end, as its drivers see them."""
    borders = lane.strip.right[:, lane.column], lane.strip.left[:, lane.column]
    return np.array([lane.strip.line(t)[end] for t in borders])[:: 1 if lane.forward else -1]


def _level(ring: Floats, span_storey: float) -> float:
    middle = (ring[:, 2].min() + ring[:, 2].max()) / 2
    return float(storey(middle) if span_storey.is_integer() else span_storey)


def islands(strip: Strip) -> Iterator[Floats]:
    for column, lane in enumerate(strip.section.lanes):
        is_kerbed = lane.type == "none" and _has_kerb(lane, strip.section)
        if is_kerbed or lane.type in ("sidewalk", "walking", "median", "curb"):
            yield _ring(strip.line(strip.right[:, column]), strip.line(strip.left[:, column]))


def _ring(right: Floats, left: Floats) -> Floats:
    return np.concatenate([right, left[::-1], right[:1]])
