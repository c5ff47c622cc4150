"""The room that vehicles need beside a lane's centre line, which grows in a bend.

Whatever a narrow lane or a close kerb rules out follows from these. Lengths are in metres.
"""

from __future__ import annotations

from math import inf

CAR_ROOM = 1.35  # half of the widest car, and a margin
CAR_SWING = 7.5  # its front swings out by this much, over the radius of a bend
KERB_MARGIN = 0.1  # more of it, for the whole length of a street
BUS_ROOM = 1.6
BUS_SWING = 24.0
# Two cars need this much between their lanes' centres, and this over the radius, to meet without
# one of them waiting for the other.
MEETING_ROOM, MEETING_SWING = 2.45, 13.0
BUS_TURNING_ROOM = 2.5  # beside a lane that buses turn into


def room_in_bend(radius: float, lanes: int) -> float:
    """To the kerb of a street with so many lanes each way. Buses use those with several."""
    if lanes > 1:
        return BUS_ROOM + BUS_SWING / radius
    return CAR_ROOM + KERB_MARGIN + CAR_SWING / radius


def tightest_bend(room: float) -> float:
    """The least radius at which a car keeps within so much room."""
    return CAR_SWING / (room - CAR_ROOM) if room > CAR_ROOM else inf


def tightest_meeting(lane_width: float) -> float:
    """The least radius at which two cars pass each other."""
    return MEETING_SWING / (lane_width - MEETING_ROOM)
