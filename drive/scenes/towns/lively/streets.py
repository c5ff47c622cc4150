"""Paves the streets of lively towns: lanes, turn pockets, medians, markings and kerbs."""

from __future__ import annotations

from itertools import pairwise
from typing import NamedTuple

from drive.scenes.scene import Road
from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Span
from drive.scenes.towns.lively.layout import BIKE_SHOULDERS, BIKE_WIDTH, PARKING_SHOULDER
from drive.scenes.towns.lively.sides import KERB_TAPER, MIN_STEP, Knot, Side, overlaps
from drive.scenes.towns.lively.turns import LEFT_POCKET, Way, exits
from drive.scenes.towns.network import Code, Network, length_of
from drive.scenes.towns.plan import Arm, Junction, NoRoomError

MIN_POCKET = 26.0  # with its taper
MAX_TAPER = 26.0
SOLID_LENGTH = 15.0  # no lane changes this close before a junction
NOSE_GAP = 4.5  # from a junction to a raised median, for the swing of a bus


class Piece(NamedTuple):
    """A lane from one fork or merge to the next."""

    lane: Road
    span: Span
    offset: float
    detour: float = 0.0  # the length that a pocket's taper adds


def plan_left_pockets(draws: Draws, junction: Junction, arriving: dict[Arm, Side]) -> None:
    """Wherever the median is wide enough. Each end of a street may use half of it."""
    arms = [arm for arm, _, _ in junction.corners()]
    for arm in arms:
        if arm in arriving and 2 * arm.median >= arm.lane_width:
            length = min(draws.uniform(40.0, 65.0), arriving[arm].length / 2 - 2.0)
            clash = arm.lanes_in == 1 and length < arm.slip_in + 5.0
            ways = exits(arm, arms).keys()
            if length >= MIN_POCKET and {Way.LEFT, Way.STRAIGHT} <= ways and not clash:
                arm.left_pocket = length


def pave_street(network: Network, draws: Draws, street: Side, passing: bool) -> None:
    """Pave both sides. With `passing`, the centre line must let cars get round an obstacle."""
    _paint_across(network, draws, street)
    _pave_middle(network, draws, street, passing)
    for side in (street, street.opposite):
        _pave_lanes(network, side)
        _pave_kerb(network, side)


def _pocket_knots(side: Side, pocket: float, offset: float, shift: float, end: float) -> list[Knot]:
    """Where something at `offset` moves aside by `shift` for a pocket of that length."""
    fork = side.length - pocket
    taper = min(0.55 * pocket, MAX_TAPER)
    return [(fork, offset), (fork + taper, offset + shift), (end, offset + shift)]


def _pave_lanes(network: Network, side: Side) -> None:
    arm, length, width = side.end, side.length, side.end.lane_width
    side.cuts[0].append(length - arm.left_pocket)
    side.cuts[-1] += [side.start.slip_out, length - arm.slip_in, length - arm.right_pocket]
    lanes = []
    for number, cuts in enumerate(side.cuts):
        offset = arm.lane_offset(number)
        lanes.append(
            [
                Piece(
                    network.lane(side.parallel(span, offset), arm.speed_limit, width=width),
                    span,
                    offset,
                )
                for span in pairwise(sorted({0.0, *cuts, length}))
            ]
        )
    solid = length - SOLID_LENGTH
    for left, right in pairwise(lanes):
        _mark(network, side, left, right, (0.0, solid), may_cross=True)
        _mark(network, side, left, right, (solid, length), may_cross=False)
    for pocket, number, through in (
        (arm.left_pocket, LEFT_POCKET, lanes[0]),
        (arm.right_pocket, side.lanes, lanes[-1]),
    ):
        if pocket:
            offset = arm.lane_offset(number)
            knots = _pocket_knots(
                side, pocket, through[0].offset, offset - through[0].offset, length
            )
            lane = network.lane(side.trace(knots), arm.speed_limit, width=width)
            span = knots[0][0], length
            own = [Piece(lane, span, offset, length_of(lane) - side.along(span, offset))]
            left, right = (own, through) if number == LEFT_POCKET else (through, own)
            _mark(network, side, left, right, (knots[1][0], length), may_cross=False)
    side.outer_lanes = {piece.span: piece.lane for piece in lanes[-1]}


def _mark(
    network: Network, side: Side, left: list[Piece], right: list[Piece], span: Span, may_cross: bool
) -> None:
    """Paint the line between two lanes over a stretch, and make their pieces neighbours."""
    line = side.parallel(span, (left[0].offset + right[0].offset) / 2)
    network.line(line, Code.BROKEN_WHITE if may_cross else Code.SOLID_WHITE)

    def along(piece: Piece, low: float, high: float) -> Span:
        start = side.along((piece.span[0], low), piece.offset) + piece.detour
        return start, start + side.along((low, high), piece.offset)

    for a in left:
        for b in right:
            low, high = max(span[0], a.span[0], b.span[0]), min(span[1], a.span[1], b.span[1])
            if high > low + MIN_STEP:
                network.beside(a.lane, b.lane, along(a, low, high), along(b, low, high), may_cross)


def _pave_kerb(network: Network, side: Side) -> None:
    start, end, kerb = side.start, side.end, side.kerb
    first: list[Knot] = [(start.slip_out, start.kerb_out)]
    last: list[Knot] = [(side.length - end.slip_in, end.kerb_in)]
    if start.shoulder != side.shoulder:
        first.append((KERB_TAPER, kerb))
    if end.right_pocket:
        last = _pocket_knots(side, end.right_pocket, kerb, end.kerb_in - kerb, side.length)
    elif end.shoulder != side.shoulder:
        if end.slip_in:  # it begins where the kerb would step aside
            raise NoRoomError
        last.insert(0, (side.length - KERB_TAPER, kerb))
    knots = first
    for gap_start, gap_end in sorted(side.kerb_gaps):
        network.kerb(side.trace([*knots, (gap_start, kerb)]))
        knots = [(gap_end, kerb)]
    network.kerb(side.trace(knots + last))
    _mark_shoulder(network, side, (first[-1][0], last[0][0]))


def _mark_shoulder(network: Network, side: Side, span: Span) -> None:
    inside = side.kerb - side.shoulder
    bikes = side.shoulder in BIKE_SHOULDERS
    parking = side.shoulder >= PARKING_SHOULDER
    if bikes or (parking and (side.lanes > 1 or side.start.median)):
        network.line(side.parallel(span, inside), Code.SOLID_WHITE)
    if bikes:
        points = side.parallel(span, inside + BIKE_WIDTH / 2)
        network.bike_lane(points, side.end.speed_limit, BIKE_WIDTH)
    if bikes and parking:
        network.line(side.parallel(span, inside + BIKE_WIDTH), Code.SOLID_WHITE)


def _pave_middle(network: Network, draws: Draws, street: Side, passing: bool) -> None:
    """The median, or the centre line. Many small streets have neither."""
    if not street.start.median:
        axis = street.parallel((0.0, street.length), 0.0)
        if street.lanes > 1 or (not passing and draws.chance(0.3)):
            network.line(axis, Code.DOUBLE_YELLOW)
        elif draws.chance(0.5):
            network.line(axis, Code.BROKEN_YELLOW)
        return
    faces = []
    gap = NOSE_GAP if street.raised_median else 0.0
    for side in (street, street.opposite):
        arm, face, end = side.end, side.median_face, side.length - gap
        knots = [(end, face)]
        if arm.left_pocket:
            knots = _pocket_knots(side, arm.left_pocket, face, -arm.lane_width, end)
        faces.append(side.trace([(gap, face), *knots]))
    if street.raised_median:
        network.kerb([*faces[0], *faces[1], faces[0][0]][::-1], Code.MEDIAN)
    else:
        for points in faces:
            network.line(points, Code.SOLID_YELLOW)


def _paint_across(network: Network, draws: Draws, street: Side) -> None:
    """A crosswalk or a speed bump in the middle of the block."""
    if street.raised_median or street.lanes > 2 or not draws.chance(0.4):
        return
    station = street.length * draws.uniform(0.3, 0.7)
    span = station - 2.0, station + 2.0
    for side, here in ((street, span), (street.opposite, street.mirrored(span))):
        free = side.free_stretch(20.0)
        if here[0] < free[0] or here[1] > free[1] or overlaps(here, side.busy, 6.0):
            return
    pose, kerb = street.at(station), street.kerb
    if street.lanes == 1 and not street.start.median and draws.chance(0.35):
        network.speed_bump(pose.rectangle(1.8, 1.8, kerb, kerb))
    else:
        network.crosswalk(pose.rectangle(1.7, 1.7, kerb, kerb))
    street.kept_clear.append(span)
    street.opposite.kept_clear.append(street.mirrored(span))
