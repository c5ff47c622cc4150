"""The roads and junctions of a file, checked but not yet sampled."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import BinaryIO
from xml.etree.ElementTree import Element

from drive.errors import SceneError
from drive.scenes.check import check_count
from drive.scenes.limits import MAX_ROADS, MAX_SPEED
from drive.scenes.readers.opendrive.curves import Cubics, ReferenceLine
from drive.scenes.readers.opendrive.document import (
    describe,
    distance,
    integer,
    number,
    text,
    top_level_elements,
)

MAX_ROAD_LENGTH = 100_000.0
MAX_SECTIONS = 2000
MAX_LANES_A_SIDE = 64
MAX_DETAILS = 500_000  # road marks, signals and the corners of crosswalks
MAX_TOTAL_LANE_LENGTH = 10_000_000.0  # of every type, centre lanes included
START, END = 0, -1  # the two ends of a road or section, as indices along `s`

_ENDS = {"predecessor": START, "successor": END}
_CONTACTS = {"start": (START,), "end": (END,)}
_METRES_PER_SECOND = {"m/s": 1.0, "km/h": 1 / 3.6, "kmh": 1 / 3.6, "mph": 0.44704}
_DRIVING_TYPES = frozenset(
    ("driving", "entry", "exit", "onramp", "offramp", "connectingramp", "sliplane", "mwyentry",
     "mwyexit")
)  # fmt: skip


@dataclass
class Mark:
    s: float
    pattern: str
    colour: str


@dataclass
class Lane:
    id: int
    type: str  # in lower case
    forward: bool  # traffic runs towards larger `s`
    extent: Cubics  # its width, or the place of its outer border
    by_border: bool
    height: float
    marks: list[Mark]  # on the outer border
    speeds: list[tuple[float, float]]  # from `s` on, in m/s
    links: dict[int, list[int]]  # the lane ids that each end touches

    @property
    def is_driving(self) -> bool:
        return self.id != 0 and self.type in _DRIVING_TYPES


@dataclass(eq=False)
class Section:
    start: float
    end: float
    lanes: list[Lane]  # from right to left, with the centre lane


@dataclass
class RoadLink:
    to_junction: bool
    id: str
    contacts: tuple[int, ...]  # the ends of the other road that it may mean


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
    speeds: list[tuple[float, float]]
    links: dict[int, RoadLink]
    crosswalks: list[Element]
    signals: list[Element]  # <signal> and <signalReference>


@dataclass
class Connection:
    junction: str
    incoming: str
    connecting: str
    contacts: tuple[int, ...]
    lane_pairs: list[tuple[int, int]]


@dataclass
class Network:
    roads: dict[str, SourceRoad] = field(default_factory=dict)
    connections: list[Connection] = field(default_factory=list)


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
    for element in top_level_elements(file):
        with naming(describe(element)):
            if element.tag == "junction":
                network.connections += _read_connections(element)
                check_count(len(network.connections), MAX_ROADS, "connections")
            elif element.tag == "road":
                road = _read_road(element)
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
    return network


def _read_road(element: Element) -> SourceRoad:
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
        sections=_read_sections(element, length),
        speeds=sorted((distance(r, "s", 0.0), _read_speed(r.find("speed"))) for r in types),
        links={
            _ENDS[link.tag]: RoadLink(
                link.get("elementType") == "junction", link.get("elementId", ""), _contacts(link)
            )
            for link in element.iterfind("link/*")
            if link.tag in _ENDS
        },
        crosswalks=element.findall("objects/object[@type='crosswalk']"),
        signals=element.findall("signals/signal") + element.findall("signals/signalReference"),
    )


def _read_sections(road: Element, length: float) -> list[Section]:
    records = sorted(road.iterfind("lanes/laneSection"), key=lambda record: distance(record, "s"))
    if not records:
        raise SceneError("it has no <laneSection>")
    starts = [distance(record, "s") for record in records]
    if starts[0] < -1 or starts[-1] > length + 1:
        raise SceneError(f"a <laneSection> starts outside its length of {length:g} m")
    check_count(len(records), MAX_SECTIONS, "lane sections")
    bounds = [min(max(start, 0.0), length) for start in starts] + [length]
    keeps_left = road.get("rule") == "LHT"
    sections: list[Section] = []
    for record, start, end in zip(records, bounds, bounds[1:], strict=False):
        lanes: list[Lane] = []
        for side, sign in (("right", -1), ("center", 0), ("left", 1)):
            found = record.findall(f"{side}/lane")
            if len(found) > MAX_LANES_A_SIDE:
                raise SceneError(f"more than {MAX_LANES_A_SIDE} lanes on one side")
            if not found and sections and record.get("singleSide") == "true":
                lanes += [_continued(old) for old in sections[-1].lanes if _side(old.id) == sign]
            lanes += [_read_lane(lane, start, keeps_left) for lane in found]
        ids = {lane.id for lane in lanes}
        if len(ids) < len(lanes):
            raise SceneError(f"the <laneSection> at s={start:g} has two lanes with the same id")
        if 0 not in ids:
            lanes.append(_read_lane(Element("lane", id="0", type="none"), start, keeps_left))
        sections.append(Section(start, end, sorted(lanes, key=lambda lane: lane.id)))
    return sections


def _side(lane_id: int) -> int:
    return (lane_id > 0) - (lane_id < 0)


def _continued(lane: Lane) -> Lane:
    """The rest of a lane that runs on past a section of the other side."""
    rest = replace(lane, links={START: [lane.id], END: lane.links[END]})
    lane.links[END] = [lane.id]
    return rest


def _read_lane(element: Element, start: float, keeps_left: bool) -> Lane:
    lane_id = integer(element, "id")
    widths, borders = element.findall("width"), element.findall("border")
    marks = [
        Mark(start + distance(r, "sOffset", 0.0), r.get("type", "none"), r.get("color", "standard"))
        for r in element.findall("roadMark")
    ]
    speeds = [
        (start + distance(r, "sOffset", 0.0), _read_speed(r)) for r in element.findall("speed")
    ]
    lane = Lane(
        id=lane_id,
        type=text(element, "type").lower() if lane_id else "none",
        forward=(lane_id < 0) ^ keeps_left ^ (element.get("direction") == "reversed"),
        extent=Cubics(widths or borders, "sOffset", start),
        by_border=bool(borders) and not widths,
        height=max((abs(number(r, "inner", 0.0)) for r in element.findall("height")), default=0.0),
        marks=sorted(marks, key=lambda mark: mark.s),
        speeds=sorted(speeds),
        links={
            end: [integer(r, "id") for link in element.findall("link") for r in link.findall(tag)]
            for tag, end in _ENDS.items()
        },
    )
    if lane.is_driving and not (widths or borders):
        raise SceneError(f"lane {lane_id} has neither <width> nor <border>")
    return lane


def _read_speed(record: Element | None) -> float:
    if record is None or record.get("max") in ("no limit", "undefined", "-1"):
        return 0.0
    unit = record.get("unit") or "m/s"
    if unit not in _METRES_PER_SECOND:
        raise SceneError(f"<speed> has the unknown unit {unit[:40]!r}")
    speed = number(record, "max") * _METRES_PER_SECOND[unit]
    if not 0 <= speed <= MAX_SPEED:
        raise SceneError(f"a speed limit of {speed:g} m/s is not from 0 to {MAX_SPEED:g}")
    return speed


def _contacts(element: Element) -> tuple[int, ...]:
    return _CONTACTS.get(element.get("contactPoint", ""), (START, END))


def _read_connections(junction: Element) -> list[Connection]:
    return [
        Connection(
            junction=text(junction, "id"),
            incoming=record.get("incomingRoad", ""),
            connecting=record.get("connectingRoad") or record.get("linkedRoad", ""),
            contacts=_contacts(record),
            lane_pairs=[(integer(r, "from"), integer(r, "to")) for r in record.findall("laneLink")],
        )
        for record in junction.findall("connection")
    ]
