"""Noticing objects that float above their map or lie under it, where they meet no road edge."""

from __future__ import annotations

import numpy as np

from drive.scenes.scene import Scene

_FAR = 4.0  # metres between the underside of an object and the roads around it
_REACH = 15.0  # how far those roads may be, along x and y
_SHARE = 0.25  # of the objects; fewer may be on a footbridge or in a car park that is not mapped


def height_warnings(scene: Scene) -> list[str]:
    """A warning if many objects first appear far above or below the lanes and edges near them."""
    lines = [road.points for road in scene.roads if road.kind in ("lane", "road_edge")]
    tracks = scene.tracks
    if not lines or not len(tracks):
        return []
    starts = np.concatenate([line[:-1] for line in lines]).T
    ends = np.concatenate([line[1:] for line in lines]).T
    low, high = np.minimum(starts, ends, order="C"), np.maximum(starts, ends, order="C")
    gaps = []
    for index in np.flatnonzero(tracks.valid.any(axis=1)):
        at = index, tracks.valid[index].argmax()
        x, y, z = tracks.x[at], tracks.y[at], tracks.z[at] - tracks.height[index] / 2
        near = (low[0] < x + _REACH) & (high[0] > x - _REACH)
        near &= (low[1] < y + _REACH) & (high[1] > y - _REACH)
        if near.any():  # on stacked roads, the nearest level counts
            above = z - np.clip(z, low[2, near], high[2, near])
            gaps.append(above[np.abs(above).argmin()])
    far = sorted(gap for gap in gaps if abs(gap) > _FAR)
    if not far or len(far) < _SHARE * len(gaps):
        return []
    gap = far[len(far) // 2]
    return [
        f"{len(far):,} of {len(tracks):,} objects lie far {'above' if gap > 0 else 'below'} the "
        f"roads (about {abs(gap):,.0f} m), so they meet no road edge: check their z"
    ]
