"""Lane sections sampled into cross-sections, as few as keep the chords close to the curves."""

from __future__ import annotations

import math
from bisect import bisect_left
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive.errors import SceneError
from drive.scenes.limits import MAX_COORDINATE, MAX_EXTENT, MAX_POINTS, MAX_SIZE
from drive.scenes.readers.opendrive.network import Network, SourceRoad, naming
from drive.scenes.readers.opendrive.sections import END, START, Section
from drive.scenes.scene import Floats

CHORD_ERROR = 0.02
MAX_HALF_WIDTH = 500.0
MAX_CLIMB = 4000.0
_STEP = 0.25  # of the candidates for cross-sections
_WINDOW = 500.0  # sampled at a time, which bounds memory


@dataclass(eq=False)
class Strip:
    """One lane section. Columns follow `section.lanes`; `t` is the distance left of the road."""

    road: SourceRoad
    section: Section
    s: Floats  # [n]
    origin: Floats  # [n, 3], on the reference line
    across: Floats  # [n, 3], the unit vector of t
    right: Floats  # [n, lanes], t of each lane's right border
    left: Floats

    def line(self, t: Floats) -> Floats:
        points = self.origin + self.across * t[:, None]
        if self._level_columns:
            centre = self.left[:, [lane.id == 0 for lane in self.section.lanes]]
            borders = self.right[:, self._level_columns], self.left[:, self._level_columns]
            level_part = (t[:, None].clip(*borders) - centre.clip(*borders)).sum(axis=1)
            level_across = self.ahead[:, [1, 0, 2]] * [-1, 1, 0]
            points += (level_across - self.across) * level_part[:, None]
        return points

    @cached_property
    def ahead(self) -> Floats:
        """[n, 3], the level unit vector towards larger `s`."""
        x, y, _ = self.across.T
        return np.column_stack([y, -x, np.zeros_like(x)]) / np.hypot(x, y)[:, None]

    @cached_property
    def _level_columns(self) -> list[int]:
        """The lanes that stay level where the road banks."""
        is_banked = self.across[:, 2].any()
        return [i for i, lane in enumerate(self.section.lanes) if lane.is_level and is_banked]

    def width(self, column: int) -> Floats:
        return self.left[:, column] - self.right[:, column]

    def middle(self, column: int) -> Floats:
        return (self.left[:, column] + self.right[:, column]) / 2


def sample_strips(network: Network) -> dict[Section, Strip]:
    strips = {}
    points = 0
    low, high = np.full(3, np.inf), np.full(3, -np.inf)
    for road in network.roads.values():
        with naming(road.name):
            for section in road.sections:
                count = max(1, math.ceil((section.end - section.start) / _WINDOW))
                bounds = np.linspace(section.start, section.end, count + 1)
                windows = []
                for index in range(count):
                    window = _sample_window(road, section, bounds[index], bounds[index + 1])
                    s, origin = window[:2]
                    low, high = np.minimum(low, origin.min(0)), np.maximum(high, origin.max(0))
                    if (high - low).max() > MAX_EXTENT:
                        raise SceneError(f"the map spans more than {MAX_EXTENT:,.0f} m")
                    if high[2] - low[2] > MAX_CLIMB:
                        raise SceneError(f"the map's heights span more than {MAX_CLIMB:,.0f} m")
                    points += len(s) * len(section.lanes)
                    if points > MAX_POINTS:
                        raise SceneError(f"the map needs more than {MAX_POINTS:,} points")
                    windows.append([array[1 if index else 0 :] for array in window])
                arrays = (np.concatenate(parts) for parts in zip(*windows, strict=True))
                strips[section] = Strip(road, section, *arrays)
    return strips


def frames(road: SourceRoad, s: Floats, section: Section | None = None) -> tuple[Floats, Floats]:
    """The reference line's points at ascending `s`, and the unit vectors to their left.

    A `section` that ends at a kink keeps its own heading there.
    """
    position, heading = road.reference(s)
    if section and section.end - section.start > 0.01:
        for end, bound, inwards in ((START, section.start, 1), (END, section.end, -1)):
            own = road.reference.heading_past_kink(bound, inwards) if s[end] == bound else None
            if own is not None:
                heading[end] = own
    roll = road.superelevation(s)
    level = np.cos(roll)
    origin = np.column_stack([position.real, position.imag, road.elevation(s)])
    across = np.column_stack([-np.sin(heading) * level, np.cos(heading) * level, np.sin(roll)])
    if not (np.abs(origin).max() <= MAX_COORDINATE and np.isfinite(across).all()):
        raise SceneError(f"its geometry or elevation runs beyond {MAX_COORDINATE:g} m")
    return origin, across


def along(across: Floats) -> Floats:
    """The level unit vector towards larger `s`, given the one to the left."""
    return np.array([across[1], -across[0], 0.0]) / math.hypot(across[0], across[1])


def storey(z: ArrayLike) -> Floats:
    """Heights in whole metres. A strip has a cross-section wherever its storey changes."""
    return np.rint(z)


def thin(
    lines: Floats, tolerance: float, keep: NDArray[np.bool_] | None = None
) -> NDArray[np.bool_]:
    """Douglas-Peucker in space, on `[points, lines, 3]` at once: which points to keep."""
    keep = np.zeros(len(lines), bool) if keep is None else keep.copy()
    keep[0] = keep[-1] = True
    fixed = np.flatnonzero(keep).tolist()
    spans = list(pairwise(fixed))
    while spans:
        first, last = spans.pop()
        if last - first < 2:
            continue
        chord, offsets = lines[last] - lines[first], lines[first + 1 : last] - lines[first]
        share = np.einsum("plk,lk->pl", offsets, chord) / ((chord * chord).sum(1) + 1e-18)
        offsets -= share.clip(0, 1)[:, :, None] * chord
        errors = np.einsum("plk,plk->pl", offsets, offsets).max(1)
        worst = int(errors.argmax())
        if errors[worst] > tolerance**2:
            split = first + 1 + worst
            keep[split] = True
            spans += [(first, split), (split, last)]
    return keep


def _sample_window(road: SourceRoad, section: Section, start: float, end: float) -> list[Floats]:
    s = np.linspace(start, end, 2 + int((end - start) / _STEP))
    cubics = [road.elevation, road.lane_offset, *(lane.extent for lane in section.lanes)]
    corners = [
        corner
        for starts in (road.reference.starts, *(cubic.starts for cubic in cubics))
        for corner in starts[bisect_left(starts, start + 0.01) : bisect_left(starts, end - 0.01)]
    ]
    if corners:
        s = np.union1d(s, corners)
    origin, across = frames(road, s, section)
    right, left = _borders(road, section, s)
    borders = np.column_stack([right[:, 0], left])
    if not np.abs(borders).max() <= MAX_HALF_WIDTH:
        raise SceneError(f"its lanes reach more than {MAX_HALF_WIDTH:g} m from the reference line")
    if (left - right)[:, [lane.is_driving for lane in section.lanes]].max(initial=0) > MAX_SIZE:
        raise SceneError(f"a driving lane is wider than {MAX_SIZE:g} m")
    storeys = storey(origin[:, 2])
    changes = np.concatenate([[True], storeys[1:] != storeys[:-1]])
    keep = thin(origin[:, None] + across[:, None] * borders[:, :, None], CHORD_ERROR, changes)
    return [array[keep] for array in (s, origin, across, right, left)]


def _borders(road: SourceRoad, section: Section, s: Floats) -> tuple[Floats, Floats]:
    lanes = section.lanes
    right, left = np.empty((2, len(s), len(lanes)))
    centre = next(column for column, lane in enumerate(lanes) if lane.id == 0)
    right[:, centre] = left[:, centre] = road.lane_offset(s)
    for sign, inner, outer, stop in ((1, right, left, len(lanes)), (-1, left, right, -1)):
        for column in range(centre + sign, stop, sign):
            inner[:, column] = outer[:, column - sign]
            extent = lanes[column].extent(s)
            width = sign * (extent - inner[:, column]) if lanes[column].by_border else extent
            outer[:, column] = inner[:, column] + sign * np.maximum(width, 0.0)
    return right, left
