"""What a network's body is built from, and the built-in one: encoders, an MLP and an LSTM."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor, nn

from drive.config.env import EnvConfig
from drive.config.run import PolicyConfig
from drive.env.layout import PICTURE, Block, observation_layout
from drive.policies.convolutions import PictureEncoder
from drive.policies.linear import linear
from drive.storage.checkpoint import OwnObservation

# The value that a feature typically has, in its own unit. Inputs are divided by it. Unlike running
# statistics, this keeps a feature that training never varied harmless when it does vary.
TYPICAL = {
    "own": 1.0,  # any value that an env class adds, as a share of its `OwnObservation.scale`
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
    "velocity_x": 8.0,
    "velocity_y": 4.0,
    "seconds_left": 3.0,
    **{f"{kind}_{metres}": 0.25 for kind in ("bearing", "direction") for metres in (3, 6, 15, 22)},
    **{f"kerb_{kind}_{metres}": 0.25 for kind in ("near", "side") for metres in (0, 2, 4, 7)},
    "bend_headroom": 3.0,
    "limit_headroom": 3.0,
    "line_closeness": 0.3,
    "line_braking": 2.0,
    "needed_slip": 0.08,
    "lane_change": 0.5,
    "waited": 10.0,
    "braking": 2.0,
    "enters_in": 2.0,
    "enters_after": 2.0,
    "leaves_after": 2.0,
    "speed_along": 6.0,
    "speed_across": 4.0,
    "aside": 3.0,
}


@dataclass(frozen=True)
class NetworkSpec:
    """The one argument of a body's constructor."""

    observation_size: int
    layout: dict[str, Block]  # as `Drive.observation_layout`, but a raster is all floats
    gains: Tensor  # observations times these are about 1 in size
    settings: PolicyConfig
    observation_shape: tuple[int, ...]  # of a row, which an env class may have chosen

    @classmethod
    def of(cls, env: EnvConfig, settings: PolicyConfig, own: OwnObservation | None = None) -> Self:
        layout = observation_layout(env)
        if own and settings.network == "cnn" and len(own.shape) == 3:
            layout = _own_picture(own)
        elif own:
            layout = _with_own(layout, own)
        elif PICTURE in layout:
            layout = _unpacked(layout)
        gains = torch.cat([_gains(block) for block in layout.values()])
        shape = own.shape if own else (len(gains),)
        return cls(len(gains), layout, gains.view(shape), settings, shape)


def _unpacked(layout: dict[str, Block]) -> dict[str, Block]:
    blocks, start = {}, 0
    for name, block in layout.items():
        columns = slice(start, start + math.prod(block.shape))
        scales = (1 / 255,) * len(block.scales) if name == PICTURE else block.scales
        blocks[name] = replace(block, slice=columns, scales=scales, packed=False)
        start = columns.stop
    return blocks


def _own_picture(own: OwnObservation) -> dict[str, Block]:
    layers, columns = own.shape[0], slice(0, math.prod(own.shape))
    block = Block(PICTURE, columns, own.shape, ("own",) * layers, (1 / own.scale,) * layers)
    return {PICTURE: block}


def _with_own(layout: dict[str, Block], own: OwnObservation) -> dict[str, Block]:
    """A longer row of floats is taken to begin with `Drive`'s values. Any other is one block."""
    start, size = max(block.slice.stop for block in layout.values()), math.prod(own.shape)
    if own.shape != (size,) or size < start or own.scale != 1 or PICTURE in layout:
        layout, start = {}, 0
    block = Block("own", slice(start, size), (size - start, 1), ("own",), (1 / own.scale,))
    return layout | {"own": block}


def _gains(block: Block) -> Tensor:
    if block.name == PICTURE:
        return torch.tensor(block.scales).repeat_interleave(math.prod(block.shape[1:]))
    pairs = zip(block.features, block.scales, strict=True)
    gains = torch.tensor([scale / TYPICAL.get(name, scale) for name, scale in pairs])
    return gains.expand(block.shape).flatten()


class SetEncoder(nn.Module):
    """The maximum over a block's slots of a small MLP, blind to their order and to padding."""

    def __init__(self, block: Block, size: int) -> None:
        super().__init__()
        self.block = block
        self.first, self.second = linear(block.shape[1], size), linear(size, size, 1.0)

    def forward(self, observations: Tensor) -> Tensor:
        slots = observations[:, self.block.slice].unflatten(1, self.block.shape)
        present = slots.abs().amax(2, keepdim=True) > 0
        features = self.second(self.first(slots).relu_())
        return (features * present).max(1).values.relu()


class BuiltInBody(nn.Module):
    gains: Tensor

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        config, blocks = spec.settings, spec.layout.values()
        picture = spec.layout.get(PICTURE)
        self.register_buffer("gains", spec.gains.flatten()[picture.slice.stop if picture else 0 :])
        self.picture = PictureEncoder(picture, config.encoder_size) if picture else None
        sets = [b for b in blocks if config.network == "set" and b.shape[1:] > (1,)]
        self.plain = [block.slice for block in blocks if block not in sets]
        self.sets = nn.ModuleDict({b.name: SetEncoder(b, config.encoder_size) for b in sets})

        size = config.hidden_size
        inputs = sum(part.stop - part.start for part in self.plain)
        if self.picture:
            inputs = len(self.gains) + self.picture.size
        sizes = [inputs + len(sets) * config.encoder_size] + [size] * config.layers
        self.layers = nn.ModuleList(linear(*pair) for pair in itertools.pairwise(sizes))
        self.lstm = nn.LSTMCell(size, size) if config.lstm else None
        self.memory_size = 2 * size if config.lstm else 0  # its two states, side by side

    def forward(self, observations: Tensor, pictures: Tensor | None = None) -> Tensor:
        """With `pictures`, the `observations` are the values that follow them."""
        hidden = observations
        gains: Tensor | None = self.gains  # which the first layer applies, if nothing comes before
        if self.sets:
            hidden, gains = hidden * self.gains.to(hidden.dtype), None
            pooled = [encoder(hidden) for encoder in self.sets.values()]
            hidden = torch.cat([hidden[:, part] for part in self.plain] + pooled, 1)
        if self.picture:
            seen = self.picture(pictures, hidden.dtype)
            hidden, gains = torch.cat([hidden * self.gains.to(hidden.dtype), seen], 1), None
        for layer in self.layers:
            hidden, gains = layer(hidden, gains).relu_(), None
        return hidden

    def remember(self, hidden: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        assert self.lstm is not None
        output, cell = self.lstm(hidden, memory.chunk(2, 1))
        return hidden + output, torch.cat([output, cell], 1)

    def hidden_matrices(self) -> list[Tensor]:
        return [
            layer.weight for layer in (*self.layers, *(self.picture.layers if self.picture else ()))
        ]
