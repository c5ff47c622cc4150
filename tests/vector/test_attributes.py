import inspect

import numpy as np
import pytest

from drive import Drive
from drive.config.env import EnvConfig
from drive.errors import ConfigError
from tests.helpers.vectors import BACKENDS, ROWS, SMALL

ACCELERATE = 84


@pytest.mark.parametrize("backend", BACKENDS)
def test_ids_refusals_and_closing(vec, backend):
    vector = vec(4, backend, num_workers=2, first_stream=10, conditioning={"max_speed": [5, 9]})
    assert vector.get_env_attr("stream") == [10, 11, 12, 13]
    assert vector.get_env_attr("stream", np.int64(2)) == [12]
    assert vector.get_env_attr("stream", [3, 0, 3]) == [13, 10, 13]
    assert vector.get_env_attr("stream", np.array([2, 1])) == [12, 11]
    assert vector.get_env_attr("stream", []) == []

    vector.set_env_attr("reward_goal", 2)
    vector.set_env_attr("reward_goal", np.float32(3), id=[0, 3])
    vector.set_env_attr("fixed_conditioning", {"max_speed": 6}, id=1)
    vector.reset()
    assert vector.driver_env.reward_goal == 3
    assert vector.get_env_attr("fixed_conditioning", [0, 1]) == [{}, {"max_speed": 6}]

    for key, value, id, message in [
        ("reward_gaol", 1, None, "did you mean 'reward_goal'"),
        ("reward_gaol", 1, [], "did you mean 'reward_goal'"),
        ("tick", 1, None, "tick is read-only"),
        ("num_agents", 5, None, "num_agents is structural"),
        ("step", 1, None, "step is a method"),
        ("_config", 1, None, "unknown"),
        ("max_speed", 7, None, "drawn per episode"),
        ("reward_goal", float("nan"), None, "must be finite"),
        ("reward_goal", "high", None, "must be a number"),
        ("goal_radius", -1, None, "must be at least"),
        ("reward_goal", 9, [0, 4], "id must be at most 3"),
        ("reward_goal", 9, [1, -1], "id must be at least 0"),
        ("reward_goal", 9, [0, 1.5], "id must be a whole number"),
        ("reward_goal", 9, np.array([True, False]), "id must be a whole number"),
    ]:
        with pytest.raises(ConfigError, match=message):
            vector.set_env_attr(key, value, id)
    with pytest.raises(AttributeError, match="did you mean 'tick'"):
        vector.get_env_attr("tik", [])
    assert vector.get_env_attr("reward_goal") == [3, 2, 2, 3]
    assert vector.get_env_attr("goal_radius") == [2] * 4

    [masks] = vector.get_env_attr("masks", 1)
    masks[:] = False
    assert vector.masks[ROWS : 2 * ROWS].all()

    vector.close()
    for call in (lambda: vector.get_env_attr("tick"), lambda: vector.set_env_attr("dt", 1)):
        with pytest.raises(RuntimeError, match="closed"):
            call()


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_weight_acts_on_the_next_step_sent_and_not_on_one_in_flight(vec, backend):
    actions = np.full(ROWS, ACCELERATE)
    expected = []
    for stream in range(2):
        env = Drive(stream=stream, **SMALL | {"stagger": False})
        env.reset()
        before = env.step(actions)[1].tolist()
        if stream == 1:
            env.reward_progress = 50
        expected.append([before, env.step(actions)[1].tolist()])
    assert max(expected[1][1]) > 20 * max(expected[1][0]) > 0

    vector = vec(2, backend, num_workers=2, batch_size=1, stagger=False)
    vector.reset()
    vector.step(actions)
    vector.send(actions)
    vector.set_env_attr("reward_progress", 50, id=1)
    assert vector.get_env_attr("tick") == [1, 1]
    for step in range(2):
        for stream in range(2):
            assert vector.recv()[1].tolist() == expected[stream][step]
            vector.send(actions)


def test_every_readable_attribute_crosses_processes(vec):
    vector = vec(2, "multiprocessing")
    vector.reset()
    env = vector.driver_env
    keys = {key for key in (*EnvConfig.fields(), *dir(env)) if key[0] != "_"} - {"driver_env"}
    keys = {key for key in keys if not inspect.isroutine(getattr(Drive, key, None))}
    assert {"tick", "scene_ids", "observation_layout", "dt"} < keys
    for key in keys:
        assert len(vector.get_env_attr(key)) == 2


@pytest.mark.parametrize("backend", BACKENDS)
def test_an_edit_of_the_vector_acts_or_raises(vec, backend):
    vector, expected = vec(2, backend, num_workers=2), vec(2, reward_progress=50)
    vector.reward_progress = 50
    for each in (vector, expected):
        each.reset()
        each.step(np.full(2 * ROWS, ACCELERATE))
    assert vector.rewards.any() and np.array_equal(vector.rewards, expected.rewards)
    assert (vector.reward_progress, vector.dt, vector.num_agents) == (50, 0.1, 2 * ROWS)

    for name, message in [
        ("reward_gaol", "did you mean 'reward_goal'"),
        ("dt", "structural"),
        ("num_agents", "structural"),
        ("seed", "read-only"),
    ]:
        with pytest.raises(ConfigError, match=message):
            setattr(vector, name, 1)
    scene = vector.get_env_attr("all_scene_ids", 0)[0][0]
    with pytest.raises(ConfigError, match="assign a whole table"):
        vector.scene_weights[scene] = 0
    vector.scene_weights |= {scene: 0}
    assert vector.get_env_attr("scene_weights") == [{scene: 0}] * 2

    vector.driver_env.reward_goal = 7
    assert vector.get_env_attr("reward_goal") == [7, 1]
    with pytest.raises(ConfigError, match="differs from env to env"):
        _ = vector.reward_goal


def test_a_named_class_has_its_own_modules_and_follows_an_edit(vec, tmp_path):
    source = (
        "import drive\nclass Mine(drive.Drive):\n def look(self):\n  import own\n  return own.N"
    )
    vectors = []
    for folder, number in [("a", 1), ("b", 2), ("a", 3)]:
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "env.py").write_text(source)
        (tmp_path / folder / "own.py").write_text(f"N = {number}")
        vectors.append(vec(1, env_class=f"{tmp_path / folder}/env.py:Mine"))
        assert vectors[-1].call("look") == [number]
    assert [vector.call("look") for vector in vectors] == [[1], [2], [3]]
