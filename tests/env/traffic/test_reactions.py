"""What a reactive driver does about one other car, one light or one bend."""

import numpy as np
import pytest

from drive import Drive, Light, ObjectType, Signal
from scripts.traffic_study import first_episodes
from tests.helpers.running import follow, play
from tests.helpers.scenes import line, logged, posed, ring

TIME = 0.1 * np.arange(91)


@pytest.mark.parametrize("kind", [ObjectType.VEHICLE, ObjectType.CYCLIST])
def test_traffic_stops_behind_a_standing_agent_where_its_log_drives_on(kind):
    scene = logged([60 + 0 * TIME, 12 * TIME], type=[ObjectType.VEHICLE, kind])
    assert follow(play(scene), 1)["collided"].any()
    follower = follow(play(scene, traffic="idm", lane_changes=False, episode_length=200), 1, 150)
    assert not follower["collided"].any()
    assert follower["speed"][-1] < 0.05
    assert 0.5 < 60 - (4.5 + follower["length"][-1]) / 2 - follower["x"][-1] < 3
    assert np.diff(follower["speed"]).min() > -0.4


def test_by_default_traffic_passes_an_agent_that_stops_in_front_of_it():
    scene = logged([60 + 0 * TIME, 12 * TIME])
    follower = follow(play(scene, traffic="idm", episode_length=200), 1, 190)
    assert not follower["collided"].any()
    assert follower["x"][-1] > 90


def test_traffic_gives_way_to_an_agent_that_crosses_first():
    x, y = [40 + 0 * TIME, 10 * TIME], [8 * TIME - 30, 0 * TIME]
    scene = logged(x, y, [[np.pi / 2], [0]])
    assert follow(play(scene), 1)["collided"].any()
    crossing = follow(play(scene, traffic="idm"), 1)
    assert not crossing["collided"].any()
    assert crossing["speed"].min() < 9
    assert crossing["x"][-1] > 50


def test_late_traffic_waits_at_a_red_light_and_leaves_on_green():
    """Its log runs the light. The agent crosses just ahead of it, and so disturbs it."""
    x, y = [30 + 0 * TIME, 12 * TIME], [8 * TIME - 20, 0 * TIME]
    scene = logged(x, y, [[np.pi / 2], [0]], roads=[line("lane", (0, 0), (200, 0), id=1)])
    states = np.repeat(np.array([Light.RED, Light.GREEN], np.uint8), 120)
    scene.signals = [Signal(np.array([60.0, 0, 0]), states, 1)]
    car = follow(play(scene, traffic="idm", episode_length=200), 1, 160)
    assert 55 < car["x"][118] < 60 - 4.5 / 2
    assert car["x"][-1] > 70
    assert not car["ran_red_light"].any()


@pytest.mark.parametrize("action_type", ["continuous", "discrete"])
@pytest.mark.parametrize("dynamics_model", ["classic", "jerk"])
def test_the_policy_eases_on_to_the_lane_centre(action_type, dynamics_model):
    lane = line("lane", (-10, 0), (500, 0))
    scene = posed([0.0], 1.5, speed=10.0, goal=(450, 0), roads=[lane])
    env = play(scene, action_type=action_type, dynamics_model=dynamics_model)
    car = follow(env, 0, act=Drive.idm_actions)
    assert np.abs(np.diff(car["y"])).max() < 0.25
    assert np.abs(car["y"][-30:]).max() < 0.15


@pytest.mark.parametrize("action_type", ["continuous", "discrete"])
def test_the_policy_waits_behind_a_parked_car_without_creeping_into_it(action_type):
    lane = line("lane", (-10, 0), (500, 0))
    scene = posed([0.0, 60], speed=[10, 0], goal=[(450, 0), (60, 0)], roads=[lane])
    env = play(scene, action_type=action_type, lane_changes=False, episode_length=2000)
    car = follow(env, 0, 1500, Drive.idm_actions)
    assert 60 - 4.5 - 3 < car["x"][200:].min() <= car["x"].max() < 60 - 4.5 - 0.3


def test_by_default_the_policy_passes_a_parked_car():
    lane = line("lane", (-10, 0), (500, 0))
    scene = posed([0.0, 60], speed=[10, 0], goal=[(450, 0), (60, 0)], roads=[lane])
    car = follow(play(scene, episode_length=300), 0, 250, Drive.idm_actions)
    assert not car["collided"].any()
    assert car["x"][-1] > 100
    assert abs(car["y"][-1]) < 0.2


def test_the_policy_slows_for_a_bend():
    settings = {"min_agents_per_world": 1, "max_agents_per_world": 1, "goal_behavior": "new_goal"}
    env = play(ring(radius=15), action_type="continuous", **settings)
    car = follow(env, 0, act=Drive.idm_actions)
    assert car["speed"][-1] == pytest.approx(np.sqrt(3 * 15), rel=0.1)


@pytest.mark.parametrize("action_type", ["continuous", "discrete"])
@pytest.mark.parametrize("dynamics_model", ["classic", "jerk"])
def test_the_policy_sets_off_and_stops_in_comfort(action_type, dynamics_model):
    scene = posed([0.0], speed=0.0, goal=(250, 0), roads=[line("lane", (-10, 0), (500, 0), id=1)])
    states = np.repeat(np.array([Light.RED, Light.GREEN], np.uint8), 250)
    scene.signals = [Signal(np.array([150.0, 0, 0]), states, 1)]
    env = play(scene, action_type=action_type, dynamics_model=dynamics_model, episode_length=500)
    assert first_episodes(env, Drive.idm_actions, "comfort").tolist() == [1]
    assert env.episode_stats()["score"].tolist() == [1]
