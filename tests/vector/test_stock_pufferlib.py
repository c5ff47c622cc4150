"""PufferLib's own vectorisers take `Drive`, and its own trainer takes `make_vec`."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from drive import Drive
from tests.helpers.vectors import ROWS, SMALL

pytestmark = pytest.mark.slow


def play(pufferlib, seed, **layout):
    """Each env's observations over two resamples, and the steps on which it was cut off."""
    vector = pufferlib.vector.make(Drive, env_kwargs=SMALL, num_envs=4, **layout)
    try:
        seen, cuts = [vector.reset(seed=seed)[0].copy()], []
        for _ in range(40):
            observations, _, _, truncations, _ = vector.step(np.full(4 * ROWS, 45))
            seen.append(observations.copy())
            cuts.append(truncations.copy())
    finally:
        vector.close()
    return [np.stack(each).reshape(len(each), 4, -1).swapaxes(0, 1) for each in (seen, cuts)]


@pytest.mark.parametrize("workers", [None, 1, 2, 4])
def test_no_two_envs_are_twins(pufferlib, workers):
    layout = {"backend": "Serial"}
    if workers:
        layout = {"backend": "Multiprocessing", "num_workers": workers, "overwork": True}
    seen, cuts = play(pufferlib, 10, **layout)
    assert len(np.unique(cuts, axis=0)) > 2
    assert np.array_equal(seen, play(pufferlib, 10, **layout)[0])
    both = np.concatenate([seen, play(pufferlib, 11, **layout)[0]])
    for step in (0, -1):
        assert len(np.unique(both[:, step], axis=0)) == 8


TRAIN = f"""
import sys, torch
from drive import make_vec
from scripts.example_pufferlib import PPO, models, pufferl

def weights(backend):
    torch.manual_seed(0)
    envs = make_vec(4, backend, 2, batch_size=2, action_type="continuous", **{SMALL})
    policy = models.LSTMWrapper(envs.driver_env, models.Default(envs.driver_env))
    start = policy.policy.value.weight.clone()
    sizes = dict(bptt_horizon=8, minibatch_size=160, total_timesteps=960)
    config = PPO | sizes | dict(use_rnn=True, data_dir=sys.argv[1])
    trainer = pufferl.PuffeRL(config, envs, policy)
    try:
        for _ in range(3):
            trainer.evaluate()
            trainer.train()
    finally:
        trainer.close()
    assert not torch.equal(start, policy.policy.value.weight)
    return torch.nn.utils.parameters_to_vector(policy.parameters())

torch.set_num_threads(1)
assert torch.equal(weights("multiprocessing"), weights("serial"))
"""


def test_stock_pufferl_trains_alike_on_pooled_back_ends(pufferlib, tmp_path):
    # In a process of its own, since importing PuffeRL changes signal handlers and warnings.
    command, root = [sys.executable, "-c", TRAIN, tmp_path], Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stderr
