"""`Scene`: roads and logged traffic as plain arrays, whatever format they came from.

Units are metres, seconds and radians, in the source's right-handed frame with z up. Logs run at
10 Hz. Headings turn counter-clockwise from +x, and positions are box centres.
"""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive.errors import SceneError

Floats = NDArray[np.float64]
RoadKind = Literal[
    "lane", "road_line", "road_edge", "stop_sign", "crosswalk", "speed_bump", "driveway"
]
LOG_DT = 0.1
BIKE_LANE = 3  # the one lane subtype that cars keep off


class ObjectType(IntEnum):
    OTHER = 0
    VEHICLE = 1
    PEDESTRIAN = 2
    CYCLIST = 3


class Light(IntEnum):
    UNKNOWN = 0
    RED = 1
    YELLOW = 2
    GREEN = 3


def _numbers(name: str, values: ArrayLike, dtype: Any = np.float64) -> NDArray[Any]:
    try:
        return np.asarray(values, dtype)
    except (TypeError, ValueError, OverflowError) as error:
        raise SceneError(f"{name} must be an array of numbers: {error}") from None


@dataclass(eq=False)
class Tracks:
    """The objects of a scene and their logs. Where `valid` is false, values mean nothing."""

    x: Floats  # [objects, steps], as are the next six
    y: Floats
    z: Floats
    heading: Floats
    vx: Floats
    vy: Floats
    valid: NDArray[np.bool_]
    type: NDArray[np.uint8]  # [objects], ObjectType
    length: Floats  # [objects]; a size of 0 is simulated as the usual size of the type
    width: Floats
    height: Floats
    goal: Floats  # [objects, 3]
    source_id: NDArray[np.int64]  # [objects], the id in the source, else the index
    expert: NDArray[np.bool_] | None = None  # [objects], replay only; None derives the marks

    def __len__(self) -> int:
        return len(self.valid)

    @property
    def steps(self) -> int:
        return int(self.valid.shape[1])

    @classmethod
    def from_poses(
        cls,
        x: ArrayLike = (),
        y: ArrayLike = 0.0,
        heading: ArrayLike = 0.0,
        *,
        z: ArrayLike = 0.0,
        speed: ArrayLike = 0.0,
        goal: ArrayLike | None = None,
        length: ArrayLike = 4.5,
        width: ArrayLike = 1.9,
        height: ArrayLike = 1.6,
        type: ArrayLike = ObjectType.VEHICLE,
    ) -> Tracks:
        """Objects with a start and no further log. One whose goal is its start is parked.

        `x` has an entry per object; the others may be single values. Goals are (x, y) or
        (x, y, z), and default to the starts.
        """
        count = _numbers("x", x).size

        def column(name: str, values: ArrayLike, dtype: Any = np.float64) -> NDArray[Any]:
            array = _numbers(name, values, dtype)
            if array.shape not in ((), (1,), (count,)):
                raise SceneError(f"{name} must be one value or {count}, got shape {array.shape}")
            return np.broadcast_to(array, (count,)).copy()

        x, y, z = column("x", x), column("y", y), column("z", z)
        heading, speed = column("heading", heading), column("speed", speed)
        goals = np.stack([x, y, z], axis=1)
        if goal is not None and count:
            given = np.atleast_2d(_numbers("goal", goal))
            if given.shape[1:] not in ((2,), (3,)) or len(given) not in (1, count):
                raise SceneError(f"goal must be one point or {count}, got shape {given.shape}")
            goals[:, : given.shape[1]] = given
        return cls(
            x=x[:, None],
            y=y[:, None],
            z=z[:, None],
            heading=heading[:, None],
            vx=(speed * np.cos(heading))[:, None],
            vy=(speed * np.sin(heading))[:, None],
            valid=np.ones((count, 1), bool),
            type=column("type", type, np.uint8),
            length=column("length", length),
            width=column("width", width),
            height=column("height", height),
            goal=goals,
            source_id=np.arange(count, dtype=np.int64),
        )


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
    points: Floats  # [n, 3]; (x, y) pairs are given z = 0
    id: int = -1  # what `links` and signals refer to; -1 for none
    subtype: int = -1  # Waymo's map element code: lane type, or a line's colour and pattern
    speed_limit: float = 0.0  # lanes, in m/s; 0 for unknown
    width: float = 0.0  # lanes; 0 for unknown
    # Ids of the lanes that a lane leads to, or that a stop sign governs. None infers them.
    links: tuple[int, ...] | None = None
    neighbors: tuple[Neighbor, ...] | None = None  # lanes; None if the source does not say

    def __post_init__(self) -> None:
        points = _numbers("points", self.points)
        if points.ndim == 2 and points.shape[1] == 2:
            points = np.column_stack([points, np.zeros(len(points))])
        self.points = points


@dataclass(eq=False)
class Signal:
    """The traffic light of one lane."""

    stop_point: Floats  # [3], where the stop line crosses the lane; (x, y) is given z = 0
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
    # Drivers are spawned on the lanes, among the parked tracks. Implied when there are no tracks.
    spawn_drivers: bool = False
    notes: tuple[str, ...] = ()  # what the reader left out or mended, for `drive info` to show

    # Packs are made of scenes, so this module cannot import their writer. The package sets it.
    _write_pack: ClassVar[Any]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this scene as a pack."""
        self._write_pack(path, [self])
