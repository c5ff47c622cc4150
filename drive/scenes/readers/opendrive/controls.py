"""Traffic lights and stop signs."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from drive.scenes.check import check_count
from drive.scenes.limits import MAX_SIGNALS
from drive.scenes.readers.opendrive.governed import (
    Control,
    governed_by,
    junction_of_light,
    through_junction,
)
from drive.scenes.readers.opendrive.lanes import DrivingLane, SectionLanes
from drive.scenes.readers.opendrive.light_plans import LitJunctions
from drive.scenes.readers.opendrive.network import Network
from drive.scenes.readers.opendrive.signs import Rule
from drive.scenes.scene import Floats, Light, Road, Signal
from drive.scenes.signal_cycles import YELLOW_STEPS, junction_signals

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
    lit = LitJunctions(lanes, junctions)
    approaches = list(lit.plans())
    lone = {lane: [s for s in at if not lit.is_just_before(lane, s)] for lane, at in lone.items()}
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


def _point_at(lane: DrivingLane, s: float) -> Floats:
    return np.array([np.interp(s, lane.strip.s, axis) for axis in lane.strip.line(lane.t).T])
