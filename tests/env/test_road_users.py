"""Each kind of road user moves as its kind does, within the limits that it is given."""

import numpy as np
import pytest

from drive import Drive, ObjectType
from tests.helpers.running import follow, play, random_actions
from tests.helpers.scenes import logged, posed

MODELS = pytest.mark.parametrize("dynamics_model", ["classic", "jerk"])
AGENTS = {"control_mode": "control_agents", "action_type": "continuous"}


def holding(action, steps=80, speed=0.0, type=ObjectType.VEHICLE, **settings):
    env = play(posed([0.0], speed=speed, type=type), **AGENTS | settings)
    return follow(env, 0, steps, lambda env: [action])


@MODELS
@pytest.mark.parametrize("speed", [19.8, -9.0])
def test_one_that_is_faster_than_max_speed_slows_to_it(dynamics_model, speed):
    speeds = holding((0, 0), speed=speed, max_speed=5, dynamics_model=dynamics_model)["speed"]
    assert speeds[40:] == pytest.approx(np.copysign(5, speed))
    assert np.abs(np.diff(speeds)).max() < 0.41


@MODELS
@pytest.mark.parametrize(("type", "top"), [(ObjectType.PEDESTRIAN, 3), (ObjectType.CYCLIST, 12)])
def test_people_have_a_top_speed_and_do_not_reverse(dynamics_model, type, top):
    about = {"type": type, "dynamics_model": dynamics_model, "episode_length": 200}
    forwards = holding((1, 0), 150, **about)["speed"]
    assert forwards.max() == pytest.approx(top)
    assert np.diff(forwards).max() < 0.21
    assert holding((-1, 0), speed=2.0, **about)["speed"].min() == 0


@MODELS
def test_a_pedestrian_turns_on_the_spot_and_a_cyclist_does_not(dynamics_model):
    walker = holding((0, 1), 5, type=ObjectType.PEDESTRIAN, dynamics_model=dynamics_model)
    assert walker["heading"] == pytest.approx(0.3 * np.arange(1, 6), abs=1e-3)
    assert not walker["x"].any()
    cyclist = holding((0, 1), 5, type=ObjectType.CYCLIST, dynamics_model=dynamics_model)
    assert not cyclist["heading"].any()


def test_a_pedestrian_walks_where_it_faces_whatever_it_is_told():
    env = play(posed([0.0], type=ObjectType.PEDESTRIAN), control_mode="control_agents")
    rng = np.random.default_rng(0)
    seen = follow(env, 0, act=lambda env: random_actions(env, rng))
    steps = np.diff(seen["x"] + 1j * seen["y"])
    assert 0 < np.abs(steps).max() <= 0.3
    assert (steps * np.exp(-1j * seen["heading"][1:])).real.min() >= 0


@MODELS
def test_the_expert_walks_a_pedestrian_round_a_corner(dynamics_model):
    way = 0.14 * np.arange(80)
    x, y = np.minimum(way, 5), np.maximum(way - 5, 0)
    scene = logged([x], [y], [np.where(y > 0, np.pi / 2, 0)], type=ObjectType.PEDESTRIAN)
    env = play(scene, dynamics_model=dynamics_model, **AGENTS)
    seen = follow(env, 0, 78, Drive.expert_actions)
    assert np.hypot(seen["x"] - x[1:79], seen["y"] - y[1:79]).max() < 0.5
