"""A lane that forks three ways at a stop line, and its lights."""

import numpy as np

from drive import Light, Signal
from tests.helpers.scenes import line

RED, GREEN, UNKNOWN = Light.RED, Light.GREEN, Light.UNKNOWN
RADIUS, FRAMES = 12.0, 60


def course(turn, metres):
    """Poses along the x axis up to the line at 0, and then straight on or round a corner."""
    angle = np.clip(metres / RADIUS, 0, np.pi / 2) * abs(turn)
    straight = metres - RADIUS * angle
    x = RADIUS * np.sin(angle) + straight * np.cos(angle)
    y = RADIUS * (1 - np.cos(angle)) + straight * np.sin(angle)
    return x, turn * y, turn * angle


def lane(id, turn, start=0.0, **details):
    x, y, _ = course(turn, np.linspace(start, 40, 80))
    return line("lane", *zip(x, y, strict=True), id=id, **details)


def light(id, *stretches, y=0.0):
    states = np.concatenate([np.full(frames, colour) for colour, frames in stretches])
    return Signal([0.0, y], states.astype(np.uint8), lane_id=id)


LEFT, STRAIGHT, RIGHT = 1, 0, -1
FORK = [line("lane", (-50, 0), (0, 0), id=9), lane(0, STRAIGHT), lane(1, LEFT), lane(2, RIGHT)]
