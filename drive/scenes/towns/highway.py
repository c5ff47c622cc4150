"""A divided highway that skirts one side of a town, with diamond interchanges.

At an interchange the highway climbs over a street, and its four ramps stay on the ground.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import pi

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Path, Point, Point3, Pose
from drive.scenes.towns.network import Code, Network
from drive.scenes.towns.plan import (
    KERB_OFFSET,
    LANE_WIDTH,
    MIN_PLAIN_LANE,
    SHOULDER,
    Arm,
    Junction,
    NoRoomError,
    Plan,
)
from drive.scenes.towns.streets import pave_lanes

LANES = 2  # each way
SPEED_LIMIT = 22.0
SLOW_LIMIT = 14.0  # on off-ramps, the streets to them, and the highway's two ends
SLOW_LENGTH = 60.0
MEDIAN = 1.2
BARRIER_GAP = 6.0  # from a junction to the start of the barrier in the median
MIN_RADIUS = 95.0
DECK_HEIGHT = 6.5
RAMP_SPACING = 35.0  # from the highway's axis to the junctions where the ramps end

# Distances along the highway from the middle of an overpass, all multiples of STEP.
STEP = 5
DECK = 10  # the level top ends
RAMP_END = 30  # the ramp runs parallel to the highway
NOSE = 150  # the ramp's kerb parts from the highway's, and the climb begins
FORK = 200  # the ramp's centre line leaves the outer lane


@dataclass
class Ramps:
    """The two ramps of one carriageway, as arms of the junction where both end."""

    off: Arm
    on: Arm


@dataclass
class Interchange:
    centre: Point
    ramps: tuple[Ramps, Ramps]  # of the carriageway from the highway's start, and of the other


@dataclass
class Highway:
    start: Arm
    end: Arm
    bends: list[Point]
    interchanges: list[Interchange]
    speed_limit: float = SPEED_LIMIT


def plan_highway(
    plan: Plan, draws: Draws, anchors: list[Junction], skyline: list[Point]
) -> Highway:
    """Plan a highway from the first anchor to the last, with an interchange at each other one.

    It passes to the left of all the points in `skyline`.
    """
    first, last = anchors[0].arms[0].axis.point, anchors[-1].arms[0].axis.point
    base = Pose.towards(first, last)
    bulge = max(-base.locate(point)[1] for point in skyline)
    course = base.right(-bulge - draws.uniform(112.0, 125.0))
    ends, bends = [], []
    for junction, point, side in ((anchors[0], first, 1), (anchors[-1], last, -1)):
        axis = Pose(*point, base.dx, base.dy).turned(pi / 2 - side * draws.uniform(0.1, 0.3))
        ends.append(Arm(axis, LANES, LANES, SLOW_LIMIT, MEDIAN))
        junction.arms.append(ends[-1])
        bends.append(axis.ahead(axis.reach(course)).point)
    interchanges = [_plan_interchange(plan, course, junction) for junction in anchors[1:-1]]
    return Highway(ends[0], ends[1], bends, interchanges)


def _plan_interchange(plan: Plan, course: Pose, anchor: Junction) -> Interchange:
    town = anchor.arms[0].axis.point
    centre = course.ahead(course.locate(town)[0])
    junctions, ramps = [], []
    for carriageway in (centre, centre.reversed()):
        axis = carriageway.right(RAMP_SPACING)
        ramps.append(Ramps(Arm(axis.reversed(), 1, 0, SLOW_LIMIT), Arm(axis, 0, 1, SLOW_LIMIT)))
        junctions.append(Junction([ramps[-1].off, ramps[-1].on]))
    plan.junctions += junctions
    near, far = (pair.on.axis.point for pair in ramps)
    inner, outer = junctions
    for start, end, a, b in ((anchor, inner, town, near), (inner, outer, near, far)):
        plan.add_street(start, end, Pose.towards(a, b), Pose.towards(b, a), SLOW_LIMIT)
    return Interchange(centre.point, (ramps[0], ramps[1]))


def pave_highway(network: Network, highway: Highway) -> None:
    corners = [highway.start.mouth.point, *highway.bends, highway.end.mouth.point]
    path = Path.rounding(corners, max_radius=220.0)
    if path.min_radius < MIN_RADIUS:
        raise NoRoomError
    overpasses = [(_station(path, each.centre), each.ramps) for each in highway.interchanges]
    forth = [(station, ramps[0]) for station, ramps in overpasses]
    back = [(path.length - station, ramps[1]) for station, ramps in overpasses[::-1]]
    barrier = _pave_carriageway(network, path, highway.start, forth, highway.speed_limit)
    barrier += _pave_carriageway(network, path.reversed(), highway.end, back, highway.speed_limit)
    network.kerb([*barrier, barrier[0]][::-1], Code.MEDIAN)


def _station(path: Path, centre: Point) -> float:
    """Where an overpass lies along the highway, which must be straight between its ramps' ends."""
    for station, arc in zip(path.stations, path.arcs, strict=True):
        ahead, aside = arc.start.locate(centre)
        if not arc.turn and abs(aside) < 1e-6 and RAMP_END <= ahead <= arc.length - RAMP_END:
            return station + ahead
    raise NoRoomError


def _pave_carriageway(
    network: Network, path: Path, arm: Arm, overpasses: list[tuple[float, Ramps]], limit: float
) -> list[Point3]:
    """Pave one direction, and return its side of the barrier."""
    face = MEDIAN - SHOULDER
    barrier = []
    starts = [0.0, *(station + FORK for station, _ in overpasses)]
    ends = [*(station - FORK for station, _ in overpasses), path.length]
    for k, (start, end) in enumerate(zip(starts, ends, strict=True)):
        first, last = k == 0, k == len(overpasses)
        _pave_plain(network, path.cut(start, end), arm, first, last, limit)
        barrier += path.cut(start + BARRIER_GAP * first, end - BARRIER_GAP * last).points(face)
        if not last:
            stretch = _Stretch(path, overpasses[k][0])
            _pave_interchange(network, stretch, arm, overpasses[k][1], limit)
            barrier += stretch.highway(face, STEP - FORK, FORK - STEP)
    return barrier


def _pave_plain(
    network: Network, path: Path, arm: Arm, first: bool, last: bool, limit: float
) -> None:
    """A level stretch without ramps. It is slow where it meets a junction."""
    if path.length < MIN_PLAIN_LANE + 4.0:  # the inner lanes of a bend are shorter than its axis
        raise NoRoomError
    if not (first or last):
        parts = [(path, limit)]
    elif path.length < SLOW_LENGTH + MIN_PLAIN_LANE + 4.0:
        parts = [(path, SLOW_LIMIT)]
    else:
        change = SLOW_LENGTH if first else path.length - SLOW_LENGTH
        parts = [
            (path.cut(0.0, change), SLOW_LIMIT if first else limit),
            (path.cut(change, path.length), limit if first else SLOW_LIMIT),
        ]
    for part, speed_limit in parts:
        pave_lanes(network, part, arm, speed_limit, Code.FREEWAY)
    network.line(path.points(MEDIAN), Code.SOLID_YELLOW)
    network.kerb(path.points(arm.kerb_offset(arm.lanes_out)))


def _pave_interchange(
    network: Network, stretch: _Stretch, arm: Arm, ramps: Ramps, limit: float
) -> None:
    lanes = []
    for lane in range(arm.lanes_out):
        offset = arm.lane_offset(lane)
        lanes.append(network.lane(stretch.highway(offset), limit, Code.FREEWAY))
        marking = Code.BROKEN_WHITE if lane else Code.SOLID_YELLOW
        network.line(stretch.highway(offset - LANE_WIDTH / 2), marking)
    network.abreast(lanes)
    kerb, outer = arm.kerb_offset(arm.lanes_out), arm.lane_offset(arm.lanes_out - 1)
    for low, high in ((-FORK, -NOSE), (NOSE, FORK)):
        network.line(stretch.highway(kerb - SHOULDER, low, high), Code.BROKEN_WHITE)

    def off_ramp(aside: float, start: int = FORK) -> list[Point3]:
        points = stretch.ramp(outer, aside, -start, -RAMP_END)
        return [*points, ramps.off.inbound(LANE_WIDTH / 2).beside(aside)]

    def on_ramp(aside: float, end: int = FORK) -> list[Point3]:
        points = stretch.ramp(outer, aside, RAMP_END, end)
        return [ramps.on.outbound(LANE_WIDTH / 2).beside(aside), *points]

    network.lane(off_ramp(0.0), SLOW_LIMIT, Code.FREEWAY)
    network.lane(on_ramp(0.0), limit, Code.FREEWAY, yields=True)
    network.kerb(off_ramp(KERB_OFFSET))
    network.kerb(on_ramp(KERB_OFFSET))
    # Up the off-ramp's left side, over the bridge, and back down the on-ramp's.
    network.kerb(
        off_ramp(-KERB_OFFSET, NOSE)[::-1]
        + stretch.highway(kerb, -NOSE, NOSE)
        + on_ramp(-KERB_OFFSET, NOSE)[::-1]
    )


class _Stretch:
    """Polylines along a carriageway at an interchange, between distances from the overpass."""

    def __init__(self, path: Path, overpass: float) -> None:
        stations = range(-FORK, FORK + 1, STEP)
        self._poses = {s: path.at(overpass + s) for s in stations}
        self._heights = {s: DECK_HEIGHT * _ease(abs(s), NOSE, DECK) for s in stations}

    def highway(self, offset: float, start: int = -FORK, end: int = FORK) -> list[Point3]:
        return [
            self._poses[s].beside(offset, self._heights[s]) for s in range(start, end + 1, STEP)
        ]

    def ramp(self, outer_lane: float, aside: float, start: int, end: int) -> list[Point3]:
        shift = RAMP_SPACING + LANE_WIDTH / 2 - outer_lane
        return [
            self._poses[s].beside(outer_lane + aside + shift * _ease(abs(s), FORK, RAMP_END))
            for s in range(start, end + 1, STEP)
        ]


def _ease(value: float, zero_at: float, one_at: float) -> float:
    """A smooth step from 0 to 1."""
    t = min(max((value - zero_at) / (one_at - zero_at), 0.0), 1.0)
    return t * t * (3 - 2 * t)
