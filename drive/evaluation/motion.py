"""How drivers move, in a run and in its logs: histograms of five quantities, by one rule."""

import itertools
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drive._core import Rules
from drive.policies.run import Run, Table
from drive.scenes.heights import on_the_road
from drive.scenes.scene import LOG_DT, USUAL_SIZES, Floats, Tracks

Counts = NDArray[np.int64]  # [quantities, BINS + 1]


class Quantity(NamedTuple):
    """Values are rounded to one of `BINS + 1` levels, and those beyond the ends to the ends."""

    unit: str
    low: float
    high: float

    @property
    def levels(self) -> Floats:
        return np.linspace(self.low, self.high, BINS + 1)


BINS = 1000
QUANTITIES = {
    "speed": Quantity("m/s", 0, 50),
    "acceleration": Quantity("m/s²", -10, 10),
    "turn_rate": Quantity("rad/s", -1, 1),
    "gap": Quantity("m", 0, 50),
    "time_to_collision": Quantity("s", 0, 10),
}
_RATE_SECONDS = 0.5  # rates are taken over this long, since logs jitter from frame to frame
_OTHER_LEVEL = 3.0  # metres above or below, as on a bridge

_SAME_FRAME = 1e-6


class Motion(NamedTuple):
    """Of the scored drivers that have a log, over their first episode. Scenes add up."""

    driven: Counts
    logged: Counts
    displacement: float  # each driver's mean distance from its log, summed
    drivers: int


class MotionMeter:
    """Watches a run from its start, for as long as the logs last."""

    def __init__(self, run: Run, tracks: Tracks) -> None:
        self._run, self._tracks, self._dt = run, tracks, run.env._config.step_seconds
        world = run.env._open().groups[0][0]
        self._start = Rules(run.env._config).start_frame(world.map, world.seed)
        drivers = run.env.agent_state()["id"][: run.drivers]
        logged = np.flatnonzero(tracks.valid[:, self._start + 1 :].any(axis=1))
        self._drivers = drivers[np.isin(drivers, logged)]
        self.watched = self._drivers[np.isin(self._drivers, drivers[run.scored[: run.drivers]])]
        logged_steps = int((tracks.steps - 1 - self._start + _SAME_FRAME) * LOG_DT / self._dt) + 1
        self._steps = min(logged_steps, run.env._config.steps_for(*run.env.episode_lengths))
        self._driven, self._driving = _Histograms(self.watched, self._dt), self.watched
        self._displacement: dict[int, float] = {}
        self._look()

    def after_step(self, ended: Table | None) -> None:
        if ended is not None:
            first = np.isin(ended["id"], self._driving)
            ids, metres = ended["id"][first], ended["log_displacement"][first]
            self._displacement |= zip(ids.tolist(), metres.tolist(), strict=True)
            self._driving = np.setdiff1d(self._driving, ids)
        if not self._run.over:
            self._look()

    def motion(self) -> Motion:
        logged = _Histograms(self.watched, self._dt)
        for objects, driving in self._logs():
            logged.add(objects, driving)
        displacement = sum(self._displacement.values())
        return Motion(self._driven.counts, logged.counts, displacement, len(self.watched))

    def _look(self) -> None:
        if len(self._driving) and self._driven.steps < self._steps:
            self._driven.add(self._run.env.state(), self._driving)

    def _logs(self) -> Iterator[tuple[Table, NDArray[Any]]]:
        """Step by step, the logged objects and the drivers among them that are still under way.

        A logged driver's episode ends at its goal too. Otherwise the logs alone would have the
        wait at a red light that follows, and cars ahead that the simulator takes away.
        """
        env, goals = self._run.env, self._tracks.goal
        arrived = np.zeros(len(goals), bool)
        for step in range(self._steps):
            objects = _logged_objects(self._tracks, self._start + step * self._dt / LOG_DT)
            ids = objects["id"]
            if step and env.task == "goal" and env.goal_behavior != "new_goal":
                to_goal = np.hypot(objects["x"] - goals[ids, 0], objects["y"] - goals[ids, 1])
                arrived[ids] |= (to_goal <= env.goal_radius) & np.isin(ids, self._drivers)
            if env.goal_behavior != "stop":
                objects = {name: values[~arrived[ids]] for name, values in objects.items()}
            yield objects, self.watched[~arrived[self.watched]]


def start_meter(run: Run, scene: str) -> MotionMeter | None:
    """For a run that has just begun. None if no scored driver has a log."""
    meter = MotionMeter(run, on_the_road(run.env.scene(scene)).tracks)
    return meter if len(meter.watched) else None


def _logged_objects(tracks: Tracks, frame: float) -> Table:
    """As `Drive.state` would give them. Between two frames, those that are valid in both."""
    before = int(frame + _SAME_FRAME)
    share = frame - before
    after = min(before + (share > _SAME_FRAME), tracks.steps - 1)
    ids = np.flatnonzero(tracks.valid[:, before] & tracks.valid[:, after])

    def between(log: Floats) -> Floats:
        return log[ids, before] + share * (log[ids, after] - log[ids, before])

    heading = tracks.heading[ids, before]
    heading = heading + share * _wrapped(tracks.heading[ids, after] - heading)
    vx, vy = between(tracks.vx), between(tracks.vy)
    sizes = np.column_stack([tracks.length[ids], tracks.width[ids]])
    length, width = np.where(sizes > 0, sizes, USUAL_SIZES[tracks.type[ids], :2]).T
    return {name: between(getattr(tracks, name)) for name in "xyz"} | {
        "id": ids,
        "heading": heading,
        "speed": np.copysign(np.hypot(vx, vy), vx * np.cos(heading) + vy * np.sin(heading)),
        "length": length,
        "width": width,
    }


def _wrapped(angles: Floats) -> Floats:
    return (angles + np.pi) % (2 * np.pi) - np.pi


class _Histograms:
    """Counts the quantities of some drivers, from all the objects at one step after another."""

    def __init__(self, ids: NDArray[Any], dt: float) -> None:
        self.counts: Counts = np.zeros((len(QUANTITIES), BINS + 1), np.int64)
        self.steps = 0
        self._ids = np.sort(ids)
        lag = max(1, round(_RATE_SECONDS / dt))
        self._seconds = lag * dt
        # The speeds and headings of the last steps, with NaN for a driver that was not there.
        self._recent = deque(itertools.repeat(np.full((2, len(ids)), np.nan), lag), lag)

    def add(self, objects: Table, driving: NDArray[Any]) -> None:
        own = np.flatnonzero(np.isin(objects["id"], driving))
        now = np.full_like(self._recent[0], np.nan)
        now[:, self._ids.searchsorted(objects["id"][own])] = (
            objects["speed"][own],
            objects["heading"][own],
        )
        gained, turned = now - self._recent[0]
        self._recent.append(now)
        self.steps += 1
        if not len(own):
            return
        rates = gained / self._seconds, _wrapped(turned) / self._seconds
        samples = np.abs(now[0]), *rates, *_headway(objects, own)
        for counts, (_, low, high), values in zip(
            self.counts, QUANTITIES.values(), samples, strict=True
        ):
            shares = (values[~np.isnan(values)].clip(low, high) - low) / (high - low)
            np.add.at(counts, np.rint(shares * BINS).astype(int), 1)


def _headway(objects: Table, own: NDArray[Any]) -> tuple[Floats, Floats]:
    """The gap to the nearest object straight ahead of each of `own`, and the time to close it.

    Both are infinite on a free road, and the time also while the gap does not shrink.
    """
    place, facing = objects["x"] + 1j * objects["y"], np.exp(1j * objects["heading"].astype(float))
    seen, turned = (place - place[own, None]) / facing[own, None], facing / facing[own, None]
    half_length, half_width = objects["length"] / 2, objects["width"] / 2
    cos, sin = np.abs(turned.real), np.abs(turned.imag)
    in_the_way = (
        (seen.real > 0)
        & (np.abs(seen.imag) < half_width[own, None] + half_length * sin + half_width * cos)
        & (np.abs(objects["z"] - objects["z"][own, None]) < _OTHER_LEVEL)
    )
    gaps = seen.real - half_length[own, None] - half_length * cos - half_width * sin
    gaps = np.where(in_the_way, gaps.clip(0), np.inf)
    nearest = np.arange(len(own)), gaps.argmin(axis=1)
    gap, closing = gaps[nearest], objects["speed"][own] - (objects["speed"] * turned.real)[nearest]
    return gap, np.divide(gap, closing, out=np.full(len(own), np.inf), where=closing > 0)
