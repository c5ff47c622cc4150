"""A straight street with a logged ego car, which is at x = 0 when an episode starts."""

import numpy as np

from drive import Tracks
from drive.planning import planner
from tests.helpers.running import play
from tests.helpers.scenes import line, logged

LOG_TIMES = 0.1 * np.arange(-10, 81)  # seconds into an episode
STEPS = 81
AHEAD = 0.1 * np.arange(1, 31)  # the times of a plan


def street(limit=0.0, oncoming=False):
    """Lanes at y = 0 and 3.5, between edges at -2 and 5.5."""
    beside = [(-100, 3.5), (900, 3.5)][:: -1 if oncoming else 1]
    return [
        line("lane", (-100, 0), (900, 0), id=1, speed_limit=limit),
        line("lane", *beside, id=2, speed_limit=limit),
        line("road_edge", (-100, -2), (900, -2)),
        line("road_edge", (900, 5.5), (-100, 5.5)),
    ]


def ego_on(roads, *others, x=10 * LOG_TIMES, y=0.0, heading=0.0, signals=(), id="street"):
    """The ego is 4.5 m by 1.9 m, and its goal is where its log ends."""
    x, y = np.broadcast_arrays(x, y)
    scene = logged([x], y, heading, z=0.8, roads=roads, signals=signals, goal=(x[-1], y[-1]), id=id)
    scene.tracks, scene.ego_index = Tracks.concatenate([scene.tracks, *others]), 0
    return scene


def other(x, y=0.0, speed=0.0, **details):
    """A box of the ego's size, which is at `x` when the episode starts."""
    details = {"length": 4.5, "width": 1.9} | details
    return Tracks.from_paths(x + speed * 0.1 * np.arange(-10, 90), y, 0.0, **details)


def start(scene, **settings):
    usual = {"task": "route", "action_type": "continuous", "episode_length": STEPS}
    return play(scene, **usual | settings)


def finish(env, act):
    """The figures of the first row's episode, and its state after each step."""
    states = []
    while not states or not (env.terminals[0] or env.truncations[0]):
        env.step(act())
        states.append(env.agent_state())
    figures = {key: float(values[0]) for key, values in env.episode_stats().items()}
    return figures, {key: np.array([it[key][0] for it in states]) for key in states[0]}


def timetable(x, y=lambda t: 0 * t, heading=lambda t: 0 * t):
    """A plan that gives these functions of the episode's time."""
    return lambda now: np.column_stack([of(now.time + AHEAD) for of in (x, y, heading)])


def figures_of(scene, *motion, **settings):
    """Those of an ego that is put on a timetable."""
    env = start(scene, **settings)
    return finish(env, planner(timetable(*motion), "exact").start(env, 0))[0]


def along_route(now, speed=None):
    """A plan that keeps a speed, by default the car's."""
    metres = (now.ego.speed if speed is None else speed) * AHEAD
    return np.column_stack([np.interp(metres, range(len(now.route)), it) for it in now.route.T])


def situations(env, steps, plan=along_route, **options):
    """All that a planner is given while it drives for so many steps."""
    seen = []
    act = planner(lambda now: seen.append(now) or plan(now), **options).start(env, 0)
    for _ in range(steps):
        env.step(act())
    return seen
