"""The terms of the driving score, from an episode's states, with NumPy and Shapely.

Where a rule has an exception that is not worked out here, or a tolerance, a term is a pair: the
least and the most that it can be. `own` has an entry per step, and `others` a table per step.
"""

import numpy as np
import shapely

from tests.helpers.reference.comfort import strain
from tests.helpers.reference.contact import corners

DT = 0.1


def places(table):
    return table["x"] + 1j * table["y"]


def progress(route, start, own, log_end):
    """None if the car or its log leaves the part of the route that is known at the start."""
    line = shapely.LineString(route)
    points = shapely.points([start, log_end, *np.column_stack([own["x"], own["y"]])])
    along = shapely.line_locate_point(line, points)
    if shapely.distance(line, points).max() > 4 or along.max() > line.length - 1 or along[-1] < 2:
        return None
    share = min(1, max(along[-1] - along[0], 2) / max(along[1] - along[0], 2))
    return share - 0.02, share + 0.02


def time_to_collision(own, others):
    """It is lost for sure to what is ahead, and perhaps to what is at the side or was touched."""
    steps = np.repeat(np.arange(len(others)), [len(table["id"]) for table in others])
    other = {key: np.concatenate([table[key] for table in others]) for key in others[0]}
    own = {key: values[steps] for key, values in own.items()}
    velocity, theirs = (it["speed"] * np.exp(1j * it["heading"]) for it in (own, other))
    reach = 0.9 * np.abs(theirs - velocity) + own["length"] + other["length"]
    near = (np.abs(places(other) - places(own)) < reach) & (np.abs(own["speed"]) > 0.05)
    own, other = ({key: values[near] for key, values in it.items()} for it in (own, other))
    going = np.exp(1j * own["heading"]) * np.sign(own["speed"])
    rear_axle = places(own) - 0.3 * own["length"] * going
    bearing = np.degrees(np.abs(np.angle((places(other) - rear_axle) / going)))

    def overlap(seconds, margin):
        def boxes(it, margin):
            at = places(it) + seconds[:, None] * it["speed"] * np.exp(1j * it["heading"])
            sizes = (it[key] + 2 * margin for key in ("length", "width"))
            return shapely.polygons(corners(at.real, at.imag, it["heading"], *sizes))

        return shapely.intersects(boxes(own, margin), boxes(other, 0)).any(axis=0)

    soon, touches = DT * np.arange(1, 10), overlap(np.array([-DT, -DT / 2, 0]), 0.1)
    was_touched = [
        touches[: i + 1][other["id"][: i + 1] == id].any() for i, id in enumerate(other["id"])
    ]
    is_level = np.abs(own["z"] - other["z"]) < 1
    for_sure = overlap(soon, -0.01) & (bearing < 29.9) & is_level & ~np.array(was_touched, bool)
    perhaps = overlap(soon, 0.01) & (bearing < 150.1)
    return float(not perhaps.any()), float(not for_sure.any())


class Lanes:
    def __init__(self, scene):
        lanes = [road for road in scene.roads if road.kind == "lane" and len(road.points) > 1]
        ends = np.concatenate([np.stack([it.points[:-1], it.points[1:]], 1) for it in lanes])
        self.tree = shapely.STRtree(shapely.linestrings(ends[..., :2]))
        self.headings = np.arctan2(*(ends[:, 1] - ends[:, 0]).T[1::-1])
        limits = [it.speed_limit or np.inf for it in lanes]
        self.limits = np.repeat(limits, [len(it.points) - 1 for it in lanes])

    def near(self, own, metres):
        """Pairs of a step and a segment, and the cosine between the motion and that segment."""
        steps, found = self.tree.query(shapely.points(own["x"], own["y"]), "dwithin", metres)
        cosines = np.cos(own["heading"][steps] - self.headings[found])
        return steps, found, cosines * np.where(own["speed"][steps] < 0, -1, 1)

    def speed(self, own):
        """Any lane nearby may be the one whose limit counts. Past a route's end, its last holds."""
        steps, found, _ = self.near(own, 5.01)
        over = np.maximum(np.abs(own["speed"][steps]) - self.limits[found], 0)
        most, least = np.zeros(len(own["x"])), np.full(len(own["x"]), np.inf)
        np.maximum.at(most, steps, over)
        np.minimum.at(least, steps, over)
        off_lanes = ~np.isin(np.arange(len(least)), self.near(own, 2)[0])
        least[off_lanes] = 0
        most[off_lanes] = np.maximum(np.abs(own["speed"][off_lanes]) - self.limits.min(), 0)
        return tuple(max(0, 1 - it.mean() / 2.23) for it in (most, least))

    def direction(self, own, travel, others):
        """Junctions and passing excuse the wrong way, so those are left open."""

        def on_steps(metres, condition):
            steps, _, cosines = self.near(own, metres)
            return np.isin(np.arange(len(travel)), steps[condition(cosines)])

        def compliance(wrong):
            worst = np.convolve(travel * wrong, np.ones(10)).max()
            return 1 if worst < 2 else 0.5 if worst < 6 else 0

        slow_nearby = [
            ((np.abs(places(it) - at) < 26) & (np.abs(it["speed"]) < 0.71 * abs(speed))).any()
            for it, at, speed in zip(others, places(own), own["speed"], strict=True)
        ]
        perhaps = on_steps(2.01, lambda c: c < -0.69) & ~on_steps(2.49, lambda c: c > -0.69)
        for_sure = on_steps(1.99, lambda c: c < -0.9) & ~on_steps(2.51, lambda c: c > -0.9)
        for_sure &= ~on_steps(6.01, lambda c: np.abs(c) < 0.95) & ~np.array(slow_nearby)
        return compliance(perhaps), compliance(for_sure & (own["speed"] > 1.01))


def comfort(speeds, headings):
    worst = max(strain(speeds, headings).values())
    return float(worst < 0.997), float(worst < 1.003)


def no_fault(collisions):
    """`collisions` are (id, is a road user, at fault), in the order of time."""
    first = {id: (is_road_user, at_fault) for id, is_road_user, at_fault in reversed(collisions)}
    blamed = [is_road_user for is_road_user, at_fault in first.values() if at_fault]
    return (0 if any(blamed) else max(0, 1 - len(blamed) / 2),) * 2


def drivable(surface, own):
    box = corners(*(own[key] for key in ("x", "y", "heading", "length", "width")))
    beyond = shapely.distance(surface, shapely.points(box)).max()
    return float(beyond < 0.27), float(beyond < 0.33)


def driving_score(it):
    gates = it["fault_compliance"] * it["drivable_compliance"] * it["direction_compliance"]
    gates = gates * (it["route_progress"] >= 0.2) * (1 - it["red_light_rate"])
    terms = 5 * it["route_progress"] + 5 * it["ttc_compliance"] + 4 * it["speed_compliance"]
    return gates * (terms + 2 * it["comfort"]) / 16
