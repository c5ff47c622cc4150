import warnings

import numpy as np
import pytest

from drive.adapters import parallel_env
from drive.errors import ConfigError

pettingzoo_test = pytest.importorskip("pettingzoo.test")
parallel_to_aec = pytest.importorskip("pettingzoo.utils.conversions").parallel_to_aec


@pytest.fixture
def town(small):
    return small | {"min_agents_per_world": 2, "max_agents_per_world": 6}


@pytest.mark.parametrize("action_type", ["discrete", "continuous"])
def test_pettingzoos_own_checks(town, action_type):
    with warnings.catch_warnings(action="error", category=UserWarning):
        pettingzoo_test.parallel_api_test(parallel_env(action_type=action_type, **town))
        pettingzoo_test.parallel_seed_test(lambda: parallel_env(action_type=action_type, **town))


def test_a_trained_policy_can_be_the_traffic(town):
    seen = []
    for traffic in ("pretrained", "pretrained", "idm"):
        env = parallel_env(traffic=traffic, **town)
        env.reset(seed=0)
        for _ in range(5):
            observations = env.step(dict.fromkeys(env.agents, 45))[0]
        seen.append(b"".join(row.tobytes() for row in observations.values()))
    assert seen[0] == seen[1] != seen[2]


def test_float16_observations_are_in_their_space(town):
    env = parallel_env(observation_dtype="float16", **town)
    seen, _ = env.reset(seed=0)
    assert seen
    for name, observation in seen.items():
        assert observation.dtype == np.float16 and observation in env.observation_space(name)


def names_by_row(env):
    state = env.drive.state()
    pairs = sorted(zip(state["row"], state["id"], strict=True))
    return [f"agent_{id}" for row, id in pairs if row >= 0]


def test_names_and_scene_are_stable(town):
    env = parallel_env(traffic="idm", **town)
    starts = set()
    for seed in range(5):
        observations, _ = env.reset(seed=seed)
        assert env.agents == env.possible_agents == list(observations) == names_by_row(env)
        assert env.drive.scene_ids == [env.scene_id]
        starts.add(observations[env.agents[0]].tobytes())
    assert (len(env.agents), len(starts)) == (6, 5)


def test_each_agent_ends_once_with_its_own_last_observation(town):
    env = parallel_env(**town | {"episode_length": 40})
    longer = parallel_env(**town | {"episode_length": 80})
    env.reset(seed=1)
    longer.reset(seed=1)
    # Every other agent swerves off the road, and the rest brake and then stand.
    returns, ends = dict.fromkeys(env.agents, 0.0), {}
    while env.agents:
        speeds = dict(zip(*(env.drive.state()[key] for key in ("row", "speed")), strict=True))
        actions = {
            name: 90 if row % 2 else 6 if speeds.get(row, 0) > 0.3 else 45
            for row, name in enumerate(env.possible_agents)
        }
        observations, rewards, terminated, truncated, infos = env.step(actions)
        expected = longer.step(actions)[0]
        for name, observation in observations.items():
            assert name not in ends
            assert np.array_equal(observation, expected[name])
            assert observation.any() != terminated[name]
            returns[name] += rewards[name]
            if terminated[name] or truncated[name]:
                ends[name] = terminated[name]
                assert infos[name]["episode_return"] == pytest.approx(returns[name], abs=1e-4)
    assert ends.keys() == set(env.possible_agents)
    assert set(ends.values()) == {True, False}
    with pytest.raises(RuntimeError, match="call reset"):
        env.step({})


def test_the_last_terminal_step_does_not_show_the_next_episode(town):
    env = parallel_env(**town)
    env.reset(seed=0)
    env.drive.goal_radius = 1000
    observations, _, terminated, _, _ = env.step(dict.fromkeys(env.agents, 45))
    assert all(terminated.values())
    assert not np.any(list(observations.values()))
    assert env.agents == []


def test_bad_input(town):
    for keywords, message in [
        ({"scene": "nowhere"}, "unknown scene"),
        ({"num_agents": 3}, "follows from the scene"),
        ({"goal_behavior": "respawn"}, "revives no agent"),
        ({"resample_frequency": 5}, "is always 0"),
    ]:
        with pytest.raises(ConfigError, match=message):
            parallel_env(**town | keywords)
    env = parallel_env(**town)
    env.reset(seed=0)
    first, good = env.agents[0], dict.fromkeys(env.agents, 45)
    for actions, message in [
        ({}, f"{first} is driving"),
        (good | {"nobody": 45}, "no agent 'nobody'"),
        (good | {first: [1, 2]}, f"{first} takes an action"),
        (good | {first: 91}, "91"),
        (good | {first: 4.5}, "integers"),
    ]:
        with pytest.raises(ValueError, match=message):
            env.step(actions)
    assert env.drive.tick == 0


def test_a_real_scene_names_agents_after_their_tracks(data_dir):
    env = parallel_env(map_dir=data_dir / "bench", num_maps=3)
    pettingzoo_test.parallel_api_test(env)
    env.reset()
    assert env.agents == names_by_row(env)


def test_the_state_holds_what_each_agent_was_last_shown(town):
    env = parallel_env(**town)
    observations, _ = env.reset(seed=0)
    blank, gone = np.zeros_like(observations[env.agents[0]]), 0
    while True:
        rows = [observations.get(name, blank) for name in env.possible_agents]
        np.testing.assert_array_equal(env.state(), np.concatenate(rows), strict=True)
        assert env.state() in env.state_space
        gone += len(observations) < len(rows)
        if not env.agents:
            break
        observations = env.step(
            {name: 90 if name == env.possible_agents[0] else 45 for name in env.agents}
        )[0]
    assert gone
    pettingzoo_test.state_test(parallel_to_aec(env), parallel_env(**town))
