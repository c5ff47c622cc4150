import pickle
import random

import numpy as np
import pytest

from drive import Drive
from tests.helpers.running import BRIEF, VARIANTS, digest, hold, python, started
from tests.helpers.scenes import numbered

SCENES = numbered(20)
PROBE = "from tests.helpers.running import *\n"


def draws(env, resamples=10):
    sequence = list(env.scene_ids)
    for _ in range(resamples * env.resample_frequency):
        hold(env)
        sequence += env.scene_ids * (env.tick == 0)
    return tuple(sequence)


def small(**settings):
    return Drive(**{"map_dir": SCENES, "num_agents": 2, "resample_frequency": 2} | settings)


def buffers():
    env = small()
    names = ("observations", "rewards", "terminals", "truncations", "masks", "actions")
    return {name: getattr(env, name).copy() for name in names}


@pytest.fixture(scope="module")
def expected():
    return {name: digest(started(seed=5, **settings)) for name, settings in VARIANTS.items()}


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("threads", [1, 2, 7])
def test_instances_and_thread_counts_agree(expected, variant, threads):
    env = started(seed=5, num_threads=threads, **VARIANTS[variant])
    assert digest(env) == expected[variant]
    assert env.resample_count >= 3


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("simd", ["avx2", "baseline"])
def test_the_other_kernels_agree_with_the_default(expected, variant, simd, monkeypatch):
    monkeypatch.setenv("DRIVE_SIMD", simd)
    env = started(seed=5, **VARIANTS[variant])
    assert env._engine.core.simd in (simd, "baseline")
    assert digest(env) == expected[variant]


@pytest.mark.slow
def test_another_process_and_its_forked_child_with_threads_agree(expected):
    script = """
envs = [started(seed=5, num_threads=3, **settings) for settings in VARIANTS.values()]
child = os.fork()
if child:
    assert os.waitpid(child, 0)[1] == 0
print(*map(digest, envs), flush=True)
for env in envs:
    env.close()
"""
    result = python("-c", PROBE + script, PYTHONHASHSEED="123")
    assert result.returncode == 0, result.stderr
    assert result.stdout.split() == [*expected.values()] * 2


def test_envs_that_share_maps_do_not_disturb_each_other(expected):
    env, other = (started(seed=seed, **VARIANTS["everything"]) for seed in (5, 6))
    assert digest(other) != expected["everything"]
    other.close()
    assert digest(env) == expected["everything"]


def test_global_random_state_is_neither_read_nor_changed(expected):
    for seed in (1, 2):
        random.seed(seed)
        np.random.seed(seed)
        before = pickle.dumps((random.getstate(), np.random.get_state()))
        assert digest(started(seed=5, **BRIEF)) == expected["plain"]
        started(num_agents=4, num_maps=1, town_size=1, map_seed=770 + seed)
        assert pickle.dumps((random.getstate(), np.random.get_state())) == before


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_used_env_replays_a_fresh_one(expected, variant):
    env = started(seed=99, **VARIANTS[variant])
    digest(env, 37)
    env.idm_actions()
    env.reset(seed=5, options={"stagger": True})
    assert digest(env) == expected[variant]


def test_looking_changes_nothing():
    watched, alone = (started(**VARIANTS["everything"]) for _ in range(2))
    for _ in range(30):
        for look in (watched.state, watched.control_state, watched.snapshot):
            look()
        hold(watched, 0.3)
        hold(alone, 0.3)
    assert watched.snapshot() == alone.snapshot()


def test_no_two_seeds_or_streams_share_a_run_of_draws():
    runs = []
    for seed in (0, 1, 2, 2**32, 2**64, 2**200):
        for stream in (0, 1, 2, 2**32):
            env = small(seed=seed, stream=stream)
            env.reset()
            sequence = draws(env)
            runs += [sequence[k : k + 8] for k in range(len(sequence) - 7)]
    assert len(set(runs)) == len(runs)


def test_scenes_are_drawn_evenly():
    counts = np.bincount(np.array(started(map_dir=SCENES, num_agents=4000).scene_ids, int))
    assert ((counts - 200) ** 2 / 200).sum() < 44  # chi-squared, 19 degrees, p = 0.001


def test_a_seeded_reset_keeps_the_stream_and_a_plain_one_continues_it():
    env, fresh = small(seed=1, stream=3, stagger=False), small(seed=8, stream=3, stagger=False)
    env.reset()
    draws(env)
    env.reset(seed=8)
    fresh.reset()
    assert (env.seed, env.stream) == (8, 3)
    first = draws(env)
    assert first == draws(fresh)
    env.reset()
    fresh.reset()
    assert draws(env) == draws(fresh) != first


def test_seed_zero_is_a_seed():
    env = started(seed=4, **BRIEF)
    env.reset(seed=0, options={"stagger": True})
    assert digest(env, 5) == digest(started(**BRIEF), 5)


def test_under_a_vectoriser_the_seed_is_the_slot():
    for reset_seed in (None, 7):
        slot, plain = small(seed=3, buf=buffers()), small(seed=reset_seed or 0, stream=3)
        slot.reset(seed=reset_seed)
        plain.reset()
        assert digest(slot, 20) == digest(plain, 20)
    explicit = small(seed=3, stream=4, buf=buffers())
    assert (explicit.seed, explicit.stream) == (3, 4)


def test_the_core_writes_into_the_callers_buffers():
    given = buffers()
    env = small(buf=given, episode_length=1)
    assert env.reset()[0] is given["observations"]
    given["actions"][:] = 45
    returned = env.step(given["actions"])[:4]
    for array, name in zip(returned, given, strict=False):
        assert array is given[name]
    assert given["truncations"].all()
    assert given["masks"].all()


def test_the_towns_depend_on_map_seed_and_not_on_seed():
    pools = [set(started(seed=seed, **BRIEF | {"num_agents": 600}).scene_ids) for seed in (1, 2)]
    assert pools[0] == pools[1]
    assert len(pools[0]) == 3
