"""The height of a map's roads at any place, where roads may lie above each other."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from drive.scenes import limits
from drive.scenes.scene import Floats

# All in metres.
_SPACING = 2.0  # between the samples of a road
_REACH = 15.0  # a road that is further away says little about the ground
_BESIDE = 10.0  # a road that is this much further than the nearest may be the one to stand on
_ON_IT = 0.01  # so near to the height of a flat map, no road is looked for
_CROSSING_COST = 4.0  # a road at right angles to an object counts as this much further away

_STEEPEST = 0.5  # rise per metre; anything steeper is a step in the data


class Ground:
    """Polylines, sampled evenly. It is false if they have no length."""

    def __init__(self, lines: Iterable[Floats]) -> None:
        lines = [np.empty((0, 3)), *lines]
        starts = np.concatenate([line[:-1] for line in lines])
        spans = np.concatenate([line[1:] for line in lines]) - starts
        lengths = np.sqrt(spans[:, 0] ** 2 + spans[:, 1] ** 2)
        before = np.append(0, lengths.cumsum())
        self._spacing = max(_SPACING, before[-1] / limits.MAX_POINTS)
        along = np.arange(0, before[-1], self._spacing)
        along = along[along < before[-1]]
        segment = before.searchsorted(along, "right") - 1
        per_metre = spans[segment] / lengths[segment, None]
        points = starts[segment] + per_metre * (along - before[segment])[:, None]
        per_metre[:, 2] = per_metre[:, 2].clip(-_STEEPEST, _STEEPEST)
        self._samples = np.hstack([points, per_metre])[points[:, 0].argsort(kind="stable")].T.copy()
        self._is_flat = bool(self) and not np.ptp(points[:, 2]) and not per_metre[:, 2].any()

    def __bool__(self) -> bool:
        return bool(self._samples.size)

    def height(self, x: float, y: float, heading: float, near: float, pull: float) -> float:
        """That of the road which is nearest to a pose and runs most nearly its way.

        Each metre between a road and the height `near` counts as `pull` metres of distance.
        """
        if self._is_flat:
            return float(self._samples[2, 0])
        away, heights, cosines = self._around(x, y, heading, _REACH)
        if not len(away):
            away, heights, cosines = self._around(x, y, heading, np.inf)
        costs = away + _CROSSING_COST * (1 - cosines) + pull * np.abs(heights - near)
        return float(heights[costs.argmin()])

    def gap(self, x: float, y: float, z: float) -> float:
        """How far a point is above the roads by it, by the nearest in height. NaN if none is."""
        if self._is_flat and abs(z - self._samples[2, 0]) < _ON_IT:
            return 0.0
        away, heights, _ = self._around(x, y, 0, _REACH)
        gaps = z - heights[away < away.min(initial=np.inf) + _BESIDE]
        return float(gaps[np.abs(gaps).argmin()]) if len(gaps) else np.nan

    def _around(self, x: float, y: float, heading: float, reach: float) -> tuple[Floats, ...]:
        """For each sample in reach: its distance, its height abreast, and its unsigned cosine."""
        margin, half = reach + self._spacing, self._spacing / 2
        strip = self._samples[:, slice(*self._samples[0].searchsorted([x - margin, x + margin]))]
        xs, ys, zs, dx, dy, dz = strip[:, np.abs(strip[1] - y) < margin]
        along = ((x - xs) * dx + (y - ys) * dy).clip(-half, half)
        away = np.sqrt((xs + along * dx - x) ** 2 + (ys + along * dy - y) ** 2)
        cosines = np.abs(dx * np.cos(heading) + dy * np.sin(heading))
        kept = away < reach
        return away[kept], (zs + along * dz)[kept], cosines[kept]
