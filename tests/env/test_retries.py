"""Worlds that go back to just before an incident."""

import numpy as np
import pytest

from drive import Drive
from drive.adapters.gymnasium_env import DriveEnv
from drive.errors import ConfigError
from tests.helpers.running import BRAKE, COAST, TOWNS, digest, driver, hold, play, started, steps_of
from tests.helpers.scenes import logged

LENGTH = 100
CROWDED = TOWNS | {"num_agents": 48, "episode_length": 40, "dt": 0.25, "incident_retries": 2}
CROWDED |= {"town_style": "lively", "traffic": "idm", "observe_route": True, "stagger": False}


def towards_a_parked_car(crash_at, **settings):
    """A car at 10 m/s that touches another in step `crash_at` if it coasts."""
    frames = np.arange(LENGTH)
    scene = logged([frames * 1.0, np.full(LENGTH, crash_at + 4.3)], length=4.5)
    return play(scene, episode_length=LENGTH, collision_behavior="remove", **settings)


def test_the_next_run_starts_before_the_incident_as_often_as_asked():
    env = towards_a_parked_car(80, incident_retries=2, resample_frequency=2 * LENGTH, stagger=False)
    seen = hold(env, COAST, 80)
    assert driver(env)["x"] == pytest.approx(50) and driver(env)["speed"] == 10
    again = hold(env, COAST, 60)
    assert steps_of(seen["terminals"]) == [80] and steps_of(again["terminals"]) == [30, 60]
    assert driver(env)["x"] == pytest.approx(0)


def test_a_retry_that_comes_through_goes_on():
    env = towards_a_parked_car(80, incident_retries=5, resample_frequency=2 * LENGTH, stagger=False)
    hold(env, COAST, 80)
    hold(env, BRAKE, 25)
    assert steps_of(hold(env, COAST, 26)["truncations"]) == [25]
    assert driver(env)["x"] == pytest.approx(1)


def test_a_retry_that_comes_through_to_the_time_limit_is_not_repeated():
    env = towards_a_parked_car(95, incident_retries=5, resample_frequency=2 * LENGTH, stagger=False)
    hold(env, COAST, 95)
    assert steps_of(hold(env, BRAKE, 50)["truncations"]) == [50]
    assert driver(env)["x"] == pytest.approx(0, abs=1e-3)


def test_a_world_with_incidents_counts_as_often_as_any_other():
    env = towards_a_parked_car(80, incident_retries=100)
    reports = [hold(env, COAST, LENGTH)["infos"] for _ in range(5)]
    assert [[info["n"] for info in infos] for infos in reports] == [[1], [], [1], [], [1]]


def test_going_back_keeps_what_set_state_changed():
    env = towards_a_parked_car(80, incident_retries=1)
    env.set_state([0], x=50.0)
    assert steps_of(hold(env, COAST, 30)["terminals"]) == [30]
    assert driver(env)["x"] == pytest.approx(50)


def test_an_adapter_that_plays_one_episode_refuses_retries():
    with pytest.raises(ConfigError, match="incident_retries is always 0"):
        DriveEnv(incident_retries=1)


def test_an_incident_that_was_past_avoiding_is_not_retried():
    env = towards_a_parked_car(60, incident_retries=2, resample_frequency=2 * LENGTH, stagger=False)
    hold(env, COAST, 60)
    assert driver(env)["x"] == pytest.approx(0)


def test_going_back_truncates_the_others_and_shows_what_they_saw_then():
    env = started(**CROWDED | {"num_agents": 16, "max_agents_per_world": 16})
    hold(env, COAST, 40)
    seen = []
    while not env.truncations.all() or not seen:
        seen.append(env.observations.copy())
        env.step(np.full(16, 47))
    assert 8 <= len(seen) < 40
    assert any(np.array_equal(env.observations, earlier) for earlier in seen)


def test_retries_leave_the_statistics_as_they_are():
    def first_report(retries):
        env = started(**CROWDED | {"incident_retries": retries, "resample_episodes": 2})
        return hold(env, 47, 80)["infos"]

    without, with_retries = first_report(0), first_report(3)
    assert with_retries == without[:1] and len(without) == 2 and without[0]["offroad_rate"] > 0.3


@pytest.mark.parametrize("more", [{}, {"task": "route"}, {"traffic": {"idm": 1, "pretrained": 1}}])
@pytest.mark.parametrize("steps", [30, 47])
def test_a_snapshot_holds_the_earlier_frame(more, steps):
    settings = CROWDED | {"dt": 0.1, "episode_length": 35, "position_noise": 0.1} | more
    env = started(**settings)
    digest(env, steps)
    other = Drive(**settings)
    other.restore(env.snapshot())
    if "traffic" in more:
        env.traffic = other.traffic = "idm"
    assert digest(env, 60) == digest(other, 60)
    assert env.snapshot() == other.snapshot()
