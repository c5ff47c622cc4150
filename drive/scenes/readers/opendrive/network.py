"""The roads and junctions of a file, checked but not yet sampled."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import BinaryIO
from xml.etree.ElementTree import Element

from drive.errors import SceneError
from drive.scenes.check import check_count
from drive.scenes.limits import MAX_ROADS
from drive.scenes.readers.opendrive.curves import Cubics, ReferenceLine
from drive.scenes.readers.opendrive.document import (
    describe,
    distance,
    integer,
    number,
    text,
    top_level_elements,
    word,
)
from drive.scenes.readers.opendrive.notes import Notes, note_unread
from drive.scenes.readers.opendrive.sections import (
    END,
    ENDS,
    START,
    Section,
    read_sections,
    split_at,
)

MAX_ROAD_LENGTH = 100_000.0
MAX_DETAILS = 500_000  # road marks, signals and the corners of crosswalks
MAX_TOTAL_LANE_LENGTH = 10_000_000.0  # of every type, centre lanes included

_CONTACTS = {"start": (START,), "end": (END,)}
_POINT_LENGTH = 0.1  # a shorter reference line has no heading to speak of


@dataclass
class Place:
    """Where a link meets a road."""

    road: str
    ends: tuple[int, ...]  # the ends of the road that it may mean
    s: float | None = None  # a virtual junction's place along the road, instead of an end


@dataclass(eq=False)
class SourceRoad:
    id: str
    name: str  # for errors
    length: float
    junction: str | None
    is_motorway: bool
    reference: ReferenceLine
    elevation: Cubics
    superelevation: Cubics
    lane_offset: Cubics
    sections: list[Section]
    links: dict[int, Place]  # of the ends that meet another road
    junctions: dict[int, str]  # of the ends that meet a junction
    crosswalks: list[Element]
    signals: list[Element]  # <signal> and <signalReference>


@dataclass
class Connection:
    junction: str
    places: tuple[Place, Place]  # on the incoming road and on the one that it leads to
    lane_pairs: list[tuple[int, int]]


@dataclass
class Network:
    roads: dict[str, SourceRoad] = field(default_factory=dict)
    connections: list[Connection] = field(default_factory=list)
    virtual_junctions: set[str] = field(default_factory=set)
    low_priority: dict[str, set[str]] = field(default_factory=dict)  # roads, by junction
    notes: Notes = field(default_factory=Notes)


@contextmanager
def naming(place: str) -> Iterator[None]:
    """Put the place in front of a `SceneError`."""
    try:
        yield
    except SceneError as error:
        raise SceneError(f"{place}: {error}") from None


def read_network(file: BinaryIO) -> Network:
    network = Network()
    lane_length, lane_count, details = 0.0, 0, 0
    states_rule = False
    for element in top_level_elements(file):
        with naming(describe(element)):
            note_unread(element, network.notes)
            if element.tag == "junction":
                if word(element, "type") == "virtual":
                    network.virtual_junctions.add(text(element, "id"))
                if low := {record.get("low", "") for record in element.iterfind("priority")}:
                    network.low_priority[text(element, "id")] = low
                network.connections += _read_connections(element)
                check_count(len(network.connections), MAX_ROADS, "connections")
            elif element.tag == "road":
                road = _read_road(element)
                states_rule |= bool(word(element, "rule"))
                if network.roads.setdefault(road.id, road) is not road:
                    raise SceneError("another road has the same id")
                lane_count += sum(len(section.lanes) for section in road.sections)
                lane_length += sum((s.end - s.start) * len(s.lanes) for s in road.sections)
                details += len(road.signals) + sum(len(list(c.iter())) for c in road.crosswalks)
                details += sum(len(lane.marks) for s in road.sections for lane in s.lanes)
                check_count(lane_count, MAX_ROADS, "lanes")
                check_count(details, MAX_DETAILS, "road marks, signals and crosswalk corners")
                if lane_length > MAX_TOTAL_LANE_LENGTH:
                    limit = MAX_TOTAL_LANE_LENGTH / 1000
                    raise SceneError(f"the map has more than {limit:,.0f} km of lanes")
    _locate_connections(network)
    if not states_rule:
        _infer_left_hand_traffic(network)
    _split_roads(network, lane_count)
    _turn_point_roads(network)
    _open_single_tracks(network)
    return network


def _read_road(element: Element) -> SourceRoad:
    for layer in element.findall("lanes[@layer='temporary']"):
        element.remove(layer)
    length = number(element, "length")
    if not 0 <= length <= MAX_ROAD_LENGTH:
        raise SceneError(f"its length {length:g} is not from 0 to {MAX_ROAD_LENGTH:,.0f} m")
    reference = ReferenceLine(element.iterfind("planView/geometry"))
    if reference.starts[0] > 1 or reference.end < length - 1:
        raise SceneError(
            f"its length is {length:g} m, but its geometry covers "
            f"s={reference.starts[0]:g} to {reference.end:g}"
        )
    junction = element.get("junction", "-1")
    types = element.findall("type")
    links = {ENDS[link.tag]: link for link in element.iterfind("link/*") if link.tag in ENDS}
    junctions = {
        end: link.get("elementId", "")
        for end, link in links.items()
        if word(link, "elementType") == "junction"
    }
    return SourceRoad(
        id=text(element, "id"),
        name=describe(element),
        length=length,
        junction=None if junction in ("-1", "") else junction,
        is_motorway=any(record.get("type") == "motorway" for record in types),
        reference=reference,
        elevation=Cubics(element.iterfind("elevationProfile/elevation")),
        superelevation=Cubics(element.iterfind("lateralProfile/superelevation")),
        lane_offset=Cubics(element.iterfind("lanes/laneOffset")),
        sections=read_sections(element, length),
        links={end: _read_place(link) for end, link in links.items() if end not in junctions},
        junctions=junctions,
        crosswalks=element.findall("objects/object[@type='crosswalk']"),
        signals=element.findall("signals/signal") + element.findall("signals/signalReference"),
    )


def _read_place(record: Element, road: str | None = None) -> Place:
    ends = _CONTACTS.get(word(record, "contactPoint"), (START, END))
    s = distance(record, "elementS") if record.get("elementS") else None
    # Some exporters fill in both, with an `elementS` of 0 or -1 that means nothing.
    if s is not None and s <= 0 and len(ends) == 1:
        s = None
    return Place(record.get("elementId", "") if road is None else road, ends, s)


def _read_connections(junction: Element) -> Iterator[Connection]:
    for record in junction.findall("connection"):
        before, after = record.find("predecessor"), record.find("successor")
        if before is not None and after is not None:  # a virtual connection, without a connector
            places = _read_place(before), _read_place(after)
        else:
            connecting = record.get("connectingRoad") or record.get("linkedRoad", "")
            incoming = Place(record.get("incomingRoad", ""), (START, END))
            places = incoming, _read_place(record, connecting)
        pairs = [(integer(r, "from"), integer(r, "to")) for r in record.findall("laneLink")]
        yield Connection(text(junction, "id"), places, pairs)


def _locate_connections(network: Network) -> None:
    """A connection does not say where it leaves its incoming road. The two roads' links do."""
    for connection in network.connections:
        incoming, onward = connection.places
        if incoming.road in network.roads and onward.road in network.roads:
            links = network.roads[onward.road].links
            back = [links[end] for end in onward.ends if end in links]
            midway = [
                place for place in back if place.road == incoming.road and place.s is not None
            ]
            junctions = network.roads[incoming.road].junctions
            ends = tuple(end for end in junctions if junctions[end] == connection.junction)
            located = midway[0] if midway else replace(incoming, ends=ends or incoming.ends)
            connection.places = located, onward


def _infer_left_hand_traffic(network: Network) -> None:
    """Version 1.4 cannot say it, but then all connections begin on lanes that would lead away."""
    leads_away = [
        lane.directions == (place.ends == (START,),)
        for connection in network.connections
        if (place := connection.places[0]).road in network.roads and len(place.ends) == 1
        for lane in network.roads[place.road].sections[place.ends[0]].lanes
        if lane.is_driving and any(lane.id == own for own, _ in connection.lane_pairs)
    ]
    if len(leads_away) > 1 and all(leads_away):
        for road in network.roads.values():
            network.notes.add("roads with left-hand traffic, as the junctions show", road.name)
            for lane in (lane for section in road.sections for lane in section.lanes):
                lane.directions = tuple(not forward for forward in lane.directions)


def _split_roads(network: Network, lane_count: int) -> None:
    """End a section wherever a link meets the middle of a road."""
    places = [place for road in network.roads.values() for place in road.links.values()]
    for place in places + [p for connection in network.connections for p in connection.places]:
        road = network.roads.get(place.road)
        if road is None and place.road not in ("", "-1"):
            network.notes.add("links to roads that are not in the file", f"road {place.road}")
        elif road is not None and place.s is not None:
            with naming(road.name):
                added = split_at(road.sections, place.s)
            lane_count += len(added.lanes) if added else 0
            check_count(lane_count, MAX_ROADS, "lanes")


def _turn_point_roads(network: Network) -> None:
    """netconvert gives a connector without length any heading. The road before it knows better."""
    for road in network.roads.values():
        if road.reference.end - road.reference.starts[0] >= _POINT_LENGTH:
            continue
        for end, place in road.links.items():
            other = network.roads.get(place.road)
            if other and other.length > 1 and place.s is None and len(place.ends) == 1:
                heading = other.reference.heading_at(other.length if place.ends == (END,) else 0.0)
                road.reference.turn_to(heading + math.pi * (place.ends == (end,)))
                break


def _open_single_tracks(network: Network) -> None:
    """A bidirectional lane is the road itself where it is alone, and else a lane for turning."""
    candidates = [
        (road, lane, any(other.is_driving for other in section.lanes))
        for road in network.roads.values()
        for section in road.sections
        for lane in section.lanes
        if lane.type == "bidirectional"
    ]
    single_tracks = {
        road.id for road, _, is_beside in candidates if not (is_beside or road.junction)
    }
    for road, lane, is_beside in candidates:
        ends = {road.id, *(place.road for place in road.links.values())}
        if is_beside or ends.isdisjoint(single_tracks):
            network.notes.add("two-way turning lanes, which carry no traffic", road.name)
        else:
            lane.type = "driving"
