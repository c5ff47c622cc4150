"""The part of the built-in network that reads a picture."""

from typing import cast

import torch
from torch import Tensor, nn

from drive.env.layout import STILL, Block
from drive.policies.linear import Linear, linear
from drive.policies.pyramid import PATCH, pyramid

_TYPICAL_MOTION = 24.0  # shades away from a standstill, which is 8 m/s


class PictureEncoder(nn.Module):
    """A convolution over 4 by 4 pixels, and then some over 2 by 2 cells.

    No two windows overlap, so each convolution is a product of matrices. On a CPU that is quicker
    than torch's own, which also compiles anew for each size of batch, and Muon can train it.
    """

    gains: Tensor
    centres: Tensor

    def __init__(self, picture: Block, channels: int) -> None:
        super().__init__()
        moves = torch.tensor([name.startswith("velocity") for name in picture.features])
        gains = torch.where(moves, 1 / _TYPICAL_MOTION, 2 * torch.tensor(picture.scales))
        self.register_buffer("gains", gains)
        self.register_buffer("centres", moves * float(STILL))
        stages = pyramid(picture.shape, channels)
        self.layers = nn.ModuleList(linear(stage.inputs, stage.channels) for stage in stages)
        self.size = stages[-1].rows * stages[-1].columns * stages[-1].channels

    def forward(self, pictures: Tensor, dtype: torch.dtype) -> Tensor:
        """From `[n, layers, rows, columns]` of any type to `[n, size]` of `dtype`."""
        first, *others = cast(list[Linear], self.layers)
        # Scaling the weights saves a pass over the pixels.
        weight = (first.weight.unflatten(1, (-1, PATCH**2)) * self.gains[:, None]).to(dtype)
        bias = first.bias - weight.float().sum(2) @ self.centres
        patches = _patches(pictures).to(dtype)
        cells = nn.functional.linear(patches, weight.flatten(1), bias.to(dtype)).relu()
        for layer in others:
            cells = layer(_quads(cells)).relu()
        return cells.flatten(1)


def _patches(pictures: Tensor) -> Tensor:
    """`[n, rows, columns, values]`, with the pixels of each patch layer by layer."""
    below, right = (-side % PATCH for side in pictures.shape[2:])
    if below or right:
        pictures = nn.functional.pad(pictures, (0, right, 0, below))
    strips = pictures.unflatten(3, (-1, PATCH)).unflatten(2, (-1, PATCH))
    if pictures.dtype == torch.uint8:  # Four bytes move faster as one word.
        strips = strips.view(torch.int32)
    return strips.permute(0, 2, 4, 1, 3, 5).contiguous().flatten(3).view(pictures.dtype)


def _quads(cells: Tensor) -> Tensor:
    """`[n, rows, columns, channels]` with each 2 by 2 cells joined into one."""
    below, right = (side % 2 for side in cells.shape[1:3])
    if below or right:
        cells = nn.functional.pad(cells, (0, 0, 0, right, 0, below))
    return cells.unflatten(2, (-1, 2)).unflatten(1, (-1, 2)).transpose(2, 3).flatten(3)
