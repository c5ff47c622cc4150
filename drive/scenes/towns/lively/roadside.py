"""What lines a street: entrances to driveways and car parks, and parked cars."""

from __future__ import annotations

from drive.scenes.scene import Road
from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Path, Plot, Pose, Span
from drive.scenes.towns.lively.car_parks import TURN_RADIUS, build_car_park
from drive.scenes.towns.lively.ground import Ground
from drive.scenes.towns.lively.junctions import place_stop_sign
from drive.scenes.towns.lively.layout import (
    OFF_STREET_LIMIT,
    OFF_STREET_WIDTH,
    PARKING_SHOULDER,
    gate,
)
from drive.scenes.towns.lively.room import tightest_bend
from drive.scenes.towns.lively.sides import Side, overlaps
from drive.scenes.towns.lively.vehicles import LONGEST_CAR, draw_car
from drive.scenes.towns.network import Network
from drive.scenes.towns.plan import Arm

HALF_OPENING = OFF_STREET_WIDTH / 2 + TURN_RADIUS + 0.5  # from an entrance's middle to its fork
KERB_RADIUS = 4.5
JUNCTION_GAP = 14.0  # from an entrance's fork or merge to a junction, or to the next entrance
MIN_RADIUS = 150.0  # of the street at an entrance
ROOM_TO_TURN = 2.1  # from a lane's centre to the kerb, for a left turn out of an entrance
NARROW_LANE = 3.2  # cars that turn into a narrower one swing out over the parking beside it
PARKED_GAP = 0.1  # from a lane's side to the parked cars
MIN_PARKING_RADIUS = 21.0  # nobody parks in a sharper bend
NO_PARKING = 9.0  # this close to a junction


def open_entrances(network: Network, draws: Draws, ground: Ground, street: Side) -> list[Road]:
    """Build car parks and driveways on both sides. Returns the lanes that serve dead ends."""
    spurs = []
    for side in draws.shuffled((street, street.opposite)):
        for _ in range(3 if draws.chance(0.2 if side.lanes > 1 else 0.06) else 0):
            if station := _find_opening(draws, side):
                arm = _entrance(side, station)
                if build_car_park(network, draws, ground, arm):
                    _pave_entrance(network, side, station, arm)
                    if draws.chance(0.5):
                        place_stop_sign(network, arm, [0])
                    break
        if draws.chance(0.35) and (station := _find_opening(draws, side)):
            arm, depth = _entrance(side, station), draws.uniform(11.0, 22.0)
            if ground.claim(Plot(arm.mouth.ahead(depth / 2 + 3.0), depth / 2 + 4.0, 11.0)):
                spurs += _pave_entrance(network, side, station, arm)
                spurs += _pave_driveway(network, draws, arm, depth)
    return spurs


def _find_opening(draws: Draws, side: Side) -> float | None:
    low, high = side.free_stretch(JUNCTION_GAP)
    station = draws.uniform(low + HALF_OPENING, high - HALF_OPENING)
    span = _opening(station)
    if high - low < 2 * HALF_OPENING or overlaps(span, side.busy, JUNCTION_GAP):
        return None
    return station if side.min_radius(span) >= MIN_RADIUS else None


def _opening(station: float) -> Span:
    return station - HALF_OPENING, station + HALF_OPENING


def _entrance(side: Side, station: float) -> Arm:
    arm = gate(side.at(station).facing_right())
    arm.setback = max(side.outer_lane + TURN_RADIUS, side.kerb + KERB_RADIUS) + 0.5
    return arm


def _pave_entrance(network: Network, side: Side, station: float, arm: Arm) -> list[Road]:
    """The turns in and out: to the right, and to the left too where the middle can be crossed."""
    span = _opening(station)
    way_in, way_out = arm.outbound(OFF_STREET_WIDTH / 2), arm.inbound(OFF_STREET_WIDTH / 2)
    roomy = side.room >= ROOM_TO_TURN
    width = OFF_STREET_WIDTH if roomy else side.start.lane_width

    def turn(start: Pose, end: Pose, radius: float, yields: bool = True) -> Road:
        points = Path.turning(start, end, radius).points()
        return network.lane(points, OFF_STREET_LIMIT, width=width, yields=yields)

    before, after = side.at(span[0]), side.at(span[1])
    lanes = [
        turn(before.right(side.outer_lane), way_in, TURN_RADIUS, yields=False),
        turn(way_out, after.right(side.outer_lane), TURN_RADIUS),
    ]
    side.cuts[-1] += span
    far, across = side.opposite, side.mirrored(span)
    crossable = roomy and side.lanes < 3 and not side.raised_median
    if crossable and _plain(side, span) and _plain(far, across):
        offset = far.start.lane_offset(0)
        lanes.append(turn(far.at(across[0]).right(offset), way_in, 1.4 * TURN_RADIUS))
        lanes.append(turn(way_out, far.at(across[1]).right(offset), 1.4 * TURN_RADIUS))
        far.cuts[0] += across
        if far.start.lane_width < NARROW_LANE:
            far.kept_clear.append(across)
    kerb_in, kerb_out = arm.outbound(arm.kerb_out), arm.inbound(arm.kerb_in)
    network.kerb(Path.turning(before.right(side.kerb), kerb_in, KERB_RADIUS).points())
    network.kerb(Path.turning(kerb_out, after.right(side.kerb), KERB_RADIUS).points())
    side.kerb_gaps.append(span)
    side.kept_clear.append(span)
    side.occupy(span)
    return lanes


def _plain(side: Side, span: Span) -> bool:
    low, high = side.free_stretch(JUNCTION_GAP, inner_lane=True)
    return low <= span[0] and span[1] <= high


def _pave_driveway(network: Network, draws: Draws, arm: Arm, depth: float) -> list[Road]:
    """One lane leads in and ends, and another starts beside it. Cars are parked along some."""
    mouth, end, kerb = arm.mouth, arm.mouth.ahead(depth), arm.kerb_out
    lanes = [
        network.lane([a.beside(offset), b.beside(offset)], OFF_STREET_LIMIT, width=OFF_STREET_WIDTH)
        for a, b, offset in (
            (mouth, end, OFF_STREET_WIDTH / 2),
            (end, mouth, -OFF_STREET_WIDTH / 2),
        )
    ]
    back = end.ahead(4.0)
    outline = []
    for hand in (1, -1):
        half = [mouth.beside(hand * kerb), back.beside(hand * kerb)]
        if draws.chance(0.5):
            bays, wide = mouth.ahead(3.0), hand * (kerb + LONGEST_CAR + 0.4)
            half[1:] = [bays.beside(hand * kerb), bays.beside(wide), back.beside(wide)]
            for k in range(int((depth + 0.6) / 2.8)):
                if draws.chance(0.5):
                    bay = bays.ahead(1.6 + 2.8 * k).right(hand * (kerb + LONGEST_CAR / 2))
                    network.parked.append(draw_car(draws, bay.facing_right()))
        outline += half[::hand]
    network.kerb(outline)
    network.driveway(mouth.rectangle(KERB_RADIUS, depth + 4.0, kerb, kerb))
    return lanes


def line_with_parking(network: Network, draws: Draws, ground: Ground, side: Side) -> None:
    low, high = side.free_stretch(NO_PARKING)
    if side.lanes == 1 and draws.chance(0.55):
        _park_in_gardens(network, draws, ground, side, (low, high))
    if side.shoulder < PARKING_SHOULDER:
        return
    occupancy = draws.pick((0.1, 0.25, 0.5, 0.9))
    tightest = max(tightest_bend(side.start.lane_width / 2 + PARKED_GAP), MIN_PARKING_RADIUS)
    station = low + draws.uniform(3.0, 5.0)
    while station < high - 3.0:
        span = station - 3.0, station + 3.0
        if (
            draws.chance(occupancy)
            and not overlaps(span, side.kept_clear)
            and side.min_radius((station - 8.0, station + 8.0)) >= tightest
        ):
            pose = side.path.at(station).right(side.kerb - draws.uniform(1.3, 1.4))
            network.parked.append(draw_car(draws, pose, 0.02))
        # On the inside of a bend the kerb is shorter than the axis.
        station += draws.uniform(6.2, 7.4) * max(6.0 / side.along(span, side.kerb), 1.0)


def _park_in_gardens(
    network: Network, draws: Draws, ground: Ground, side: Side, span: Span
) -> None:
    """Houses' drives, as Waymo maps them: a polygon behind an unbroken kerb, without lanes."""
    station = span[0] + draws.uniform(3.0, 15.0)
    while station < span[1] - 3.0:
        half, depth = draws.uniform(1.7, 3.0), draws.uniform(7.0, 11.0)
        foot = side.path.at(station).facing_right().ahead(side.kerb)
        plot = Plot(foot.ahead(depth / 2 + 0.6), depth / 2 - 0.6, half)
        here = station - half, station + half
        if not overlaps(here, side.kept_clear) and ground.claim(plot):
            network.driveway(foot.rectangle(0.0, depth, half, half))
            side.kept_clear.append(here)
            if draws.chance(0.4):
                network.parked.append(draw_car(draws, foot.ahead(depth - 3.0), 0.08))
        station += draws.uniform(13.0, 30.0)
