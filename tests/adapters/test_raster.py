"""A raster in Gymnasium, PettingZoo and Stable-Baselines3: a dict with an image in it."""

import warnings

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from drive.adapters import parallel_env
from tests.helpers.running import THROTTLE

# Stable-Baselines3's usual network needs 36 pixels or more.
RASTER = {"observation": "raster", "raster_size": 36, "num_maps": 2, "town_size": 1}


def make(**settings):
    return gymnasium.make("drive:Drive-v0", **RASTER, **settings)


def test_the_dict_holds_copies_of_the_blocks():
    env = make(observe_time=True)
    seen, _ = env.reset(seed=0)
    assert {name: (part.shape, part.dtype) for name, part in seen.items()} == {
        "picture": ((8, 36, 36), np.uint8),
        "ego": ((16,), np.float32),
        "controls": ((16,), np.float32),
        "time": ((1,), np.float32),
    }
    for name, block in env.observation_layout.items():
        assert (seen[name].ravel() == block.read(env.drive.observations).ravel()).all()
        assert not np.shares_memory(seen[name], env.drive.observations)
    with warnings.catch_warnings(action="error", category=UserWarning):
        check_env(env)


@pytest.mark.parametrize("copy", [True, False])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_the_vector_shows_what_single_envs_do(mode, copy):
    pytest.importorskip("gymnasium", minversion="1.1")
    envs = gymnasium.make_vec(
        "drive:Drive-v0", 2, autoreset_mode=mode, copy=copy, episode_length=4, **RASTER
    )
    single = make(stream=1, episode_length=4)
    assert envs.get_attr("observation_space") == (single.observation_space,) * 2
    batch, expected = envs.reset(seed=0)[0], single.reset(seed=0)[0]
    for _ in range(4):
        assert batch in envs.observation_space
        np.testing.assert_equal({name: part[1] for name, part in batch.items()}, expected)
        batch, _, _, truncations, infos = envs.step([THROTTLE] * 2)
        expected = single.step(THROTTLE)[0]
    assert truncations.all() and expected["picture"].any()
    last = {name: part[1] for name, part in batch.items()}
    np.testing.assert_equal(infos["final_obs"][1] if mode == "SameStep" else last, expected)


def test_pettingzoo():
    checks = pytest.importorskip("pettingzoo.test")
    env = parallel_env(min_agents_per_world=3, max_agents_per_world=3, **RASTER)
    with warnings.catch_warnings(action="error", category=UserWarning):
        checks.parallel_api_test(env)
    seen, _ = env.reset(seed=0)
    assert env.state() in env.state_space
    for index, name in enumerate(env.possible_agents):
        assert seen[name] in env.observation_space(name)
        np.testing.assert_equal({key: part[index] for key, part in env.state().items()}, seen[name])


@pytest.mark.slow
@pytest.mark.parametrize("policy", ["MultiInputPolicy", "CnnPolicy"])
def test_stable_baselines_trains_its_convolutions_on_the_picture(torch, policy):
    baselines = pytest.importorskip("stable_baselines3")
    env = make(episode_length=10)
    if policy == "CnnPolicy":
        space = env.observation_space["picture"]
        env = gymnasium.wrappers.TransformObservation(env, lambda seen: seen["picture"], space)
    model = baselines.PPO(policy, env, n_steps=32, batch_size=32, n_epochs=2, device="cpu", seed=0)
    first = next(each for each in model.policy.modules() if isinstance(each, torch.nn.Conv2d))
    before = first.weight.detach().clone()
    model.learn(32)
    assert first.in_channels == 8 and not torch.equal(first.weight, before)
    assert model.predict(env.reset()[0])[0] in env.action_space
