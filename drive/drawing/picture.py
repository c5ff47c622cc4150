"""Top-down pictures of a world, drawn large with Pillow and then reduced to smooth the edges."""

import math
import weakref
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw

from drive.drawing.polylines import Floats
from drive.drawing.scenery import STYLES, Scenery
from drive.drawing.style import BODY, COLORS, LIGHT_COLORS, OCTAGON, TYPE_COLORS, WINDSCREEN
from drive.scenes.scene import ObjectType

Table = Mapping[str, NDArray[Any]]
Lines = dict[int, Floats]  # [n, 2] for each agent's id

ENV_SIZE = (800, 800)
SHOWN_ROUTE = 90  # metres ahead of an agent
_FINE = 3  # pixels drawn per pixel shown, along each axis
_MARGIN, _SMALLEST_SPAN = 12.0, 60.0  # metres
_RGB = {name: ImageColor.getrgb(color) for name, color in COLORS.items()}


class Camera(NamedTuple):
    x: float
    y: float
    span: float  # metres across the picture

    @classmethod
    def around(cls, points: Floats, size: tuple[int, int]) -> Self:
        low, high = points.min(axis=0), points.max(axis=0)
        width, height = high - low + 2 * _MARGIN
        x, y = (low + high) / 2
        return cls(x, y, max(width, height * size[0] / size[1], _SMALLEST_SPAN))


class Painter:
    """Draws on one scenery, whose picture is kept for as long as the camera stands still.

    `goal_radius` is None under the route task, which has no goals.
    """

    def __init__(self, scenery: Scenery, size: tuple[int, int], goal_radius: float | None) -> None:
        self.scenery, self.size, self.goal_radius = scenery, size, goal_radius
        self._camera = Camera(0, 0, 0)
        self._scale = 0.0  # drawn pixels a metre
        self._background = Image.new("RGB", (0, 0))

    def paint(
        self,
        camera: Camera,
        objects: Table,
        controls: Table,
        follow: int | None = None,
        ghosts: Table | None = None,
        routes: Lines | None = None,
        plans: Lines | None = None,
    ) -> NDArray[np.uint8]:
        """`objects` and `controls` are one world's part of `state()` and `control_state()`.

        `ghosts` are the cars of another run. Objects with the flag `hidden` are faint.
        """
        if camera != self._camera:
            self._camera, self._scale = camera, self.size[0] * _FINE / camera.span
            self._background = self._paint_scenery()
        image = self._background.copy()
        draw = ImageDraw.Draw(image, "RGBA")
        for control in records(controls):
            self._control(draw, control)
        covered = self.scenery.covered(objects["x"], objects["y"], objects["z"])
        things = sorted(records({**objects, "covered": covered}), key=lambda thing: thing["z"])
        for thing in things:
            if thing["row"] >= 0:
                self._goal(draw, thing, thing["id"] == follow)
            if routes and thing["id"] in routes:
                self._route(draw, thing, routes[thing["id"]], thing["id"] == follow)
        for plan in (plans or {}).values():
            draw.line(self._pixels(plan).ravel().tolist(), _RGB["plan"], self._width(0.3, 1.5))
        for ghost in records(ghosts or {}):
            self._halo(draw, ghost)
            body = self._placed(BODY * (ghost["length"] / 2, ghost["width"] / 2), ghost)
            draw.polygon(body, (*_RGB["ghost"], 50))
            draw.line(body + body[:2], _RGB["ghost"], self._width(0, 1.3))
        for thing in things:
            self._object(draw, thing, thing["id"] == follow)
        return np.array(image.reduce(_FINE))

    def _pixels(self, points: Any) -> Floats:
        offsets = (np.asarray(points) - self._camera[:2]) * (self._scale, -self._scale)
        return offsets + np.multiply(self.size, _FINE / 2)

    def _width(self, metres: float, least: float = 0.0) -> int:
        return max(1, round(max(metres * self._scale, least * _FINE)))

    def _paint_scenery(self) -> Image.Image:
        size = (self.size[0] * _FINE, self.size[1] * _FINE)
        image = Image.new("RGB", size, _RGB["ground"])
        self._paint_shapes(image, (0, 0), -math.inf)
        for left, bottom, right, top, height in self.scenery.decks:
            corners = self._pixels([(left, top), (right, bottom)]).round().clip(0, size)
            x0, y0, x1, y1 = map(int, corners.ravel())
            if x0 < x1 and y0 < y1:
                tile = image.crop((x0, y0, x1, y1))
                self._paint_shapes(tile, (x0, y0), height)
                image.paste(tile, (x0, y0))
        return image

    def _paint_shapes(self, image: Image.Image, corner: tuple[int, int], above: float) -> None:
        draw, scenery = ImageDraw.Draw(image), self.scenery
        low = self._pixels(scenery.boxes[:, [0, 3]]) - corner
        high = self._pixels(scenery.boxes[:, [2, 1]]) - corner
        reach = max(STYLES.values()) * self._scale
        seen = ((high > -reach) & (low < np.add(image.size, reach))).all(axis=1)
        for index in np.flatnonzero(seen & (scenery.heights > above)):
            style, _, points = scenery.shapes[index]
            outline = (self._pixels(points).round() - corner).ravel().tolist()
            if STYLES[style]:
                draw.line(outline, _RGB[style], self._width(STYLES[style]), joint="curve")
            else:
                draw.polygon(outline, _RGB[style])

    def _placed(self, shape: Floats, pose: Mapping[str, Any]) -> list[float]:
        cos, sin = math.cos(pose["heading"]), math.sin(pose["heading"])
        points = shape @ [[cos, sin], [-sin, cos]] + (pose["x"], pose["y"])
        return list(self._pixels(points).ravel())

    def _ring(self, draw: ImageDraw.ImageDraw, x: float, y: float, r: float, **look: Any) -> None:
        draw.ellipse(list(self._pixels([(x - r, y + r), (x + r, y - r)]).ravel()), **look)

    def _control(self, draw: ImageDraw.ImageDraw, control: Mapping[str, Any]) -> None:
        color = "white" if control["stop_sign"] else LIGHT_COLORS[control["light"]]
        bar = self._placed(np.array([(0, -control["right"]), (0, control["left"])]), control)
        draw.line(bar, _RGB[color], self._width(0.4 if control["stop_sign"] else 0.7, 1.2))
        if control["stop_sign"]:
            draw.polygon(self._placed(OCTAGON * 0.95, control), _RGB["white"])
            draw.polygon(self._placed(OCTAGON * 0.78, control), _RGB["red"])

    def _goal(self, draw: ImageDraw.ImageDraw, agent: Mapping[str, Any], followed: bool) -> None:
        goal = agent["goal_x"], agent["goal_y"]
        if self.goal_radius is None or goal == (agent["x"], agent["y"]):
            return
        color = _RGB["followed" if followed else "agent"]
        if followed:
            line = self._pixels([(agent["x"], agent["y"]), goal]).ravel().tolist()
            draw.line(line, (*color, 150), self._width(0, 1.3))
        rim: dict[str, Any] = {
            "outline": (*color, 255 if followed else 140),
            "width": self._width(0.14, 0.8),
        }
        self._ring(draw, goal[0], goal[1], self.goal_radius, fill=(*color, 22), **rim)

    def _route(
        self, draw: ImageDraw.ImageDraw, agent: Mapping[str, Any], route: Floats, followed: bool
    ) -> None:
        ahead = route[np.hypot(*(route - (agent["x"], agent["y"])).T).argmin() :]
        along = np.cumsum(np.hypot(*np.diff(ahead, axis=0, prepend=ahead[:1]).T))
        line = self._pixels(ahead[along <= SHOWN_ROUTE]).ravel().tolist()
        color = (*_RGB["followed"], 80) if followed else (*_RGB["agent"], 45)
        draw.line(line, color, self._width(1.2, 1.5))

    def _halo(self, draw: ImageDraw.ImageDraw, thing: Mapping[str, Any]) -> str:
        """Returns the kind of incident that it marks, or ""."""
        if kind := thing["halo"] if "halo" in thing else _crash(thing):
            radius = max(0.85 * thing["length"], 9 * _FINE / self._scale)
            rim: dict[str, Any] = {"outline": _RGB[kind], "width": self._width(0, 1.3)}
            self._ring(draw, thing["x"], thing["y"], radius, fill=(*_RGB[kind], 60), **rim)
        return str(kind)

    def _object(self, draw: ImageDraw.ImageDraw, thing: Mapping[str, Any], followed: bool) -> None:
        name = "agent" if thing["row"] >= 0 else TYPE_COLORS[thing["type"]]
        name = "followed" if followed else name
        if (trouble := self._halo(draw, thing)) and thing["row"] >= 0:
            name = trouble
        half = np.array([thing["length"], thing["width"]]) / 2
        alpha = 80 if thing["covered"] or thing.get("hidden") else 255
        body = self._placed(BODY * half, thing)
        draw.polygon(body, (*_RGB[name], alpha))
        if thing["length"] * self._scale < 9 * _FINE:  # a dark outline would swallow the colour
            draw.line(body + body[:2], (*_RGB[name], alpha), self._width(0, 1.5))
            return
        draw.line(body + body[:2], (*_RGB["outline"], alpha), self._width(0.09))
        if thing["type"] != ObjectType.PEDESTRIAN:
            draw.polygon(self._placed(WINDSCREEN * half, thing), (*_RGB["outline"], alpha * 3 // 4))


def _crash(thing: Mapping[str, Any]) -> str:
    """What `state()` alone tells of an agent. A recording has a `halo` for every incident."""
    if thing["row"] < 0:
        return ""
    return "collision" if thing["collided"] else "offroad" if thing["offroad"] else ""


def records(table: Table) -> list[dict[str, Any]]:
    columns = (values.tolist() for values in table.values())
    return [dict(zip(table, row, strict=True)) for row in zip(*columns, strict=True)]


def subset(table: Table, chosen: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
    return {name: values[chosen] for name, values in table.items()}


def lines_by_id(objects: Table, by_row: Floats) -> Lines:
    """Each agent's part of points [rows, n, 2 or more], up to the NaN that fills them up."""
    driven = objects["row"] >= 0
    lines = by_row[objects["row"][driven], :, :2]
    counts = (~np.isnan(lines[..., 0])).sum(axis=1).tolist()
    found = zip(objects["id"][driven].tolist(), lines, counts, strict=True)
    return {id: line[:count] for id, line, count in found if count}


def first_world(table: Table) -> dict[str, NDArray[Any]]:
    return subset(table, table["world"] == 0)


_views: weakref.WeakKeyDictionary[Any, tuple[str, Painter, Camera]] = weakref.WeakKeyDictionary()


def render_env(env: Any) -> NDArray[np.uint8]:
    """A `Drive`'s first world as it is now, [height, width, 3]. The scene alone sets the view."""
    objects, controls = first_world(env.state()), first_world(env.control_state())
    id = env.scene_ids[0]
    if env not in _views or _views[env][0] != id:
        scene = env.scene(id)
        scenery, tracks = Scenery(scene), scene.tracks
        logged = np.column_stack([tracks.x[tracks.valid], tracks.y[tracks.valid]])
        places = [logged, tracks.goal[tracks.valid.any(axis=1), :2]]
        roaming = scene.spawn_drivers or env.random_spawn or env.goal_behavior == "new_goal"
        if roaming or not len(logged):
            places.append(scenery.boxes.reshape(-1, 2))
        camera = Camera.around(np.vstack(places), ENV_SIZE)
        _views[env] = id, Painter(scenery, ENV_SIZE, env.goal_radius), camera
    _, painter, camera = _views[env]
    painter.goal_radius = env.goal_radius if env.task == "goal" else None
    routes = lines_by_id(objects, env.routes()) if env.task == "route" else None
    return painter.paint(camera, objects, controls, routes=routes)
