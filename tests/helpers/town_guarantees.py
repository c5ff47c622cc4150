"""What docs/towns.md promises of every town, checked from the Scene alone."""

from collections import defaultdict
from functools import cached_property

import numpy as np
import shapely

from drive.scenes.scene import Light

CAR_LENGTH, CAR_WIDTH = 5.6, 2.3
LANE_MARGIN = 0.9  # a lane narrower than the car and this is checked with a narrower car
SAME_LEVEL = 3.0  # metres of height


def boxes(centres, headings, length=CAR_LENGTH, width=CAR_WIDTH):
    along = np.stack([np.cos(headings), np.sin(headings)], axis=1)
    across = along[:, ::-1] * [-1, 1]
    along, across = along * np.reshape(length, (-1, 1)), across * np.reshape(width, (-1, 1))
    signs = [(1, 1), (-1, 1), (-1, -1), (1, -1)]
    corners = [centres[:, :2] + (a * along + b * across) / 2 for a, b in signs]
    return shapely.polygons(np.stack(corners, axis=1))


def steps(road):
    """The length in plan and the heading of each segment."""
    dx, dy, _ = np.diff(road.points, axis=0).T
    return np.hypot(dx, dy), np.arctan2(dy, dx)


def turns(before, after):
    return (after - before + np.pi) % (2 * np.pi) - np.pi


def sample(roads, spacing):
    """Points along the roads, both ends of each segment included; their headings and road ids."""
    starts = np.concatenate([road.points[:-1] for road in roads])
    moves = np.concatenate([np.diff(road.points, axis=0) for road in roads])
    ids = np.concatenate([np.full(len(road.points) - 1, road.id) for road in roads])
    parts = np.ceil(np.linalg.norm(moves, axis=1) / spacing).astype(int)
    segment = np.repeat(np.arange(len(parts)), parts + 1)
    fraction = np.concatenate([np.arange(n + 1) / n for n in parts])
    points = starts[segment] + fraction[:, None] * moves[segment]
    return points, np.arctan2(moves[segment, 1], moves[segment, 0]), ids[segment]


def reachable(graph, start):
    seen, pending = {start}, [start]
    while pending:
        new = set(graph[pending.pop()]) - seen
        seen |= new
        pending += new
    return seen


class Survey:
    """A town, with what several checks need to know about it."""

    def __init__(self, scene):
        self.scene = scene
        self.lanes = {lane.id: lane for lane in self.roads("lane")}
        self.predecessors = defaultdict(list)
        for lane in self.lanes.values():
            for successor in lane.links:
                self.predecessors[successor].append(lane.id)

    def roads(self, kind):
        return [road for road in self.scene.roads if road.kind == kind]

    @cached_property
    def cars(self):
        """A car every 2 m of lane: its box, height and lane."""
        points, headings, ids = sample(list(self.lanes.values()), 2.0)
        widths = np.minimum([self.lanes[i].width - LANE_MARGIN for i in ids.tolist()], CAR_WIDTH)
        return boxes(points, headings, width=widths), points[:, 2], ids

    @cached_property
    def edges(self):
        """An index of the edges' segments, and their heights."""
        ends = np.concatenate(
            [np.stack([e.points[:-1], e.points[1:]], axis=1) for e in self.roads("road_edge")]
        )
        return shapely.STRtree(shapely.linestrings(ends[:, :, :2])), ends[:, :, 2].mean(axis=1)

    @cached_property
    def parked(self):
        tracks = self.scene.tracks
        centres = np.hstack([tracks.x, tracks.y])
        return boxes(centres, tracks.heading[:, 0], tracks.length, tracks.width)

    @cached_property
    def touching_lanes(self):
        """The pairs of different lanes whose cars can touch."""
        cars, z, ids = self.cars
        a, b = shapely.STRtree(cars).query(cars)
        candidates = (ids[a] < ids[b]) & (abs(z[a] - z[b]) < SAME_LEVEL)
        a, b = a[candidates], b[candidates]
        touch = shapely.intersects(cars[a], cars[b])
        return set(zip(ids[a[touch]].tolist(), ids[b[touch]].tolist(), strict=True))

    @cached_property
    def plain(self):
        """The ids of the lanes that run beside a marking for most of their length."""
        lines = shapely.STRtree([shapely.LineString(r.points) for r in self.roads("road_line")])
        shapes = np.array([shapely.LineString(lane.points) for lane in self.lanes.values()])
        marked = np.ones(len(shapes), bool)
        for fraction in (0.2, 0.5, 0.8):
            points = shapely.line_interpolate_point(shapes, fraction, normalized=True)
            near = lines.query(points, predicate="dwithin", distance=1.9)[0]
            marked &= np.isin(np.arange(len(shapes)), near)
        return set(np.array(list(self.lanes))[marked].tolist())


def lanes_form_one_graph(town):
    assert len({road.id for road in town.scene.roads}) == len(town.scene.roads)
    first = next(iter(town.lanes))
    assert reachable({i: lane.links for i, lane in town.lanes.items()}, first) == set(town.lanes)
    assert reachable(town.predecessors, first) == set(town.lanes)


def lanes_are_smooth(town):
    for lane in town.lanes.values():
        assert lane.width == 3.6
        assert 11 <= lane.speed_limit <= 14 or (lane.subtype, lane.speed_limit) == (1, 22)
        lengths, headings = steps(lane)
        assert lengths.min() > 0.2
        assert (abs(np.diff(lane.points[:, 2])) < 0.08 * lengths).all()
        for successor in (town.lanes[i] for i in lane.links):
            assert np.array_equal(successor.points[0], lane.points[-1])
            next_lengths, next_headings = steps(successor)
            spans = np.append(lengths, next_lengths[0])
            kinks = abs(turns(headings, np.append(headings[1:], next_headings[0])))
            assert kinks.max() < 0.2
            assert (6.0 * kinks <= (spans[:-1] + spans[1:]) / 2).all()


def cars_clear_the_edges(town):
    cars, z, _ = town.cars
    edges, edge_z = town.edges
    car, edge = edges.query(cars, predicate="dwithin", distance=0.3)
    assert (abs(z[car] - edge_z[edge]) >= 6.0).all()


def parked_cars_are_out_of_the_way(town):
    tracks, parked = town.scene.tracks, town.parked
    assert town.scene.spawn_drivers
    assert not tracks.vx.any() and not tracks.vy.any()
    assert np.array_equal(tracks.goal, np.hstack([tracks.x, tracks.y, tracks.z]))
    assert np.array_equal(tracks.z[:, 0], tracks.height / 2)
    cars, z, _ = town.cars
    index = shapely.STRtree(parked)
    assert (z[index.query(cars, predicate="dwithin", distance=0.3)[0]] >= 6.0).all()
    assert index.query(parked, predicate="intersects").shape[1] == len(parked)
    edges, edge_z = town.edges
    assert (edge_z[edges.query(parked, predicate="intersects")[1]] >= 6.0).all()


def streets_are_long_and_their_lanes_apart(town):
    for a, b in town.touching_lanes:
        if {a, b} <= town.plain:
            assert b in town.lanes[a].links or a in town.lanes[b].links
    assert min(steps(town.lanes[i])[0].sum() for i in town.plain) >= 35.0


def edges_enclose_the_road(town):
    """Outlines with the road on their left wind once round the road, and not round the rest."""
    outlines = town.roads("road_edge")
    assert all(np.array_equal(edge.points[0], edge.points[-1]) for edge in outlines)
    edges, z = town.edges
    a, b = edges.query(edges.geometries, predicate="crosses")
    assert (abs(z[a] - z[b]) >= 6.0).all()

    def winding(points):
        total = np.zeros(len(points), int)
        for edge in outlines:
            x, y = (edge.points[:, :2].T[:, None] - points[:, :2].T[:, :, None]).astype(np.float32)
            side = x[:, :-1] * y[:, 1:] - x[:, 1:] * y[:, :-1]
            total += ((y[:, :-1] <= 0) & (y[:, 1:] > 0) & (side > 0)).sum(axis=1)
            total -= ((y[:, :-1] > 0) & (y[:, 1:] <= 0) & (side < 0)).sum(axis=1)
        return total

    assert (winding(np.array([lane.points[0] for lane in town.lanes.values()])) == 1).all()
    for edge in outlines:
        lengths, headings = steps(edge)
        k = np.argsort(lengths)[-3:]
        middles = (edge.points[k, :2] + edge.points[k + 1, :2]) / 2
        left = 0.1 * np.stack([-np.sin(headings[k]), np.cos(headings[k])], axis=1)
        inside, outside = winding(np.vstack([middles + left, middles - left])).reshape(2, -1)
        # Beside one of the three, a road on another level may add a turn.
        assert (inside == outside + 1).all() and outside.min() == 0


def lights_keep_conflicting_lanes_apart(town):
    signals = {signal.lane_id: signal for signal in town.scene.signals}
    approach = {i: town.predecessors[i] for i in signals}
    for i, signal in signals.items():
        assert signal.cyclic and Light.GREEN in signal.states
        assert np.array_equal(signal.stop_point, town.lanes[i].points[0])
        (incoming,) = approach[i]
        for sibling in town.lanes[incoming].links:
            assert np.array_equal(signals[sibling].states, signal.states)
    for a, b in town.touching_lanes:
        if a in signals and b in signals:
            first, second = signals[a], signals[b]
            if ((first.states != Light.RED) & (second.states != Light.RED)).any():
                assert approach[a] == approach[b]


def stop_signs_stand_at_their_lines(town):
    lit = {signal.lane_id for signal in town.scene.signals}
    edges, _ = town.edges
    for sign in town.roads("stop_sign"):
        assert sign.links
        assert edges.query(shapely.Point(sign.points[0]), predicate="dwithin", distance=1).size
        for lane in (town.lanes[i] for i in sign.links):
            offset = sign.points[0] - lane.points[-1]
            bearing = turns(steps(lane)[1][-1], np.arctan2(offset[1], offset[0]))
            assert np.linalg.norm(offset) < 7 and abs(bearing + np.pi / 2) < 0.1
            assert lit.isdisjoint(lane.links)


GUARANTEES = [
    lanes_form_one_graph,
    lanes_are_smooth,
    cars_clear_the_edges,
    parked_cars_are_out_of_the_way,
    streets_are_long_and_their_lanes_apart,
    edges_enclose_the_road,
    lights_keep_conflicting_lanes_apart,
    stop_signs_stand_at_their_lines,
]
