"""The built-in planner, and the others that it is compared with."""

import numpy as np
import pytest

from drive import Light, Signal
from drive.evaluation import evaluate
from drive.policies import load_policy
from tests.helpers.scenes import line, ring
from tests.planning.streets import ego_on, finish, other, start, street

EGO = {"task": "route", "control_mode": "control_sdc_only", "max_roads": 0, "max_partners": 0}


def drive(scene, policy="pdm", **settings):
    env = start(scene, **settings)
    return finish(env, load_policy(policy).start(env, 0))


@pytest.mark.parametrize("traffic", ["replay", "idm"])
def test_pdm_scores_090_on_the_validation_set(validation, traffic):
    summary = evaluate("pdm", map_dir=validation, traffic=traffic, **EGO).summary()
    assert (summary["scenes"] > 60, summary["driving_score"] >= 0.9) == (True, True)


@pytest.mark.parametrize("settings", [{"action_type": "discrete"}, {"action_repeat": 5}])
def test_pdm_gets_on_with_coarse_actions(validation, settings):
    summary = evaluate("pdm", map_dir=validation, **EGO, **settings).summary()
    assert summary["route_progress"] > 0.9
    assert summary["driving_score"] > 0.85


def test_coasting_scores_under_055_on_the_validation_set(validation):
    assert evaluate("coast", map_dir=validation, **EGO).summary()["driving_score"] < 0.55


@pytest.mark.parametrize("speed", [0, 3])
def test_pdm_changes_lanes_to_pass_and_returns(speed):
    figures, states = drive(ego_on(street(12), other(50, speed=speed)), episode_length=200)
    assert (figures["collision_rate"], figures["offroad_rate"]) == (0, 0)
    assert states["y"].max() > 2
    assert (states["x"][-1] > 150, states["y"][-1]) == (True, pytest.approx(0, abs=0.3))


def test_pdm_waits_behind_a_car_while_both_lanes_are_blocked():
    figures, states = drive(ego_on(street(12), other(50), other(50, 3.5)), episode_length=85)
    assert (figures["collision_rate"], figures["ttc_compliance"]) == (0, 1)
    assert (35 < states["x"][-1] < 45.5, states["speed"][-1] < 1) == (True, True)


def test_pdm_waits_at_a_red_light_until_it_is_green():
    lights = [
        Signal((45, y), [Light.RED] * 130 + [Light.GREEN] * 99, id) for id, y in ((1, 0), (2, 3.5))
    ]
    figures, states = drive(ego_on(street(12), signals=lights), episode_length=180)
    assert 38 < states["x"][115] < 45 - 2.25 < states["x"][-1] - 10
    assert (abs(states["speed"][115]) < 0.1, figures["red_light_rate"]) == (True, 0)


def test_pdm_halts_at_a_stop_sign_and_goes_on():
    roads = [
        line("lane", (-100, 0), (45, 0), id=1, speed_limit=12.0, links=(2,)),
        line("lane", (45, 0), (400, 0), id=2, speed_limit=12.0),
        line("stop_sign", (45, -3), links=(2,)),
    ]
    figures, states = drive(ego_on(roads), episode_length=180)
    assert (figures["stop_sign_rate"], states["speed"].min() < 0.5) == (0, True)
    assert states["x"][-1] > 70
    assert drive(ego_on(roads), "coast")[0]["stop_sign_rate"] == 1


@pytest.mark.parametrize("settings", [{}, {"action_type": "discrete"}, {"dynamics_model": "jerk"}])
def test_blind_follows_the_route_at_the_limit_and_sees_nobody(settings):
    figures, states = drive(ego_on(street(13), other(50)), "blind", **settings)
    assert (figures["collision_rate"], states["speed"][-1]) == (1, pytest.approx(13, abs=1))
    _, states = drive(ring(), "blind", control_mode="control_sdc_only", **settings)
    assert np.hypot(states["x"], states["y"]) == pytest.approx(60, abs=0.7)
