"""The bent, uneven grid that a town's streets follow, with some of its links left out."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, product
from math import pi

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Point, Pose, sin_cos
from drive.scenes.towns.plan import LANE_WIDTH, SHOULDER, Arm

Node = tuple[int, int]  # column, row; also the block that has it as its lower left corner

BLOCK = 132.0  # metres, on average
MAX_TWIST = 0.22  # radians by which a narrow, winding street may leave its course at a node
MIN_CROSSING_ANGLE = 1.2


@dataclass
class Line:
    """A row or a column of the grid."""

    lanes: int  # each way
    speed_limit: float
    winding: bool
    positions: list[float]  # across the line, at each of its nodes
    median: float = 0.0
    lane_width: float = LANE_WIDTH
    shoulder: float = SHOULDER

    def arm(self, axis: Pose) -> Arm:
        widths = self.median, self.lane_width, self.shoulder
        return Arm(axis, self.lanes, self.lanes, self.speed_limit, *widths)


# Given the blocks and the metres across the lines, and the blocks along them.
DrawLines = Callable[[Draws, int, float, int], list[Line]]


class Grid:
    def __init__(
        self, draws: Draws, size: int, with_highway: bool, draw_lines: DrawLines, bend: float = 1.0
    ) -> None:
        """`bend` scales the waves that the whole grid follows."""
        columns, rows, width, height = _shape(size, with_highway)
        self.columns, self.rows = columns, rows
        self._column_lines = draw_lines(draws, columns, width, rows)
        self._row_lines = draw_lines(draws, rows, height, columns)
        nodes = list(product(range(columns + 1), range(rows + 1)))
        warp = _Warp(draws, height, bend)
        self.points = {
            (i, j): warp(self._column_lines[i].positions[j], self._row_lines[j].positions[i])
            for i, j in nodes
        }
        self.neighbours = {
            (i, j): [
                n for n in ((i + 1, j), (i, j + 1), (i - 1, j), (i, j - 1)) if n in self.points
            ]
            for i, j in nodes
        }
        self._axes: dict[tuple[Node, Node], Pose] = {}
        for node in nodes:
            self._draw_axes(draws, node)

    def line(self, a: Node, b: Node) -> Line:
        return self._column_lines[a[0]] if a[0] == b[0] else self._row_lines[a[1]]

    def axis(self, node: Node, neighbour: Node) -> Pose:
        """The direction in which the street to a neighbour leaves a node."""
        return self._axes[node, neighbour]

    def thin_out(self, draws: Draws, keep: list[Node]) -> list[tuple[Node, Node]]:
        """Drop some blocks of the rim, join some pairs, and return the links that parted those.

        No block changes twice and dropped ones never touch, so every link still lies on a loop.
        The nodes in `keep` lose no link.
        """
        blocks = list(product(range(self.columns), range(self.rows)))
        if len(blocks) <= 2:
            return []
        unchanged, opened = set(blocks), []
        dropped: set[Node] = set()
        for i, j in draws.shuffled(blocks):
            if (i, j) not in unchanged:
                continue
            sides = {
                (i, j - 1): ((i, j), (i + 1, j)),
                (i + 1, j): ((i + 1, j), (i + 1, j + 1)),
                (i, j + 1): ((i + 1, j + 1), (i, j + 1)),
                (i - 1, j): ((i, j + 1), (i, j)),
            }
            rim = [
                link
                for (column, row), link in sides.items()
                if not (0 <= column < self.columns and 0 <= row < self.rows)
            ]
            around = product((i - 1, i, i + 1), (j - 1, j, j + 1))
            can_drop = dropped.isdisjoint(around) and not any(
                a in keep or b in keep for a, b in rim
            )
            partner = list(sides)[draws.below(4)]
            a, b = sides[partner]
            if can_drop and draws.chance(0.1 * len(rim)):
                dropped.add((i, j))
                unchanged.remove((i, j))
                for link in rim:
                    self.unlink(*link)
            elif partner in unchanged and a not in keep and b not in keep and draws.chance(0.4):
                unchanged -= {(i, j), partner}
                self.unlink(a, b)
                opened.append((a, b))
        return opened

    def unlink(self, a: Node, b: Node) -> None:
        self.neighbours[a].remove(b)
        self.neighbours[b].remove(a)

    def _draw_axes(self, draws: Draws, node: Node) -> None:
        """Straight streets aim at the next node. Winding ones pass through without a kink."""
        here = self.points[node]
        direct = {n: Pose.towards(here, self.points[n]) for n in self.neighbours[node]}
        axes = dict(direct)
        i, j = node
        for before, after in (((i - 1, j), (i + 1, j)), ((i, j - 1), (i, j + 1))):
            line = self.line(before, after)
            if line.winding:
                course = Pose.towards(self.points.get(before, here), self.points.get(after, here))
                twist = draws.within(MAX_TWIST) if line.lanes == 1 else 0.0
                forward = Pose(*here, course.dx, course.dy).turned(twist)
                axes |= {after: forward, before: forward.reversed()}
        if any(
            abs(axes[a].turn_to(axes[b])) < MIN_CROSSING_ANGLE
            for a, b in product(direct, direct)
            if a < b
        ):
            axes = direct
        self._axes |= {(node, n): axes[n] for n in direct}


def _shape(size: int, with_highway: bool) -> tuple[int, int, float, float]:
    """Columns, rows, width and height."""
    extent = size * BLOCK
    if with_highway:  # it takes the place of a row, and needs two columns each side of its ramps
        return max(size, 4), size - 1, max(extent, 450.0), extent - BLOCK
    if size == 1:  # on a plain loop no car could turn round, so a street cuts the block in two
        return 2, 1, 1.5 * extent, extent
    return size, size, extent, extent


def draw_plain_lines(draws: Draws, blocks: int, extent: float, blocks_along: int) -> list[Line]:
    ends = [0.0, *accumulate(draws.uniform(0.86, 1.14) for _ in range(blocks))]
    lines = []
    for end in ends:
        avenue, winding = draws.chance(0.25), draws.chance(0.5)
        middle, slant = (end / ends[-1] - 0.5) * extent, draws.within(28.0)
        positions = [
            middle + (draws.within(14.0) if winding else slant * (k / blocks_along - 0.5))
            for k in range(blocks_along + 1)
        ]
        speed_limit = 14.0 if avenue else 11.0 + draws.below(3)
        lines.append(Line(2 if avenue else 1, speed_limit, winding, positions))
    return lines


class _Warp:
    """Bends the whole grid by two long waves and a taper, and turns it."""

    def __init__(self, draws: Draws, height: float, bend: float) -> None:
        self._waves = [
            (bend * draws.uniform(0.08, 0.2), draws.uniform(110.0, 220.0), draws.within(pi))
            for _ in "xy"
        ]
        self._taper = draws.within(0.2) / max(height, 400.0)
        turn = draws.below(4) * (pi / 2) + draws.within(0.15)
        self._frame = Pose(0.0, 0.0, 1.0, 0.0).turned(turn)

    def __call__(self, x: float, y: float) -> Point:
        sway_x, sway_y = (
            slope * scale * sin_cos(along / scale + phase)[0]
            for (slope, scale, phase), along in zip(self._waves, (y, x), strict=True)
        )
        return self._frame.ahead(x * (1 + self._taper * y) + sway_x).right(-y - sway_y).point
