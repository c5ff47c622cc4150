"""`observation_dtype="float16"`: the float32 observation, rounded to nearest, wherever it goes."""

import pickle

import numpy as np
import pytest

from drive import Drive, make_vec
from drive.config.env import EnvConfig
from drive.errors import ConfigError, FormatError
from drive.policies import load_policy
from drive.policies.mirror import Mirror
from drive.policies.user import UserPolicy
from tests.helpers.running import BRIEF, EVERYTHING, VARIANTS, digest, random_actions, started

HALF = {"observation_dtype": "float16"}
BUFFERS = ("observations", "rewards", "terminals", "truncations", "masks", "actions")


def assert_rounded(half, full):
    assert half.dtype == np.float16
    assert half.tobytes() == full.astype(np.float16).tobytes()


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("simd", ["auto", "avx2", "baseline"])
def test_it_is_float32_rounded_to_nearest(variant, simd, monkeypatch):
    monkeypatch.setenv("DRIVE_SIMD", simd)
    settings = VARIANTS[variant] | {"keep_final_observations": True, "observe_time": True}
    full, half = started(**settings), started(**settings, **HALF, num_threads=2)
    rng, halfway, tiny = np.random.default_rng(0), 0, 0
    for _ in range(40):
        actions = random_actions(full, rng)
        half.observations[:] = 7  # all of it is written again
        assert half.step(actions)[-1] == full.step(actions)[-1]
        assert_rounded(half.observations, full.observations)
        assert_rounded(half.final_observations, full.final_observations)
        assert np.array_equal(half.rewards, full.rewards)
        halfway += np.count_nonzero(full.observations.view(np.uint32) % 2**13 == 2**12)
        tiny += np.count_nonzero((half.observations != 0) & (abs(half.observations) < 2**-14))
    assert halfway and tiny  # the two cases in which roundings differ
    assert half.observations in half.observation_space
    assert half.observation_space.dtype == half.single_observation_space.dtype == np.float16


def test_the_callers_buffer_must_have_that_type():
    full, half = Drive(**BRIEF), Drive(**BRIEF, **HALF)
    with pytest.raises(ConfigError, match="must be float16"):
        Drive(**BRIEF, **HALF, buf={name: getattr(full, name) for name in BUFFERS})
    env = started(**BRIEF, **HALF, buf={name: getattr(half, name) for name in BUFFERS})
    assert env.observations is half.observations and half.observations.any()


def test_copies_and_snapshots_keep_it():
    env = started(**EVERYTHING, **HALF)
    while not env.truncations.any():
        env.step(np.zeros_like(env.actions))
    with pytest.raises(FormatError, match="observation_dtype"):
        Drive(**EVERYTHING).restore(env.snapshot())
    assert digest(pickle.loads(pickle.dumps(env)), 20) == digest(env, 20)


@pytest.mark.parametrize("backend", ["serial", "multiprocessing"])
def test_a_vector_gives_it(backend):
    with make_vec(2, **BRIEF) as full, make_vec(2, backend=backend, **BRIEF, **HALF) as half:
        assert half.single_observation_space.dtype == np.float16
        assert_rounded(half.reset(seed=1)[0], full.reset(seed=1)[0])
        actions = np.full(full.num_agents, 80)
        assert_rounded(half.step(actions)[0], full.step(actions)[0])


def test_policies_are_given_float32():
    given = []

    def policy(observations):
        given.append(observations)
        return np.full(len(observations), 45)

    env = started(**BRIEF, **HALF)
    UserPolicy("own", policy).start(env, 0)()
    assert given[0].dtype == np.float32 and np.array_equal(given[0], env.observations)

    trained = load_policy("pretrained")
    env = started(**BRIEF, **trained.env_settings, **HALF)
    assert np.array_equal(trained.start(env, 0)(), trained(env.observations))


def test_mirroring_keeps_the_type():
    seen, mirror = started(**BRIEF).observations, Mirror(EnvConfig())
    assert_rounded(mirror.observations(seen.astype(np.float16)), mirror.observations(seen))
