"""Under reactive traffic, a scene goes on after its log."""

import numpy as np
import pytest

from drive import Light, Signal
from tests.helpers.running import COAST, digest, follow, hold, play, select
from tests.helpers.scenes import line, logged

TIME = 0.1 * np.arange(91)
ASIDE = 0 * TIME + 60  # The agent stands here, off the road.
HEADINGS = np.pi / 2 * np.arange(4)


def road(*others, **details):
    """A lane of 400 m, with cars that have the logs `others` along it."""
    y = [ASIDE] + [0 * TIME] * len(others)
    return logged([ASIDE, *others], y, roads=[line("lane", (0, 0), (400, 0), id=1)], **details)


def crossroads(last_colours):
    """Four lanes with a light each, in the order of HEADINGS. Traffic keeps right."""
    roads, signals = [], []
    for index, (heading, colour) in enumerate(zip(HEADINGS, last_colours, strict=True)):
        along = np.array([np.cos(heading), np.sin(heading)])
        beside = 2 * np.array([along[1], -along[0]])
        roads.append(line("lane", beside - 120 * along, beside + 120 * along, id=index))
        states = np.full(91, colour, np.uint8)
        signals.append(Signal(np.append(beside - 8 * along, 0), states, index))
    x = [ASIDE, 8 * TIME - 110, 8 * TIME - 90]
    scene = logged(x, [[60], [-2], [-2]], roads=roads)
    scene.signals = signals
    return scene


def colours(env, steps):
    seen = []
    for _ in range(steps):
        env.step([COAST])
        seen.append(env.control_state()["light"])
    return np.array(seen)


@pytest.mark.parametrize("traffic", ["idm", "pretrained"])
def test_a_car_goes_on_along_its_lane_without_a_jump(traffic):
    car = follow(play(road(10 + 10 * TIME), traffic=traffic, episode_length=300), 1, 150)
    assert len(car["x"]) == 150
    assert car["x"][-1] > 130
    assert np.abs(np.diff(car["x"], 2)).max() < 0.06
    assert np.abs(car["y"]).max() < 1


def test_a_queue_that_waited_throughout_drives_off_and_a_parked_car_stays():
    scene = road(96 + 0 * TIME, 89 + 0 * TIME, 40 + 0 * TIME)
    scene.tracks.y[3] = -2.5
    scene.signals = [Signal(np.array([100.0, 0, 0]), np.full(91, Light.RED, np.uint8), 1)]
    for car, leaves in [(1, True), (2, True), (3, False)]:
        states = follow(play(scene, traffic="idm", episode_length=300), car, 250)
        assert np.ptp(states["x"][:90]) == 0
        assert (states["x"][-1] > 110) == leaves
        assert not states["ran_red_light"].any()


def test_new_cars_enter_where_the_lanes_begin_once_the_log_is_over():
    env = play(road(300 + 10 * TIME, 280 + 10 * TIME), traffic="idm", episode_length=700)
    entered = {}
    for step in range(600):
        env.step([COAST])
        state = env.state()
        assert len(state["id"]) <= 4
        assert not state["collided"].any()
        new = select(state, state["id"] > 2)
        entered = {id: (step, x) for id, x in zip(new["id"], new["x"], strict=True)} | entered
    assert len(entered) >= 2
    assert all(step >= 89 and x < 5 for step, x in entered.values())


def test_no_car_enters_beside_an_agent():
    scene = road(300 + 10 * TIME)
    scene.tracks.x[0], scene.tracks.y[0] = 15, 5
    env = play(scene, traffic="idm", episode_length=400)
    hold(env, steps=350)
    assert env.state()["id"].tolist() == [0]


@pytest.mark.parametrize(
    "last",
    [
        [Light.GREEN, Light.RED] * 2,
        [Light.RED, Light.YELLOW] * 2,
        [Light.RED] * 4,
        [Light.UNKNOWN, Light.GREEN, Light.UNKNOWN, Light.UNKNOWN],
    ],
)
def test_lights_cycle_without_conflicting_greens(last):
    seen = colours(play(crossroads(last), traffic="idm", episode_length=900), 800)
    green = seen == Light.GREEN
    assert not (green[:, ::2].any(axis=1) & green[:, 1::2].any(axis=1)).any()
    assert (green[90:].mean(axis=0) > 0.2).all()
    assert not (green[:-1] & (seen[1:] == Light.RED)).any()  # A yellow comes between.


def test_under_replayed_traffic_lights_end_with_the_log():
    seen = colours(play(crossroads([Light.GREEN, Light.RED] * 2), episode_length=200), 150)
    assert (seen[95:] == Light.UNKNOWN).all()


@pytest.mark.parametrize("steps", [50, 95, 300])
def test_a_snapshot_goes_on_in_the_same_way(steps):
    scene = crossroads([Light.GREEN, Light.RED] * 2)
    env, other = (play(scene, traffic="idm", episode_length=400) for _ in range(2))
    hold(env, steps=steps)
    other.restore(env.snapshot())
    assert digest(env, 400) == digest(other, 400)
