"""What docs/towns.md promises of every lively town, checked from the Scene alone."""

from functools import cached_property

import numpy as np
import shapely

from drive.scenes.scene import BIKE_LANE, Light, ObjectType
from tests.helpers.town_guarantees import (
    SAME_LEVEL,
    Survey,
    boxes,
    cars_clear_the_edges,
    edges_enclose_the_road,
    reachable,
    sample,
    steps,
    turns,
)

OFF_STREET = 15 * 0.44704  # m/s, the limit in car parks and driveways
MIDDLES = (9, 11, 12)  # the codes of yellow lines
CLOSE_LIGHTS = 65.0  # metres from one junction to the next stop line


class LivelySurvey(Survey):
    """Its `lanes` are the cars' alone."""

    def __init__(self, scene):
        super().__init__(scene)
        self.bike_lanes = [lane for lane in self.lanes.values() if lane.subtype == BIKE_LANE]
        self.lanes = {i: lane for i, lane in self.lanes.items() if lane.subtype != BIKE_LANE}

    @cached_property
    def shapes(self):
        return {i: shapely.LineString(lane.points[:, :2]) for i, lane in self.lanes.items()}

    @cached_property
    def blocked(self):
        """The lanes on which a car would come within 0.3 m of something parked."""
        cars, z, ids = self.cars
        near = shapely.STRtree(self.parked).query(cars, predicate="dwithin", distance=0.3)[0]
        return set(ids[near[z[near] < SAME_LEVEL]].tolist())

    @cached_property
    def keeps_left(self):
        """Whether oncoming lanes lie to the right, as the yellow lines between them show."""
        parts = [r for r in self.scene.roads if r.subtype in MIDDLES]
        middles = shapely.STRtree([shapely.LineString(r.points[:, :2]) for r in parts])
        streets = [lane for lane in self.lanes.values() if lane.speed_limit > OFF_STREET]
        points, headings, _ = sample(streets, 20.0)
        left = 1.7 * np.column_stack([-np.sin(headings), np.cos(headings)])
        on_left, on_right = (
            middles.query(shapely.points(points[:, :2] + way), "dwithin", 0.4).size
            for way in (left, -left)
        )
        return on_right > on_left

    def looping(self, without=()):
        """The lanes that lie on or between loops."""
        left = set(self.lanes) - set(without)
        while ends := {
            i
            for i in left
            if left.isdisjoint(self.lanes[i].links) or left.isdisjoint(self.predecessors[i])
        }:
            left -= ends
        return left

    def is_one_piece(self, ids):
        forth = {i: ids.intersection(self.lanes[i].links) for i in ids}
        back = {i: ids.intersection(self.predecessors[i]) for i in ids}
        return reachable(forth, min(ids)) == ids == reachable(back, min(ids))

    def length(self, ids):
        return sum(self.shapes[i].length for i in ids)


def all_but_driveways_form_one_graph(town):
    looping = town.looping()
    assert town.is_one_piece(looping)
    driveways = shapely.union_all([shapely.Polygon(r.points) for r in town.roads("driveway")])
    for i in set(town.lanes) - looping:
        assert town.lanes[i].speed_limit == OFF_STREET and town.shapes[i].intersects(driveways)


def lanes_are_smooth(town):
    for lane in town.lanes.values():
        assert 2.8 <= lane.width <= 3.8 and OFF_STREET <= lane.speed_limit <= 30
        lengths, headings = steps(lane)
        assert lengths.min() > 0.2
        for successor in (town.lanes[i] for i in lane.links):
            assert np.array_equal(successor.points[0], lane.points[-1])
            next_lengths, next_headings = steps(successor)
            spans = np.append(lengths, next_lengths[0])
            kinks = abs(turns(headings, np.append(headings[1:], next_headings[0])))
            assert kinks.max() < 0.2
            assert (6.0 * kinks <= (spans[:-1] + spans[1:]) / 2).all()


def buses_fit_on_main_roads(town):
    """A main road has several lanes each way. The ways from one to another count too."""
    wide = {i for i, lane in town.lanes.items() if any(n.may_cross for n in lane.neighbors)}
    between = {
        i
        for i, lane in town.lanes.items()
        if wide.intersection(lane.links) and wide.intersection(town.predecessors[i])
    }
    if wide:
        points, headings, _ = sample([town.lanes[i] for i in wide | between], 2.0)
        edges, edge_z = town.edges
        bus, edge = edges.query(boxes(points, headings, 12.0, 2.55), predicate="intersects")
        assert (abs(points[bus, 2] - edge_z[edge]) >= SAME_LEVEL).all()


def parked_things_touch_nothing(town):
    tracks, parked = town.scene.tracks, town.parked
    assert not tracks.vx.any() and not tracks.vy.any()
    assert set(tracks.type) <= {ObjectType.VEHICLE, ObjectType.OTHER}
    assert shapely.STRtree(parked).query(parked, predicate="intersects").shape[1] == len(parked)
    assert not town.edges[0].query(parked, predicate="intersects").size


def bike_lanes_are_clear(town):
    lines = [shapely.LineString(lane.points[:, :2]) for lane in town.bike_lanes]
    for things in (town.edges[0], shapely.STRtree(town.parked)):
        assert not any(things.query(line, predicate="dwithin", distance=0.5).size for line in lines)


def obstacles_leave_a_way_round(town):
    free = [i for i in town.lanes if i not in town.blocked]
    beside = shapely.STRtree([town.shapes[i] for i in free])
    for i in town.blocked:
        middle = town.shapes[i].interpolate(0.5, normalized=True)
        assert beside.query(middle, predicate="dwithin", distance=4.0).size
    looping = town.looping(without=town.blocked)
    assert town.is_one_piece(looping)
    assert town.length(looping) > 0.6 * town.length(town.lanes)


def neighbours_lie_where_they_say(town):
    for lane in town.lanes.values():
        for neighbor in lane.neighbors:
            other, shape = town.lanes[neighbor.lane_id], town.shapes[lane.id]
            assert 0 <= neighbor.start < neighbor.end <= shape.length + 0.2
            assert any(
                (n.lane_id, n.may_cross) == (lane.id, neighbor.may_cross)
                and n.side != neighbor.side
                for n in other.neighbors
            )
            middle = (neighbor.start + neighbor.end) / 2
            a, b = (np.array(shape.interpolate(s).coords[0]) for s in (middle, middle + 0.01))
            across = np.diff(
                shapely.shortest_line(shapely.Point(a), town.shapes[other.id]).coords, axis=0
            )[0]
            left = ((b - a)[0] * across[1] - (b - a)[1] * across[0]) / np.linalg.norm(b - a)
            assert abs(left - lane.width * (1 if neighbor.side == "left" else -1)) < 0.15


def lanes_that_cross_on_green_have_one_that_yields(town):
    signals = {signal.lane_id: signal for signal in town.scene.signals}
    for i, signal in signals.items():
        assert signal.cyclic and Light.GREEN in signal.states
        assert np.array_equal(signal.stop_point, town.lanes[i].points[0])
        (incoming,) = town.predecessors[i]
        for sibling in town.lanes[incoming].links:
            assert np.array_equal(signals[sibling].states, signal.states)
    for a, b in town.touching_lanes:
        if a in signals and b in signals and town.predecessors[a] != town.predecessors[b]:
            together = (signals[a].states != Light.RED) & (signals[b].states != Light.RED)
            if together.any() and town.shapes[a].intersects(town.shapes[b]):
                assert town.lanes[a].yields or town.lanes[b].yields


def close_lights(town):
    """The pairs of lights of which cars reach the second soon after the first one's junction."""
    signals = {signal.lane_id: signal for signal in town.scene.signals}
    for i, signal in signals.items():
        ahead = [(lane, 0.0) for lane in town.lanes[i].links]
        for lane, gone in ahead:
            if lane in signals:
                yield signal, signals[lane]
            elif (gone := gone + town.shapes[lane].length) < CLOSE_LIGHTS:
                ahead += [(following, gone) for following in town.lanes[lane].links]


def close_lights_share_their_cycle(town):
    assert all(len(first.states) == len(second.states) for first, second in close_lights(town))


def stop_signs_stand_at_their_lines(town):
    for sign in town.roads("stop_sign"):
        assert sign.links
        for lane in (town.lanes[i] for i in sign.links):
            offset = sign.points[0] - lane.points[-1]
            bearing = turns(steps(lane)[1][-1], np.arctan2(offset[1], offset[0]))
            kerb_side = np.pi / 2 if town.keeps_left else -np.pi / 2
            assert np.linalg.norm(offset) < 20 and abs(bearing - kerb_side) < 0.1


def crosswalks_run_from_kerb_to_kerb(town):
    edges, _ = town.edges
    for crosswalk in town.roads("crosswalk"):
        ends = (crosswalk.points[[0, 1]] + crosswalk.points[[3, 2]]) / 2
        assert (edges.query_nearest(shapely.points(ends), return_distance=True)[1] < 1.5).all()


GUARANTEES = [
    all_but_driveways_form_one_graph,
    lanes_are_smooth,
    cars_clear_the_edges,
    buses_fit_on_main_roads,
    parked_things_touch_nothing,
    bike_lanes_are_clear,
    obstacles_leave_a_way_round,
    neighbours_lie_where_they_say,
    edges_enclose_the_road,
    lanes_that_cross_on_green_have_one_that_yields,
    close_lights_share_their_cycle,
    stop_signs_stand_at_their_lines,
    crosswalks_run_from_kerb_to_kerb,
]
