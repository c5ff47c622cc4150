"""The lane sections of a road: its lanes, and which way cars may drive on each."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise
from xml.etree.ElementTree import Element

from drive.errors import SceneError
from drive.scenes.check import check_count
from drive.scenes.limits import MAX_SPEED
from drive.scenes.readers.opendrive.curves import Cubics
from drive.scenes.readers.opendrive.document import flag, in_order, integer, number, text, word

MAX_SECTIONS = 2000
MAX_LANES_A_SIDE = 64
START, END = 0, -1  # the two ends of a road or section, as indices along `s`
ENDS = {"predecessor": START, "successor": END}
DRIVING_TYPES = frozenset(
    ("driving", "entry", "exit", "onramp", "offramp", "connectingramp", "sliplane", "mwyentry",
     "mwyexit")
)  # fmt: skip

_OTHER_TRAFFIC_TYPES = frozenset(
    ("restricted", "roadworks", "bus", "taxi", "hov", "biking", "sidewalk", "walking", "tram",
     "rail")
)  # fmt: skip
_METRES_PER_SECOND = {"m/s": 1.0, "km/h": 1 / 3.6, "kmh": 1 / 3.6, "mph": 0.44704}
_CARS = frozenset(("passengercar", "autonomoustraffic", "simulator"))  # as <access> calls them
_SAME_PLACE = 0.01  # a section is not split this close to its end
_SHORTEST_ZONE = 1.0  # metres of a speed limit that are worth a lane of their own


@dataclass
class Mark:
    s: float
    pattern: str
    colour: str
    lane_change: str  # empty where the file does not say


@dataclass
class Lane:
    id: int
    type: str  # in lower case
    directions: tuple[bool, ...]  # one or two; true where traffic runs towards larger `s`
    extent: Cubics  # its width, or the place of its outer border
    by_border: bool
    is_level: bool  # it does not bank with the road
    height: float
    marks: list[Mark]  # on the outer border
    speeds: list[tuple[float, float]]  # from `s` on, in m/s
    closures: list[tuple[float, bool]]  # from `s` on, whether cars are barred
    links: dict[int, list[int]]  # the lane ids that each end touches
    is_closed: bool = False  # to cars, all along its section
    speed_limit: float = 0.0  # all along its section, in m/s; 0 if it has none

    @property
    def is_driving(self) -> bool:
        """Whether it is built for traffic. It may still be closed to cars."""
        return self.id != 0 and self.type in DRIVING_TYPES

    @property
    def bars_cars(self) -> bool:
        """Whether it is closed to cars, or made for other traffic."""
        return self.is_closed or self.type in _OTHER_TRAFFIC_TYPES


@dataclass(eq=False)
class Section:
    start: float
    end: float
    lanes: list[Lane]  # from right to left, with the centre lane


def read_sections(road: Element, length: float) -> list[Section]:
    records = in_order(road.iterfind("lanes/laneSection"), "s")
    if not records:
        raise SceneError("it has no <laneSection>")
    starts = [start for start, _ in records]
    if starts[0] < -1 or starts[-1] > length + 1:
        raise SceneError(f"a <laneSection> starts outside its length of {length:g} m")
    check_count(len(records), MAX_SECTIONS, "lane sections")
    bounds = [min(max(start, 0.0), length) for start in starts] + [length]
    keeps_left = word(road, "rule") == "lht"
    sections: list[Section] = []
    for (_, record), start, end in zip(records, bounds, bounds[1:], strict=False):
        lanes: list[Lane] = []
        for side, sign in (("right", -1), ("center", 0), ("left", 1)):
            found = record.findall(f"{side}/lane")
            if len(found) > MAX_LANES_A_SIDE:
                raise SceneError(f"more than {MAX_LANES_A_SIDE} lanes on one side")
            if not found and sections and flag(record, "singleSide"):
                lanes += [_continued(old) for old in sections[-1].lanes if _side(old.id) == sign]
            lanes += [_read_lane(lane, start, keeps_left) for lane in found]
        ids = {lane.id for lane in lanes}
        if len(ids) < len(lanes):
            raise SceneError(f"the <laneSection> at s={start:g} has two lanes with the same id")
        if 0 not in ids:
            lanes.append(_read_lane(Element("lane", id="0", type="none"), start, keeps_left))
        sections.append(Section(start, end, sorted(lanes, key=lambda lane: lane.id)))
    _close_lanes(sections)
    _limit_speeds(sections, road)
    return sections


def split_at(sections: list[Section], s: float, margin: float = _SAME_PLACE) -> Section | None:
    """Have a section begin at `s`, as lanes link and change only there. Returns it if it is new."""
    index = max(bisect_right(sections, s, key=lambda section: section.start) - 1, 0)
    section = sections[index]
    if not section.start + margin < s < section.end - margin:
        return None
    check_count(len(sections) + 1, MAX_SECTIONS, "lane sections")
    rest = Section(s, section.end, [_continued(lane) for lane in section.lanes])
    sections.insert(index + 1, rest)
    section.end = s
    return rest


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


def _side(lane_id: int) -> int:
    return (lane_id > 0) - (lane_id < 0)


def _continued(lane: Lane) -> Lane:
    """The rest of a lane that runs on into the next section."""
    rest = replace(lane, links={START: [lane.id], END: lane.links[END]})
    lane.links[END] = [lane.id]
    return rest


def _close_lanes(sections: list[Section]) -> None:
    lanes = [lane for section in sections for lane in section.lanes]
    for s in sorted({s for lane in lanes for s, _ in lane.closures}):
        split_at(sections, s)
    for section in sections:
        middle = (section.start + section.end) / 2
        for lane in section.lanes:
            passed = bisect_right(lane.closures, (middle, True))
            lane.is_closed = passed > 0 and lane.closures[passed - 1][1]


def _limit_speeds(sections: list[Section], road: Element) -> None:
    """A lane has one limit, so a section ends where one changes. A lane's own beats the road's."""
    types = in_order(road.findall("type"), "s", 0.0)
    of_road = [(s, _read_speed(record.find("speed"))) for s, record in types]
    lanes = [lane for section in sections for lane in section.lanes if lane.is_driving]
    changes = {
        s
        for speeds in (of_road, *(lane.speeds for lane in lanes))
        for (_, before), (s, speed) in pairwise([(0.0, 0.0), *speeds])
        if speed != before
    }
    for s in sorted(changes):
        split_at(sections, s, _SHORTEST_ZONE)
    for section in sections:
        middle = (section.start + section.end) / 2
        for lane in section.lanes:
            for speeds in (of_road, lane.speeds):
                if passed := bisect_right(speeds, middle, key=lambda record: record[0]):
                    lane.speed_limit = speeds[passed - 1][1]


def _read_lane(element: Element, start: float, keeps_left: bool) -> Lane:
    lane_id = integer(element, "id")
    kind = text(element, "type").strip().lower() if lane_id else "none"
    widths, borders = element.findall("width"), element.findall("border")
    marks = [
        Mark(
            start + s,
            word(r, "type") or "none",
            word(r, "color"),
            word(r, "laneChange"),
        )
        for s, r in in_order(element.findall("roadMark"), "sOffset", 0.0)
    ]
    speeds = [
        (start + s, _read_speed(r)) for s, r in in_order(element.findall("speed"), "sOffset", 0.0)
    ]
    directions = _read_directions(element, (lane_id < 0) ^ keeps_left)
    lane = Lane(
        id=lane_id,
        type=kind,
        directions=directions,
        extent=Cubics(widths or borders, "sOffset", start),
        by_border=bool(borders) and not widths,
        is_level=flag(element, "level"),
        height=max((abs(number(r, "inner", 0.0)) for r in element.findall("height")), default=0.0),
        marks=marks,
        speeds=speeds,
        closures=_read_closures(element, start)
        if kind in (*DRIVING_TYPES, "bidirectional")
        else [],
        links={
            end: [integer(r, "id") for link in element.findall("link") for r in link.findall(tag)]
            for tag, end in ENDS.items()
        },
    )
    if lane.is_driving and not (widths or borders):
        raise SceneError(f"lane {lane_id} has neither <width> nor <border>")
    return lane


def _read_directions(lane: Element, usual: bool) -> tuple[bool, ...]:
    direction = word(lane, "direction")
    if direction not in ("", "standard", "reversed", "both"):
        raise SceneError(f"<lane> has the unknown direction {direction[:40]!r}")
    # RoadRunner has its own words for what the standard could not say before version 1.7.
    own_record = None if direction else lane.find("userData/vectorLane")
    travel = "" if own_record is None else word(own_record, "travelDir")
    if direction == "both" or "bidirectional" in (word(lane, "type"), travel):
        return usual, not usual
    return ({"forward": True, "backward": False}.get(travel, usual ^ (direction == "reversed")),)


def _read_closures(lane: Element, start: float) -> list[tuple[float, bool]]:
    """Where <access> records bar cars or admit them again. Those at one place act together."""
    if flag(lane, "roadWorks"):
        return [(start, True)]
    rules: dict[float, dict[str, set[str]]] = defaultdict(lambda: {"allow": set(), "deny": set()})
    for offset, record in in_order(lane.findall("access"), "sOffset", 0.0):
        rule = word(record, "rule") or "deny"  # version 1.4 only knows denials
        if rule not in ("allow", "deny"):
            raise SceneError(f"<access> has the unknown rule {rule[:40]!r}")
        # Road users are an attribute up to version 1.7, and children from 1.8 on.
        users = [word(record, "restriction"), *(word(r, "type") for r in record)]
        rules[start + offset][rule] |= {user.replace(" ", "") for user in users} - {"", "none"}
    closures: list[tuple[float, bool]] = []
    was_closed = False
    for s, named in sorted(rules.items()):
        is_for_others = named["allow"] and not named["allow"] & {*_CARS, "throughtraffic"}
        is_closed = bool(is_for_others or named["deny"] & _CARS)
        if is_closed != was_closed:
            closures.append((s, is_closed))
        was_closed = is_closed
    return closures
