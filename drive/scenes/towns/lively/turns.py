"""Which lane leads to which through a junction."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import NamedTuple

from drive.scenes.towns.geometry import TURNING
from drive.scenes.towns.plan import Arm

LEFT_POCKET = -1  # as a lane's number; the right pocket's follows the outer lane's


class Way(IntEnum):  # which is quicker to hash than an Enum
    RIGHT = auto()
    STRAIGHT = auto()
    LEFT = auto()


class Move(NamedTuple):
    way: Way
    lane_in: int
    target: Arm
    lane_out: int
    merges: bool = False  # its lane ends here, and it joins the one beside it


def exits(arm: Arm, arms: list[Arm]) -> dict[Way, Arm]:
    """Where one can go from `arm`. The junction's `arms` are in counter-clockwise order."""
    if not arm.lanes_in:
        return {}
    k = arms.index(arm)
    others = [*arms[k + 1 :], *arms[:k]]
    ways = [Way.RIGHT, Way.STRAIGHT, Way.LEFT]
    if len(others) == 2:
        first, second = (abs(arm.axis.reversed().turn_to(other.axis)) for other in others)
        if min(first, second) >= TURNING:
            ways.remove(Way.STRAIGHT)
        else:
            ways.remove(Way.RIGHT if first < second else Way.LEFT)
    return {way: other for way, other in zip(ways, others, strict=True) if other.lanes_out}


def moves(arm: Arm, all_exits: dict[Arm, dict[Way, Arm]]) -> list[Move]:
    """The connectors from one arm, of which no two cross. It takes the `exits` of every arm."""
    targets = dict(all_exits[arm])
    ahead = [ways.get(Way.STRAIGHT) for ways in all_exits.values()]
    if arm.slip_in:
        del targets[Way.RIGHT]
    found = []
    for way, sources in _share_lanes(arm, targets).items():
        target = targets[way]
        lanes = list(range(target.lanes_out))
        # A turn need not feed the far lanes if those who go straight on do so.
        if way is not Way.STRAIGHT and target in ahead:
            near = max(len(sources), 1 if way is Way.LEFT else 2)
            lanes = lanes[:near] if way is Way.LEFT else lanes[-near:]
        if way is Way.RIGHT:
            sources, lanes = sources[::-1], lanes[::-1]
        for k in range(max(len(sources), len(lanes))):
            source, lane = sources[min(k, len(sources) - 1)], lanes[min(k, len(lanes) - 1)]
            found.append(Move(way, source, target, lane, merges=k >= len(lanes)))
    return found


def _share_lanes(arm: Arm, targets: dict[Way, Arm]) -> dict[Way, list[int]]:
    """The lanes from which each way is taken. Every lane gets at least one way."""
    lanes = list(range(arm.lanes_in))
    if len(targets) == 1:
        return dict.fromkeys(targets, lanes)
    own: dict[Way, list[int]] = {
        Way.RIGHT: [arm.lanes_in] if arm.right_pocket else [],
        Way.LEFT: [LEFT_POCKET] if arm.left_pocket else [],
    }
    # Lanes that have no counterpart straight ahead must turn, where the turn has room for them.
    ahead = targets[Way.STRAIGHT].lanes_out if Way.STRAIGHT in targets else 0
    for way in (Way.LEFT, Way.RIGHT) * len(lanes):
        if len(lanes) > ahead and way in targets and len(own[way]) < targets[way].lanes_out:
            own[way].append(lanes.pop(-1 if way is Way.RIGHT else 0))
    if not ahead:
        own[Way.LEFT] += lanes
    shares = {
        Way.RIGHT: sorted(own[Way.RIGHT]) or [arm.lanes_in - 1],
        Way.STRAIGHT: lanes,
        Way.LEFT: own[Way.LEFT] or [0],
    }
    return {way: shares[way] for way in targets}
