"""Draws the kinds of street in a lively town, and how each junction is controlled."""

from __future__ import annotations

from itertools import accumulate, pairwise

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.grid import Line
from drive.scenes.towns.plan import LANE_WIDTH, SHOULDER, Control, Junction, Plan
from drive.scenes.towns.roundabouts import suits_roundabout

MPH = 0.44704  # m/s
PARKING_SHOULDER = 2.5
MARKED_SHOULDER = 1.6
MEDIAN_GAP = 0.5  # from a lane's side to the kerb of a raised median
MEDIAN_NOSE = 1.0  # what a turn pocket leaves of a raised median's width
SMALL_STREET_CONTROLS = (
    *[Control.ALL_WAY_STOP] * 3,
    *[Control.STOP_SIGNS] * 4,
    *[Control.UNMARKED] * 2,
    Control.SIGNALS,
)


def draw_lines(draws: Draws, blocks: int, extent: float, blocks_along: int) -> list[Line]:
    """The rows or the columns of the grid. Blocks beside wide roads are longer."""
    lines = [_draw_line(draws) for _ in range(blocks + 1)]
    gaps = [draws.uniform(88.0, 160.0) + 12.0 * (a.lanes + b.lanes - 2) for a, b in pairwise(lines)]
    ends = [0.0, *accumulate(gaps)]
    extent = max(extent, ends[-1]) if blocks > 3 else ends[-1]  # a highway needs all of it
    shear = draws.within(0.25) if draws.chance(0.4) else 0.0
    for line, end in zip(lines, ends, strict=True):
        middle, slant = (end / ends[-1] - 0.5) * extent, draws.within(24.0)
        slant += shear * 100.0 * blocks_along
        for k in range(blocks_along + 1):
            sway = draws.within(12.0) if line.winding else 0.0
            line.positions.append(middle + sway + slant * (k / blocks_along - 0.5))
    return lines


def _draw_line(draws: Draws) -> Line:
    lanes = draws.pick((1, 1, 1, 1, 1, 1, 2, 2, 2, 3))
    width = draws.uniform(3.2, 3.9)
    painted, raised = width / 2, (width + MEDIAN_NOSE) / 2 + MEDIAN_GAP
    narrow = draws.uniform(0.55, 0.9)
    if lanes == 1:
        median = painted if draws.chance(0.12) else 0.0
        limit = draws.pick((30, 35) if median else (20, 25, 25, 25, 30))
        shoulder = PARKING_SHOULDER + draws.uniform(0.0, 0.3) if draws.chance(0.7) else narrow
    else:
        median = draws.pick((0.0, painted, painted, 1.1, raised, raised, raised + 1.0)[lanes - 2 :])
        limit = draws.pick((30, 35, 35, 40, 45) if lanes == 2 else (35, 40, 45, 45))
        shoulder = draws.pick((narrow, narrow, MARKED_SHOULDER, PARKING_SHOULDER))
    return Line(lanes, limit * MPH, draws.chance(0.35), [], median, width, shoulder)


def assign_controls(plan: Plan, draws: Draws) -> None:
    for junction in plan.junctions:
        if junction.control is Control.UNMARKED:
            junction.control = _draw_control(draws, junction)
    # Roundabouts are paved for lanes and shoulders of the usual width.
    circling = {a for j in plan.junctions if j.control is Control.ROUNDABOUT for a in j.arms}
    for street in plan.streets:
        for arm, other in ((street.start, street.end), (street.end, street.start)):
            if arm in circling or other in circling:
                arm.lane_width = LANE_WIDTH
                arm.shoulder = SHOULDER if arm in circling else arm.shoulder


def _draw_control(draws: Draws, junction: Junction) -> Control:
    arms = junction.arms
    wide = len([arm for arm in arms if arm.lanes_in > 1])
    if wide > 2 or (wide and draws.chance(0.65 if len(arms) > 3 else 0.3)):
        return Control.SIGNALS
    if wide:
        return Control.STOP_SIGNS
    if not any(arm.median for arm in arms) and suits_roundabout(junction) and draws.chance(0.12):
        return Control.ROUNDABOUT
    return draws.pick(SMALL_STREET_CONTROLS)
