"""Draws the plan of a town: its junctions, their controls, and the streets between them."""

from __future__ import annotations

from itertools import pairwise

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Pose, distance
from drive.scenes.towns.grid import Grid, Node
from drive.scenes.towns.highway import Highway, plan_highway
from drive.scenes.towns.plan import Control, Junction, NoRoomError, Plan, Street
from drive.scenes.towns.roundabouts import suits_roundabout

CLOSE_SPEED_LIMIT = 11.0
CLOSE_LENGTH = 78.0  # from a junction to the centre of a cul-de-sac's turning circle
CLOSE_CLEARANCE = 40.0  # from there to the street that it stops short of


class Layout:
    """A grid with some links left out, from which a plan is made."""

    def __init__(self, draws: Draws, grid: Grid, with_highway: bool) -> None:
        self.grid = grid
        self._top = top = [(column, grid.rows) for column in range(grid.columns + 1)]
        # The highway ends at the top corners, and has an interchange at every fourth column.
        self.anchors = [top[0], *top[2:-2:4], top[-1]] if with_highway else []
        self._opened = grid.thin_out(draws, keep=self.anchors)
        self.junctions = {
            node: Junction()
            for node, neighbours in grid.neighbours.items()
            if len(neighbours) > 2 or node in self.anchors
        }
        if len(self.junctions) < 2:
            raise NoRoomError

    def draw_plan(self, draws: Draws) -> tuple[Plan, Highway | None]:
        """The junctions are left unmarked, but for the turning circles."""
        grid, junctions = self.grid, self.junctions
        plan = Plan(list(junctions.values()), _trace_streets(grid, junctions))
        for a, b in self._opened:
            # Where a link was left out there may be room for a cul-de-sac.
            room = distance(grid.points[a], grid.points[b]) >= CLOSE_LENGTH + CLOSE_CLEARANCE
            if a in junctions and draws.chance(0.5) and room:
                add_close(plan, junctions[a], grid.axis(a, b), CLOSE_LENGTH)
        if not self.anchors:
            return plan, None
        skyline = [grid.points[node] for node in self._top]
        return plan, plan_highway(plan, draws, [junctions[node] for node in self.anchors], skyline)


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
            streets.append(Street(start, end, [grid.points[n] for n in route[1:-1]], on_grid=True))
    return streets


def add_close(plan: Plan, junction: Junction, axis: Pose, length: float) -> None:
    """A cul-de-sac that ends in a turning circle."""
    circle = Junction(control=Control.ROUNDABOUT)
    plan.junctions.append(circle)
    plan.add_street(junction, circle, axis, axis.ahead(length).reversed(), CLOSE_SPEED_LIMIT)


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
