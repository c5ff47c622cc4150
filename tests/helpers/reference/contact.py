"""Contact during a step, by testing boxes at many moments.

The simulator may be off by a stated tolerance, so a verdict is a pair: whether there is contact
for sure, with boxes shrunk by it, and whether there may be, with boxes grown by it.
"""

import numpy as np
import shapely

from tests.helpers.reference.motion import wrapped

STRIDE = 0.01  # metres that a corner moves between two moments, at most
BOX_TOLERANCE = 0.012 + STRIDE
EDGE_TOLERANCE = BOX_TOLERANCE + 0.02
CORNERS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) / 2


def segments(scene, *kinds):
    """`[n, 2 ends, xyz]` for all roads of these kinds."""
    lines = [road.points for road in scene.roads if road.kind in kinds]
    return np.concatenate([np.empty((0, 2, 3))] + [np.stack([p[:-1], p[1:]], 1) for p in lines])


def corners(x, y, heading, length, width):
    """`[..., 4, xy]`"""
    sizes = np.stack(np.broadcast_arrays(length, width), -1)[..., None, :] * CORNERS
    turned = (sizes[..., 0] + 1j * sizes[..., 1]) * np.exp(1j * np.asarray(heading))[..., None]
    points = turned + np.asarray(x + 1j * y)[..., None]
    return np.stack([points.real, points.imag], -1)


def boxes(state):
    return shapely.polygons(corners(*(state[k] for k in ("x", "y", "heading", "length", "width"))))


class Sweep:
    """A box that moves and turns evenly between two entries of `state()`."""

    def __init__(self, before, after):
        self.before, self.after = before, after
        self.turn = wrapped(2 * (after["heading"] - before["heading"])) / 2  # a box is symmetric
        self.radius = np.hypot(after["length"], after["width"]) / 2
        self.shift = np.hypot(after["x"] - before["x"], after["y"] - before["y"])
        self.travel = self.shift + abs(self.turn) * self.radius

    def boxes(self, travel, margin):
        left = np.linspace(0, 1, 2 + int(travel / STRIDE))
        x, y = (self.after[k] + left * (self.before[k] - self.after[k]) for k in "xy")
        length, width = (self.after[k] + 2 * margin for k in ("length", "width"))
        heading = self.after["heading"] - left * self.turn
        return shapely.polygons(corners(x, y, heading, length, width))

    def hull(self):
        """A cheap shape that holds the whole sweep."""
        ends = [boxes(self.before), boxes(self.after)]
        return shapely.multipolygons(ends).convex_hull.buffer(0.1 + self.turn**2 * self.radius)


def sweeps(before, after):
    """By id. What has just appeared has not moved."""
    old, new = (
        {id: {key: values[k] for key, values in state.items()} for k, id in enumerate(state["id"])}
        for state in (before, after)
    )
    return {id: Sweep(old.get(id, entry), entry) for id, entry in new.items()}


def collides(one, other):
    a, b = one.after, other.after
    gap = abs(a["z"] - b["z"]) - (a["height"] + b["height"]) / 2
    reach = one.radius + one.shift + other.radius + other.shift + 0.1
    if gap > 0.51 or np.hypot(a["x"] - b["x"], a["y"] - b["y"]) > reach:
        return False, False
    if not one.hull().intersects(other.hull()):
        return False, False
    travel = one.travel + other.travel
    sure, possible = (
        shapely.intersects(one.boxes(travel, margin), other.boxes(travel, 0)).any()
        for margin in (-BOX_TOLERANCE, BOX_TOLERANCE)
    )
    return sure and gap < 0.49, possible


def brush(one, other):
    """Whether two entries of `state()` are pedestrians who may meet too slowly to collide."""
    velocities = [it["speed"] * np.exp(1j * it["heading"]) for it in (one, other)]
    return one["type"] == other["type"] == 2 and abs(velocities[0] - velocities[1]) < 2.01


class Edges:
    def __init__(self, scene):
        self.segments = segments(scene, "road_edge")
        self.tree = shapely.STRtree(shapely.linestrings(self.segments[:, :, :2]))

    def touched_by(self, sweep):
        """An edge counts from 1.5 m under a box to 0.5 m over it, give or take 0.5 m."""
        near = self.segments[self.tree.query(sweep.hull(), "intersects")]
        z, half = sweep.after["z"], sweep.after["height"] / 2
        low, high = near[:, :, 2].min(1), near[:, :, 2].max(1)
        surely_level = (low > z - half - 1) & (high < z + half)
        maybe_level = (high > z - half - 2) & (low < z + half + 1)
        return tuple(
            level.any()
            and shapely.intersects(
                shapely.multilinestrings(near[level][:, :, :2]), sweep.boxes(sweep.travel, margin)
            ).any()
            for level, margin in ((surely_level, -EDGE_TOLERANCE), (maybe_level, EDGE_TOLERANCE))
        )


def passes_goal(before, after, radius, tolerance=0.002):
    path = shapely.linestrings([(before["x"], before["y"]), (after["x"], after["y"])])
    miss = path.distance(shapely.Point(before["goal_x"], before["goal_y"]))
    return miss < radius - tolerance, miss < radius + tolerance
