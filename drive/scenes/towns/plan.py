"""The plan of a town: where the junctions are and what joins them, before anything is paved."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from math import pi

from drive.scenes.towns.geometry import Point, Pose

LANE_WIDTH = 3.6
SHOULDER = 0.6  # from a lane's side to the kerb
KERB_OFFSET = LANE_WIDTH / 2 + SHOULDER  # from its centre
MIN_PLAIN_LANE = 36.0  # between two junctions


class NoRoomError(Exception):
    """The plan that was drawn cannot be built within the guarantees; another is drawn."""


class Control(Enum):
    UNMARKED = auto()
    STOP_SIGNS = auto()
    ALL_WAY_STOP = auto()
    SIGNALS = auto()
    ROUNDABOUT = auto()


@dataclass(eq=False)
class Arm:
    """A road where it meets a junction. Traffic keeps right, and lane 0 is the innermost."""

    axis: Pose  # at the junction's centre, pointing along the road
    lanes_in: int
    lanes_out: int
    speed_limit: float
    median: float = 0.0  # from the axis to the side of lane 0
    lane_width: float = LANE_WIDTH
    shoulder: float = SHOULDER
    setback: float = 0.0  # from the centre to the mouth; set when the junction is built
    # In lively towns, how far before the mouth a turn pocket forks off; 0 for none.
    left_pocket: float = 0.0
    right_pocket: float = 0.0
    # Likewise, how far from the mouth a slip road leaves the way in, or joins the way out.
    slip_in: float = 0.0
    slip_out: float = 0.0
    shift: float = 0.0  # how far to the right of the junction's centre the axis begins

    @property
    def mouth(self) -> Pose:
        """Where the junction ends and the road begins."""
        return self.axis.ahead(self.setback)

    def lane_offset(self, lane: int) -> float:
        return self.median + (lane + 0.5) * self.lane_width

    def kerb_offset(self, lanes: int) -> float:
        return self.median + lanes * self.lane_width + self.shoulder

    @property
    def kerb_in(self) -> float:
        """The kerb's offset at the mouth, beside the lanes that come in."""
        if self.right_pocket:
            return self.median + (self.lanes_in + 1) * self.lane_width + SHOULDER
        return self.kerb_offset(self.lanes_in)

    @property
    def kerb_out(self) -> float:
        return self.kerb_offset(self.lanes_out)

    def inbound(self, offset: float) -> Pose:
        return self.mouth.reversed().right(offset)

    def outbound(self, offset: float) -> Pose:
        return self.mouth.right(offset)


@dataclass(eq=False)
class Junction:
    arms: list[Arm] = field(default_factory=list)
    control: Control = Control.UNMARKED

    def corners(self) -> list[tuple[Arm, Arm, float]]:
        """Each arm, the next one counter-clockwise, and the angle between them."""
        arms = sorted(self.arms, key=lambda arm: arm.axis.heading)
        headings = [arm.axis.heading for arm in arms]
        headings.append(headings[0] + 2 * pi)
        return [
            (arm, arms[(k + 1) % len(arms)], headings[k + 1] - headings[k])
            for k, arm in enumerate(arms)
        ]


@dataclass(eq=False)
class Street:
    start: Arm
    end: Arm
    bends: list[Point] = field(default_factory=list)
    on_grid: bool = False  # not a cul-de-sac, nor a way to the highway
    strays: bool = False  # from the grid's line, so that it might run into something

    def nearest_corner(self, arm: Arm) -> Point:
        """The first bend from one of its ends, or else the other end."""
        corners = [self.start.axis.point, *self.bends, self.end.axis.point]
        return corners[1 if arm is self.start else -2]


@dataclass
class Plan:
    junctions: list[Junction] = field(default_factory=list)
    streets: list[Street] = field(default_factory=list)

    def add_street(
        self, start: Junction, end: Junction, axis: Pose, end_axis: Pose, speed: float
    ) -> None:
        """Join two junctions by a street of one lane each way."""
        street = Street(Arm(axis, 1, 1, speed), Arm(end_axis, 1, 1, speed))
        start.arms.append(street.start)
        end.arms.append(street.end)
        self.streets.append(street)
