"""Goals without the logged future: along the lanes, by random turns, as far as speed suggests."""

from collections.abc import Iterator

import numpy as np

from drive._core import Map
from drive.env import Drive
from drive.env.lane_graph import lane_graph
from drive.evaluation.sim_agents.present import SECONDS, is_driven, uniform
from drive.policies.run import Table
from drive.scenes.maps import build_map
from drive.scenes.scene import PARKED_SPEED, Floats, Scene

# In metres.
_ON_LANE = 3.0  # from its centre, for one that moves
_WAITING_ON_LANE = 1.0  # one that stands further aside is taken to be parked
_OTHER_LEVEL = 3.0
_SHORTEST_LEG = 20.0
_RENEW_WITHIN = 8.0  # of the goal's circle, so that a pass on the next lane counts too

_LEG_FACTORS = (0.6, 1.4)  # on the way that the present speed would cover
_ALONG_LANE = 0.7  # the least cosine between a heading and its lane
_METRES_PER_COSINE = 10.0  # weighs a lane's direction against its distance
_STRAIGHT_ON = 0.87  # the least cosine of an exit that is no turn
_STRAIGHT_ODDS = 4.0
_RENEW_SECONDS = 0.3


class Lanes:
    """A scene's lanes, with points as complex numbers, and where on them its drivers are."""

    def __init__(self, now: Scene) -> None:
        roads = Scene(now.id, now.roads)
        self._graph = lane_graph(Map(build_map(roads)), roads, False)
        self._points = [lane["points"][:, 0] + 1j * lane["points"][:, 1] for lane in self._graph]
        self._metres = [np.append(0, np.abs(np.diff(each)).cumsum()) for each in self._points]
        self._speeds = np.hypot(now.tracks.vx, now.tracks.vy)[:, 0]
        self.places = self._find_places(now) if self._graph else {}

    def goals(self, index: int, seed: int) -> Iterator[complex]:
        """One after another for an object in `places`. Where the lanes end they go straight on."""
        generator = np.random.PCG64([seed, index])
        lane, along = self.places[index]
        leg = max(self._speeds[index] * SECONDS, _SHORTEST_LEG)
        while True:
            along += leg * uniform(generator, *_LEG_FACTORS, 1)[0]
            while along > self._metres[lane][-1] and self._graph[lane]["exits"]:
                along -= self._metres[lane][-1]
                lane = self._draw_exit(lane, generator)
            beyond = max(along - self._metres[lane][-1], 0)
            point = np.interp(along, self._metres[lane], self._points[lane])
            yield complex(point + beyond * self._last_direction(lane))

    def _last_direction(self, lane: int) -> complex:
        return complex(np.exp(1j * np.angle(self._points[lane][-1] - self._points[lane][-2])))

    def _draw_exit(self, lane: int, generator: np.random.PCG64) -> int:
        exits = self._graph[lane]["exits"]
        exits = [each for each in exits if self._graph[each]["usable"]] or exits
        turns = np.array([self._last_direction(each) for each in exits])
        straight = (turns / self._last_direction(lane)).real > _STRAIGHT_ON
        odds = np.where(straight, _STRAIGHT_ODDS, 1).cumsum()
        return int(exits[odds.searchsorted(uniform(generator, 0, odds[-1], 1)[0])])

    def _find_places(self, now: Scene) -> dict[int, tuple[int, float]]:
        """For each driver that is on a lane: that lane, and the metres along it."""
        counts = [len(points) - 1 for points in self._points]
        lanes = np.repeat(np.arange(len(counts)), counts)
        usable = np.repeat([lane["usable"] for lane in self._graph], counts)
        starts = np.concatenate([points[:-1] for points in self._points])
        spans = np.concatenate([np.diff(points) for points in self._points])
        metres = np.concatenate([each[:-1] for each in self._metres])
        heights = np.concatenate([lane["points"][:-1, 2] for lane in self._graph])
        rises = np.concatenate([np.diff(lane["points"][:, 2]) for lane in self._graph])
        lengths, directions = np.abs(spans), np.exp(1j * np.angle(spans))
        tracks, places = now.tracks, {}
        for index in np.flatnonzero(is_driven(tracks)).tolist():
            x, y, z, heading, vx, vy = (
                getattr(tracks, name)[index, 0] for name in ("x", "y", "z", "heading", "vx", "vy")
            )
            seen = (x + 1j * y - starts) / directions
            along = seen.real.clip(0, lengths)
            away = np.abs(seen - along)
            above = np.abs(z - heights - rises * along / np.maximum(lengths, 1e-6))
            cosines = (directions * np.exp(-1j * heading)).real
            if self._speeds[index] < PARKED_SPEED:
                fits = usable & (away < _WAITING_ON_LANE)
            else:
                fits = (away < _ON_LANE) & (vx * np.cos(heading) + vy * np.sin(heading) > 0)
            fits &= cosines > _ALONG_LANE
            if fits.any():
                # Levels count only against each other, as some sources give roads no height.
                fits &= above < above[fits].min() + _OTHER_LEVEL
                best = np.where(fits, away - _METRES_PER_COSINE * cosines, np.inf).argmin()
                places[index] = int(lanes[best]), float(metres[best] + along[best])
        return places


class Guide:
    """Gives a run's drivers their goals, and the next before they would stop at one."""

    def __init__(self, lanes: Lanes, env: Drive, seed: int) -> None:
        self._env = env
        ids = env.agent_state()["id"].tolist()
        rows = [row for row in np.flatnonzero(env.masks).tolist() if ids[row] in lanes.places]
        self._goals = {row: lanes.goals(ids[row], seed) for row in rows}
        self._renew(rows)

    def after_step(self, state: Table, seconds_left: float) -> None:
        to_goal: Floats = np.hypot(state["goal_x"] - state["x"], state["goal_y"] - state["y"])
        speed = np.abs(state["speed"])
        # One that would not arrive in time keeps its goal: it may be pacing itself by the clock.
        near = np.minimum(np.maximum(_RENEW_WITHIN, speed * _RENEW_SECONDS), speed * seconds_left)
        arriving = self._env.masks & (to_goal - self._env.goal_radius < near)
        self._renew([row for row in np.flatnonzero(arriving).tolist() if row in self._goals])

    def _renew(self, rows: list[int]) -> None:
        if rows:
            goals = np.array([next(self._goals[row]) for row in rows])
            self._env.set_state(rows, goal_x=goals.real, goal_y=goals.imag)
