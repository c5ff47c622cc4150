"""The raster's layers, drawn by Pillow from what an env says of its state.

Each pixel is drawn as `FINE` by `FINE` smaller ones, which shows where outlines pass.
"""

import functools

import numpy as np
import pytest
from PIL import Image, ImageChops, ImageDraw

from drive import ObjectType
from drive.scenes.scene import Light

ndimage = pytest.importorskip("scipy.ndimage")

FINE = 6
OBJECT_SHADES = {  # in the order of drawing
    ObjectType.VEHICLE: 192,
    ObjectType.OTHER: 160,
    ObjectType.CYCLIST: 224,
    ObjectType.PEDESTRIAN: 255,
}
LIGHT_SHADES = {Light.RED: 255, Light.YELLOW: 192, Light.FLASHING_RED: 128, Light.GREEN: 64}


class Reference:
    """For one row of an env on a level map. Places are complex numbers, x + iy."""

    def __init__(self, env, row, roads):
        state = env.state()
        [index] = np.flatnonzero(state["row"] == row)
        self.ego = {name: values[index] for name, values in state.items()}
        self.env, self.row, self.roads = env, row, roads
        self.at, self.turn = complex(self.ego["x"], self.ego["y"]), np.exp(1j * self.ego["heading"])
        self.size, self.pixel = env.raster_size, env.raster_span / env.raster_size

    def centres(self):
        """Where on the map the centre of each pixel is."""
        rows, columns = np.indices((self.size, self.size)) + 0.5
        ahead, left = self.env.raster_ahead * self.size - rows, self.size / 2 - columns
        return self.at + self.turn * self.pixel * (ahead + 1j * left)

    def surface(self):
        """For a map whose edges are closed rings."""
        rings = [self._filled([(edge, 255)]) for edge in self._roads("road_edge")]
        road = functools.reduce(ImageChops.difference, rings)
        return np.maximum(road, self._filled((way, 128) for way in self._roads("driveway")))

    def objects(self):
        """The layers `objects`, `velocity_x` and `velocity_y`."""
        state, boxes = self.env.state(), []
        order = list(OBJECT_SHADES)
        present = np.flatnonzero(state["world"] == self.ego["world"])
        ranks = [
            -1 if state["row"][i] == self.row else order.index(state["type"][i]) for i in present
        ]
        for rank, i in sorted(zip(ranks, present, strict=True)):
            turn = np.exp(1j * state["heading"][i])
            corners = self._box(state["length"][i], state["width"][i]) * turn
            velocity = 3 * state["speed"][i] * turn / self.turn
            shades = 128 + np.clip(np.trunc([velocity.real, velocity.imag]), -127, 127)
            own = 96 if rank < 0 else OBJECT_SHADES[order[rank]]
            boxes.append((complex(state["x"][i], state["y"][i]) + corners, own, *map(int, shades)))
        return [
            np.array(self._filled(((box[0], box[layer]) for box in boxes), blank))
            for layer, blank in ((1, 0), (2, 128), (3, 128))
        ]

    def lines(self):
        paint = [(line, 128) for line in self._roads("road_line")]
        return self._traced(paint + [(edge, 255) for edge in self._roads("road_edge")])

    def lanes(self):
        pieces = []
        for lane in self._roads("lane"):
            steps = np.diff(lane)
            near = np.abs(lane[1:] - self.at) < 1.5 * self.env.raster_span + np.abs(steps)
            for i in np.flatnonzero(near & (steps != 0)):
                shade = 160 + 95 * np.cos(np.angle(steps[i] / self.turn))
                pieces.append((lane[i : i + 2], round(shade)))
        return self._traced(pieces)

    def stop_lines(self):
        controls, lines = self.env.control_state(), []
        turns = np.exp(1j * controls["heading"])
        facing = (controls["world"] == self.ego["world"]) & ((turns / self.turn).real > 0.5)
        for i in np.flatnonzero(facing):
            reach = np.array([controls["left"][i], -controls["right"][i]])
            ends = complex(controls["x"][i], controls["y"][i]) + 1j * turns[i] * reach
            shade = 128 if controls["stop_sign"][i] else LIGHT_SHADES.get(controls["light"][i], 0)
            lines.append((ends, shade))
        return self._traced(lines)

    def route(self):
        """The way, and apart from it the goal's mark."""
        x, y, _ = self.env.routes()[self.row].T
        way, mark = (x + 1j * y)[~np.isnan(x)], []
        if self.env.task == "goal":
            goal = complex(self.ego["goal_x"], self.ego["goal_y"])
            way = way[: np.abs(way - goal).argmin() + 1]
            mark = [(goal + self._box(3, 3) * self.turn, 255)]
        diagonal = 2**0.5 * self.env.raster_span + 2 * self.pixel
        return self._traced([(way[: round(diagonal) + 1], 160)]), np.array(self._filled(mark))

    def _roads(self, kind):
        return [road.points[:, :2] @ [1, 1j] for road in self.roads if road.kind == kind]

    def _box(self, length, width):
        """Nothing is drawn so small that it could fall between the centres of the pixels."""
        length, width = np.maximum([length, width], 1.42 * self.pixel) / 2
        return np.array([1, 1, -1, -1]) * length + 1j * np.array([1, -1, -1, 1]) * width

    def _points(self, places):
        """On the canvas, which has a margin of one pixel."""
        seen = (places - self.at) / self.turn / self.pixel
        x, y = self.size / 2 - seen.imag, self.env.raster_ahead * self.size - seen.real
        return np.floor(FINE * (np.column_stack([x, y]) + 1)).ravel().tolist()

    def _canvas(self, shade=0):
        image = Image.new("L", (FINE * (self.size + 2),) * 2, shade)
        return image, ImageDraw.Draw(image)

    def _filled(self, polygons, blank=0):
        image, pen = self._canvas(blank)
        for corners, shade in polygons:
            pen.polygon(self._points(corners), shade)
        return image

    def _traced(self, lines):
        """The brightest of the lines that cross shows."""
        image, pen = self._canvas()
        for places, shade in sorted(lines, key=lambda line: line[1]):
            pen.line(self._points(places), shade)
        return np.array(image)


def _at_centres(fine):
    return fine[FINE + FINE // 2 :: FINE, FINE + FINE // 2 :: FINE][:-1, :-1].astype(int)


def inner_pixels(fine):
    """Each pixel's shade, or -1 if an outline comes within a third of a pixel of its centre."""
    low, high = (
        _at_centres(each(fine, 4)) for each in (ndimage.minimum_filter, ndimage.maximum_filter)
    )
    return np.where(low == high, low, -1)


def stray_pixels(layer, fine, tolerance=0):
    """Those that no line of `fine` explains, and those of its lines that have no match beside them.

    A line may be a pixel off. It may be `tolerance` shades off, or lie under a brighter one.
    """
    layer = layer.astype(int)
    brightest = _at_centres(ndimage.maximum_filter(fine, 2 * FINE))
    darkest = _at_centres(ndimage.minimum_filter(np.where(fine, fine, 255), 2 * FINE))
    extra = (layer > 0) & ((layer > brightest + tolerance) | (layer < darkest - tolerance))
    crossed = _at_centres(ndimage.maximum_filter(fine, FINE))
    beside = ndimage.maximum_filter(layer, 3, mode="constant", cval=255)
    return extra | (crossed > np.where(beside, beside + tolerance, 0))
