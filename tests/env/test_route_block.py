"""`observe_route`, and the reward terms that look ahead in the same way."""

import numpy as np
import pytest

from drive import Light, Signal
from drive.config.env import EnvConfig
from drive.policies.mirror import Mirror
from tests.env.forks import FORK, FRAMES, GREEN, LEFT, RED, STRAIGHT, course, light
from tests.helpers.running import COAST, THROTTLE, block, driver, hold, play, steps_of
from tests.helpers.scenes import line, logged, posed, ring

LANE = line("lane", (-100, 0), (400, 0), id=0, speed_limit=12.0)
GOAL = (150.0, 0.0)


def street(x=(0.0,), y=0.0, heading=0.0, roads=(), signals=(), task="goal", **details):
    details = {"speed": 10.0, "length": 4.0, "width": 2.0, "goal": GOAL} | details
    scene = posed(list(x), y, heading, roads=[LANE, *roads], signals=signals, **details)
    return play(scene, observe_route=True, task=task, episode_length=50)


def first(env, name):
    return {key: np.ravel(values)[0] for key, values in block(env, name).items()}


def signal(x, colour):
    return Signal([x, 0.0], np.full(100, colour, np.uint8), lane_id=0)


@pytest.mark.parametrize("task", ["goal", "route"])
def test_an_empty_street(task):
    env = street(y=0.5, task=task)
    seen = first(env, "route")
    assert seen["bearing_15"] == pytest.approx(-0.5 / np.hypot(15, 0.5), abs=1e-3)
    assert (seen["limit_headroom"], seen["bend_headroom"]) == pytest.approx((2, 6), abs=1e-3)
    assert not any(seen[name] for name in ("direction_22", "line_closeness", "kerb_near_0"))
    assert not np.any(list(block(env, "route_objects").values()))


def test_a_bend_allows_the_speed_of_its_cornering():
    scene = posed([40.0], 0.0, np.pi / 2, speed=8.0, goal=(-40, 0), roads=ring(40).roads)
    seen = first(play(scene, observe_route=True), "route")
    assert seen["bend_headroom"] == pytest.approx(np.sqrt(2.5 * 40) - 8, abs=0.2)
    assert seen["direction_15"] == pytest.approx(np.sin(15 / 40), abs=0.01)


@pytest.mark.parametrize("task", ["goal", "route"])
def test_steering_by_the_needed_slip_keeps_a_car_in_a_tight_bend(task):
    scene = posed([7.5], 0.0, np.pi / 2, speed=3.0, goal=(0, -7), roads=ring(7).roads)
    env = play(scene, observe_route=True, action_type="continuous", task=task)
    for _ in range(60):
        slip = np.clip(first(env, "route")["needed_slip"], -0.32, 0.32)
        env.step([[0, np.arctan2(2 * slip, np.sqrt(1 - slip**2)) / 0.6]])
    assert 6.6 < np.hypot(driver(env)["x"], driver(env)["y"]) < 7  # Inside, as its nose swings out.


@pytest.mark.parametrize("colour", [Light.RED, Light.YELLOW, Light.GREEN])
@pytest.mark.parametrize("task", ["goal", "route"])
def test_the_first_line_and_the_braking_that_it_takes(colour, task):
    seen = first(street(signals=[signal(27, colour), signal(60, Light.GREEN)], task=task), "route")
    assert [name for name in ("red", "yellow", "green") if seen[name]] == [colour.name.lower()]
    assert seen["line_braking"] == pytest.approx(10**2 / (2 * 25), abs=0.01)


@pytest.mark.parametrize(("red", "frames"), [(LEFT, FRAMES), (STRAIGHT, FRAMES), (STRAIGHT, 24)])
def test_a_red_light_is_shown_as_passed_until_the_judge_rules(red, frames):
    poses = course(STRAIGHT, 0.6 * (np.arange(FRAMES) - 20.5))
    scene = logged(*(values[None] for values in poses), z=0.8, roads=FORK, goal=(35.0, 0.0))
    ways = enumerate((STRAIGHT, LEFT, -LEFT))
    scene.signals = [
        light(id, (RED if way == red else GREEN, frames), (Light.UNKNOWN, FRAMES - frames))
        for id, way in ways
    ]
    env = play(scene, observe_route=True, reward_red_light=-1.0)
    paid, shown = zip(
        *((hold(env)["rewards"].item(), first(env, "route")["past_red"]) for _ in range(45)),
        strict=True,
    )
    assert len(steps_of(paid)) == (red == STRAIGHT)
    assert steps_of(shown) == list(range(21, max(steps_of(paid), default=0)))


def test_the_leader_is_the_nearest_in_the_way():
    env = street([0.0, 45, 30, 20, -8], [0, 0, 0.5, 3.5, 0], speed=[10, 0, 4, 0, 15])
    seen = first(env, "route_objects")
    assert (seen["speed_along"], seen["aside"]) == pytest.approx((4, 0.5), abs=0.01)
    assert seen["braking"] == pytest.approx(6**2 / (2 * (26 - 1)), abs=0.02)
    assert not block(env, "route_objects")["closeness"][1:].any()


def test_one_who_crosses_is_shown_with_the_times_of_its_passage():
    env = street([0.0, 23], [0, -13.25], [0, np.pi / 2], speed=[10, 5])
    seen = {name: values[1] for name, values in block(env, "route_objects").items()}
    assert seen["enters_in"] == pytest.approx(2, abs=0.02)
    assert seen["leaves_after"] - seen["enters_after"] == pytest.approx(6.5 / 5, abs=0.02)
    assert (seen["enters_after"], seen["speed_across"]) == pytest.approx((0, 5), abs=0.1)
    assert not block(env, "route_objects")["closeness"][0]


def test_one_who_turns_across_the_way_is_seen_coming():
    def slots_filled(rate):
        angle = rate * 0.1 * np.arange(30)
        x, y = (np.cumsum(0.6 * f(np.pi + angle)) for f in (np.cos, np.sin))
        own = np.arange(30.0)
        scene = logged([own, 40 + x], [0 * own, 4 + y], [0 * own, np.pi + angle], roads=[LANE])
        scene.tracks.goal[0, :2] = GOAL
        env = play(scene, observe_route=True)
        hold(env)
        return np.count_nonzero(block(env, "route_objects")["closeness"])

    assert [slots_filled(rate) for rate in (-0.5, 0, 0.5)] == [0, 0, 1]


def kerbs(left, right):
    return [
        line("road_edge", (400, left), (-100, left)),
        line("road_edge", (-100, -right), (400, -right)),
    ]


def test_the_kerbs_and_the_term_for_them():
    env = street(roads=kerbs(4, 1.35))
    seen = first(env, "route")
    tight = 1 - 0.35 / 1.5
    assert (seen["kerb_near_4"], seen["kerb_side_4"]) == pytest.approx((tight / 2, -tight / 2))
    env.reward_kerb = -1.0
    assert hold(env)["rewards"][0, 0] == pytest.approx(-0.25, abs=1e-4)


def test_a_mirrored_street_gives_the_mirrored_blocks():
    def seen(side):
        y, heading = side * np.array([0.4, -13, -0.6]), side * np.array([0.05, 1.4, 0.1])
        env = street([0.0, 23, 30], y, heading, kerbs(2.8 + side, 2.8 - side), speed=[10, 5, 3])
        layout = env.observation_layout
        return env.observations[:1], np.r_[layout["route"].slice, layout["route_objects"].slice]

    (left, columns), (right, _) = seen(1), seen(-1)
    mirrored = Mirror(EnvConfig(observe_route=True)).observations(left)
    assert np.abs(left - right)[0, columns].max() > 0.1
    assert mirrored[0, columns] == pytest.approx(right[0, columns], abs=1e-4)


def test_a_close_call_with_a_car_and_with_a_red_light():
    for env, last in (
        (street([0.0, 24.5], speed=[10, 0]), 20),
        (street(signals=[signal(22.5, Light.RED)]), 22),
    ):
        env.reward_close_call, env.reward_vehicle_collision = -1.0, 0.0
        assert steps_of(hold(env, COAST, 23)["rewards"][:, 0]) == list(range(12, last + 1))


def test_the_distance_from_the_log_is_paid_up_to_ten_metres():
    scene = logged(np.arange(40.0)[None] ** 2 / 20 + np.arange(40.0))
    env = play(scene, reward_log_distance=-1.0, reward_offroad_collision=0.0)
    ticks = np.arange(1, 21)
    behind = ticks**2 / 20 + ticks - ticks * env.agent_state()["speed"][0] / 10
    assert hold(env, COAST, 20)["rewards"][:, 0] == pytest.approx(-np.minimum(behind, 10), abs=1e-3)


def test_a_driver_that_was_posed_at_rest_has_no_log_to_keep_to():
    env = play(posed([0.0]), episode_length=20, reward_log_distance=-1.0)
    [info] = hold(env, THROTTLE, 20)["infos"]
    assert info["distance"] > 5 and info["return_log_distance"] == info["log_displacement"] == 0


def test_an_episode_is_truncated_at_the_end_of_its_route():
    env = street([380.5], goal=(399.0, 0.0), task="route")
    seen = hold(env, COAST, 21)
    assert steps_of(seen["truncations"]) == [20] and not seen["terminals"].any()


@pytest.mark.parametrize(("frames", "last_step"), [(20, 31), (50, 40)])
def test_a_logged_driver_is_truncated_there_once_the_log_is_over(frames, last_step):
    scene = logged(359.5 + np.minimum(np.arange(float(frames)), 30)[None], roads=[LANE])
    seen = hold(play(scene, task="route", episode_length=60), COAST, 45)
    assert steps_of(seen["truncations"]) == [last_step] and not seen["terminals"].any()


@pytest.mark.parametrize("side", [1, -1])
def test_a_goal_on_the_next_lane_leads_across_and_pays_for_the_way_there(side):
    beside = line("lane", (-100, 3.5 * side), (400, 3.5 * side), id=1, speed_limit=12.0)
    env = street(roads=[beside], goal=(60.0, 3.5 * side))
    seen = first(env, "route")
    assert side * seen["lane_change"] > 0.99 and side * seen["needed_slip"] > 0.01
    env.reward_lane_change = 2.0
    for heading in (0.05, -0.05):
        env.set_state(0, y=0.0, heading=heading)
        assert hold(env)["rewards"].item() == pytest.approx(2 * side * np.sin(heading), abs=1e-4)
    env.set_state(0, y=0.0, heading=0.05, goal_y=0.0)
    assert hold(env)["rewards"].item() == 0
