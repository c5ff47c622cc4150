"""The lanes whose cars give way."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np

from drive.scenes.readers.opendrive.governed import (
    Control,
    governed_by,
    junction_of_light,
    lanes_ahead,
    way_through,
)
from drive.scenes.readers.opendrive.lanes import DrivingLane, SectionLanes, each_lane
from drive.scenes.readers.opendrive.network import Network
from drive.scenes.readers.opendrive.signs import Rule

_IN_LINE_COS = 0.85  # an approach that faces a priority road this squarely is the same road


def yielding_lanes(
    network: Network, lanes: SectionLanes, controls: list[Control]
) -> set[DrivingLane]:
    entries: dict[str | None, list[DrivingLane]] = defaultdict(list)
    for lane in each_lane(lanes):
        junction = _junction(lane)
        if junction is not None and all(_junction(o) != junction for o in lane.predecessors):
            entries[junction].append(lane)
    minor: set[DrivingLane] = set()
    for rule in (Rule.STOP, Rule.YIELD):
        for start, s in governed_by(controls, rule):
            after = _lanes_after_sign(start, s)
            minor.update(after)
            if rule is Rule.YIELD and not after:
                network.notes.add("yield signs far from any junction", start.strip.road.name)
    minor.update(_listed_as_low(network, entries))
    minor.update(_beside_priority_roads(controls, entries, {_junction(lane) for lane in minor}))
    # Signs at a junction with lights are for when those are off.
    lit = {junction_of_light(network, *pair) for pair in governed_by(controls, Rule.LIGHT)}
    return {lane for lane in minor if _junction(lane) is None} | {
        part
        for lane in minor
        if _junction(lane) is not None and _junction(lane) not in lit
        for part in way_through(lane)
    }


def _junction(lane: DrivingLane) -> str | None:
    return lane.strip.road.junction


def _lanes_after_sign(start: DrivingLane, s: float) -> list[DrivingLane]:
    """The connectors ahead. Where there are none, as on a ramp, the lane that ends in a merge."""
    ahead = list(lanes_ahead(start, s))
    merging = (lane for lane in ahead if any(len(o.predecessors) > 1 for o in lane.successors))
    return [lane for lane in ahead if _junction(lane) is not None] or list(islice(merging, 1))


def _listed_as_low(
    network: Network, entries: dict[str | None, list[DrivingLane]]
) -> Iterator[DrivingLane]:
    """The standard has <priority> name connectors, but some files name incoming roads."""
    for junction, low in network.low_priority.items():
        for lane in entries[junction]:
            if not low.isdisjoint(other.strip.road.id for other in (lane, *lane.predecessors)):
                yield lane


def _beside_priority_roads(
    controls: list[Control], entries: dict[str | None, list[DrivingLane]], settled: set[str | None]
) -> Iterator[DrivingLane]:
    """At junctions where nothing else says who gives way, all who come from the side do."""
    major: dict[str | None, set[DrivingLane]] = defaultdict(set)
    for start, s in governed_by(controls, Rule.PRIORITY):
        for lane in lanes_ahead(start, s):
            major[_junction(lane)].add(lane)
    for junction in major.keys() - settled - {None}:
        signed = np.array([lane.heading(lane.entry) for lane in major[junction]])
        for lane in entries[junction]:
            if np.abs(signed @ lane.heading(lane.entry)).max() < _IN_LINE_COS:
                yield lane
