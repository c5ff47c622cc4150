"""Scenes of different lengths, at any `dt`, and the same figures from `rollout` as from `eval`."""

import numpy as np
import pytest

from drive.config.env import EnvConfig
from drive.env.pool import open_pool
from drive.evaluation import evaluate
from drive.policies import load_policy
from drive.rollout import roll_out
from drive.view import record
from tests.helpers import view_scenes as scenes

SHORT_AND_LONG = [scenes.logged("short", 21), scenes.logged("long", 99)]
UNSEEN = {"max_partners": 0, "max_roads": 0}  # The built-in drivers need no observation.


def brake_to_a_halt(observations):
    return np.tile([-1.0, 0.0], (len(observations), 1))


STANDING = {"action_type": "continuous", "max_speed": 0.1, "map_dir": SHORT_AND_LONG}


@pytest.mark.parametrize(("dt", "steps"), [(0.1, [21, 99]), (0.05, [42, 198]), (0.25, [9, 40])])
def test_each_scene_is_played_and_shown_for_as_long_as_its_log(tmp_path, dt, steps):
    result = evaluate(brake_to_a_halt, trajectories=tmp_path / "t.npz", dt=dt, **STANDING)
    assert result.episodes()["episode_length"].tolist() == steps
    with np.load(tmp_path / "t.npz") as saved:
        assert [saved["step"][saved["scene"] == index].max() for index in (0, 1)] == steps
    for scene, length in zip(("short", "long"), steps, strict=True):
        recording = record(brake_to_a_halt, scene, dt=dt, **STANDING)._recording
        assert (recording.steps, recording.totals) == (length, result.totals[scene])
        assert recording.endings[-1].text.startswith("ran out of time")


@pytest.mark.parametrize("dt", [0.1, 0.05, 0.25])
def test_following_logs_of_any_length_arrives_and_looks_like_them(dt):
    result = evaluate("replay", map_dir=SHORT_AND_LONG, dt=dt, realism=True)
    assert result.summary()["score"] == 1
    assert result.realism["speed_ratio"] == pytest.approx(1, abs=0.01)


@pytest.fixture(scope="module")
def val(data_dir):
    return open_pool(EnvConfig(map_dir=data_dir / "scenarionet_val"))


def arrivals(**settings):
    return evaluate("replay", **settings, **UNSEEN).summary()["arrival_score"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "rules", "share"),
    [
        ("scenarionet_nuscenes", {}, 0.970),
        ("av2", {"offroad_rule": "edge"}, 0.833),
        ("av2", {}, 0.833),
    ],
)
def test_real_logs_that_are_longer_than_waymos_arrive(data_dir, folder, rules, share):
    assert arrivals(map_dir=data_dir / folder, **rules) == pytest.approx(share, abs=0.005)


@pytest.mark.slow
def test_real_logs_arrive_in_shorter_steps(val):
    assert arrivals(map_dir=val, dt=0.05) == pytest.approx(0.98, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("report_interval", [None, 10])
def test_a_rollout_gives_no_figure_from_the_quick_successes_alone(val, report_interval):
    settings = {"map_dir": val, "report_interval": report_interval, "stagger": False, **UNSEEN}
    assert roll_out(load_policy("coast"), 90, 0, settings)["score"] is None
    assert 0.3 < roll_out(load_policy("coast"), 91, 0, settings)["score"] < 0.47


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["coast", "idm"])
@pytest.mark.parametrize("control_mode", ["control_vehicles", "control_sdc_only"])
@pytest.mark.parametrize("source", ["logs", "towns"])
def test_rollout_agrees_with_eval(request, source, control_mode, policy):
    settings = {"control_mode": control_mode, **UNSEEN}
    settings |= {"map_dir": request.getfixturevalue("val")} if source == "logs" else {}
    # Towns spawn at random, so several seeds are averaged. The tolerance is still that of one.
    seeds = range(1 if source == "logs" else 6)
    summaries = [evaluate(policy, seed=seed, **settings).summary() for seed in seeds]
    evaluated = summaries[0]
    draws = {"num_agents": 768, "resample_episodes": 2, "stagger": False}
    rolled = roll_out(load_policy(policy), 4 * 91, 0, settings | draws)
    for key in ("score", "completion_rate", "collision_rate", "offroad_rate", "episode_length"):
        low, high = np.mean([summary["intervals"][key] for summary in summaries], axis=0)
        both_noises = (high - low) / 2 * (1 + evaluated["n"] / rolled["n"]) ** 0.5
        mean = sum(summary[key] for summary in summaries) / len(summaries)
        assert rolled[key] == pytest.approx(mean, abs=both_noises), key
