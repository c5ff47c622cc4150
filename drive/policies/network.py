"""The policy and value network, built from the observation layout."""

import itertools

import numpy as np
import torch
from torch import Tensor, nn

from drive.config.env import EnvConfig
from drive.config.run import PolicyConfig
from drive.env.layout import Block, observation_layout
from drive.policies.action_head import action_choices, output_size
from drive.policies.distributions import Distribution, Gaussian, TwoChoices
from drive.storage.checkpoint import Arrays

# The value that a feature typically has, in its own unit. Inputs are divided by it. Unlike running
# statistics, this keeps a feature that training never varied harmless when it does vary.
TYPICAL = {
    "x": 20.0,
    "y": 10.0,
    "z": 10.0,
    "goal_x": 50.0,
    "goal_y": 25.0,
    "goal_closeness": 0.3,
    "goal_sin": 0.5,
    "speed": 8.0,
    "closing_speed": 10.0,
    "closeness": 0.4,
    "acceleration": 5.0,
    "lateral_acceleration": 5.0,
    "slip_sin": 0.3,
    "length": 5.0,
    "width": 2.5,
    "offset": 1.0,
    "lane_sin": 0.3,
    "speed_limit": 10.0,
    "route_distance": 50.0,
    "near_x": 10.0,
    "near_y": 3.0,
    "far_x": 20.0,
    "far_y": 8.0,
}


class MisfitError(ValueError):
    """Stored arrays belong to another network."""


def _gains(block: Block) -> Tensor:
    pairs = zip(block.features, block.scales, strict=True)
    gains = torch.tensor([scale / TYPICAL.get(name, scale) for name, scale in pairs])
    return gains.expand(block.shape).flatten()


def _linear(inputs: int, outputs: int, gain: float = 2**0.5) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.normal_(layer.weight, std=gain / inputs**0.5)
    nn.init.zeros_(layer.bias)
    return layer


class SetEncoder(nn.Module):
    """The maximum over a block's slots of a small MLP, blind to their order and to padding."""

    def __init__(self, block: Block, size: int) -> None:
        super().__init__()
        self.block = block
        self.first, self.second = _linear(block.shape[1], size), _linear(size, size, 1.0)

    def forward(self, observations: Tensor) -> Tensor:
        slots = observations[:, self.block.slice].unflatten(1, self.block.shape)
        present = slots.abs().amax(2, keepdim=True) > 0
        features = self.second(self.first(slots).relu_())
        return (features * present).max(1).values.relu()


class Network(nn.Module):
    """`encode`, then `remember` if there is an LSTM, then `decide`."""

    gains: Tensor

    def __init__(self, env: EnvConfig, config: PolicyConfig) -> None:
        super().__init__()
        blocks = observation_layout(env).values()
        self.register_buffer("gains", torch.cat([_gains(block) for block in blocks]))
        sets = [b for b in blocks if config.network == "set" and b.shape[1:] > (1,)]
        self.plain = [block.slice for block in blocks if block not in sets]
        self.sets = nn.ModuleDict({b.name: SetEncoder(b, config.encoder_size) for b in sets})

        self.hidden_size = size = config.hidden_size
        inputs = sum(part.stop - part.start for part in self.plain)
        sizes = [inputs + len(sets) * config.encoder_size] + [size] * config.layers
        self.layers = nn.ModuleList(_linear(*pair) for pair in itertools.pairwise(sizes))
        self.lstm = nn.LSTMCell(size, size) if config.lstm else None
        self.head = _linear(size, output_size(env), 0.01)
        self.choices = action_choices(env)
        self.log_std = None if self.choices else nn.Parameter(torch.tensor([-0.5, -1.5]))

    def encode(self, observations: Tensor) -> Tensor:
        hidden = observations * self.gains
        if self.sets:
            pooled = [encoder(hidden) for encoder in self.sets.values()]
            hidden = torch.cat([hidden[:, part] for part in self.plain] + pooled, 1)
        for layer in self.layers:
            hidden = layer(hidden).relu_()
        return hidden

    def blank_memory(self, rows: int) -> Tensor:
        """The LSTM's two states side by side; without one, no columns."""
        return self.gains.new_zeros(rows, 0 if self.lstm is None else 2 * self.hidden_size)

    def remember(self, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        """The input of the head, and the next memory."""
        if self.lstm is None:
            return hidden, memory
        output, cell = self.lstm(hidden, memory.chunk(2, 1))
        return hidden + output, torch.cat([output, cell], 1)

    def decide(self, hidden: Tensor) -> tuple[Distribution, Tensor]:
        """The distribution of actions, and the values."""
        # With samples along the last axis, a softmax over a few choices runs in vector code.
        outputs = self.head(hidden).T.contiguous()
        if self.choices:
            along, across, values = outputs.split([*self.choices, 1])
            return TwoChoices(along, across), values[0]
        assert self.log_std is not None
        return Gaussian(outputs[:-1].T, self.log_std), outputs[-1]

    def arrays(self) -> Arrays:
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def load_arrays(self, weights: Arrays) -> None:
        shapes = {name: tuple(value.shape) for name, value in self.state_dict().items()}
        for name in sorted(shapes.keys() | weights.keys()):
            if name not in weights or np.shape(weights[name]) != shapes.get(name):
                raise MisfitError(f"its {name} does not fit the network that it describes")
        self.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
