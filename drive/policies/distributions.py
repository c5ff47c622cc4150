"""Distributions of actions, in few tensor calls."""

import math
from typing import Self

import torch
from torch import Tensor


class TwoChoices:
    """Independent longitudinal and lateral choices, from logits of shape [choices, samples].

    `logs` holds the log-probabilities of the first, and below them those of the second.
    """

    def __init__(self, along: Tensor, across: Tensor) -> None:
        self.logs = torch.cat([along.log_softmax(0), across.log_softmax(0)])
        self._sizes = len(along), len(across)

    def sample(self, generator: torch.Generator) -> Tensor:
        chances = self.logs.exp()
        draws = torch.rand(2, chances.shape[1], generator=generator, device=chances.device)
        along, across = (
            (part.new_ones(len(part) - 1, len(part)).tril_() @ part).le_(draw).sum(0)
            for part, draw in zip(chances.split_with_sizes(self._sizes), draws, strict=True)
        )
        return across.add_(along, alpha=self._sizes[1]).long()

    def log_prob(self, actions: Tensor) -> Tensor:
        first, width = self._sizes
        rows = torch.stack([actions // width, first + actions % width])
        return self.logs.gather(0, rows.long()).sum(0)

    def entropy(self) -> Tensor:
        return -(self.logs.exp() * self.logs).sum(0)

    def divergence_from(self, other: Self) -> Tensor:
        """KL(other, self), which is large where this one neglects what `other` would do."""
        return (other.logs.exp() * (other.logs - self.logs)).sum(0)


class Gaussian:
    """Means of shape [samples, 2]. The env is sent the samples clipped."""

    def __init__(self, mean: Tensor, log_std: Tensor) -> None:
        self._mean, self._log_std = mean, log_std

    def sample(self, generator: torch.Generator) -> Tensor:
        noise = torch.randn(self._mean.shape, generator=generator, device=self._mean.device)
        return self._mean + noise * self._log_std.exp()

    def log_prob(self, actions: Tensor) -> Tensor:
        noise = (actions - self._mean) / self._log_std.exp()
        return -0.5 * noise.square().sum(1) - self._log_std.sum() - math.log(math.tau)

    def entropy(self) -> Tensor:
        return (self._log_std.sum() + math.log(math.tau * math.e)).expand(len(self._mean))

    def divergence_from(self, other: Self) -> Tensor:
        """KL(other, self), which is large where this one neglects what `other` would do."""
        squares = (2 * other._log_std.detach()).exp() + (other._mean - self._mean).square()
        logs = self._log_std - other._log_std.detach()
        return (logs + 0.5 * squares / (2 * self._log_std).exp() - 0.5).sum(1)


Distribution = TwoChoices | Gaussian
