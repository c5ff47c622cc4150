"""The lanes that each light and sign governs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element

from drive.scenes.check import check_count
from drive.scenes.limits import MAX_ROADS
from drive.scenes.readers.opendrive.document import distance, flag, integer
from drive.scenes.readers.opendrive.lanes import DrivingLane, SectionLanes
from drive.scenes.readers.opendrive.markings import place
from drive.scenes.readers.opendrive.network import Network, SourceRoad, naming
from drive.scenes.readers.opendrive.signs import Rule, rule_of
from drive.scenes.scene import Floats

_APPROACH_LENGTH = 30.0  # a signal this close before a junction belongs to it


@dataclass
class Control:
    rule: Rule
    point: Floats
    governed: list[tuple[DrivingLane, float]] = field(default_factory=list)  # with `s`


def read_controls(network: Network, lanes: SectionLanes) -> list[Control]:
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
            rule = rule_of(element)
            kind = f"type {element.get('type', 'none')}"
            if rule is None:
                what = "dynamic signals" if flag(element, "dynamic") else "signs"
                network.notes.add(f"{what} that say nothing about who goes first", kind)
                continue
            uses = references.pop(element.get("id"), [])
            with naming(road.name):
                control = Control(rule, place(road, element))
                # CARLA's signals are valid for lane 0 alone and act through their references.
                if _validity(element) or element.find("validity") is None or not uses:
                    uses.append((road, element))
            for owner, use in uses:
                with naming(owner.name):
                    control.governed += _governed(owner, use, lanes)
            if not control.governed:
                network.notes.add("lights and signs that govern no driving lane", road.name)
            controls.append(control)
            check_count(len(controls), MAX_ROADS, "lights and signs")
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


def governed_by(controls: list[Control], rule: Rule) -> list[tuple[DrivingLane, float]]:
    return [pair for control in controls if control.rule is rule for pair in control.governed]


def through_junction(starts: Iterable[DrivingLane], forward: bool) -> list[DrivingLane]:
    """The lanes given and those that follow or precede them, up to the first outside a junction."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for lane in found:
        if lane.strip.road.junction is not None:
            following = lane.successors if forward else lane.predecessors
            found += [other for other in following if other not in seen]
            seen.update(following)
    return found


def way_through(first: DrivingLane) -> Iterator[DrivingLane]:
    """A connector, and the lanes that follow it inside its junction."""
    junction = first.strip.road.junction
    following = through_junction([first], forward=True)
    return (lane for lane in following if lane.strip.road.junction == junction)


def lanes_ahead(start: DrivingLane, s: float) -> Iterator[DrivingLane]:
    """A lane and those that begin soon after `s` on it, up to the first inside a junction."""
    ahead = [(start, abs(start.strip.s[start.exit] - s))]
    seen = {start}
    for lane, walked in ahead:
        yield lane
        if lane.strip.road.junction is None and walked <= _APPROACH_LENGTH:
            ahead += [
                (next_, walked + next_.length) for next_ in lane.successors if next_ not in seen
            ]
            seen.update(lane.successors)


def junction_of_light(network: Network, lane: DrivingLane, s: float) -> str | None:
    """The junction that a light at `s` gives a cycle, or None for a light on its own."""
    junctions = (other.strip.road.junction for other in lanes_ahead(lane, s))
    junction = next((found for found in junctions if found is not None), None)
    # The main road runs past a virtual junction, so a cycle of its connectors would miss it.
    return None if junction in network.virtual_junctions else junction
