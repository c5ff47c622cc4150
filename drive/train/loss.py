"""PPO's loss, for any network."""

from typing import Any

import torch
from torch import Tensor

from drive.config.run import TrainConfig

LOSSES = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction", "anchor_kl")


def ppo_loss(
    distribution: Any,
    values: Tensor,
    actions: Tensor,
    targets: Tensor,
    usual: Any,
    config: TrainConfig,
) -> tuple[Tensor, Tensor]:
    """The loss, and the weighted sum of each of `LOSSES`.

    The rows of `targets` are each sample's advantage, return, weight and log-probability when it
    was played. `usual` is the anchor's distribution, or None.
    """
    advantages, returns, weights, old_logprobs = targets.unbind()
    log_ratio = distribution.log_prob(actions) - old_logprobs
    ratio = log_ratio.exp()
    clipped = ratio.clamp(1 - config.clip_coef, 1 + config.clip_coef)
    each = [
        -torch.minimum(ratio * advantages, clipped * advantages),
        0.5 * (values - returns).square(),
        distribution.entropy(),
        ratio.detach() - 1 - log_ratio.detach(),
        (ratio != clipped).float(),
        distribution.divergence_from(usual) if usual else torch.zeros_like(values),
    ]
    terms = torch.stack(each) @ weights
    loss = terms[0] + config.vf_coef * terms[1] - config.ent_coef * terms[2]
    return loss + config.anchor_weight * terms[-1], terms.detach()
