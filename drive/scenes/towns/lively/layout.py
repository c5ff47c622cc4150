"""Draws the plan of a lively town: its kinds of street, its outskirts and its controls."""

from __future__ import annotations

from functools import partial
from itertools import accumulate, pairwise

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Pose, distance
from drive.scenes.towns.grid import MIN_CROSSING_ANGLE, Grid, Line, Node
from drive.scenes.towns.highway import Highway
from drive.scenes.towns.layout import Layout, add_close
from drive.scenes.towns.lively.odd_junctions import upset_junctions
from drive.scenes.towns.lively.room import BUS_TURNING_ROOM
from drive.scenes.towns.lively.variety import Variety
from drive.scenes.towns.plan import SHOULDER, Arm, Control, Junction, Plan
from drive.scenes.towns.roundabouts import suits_roundabout

MPH = 0.44704  # m/s
PARKING_SHOULDER = 2.5
BIKE_WIDTH = 1.7
# A shoulder of one of these widths holds a bike lane, the second with parking beyond it.
BIKE_SHOULDERS = BIKE_WIDTH + 0.2, BIKE_WIDTH + PARKING_SHOULDER
MEDIAN_GAP = 0.7  # from a lane's side to the kerb of a raised median
MEDIAN_NOSE = 1.0  # what a turn pocket leaves of a raised median's width
OFF_STREET_LIMIT = 15 * MPH
OFF_STREET_WIDTH = 3.9  # so that cars which turn in and out pass each other
NARROWEST_MAIN_LANE = 3.0  # on roads of several lanes each way, which buses use
SHORTEST_MAIN_BLOCK = 88.0  # beside such a road
BLOCK_SPREAD = 72.0  # by how much the longest block exceeds the shortest
STUB_LENGTH = 110.0  # at most
STUB_SPACING = 70.0  # between their far ends
SMALL_STREET_CONTROLS = (
    *[Control.ALL_WAY_STOP] * 3,
    *[Control.STOP_SIGNS] * 4,
    *[Control.UNMARKED] * 2,
    Control.SIGNALS,
)


def draw_plan(
    draws: Draws, variety: Variety, size: int, with_highway: bool
) -> tuple[Plan, Highway | None, list[Arm]]:
    """The plan, its highway, and the arms of junctions that lead straight into a car park."""
    lines = partial(_draw_lines, variety)
    grid = Grid(draws, size, with_highway, lines, bend=draws.pick((0.0, 0.0, 0.4, 1.0)))
    layout = Layout(draws, grid, with_highway)
    stubs = _draw_stubs(draws, layout)
    for node, _ in stubs:
        layout.junctions.setdefault(node, Junction())
    plan, highway = layout.draw_plan(draws)
    gates = []
    for node, axis in stubs:
        junction = layout.junctions[node]
        if draws.chance(0.6 if any(arm.lanes_in > 1 for arm in junction.arms) else 0.15):
            gates.append(gate(axis))
            junction.arms.append(gates[-1])
        else:
            add_close(plan, junction, axis, draws.uniform(80.0, STUB_LENGTH))
            close = plan.streets[-1]
            close.start.shoulder = draws.pick((SHOULDER, PARKING_SHOULDER))
    if highway:
        highway.speed_limit = draws.pick((50, 55, 65)) * MPH
        lanes = draws.pick((2, 2, 3))
        for arm in (highway.start, highway.end):
            arm.lanes_in = arm.lanes_out = lanes
    _assign_controls(plan, draws, gates, variety)
    upset_junctions(plan, draws, variety.odd_junctions)
    return plan, highway, gates


def gate(axis: Pose) -> Arm:
    """The way into a car park or a driveway, as an arm of the junction that it makes."""
    return Arm(axis, 1, 1, OFF_STREET_LIMIT, lane_width=OFF_STREET_WIDTH)


def _draw_stubs(draws: Draws, layout: Layout) -> list[tuple[Node, Pose]]:
    """Where streets run on past the rim, which makes junctions of bends and crossroads of Ts."""
    grid = layout.grid
    stubs: list[tuple[Node, Pose]] = []
    for node, neighbours in grid.neighbours.items():
        lanes = [grid.line(node, each).lanes for each in neighbours]
        if (layout.anchors and node[1] == grid.rows) or (
            len(lanes) == 2 and sorted(lanes) == [1, 3]
        ):
            continue
        for before in draws.shuffled(neighbours):
            beyond = 2 * node[0] - before[0], 2 * node[1] - before[1]
            axis = grid.axis(node, before).reversed()
            if (
                beyond not in grid.points
                and draws.chance(0.3)
                and all(
                    abs(axis.turn_to(grid.axis(node, n))) > MIN_CROSSING_ANGLE for n in neighbours
                )
                and all(
                    distance(axis.ahead(STUB_LENGTH), other.ahead(STUB_LENGTH)) > STUB_SPACING
                    for _, other in stubs
                )
            ):
                stubs.append((node, axis))
                break
    return stubs


def _draw_lines(
    variety: Variety, draws: Draws, blocks: int, extent: float, blocks_along: int
) -> list[Line]:
    """The rows or the columns of the grid. Blocks beside wide roads are longer."""
    lines = [_draw_line(variety, draws, on_rim=k in (0, blocks)) for k in range(blocks + 1)]
    gaps = []
    for a, b in pairwise(lines):
        further_lanes = a.lanes + b.lanes - 2
        shortest = SHORTEST_MAIN_BLOCK if further_lanes else variety.shortest_block
        gaps.append(draws.uniform(shortest, shortest + BLOCK_SPREAD) + 12.0 * further_lanes)
    ends = [0.0, *accumulate(gaps)]
    extent = max(extent, ends[-1]) if blocks > 3 else ends[-1]  # a highway needs all of it
    shear = draws.within(variety.shear) if draws.chance(0.4) else 0.0
    for line, end in zip(lines, ends, strict=True):
        middle, slant = (end / ends[-1] - 0.5) * extent, draws.within(2 * variety.wander)
        slant += shear * 100.0 * blocks_along
        for k in range(blocks_along + 1):
            sway = draws.within(variety.wander) if line.winding else 0.0
            line.positions.append(middle + sway + slant * (k / blocks_along - 0.5))
    return lines


def _draw_line(variety: Variety, draws: Draws, on_rim: bool) -> Line:
    lanes = draws.pick((1, 1, 1, 1, 1, 1, 2, 2, 2, 3) if on_rim else (1, 1, 1, 2, 2, 3))
    lanes = 1 if draws.perhaps(variety.narrowed) else lanes
    narrowest, widest = variety.lane_widths
    width = draws.uniform(narrowest if lanes == 1 else max(narrowest, NARROWEST_MAIN_LANE), widest)
    painted, raised = width / 2, (width + MEDIAN_NOSE) / 2 + MEDIAN_GAP
    narrow = draws.uniform(*variety.shoulders) if lanes == 1 else draws.uniform(0.9, 1.2)
    if lanes > 1:
        narrow = max(narrow, BUS_TURNING_ROOM - width / 2)
    if lanes == 1:
        median = painted if draws.chance(0.12) else 0.0
        limit = draws.pick((30, 35) if median else (20, 25, 25, 25, 30))
        parking = draws.chance(variety.parking)
        shoulder = PARKING_SHOULDER + draws.uniform(0.0, 0.3) if parking else narrow
        if draws.chance(0.6 if median else 0.15):
            shoulder = draws.pick(BIKE_SHOULDERS)
    else:
        median = draws.pick((0.0, painted, painted, 1.3, raised, raised, raised + 1.0)[lanes - 2 :])
        limit = draws.pick((30, 35, 35, 40, 45) if lanes == 2 else (35, 40, 45, 45))
        shoulder = draws.pick(
            (narrow, narrow, PARKING_SHOULDER, *BIKE_SHOULDERS, BIKE_SHOULDERS[0])
        )
    return Line(lanes, limit * MPH, draws.chance(0.25), [], median, width, shoulder)


def _assign_controls(plan: Plan, draws: Draws, gates: list[Arm], variety: Variety) -> None:
    for junction in plan.junctions:
        if junction.control is Control.UNMARKED and not draws.perhaps(variety.unmarked):
            junction.control = _draw_control(draws, junction, gates)
    # Roundabouts are paved for lanes of one width, and the usual shoulders.
    circling = {a for j in plan.junctions if j.control is Control.ROUNDABOUT for a in j.arms}
    for street in plan.streets:
        for arm, other in ((street.start, street.end), (street.end, street.start)):
            if arm in circling or other in circling:
                arm.lane_width = variety.ring_lane_width
                if arm in circling or (variety.mended and arm.shoulder < SHOULDER):
                    arm.shoulder = SHOULDER


def _draw_control(draws: Draws, junction: Junction, gates: list[Arm]) -> Control:
    arms = junction.arms
    wide = len([arm for arm in arms if arm.lanes_in > 1])
    if wide > 2 or (wide and draws.chance(0.65 if len(arms) > 3 else 0.3)):
        return Control.SIGNALS
    if wide:
        return Control.STOP_SIGNS
    narrow = not any(arm.median or arm in gates for arm in arms)
    if narrow and suits_roundabout(junction) and draws.chance(0.1):
        return Control.ROUNDABOUT
    return draws.pick(SMALL_STREET_CONTROLS)
