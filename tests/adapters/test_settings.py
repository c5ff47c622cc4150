"""An edit of an adapter acts or raises, and an episode is as long as its own scene's log."""

import gymnasium
import numpy as np
import pytest

from drive.adapters import parallel_env
from drive.errors import ConfigError
from tests.helpers.running import COAST, THROTTLE
from tests.helpers.scenes import logged

pytest.importorskip("gymnasium", minversion="1.1")
pytest.importorskip("pettingzoo")

# How each is made, and the rewards of a step.
ADAPTERS = {
    "single": (
        lambda **settings: gymnasium.make("drive:Drive-v0", **settings),
        lambda env: [env.step(THROTTLE)[1]],
    ),
    "batched": (
        lambda **settings: gymnasium.make_vec("drive:Drive-v0", 2, **settings),
        lambda env: env.step([THROTTLE] * 2)[1].tolist(),
    ),
    "pettingzoo": (
        lambda **settings: parallel_env(max_agents_per_world=4, **settings),
        lambda env: list(env.step(dict.fromkeys(env.agents, THROTTLE))[1].values()),
    ),
}


@pytest.mark.parametrize("kind", ADAPTERS)
def test_an_edit_acts_or_raises(small, kind):
    make, rewards = ADAPTERS[kind]
    env, expected = make(**small), make(**small | {"reward_progress": 50})
    env.reward_progress = 50
    for each in (env, expected):
        each.reset(seed=0)
    assert rewards(env) == rewards(expected) != [0]
    assert env.unwrapped.reward_progress == 50
    for name, value, message in [
        ("reward_gaol", 1, "did you mean 'reward_goal'"),
        ("reward_goal", "high", "must be a number"),
        ("dt", 0.2, "structural"),
        ("render_mode", "rgb_array", "structural"),
    ]:
        with pytest.raises(ConfigError, match=message):
            setattr(env.unwrapped, name, value)
    with pytest.raises(ConfigError, match="assign a whole table"):
        env.unwrapped.scene_weights["any"] = 0


def test_an_edit_passes_through_gymnasiums_wrappers_and_vectors(small):
    env = gymnasium.make("drive:Drive-v0", max_episode_steps=5, **small)
    env.set_wrapper_attr("reward_goal", 5)
    assert env.unwrapped.drive.reward_goal == env.get_wrapper_attr("reward_goal") == 5
    with pytest.raises(ConfigError, match="did you mean 'reward_goal'"):
        env.set_wrapper_attr("reward_gaol", 5)
    envs = gymnasium.make_vec("drive:Drive-v0", 2, vectorization_mode="sync", **small)
    envs.set_attr("reward_goal", [2, 3])
    assert [each.unwrapped.drive.reward_goal for each in envs.envs] == [2, 3]


def test_pettingzoo_keeps_its_agents(small):
    with pytest.raises(ConfigError, match="max_agents_per_world is structural"):
        parallel_env(**small).max_agents_per_world = 3


def test_scenes_of_different_lengths():
    lengths = {"short": 10, "long": 25}
    scenes = [
        logged([np.linspace(0, 20, frames)], 0, np.pi / 2, id=id) for id, frames in lengths.items()
    ]
    for scene in scenes:
        scene.ego_index = 0
    settings = {"map_dir": scenes, "max_speed": 0.1, "goal_radius": 0.01}
    envs = gymnasium.make_vec("drive:Drive-v0", 4, autoreset_mode="SameStep", **settings)
    playing, seen = envs.reset(seed=0)[1]["scene_id"], set()
    for _ in range(60):
        *_, truncations, infos = envs.step([COAST] * 4)
        for index in np.flatnonzero(truncations):
            seen.add((playing[index], infos["final_info"]["episode_length"][index]))
            playing[index] = infos["scene_id"][index]
    assert seen == set(lengths.items())

    for id, frames in lengths.items():
        env, steps = parallel_env(id, **settings), 0
        env.reset()
        while env.agents:
            env.step(dict.fromkeys(env.agents, COAST))
            steps += 1
        assert steps == frames
