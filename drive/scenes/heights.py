"""Noticing objects that float above their map or lie under it, where they meet nothing."""

from __future__ import annotations

import warnings
from collections.abc import Iterable

import numpy as np

from drive.scenes.scene import Scene

_FAR = 4.0  # metres between the underside of an object and the roads around it
_PAST_A_CAR = 2.0  # and the gap at which it begins to miss the cars on those roads
_REACH = 15.0  # how far those roads may be, along x and y
_SHARE = 0.25  # of the objects; fewer may be on a footbridge or in a car park that is not mapped


def height_warnings(scene: Scene) -> list[str]:
    """A warning if many objects first appear far above or below the lanes and edges near them."""
    gaps = _heights_over_roads(scene, range(len(scene.tracks)))
    far = sorted(gap for gap in gaps.values() if abs(gap) > _FAR)
    if not far or len(far) < _SHARE * len(gaps):
        return []
    gap = far[len(far) // 2]
    return [
        f"{len(far):,} of {len(scene.tracks):,} objects lie far {_side(gap)} the "
        f"roads (about {abs(gap):,.0f} m): check their z"
    ]


def warn_of_paths_off_the_ground(scene: Scene) -> None:
    """A path's z is 0 by default, and the roads of a log seldom are."""
    scripted = np.flatnonzero(scene.tracks._scripted()).tolist()
    for index, gap in _heights_over_roads(scene, scripted).items() if scripted else ():
        if abs(gap) > _PAST_A_CAR:
            warnings.warn(
                f"scene {scene.id!r}: object {index} starts {abs(gap):.1f} m {_side(gap)} the "
                "roads near it, so cars will pass it untouched: give Tracks.from_paths its z",
                stacklevel=1,
            )
            return


def _side(gap: float) -> str:
    return "above" if gap > 0 else "below"


def _heights_over_roads(scene: Scene, objects: Iterable[int]) -> dict[int, float]:
    """That of each object's underside where it first appears, if there are roads near it."""
    lines = [road.points for road in scene.roads if road.kind in ("lane", "road_edge")]
    if not lines:
        return {}
    starts = np.concatenate([line[:-1] for line in lines]).T
    ends = np.concatenate([line[1:] for line in lines]).T
    low, high = np.minimum(starts, ends, order="C"), np.maximum(starts, ends, order="C")
    tracks, gaps = scene.tracks, {}
    for index in (index for index in objects if tracks.valid[index].any()):
        at = index, tracks.valid[index].argmax()
        x, y, z = tracks.x[at], tracks.y[at], tracks.z[at] - tracks.height[index] / 2
        near = (low[0] < x + _REACH) & (high[0] > x - _REACH)
        near &= (low[1] < y + _REACH) & (high[1] > y - _REACH)
        if near.any():  # on stacked roads, the nearest level counts
            above = z - np.clip(z, low[2, near], high[2, near])
            gaps[index] = float(above[np.abs(above).argmin()])
    return gaps
