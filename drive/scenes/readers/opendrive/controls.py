"""Traffic lights and stop signs."""

from __future__ import annotations

from collections import Counter, defaultdict

import numpy as np

from drive.scenes.check import check_count
from drive.scenes.limits import MAX_SIGNALS
from drive.scenes.readers.opendrive.governed import (
    Control,
    governed_by,
    junction_of_light,
    through_junction,
    way_through,
)
from drive.scenes.readers.opendrive.lanes import DrivingLane, SectionLanes, each_lane
from drive.scenes.readers.opendrive.network import Network, naming
from drive.scenes.readers.opendrive.signs import Rule
from drive.scenes.readers.opendrive.strips import thin
from drive.scenes.scene import Floats, Light, Road, Signal
from drive.scenes.signal_cycles import YELLOW_STEPS, junction_signals

MAX_JUNCTION_POINTS = 3000  # phases are found by comparing all segments with all
_CONFLICT_ACCURACY = 0.1
_STOP_SIGN = 17
_SAME_STOP_LINE = 10.0
_LONE_CYCLE = np.repeat([Light.GREEN, Light.YELLOW, Light.RED], [200, YELLOW_STEPS, 70])


def traffic_controls(
    network: Network, lanes: SectionLanes, controls: list[Control]
) -> tuple[list[Road], list[Signal]]:
    """The stop signs and the lights."""
    signs = [_stop_sign(control) for control in controls if control.rule is Rule.STOP]
    junctions: set[str] = set()
    lone: dict[DrivingLane, list[float]] = defaultdict(list)
    for lane, s in governed_by(controls, Rule.LIGHT):
        junction = junction_of_light(network, lane, s)
        if junction is not None:
            junctions.add(junction)
        elif all(abs(s - other) > _SAME_STOP_LINE for other in lone[lane]):
            lone[lane].append(s)
    approaches = _approaches(lanes, junctions)
    count = sum(len(approach) for junction in approaches for approach in junction)
    check_count(count + sum(map(len, lone.values())), MAX_SIGNALS, "traffic lights")
    signals = [signal for junction in approaches for signal in junction_signals(junction)]
    signals += [
        Signal(_point_at(lane, s), _LONE_CYCLE.astype(np.uint8), lane.id, cyclic=True)
        for lane, places in lone.items()
        for s in places
    ]
    return [sign for sign in signs if sign.links], signals


def _stop_sign(control: Control) -> Road:
    """A sign that the file ties to a junction's connectors stops cars before they enter it."""
    waiting = through_junction((lane for lane, _ in control.governed), forward=False)
    ids = sorted(lane.id for lane in waiting if lane.strip.road.junction is None)
    return Road("stop_sign", control.point[None], subtype=_STOP_SIGN, links=tuple(ids))


def _approaches(lanes: SectionLanes, junctions: set[str]) -> list[list[list[Road]]]:
    """Per junction and incoming road, the whole ways through, each with its first lane's id."""
    found: dict[str, dict[object, list[Road]]] = defaultdict(lambda: defaultdict(list))
    sizes: Counter[str] = Counter()
    for lane in each_lane(lanes):
        junction = lane.strip.road.junction
        incoming = [other for other in lane.predecessors if other.strip.road.junction != junction]
        if junction in junctions and incoming:
            points = np.concatenate([part.points for part in way_through(lane)])
            points = points[thin(points[:, None], _CONFLICT_ACCURACY)]
            sizes[junction] += len(points)
            with naming(f"junction {junction!s:.40}"):
                check_count(sizes[junction], MAX_JUNCTION_POINTS, "points of lanes with lights")
            arm = incoming[0].strip, incoming[0].exit
            found[junction][arm].append(Road("lane", points, id=lane.id))
    return [list(arms.values()) for arms in found.values()]


def _point_at(lane: DrivingLane, s: float) -> Floats:
    return np.array([np.interp(s, lane.strip.s, axis) for axis in lane.strip.line(lane.t).T])
