"""Gymnasium's wrappers that convert arrays keep scene ids as text."""

import gymnasium
import numpy as np
import pytest

pytestmark = pytest.mark.slow

pytest.importorskip("gymnasium", minversion="1.2")
pytest.importorskip("array_api_compat")
torch = pytest.importorskip("torch")


def test_a_single_env_in_torch(small):
    scene = gymnasium.make("drive:Drive-v0", **small).reset(seed=0)[1]["scene_id"]
    env = gymnasium.wrappers.NumpyToTorch(gymnasium.make("drive:Drive-v0", **small))
    observation, info = env.reset(options={"scenes": [scene]})
    assert info == {"scene_id": scene}
    assert isinstance(observation, torch.Tensor)
    assert isinstance(env.step(torch.tensor(45))[0], torch.Tensor)


def test_other_values_are_converted_as_without_drive(small):
    from gymnasium.wrappers.array_conversion import array_conversion

    gymnasium.make("drive:Drive-v0", **small)
    gymnasium.make_vec("drive:Drive-v0", 2, **small)
    for kind in (str, np.ndarray):
        assert array_conversion.dispatch(kind).__module__.startswith("gymnasium")


@pytest.mark.parametrize("kind", [{}, {"autoreset_mode": "SameStep"}], ids=str)
def test_a_vector_in_torch(small, kind):
    small |= kind | {"max_episode_steps": 3}
    plain, envs = (gymnasium.make_vec("drive:Drive-v0", 2, **small) for _ in range(2))
    envs = gymnasium.wrappers.vector.NumpyToTorch(envs)
    pairs = [(plain.reset(seed=0), envs.reset(seed=0))]
    pairs += [(plain.step([45, 84]), envs.step(torch.tensor([45, 84]))) for _ in range(5)]
    for (*arrays, expected), (*tensors, info) in pairs:
        assert all(map(torch.equal, map(torch.as_tensor, arrays), tensors))
        assert list(info.get("scene_id", [])) == list(expected.get("scene_id", []))
        for array, tensor in zip(*(i.get("final_obs", []) for i in (expected, info)), strict=True):
            assert np.array_equal(array, tensor.numpy())
    assert sum("scene_id" in ours[-1] for _, ours in pairs) == 2
