"""What fails an episode that arrives, and what does not."""

import numpy as np
import pytest

from drive import Light, Signal
from tests.helpers.running import hold, play, steps_of
from tests.helpers.scenes import line, logged, posed

LANE = line("lane", (-300, 0), (300, 0), id=1)
ONCOMING = line("lane", (300, 3.5), (-300, 3.5), id=2)
CROSSING = line("lane", (12, -200), (12, 200), id=3)


def light(colour, x=10.5, y=0.0, lane=1):
    return Signal([x, y], np.full(9, colour, np.uint8), lane, cyclic=True)


def sign(x, y=-3.0):
    return line("stop_sign", (x, y))


def figures(scene, *keys, **settings):
    env = play(scene, **settings)
    [info] = hold(env, steps=env.episode_length)["infos"]
    return tuple(info[key] for key in keys)


@pytest.mark.parametrize(
    ("y", "more", "offence", "score"),
    [
        (0.0, {}, None, 1),
        (0.0, {"signals": [light(Light.RED)]}, "red_light_rate", 0),
        (3.5, {}, "wrong_way_rate", 0),
        (0.0, {"roads": [LANE, sign(20)]}, "stop_sign_rate", 1),
    ],
)
def test_arriving_is_not_enough(y, more, offence, score):
    scene = posed([0.0], y, speed=10.0, goal=(50, y), **{"roads": [LANE, ONCOMING]} | more)
    assert figures(scene, "arrival_score", "score", offence or "n") == (1, score, 1)


@pytest.mark.parametrize(("parked_y", "wrong"), [(0.0, 0), (-4.0, 1)])
def test_the_oncoming_lane_may_be_used_to_pass_what_blocks_ones_own(parked_y, wrong):
    goals = [(40, 3.5), (20, parked_y)]
    scene = posed([0.0, 20], [3.5, parked_y], speed=[10, 0], goal=goals, roads=[LANE, ONCOMING])
    assert figures(scene, "wrong_way_rate", "score") == (wrong, 1 - wrong)


def stalls_at(scene, steps=400, **settings):
    env = play(scene, episode_length=steps, **settings)
    flags = []
    for _ in range(steps):
        hold(env)
        events = env.events()
        flags.append("stall" in events["kind"][events["id"] == 0])
    assert env.episode_stats()["stall_rate"][0] == any(flags)
    return steps_of(flags)


@pytest.mark.parametrize(
    ("details", "steps"),
    [
        ({}, [100]),
        ({"signals": [light(Light.GREEN)]}, [100]),
        ({"signals": [light(Light.RED)]}, []),
        ({"signals": [light(Light.RED, x=90)]}, [100]),
        ({"roads": [LANE, sign(5)]}, [300]),
        ({"roads": [line("lane", (-300, 0), (6, 0))]}, []),
        ({"speed": 0.6}, []),
        ({"speed": 0.1}, [100, 301]),
    ],
)
def test_standing_for_ten_seconds_without_a_reason_is_a_stall(details, steps):
    assert stalls_at(posed([0.0], **{"roads": [LANE]} | details)) == steps


@pytest.mark.parametrize("dt", [0.05, 0.25])
def test_it_takes_ten_seconds_whatever_the_step(dt):
    assert stalls_at(posed([0.0], roads=[LANE]), dt=dt) == [round(10 / dt)]


@pytest.mark.parametrize(
    ("x", "y", "roads", "steps"),
    [
        (9.0, 0.0, [LANE], []),
        (40.0, 0.0, [LANE], [100]),
        (-7.0, 0.0, [LANE], [100]),
        (12.0, -25.0, [LANE], [100]),
        (12.0, -25.0, [LANE, CROSSING], []),
    ],
)
def test_a_road_user_is_a_reason_only_if_it_is_in_the_way(x, y, roads, steps):
    assert stalls_at(posed([0.0, x], [0, y], roads=roads)) == steps


@pytest.mark.parametrize(("y", "steps"), [(-25.0, [200]), (25.0, [])])
def test_one_who_stands_at_a_junction_is_a_lasting_reason_only_in_an_exit(y, steps):
    scene = posed([0.0, 12], [0, y], [0, np.pi / 2], roads=[LANE, CROSSING])
    assert stalls_at(scene) == steps


def test_neither_parked_cars_nor_oncoming_ones_are_a_reason():
    time = 0.1 * np.arange(200)
    x = [0 * time, 8 + 0 * time, *(start - 10 * time for start in range(20, 220, 25))]
    y = np.array([0, -2.8] + [3.5] * 8)[:, None]
    heading = np.array([0, 0] + [np.pi] * 8)[:, None]
    assert stalls_at(logged(x, y, heading, roads=[LANE, ONCOMING]), 150) == [100]


def approach_of(*centres, kerb=2.0):
    lanes = [line("lane", (-50, y), (40, y), id=k) for k, y in enumerate(centres)]
    lanes += [line("lane", (40, y), (200, y), id=10 + k) for k, y in enumerate(centres)]
    right, left = centres[0] - kerb, centres[-1] + kerb
    kerbs = [
        line("road_edge", (-50, right), (200, right)),
        line("road_edge", (200, left), (-50, left)),
    ]
    return lanes + kerbs


@pytest.mark.parametrize("spacing", [3.0, 3.7, 5.5])
@pytest.mark.parametrize("share", [-0.5, 0, 0.3, 0.5, 0.52, 1, 1.5])
def test_a_red_light_spans_its_whole_approach(spacing, share):
    lights = [light(Light.RED, 40, y, 10 + k) for k, y in enumerate((0, spacing))]
    roads = approach_of(0, spacing, kerb=4)
    scene = posed([0.0], share * spacing, speed=10.0, roads=roads, signals=lights)
    assert figures(scene, "red_light_rate") == (1,)


@pytest.mark.parametrize(("y", "runs"), [(0, 1), (1.2, 1), (2.6, 0), (3.7, 0)])
def test_a_red_light_does_not_reach_into_a_lane_with_a_green_one(y, runs):
    lights = [light(Light.RED, 40, 0, 10), light(Light.GREEN, 40, 3.7, 11)]
    scene = posed([0.0], y, speed=10.0, roads=approach_of(0, 3.7), signals=lights)
    assert figures(scene, "red_light_rate") == (runs,)


@pytest.mark.parametrize("y", [0, 1.75, 3.5, 7])
def test_a_sign_holds_for_each_lane_of_its_approach(y):
    roads = [*approach_of(0, 3.5, 7), sign(39)]
    env = play(posed([0.0], y, speed=10.0, roads=roads), reward_stop_sign=-1.0)
    assert hold(env, steps=60)["rewards"].sum() == -1


@pytest.mark.parametrize(
    ("speed", "steering", "oncoming_at", "runs"),
    [(0, -0.5, 3.5, 0), (4, -0.5, 3.5, 1), (0, 0, 3.5, 1), (0, 0.5, 3.5, 1), (0, -0.5, -3.5, 1)],
)
def test_a_right_turn_on_red_is_allowed_after_a_halt(speed, steering, oncoming_at, runs):
    roads = [LANE, line("lane", (300, oncoming_at), (-300, oncoming_at))]
    scene = posed([7.0], speed=speed, roads=roads, signals=[light(Light.RED)])
    env = play(scene, action_type="continuous", max_speed=4.0, episode_length=60)
    for _ in range(60):
        state = env.agent_state()
        turns = state["x"][0] > 10.5 and abs(state["heading"][0]) < 1.5
        infos = env.step([[0.5, steering * turns]])[-1]
    assert infos[0]["red_light_rate"] == runs
