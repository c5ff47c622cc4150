"""The driving score, in cases that are worked out by hand. The log covers 80 m at 10 m/s."""

import numpy as np
import pytest

from drive import Light, ObjectType, Scene, Signal
from drive.planning import planner
from tests.helpers.running import hold
from tests.helpers.scenes import line, posed
from tests.planning.streets import (
    LOG_TIMES,
    along_route,
    ego_on,
    figures_of,
    finish,
    other,
    start,
    street,
)

TERMS = (
    *("route_progress", "ttc_compliance", "speed_compliance", "comfort"),
    *("fault_compliance", "drivable_compliance", "direction_compliance"),
)


def steady(t):
    return 10 * t


def lost(figures):
    return {key: round(figures[key], 3) for key in ("driving_score", *TERMS) if figures[key] < 1}


def score(progress=1, ttc=1, speed=1, comfort=1):
    return pytest.approx((5 * progress + 5 * ttc + 4 * speed + 2 * comfort) / 16, abs=1e-3)


@pytest.mark.parametrize("dt", [0.1, 0.05, 0.3])
def test_driving_as_the_log_does_loses_nothing(dt):
    figures = figures_of(ego_on(street(12)), steady, dt=dt, episode_length=round(8.1 / dt))
    assert (lost(figures), figures["goals"]) == ({}, 0)


@pytest.mark.parametrize(
    ("speed", "progress", "counts"),
    [
        (5, 40.5 / 80, True),
        (20, 1, True),
        (2, 16.2 / 80, True),
        (1.9, 15.39 / 80, False),
        (0, 2 / 80, False),
        (-0.2, 2 / 80, False),
        (-0.3, 0, False),
    ],
)
def test_progress_is_a_share_of_the_logs(speed, progress, counts):
    log = np.where(LOG_TIMES < 0.15, speed * LOG_TIMES, 10 * LOG_TIMES)  # It starts without a jolt.
    figures = figures_of(ego_on(street(), x=log), lambda t: speed * t)
    assert figures["route_progress"] == pytest.approx(progress, abs=1e-4)
    assert figures["driving_score"] == (score(progress=progress) if counts else 0)


def test_standing_is_full_progress_where_the_log_stands():
    log = 10 * np.minimum(LOG_TIMES, 0)
    scene = ego_on(street(), x=log)
    scene.tracks.goal[0, 0] = 50  # or it would be no driver
    assert figures_of(scene, lambda t: 0 * t)["route_progress"] == 1


@pytest.mark.parametrize(("gap", "compliance"), [(4.4, 0), (4.6, 1)])
def test_time_to_collision_must_stay_above_095_seconds(gap, compliance):
    """It ends `gap` behind a car that is 5 m/s slower, which makes 4.5 m in 0.9 s."""
    figures = figures_of(ego_on(street(), other(40.5 + 4.5 + gap, speed=5)), steady)
    assert (figures["ttc_compliance"], figures["collision_rate"]) == (compliance, 0)
    assert figures["driving_score"] == score(ttc=compliance)


def test_a_car_from_behind_costs_nothing():
    figures = figures_of(ego_on(street(), other(-25, speed=15)), steady)
    assert (figures["collision_rate"], lost(figures)) == (1, {})


@pytest.mark.parametrize(("y", "compliance"), [(0.0, 1), (1.2, 0)])
def test_a_car_at_the_side_counts_only_for_a_driver_between_lanes(y, compliance):
    """It is abreast, 0.5 m away at the end, and comes nearer at 1 m/s."""
    t = 0.1 * np.arange(-10, 90)
    path = type(other(0)).from_paths(10 * t, y + 2.7 + np.maximum(8.1 - t, 0), -0.1)
    path.vy[:], path.width[:] = -1, 1.9
    figures = figures_of(ego_on(street(), path), steady, lambda t: y + 0 * t)
    assert (figures["ttc_compliance"], figures["collision_rate"]) == (compliance, 0)


@pytest.mark.parametrize(("limit", "compliance"), [(0, 1), (10.01, 1), (9, 1 - 1 / 2.23), (7, 0)])
@pytest.mark.parametrize("dt", [0.1, 0.3])
def test_speeding_counts_by_its_mean(limit, compliance, dt):
    figures = figures_of(ego_on(street(limit)), steady, dt=dt, episode_length=round(8.1 / dt))
    assert figures["speed_compliance"] == pytest.approx(compliance, abs=1e-3)
    assert figures["driving_score"] == score(speed=compliance)


@pytest.mark.parametrize(("acceleration", "comfort"), [(0.5, 1), (0.65, 0)])
def test_comfort_has_a_weight_of_two(acceleration, comfort):
    """A share of 4 m/s^2, around the limit of 2.4."""
    env = start(ego_on(street()))
    figures, _ = finish(env, lambda: [[acceleration, 0]])
    assert (figures["comfort"], figures["driving_score"]) == (comfort, score(comfort=comfort))


@pytest.mark.parametrize(
    ("types", "compliance"),
    [("VEHICLE", 0), ("PEDESTRIAN", 0), ("OTHER", 0.5), ("OTHER OTHER", 0), ("OTHER " * 3, 0)],
)
def test_a_collision_at_fault_multiplies(types, compliance):
    things = [other(20 * i, type=ObjectType[name]) for i, name in enumerate(types.split(), 1)]
    figures = figures_of(ego_on(street(), *things), steady)
    assert figures["fault_compliance"] == compliance
    assert figures["driving_score"] == pytest.approx(compliance * 11 / 16)


@pytest.mark.parametrize("rule", ["area", "edge"])
@pytest.mark.parametrize(("beyond", "compliance"), [(0.25, 1), (0.35, 0)])
def test_a_corner_may_be_03_metres_off_the_surface(rule, beyond, compliance):
    figures = figures_of(
        ego_on(street()), steady, lambda t: (-1.05 - beyond) * np.minimum(t, 1), offroad_rule=rule
    )
    assert (figures["offroad_rate"], figures["drivable_compliance"]) == (1, compliance)
    assert (figures["driving_score"] > 0) == compliance


@pytest.mark.parametrize("dt", [0.1, 0.05, 0.3])
@pytest.mark.parametrize(("speed", "compliance"), [(1.9, 1), (2.1, 0.5), (5.9, 0.5), (6.1, 0)])
def test_direction_goes_by_the_worst_second(speed, compliance, dt):
    scene = ego_on(street(oncoming=True), x=speed * LOG_TIMES)
    motion = (lambda t: speed * t), (lambda t: np.minimum(t / 2, 3.5))
    figures = figures_of(scene, *motion, dt=dt, episode_length=round(8.1 / dt))
    assert figures["direction_compliance"] == compliance
    assert figures["driving_score"] == pytest.approx(
        compliance * (14 + 2 * figures["comfort"]) / 16
    )


@pytest.mark.parametrize(("light", "expected"), [(Light.RED, 0), (Light.GREEN, 1)])
def test_a_red_light_leaves_nothing(light, expected):
    scene = ego_on(street(), signals=[Signal((40, 0), [light] * 100, 1)])
    assert figures_of(scene, steady)["driving_score"] == expected


@pytest.mark.parametrize("has_tracks", [False, True])
@pytest.mark.parametrize(("speed", "progress"), [(3, 0.5), (6.1, 1)])
def test_without_a_log_progress_is_held_to_half_the_limit(has_tracks, speed, progress):
    roads = [line("lane", (0, 0), (5000, 0), speed_limit=12.0)]
    scene = posed([10], goal=(400, 0), roads=roads) if has_tracks else Scene("plain", roads)
    env = start(scene, control_mode="control_vehicles" if has_tracks else "control_sdc_only")
    figures, _ = finish(env, planner(lambda now: along_route(now, speed), "exact").start(env, 0))
    assert figures["route_progress"] == pytest.approx(progress, abs=0.002)


def test_the_progress_reward_pays_for_metres_along_the_route():
    env = start(ego_on(street()), reward_progress=0.5)
    assert hold(env, [0, 0], 5)["rewards"] == pytest.approx(0.5, abs=1e-4)
    env.set_state([0], x=40, y=1, heading=np.pi / 3)  # The jump earns nothing.
    assert hold(env, [0, 0])["rewards"] == pytest.approx(0.25, abs=1e-4)
    env.set_state([0], y=0, heading=np.pi)
    assert hold(env, [0, 0], 2)["rewards"] == pytest.approx(-0.5, abs=1e-4)
