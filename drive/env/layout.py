"""Where everything lies in an observation."""

from dataclasses import dataclass

from drive._core import RAY_ANGLES
from drive.config.env import EnvConfig


@dataclass(frozen=True)
class Block:
    """`obs[:, block.slice].reshape(-1, *block.shape)` has `features` along its last axis.

    A value times its entry in `scales` is in metres, m/s, m/s^2 or radians. A `closeness`
    is 5 / (5 + distance), and 0 for nothing in range.
    """

    name: str
    slice: slice
    shape: tuple[int, ...]
    features: tuple[str, ...]
    scales: tuple[float, ...]


_POSE = {"x": 100, "y": 100, "cos": 1, "sin": 1}
_EGO = {
    "goal_x": 200,
    "goal_y": 200,
    "goal_z": 20,
    "goal_cos": 1,
    "goal_sin": 1,
    "goal_closeness": 1,
    "speed": 50,
    "acceleration": 10,
    "lateral_acceleration": 10,
    "slip_sin": 1,
    "length": 25,
    "width": 10,
    "is_pedestrian": 1,
    "is_cyclist": 1,
    "collided": 1,
    "offroad": 1,
}
_PARTNER = _POSE | {"speed": 50, "length": 25, "width": 10, "z": 20}
_ROAD = _POSE | {"length": 25, "is_lane": 1, "is_edge": 1, "z": 20}
_CONTROL = _POSE | {"red": 1, "yellow": 1, "green": 1, "stop_sign": 1}
_LANE = {
    "on_lane": 1,
    "offset": 5,
    "lane_cos": 1,
    "lane_sin": 1,
    "speed_limit": 50,
    "route_distance": 200,
    "near_x": 50,
    "near_y": 50,
    "far_x": 50,
    "far_y": 50,
}


def observation_layout(config: EnvConfig) -> dict[str, Block]:
    """The blocks by name, in order. One without slots is left out."""
    parts: list[tuple[str, int | None, dict[str, int]]] = [("ego", None, _EGO)]
    if config.observation == "vector":
        parts += [("partners", config.max_partners, _PARTNER), ("roads", config.max_roads, _ROAD)]
    else:
        parts += [
            ("edge_rays", len(RAY_ANGLES), {"closeness": 1}),
            ("object_rays", len(RAY_ANGLES), {"closeness": 1}),
            ("closing_rays", len(RAY_ANGLES), {"closing_speed": 50}),
        ]
    parts += [
        ("controls", config.max_controls, _CONTROL),
        ("lane", None, _LANE if config.observe_lanes else {}),
        ("conditioning", None, dict.fromkeys(config.conditioning, 1)),
    ]
    blocks, start = {}, 0
    for name, slots, features in parts:
        shape = (len(features),) if slots is None else (slots, len(features))
        stop = start + len(features) * (1 if slots is None else slots)
        if stop > start:
            scales = tuple(map(float, features.values()))
            blocks[name] = Block(name, slice(start, stop), shape, tuple(features), scales)
        start = stop
    return blocks
