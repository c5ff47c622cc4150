"""Generalised advantage estimation."""

import numpy as np

from drive.env import Floats


def estimate_advantages(
    values: Floats, rewards: Floats, ended: Floats, gamma: float, gae_lambda: float
) -> Floats:
    """From [row, step] tables, in which a reward and an end follow the step before.

    The last step only supplies values, so its advantage is 0.
    """
    # With the step as the first axis, each pass of the loop works on contiguous memory.
    values, rewards, ended = (np.ascontiguousarray(table.T) for table in (values, rewards, ended))
    discounts = gamma * (1 - ended[1:])
    advantages = np.zeros_like(values)
    advantages[:-1] = rewards[1:] + discounts * values[1:] - values[:-1]
    for step in reversed(range(len(discounts))):
        advantages[step] += gae_lambda * discounts[step] * advantages[step + 1]
    return advantages.T
