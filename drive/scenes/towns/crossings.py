"""Paves T and four-way junctions: kerbs, turning lanes, crosswalks, lights and stop signs."""

from __future__ import annotations

from itertools import combinations
from math import pi

from drive.scenes.scene import Road
from drive.scenes.signal_cycles import junction_signals
from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import TURNING, Path, sin_cos
from drive.scenes.towns.network import Network
from drive.scenes.towns.plan import Arm, Control, Junction

MIN_SETBACK = 9.0
CROSSWALK_WIDTH = 3.0
STOP_LINE_GAP = 1.0  # from the stop line to the crosswalk, or to where the kerb starts to turn
CROSSWALK_CHANCE = {Control.SIGNALS: 1.0, Control.STOP_SIGNS: 0.4, Control.UNMARKED: 0.15}


def pave_crossing(network: Network, draws: Draws, junction: Junction) -> None:
    kerb_radius = draws.uniform(6.0, 8.5)
    crosswalks = draws.chance(CROSSWALK_CHANCE[junction.control])
    corners = junction.corners()
    _set_back(corners, kerb_radius, STOP_LINE_GAP + (CROSSWALK_WIDTH if crosswalks else 0.0))
    for arm, following, _ in corners:
        start = arm.inbound(arm.kerb_offset(arm.lanes_in))
        end = following.outbound(following.kerb_offset(following.lanes_out))
        network.kerb(Path.turning(start, end, kerb_radius).points())
        if crosswalks and not arm.median:
            _paint_crosswalk(network, arm)
    arms = [arm for arm, _, _ in corners]
    approaches = [
        _pave_approach(network, arm, [*arms[k + 1 :], *arms[:k]], kerb_radius)
        for k, arm in enumerate(arms)
    ]
    if junction.control is Control.SIGNALS:
        network.signals += junction_signals(approaches, offset=draws.below(1200))
    elif junction.control is Control.STOP_SIGNS:
        _place_stop_signs(network, arms)


def _set_back(corners: list[tuple[Arm, Arm, float]], kerb_radius: float, margin: float) -> None:
    """Put each arm's mouth `margin` beyond the rounded kerbs on both its sides."""
    for arm, _, _ in corners:
        arm.setback = MIN_SETBACK + margin
    for arm, following, angle in corners:
        if angle < pi - TURNING:
            sin, cos = sin_cos(angle)
            # The kerb's centre of curvature lies this far from each of the two axes.
            near = arm.kerb_offset(arm.lanes_in) + kerb_radius
            far = following.kerb_offset(following.lanes_out) + kerb_radius
            arm.setback = max(arm.setback, (far + near * cos) / sin + margin)
            following.setback = max(following.setback, (near + far * cos) / sin + margin)


def _pave_approach(network: Network, arm: Arm, others: list[Arm], kerb_radius: float) -> list[Road]:
    """The lanes from one arm to the `others`, which are ordered from right to left."""
    exits = [other for other in others if other.lanes_out] if arm.lanes_in else []
    lanes = []
    for target in exits:
        turn = arm.axis.reversed().turn_to(target.axis)
        for lane_in, lane_out in _lane_pairs(arm, target, turn, leftmost=target is exits[-1]):
            offset_in, offset_out = arm.lane_offset(lane_in), target.lane_offset(lane_out)
            # A wider turn than this would cut the corner's kerb.
            if turn < 0:
                room_in = arm.kerb_offset(arm.lanes_in) - offset_in
                room_out = target.kerb_offset(target.lanes_out) - offset_out
            else:
                room_in = arm.kerb_offset(arm.lanes_out) + offset_in
                room_out = target.kerb_offset(target.lanes_in) + offset_out
            radius = kerb_radius + max(room_in, room_out)
            path = Path.turning(arm.inbound(offset_in), target.outbound(offset_out), radius)
            lanes.append(network.lane(path.points(), min(arm.speed_limit, target.speed_limit)))
    return lanes


def _lane_pairs(arm: Arm, target: Arm, turn: float, leftmost: bool) -> list[tuple[int, int]]:
    """Which lane leads to which. The pairs of one approach never cross or merge.

    Nobody changes lanes along a street, so a turn may end in any lane of its target.
    """
    if abs(turn) < TURNING and arm.lanes_in == target.lanes_out:
        return [(lane, lane) for lane in range(arm.lanes_in)]
    source = 0 if leftmost else arm.lanes_in - 1
    return [(source, lane) for lane in range(target.lanes_out)]


def _paint_crosswalk(network: Network, arm: Arm) -> None:
    outer = arm.mouth.ahead(-STOP_LINE_GAP)
    inner = outer.ahead(-CROSSWALK_WIDTH)
    left, right = -arm.kerb_offset(arm.lanes_in), arm.kerb_offset(arm.lanes_out)
    network.crosswalk(
        [inner.beside(left), inner.beside(right), outer.beside(right), outer.beside(left)]
    )


def _place_stop_signs(network: Network, arms: list[Arm]) -> None:
    """Stop all but the major road: the widest of those that run straight through."""

    def rank(pair: tuple[Arm, Arm]) -> tuple[bool, int, float]:
        bend = abs(pair[0].axis.reversed().turn_to(pair[1].axis))
        return bend < TURNING, sum(arm.lanes_in + arm.lanes_out for arm in pair), -bend

    major = max(combinations(arms, 2), key=rank)
    for arm in arms:
        if arm.lanes_in and arm not in major:
            line = arm.inbound(0.0)
            ends = [line.beside(arm.lane_offset(lane)) for lane in range(arm.lanes_in)]
            network.stop_sign(line.beside(arm.kerb_offset(arm.lanes_in) + 0.5), ends)
