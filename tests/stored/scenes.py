"""Scenes that samples were made on. They stay as they are, to the last bit."""

import dataclasses

import numpy as np

from drive import Light, ObjectType, Road, Scene, Signal, Tracks

FRAMES = 91
DIRECTIONS = np.array([(1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0)])
HEADINGS = np.array([0, np.pi / 2, np.pi, -np.pi / 2])
CENTRE = np.array([1200.0, -350.0])


def _place(arm, along, right):
    """Points of the road whose traffic goes in direction `arm`, on a gentle slope."""
    (dx, dy), along = DIRECTIONS[arm], np.asarray(along, float)
    x, y = along * dx + right * dy, along * dy - right * dx
    return np.stack([CENTRE[0] + x, CENTRE[1] + y, x / 64], axis=-1)


def _roads():
    roads = []
    for arm in range(4):
        for part, ends in enumerate([(-120, -8), (-8, 8), (8, 120)]):
            id = 3 * arm + part
            points = _place(arm, np.linspace(*ends, 8), 1.875)
            roads.append(Road("lane", points, id, speed_limit=12.0, links=(id + 1,) * (part < 2)))
        roads += [Road("road_edge", _place(arm, ends, 4.5)) for ends in [(-120, -4.5), (4.5, 120)]]
    return roads


def _tracks(pace):
    """Cars that cross on green, cars that roll up to a red light, a parked one and a walker."""
    arm = np.array([0, 0, 2, 2, 1, 3, 0, 1])
    start = np.array([-25.0, -45, -30, -55, -50, -60, 60, -20])
    speed = np.array([8.0, 8, 7, 7, 4, 5, 0, 1]) * pace
    right = np.array([1.875] * 6 + [7.0, 6.0])
    along = start[:, None] + speed[:, None] * np.arange(FRAMES) / 10
    paths = np.array([_place(*each) for each in zip(arm, along, right, strict=True)])
    paths[..., 2] += 0.8
    walks = np.arange(len(arm)) == 7
    steady = np.ones(FRAMES)
    valid = np.ones(along.shape, bool)
    valid[3, :40] = False  # it comes into view late
    return dataclasses.replace(
        Tracks.from_poses(
            start,
            type=np.where(walks, ObjectType.PEDESTRIAN, ObjectType.VEHICLE),
            length=np.where(walks, 0.8, 4 + np.arange(len(arm)) / 8),
            width=np.where(walks, 0.8, 1.9),
            height=1.6,
        ),
        x=paths[..., 0],
        y=paths[..., 1],
        z=paths[..., 2],
        heading=np.outer(HEADINGS[arm], steady),
        vx=np.outer(speed * DIRECTIONS[arm, 0], steady),
        vy=np.outer(speed * DIRECTIONS[arm, 1], steady),
        valid=valid,
        goal=paths[:, -1].copy(),
    )


def crossroads(id="crossroads", pace=1.0):
    """A logged scene with traffic lights."""
    first = np.repeat([Light.GREEN, Light.YELLOW, Light.RED], [70, 15, 6]).astype(np.uint8)
    second = np.full(FRAMES, Light.RED, np.uint8)
    signals = [
        Signal(_place(arm, -8, 1.875), second if arm % 2 else first, 3 * arm + 1)
        for arm in range(4)
    ]
    return Scene(id, _roads(), _tracks(pace), signals, ego_index=0, tracks_to_predict=(0, 2))


def logged_scenes():
    return [crossroads(), crossroads("slow crossroads", pace=0.75)]


def without_heights():
    """Cars that are given no height, on a road that lies 30 m up."""
    along = np.linspace(0, 400, 21)
    lane, right, left = (
        np.stack([along, np.full(21, y), np.full(21, 30.0)], axis=-1) for y in (0.0, -3.0, 3.0)
    )
    roads = [Road("lane", lane, 0), Road("road_edge", right), Road("road_edge", left[::-1])]
    start = np.array([20.0, 60, 100, 140])
    goals = np.stack([start + 45, np.zeros(4)], axis=-1)
    return [Scene("without heights", roads, Tracks.from_poses(start, speed=6.0, goal=goals))]
