"""Scenes that share an env go just as each does alone."""

import numpy as np
import pytest

from drive.evaluation import evaluate
from drive.policies.load import BUILT_IN
from drive.policies.playback import Player
from drive.scenes.towns import generate_town
from tests.helpers.scenes import jumble
from tests.helpers.view_scenes import PARKED, crash, scene

SETTINGS = {"max_agents_per_world": 6, "min_agents_per_world": 2, "goal_radius": 4.0}


@pytest.fixture(scope="module")
def scenes():
    """They differ in their drivers and their lengths, and some end early."""
    logs = [jumble(seed, drivers=2 + seed, frames=15 + 12 * seed) for seed in range(4)]
    for number, log in enumerate(logs):
        log.id = f"log {number}"
    towns = [generate_town(0, index, 1, "lively") for index in range(2)]
    return [*logs[:2], towns[0], scene("idle", PARKED), crash(), *logs[2:], towns[1]]


@pytest.mark.parametrize(
    ("policy", "keywords"),
    [
        *((name, {"task": "goal"}) for name in BUILT_IN),
        ("idm", {"task": "route", "action_repeat": 2}),
        ("pretrained", {}),
        ("pretrained", {"goal_behavior": "respawn", "collision_behavior": "remove"}),
        ("pretrained", {"traffic": "pretrained", "random_init_steps": 5, "random_spawn": 0.5}),
        ("idm", {"others": "pretrained"}),
    ],
)
def test_every_episode_is_the_same_in_any_company_and_order(scenes, policy, keywords):
    def episodes(map_dir):
        table = evaluate(policy, map_dir=map_dir, seed=3, **SETTINGS, **keywords).episodes()
        return {
            id: {key: table[key][table["scene"] == id].tolist() for key in table}
            for id in set(table["scene"].tolist())
        }

    together = episodes(scenes)
    assert len(together) >= 3
    np.testing.assert_equal(episodes(scenes[::-1]), together)
    for each in scenes:
        if each.id in together:
            np.testing.assert_equal(episodes([each])[each.id], together[each.id])


def test_built_in_drivers_share_an_env_and_a_users_policy_has_one_scene_at_a_time(
    scenes, monkeypatch
):
    sizes, start = [], Player.start_worlds

    def counting(player, worlds):
        sizes.append(len(worlds))
        return start(player, worlds)

    monkeypatch.setattr(Player, "start_worlds", counting)
    evaluate("pretrained", map_dir=scenes, **SETTINGS)
    assert min(sizes) > 1
    sizes.clear()
    evaluate("pretrained", others=lambda seen: np.zeros(len(seen), int), map_dir=scenes, **SETTINGS)
    assert sizes == [1] * (len(scenes) - 1)
