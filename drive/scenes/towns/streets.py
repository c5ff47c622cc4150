"""Paves the streets between junctions: lanes, markings, kerbs and parking strips."""

from __future__ import annotations

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Path
from drive.scenes.towns.network import Code, Network, Parked
from drive.scenes.towns.plan import LANE_WIDTH, MIN_PLAIN_LANE, SHOULDER, Arm, NoRoomError, Street

MIN_RADIUS = 22.0  # of a street's axis
STRIP_WIDTH = 2.4
STRIP_TAPER = 4.0
STRIP_MARGIN = 10.0  # no parking this close to a junction


def pave_street(network: Network, draws: Draws, street: Street) -> None:
    # Streets with bends get tighter curves, so that they have straights between them.
    radius = draws.uniform(35.0, 110.0) if street.bends else 400.0
    path = Path.between(street.start.mouth, street.end.mouth.reversed(), street.bends, radius)
    arm = street.start
    if path.min_radius < MIN_RADIUS or path.length < MIN_PLAIN_LANE:
        raise NoRoomError
    straight_and_narrow = arm.lanes_out == 1 and path.min_radius > 100.0
    network.line(path.points(), Code.BROKEN_YELLOW if straight_and_narrow else Code.DOUBLE_YELLOW)
    for side in (path, path.reversed()):
        pave_lanes(network, side, arm, arm.speed_limit)
        kerb = arm.kerb_offset(arm.lanes_out)
        if side.length > 50.0 and draws.chance(0.3 if arm.lanes_out == 1 else 0.1):
            _pave_parking(network, draws, side, kerb)
        else:
            network.kerb(side.points(kerb))


def pave_lanes(
    network: Network, path: Path, arm: Arm, speed_limit: float, code: Code = Code.SURFACE_STREET
) -> None:
    """The lanes that leave by `arm`, along the right of `path`, and the lines between them."""
    lanes = []
    for lane in range(arm.lanes_out):
        offset = arm.lane_offset(lane)
        lanes.append(network.lane(path.points(offset), speed_limit, code))
        if lane:
            network.line(path.points(offset - LANE_WIDTH / 2), Code.BROKEN_WHITE)
    network.abreast(lanes)


def _pave_parking(network: Network, draws: Draws, side: Path, kerb: float) -> None:
    """A kerb that steps back for a strip of parked cars."""
    room = side.length - 2 * (STRIP_MARGIN + STRIP_TAPER)
    length = min(room, draws.uniform(25.0, 70.0))
    start = STRIP_MARGIN + STRIP_TAPER + draws.uniform(0.0, room - length)
    strip = side.cut(start, start + length)
    before = side.cut(0.0, start - STRIP_TAPER)
    after = side.cut(start + length + STRIP_TAPER, side.length)
    network.kerb(before.points(kerb) + strip.points(kerb + STRIP_WIDTH) + after.points(kerb))
    network.line(strip.points(kerb - SHOULDER), Code.SOLID_WHITE)
    middle = strip.parallel(kerb + STRIP_WIDTH / 2 - 0.25)
    occupancy = draws.uniform(0.35, 0.85)
    station = 0.5
    while True:
        bulk = draws.uniform()  # from a city car to a van
        car_length = 3.7 + 1.9 * bulk
        if station + car_length > middle.length - 0.5:
            return
        if draws.chance(occupancy):
            pose = middle.at(station + car_length / 2).right(draws.within(0.08))
            width, height = 1.65 + 0.45 * bulk, 1.4 + draws.uniform(0.1, 0.9) * bulk
            network.parked.append(
                Parked(pose.turned(draws.within(0.02)), car_length, width, height)
            )
        station += car_length + draws.uniform(0.9, 2.0)
