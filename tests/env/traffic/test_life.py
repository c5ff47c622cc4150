"""Who lives in a lively town, and traffic with bad habits."""

import numpy as np
import pytest

from drive import ObjectType
from tests.helpers.running import follow, hold, play, python, select, started
from tests.helpers.scenes import logged

TIME = 0.1 * np.arange(600)


@pytest.mark.parametrize("style", ["plain", "lively"])
def test_only_lively_towns_have_moving_cyclists_buses_and_pedestrians(style):
    env = started(town_style=style, num_maps=4, num_agents=256, episode_length=300)
    for _ in range(200):
        env.step(env.idm_actions())
    state = env.state()
    moving = select(state, (state["row"] < 0) & (state["speed"] > 0.5))
    kinds = set(moving["type"].tolist())
    if style == "plain":
        assert not kinds
    else:
        assert kinds == {ObjectType.VEHICLE, ObjectType.CYCLIST, ObjectType.PEDESTRIAN}
        assert moving["length"].max() > 7
        assert moving["speed"][moving["type"] == ObjectType.CYCLIST].max() < 8


def test_lively_drivers_start_under_way_or_from_the_kerb():
    env = started(town_style="lively", num_maps=4, num_agents=512)
    speeds = env.agent_state()["speed"][env.masks]
    assert (speeds > 8).mean() > 0.1
    assert (speeds == 0).mean() > 0.02


@pytest.mark.parametrize("share", [0, 1])
def test_blind_traffic_drives_into_a_standing_agent(share):
    scene = logged([60 + 0 * TIME, 12 * TIME])
    assert follow(play(scene, traffic="idm", blind_traffic=share), 1)["collided"].any() == share


@pytest.mark.parametrize("share", [0, 1])
def test_braking_traffic_brakes_on_an_empty_road_and_goes_on(share):
    scene = logged([0 * TIME, 12 * TIME], [[50], [0]])
    env = play(scene, traffic="idm", braking_traffic=share, episode_length=600)
    speed = follow(env, 1, 550)["speed"]
    assert (np.diff(speed).min() < -0.4) == share
    assert speed.mean() > 6


def test_the_shares_change_no_start():
    settings = {"traffic": "idm", "num_maps": 2, "num_agents": 64}
    usual, wild = started(**settings), started(blind_traffic=0.5, braking_traffic=0.5, **settings)
    assert np.array_equal(usual.state()["x"], wild.state()["x"])
    hold(usual, steps=80), hold(wild, steps=80)
    assert not np.array_equal(usual.state()["x"], wild.state()["x"])


def test_a_long_vehicle_that_hands_back_a_junction_does_not_hang_the_step():
    """Here its overhang, added to a zone's end and taken off again, rounds to just inside."""
    code = """
import numpy as np
from drive import Drive

env = Drive(
    town_style="lively", lane_changes=True, town_size=2, num_maps=1, map_seed=76, num_agents=384,
    min_agents_per_world=96, max_agents_per_world=96, max_roads=0, max_partners=0, max_controls=0,
    episode_length=200, resample_frequency=0, goal_behavior="new_goal",
    collision_behavior="remove", offroad_behavior="remove",
)
env.reset()
random = np.random.default_rng(0)
for _ in range(400):
    env.step(random.integers(91, size=384))
print(env.tick)
"""
    assert python("-c", code).stdout == "400\n"
