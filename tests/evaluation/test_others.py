"""The ego car among other drivers, and baselines in its place."""

import numpy as np
import pytest

from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.policies import Policy, load_policy
from drive.policies.playback import Player
from drive.view.recording import record_run
from tests.helpers import view_scenes as scenes
from tests.helpers.view_scenes import run_json

TOWNS = {"num_maps": 2, "town_size": 1, "episode_length": 40}


def with_ego(id, index):
    scene = scenes.crash(id)
    scene.ego_index = index
    return scene


def paths(folder, policy, **options):
    evaluate(policy, trajectories=folder / "t.npz", **options)
    with np.load(folder / "t.npz") as archive:
        return dict(archive)


@pytest.mark.parametrize("policy", ["idm", "random", "pretrained"])
def test_among_its_own_kind_the_ego_has_the_episode_that_it_had_anyway(policy):
    everyone = evaluate(policy, **TOWNS).episodes()
    ego = evaluate(policy, others=policy, **TOWNS).episodes()
    assert len(ego["id"]) == 2
    same = (everyone["scene"][:, None] == ego["scene"]) & (everyone["id"][:, None] == ego["id"])
    for key, values in ego.items():
        np.testing.assert_array_equal(everyone[key][same.any(axis=1)], values, key)


def test_idm_among_pretrained_drivers_is_scored_on_one_car_a_scene(capsys):
    flags = [word for key, value in TOWNS.items() for word in (f"--env.{key}", value)]
    result = run_json(capsys, "eval", "--policy", "idm", "--others", "pretrained", *flags)
    assert (result["n"], result["scenes"], result["others"]) == (2, 2, "pretrained")
    assert result["distance"] == evaluate("idm", others="pretrained", **TOWNS).summary()["distance"]


def test_the_ego_is_the_named_car_or_else_the_first_driver():
    cases = [with_ego("named", 1), with_ego("parked", 2), with_ego("none", None)]
    episodes = evaluate("coast", others="idm", map_dir=cases).episodes()
    assert episodes["id"].tolist() == [1, 0, 0]
    assert episodes["collision_rate"].tolist() == [1, 0, 0]


def test_a_baseline_takes_the_place_of_the_ego_alone():
    options = {"others": "idm", "map_dir": [with_ego("a", 3), with_ego("b", 1)]}
    summary = evaluate("coast", baseline="random", **options).summary()
    assert summary["baseline"] == evaluate("random", **options).summary()


def start_steady(env, seed):
    """Has memory, and reads an observation of its own."""
    assert env.observation_layout["partners"].shape[0] == 3
    memory = np.zeros(env.num_agents)

    def act():
        memory[:] = 0.9 * memory + 0.1 * env.observations[:, :4].mean(axis=1)
        return np.column_stack([0.3 + memory, 0 * memory])

    return act


STEADY = Policy(
    "steady",
    start_steady,
    {"dynamics_model": "jerk", "action_type": "continuous", "max_partners": 3},
)


def throttle(observations):
    return np.full(len(observations), 71 + 13 * (observations.shape[1] < 200))


@pytest.mark.parametrize(
    ("policy", "others"), [(STEADY, throttle), (throttle, STEADY), ("replay", STEADY)]
)
def test_each_car_moves_as_its_own_policy_moves_it_alone(tmp_path, policy, others):
    options = {"map_dir": [with_ego("a", 1)], "episode_length": 15, "max_roads": 0}
    options["max_partners"] = 3
    shared = paths(tmp_path, policy, others=others, **options)
    assert set(shared["id"][shared["scored"]]) == {1}
    for each, id in ((policy, 1), (others, 0), (others, 3)):
        alone = paths(tmp_path, each, **options)
        assert np.array_equal(alone["x"][alone["id"] == id], shared["x"][shared["id"] == id])


def test_the_users_settings_go_to_a_function_and_leave_what_a_policy_needs(tmp_path):
    def jerky(observations):
        assert observations.shape[1] < 20
        return np.zeros((len(observations), 2))

    settings = {"dynamics_model": "jerk", "action_type": "continuous", "map_dir": [scenes.clean()]}
    settings |= {"observation": "vector", "max_partners": 0, "max_roads": 0, "max_controls": 0}
    alone = evaluate("pretrained", map_dir=[scenes.clean()])
    assert evaluate("pretrained", others=jerky, **settings) == alone
    assert evaluate(jerky, others=STEADY, **settings).summary()["score"] == 1
    with pytest.raises(ConfigError, match="trained with dynamics_model = 'classic'"):
        evaluate("pretrained", **settings)


def test_the_others_have_no_say_in_the_world(capsys):
    slow = Policy("slow", load_policy("coast").start, {"max_speed": 1.0})
    assert evaluate("coast", others=slow, map_dir=[scenes.clean()]).summary()["score"] == 1
    assert "slow asks for max_speed = 1.0, but the world has 50.0" in capsys.readouterr().err


def test_a_recording_shows_the_scored_run_and_what_each_policy_saw():
    settings = {"map_dir": [with_ego("a", 1)], "episode_length": 30}
    player = Player("coast", 0, settings, others="pretrained")
    recording = record_run(player, "a", observations=True)
    assert recording.totals == evaluate("coast", others="pretrained", **settings).totals["a"]
    assert list(recording.failed) == [recording.target("auto")] == [1]
    ego, rest = (policy.observed.arrays() for policy in recording.policies)
    assert (set(ego["id"]), set(rest["id"])) == ({1}, {0, 3})
    assert "partners" in ego and "edge_rays" in rest
    alone = Player("pretrained", 0, settings | {"observation": "vector"})
    [policy] = record_run(alone, "a", observations=True).policies
    assert "edge_rays" in policy.observed.arrays()
