import copy as copying
import pickle

import gymnasium
import numpy as np
import pytest

from drive.errors import ConfigError

pytest.importorskip("gymnasium", minversion="1.1")

COUNT = 4


def make_vec(**settings):
    return gymnasium.make_vec("drive:Drive-v0", COUNT, **settings)


def assert_same(ours, theirs):
    if isinstance(ours, dict):
        assert ours.keys() == theirs.keys()
        for key in ours:
            assert_same(ours[key], theirs[key])
    elif isinstance(ours, tuple) or getattr(ours, "dtype", None) == np.dtype(object):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    else:
        assert np.array_equal(ours, theirs)
        assert np.ndim(ours) == 0 or ours.dtype == theirs.dtype or ours.dtype == np.float32


@pytest.mark.parametrize("limit", [None, 17])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_each_mode_agrees_with_gymnasiums_own_vector(small, mode, limit):
    small |= {"max_episode_steps": limit, "disable_env_checker": True}
    ours = make_vec(autoreset_mode=mode, **small)
    theirs = gymnasium.vector.SyncVectorEnv(
        [lambda i=i: gymnasium.make("drive:Drive-v0", stream=i, **small) for i in range(COUNT)],
        autoreset_mode=mode,
    )
    assert type(ours).__name__ == "DriveVectorEnv"
    assert ours.metadata["autoreset_mode"] is gymnasium.vector.AutoresetMode(mode)
    assert_same(ours.reset(seed=7), theirs.reset(seed=[7] * COUNT))
    ends = np.zeros(2)
    for _ in range(80):
        actions = np.array([45, 90, 78, 6])
        step = ours.step(actions)
        assert_same(step, theirs.step(actions))
        assert step[0] in ours.observation_space
        ends += step[2].sum(), step[3].sum()
        if mode == "Disabled" and (ended := step[2] | step[3]).any():
            with pytest.raises(gymnasium.error.ResetNeeded):
                ours.step(actions)
            assert_same(*(each.reset(options={"reset_mask": ended}) for each in (ours, theirs)))
    assert ends.min() > 2


@pytest.mark.parametrize(
    "settings", [{"observation_dtype": "float16"}, {"action_type": "continuous", "num_threads": 2}]
)
def test_sub_envs_are_left_as_their_own_steps_would_leave_them(small, settings):
    small |= settings | {"report_interval": 3, "seed": 3}
    envs = make_vec(**small)
    alone = [gymnasium.make("drive:Drive-v0", stream=i, **small).unwrapped for i in range(COUNT)]
    assert_same(envs.reset()[0], np.stack([env.reset()[0] for env in alone]))
    envs.drives[1].reward_progress = alone[1].drive.reward_progress = 5.0
    envs.action_space.seed(0)
    ended = [False] * COUNT
    for _ in range(45):
        actions = envs.action_space.sample()
        seen, _, terminals, truncations, _ = envs.step(actions)
        assert seen.dtype == envs.single_observation_space.dtype == alone[0].observation_space.dtype
        for i, env in enumerate(alone):
            assert_same(seen[i], (env.reset() if ended[i] else env.step(actions[i]))[0])
            assert envs.drives[i].snapshot() == env.drive.snapshot()
        ended = terminals | truncations


def test_gymnasiums_wrappers_work(small):
    wrappers = gymnasium.wrappers.vector
    envs = wrappers.RecordEpisodeStatistics(make_vec(action_type="continuous", **small))
    envs = wrappers.NormalizeReward(wrappers.NormalizeObservation(wrappers.ClipAction(envs)))
    envs = wrappers.DictInfoToList(envs)
    envs.reset(seed=0)
    envs.action_space.seed(0)
    infos = [info for _ in range(70) for info in envs.step(envs.action_space.sample())[-1]]
    ended = [info for info in infos if "episode" in info]
    assert len(ended) >= 3 * COUNT
    for info in ended:
        assert info["episode"]["l"] == info["episode_length"]
        assert info["episode"]["r"] == pytest.approx(info["episode_return"], abs=1e-4)
    envs.close()


@pytest.mark.parametrize("duplicate", [copying.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_plays_on_as_the_original_does(small, duplicate):
    envs = make_vec(**small)
    envs.reset(seed=0)
    envs.step([90] * COUNT)
    twin = duplicate(envs)
    for _ in range(25):
        assert_same(twin.step([90] * COUNT), envs.step([90] * COUNT))


@pytest.mark.parametrize("copy", [True, False])
def test_observations_are_copies_unless_asked(small, copy):
    envs = make_vec(copy=copy, **small)
    assert np.shares_memory(envs.reset(seed=0)[0], envs.step([45] * COUNT)[0]) != copy


def test_neighbouring_seeds_share_no_sub_env(small):
    envs = make_vec(**small)
    starts = np.concatenate([envs.reset(seed=seed)[0] for seed in (0, 1)])
    assert len(np.unique(starts, axis=0)) == 2 * COUNT


def test_bad_calls_change_nothing(small):
    with pytest.raises(ConfigError, match="autoreset_mode must be one of"):
        make_vec(autoreset_mode="never", **small)
    with pytest.raises(ConfigError, match="max_episode_steps must be at least 1"):
        make_vec(max_episode_steps=0, **small)
    envs, twin = make_vec(**small), make_vec(**small)
    with pytest.raises(gymnasium.error.ResetNeeded):
        envs.step([45] * COUNT)
    envs.reset(seed=0)
    twin.reset(seed=0)
    with pytest.raises(ValueError, match="row 3 has 91"):
        envs.step([45, 45, 45, 91])
    for bad in ({"seed": [1, 2]}, {"seed": [1, 2, 3, -4]}, {"options": {"reset_mask": [1, 0]}}):
        with pytest.raises(ConfigError):
            envs.reset(**bad)
    assert_same(envs.step([45] * COUNT), twin.step([45] * COUNT))


def test_call_get_attr_and_set_attr_reach_each_sub_env(small):
    envs = make_vec(**small)
    envs.reset(seed=0)
    assert envs.get_attr("stream") == envs.call("stream") == (0, 1, 2, 3)
    assert envs.get_attr("action_space") == (envs.single_action_space,) * COUNT
    assert [len(each["x"]) for each in envs.call("agent_state")] == [1] * COUNT

    def rewards(weights):
        envs.reset(seed=0)
        envs.set_attr("reward_progress", weights)
        return envs.step(np.full(COUNT, 84))[1]

    once = rewards(1.0)
    assert once.all() and rewards([0, 1, 2, 4]).tolist() == (once * [0, 1, 2, 4]).tolist()
    for name, values, message in [
        ("reward_progress", [1, 2], "2 values for 4"),
        ("reward_progress", [9, 9, "much", 9], "much"),
        ("reward_progres", 1, "did you mean 'reward_progress'"),
        ("dt", 0.2, "structural"),
        ("rewards", 0, "read-only"),
    ]:
        with pytest.raises(ConfigError, match=message):
            envs.set_attr(name, values)
    assert envs.get_attr("reward_progress") == (0, 1, 2, 4)
    with pytest.raises(ConfigError, match="on the vector itself"):
        envs.call("reset")
