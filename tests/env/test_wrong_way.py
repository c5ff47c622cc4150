"""Driving against the lane that the car is in."""

import numpy as np
import pytest

from drive import ObjectType
from tests.helpers.running import hold, play, started, steps_of
from tests.helpers.scenes import line, posed


def two_way(apart=3.5, climb=0.0):
    own = line("lane", (-200, 0, -climb), (200, 0, climb))
    return [own, line("lane", (200, apart, climb), (-200, apart, -climb))]


def drive(roads, y, heading=0.0, speed=10.0, type=ObjectType.VEHICLE, x=0.0, **settings):
    scene = posed([x], y, heading, z=0.8, speed=speed, roads=roads, type=type)
    rewards = {"reward_wrong_way": -1.0, "reward_offroad_collision": 0.0}
    settings = rewards | {"control_mode": "control_agents"} | settings
    return hold(play(scene, episode_length=30, **settings), steps=30)


@pytest.mark.parametrize("climb", [0, 5])
@pytest.mark.parametrize(
    ("y", "heading", "speed", "wrong"),
    [
        (0.0, 0, 10, False),
        (2.0, 0, 10, False),  # still partly in its own lane
        (3.5, 0, 10, True),
        (5.0, 0, 2, True),
        (6.0, 0, 10, False),  # in no lane
        (3.5, np.pi, 10, False),
        (0.0, np.pi, 10, True),
        (3.5, 0, 0, False),
        (0.0, 0, -2, False),  # parking
        (0.0, 0, -5, True),
        (3.5, 0, -5, False),
        (-9.0, np.pi / 2, 10, False),
    ],
)
def test_every_step_against_the_lane_is_paid(y, heading, speed, wrong, climb):
    seen = drive(two_way(climb=climb), y, heading, speed)
    assert seen["rewards"].ravel().tolist() == [-1.0 * wrong] * 30
    assert seen["infos"][0]["wrong_way_rate"] == wrong
    assert seen["infos"][0]["return_wrong_way"] == -30 * wrong


def test_it_is_measured_without_a_weight():
    seen = drive(two_way(), 3.5, reward_wrong_way=0.0)
    assert (seen["infos"][0]["wrong_way_rate"], seen["rewards"].any()) == (1, False)


@pytest.mark.parametrize("climb", [0, 5])
def test_drifting_through_the_oncoming_lane_is_noticed_within_a_few_metres(climb):
    steps = steps_of(drive(two_way(climb=climb), 1.5, np.arcsin(0.2))["rewards"])
    assert steps == list(range(steps[0], steps[-1] + 1))
    assert 5 <= steps[0] <= 10
    assert 19 <= steps[-1] <= 22


def test_no_way_is_wrong_where_lanes_overlap_or_cross():
    assert not drive(two_way(apart=1.0), 1.0)["rewards"].any()
    crossing = line("lane", (15, -50), (15, 50))
    paid = steps_of(drive([*two_way(), crossing], 3.5)["rewards"])
    assert {1, 8, 26, 30} <= set(paid)
    assert not set(paid) & set(range(11, 21))


def test_a_lane_overhead_does_not_count():
    beside = line("lane", (-99, -3), (99, -3))
    assert not drive([beside, line("lane", (99, 0, 6), (-99, 0, 6))], 0.0)["rewards"].any()


@pytest.mark.parametrize(("type", "wrong"), [(ObjectType.PEDESTRIAN, 0), (ObjectType.CYCLIST, 1)])
def test_pedestrians_may_walk_either_way(type, wrong):
    assert drive(two_way(), 3.5, speed=2.0, type=type)["infos"][0]["wrong_way_rate"] == wrong


def test_a_jump_is_judged_at_once():
    env = play(posed([0.0], speed=10.0, roads=two_way()), reward_wrong_way=-1.0)
    for y in (0.0, 3.5, 0.0):
        env.set_state(0, y=y)
        assert hold(env)["rewards"].item() == -(y > 0)


@pytest.mark.parametrize(("y", "metres"), [(0.0, 30), (2.0, 30), (4.0, -30)])
def test_alignment_is_with_the_lane_under_the_car(y, metres):
    seen = drive(two_way(apart=4.0), y, reward_lane_alignment=1.0)
    assert seen["infos"][0]["return_lane_alignment"] == pytest.approx(metres)


@pytest.mark.parametrize("style", ["plain", "lively"])
def test_the_reactive_driver_keeps_to_its_side(style):
    settings = {"goal_behavior": "new_goal", "episode_length": 300, "resample_frequency": 0}
    env = started(num_agents=128, num_maps=3, town_size=2, town_style=style, **settings)
    for _ in range(300):
        env.step(env.idm_actions())
    stats = env.episode_stats()
    assert stats["distance"].mean() > 50
    assert not stats["wrong_way_rate"].any()
