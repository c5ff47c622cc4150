"""The sizes of what is parked."""

from __future__ import annotations

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Pose
from drive.scenes.towns.network import Parked

LONGEST_CAR = 5.5


def draw_car(draws: Draws, pose: Pose, askew: float = 0.03) -> Parked:
    """From a city car to a van, turned by up to `askew` radians."""
    bulk = draws.uniform()
    length, width = LONGEST_CAR - 1.6 * (1 - bulk), 1.75 + 0.35 * bulk
    return Parked(pose.turned(draws.within(askew)), length, width, 1.45 + 0.6 * bulk * bulk)
