"""Draws the plan of a town: its junctions, their controls, and the streets between them."""

from __future__ import annotations

from itertools import pairwise

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import distance
from drive.scenes.towns.grid import DrawLines, Grid, Node
from drive.scenes.towns.highway import Highway, plan_highway
from drive.scenes.towns.plan import Control, Junction, NoRoomError, Plan, Street
from drive.scenes.towns.roundabouts import suits_roundabout

BLOCK = 132.0  # metres, on average
CLOSE_SPEED_LIMIT = 11.0
CLOSE_LENGTH = 78.0  # from a junction to the centre of a cul-de-sac's turning circle
CLOSE_CLEARANCE = 40.0  # from there to the street that it stops short of


def draw_plan(
    draws: Draws, size: int, with_highway: bool, draw_lines: DrawLines
) -> tuple[Plan, Highway | None]:
    """The junctions are left unmarked, but for the turning circles."""
    grid = _draw_grid(draws, size, with_highway, draw_lines)
    top = [(column, grid.rows) for column in range(grid.columns + 1)]
    # The highway ends at the top corners, and has an interchange at every fourth column.
    anchors = [top[0], *top[2:-2:4], top[-1]] if with_highway else []
    opened = grid.thin_out(draws, keep=anchors)
    junctions = {
        node: Junction()
        for node, neighbours in grid.neighbours.items()
        if len(neighbours) > 2 or node in anchors
    }
    if len(junctions) < 2:
        raise NoRoomError
    plan = Plan(list(junctions.values()), _trace_streets(grid, junctions))
    for a, b in opened:
        if a in junctions and draws.chance(0.5):
            _add_close(plan, grid, junctions[a], a, b)
    highway = None
    if with_highway:
        skyline = [grid.points[node] for node in top]
        highway = plan_highway(plan, draws, [junctions[node] for node in anchors], skyline)
    return plan, highway


def _draw_grid(draws: Draws, size: int, with_highway: bool, lines: DrawLines) -> Grid:
    extent = size * BLOCK
    if with_highway:  # it takes the place of a row, and needs two columns each side of its ramps
        return Grid(draws, lines, max(size, 4), size - 1, max(extent, 450.0), extent - BLOCK)
    if size == 1:  # on a plain loop no car could turn round, so a street cuts the block in two
        return Grid(draws, lines, 2, 1, 1.5 * extent, extent)
    return Grid(draws, lines, size, size, extent, extent)


def _trace_streets(grid: Grid, junctions: dict[Node, Junction]) -> list[Street]:
    """Follow the links from junction to junction. The nodes on the way become bends."""
    streets = []
    traced = set()
    for node, junction in junctions.items():
        for neighbour in grid.neighbours[node]:
            if (node, neighbour) in traced:
                continue
            route = [node, neighbour]
            while route[-1] not in junctions:
                route += [n for n in grid.neighbours[route[-1]] if n != route[-2]]
            traced.add((route[-1], route[-2]))
            line = min((grid.line(a, b) for a, b in pairwise(route)), key=lambda line: line.lanes)
            start, end = (
                line.arm(grid.axis(a, b)) for a, b in ((node, neighbour), (route[-1], route[-2]))
            )
            junction.arms.append(start)
            junctions[route[-1]].arms.append(end)
            streets.append(Street(start, end, [grid.points[n] for n in route[1:-1]]))
    return streets


def _add_close(plan: Plan, grid: Grid, junction: Junction, node: Node, towards: Node) -> None:
    """Where a link was left out, add a cul-de-sac that ends in a turning circle, if it fits."""
    if distance(grid.points[node], grid.points[towards]) >= CLOSE_LENGTH + CLOSE_CLEARANCE:
        axis = grid.axis(node, towards)
        circle = Junction(control=Control.ROUNDABOUT)
        plan.junctions.append(circle)
        end_axis = axis.ahead(CLOSE_LENGTH).reversed()
        plan.add_street(junction, circle, axis, end_axis, CLOSE_SPEED_LIMIT)


def assign_plain_controls(plan: Plan, draws: Draws) -> None:
    junctions = draws.shuffled(j for j in plan.junctions if j.control is Control.UNMARKED)
    count = len(junctions)
    for junction in [j for j in junctions if suits_roundabout(j)][
        : int(count / 7 + draws.uniform())
    ]:
        junction.control = Control.ROUNDABOUT
        junctions.remove(junction)
    # Lights go to the busiest junctions, and to few, because they slow the traffic down.
    junctions.sort(key=lambda j: -sum(arm.lanes_in for arm in j.arms) - draws.uniform(0, 3))
    signalled = min(int(count / 5 + draws.uniform()), (count - 1) // 2)
    for junction in junctions[:signalled]:
        junction.control = Control.SIGNALS
    for junction in junctions[signalled:]:
        if draws.chance(0.5):
            junction.control = Control.STOP_SIGNS
