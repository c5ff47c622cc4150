"""Policies and scenes for the tests of learned traffic."""

import numpy as np

from drive.config.env import EnvConfig
from drive.config.run import PolicyConfig
from drive.env.actions import grid_shape
from drive.env.layout import observation_layout
from drive.storage.checkpoint import Checkpoint, Meta, Position, policy_view
from tests.helpers.scenes import line, logged

TOWN = {"num_agents": 8, "num_maps": 2, "town_size": 2, "traffic_per_world": 12}
TOWN |= {"min_agents_per_world": 4, "max_agents_per_world": 4, "episode_length": 200}
RAYS = {"observation": "rays"}


def write_mlp(path, seed=0, mirror=False, widths=(70, 24), **settings):
    """Random weights, which answer to every input. No width is a whole number of vectors."""
    config, random = EnvConfig.from_mapping(settings), np.random.default_rng(seed)
    size = max(block.slice.stop for block in observation_layout(config).values())
    outputs = 2 if config.action_type == "continuous" else sum(grid_shape(config))
    weights = {"gains": random.uniform(1, 3, size)}
    for name, width in zip(["layers.0", "layers.1", "head"], [*widths, outputs + 1], strict=True):
        weights[f"{name}.weight"] = random.normal(0, 1.5 * size**-0.5, (width, size))
        weights[f"{name}.bias"] = random.normal(0, 0.1, width)
        size = width
    meta = Meta(policy_view(config), PolicyConfig("mlp", layers=2).to_dict(), Position(), mirror)
    Checkpoint(meta, {name: array.astype(np.float32) for name, array in weights.items()}).write(
        path
    )
    return path


def parked_and_moving(drivers, gap=30.0):
    """Car 0 stands to one side of the way of car 1, which has a log."""
    x = np.stack([np.full(91, gap), 0.8 * np.arange(91)])
    roads = [line("road_edge", (-50, side), (400, side)) for side in (-60, 45)]
    roads.append(line("lane", (-50, 0), (400, 0)))
    goals = [(900, 900), (300, 0)]
    return logged(x, [[25.0], [0.3]], drivers=drivers, roads=roads, goal=goals)
