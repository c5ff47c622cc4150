"""Logged traffic does what it did, until it has a reason not to."""

import numpy as np
import pytest

from tests.helpers.running import BRAKE, COAST, digest, follow, hold, play
from tests.helpers.scenes import logged

TIME = 0.1 * np.arange(91)


def brake_to_a_stop(env):
    return [BRAKE if env.agent_state()["speed"][0] > 0.3 else COAST]


@pytest.mark.parametrize("dt", [0.05, 0.1, 0.25])
@pytest.mark.parametrize("traffic", ["idm", "pretrained"])
def test_undisturbed_traffic_is_exactly_on_its_log(traffic, dt):
    """Car 1 tailgates the agent. Car 2 appears late, waits, and then drives off."""
    x = [10 * TIME, 10 * TIME - 6, 50 + np.maximum(TIME - 5, 0) ** 2]
    scene = logged(x, [[0], [0], [4]], valid=[TIME >= 0, TIME >= 0, TIME > 2])
    for car in (1, 2):
        replayed, reactive = (
            follow(play(scene, traffic=kind, dt=dt), car, int(8 / dt))
            for kind in ("replay", traffic)
        )
        for key in ("x", "y", "heading", "speed"):
            assert np.array_equal(replayed[key], reactive[key])


def test_a_queue_behind_an_agent_that_brakes_stops_in_time():
    scene = logged([12 * TIME - 14 * place for place in range(4)])
    assert follow(play(scene), 1, act=brake_to_a_stop)["collided"].any()
    for car in (1, 2, 3):
        env = play(scene, traffic="idm", lane_changes=False)
        states = follow(env, car, 88, brake_to_a_stop)
        assert not states["collided"].any()
        assert states["speed"][-1] < 1


def test_a_late_car_catches_up_with_its_log_and_does_not_pass_it():
    time = 0.1 * np.arange(250)
    logged_x = np.minimum(10 * time, 120)
    scene = logged([40 + 0 * time, logged_x], [8 * time - 30, 0 * time], [[np.pi / 2], [0]])
    lag = logged_x[1:241] - follow(play(scene, traffic="idm"), 1, 240)["x"]
    assert lag.max() > 3
    assert lag.min() > -0.3
    assert lag[-1] < 0.5


def test_a_car_does_not_appear_just_behind_an_agent_that_has_left_its_log():
    scene = logged([10 * TIME, 10 * TIME - 30], valid=[TIME >= 0, TIME > 3.5])
    assert follow(play(scene), 0, act=brake_to_a_stop)["collided"].any()
    assert not follow(play(scene, traffic="idm"), 0, act=brake_to_a_stop)["collided"].any()


@pytest.mark.parametrize("scripted", [False, True])
def test_traffic_brakes_for_what_was_put_into_its_way(scripted):
    scene = logged([0 * TIME, 12 * TIME, 70 + 0 * TIME], [[50], [0], [0]])
    scene.tracks.scripted = np.array([False, False, scripted])
    assert follow(play(scene), 1)["collided"].any()
    assert not follow(play(scene, traffic="idm"), 1)["collided"].any()


def test_a_snapshot_knows_who_is_still_replayed():
    scene = logged([12 * TIME - 25 * place for place in range(4)])
    env, other = (play(scene, traffic="idm") for _ in range(2))
    hold(env, BRAKE, 10)
    other.restore(env.snapshot())
    assert digest(env, 120) == digest(other, 120)
