"""Small envs whose episodes end and resample often, and traces of them to compare."""

import numpy as np
import pytest

from drive import Drive

RAY = pytest.param("ray", marks=pytest.mark.slow)
BACKENDS = ["serial", "multiprocessing", RAY]
ROWS = 10
SMALL = {
    "num_agents": ROWS,
    "num_maps": 3,
    "town_size": 1,
    "observation": "rays",
    "min_agents_per_world": 2,
    "max_agents_per_world": 5,
    "episode_length": 7,
    "report_interval": 7,
    "resample_frequency": 20,
    "offroad_behavior": "remove",
    "reward_progress": 0.1,
    "keep_final_observations": True,
}
ARRAYS = (
    "observations",
    "rewards",
    "terminals",
    "truncations",
    "masks",
    "reward_terms",
    "final_observations",
)


def actions_for(env, step, continuous=False):
    generator = np.random.default_rng([env, step])
    if continuous:
        return generator.uniform(-1, 1, (ROWS, 2))
    return generator.integers(0, 91, ROWS)


def frame(source, rows=slice(None)):
    """The bytes that an env, or these rows of a vector's batch, shows after a step."""
    return [getattr(source, name)[rows].tobytes() for name in ARRAYS]


def trace_alone(count, steps, seed=0, first_stream=0, reset_seed=None, **settings):
    """What `trace` must give: each env's frames, and the infos of each step."""
    frames, infos = [], [[] for _ in range(steps + 1)]
    for i in range(count):
        env = Drive(seed=seed, stream=first_stream + i, **SMALL | settings)
        env.reset(seed=reset_seed)
        frames.append([frame(env)])
        for step in range(steps):
            infos[step + 1] += env.step(actions_for(i, step, env.action_type == "continuous"))[-1]
            frames[i].append(frame(env))
    return frames, infos


def trace(vector, steps, reset_seed=None, options=None):
    count, continuous = vector.num_environments, vector.driver_env.action_type == "continuous"
    frames, infos = [[] for _ in range(count)], [[] for _ in range(steps + 1)]
    size = vector.agents_per_batch // ROWS
    vector.async_reset(reset_seed, options)
    for step in range(steps + 1):
        for first in range(0, count, size):
            *arrays, batch_infos, ids, masks = vector.recv()
            assert ids.tolist() == list(range(first * ROWS, (first + size) * ROWS))
            for array, name in zip([*arrays, masks], ARRAYS, strict=False):
                assert array is getattr(vector, name)
            infos[step] += batch_infos
            for k in range(size):
                frames[first + k].append(frame(vector, slice(k * ROWS, (k + 1) * ROWS)))
            envs = range(first, first + size)
            vector.send(np.concatenate([actions_for(i, step, continuous) for i in envs]))
    return frames, infos


def coast(vector):
    return np.full(vector.agents_per_batch, 45)
