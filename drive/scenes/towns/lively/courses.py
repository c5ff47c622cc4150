"""The course of a street between its junctions: its bends, and how close its kerbs come."""

from __future__ import annotations

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Arc, Path, Pose, distance
from drive.scenes.towns.lively.layout import BIKE_WIDTH
from drive.scenes.towns.lively.room import room_in_bend, tightest_bend, tightest_meeting
from drive.scenes.towns.lively.sides import KERB_TAPER, Side
from drive.scenes.towns.lively.variety import Variety
from drive.scenes.towns.plan import NoRoomError, Street

# In metres.
MIN_DOGLEG_LENGTH = 80.0  # of a street that may have one
MAIN_INNER_RADIUS = 16.0  # the least of the kerb of a road with several lanes each way


def trace_street(draws: Draws, variety: Variety, street: Street) -> Side:
    """One side of a street, which knows the other. It is straight beside slip roads."""
    start, end = street.start, street.end
    first, last = (Arc(arm.mouth, max(arm.slip_in, arm.slip_out)) for arm in (start, end))
    leaving, arriving = start.mouth.ahead(first.length), end.mouth.ahead(last.length).reversed()
    tightest = _tightest_radius(variety, street)
    middle = _draw_course(draws, variety, street, leaving, arriving, tightest)
    path = Path([arc for arc in (first, *middle.arcs, Arc(arriving, last.length)) if arc.length])
    pocket = max(start.right_pocket + end.slip_out, end.right_pocket + start.slip_out)
    if (
        middle.length < variety.shortest_street
        or path.length < pocket + 2 * KERB_TAPER
        or path.min_radius < tightest
    ):
        raise NoRoomError
    shoulder = max(start.shoulder, end.shoulder)
    bare = shoulder < BIKE_WIDTH and not (first.length or last.length)
    forks = start.lanes_out == 1 and start.median  # cars swing out as they enter a turn pocket
    if bare and not forks and draws.perhaps(variety.close_kerbs):
        # The kerbs step back again at the junctions, where cars turn.
        needed = room_in_bend(path.min_radius, start.lanes_out) - start.lane_width / 2
        shoulder = min(shoulder, max(needed, draws.uniform(0.05, 0.25)))
    return Side(path, start, end, shoulder)


def _tightest_radius(variety: Variety, street: Street) -> float:
    start, end = street.start, street.end
    inner = variety.inner_radius if start.lanes_out == 1 else MAIN_INNER_RADIUS
    return max(
        inner + max(start.kerb_in, end.kerb_in),
        tightest_bend(start.lane_width / 2 + max(start.shoulder, end.shoulder)),
        tightest_meeting(start.lane_width),
    )


def _draw_course(
    draws: Draws, variety: Variety, street: Street, start: Pose, end: Pose, tightest: float
) -> Path:
    lanes = street.start.lanes_out
    small = lanes == 1 and not street.start.median
    if street.bends:
        radius = max(draws.uniform(35.0, 110.0) + 20.0 * (lanes - 1), tightest + 0.1)
        if small and draws.perhaps(variety.sharp_bends):
            radius = tightest + draws.uniform(0.1, 5.0)
        return Path.between(start, end, street.bends, radius)
    length = distance(start, end)
    if small and street.on_grid and length > MIN_DOGLEG_LENGTH and draws.perhaps(variety.doglegs):
        middle = Pose.towards(start.point, end.point).ahead(length * draws.uniform(0.42, 0.58))
        along, aside = draws.uniform(7.0, 16.0), draws.pick((-1, 1)) * draws.uniform(7.0, 13.0)
        bends = [middle.ahead(hand * along).right(hand * aside).point for hand in (-1, 1)]
        dogleg = Path.between(start, end, bends, tightest + draws.uniform(0.1, 20.0))
        if dogleg.min_radius >= tightest:
            street.strays = True
            return dogleg
    return Path.between(start, end, (), 400.0)
