"""Whose light a red one is, and the mending of logged lights."""

import numpy as np
import pytest

from tests.env.forks import (
    FORK,
    FRAMES,
    GREEN,
    LEFT,
    RED,
    RIGHT,
    STRAIGHT,
    UNKNOWN,
    course,
    lane,
    light,
)
from tests.helpers.running import hold, play, steps_of
from tests.helpers.scenes import line, logged


def junction(turn, signals, roads=FORK, metres=None):
    """A driver whose log passes the line in step 21."""
    metres = 0.6 * (np.arange(FRAMES) - 20.5) if metres is None else metres
    scene = logged(*(values[None] for values in course(turn, metres)), z=0.8, roads=roads)
    scene.signals = signals
    return play(scene, action_type="continuous", reward_red_light=-1.0)


def offences(env):
    return steps_of([env.step(env.expert_actions())[1].item() for _ in range(FRAMES - 5)])


@pytest.mark.parametrize("turn", [LEFT, STRAIGHT, RIGHT])
@pytest.mark.parametrize("red", [LEFT, STRAIGHT, RIGHT])
def test_at_a_fork_only_the_light_of_the_turn_taken_counts(turn, red):
    ways = enumerate((STRAIGHT, LEFT, RIGHT))
    signals = [light(id, (RED if way == red else GREEN, FRAMES)) for id, way in ways]
    steps = offences(junction(turn, signals))
    assert len(steps) == (turn == red)
    assert all(21 < step < 40 for step in steps)


@pytest.mark.parametrize("turn", [LEFT, STRAIGHT, RIGHT])
def test_a_line_that_is_all_red_is_run_at_once(turn):
    assert offences(junction(turn, [light(id, (RED, FRAMES)) for id in range(3)])) == [21]


@pytest.mark.parametrize(("turn", "count"), [(STRAIGHT, 1), (RIGHT, 0)])
def test_a_slip_road_without_a_light_is_free(turn, count):
    assert len(offences(junction(turn, [light(0, (RED, FRAMES))]))) == count


def test_passing_over_the_line_of_another_lane_is_no_offence():
    other = line("lane", (0, 0), (30, 25), id=5)
    roads = [lane(0, STRAIGHT, start=-50), other]
    assert offences(junction(STRAIGHT, [light(5, (RED, FRAMES))], roads)) == []


def test_an_arrow_that_turns_red_after_the_line_is_not_run():
    signals = [light(0, (GREEN, FRAMES)), light(1, (GREEN, 23), (RED, FRAMES))]
    assert offences(junction(LEFT, signals)) == []


def test_a_snapshot_keeps_the_doubt():
    env = junction(LEFT, [light(0, (GREEN, FRAMES)), light(1, (RED, FRAMES))])
    for _ in range(23):
        env.step(env.expert_actions())
    saved = env.snapshot()
    env.reset()
    env.restore(saved)
    assert sum(env.step(env.expert_actions())[1].item() for _ in range(25)) == -1


def colours(env, steps):
    seen = []
    for _ in range(steps):
        seen.append(env.control_state()["light"].tolist())
        hold(env, 0.0)
    return np.transpose(seen).tolist()


@pytest.mark.parametrize(
    ("gap", "then", "filled"),
    [(10, RED, True), (40, RED, True), (41, RED, False), (10, GREEN, False)],
)
def test_a_short_gap_between_two_reds_is_red(gap, then, filled):
    signal = light(0, (RED, 5), (UNKNOWN, gap), (then, 5))
    env = junction(STRAIGHT, [signal], metres=np.linspace(-40, -30, FRAMES))
    assert colours(env, gap + 6) == [[RED] * 5 + [RED if filled else UNKNOWN] * gap + [then]]


def test_the_reactive_driver_waits_while_the_light_is_out_of_sight():
    signal = light(0, (RED, 30), (UNKNOWN, 25), (RED, 40))
    env = junction(STRAIGHT, [signal], FORK[:2], metres=0.003 * np.arange(FRAMES) ** 2 - 5)
    for _ in range(80):
        env.step(env.idm_actions())
    assert -5 < env.agent_state()["x"][0] < -2


@pytest.mark.parametrize(
    ("turn", "red_for", "green_from"),
    [(STRAIGHT, 45, 11), (LEFT, 45, 11), (RIGHT, 45, 45), (STRAIGHT, 70, 70)],
)
def test_a_green_that_was_noticed_late_is_moved_back(turn, red_for, green_from):
    beside = line("lane", (0, 4), (40, 4), id=3)
    signals = [light(id, (RED, red_for), (GREEN, 9), y=4.0 * (id == 3)) for id in range(4)]
    time = np.arange(90) - 30.5
    metres = 0.4 * time + 0.003 * time**2
    env = junction(turn, signals, [*FORK, beside], metres)
    assert colours(env, 50) == [([RED] * green_from + [GREEN] * 50)[:50]] * 4
    assert len(offences(junction(turn, signals, [*FORK, beside], metres))) == (green_from > 11)
