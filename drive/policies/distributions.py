"""Distributions of actions, in few tensor calls."""

import math
from typing import Self

import torch
from torch import Tensor


class TwoChoices:
    """Independent longitudinal and lateral choices, from logits of shape [choices, samples]."""

    def __init__(self, along: Tensor, across: Tensor) -> None:
        self._logs = along.log_softmax(0), across.log_softmax(0)
        self._width = len(across)

    def sample(self, generator: torch.Generator) -> Tensor:
        first = self._logs[0]
        draws = torch.rand(2, first.shape[1], generator=generator, device=first.device)
        picks = []
        for logs, draw in zip(self._logs, draws, strict=True):
            sums = first.new_ones(len(logs) - 1, len(logs)).tril_() @ logs.exp()
            picks.append((sums <= draw).sum(0))
        return picks[0] * self._width + picks[1]

    def log_prob(self, actions: Tensor) -> Tensor:
        actions = actions.long()[None]
        along, across = self._logs
        return (along.gather(0, actions // self._width) + across.gather(0, actions % self._width))[
            0
        ]

    def entropy(self) -> Tensor:
        along, across = ((logs.exp() * logs).sum(0) for logs in self._logs)
        return -(along + across)

    def divergence_from(self, other: Self) -> Tensor:
        """KL(other, self), which is large where this one neglects what `other` would do."""
        pairs = zip(self._logs, other._logs, strict=True)
        along, across = ((theirs.exp() * (theirs - ours)).sum(0) for ours, theirs in pairs)
        return along + across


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
