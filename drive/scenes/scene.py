"""`Scene`: roads and logged traffic as plain arrays, whatever format they came from.

Units are metres, seconds and radians, in the source's right-handed frame with z up. Logs run at
10 Hz. Headings turn counter-clockwise from +x, and positions are box centres.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from enum import IntEnum
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive.errors import SceneError
from drive.scenes import paths

Floats = NDArray[np.float64]
RoadKind = Literal[
    "lane", "road_line", "road_edge", "stop_sign", "crosswalk", "speed_bump", "driveway"
]
LOG_DT = 0.1
PRESENT_STEP = 10  # in Waymo's challenges, what comes after it is the future
LOGS = ("x", "y", "z", "heading", "vx", "vy")  # the fields of `Tracks` that have a value per step
PARKED_SPEED, PARKED_DRIFT = 0.5, 1.0  # m/s and metres that a parked object stays under
BIKE_LANE = 3  # the one lane subtype that cars keep off


class ObjectType(IntEnum):
    OTHER = 0
    VEHICLE = 1
    PEDESTRIAN = 2
    CYCLIST = 3


# Length, width and height in metres, by `ObjectType`. The core has these for a size of 0.
USUAL_SIZES = np.array([(1.0, 1.0, 1.0), (4.5, 2.0, 1.6), (0.8, 0.8, 1.7), (1.8, 0.8, 1.7)])
_POSED_CAR = (4.5, 1.9, 1.6)


class Light(IntEnum):
    UNKNOWN = 0
    RED = 1
    YELLOW = 2
    GREEN = 3
    FLASHING_RED = 4  # It counts as a stop sign.
    FLASHING_YELLOW = 5  # It counts as no light.


def _numbers(name: str, values: ArrayLike, dtype: Any = np.float64) -> NDArray[Any]:
    try:
        return np.asarray(values, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise SceneError(f"{name} must be an array of numbers: {error}") from None


def _per_object(count: int, name: str, values: ArrayLike, dtype: Any = np.float64) -> NDArray[Any]:
    array = _numbers(name, values, dtype)
    if array.shape not in ((), (1,), (count,)):
        raise SceneError(f"{name} must be one value or {count}, got shape {array.shape}")
    return np.broadcast_to(array, (count,)).copy()


@dataclass(eq=False)
class Tracks:
    """The objects of a scene and their logs. Where `valid` is false, values mean nothing."""

    x: Floats  # [objects, steps], as are the next six
    y: Floats
    z: Floats  # NaN for an object that lies on the road
    heading: Floats
    vx: Floats
    vy: Floats
    valid: NDArray[np.bool_]
    type: NDArray[np.uint8]  # [objects], ObjectType
    length: Floats  # [objects]; a size of 0 is simulated as the usual size of the type
    width: Floats
    height: Floats
    goal: Floats  # [objects, 3]; a z of NaN lies on the road
    source_id: NDArray[np.int64]  # [objects], the id in the source, else the index
    expert: NDArray[np.bool_] | None = None  # [objects], replay only; None derives the marks
    scripted: NDArray[np.bool_] | None = None  # [objects], never driven by a row or by the traffic

    def __post_init__(self) -> None:
        if self.scripted is None and np.ndim(self.valid):
            self.scripted = np.zeros(len(self.valid), bool)

    def __len__(self) -> int:
        return len(self.valid)

    @property
    def steps(self) -> int:
        """The length of the logs."""
        return int(self.valid.shape[1])

    def _scripted(self) -> NDArray[np.bool_]:
        return np.zeros(len(self), bool) if self.scripted is None else self.scripted

    @classmethod
    def from_poses(
        cls,
        x: ArrayLike = (),
        y: ArrayLike = 0.0,
        heading: ArrayLike = 0.0,
        *,
        z: ArrayLike | None = None,
        speed: ArrayLike = 0.0,
        goal: ArrayLike | None = None,
        length: ArrayLike | None = None,
        width: ArrayLike | None = None,
        height: ArrayLike | None = None,
        type: ArrayLike = ObjectType.VEHICLE,
    ) -> Tracks:
        """Objects with a start and no further log: drivers, and what is parked.

        One that stands, with its start as its goal, is parked. Any other needs a driver, or it
        vanishes after the first step. Use `from_paths` for what moves by itself.

        `x` has an entry per object; the others may be single values. Goals are (x, y) or
        (x, y, z), and default to the starts. What has no z lies on the road, and sizes default to
        those of the type.
        """
        count = _numbers("x", x).size
        column = functools.partial(_per_object, count)
        x, y, z = column("x", x), column("y", y), column("z", np.nan if z is None else z)
        heading, speed = column("heading", heading), column("speed", speed)
        goals = np.stack([x, y, z], axis=1)
        if goal is not None and count:
            given = np.atleast_2d(_numbers("goal", goal))
            if given.shape[1:] not in ((2,), (3,)) or len(given) not in (1, count):
                raise SceneError(f"goal must be one point or {count}, got shape {given.shape}")
            goals[:, 2] = np.nan
            goals[:, : given.shape[1]] = given
        types = column("type", type, np.uint8)
        usual = USUAL_SIZES.take(types, axis=0, mode="clip")  # a wrong type is refused later
        usual[types == ObjectType.VEHICLE] = _POSED_CAR
        return cls(
            x=x[:, None],
            y=y[:, None],
            z=z[:, None],
            heading=heading[:, None],
            vx=(speed * np.cos(heading))[:, None],
            vy=(speed * np.sin(heading))[:, None],
            valid=np.ones((count, 1), bool),
            type=types,
            length=column("length", usual[:, 0] if length is None else length),
            width=column("width", usual[:, 1] if width is None else width),
            height=column("height", usual[:, 2] if height is None else height),
            goal=goals,
            source_id=np.arange(count, dtype=np.int64),
        )

    @classmethod
    def from_paths(
        cls,
        x: ArrayLike,
        y: ArrayLike,
        heading: ArrayLike | None = None,
        *,
        z: ArrayLike | None = None,
        valid: ArrayLike = True,
        length: ArrayLike = 0.0,
        width: ArrayLike = 0.0,
        height: ArrayLike = 0.0,
        type: ArrayLike = ObjectType.VEHICLE,
    ) -> Tracks:
        """Objects that move exactly as written, under any `traffic`. They are never drivers.

        `x` and `y` are `[objects, steps]` at 10 Hz, or `[steps]` for one object, or anything that
        broadcasts to that. Velocity follows from them, and so does `heading` unless it is given.
        An object is absent where `valid` is false, and after its last step unless it is parked.
        Sizes and `type` are one value or one for each object; a size of 0 is the type's usual one.
        Without `z`, a path lies on the road.
        """
        heights, facing = np.nan if z is None else z, 0.0 if heading is None else heading
        given = {"x": x, "y": y, "z": heights, "heading": facing}
        arrays = [_numbers(name, values) for name, values in given.items()]
        try:
            *logs, present = np.broadcast_arrays(
                *arrays, np.atleast_2d(_numbers("valid", valid, bool))
            )
        except ValueError:
            shapes = ", ".join(f"{n} {a.shape}" for n, a in zip(given, arrays, strict=True))
            raise SceneError(
                f"the paths differ in shape: {shapes}, valid {np.shape(valid)}"
            ) from None
        if present.ndim != 2 or present.shape[1] < 2:
            raise SceneError(
                f"paths must be [objects, steps] with two steps or more, got {list(present.shape)}"
            )
        for name, log in zip(given, logs, strict=True):
            if name != "z" and not np.isfinite(log[present]).all():
                raise SceneError(f"{name} must be finite wherever valid is true")
        x, y, z, heading_given = (np.where(present, log, 0.0) for log in logs)
        vx, vy = (paths.rate_of_change(log, present) / LOG_DT for log in (x, y))
        column = functools.partial(_per_object, len(present))
        return cls(
            x=x,
            y=y,
            z=z,
            heading=paths.headings(vx, vy) if heading is None else heading_given,
            vx=vx,
            vy=vy,
            valid=present.copy(),
            type=column("type", type, np.uint8),
            length=column("length", length),
            width=column("width", width),
            height=column("height", height),
            goal=paths.last_valid(np.array([x, y, z]), present),
            source_id=np.arange(len(present), dtype=np.int64),
            scripted=np.ones(len(present), bool),
        )

    @classmethod
    def concatenate(cls, parts: Iterable[Tracks]) -> Tracks:
        """All the objects of `parts`, in order, with logs as long as the longest.

        After a shorter log ends, what stood still at its goal stays, and all else is absent.
        If two objects have the same `source_id`, all are numbered anew.
        """
        parts = list(parts)
        if not parts or not all(isinstance(part, Tracks) for part in parts):
            raise SceneError("concatenate takes a list of one or more Tracks")
        steps = max(part.steps for part in parts)
        padded = [part._columns(steps) for part in parts]
        columns = {name: np.concatenate([part[name] for part in padded]) for name in padded[0]}
        joined = cls(**columns)
        if all(part.expert is None for part in parts):
            joined.expert = None
        if len(np.unique(joined.source_id)) < len(joined):
            joined.source_id = np.arange(len(joined), dtype=np.int64)
        return joined

    def _columns(self, steps: int) -> dict[str, NDArray[Any]]:
        """Every field as an array, with the logs made `steps` long."""
        columns = {each.name: getattr(self, each.name) for each in fields(self)}
        columns["scripted"] = self._scripted()
        columns["expert"] = np.zeros(len(self), bool) if self.expert is None else self.expert
        held = np.minimum(np.arange(steps), self.steps - 1)
        for name in (*LOGS, "valid"):
            columns[name] = (
                columns[name][:, held] if len(self) else np.zeros((0, steps), columns[name].dtype)
            )
        off_goal = np.hypot(self.x - self.goal[:, :1], self.y - self.goal[:, 1:2])
        moves = (np.hypot(self.vx, self.vy) >= PARKED_SPEED) | (off_goal >= PARKED_DRIFT)
        columns["valid"][(moves & self.valid).any(axis=1), self.steps :] = False
        return columns


class Neighbor(NamedTuple):
    """A lane that runs beside a stretch of another, in the same direction."""

    lane_id: int
    side: Literal["left", "right"]
    start: float  # of the stretch, in metres along the lane that has this neighbour
    end: float
    line: int = -1  # the line between the two, as a road line's `subtype`; -1 for none or unknown
    may_cross: bool = True  # towards this neighbour; false for a line that is solid on this side


@dataclass(eq=False)
class Road:
    """One map feature: a polyline, a polygon left open, or a stop sign's single point.

    A lane is its centre line in driving direction. The road lies to the left of an edge.
    """

    kind: RoadKind
    points: Floats  # [n, 3]; (x, y) pairs get z = 0, and lie on the lanes if those are elsewhere
    id: int = -1  # what `links` and signals refer to; -1 for none
    subtype: int = -1  # Waymo's map element code: lane type, or a line's colour and pattern
    speed_limit: float = 0.0  # lanes, in m/s; 0 for unknown
    width: float = 0.0  # lanes; 0 for unknown
    # Ids of the lanes that a lane leads to, or that a stop sign governs. None infers them.
    links: tuple[int, ...] | None = None
    neighbors: tuple[Neighbor, ...] | None = None  # lanes; None if the source does not say
    yields: bool = False  # a lane whose cars give way to those on lanes that it crosses or joins

    def __post_init__(self) -> None:
        points = _numbers("points", self.points)
        if points.ndim == 2 and points.shape[1] == 2:
            points = np.column_stack([points, np.zeros(len(points))])
        self.points = points

    def _with_points(self, points: Floats) -> Road:
        """As `dataclasses.replace`, which takes ten times as long."""
        road = object.__new__(Road)
        vars(road).update(vars(self), points=points)
        return road


@dataclass(eq=False)
class Signal:
    """The traffic light of one lane."""

    stop_point: Floats  # [3], where the stop line crosses the lane; (x, y) lies on the lane
    states: NDArray[np.uint8]  # [steps], Light, at 10 Hz
    lane_id: int = -1  # a lane's `Road.id`; otherwise the lane at the stop point is taken
    cyclic: bool = False  # the states repeat; otherwise the light is unknown after them

    def __post_init__(self) -> None:
        point = _numbers("stop_point", self.stop_point)
        self.stop_point = np.append(point, 0.0) if point.shape == (2,) else point
        if not isinstance(self.states, np.ndarray):
            self.states = _numbers("states", self.states, np.uint8)


@dataclass(eq=False)
class Scene:
    """A map with its traffic. Edit it freely: it is checked when it is saved or simulated."""

    id: str
    roads: list[Road] = field(default_factory=list)
    tracks: Tracks = field(default_factory=Tracks.from_poses)
    signals: list[Signal] = field(default_factory=list)
    ego_index: int | None = None
    tracks_to_predict: tuple[int, ...] = ()
    # Drivers are spawned on the lanes, among the parked and the scripted tracks. Implied when
    # there are no tracks.
    spawn_drivers: bool = False
    notes: tuple[str, ...] = ()  # what the reader left out or mended, for `drive info` to show
    # By `source_id`: length, width and height at `PRESENT_STEP`, where they differ from the track's
    # last ones. Only the Sim Agents export uses them.
    present_sizes: dict[int, tuple[float, float, float]] | None = None

    # Packs are made of scenes, so this module cannot import their writer. The package sets it.
    _write_pack: ClassVar[Any]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this scene as a pack."""
        self._write_pack(path, [self])
