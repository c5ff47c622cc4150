"""Env i is `Drive(seed=seed, stream=first_stream + i)`, however the vector is laid out."""

import multiprocessing
import warnings

import numpy as np
import pytest

from drive import Drive
from tests.helpers.vectors import ROWS, SMALL, coast, trace, trace_alone

STEPS = 45


def test_the_reference_trace_has_episode_ends_and_no_twins():
    frames, infos = trace_alone(4, STEPS, seed=5, first_stream=3)
    assert len({env[0][0] for env in frames}) == 4
    assert all(any(any(frame[-1]) for frame in env) for env in frames)
    assert any(infos)


@pytest.mark.parametrize(
    ("backend", "workers", "batch_size"),
    [
        *(("serial", None, size) for size in (None, 2, 1)),
        *(("multiprocessing", workers, None) for workers in (1, 2, 3, 4)),
        *(("multiprocessing", workers, size) for workers, size in [(1, 2), (2, 2), (3, 2), (4, 1)]),
        *(pytest.param("ray", 2, size, marks=pytest.mark.slow) for size in (None, 1)),
    ],
)
def test_every_layout_gives_the_bytes_of_lone_envs(vec, pufferlib, backend, workers, batch_size):
    vector = vec(4, backend, num_workers=workers, batch_size=batch_size, seed=5, first_stream=3)
    assert isinstance(vector, getattr(pufferlib.vector, backend.title()))
    assert trace(vector, STEPS) == trace_alone(4, STEPS, seed=5, first_stream=3)
    # Now with steps in flight, and after a history.
    again = trace(vector, 10, reset_seed=9, options={"stagger": True})
    assert again == trace_alone(4, 10, first_stream=3, reset_seed=9)


@pytest.mark.parametrize("backend", ["serial", "multiprocessing"])
def test_continuous_actions(vec, backend):
    vector = vec(2, backend, action_type="continuous")
    assert vector.action_space.shape == (2 * ROWS, 2)
    assert trace(vector, 10) == trace_alone(2, 10, action_type="continuous")


@pytest.mark.slow
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_every_start_method(vec, method):
    before = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method(method, force=True)
    try:
        vector = vec(2, "multiprocessing", num_workers=2)
    finally:
        multiprocessing.set_start_method(before, force=True)
    assert vector.observations.ctypes.data % 64 == 0
    assert trace(vector, 10) == trace_alone(2, 10)


@pytest.mark.slow
def test_scenes_in_memory_reach_workers_on_ray(vec):
    with Drive(**SMALL) as env:
        env.reset()
        settings = {"map_dir": [env.scene(env.scene_ids[0])], "num_maps": None}
    assert trace(vec(1, "ray", **settings), 10) == trace_alone(1, 10, **settings)


@pytest.mark.slow
def test_many_batches_in_one_worker_do_not_fill_its_pipe(vec):
    vector = vec(700, "multiprocessing", num_workers=1, batch_size=1, num_agents=1)
    vector.reset()
    for _ in range(700):
        vector.step([45])
    assert vector.agent_ids.tolist() == [0]


def test_neighbouring_seeds_share_no_env(vec):
    starts = [vec(8, seed=seed).reset()[0].reshape(8, -1) for seed in (0, 1)]
    assert len(np.unique(np.concatenate(starts), axis=0)) == 16


def test_resamples_are_spread(vec):
    vector = vec(16, "multiprocessing", num_workers=2, resample_frequency=100)
    vector.reset()
    ticks = np.array(vector.get_env_attr("tick"))
    assert len(set(ticks)) >= 12
    assert np.ptp(ticks) > 50
    for step in range(1, 101):
        vector.step(coast(vector))
        assert vector.get_env_attr("resample_count") == (ticks + step >= 100).tolist()


def test_a_plain_second_reset_warns_and_lines_envs_up(vec):
    vector = vec(4, resample_frequency=910)
    with warnings.catch_warnings(action="error"):
        vector.reset(seed=1)
        ticks = vector.get_env_attr("tick")
        vector.reset(options={"stagger": False})
        vector.reset(seed=1, options={"stagger": True})
    assert vector.get_env_attr("tick") == ticks != [0] * 4
    for reset in (vector.reset, vector.async_reset):
        with pytest.warns(UserWarning, match="stagger") as caught:
            reset(1)
        assert caught[0].filename == __file__
        assert vector.get_env_attr("tick") == [0] * 4


@pytest.mark.parametrize("settings", [{"stagger": False}, {"resample_frequency": 0}])
def test_no_warning_without_a_stagger_to_lose(vec, settings):
    vector = vec(2, **settings)
    with warnings.catch_warnings(action="error"):
        vector.reset()
        vector.reset()
    assert vector.get_env_attr("tick") == [0, 0]


def test_options_reach_every_env(vec):
    vector = vec(3, "multiprocessing", num_workers=2)
    with Drive(**SMALL) as env:
        env.reset()
        scene = env.scene_ids[0]
    vector.reset(options={"scenes": [scene]})
    assert vector.get_env_attr("scene_ids") == [[scene]] * 3
