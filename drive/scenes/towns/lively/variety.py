"""What sets one lively town apart from the next, beyond the draws of its streets."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Span
from drive.scenes.towns.plan import LANE_WIDTH

NARROWEST_LANE, WIDEST_LANE = 2.8, 3.8  # metres
LEFT_HAND_SHARE = 0.25


class Variety(NamedTuple):
    """Lengths are in metres. Every town of version 1 has the defaults, so those must stay."""

    lane_widths: Span = (3.2, 3.9)
    ring_lane_width: float = LANE_WIDTH  # of roundabouts, and of the streets that end in one
    widest_lane: float = inf  # slip roads and aisles have more room, but claim no more than this
    shoulders: Span = (0.55, 0.9)  # where a small street without parking meets a junction
    parking: float = 0.7  # share of the small streets
    close_kerbs: float = 0.0  # share of the streets without parking or a bike lane
    shear: float = 0.25  # the most that rows or columns drift sideways, for each metre along
    shortest_block: float = 88.0  # between two small streets
    shortest_street: float = 30.0  # from one junction's end to the next one's
    wander: float = 12.0  # how far a row or a column may leave its straight line
    tight_corners: float = 0.0  # share of the small junctions whose kerbs leave no room to spare
    narrowed: float = 0.0  # share of the main roads that become small streets
    unmarked: float = 0.0  # share of the junctions that lose their lights or signs
    pinched: float = 0.0  # share of the junctions of bare small streets whose corners jut out
    odd_junctions: float = 0.0  # share with an arm that is skewed or out of line
    sharp_bends: float = 0.0  # share of the small streets' bends
    doglegs: float = 0.0  # share of the long small streets
    inner_radius: float = 16.0  # the least of a small street's kerb
    queue_room: float = 0.0  # from a junction to an obstacle in a small street
    linked_lights: float = 0.0  # lights at both ends of a shorter street share one plan
    left_hand: bool = False
    # Version 1 rarely meets an acute corner, or a slip road beside a kerb that steps aside, and it
    # paves those badly.
    mended: bool = False


def draw_cramped_variety(draws: Draws) -> Variety:
    """Small streets without parking, and junctions like those of SUMO's netconvert."""
    return draw_variety(draws)._replace(
        lane_widths=(3.1, 3.5),
        shoulders=(0.02, 0.3),
        parking=0.1,
        narrowed=draws.uniform(),
        unmarked=0.6,
        pinched=0.9,
    )


def draw_variety(draws: Draws) -> Variety:
    """From a roomy suburb to a cramped old town, and from a ruled grid to one that has grown."""
    cramped, grown = draws.uniform(), draws.uniform()
    narrowest = max(3.3 - 0.8 * cramped, NARROWEST_LANE)
    widest = min(4.0 - 0.8 * cramped, WIDEST_LANE)
    return Variety(
        lane_widths=(narrowest, widest),
        ring_lane_width=draws.uniform(max(narrowest, 3.0), widest),
        widest_lane=WIDEST_LANE,
        shoulders=(0.5, 0.7),
        parking=0.7 - 0.45 * cramped,
        close_kerbs=draws.uniform(0.4, 1.0),
        shear=0.38,
        shortest_block=80.0 - 25.0 * cramped,
        shortest_street=18.0,
        wander=(12.0 - 6.0 * cramped) * grown,
        tight_corners=draws.uniform(0.3, 1.0),
        odd_junctions=0.1 + 0.8 * grown,
        sharp_bends=0.5 + 0.4 * cramped,
        doglegs=0.25 * grown * grown,
        inner_radius=4.0,
        queue_room=70.0,
        linked_lights=75.0,
        left_hand=draws.chance(LEFT_HAND_SHARE),
        mended=True,
    )
