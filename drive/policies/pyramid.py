"""The sizes of the convolutions, which both the network and its export follow."""

import math
from typing import NamedTuple

PATCH = 4  # pixels along each side of the first convolution's window
_LAST_SIDE = 4  # The grid is halved until it has at most so many cells along each side.


class Stage(NamedTuple):
    inputs: int  # the values in a window
    channels: int
    rows: int
    columns: int


def pyramid(picture: tuple[int, ...], channels: int) -> list[Stage]:
    """For a picture of `[layers, rows, columns]`. The first stage has half of the `channels`."""
    layers, *sides = picture
    sides = [math.ceil(side / PATCH) for side in sides]
    stages = [Stage(layers * PATCH**2, math.ceil(channels / 2), *sides)]
    while max(sides) > _LAST_SIDE:
        sides = [math.ceil(side / 2) for side in sides]
        stages.append(Stage(4 * stages[-1].channels, channels, *sides))
    return stages
