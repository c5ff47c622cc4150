"""Generalised advantage estimation, by PufferLib's kernel."""

import numpy as np
import torch
from numpy.typing import NDArray

from drive.puffer import import_pufferlib

Floats = NDArray[np.float32]

# This registers the kernel with torch. `pufferlib.pufferl` has a wrapper for it, but importing
# that module takes over Ctrl-C, tracebacks and warnings.
import_pufferlib("pufferlib._C")


def estimate_advantages(
    values: Floats, rewards: Floats, ended: Floats, gamma: float, gae_lambda: float
) -> Floats:
    """From contiguous [row, step] tables, in which a reward and an end follow the step before.

    It runs on the CPU, where the tables are, so PufferLib needs no CUDA build.
    """
    advantages = np.zeros_like(values)
    ratios = np.ones_like(values)  # the batch is on-policy, which turns V-trace's correction off
    tables = map(torch.from_numpy, (values, rewards, ended, ratios, advantages))
    torch.ops.pufferlib.compute_puff_advantage(*tables, gamma, gae_lambda, 1.0, 1.0)
    return advantages
