"""What a planner is given. It is plain data, with no way back to the env or to the logs.

Units are metres, seconds and radians, in the source's frame.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.scenes.scene import Floats, Road

Integers = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Ego:
    """The car to plan for. Each field is a number, but for `history`, which is as in `Objects`."""

    id: Any
    x: Any
    y: Any
    z: Any
    heading: Any
    speed: Any
    length: Any
    width: Any
    history: Floats


@dataclass(frozen=True, eq=False)
class Objects:
    """The other objects that the car sees within 100 m, nearest first, with an entry each.

    `history` is `[n, 11, 4]`: x, y, heading and speed, 0.1 s apart, from a second ago until now.
    It is NaN where the object was not there, or not seen. `type` is an `ObjectType`.
    """

    id: Integers
    type: Integers
    x: Floats
    y: Floats
    z: Floats
    heading: Floats
    speed: Floats
    length: Floats
    width: Floats
    history: Floats


@dataclass(frozen=True, eq=False)
class Lights:
    """The stop lines within 100 m, nearest first, with an entry each.

    A line is for those who drive along its `heading`, and reaches `left` and `right` metres to
    either side of `x`, `y`. `light` is its `Light` now, unless it belongs to a `stop_sign`.
    """

    x: Floats
    y: Floats
    z: Floats
    heading: Floats
    left: Floats
    right: Floats
    light: Integers
    stop_sign: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class RoadMap:
    """A scene's `roads` of every kind, and its `lanes` as `Drive.lane_graph` gives them.

    It is the same object from step to step, so it can be the key of a cache. Do not change it.
    """

    roads: tuple[Road, ...]
    lanes: tuple[dict[str, Any], ...]


@dataclass(frozen=True, eq=False)
class Situation:
    """The present and the last second, as one car knows them.

    `route` is `[n, 2]`: up to 151 points, a metre apart, from abreast of the car on.
    `speed_limits` has the limit at each, or infinity where none is known. `time` is the seconds
    since the episode began, and `row` the env's row, for a planner that remembers things.

    In a batch, every array and number has one more axis in front, over the cars, and `map` is a
    tuple. Shorter arrays are filled up: numbers with NaN, integers with -1, and flags with False.
    """

    ego: Ego
    route: Floats
    speed_limits: Floats
    objects: Objects
    lights: Lights
    map: Any
    time: Any
    row: Any
