"""One set of rules for a policy and all that it is compared with."""

import numpy as np
import pytest

from drive.cli import main
from drive.config.env import EnvConfig
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.policies import Policy, load_policy
from drive.policies.playback import Player
from drive.view import record
from tests.helpers import view_scenes as scenes

NEAR_MISS = [scenes.scene("near miss", (0, -2, 10, 30.5, 2))]  # coasting passes 4 m from the goal
LIMITED = {"conditioning": {"max_speed": (5, 20)}, "fixed_conditioning": {"max_speed": 20}}


def coasting(**env_settings):
    return Policy("coasting", load_policy("coast").start, env_settings)


@pytest.mark.parametrize(
    "rule",
    [
        {"goal_radius": 8},
        {"episode_length": 20},
        {"dt": 0.05},
        {"offroad_rule": "edge"},
        {"goal_behavior": "respawn", "traffic": "idm"},
        {"conditioning": {"reward_goal": (0, 2)}},
        LIMITED,
    ],
)
@pytest.mark.parametrize("others", [None, "idm"])
def test_a_baseline_plays_under_the_policys_rules(rule, others):
    sources = [*NEAR_MISS, scenes.crash()]
    summary = evaluate(coasting(**rule), baseline="coast", others=others, map_dir=sources).summary()
    assert summary["rules"] == summary["baseline"]["rules"] == summary["rules"] | rule
    keys = ("score", "distance", "episode_length", "episode_return")
    assert [summary["difference"][key] for key in keys] == [0, 0, 0, 0]


def test_a_baseline_has_no_say_in_the_rules_and_the_user_has_the_last(capsys):
    wide = coasting(goal_radius=8)
    summary = evaluate("coast", baseline=wide, map_dir=NEAR_MISS).summary()
    assert (summary["score"], summary["baseline"]["score"]) == (0, 0)
    assert "asks for goal_radius = 8.0, but the world has 2.0" in capsys.readouterr().err
    summary = evaluate(coasting(goal_radius=1), baseline=wide, map_dir=NEAR_MISS, goal_radius=5)
    assert summary.summary()["rules"]["goal_radius"] == 5
    assert summary.summary()["baseline"]["score"] == 1


def test_a_baseline_sees_and_acts_in_its_own_way():
    seen = []

    def plain(observations):
        seen.append(observations.shape[1])
        return np.full(len(observations), 45)

    evaluate(plain, map_dir=NEAR_MISS)
    other = coasting(observation="rays", action_type="continuous", dynamics_model="jerk", **LIMITED)
    evaluate(other, baseline=plain, map_dir=NEAR_MISS)
    assert len(set(seen)) == 1
    beside = evaluate(coasting(max_partners=1), baseline="pretrained", map_dir=NEAR_MISS).summary()
    assert beside["baseline"] == evaluate("pretrained", map_dir=NEAR_MISS).summary()


def test_the_ghosts_and_the_ends_of_realism_play_under_the_same_rules():
    recording = record(coasting(goal_radius=8), NEAR_MISS[0], baseline="coast")._recording
    assert recording.totals == recording.baseline.totals
    slow = coasting(**LIMITED | {"fixed_conditioning": {"max_speed": 5}}, dt=0.05)
    realism = evaluate(slow, realism=True, map_dir=[scenes.logged()]).realism
    assert realism["coast"]["speed_ratio"] == realism["speed_ratio"]


def test_the_command_and_the_report_say_which_rules_are_unusual(capsys, tmp_path):
    words = ["eval", "--policy", "coast", "--env.num_maps", "1", "--env.episode_length", "5"]
    assert main([*words, "--report", str(tmp_path), "--replays", "0"]) == 0
    said = "the default settings except num_maps = 1, episode_length = 5"
    assert f"rules: {said}\n" in capsys.readouterr().out
    assert said in (tmp_path / "index.html").read_text()


def test_a_trained_policy_brings_no_rule_of_its_run():
    rules = evaluate("pretrained", map_dir=NEAR_MISS).summary()["rules"]
    assert rules == {key: getattr(EnvConfig(), key) for key in rules}
    assert {"episode_length", "offroad_rule", "lane_changes", "dt"} <= set(rules)


def test_the_users_value_holds_what_a_policy_has_drawn():
    ranges = {"max_speed": (5, 20), "reward_goal": (0, 2)}
    policy = coasting(**LIMITED | {"conditioning": ranges})

    def held(**settings):
        return Player(policy, 0, {"map_dir": NEAR_MISS, **settings}).config.fixed_conditioning

    assert held(max_speed=6) == {"max_speed": 6}
    assert held(fixed_conditioning={"reward_goal": 1}) == {"max_speed": 20, "reward_goal": 1}
    with pytest.raises(ConfigError, match="max_speed must be at most 20"):
        held(max_speed=30)
