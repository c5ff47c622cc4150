"""Networks and envs, as users write them."""

import os

import numpy as np
import torch
from torch import nn

from drive import Drive


class Normed(nn.Module):
    """With every kind of state that is no trained float32 matrix."""

    def __init__(self, spec):
        super().__init__()
        self.frozen = nn.Linear(spec.observation_size, 8).requires_grad_(False)
        self.head = nn.Sequential(nn.BatchNorm1d(8), nn.Dropout(0.2), nn.Linear(8, 8))
        self.register_buffer("mask", torch.tensor([0, -torch.inf]))

    def forward(self, observations):
        return self.head(self.frozen(observations))


class FailsOnRankOne(Normed):
    def forward(self, observations):
        if self.training and os.environ["RANK"] == "1" and self.head[0].num_batches_tracked > 9:
            raise KeyError("only here")
        return super().forward(observations)


class DiesOnRankOne(FailsOnRankOne):
    def forward(self, observations):
        try:
            return super().forward(observations)
        except KeyError:
            os._exit(1)


class Flat(Normed):
    def forward(self, observations):
        return super().forward(observations).sum(1)


class Forgetful(Normed):
    memory_size = 4

    def remember(self, features, memory):
        return features, features


class Broken(Normed):
    def forward(self, observations):
        return 1 / 0


class Halved(Normed):
    def __init__(self, spec):
        super().__init__(spec)
        self.scale = nn.Parameter(torch.ones(1, dtype=torch.bfloat16))


class Undefined(Normed):
    def forward(self, observations):
        return super().forward(observations) * torch.nan


class Convolving(nn.Module):
    def __init__(self, spec):
        super().__init__()
        assert spec.observation_shape == spec.gains.shape == (2, 4, 5)
        self.gains, self.layers = spec.gains, nn.Sequential(nn.Conv2d(2, 3, 3), nn.Flatten())

    def forward(self, observations):
        scaled = observations * self.gains
        assert scaled.max() <= 1
        return self.layers(scaled)


class UndefinedReward(Drive):
    def step(self, actions):
        result = super().step(actions)
        self.rewards[3] = np.nan
        return result


class Unrewarded(Drive):
    def step(self, actions):
        result = super().step(actions)
        self.rewards[:] = 0
        for info in result[-1]:
            info.update(half=np.float32(0.5), text="a", array=np.ones(2), undefined=np.nan)
        return result

    def kind(self):
        return type(self).__name__
