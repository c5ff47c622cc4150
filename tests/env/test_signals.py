"""Traffic lights and stop signs."""

import numpy as np
import pytest

from drive import Light, Signal
from tests.helpers.running import (
    BRAKE,
    COAST,
    THROTTLE,
    TOWNS,
    filled,
    hold,
    play,
    started,
    steps_of,
)
from tests.helpers.scenes import line, posed

LANE = line("lane", (-99, 0), (99, 0), id=1)
PENALTIES = {"reward_red_light": -2.0, "reward_stop_sign": -3.0, "reward_offroad_collision": 0.0}
COLOURS = ("red", "yellow", "green", "stop_sign")


def light(states, x=10.5, **details):
    return Signal(np.array([x, 0.0, 0.0]), np.array(states, np.uint8), **details)


def approach(*signals, roads=(), x=0.0, y=0.0, heading=0.0, z=0.0, speed=10.0, **settings):
    scene = posed([x], y, heading, z=z, speed=speed, roads=[LANE, *roads], signals=signals)
    return play(scene, **PENALTIES | settings)


def shown(env):
    seen = filled(env, "controls")
    return [name for slot in range(len(seen["x"])) for name in COLOURS if seen[name][slot]]


@pytest.mark.parametrize("observation", ["vector", "rays"])
@pytest.mark.parametrize("dt", [0.1, 0.2, 0.05])
def test_logged_states_are_replayed_and_unknown_afterwards(observation, dt):
    states = [Light.GREEN] * 2 + [Light.YELLOW] * 2 + [Light.RED] * 2 + [Light.UNKNOWN, Light.GREEN]
    env = approach(light(states), speed=0.0, observation=observation, dt=dt)
    for step in range(20):
        frame = int(step * dt * 10 + 1e-6)
        state = states[frame] if frame < len(states) else Light.UNKNOWN
        assert env.control_state()["light"].tolist() == [state]
        assert shown(env) == [state.name.lower()] * (state != Light.UNKNOWN)
        hold(env)


def test_a_cyclic_light_repeats():
    env, states = approach(light([1, 1, 2, 3, 3], cyclic=True), speed=0.0), []
    for _ in range(30):
        states += env.control_state()["light"].tolist()
        hold(env)
    assert states == states[:5] * 6
    assert sorted(states[:5]) == [1, 1, 2, 3, 3]


def test_the_nearest_lines_ahead_that_face_the_agent_are_shown():
    signals = [light([3], x=30), light([1], x=-5), light([2], x=20), light([1], x=40)]
    env = approach(*signals, y=1.0)
    assert shown(env) == ["yellow", "green"]
    assert filled(env, "controls")["x"] == pytest.approx([20, 30], abs=1e-3)
    assert filled(env, "controls")["y"] == pytest.approx([-1, -1], abs=1e-3)
    assert shown(approach(*signals, heading=np.pi)) == []


@pytest.mark.parametrize("state", list(Light))
@pytest.mark.parametrize(("dt", "step"), [(0.1, 11), (0.5, 3)])
def test_only_crossing_on_red_is_a_violation_and_it_is_paid_once(state, dt, step):
    seen = hold(approach(light([state] * 200), dt=dt, episode_length=15), steps=15)
    red, sign = state == Light.RED, state == Light.FLASHING_RED
    assert steps_of(seen["rewards"]) == [step] * (red or sign)
    assert seen["rewards"].sum() == -2 * red - 3 * sign
    assert (seen["infos"][0]["red_light_rate"], seen["infos"][0]["stop_sign_rate"]) == (red, sign)


def test_the_state_flags_a_violation_on_its_step_only():
    env = approach(light([Light.RED] * 99), roads=[line("stop_sign", (13.5, -3), links=(1,))])
    for step in range(1, 17):
        hold(env)
        state = env.state()
        assert (state["ran_red_light"][0], state["ran_stop_sign"][0]) == (step == 11, step == 14)


@pytest.mark.parametrize(
    "pose",
    [
        {"y": 3.5},
        {"x": 20.0, "heading": np.pi},
        {"x": 20.0, "speed": -10.0},
        {"x": 10.0, "y": -10.0, "heading": 1.5},
        {"z": 8.0, "roads": [line("road_edge", (-99, -3, 7.2), (99, -3, 7.2))]},  # on a deck
    ],
)
def test_a_red_light_for_others_is_not_run(pose):
    assert not hold(approach(light([Light.RED] * 99), **pose), steps=20)["rewards"].any()


@pytest.mark.parametrize("links", [(1,), None])
@pytest.mark.parametrize("observation", ["vector", "rays"])
def test_a_stop_sign_is_shown_and_running_it_is_a_violation(links, observation):
    sign = line("stop_sign", (10.5, -3), links=links)
    env = approach(roads=[sign], observation=observation, episode_length=15)
    assert shown(env) == ["stop_sign"]
    seen = hold(env, steps=15)
    assert (steps_of(seen["rewards"]), seen["rewards"].sum()) == ([11], -3)
    assert seen["infos"][0]["stop_sign_rate"] == 1


@pytest.mark.parametrize(
    ("x", "braking", "violation"), [(-6.0, 25, False), (-6.0, 20, True), (-30.0, 25, True)]
)
def test_only_a_full_halt_near_the_line_satisfies_a_stop_sign(x, braking, violation):
    env = approach(roads=[line("stop_sign", (10.5, -3), links=(1,))], x=x)
    assert not hold(env, BRAKE, braking)["rewards"].any()
    hold(env, COAST)
    assert hold(env, THROTTLE, 45)["rewards"].sum() == -3 * violation


def test_town_lights_run_through_all_colours():
    env = started(**TOWNS, num_agents=200, dt=1.0, episode_length=999, resample_frequency=0)
    env.goal_radius, history = 0.01, []
    for _ in range(150):
        hold(env)
        controls = env.control_state()
        history.append(controls["light"][~controls["stop_sign"]])
    assert len(history[0]) > 0
    assert all(set(states) == {1, 2, 3} for states in np.transpose(history))
