"""Traffic lights and stop signs."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

import numpy as np

from drive.scenes.check import check_count
from drive.scenes.limits import MAX_ROADS, MAX_SIGNALS
from drive.scenes.readers.opendrive.document import distance, flag, integer
from drive.scenes.readers.opendrive.lanes import DrivingLane, SectionLanes, each_lane
from drive.scenes.readers.opendrive.markings import place
from drive.scenes.readers.opendrive.network import Network, SourceRoad, naming
from drive.scenes.readers.opendrive.signs import is_stop_sign, is_traffic_light
from drive.scenes.readers.opendrive.strips import thin
from drive.scenes.scene import Floats, Light, Road, Signal
from drive.scenes.signal_cycles import YELLOW_STEPS, junction_signals

MAX_JUNCTION_POINTS = 3000  # phases are found by comparing all segments with all
_CONFLICT_ACCURACY = 0.1
_STOP_SIGN = 17
_APPROACH_LENGTH = 30.0  # a light this close before a junction belongs to it
_SAME_STOP_LINE = 10.0
_LONE_CYCLE = np.repeat([Light.GREEN, Light.YELLOW, Light.RED], [200, YELLOW_STEPS, 70])


@dataclass
class _Control:
    is_light: bool
    point: Floats
    governed: list[tuple[DrivingLane, float]] = field(default_factory=list)  # with `s`


def traffic_controls(network: Network, lanes: SectionLanes) -> tuple[list[Road], list[Signal]]:
    """The stop signs and the lights."""
    controls = _read_controls(network, lanes)
    signs = [_stop_sign(control) for control in controls if not control.is_light]
    junctions: set[str] = set()
    lone: dict[DrivingLane, list[float]] = defaultdict(list)
    for lane, s in (pair for control in controls if control.is_light for pair in control.governed):
        junction = _junction_ahead(lane, s)
        # The main road runs past a virtual junction, so a cycle of its connectors would miss it.
        if junction is not None and junction not in network.virtual_junctions:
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


def _read_controls(network: Network, lanes: SectionLanes) -> list[_Control]:
    references: dict[str | None, list[tuple[SourceRoad, Element]]] = defaultdict(list)
    for road in network.roads.values():
        for element in road.signals:
            if element.tag == "signalReference":
                references[element.get("id")].append((road, element))
    controls = []
    for road in network.roads.values():
        for element in road.signals:
            if element.tag != "signal":
                continue
            is_stop = is_stop_sign(element)
            kind = f"type {element.get('type', 'none')}"
            if not (is_stop or is_traffic_light(element)):
                what = "dynamic signals" if flag(element, "dynamic") else "signs"
                network.notes.add(f"{what} that are neither lights for cars nor stop signs", kind)
                continue
            uses = references.pop(element.get("id"), [])
            with naming(road.name):
                control = _Control(not is_stop, place(road, element))
                # CARLA's signals are valid for lane 0 alone and act through their references.
                if _validity(element) or not uses:
                    uses.append((road, element))
            for owner, use in uses:
                with naming(owner.name):
                    control.governed += _governed(owner, use, lanes)
            if not control.governed:
                network.notes.add("lights and stop signs that govern no driving lane", road.name)
            controls.append(control)
            check_count(len(controls), MAX_ROADS, "lights and stop signs")
    return controls


def _validity(element: Element) -> list[list[int]]:
    records = element.findall("validity")
    ranges = (sorted((integer(r, "fromLane"), integer(r, "toLane"))) for r in records)
    return [ends for ends in ranges if any(ends)]


def _governed(
    road: SourceRoad, element: Element, lanes: SectionLanes
) -> list[tuple[DrivingLane, float]]:
    s = min(max(distance(element, "s"), 0.0), road.length)
    sections = [section for section in road.sections if section.end > section.start]
    section = next((section for section in sections if s <= section.end), road.sections[-1])
    # netconvert lists lanes by its own numbers, which name no lane of the road.
    ids = [lane.id for lane in section.lanes if lane.id]
    ranges = [(low, high) for low, high in _validity(element) if any(low <= i <= high for i in ids)]
    valid = [
        lane
        for lane in lanes[section]
        if not ranges or any(low <= lane.source.id <= high for low, high in ranges)
    ]
    facing_away = {"+": False, "-": True}.get(element.get("orientation", ""))
    facing = [lane for lane in valid if lane.forward is not facing_away]
    # Where the two disagree, as in all of CARLA's maps, the listed lanes are the right ones.
    return [(lane, s) for lane in (facing or (valid if ranges else []))]


def _stop_sign(control: _Control) -> Road:
    """A sign that the file ties to a junction's connectors stops cars before they enter it."""
    waiting = _reach((lane for lane, _ in control.governed), forward=False)
    ids = sorted(lane.id for lane in waiting if lane.strip.road.junction is None)
    return Road("stop_sign", control.point[None], subtype=_STOP_SIGN, links=tuple(ids))


def _reach(starts: Iterable[DrivingLane], forward: bool) -> list[DrivingLane]:
    """The lanes given and those that follow or precede them, up to the first outside a junction."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for lane in found:
        if lane.strip.road.junction is not None:
            following = lane.successors if forward else lane.predecessors
            found += [other for other in following if other not in seen]
            seen.update(following)
    return found


def _junction_ahead(start: DrivingLane, s: float) -> str | None:
    """The junction that a lane lies in, or enters soon after `s`."""
    ahead = [(start, abs(start.strip.s[start.exit] - s))]
    seen = {start}
    for lane, walked in ahead:
        if lane.strip.road.junction is not None:
            return lane.strip.road.junction
        if walked <= _APPROACH_LENGTH:
            ahead += [
                (next_, walked + next_.length) for next_ in lane.successors if next_ not in seen
            ]
            seen.update(lane.successors)
    return None


def _approaches(lanes: SectionLanes, junctions: set[str]) -> list[list[list[Road]]]:
    """Per junction and incoming road, the whole ways through, each with its first lane's id."""
    found: dict[str, dict[object, list[Road]]] = defaultdict(lambda: defaultdict(list))
    sizes: Counter[str] = Counter()
    for lane in each_lane(lanes):
        junction = lane.strip.road.junction
        incoming = [other for other in lane.predecessors if other.strip.road.junction != junction]
        if junction in junctions and incoming:
            points = np.concatenate([part.points for part in _way_through(lane)])
            points = points[thin(points[:, None], _CONFLICT_ACCURACY)]
            sizes[junction] += len(points)
            with naming(f"junction {junction!s:.40}"):
                check_count(sizes[junction], MAX_JUNCTION_POINTS, "points of lanes with lights")
            arm = incoming[0].strip, incoming[0].exit
            found[junction][arm].append(Road("lane", points, id=lane.id))
    return [list(arms.values()) for arms in found.values()]


def _way_through(first: DrivingLane) -> Iterator[DrivingLane]:
    junction = first.strip.road.junction
    return (lane for lane in _reach([first], forward=True) if lane.strip.road.junction == junction)


def _point_at(lane: DrivingLane, s: float) -> Floats:
    return np.array([np.interp(s, lane.strip.s, axis) for axis in lane.strip.line(lane.t).T])
