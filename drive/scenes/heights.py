"""Putting on the road what has no height, and logs and goals that miss the map's heights.

- An object or a goal without a height lies on the nearest road. So does an object whose height is
  always 0 where the roads are not.
- So does a goal that misses the roads, if its height is 0 or that of its log's end, as after an
  edit of its x and y.
- A light, sign, line or edge at height 0 that misses the lanes all along is laid on them.
- A log whose objects nearly all miss the roads is moved as a whole. If no one amount fits, each
  object lies on the road.
- Where roads cross, an object takes the one along its heading, a goal the one that runs from its
  object towards it, and a path keeps to its level.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from drive.scenes.ground import Ground
from drive.scenes.scene import USUAL_SIZES, Floats, Road, Scene, Tracks

# In metres.
_ASTRAY = 1.0  # between an underside and the roads by it; measured logs are nearer
_FLOATING = 4.0  # the gap that `drive info` reports

_FEW = 0.25  # of the objects; so many may be on a footbridge or in a car park that is not mapped
_GAINED_PER_LOST = 10  # objects that moving a whole log must put on the road, for one taken off it
# Metres sideways that count as much as a metre up or down.
_PULL_OF_A_GUESS, _PULL_OF_THE_LAST_STEP = 0.2, 3.0


def on_the_road(scene: Scene) -> Scene:
    """A checked scene with the heights that it is simulated at. The given one is not changed."""
    lines = [road.points for road in scene.roads if road.kind == "lane"]
    roads, signals, tracks = scene.roads, scene.signals, scene.tracks
    if any(line[:, 2].any() for line in lines):
        lanes = Ground(lines)
        roads = [r if r.kind == "lane" else r._with_points(_draped(r.points, lanes)) for r in roads]
        signals = [
            replace(s, stop_point=_draped(s.stop_point[None], lanes)[0]) for s in scene.signals
        ]
    if tracks.valid.any():
        tracks = _Placer(tracks, _ground(roads)).placed(scene.ego_index)
    return replace(scene, roads=roads, signals=signals, tracks=tracks)


def height_warnings(scene: Scene) -> list[str]:
    """A warning if many objects are simulated far above or below the roads near them."""
    if not scene.tracks.valid.any():
        return []
    scene = on_the_road(scene)
    placer = _Placer(scene.tracks, _ground(scene.roads))
    gaps = np.array([placer.gap(index, steps[0]) for index, steps in placer.steps.items()])
    far = np.sort(gaps[np.abs(gaps) > _FLOATING])
    if not len(far) or len(far) < _FEW * np.isfinite(gaps).sum():
        return []
    gap = far[len(far) // 2]
    return [
        f"{len(far):,} of {len(scene.tracks):,} objects lie far {'above' if gap > 0 else 'below'} "
        f"the roads (about {abs(gap):,.0f} m): check their z"
    ]


def _ground(roads: list[Road]) -> Ground:
    return Ground(road.points for road in roads if road.kind in ("lane", "road_edge"))


def _draped(points: Floats, lanes: Ground) -> Floats:
    """Points at z = 0 were given without heights, if all of them miss the lanes by them."""
    if points[:, 2].any() or not all(abs(lanes.gap(*point)) > _ASTRAY for point in points):
        return points
    return np.array([(x, y, lanes.height(x, y, 0, 0, 0)) for x, y, _ in points])


class _Placer:
    """Works out the heights of the objects' undersides, and from those their goals'."""

    def __init__(self, tracks: Tracks, ground: Ground) -> None:
        self._tracks, self._ground = tracks, ground
        self._half = np.where(tracks.height > 0, tracks.height, USUAL_SIZES[tracks.type, 2]) / 2
        self._z, self._goal = tracks.z.astype(float), tracks.goal.astype(float)
        self.steps = {i: np.flatnonzero(row) for i, row in enumerate(tracks.valid) if row.any()}

    def gap(self, index: int, step: int) -> float:
        x, y, _ = self._pose(index, step)
        return self._ground.gap(x, y, self._underside(index, step))

    def placed(self, ego: int | None) -> Tracks:
        gaps = {index: self.gap(index, steps[0]) for index, steps in self.steps.items()}
        for index, steps in self.steps.items():
            if not self._z[index, steps].any() and self._zero_is_no_height(index):
                self._z[index], gaps[index] = np.nan, np.nan
        near = [index for index, gap in gaps.items() if np.isfinite(gap)]
        if near and np.median([abs(gaps[index]) for index in near]) > _ASTRAY:
            self._move_whole_log(near)
        order = sorted(self.steps, key=lambda index: index != ego)
        known = (self._underside(index, self.steps[index][0]) for index in order)
        guess = next((z for z in known if np.isfinite(z)), 0.0)
        for index, steps in self.steps.items():
            logged_end = self._z[index, steps[-1]]
            self._fill_log(index, guess)
            self._fill_goal(index, logged_end)
        return replace(self._tracks, z=self._z, goal=self._goal)

    def _pose(self, index: int, step: int) -> tuple[float, float, float]:
        tracks, at = self._tracks, (index, step)
        return float(tracks.x[at]), float(tracks.y[at]), float(tracks.heading[at])

    def _underside(self, index: int, step: int) -> float:
        return float(self._z[index, step] - self._half[index])

    def _zero_is_no_height(self, index: int) -> bool:
        """Files and arrays without heights hold zeros. On a road at zero they are true."""
        steps = self.steps[index]
        places = (self._pose(index, step)[:2] for step in (*steps[:-1:10], steps[-1]))
        return any(abs(self._ground.gap(x, y, 0)) > _ASTRAY for x, y in places)

    def _move_whole_log(self, near: list[int]) -> None:
        """Some sources measure their logs from another zero than their map."""
        ends = [(index, step) for index in near for step in self.steps[index][[0, -1]]]
        before = np.abs([self.gap(*end) for end in ends])
        ends = [end for end, gap in zip(ends, before, strict=True) if np.isfinite(gap)]
        before = before[np.isfinite(before)] <= _ASTRAY
        errors = [self._underside(*e) - self._ground.height(*self._pose(*e), 0, 0) for e in ends]
        error, given = sorted(errors)[len(errors) // 2], self._z
        self._z = given - error
        after = np.abs([self.gap(*end) for end in ends]) <= _ASTRAY
        if (~after).mean() > _FEW > before.mean():  # no one amount fits them all
            self._z[:] = np.nan
        elif (after & ~before).sum() > _GAINED_PER_LOST * (before & ~after).sum():
            self._goal[:, 2] -= np.where(self._goal[:, 2] == 0, 0, error)
        else:
            self._z = given

    def _fill_log(self, index: int, guess: float) -> None:
        """Each step keeps to the level of the one before, so a path passes under a bridge."""
        steps = self.steps[index]
        for place in np.flatnonzero(np.isnan(self._z[index, steps])):
            step, z, pull = steps[place], guess, _PULL_OF_A_GUESS
            if place:
                z = self._underside(index, steps[place - 1])
                pull = _PULL_OF_THE_LAST_STEP if steps[place - 1] == step - 1 else pull
            pose = self._pose(index, step)
            if self._ground and not (place and pose == self._pose(index, steps[place - 1])):
                z = self._ground.height(*pose, z, pull)
            self._z[index, step] = z + self._half[index]

    def _fill_goal(self, index: int, logged_end: float) -> None:
        """A goal is where the object's centre would be.

        One at the height where the log ends may have been moved since, so that is only a guess.
        """
        last = self.steps[index][-1]
        (x, y, z), (from_x, from_y, _) = self._goal[index], self._pose(index, last)
        end = self._z[index, last]
        if z != 0 and abs(z - logged_end) > _ASTRAY:
            return
        if not self._ground or max(abs(x - from_x), abs(y - from_y)) < _ASTRAY:
            if np.isnan(z) or (self._ground and abs(z - end) > _ASTRAY):
                self._goal[index, 2] = end
            return
        lift = self._half[index] + np.nan_to_num(self.gap(index, last))
        if np.isnan(z) or abs(self._ground.gap(x, y, z - lift)) > _ASTRAY:
            heading, near = np.arctan2(y - from_y, x - from_x), (end if np.isnan(z) else z) - lift
            self._goal[index, 2] = self._ground.height(x, y, heading, near, _PULL_OF_A_GUESS) + lift
