import subprocess
import sys
import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from drive import Drive
from drive.adapters.episodes import ONE_CAR
from drive.errors import ConfigError

COAST, SWERVE = 45, 90


def make(**settings):
    return gymnasium.make("drive:Drive-v0", **settings)


def play(env, action):
    steps = [env.step(action)]
    while not (steps[-1][2] or steps[-1][3]):
        steps.append(env.step(action))
    return steps


@pytest.mark.parametrize(
    "settings", [{}, {"action_type": "continuous", "observation": "rays", "dynamics_model": "jerk"}]
)
def test_check_env(settings):
    with warnings.catch_warnings(action="error", category=UserWarning):
        check_env(make(num_maps=2, town_size=1, **settings).unwrapped)


@pytest.mark.slow
def test_the_name_alone_finds_the_env():
    code = "import gymnasium; print(gymnasium.make('drive:Drive-v0').reset()[1]['scene_id'])"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


def test_one_car_among_traffic_in_a_new_scene_each_episode(small):
    env = make(**small)
    scenes = [env.reset(seed=0)[1]["scene_id"]] + [env.reset()[1]["scene_id"] for _ in range(15)]
    assert len(set(scenes)) == 3
    drive = env.unwrapped.drive
    assert drive.tick == 0
    assert sorted(drive.state()["row"]) == [-1] * 4 + [0]
    assert env.reset(options={"scenes": scenes[:1]})[1]["scene_id"] == scenes[0]


def test_a_truncation_shows_the_true_last_observation(small):
    small |= {"offroad_behavior": "ignore", "episode_length": 5}
    env = make(**small)
    longer = Drive(traffic="idm", **small | ONE_CAR | {"episode_length": 50})
    env.reset(seed=3)
    longer.reset(seed=3)
    steps = play(env, COAST)
    assert [step[2:4] for step in steps] == [(False, False)] * 4 + [(False, True)]
    for observation, reward, *_ in steps:
        expected = longer.step([COAST])
        assert np.array_equal(observation, expected[0][0])
        assert reward == expected[1][0]
    assert steps[-1][-1]["episode_length"] == 5


def test_a_terminal_step_does_not_show_the_next_episode(small):
    env = make(**small | {"episode_length": 91})
    env.reset(seed=3)
    steps = play(env, SWERVE)
    observation, _, terminated, truncated, info = steps[-1]
    assert (terminated, truncated, observation.any()) == (True, False, False)
    assert (info["offroad_rate"], info["is_success"]) == (1, False)
    assert info["episode_return"] == pytest.approx(sum(step[1] for step in steps), abs=1e-4)
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(COAST)


def test_a_finished_episode_leaves_no_trace(small):
    used, fresh = (make(**small | {"observation": "vector"}) for _ in range(2))
    for seed in range(4):
        used.reset(seed=seed)
        play(used, COAST)
        assert np.array_equal(used.reset(seed=9)[0], fresh.reset(seed=9)[0])


def test_reaching_the_goal_is_a_success(small):
    env = make(**small)
    env.reset(seed=0)
    env.unwrapped.drive.goal_radius = 1000
    _, reward, terminated, _, info = env.step(COAST)
    assert terminated
    assert info["is_success"]
    assert reward > 0.9


@pytest.mark.parametrize("copy", [True, False])
def test_observations_are_copies_unless_asked(small, copy):
    env = make(copy=copy, disable_env_checker=True, **small)
    assert np.shares_memory(env.reset(seed=0)[0], env.step(COAST)[0]) != copy


def test_unseeded_envs_differ_and_seeded_ones_repeat(small):
    def starts(**seed):
        env = make(**small, **seed)
        return [env.reset()[0].tobytes() for _ in range(3)]

    assert starts() != starts()
    assert starts(seed=4) == starts(seed=4) != starts(seed=4, stream=1)


@pytest.mark.parametrize(
    "settings", [{"num_agents": 2}, {"resample_frequency": 9}, {"control_mode": "control_agents"}]
)
def test_settings_that_cannot_act_are_refused(settings):
    with pytest.raises(ConfigError, match=f"{next(iter(settings))} is always"):
        make(**settings)


def test_real_scenes_replay_their_traffic(data_dir):
    env = make(map_dir=data_dir / "bench", num_maps=3)
    env.reset(seed=0)
    assert env.unwrapped.drive.traffic == "replay"
    assert all(step[0] in env.observation_space for step in play(env, COAST))
