"""A scene's roads as flat shapes in painting order, for pictures and for the replay page alike."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drive.drawing import polylines
from drive.drawing.polylines import Floats
from drive.scenes.scene import BIKE_LANE, Road, Scene

# Colour and line width in metres, or 0 for a filled polygon, from the bottom up.
STYLES = {
    "pavement": 3.6,
    "driveway": 0.0,
    "asphalt": 0.0,
    "bump": 0.0,
    "zebra": 0.0,
    "white": 0.16,
    "yellow": 0.16,
    "kerb": 0.26,
}
# Waymo's line codes: the colour, and for each stroke whether it is broken.
_LINES = {
    6: ("white", (True,)),
    8: ("white", (False, False)),
    9: ("yellow", (True,)),
    10: ("yellow", (True, True)),
    11: ("yellow", (False,)),
    12: ("yellow", (False, False)),
    13: ("yellow", (True, False)),
}
_SOLID_WHITE = ("white", (False,))
_DASH, _DASH_PERIOD, _DOUBLE_GAP = 2.5, 6.0, 0.36
_LANE_WIDTH, _BIKE_LANE_WIDTH = 3.4, 1.4
_SPACING = 1.5  # of the points that stand for a line
_PIECE_LENGTH, _PIECE_RISE = 60.0, 1.0
_WIDEST_HALF, _OPEN_DEPTH = 32.0, 3.5  # asphalt beside an edge, with and without a far side
_HEADROOM = 2.8  # roads this far apart in height are on different levels
_TILE, _TILE_MARGIN = 16.0, 6.0
_DECK_CELL = 2.0
_CIRCLE = np.array([(np.cos(a), np.sin(a), 0) for a in np.arange(16) * np.pi / 8])


class Shape(NamedTuple):
    style: str
    z: float
    points: Floats  # [n, 2]


class Scenery:
    """Paint `shapes` in order; then in each of `decks` (a box and a height), those above it."""

    def __init__(self, scene: Scene) -> None:
        roads = [(r, polylines.without_repeats(r.points)) for r in scene.roads if len(r.points)]
        lines = [(road, _prepared(road, points)) for road, points in roads if len(points) > 1]
        shapes = [shape for road, points in lines for shape in _shapes(road, points)]
        edges = [points for road, points in lines if road.kind == "road_edge"]
        shapes += _asphalt_beside(edges)
        self.shapes = sorted(shapes, key=lambda shape: list(STYLES).index(shape.style))
        boxes = [(*shape.points.min(0), *shape.points.max(0)) for shape in self.shapes]
        self.boxes = np.array(boxes).reshape(-1, 4)  # left, bottom, right, top
        self.heights = np.array([shape.z for shape in self.shapes])

        lanes = np.vstack([np.empty((0, 3)), *(p for road, p in lines if road.kind == "lane")])
        self.decks = np.array(list(_decks(np.vstack([lanes, *edges])))).reshape(-1, 5)
        self._tops: dict[tuple[int, int], float] = {}
        for x, y, z in lanes[self._over_decks(lanes[:, 0], lanes[:, 1])].tolist():
            column, row = int(x // _DECK_CELL), int(y // _DECK_CELL)
            for cell in itertools.product(range(column - 2, column + 3), range(row - 2, row + 3)):
                self._tops[cell] = max(z, self._tops.get(cell, z))

    def covered(self, x: Floats, y: Floats, z: Floats) -> NDArray[np.bool_]:
        """Which of these points have a road overhead."""
        covered = np.zeros(len(x), bool)
        for i in np.flatnonzero(self._over_decks(x, y)):
            top = self._tops.get((int(x[i] // _DECK_CELL), int(y[i] // _DECK_CELL)), z[i])
            covered[i] = top - z[i] > _HEADROOM
        return covered

    def _over_decks(self, x: Floats, y: Floats) -> NDArray[np.bool_]:
        corners = self.decks[:, 0] + 1j * self.decks[:, 1]
        return np.isin(x // _TILE * _TILE + 1j * (y // _TILE * _TILE), corners)


def _prepared(road: Road, points: Floats) -> Floats:
    if road.kind in ("lane", "road_line", "road_edge"):
        return polylines.densified(polylines.simplified(points, 0.02), _SPACING)
    return points


def _shape(style: str, points: Floats) -> Shape:
    return Shape(style, float(points[:, 2].mean()), points[:, :2])


def _strokes(style: str, points: Floats) -> Iterator[Shape]:
    for piece in polylines.pieces(points, _PIECE_LENGTH, _PIECE_RISE):
        yield _shape(style, polylines.simplified(points[piece]))


def _asphalt(one_side: Floats, other_side: Floats) -> Iterator[Shape]:
    for piece in polylines.pieces(one_side, _PIECE_LENGTH, _PIECE_RISE):
        outline = np.vstack([one_side[piece], other_side[piece][::-1]])
        yield _shape("asphalt", polylines.simplified(outline))


def _shapes(road: Road, points: Floats) -> Iterator[Shape]:
    match road.kind:
        case "lane":
            usual = _BIKE_LANE_WIDTH if road.subtype == BIKE_LANE else _LANE_WIDTH
            normals = polylines.left_normals(points)
            points = points.copy()
            for end, outwards in ((0, -0.3), (-1, 0.3)):  # an overlap, so that no joint shows
                points[end, :2] += outwards * normals[end, 1], -outwards * normals[end, 0]
            half = normals * ((road.width or usual) / 2 + 0.1)
            yield from _asphalt(points - half, points + half)
        case "road_edge":
            yield from _strokes("pavement", points)
            yield from _strokes("kerb", points)
        case "road_line":
            yield from _marking(road.subtype, points)
        case "crosswalk":
            yield from _zebra(points)
        case "speed_bump":
            yield _shape("bump", points)
        case "driveway":
            yield _shape("driveway", points)


def _marking(code: int, points: Floats) -> Iterator[Shape]:
    color, strokes = _LINES.get(code, _SOLID_WHITE)
    for index, broken in enumerate(strokes):
        shift = ((len(strokes) - 1) / 2 - index) * _DOUBLE_GAP
        line = points + shift * polylines.left_normals(points)
        if broken:
            length = polylines.running_length(line)[-1]
            count = max(1, round(length / _DASH_PERIOD))
            middles = (np.arange(count)[:, None] + 0.5) * length / count
            dashes = polylines.along(line, middles + np.array([-_DASH, _DASH]) / 2)
            yield from (_shape(color, dash) for dash in dashes)
        else:
            yield from _strokes(color, line)


def _zebra(corners: Floats) -> Iterator[Shape]:
    """Stripes across a crosswalk, whose longest side is taken as the way over the road."""
    sides = np.roll(corners, -1, axis=0)[:, :2] - corners[:, :2]
    longest = sides[np.argmax(np.hypot(*sides.T))]
    cos, sin = longest / np.hypot(*longest)
    axes = np.array([[cos, sin], [-sin, cos]])
    u, v = axes @ (corners[:, :2] - corners[0, :2]).T
    next_u, next_v = np.roll(u, -1), np.roll(v, -1)

    def cut(at: float) -> list[tuple[float, float]]:
        crossed = (u <= at) != (next_u <= at)
        share = (at - u[crossed]) / (next_u - u)[crossed]
        ends = v[crossed] + share * (next_v - v)[crossed]
        return [(at, ends.min()), (at, ends.max())]

    for start in np.arange(u.min() + 0.6, u.max() - 0.9, 1.1):
        stripe = np.array(cut(start) + cut(start + 0.55)[::-1]) @ axes + corners[0, :2]
        yield Shape("zebra", float(corners[:, 2].mean()), stripe)


def _asphalt_beside(edges: list[Floats]) -> Iterator[Shape]:
    """Lanes leave shoulders and corners bare, so each edge paves its left up to the road's middle.

    The middle is the centre of the largest circle that touches the edge there and crosses none.
    """
    normals = [polylines.left_normals(points) for points in edges]
    everywhere = np.vstack([np.empty((0, 6)), *map(np.hstack, zip(edges, normals, strict=True))])
    # Maps are crops, and a circle must not bulge out through the gap where a road was cut.
    hull = (everywhere[:, :3] @ _CIRCLE.T).max(axis=0, initial=-np.inf) + 1
    for points, left in zip(edges, normals, strict=True):
        blocks = (slice(start, start + 32) for start in range(0, len(points), 32))
        radii = np.concatenate([_radii(points[b], left[b], everywhere) for b in blocks])
        radii = np.minimum(radii, _WIDEST_HALF)
        room = (hull - (points + left * radii[:, None]) @ _CIRCLE.T).min(axis=1)
        bounded = (radii < _WIDEST_HALF) & (room > 0.7 * radii)
        depths = np.where(bounded, radii + np.minimum(0.1 * radii, 0.4), radii.clip(0, _OPEN_DEPTH))
        yield from _asphalt(points, points + left * depths[:, None])
        # Strips leave gaps where the road's width changes. The circles themselves fill those.
        last = 0.0
        inside = bounded & (room > radii)
        for point, normal, radius in zip(points[inside], left[inside], radii[inside], strict=True):
            if abs(radius - last) > 0.15 * last:
                last = radius
                yield _shape("asphalt", point + radius * (normal + _CIRCLE))


def _radii(points: Floats, normals: Floats, edges: Floats) -> Floats:
    """`edges` has a point and its normal in each row. Infinite where no edge faces the point."""
    gaps = np.maximum(points[:, :2].min(0) - edges[:, :2], edges[:, :2] - points[:, :2].max(0))
    near = edges[np.maximum(*gaps.T) < 2 * _WIDEST_HALF]
    dx, dy, dz = (near[:, axis] - points[:, axis, None] for axis in range(3))
    inwards = dx * normals[:, :1] + dy * normals[:, 1:2]
    circles = (dx**2 + dy**2) / (2 * np.maximum(inwards, 1e-9))
    circles[(inwards < 0.3) | (np.abs(dz) > _HEADROOM)] = np.inf
    radii, touched = circles.min(axis=1), near[circles.argmin(axis=1)]
    centres = points + normals * np.minimum(radii, _WIDEST_HALF)[:, None]
    facing = ((centres - touched[:, :3]) * touched[:, 3:]).sum(axis=1) > 0.5 * radii
    return np.where(facing | (radii < _OPEN_DEPTH), radii, np.inf)


def _decks(points: Floats) -> Iterator[tuple[float, ...]]:
    """Tiles with roads on several levels, each with a height between two, from the bottom up."""
    if not len(points) or np.ptp(points[:, 2]) < _HEADROOM:
        return
    shifts = [(dx, dy) for dx in (-1, 1) for dy in (-1, 1)]
    tiles = np.vstack([(points[:, :2] + np.multiply(s, _TILE_MARGIN)) // _TILE for s in shifts])
    rows = np.column_stack([tiles, np.tile(points[:, 2], len(shifts))])
    rows = rows[np.lexsort(rows.T[::-1])]
    steps = np.diff(rows, axis=0)
    for i in np.flatnonzero(~steps[:, :2].any(axis=1) & (steps[:, 2] > _HEADROOM)):
        x, y = rows[i, :2] * _TILE
        yield x, y, x + _TILE, y + _TILE, rows[i, 2] + steps[i, 2] / 2
