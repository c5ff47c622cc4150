"""What stands in a lane: roadworks, and vehicles that have stopped where one can get round."""

from __future__ import annotations

from typing import NamedTuple

from drive.scenes.scene import ObjectType
from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Span
from drive.scenes.towns.lively.sides import Side
from drive.scenes.towns.lively.vehicles import draw_car
from drive.scenes.towns.network import Network, Parked

RUN_UP = 25.0  # of plain lane before and after, in which to pull out and back in
PULL_OUT = 8.0  # kept free of entrances and crosswalks, beyond their own margins
MIN_RADIUS = 90.0
MIN_LANE_WIDTH = 3.2  # for passing in the oncoming lane
MIN_ROOM = 1.9  # from the lane's centre to the kerb, for a van that stands off centre
CONE_TAPER = 12.0
CONE = (0.45, 0.45, 0.8)
BARRIER = (2.0, 0.5, 1.0)
MAX_LOST_SHARE = 0.2  # of the lanes, for those who never change lanes


class Obstacle(NamedTuple):
    side: Side
    span: Span  # of the piece of the outer lane that it closes
    things: list[Parked]


def draw_obstacle(draws: Draws, street: Side, queue_room: float) -> Obstacle | None:
    """Perhaps something in an outer lane, which is then cut before and after it."""
    side = draws.pick((street, street.opposite))
    works = side.lanes > 1 and draws.chance(0.55)
    length = draws.uniform(23.0, 36.0) if works else 14.0
    low, high = side.free_stretch(RUN_UP, inner_lane=side.lanes == 1)
    if side.lanes == 1:  # the oncoming queue for the junction must not bar the way round
        low = max(low, queue_room)
    start = draws.uniform(low, high - length)
    span = start, start + length
    if (
        not draws.chance(0.5 if side.lanes > 1 else 0.15)
        or high - low < length
        or (side.lanes == 1 and (side.start.median or side.start.lane_width < MIN_LANE_WIDTH))
        or side.room < MIN_ROOM
        or side.min_radius((start - 15.0, span[1] + 15.0)) < MIN_RADIUS
    ):
        return None
    side.cuts[-1] += span
    side.occupy((start - PULL_OUT, span[1] + PULL_OUT))
    if works:
        side.kept_clear.append(span)
        return Obstacle(side, span, _roadworks(draws, side, start + 3.5, span[1] - 3.5))
    pose = side.at(start + length / 2).right(side.outer_lane + draws.uniform(0.1, 0.35))
    if draws.chance(0.35):  # a delivery
        return Obstacle(side, span, [Parked(pose, draws.uniform(6.0, 7.0), 2.2, 2.9)])
    return Obstacle(side, span, [draw_car(draws, pose)])


def _roadworks(draws: Draws, side: Side, start: float, end: float) -> list[Parked]:
    """Cones lead across the lane, and cones or barriers along it."""
    spread = side.start.lane_width / 2 - 0.45
    things = []

    def put(station: float, aside: float, size: tuple[float, float, float]) -> None:
        pose = side.at(station).right(side.outer_lane + aside)
        things.append(Parked(pose, *size, ObjectType.OTHER))

    for k in range(5):
        put(start + CONE_TAPER * k / 5, spread * (1 - 2 * k / 5), CONE)
    size = draws.pick((CONE, BARRIER))
    station = start + CONE_TAPER
    while station < end - 1.0:
        put(station, -spread, size)
        station += 3.0
    put(end, 0.0, CONE)
    if end - start > CONE_TAPER + 8.0:
        things.append(draw_car(draws, side.at(end - 4.5).right(side.outer_lane + 0.35), 0.0))
    return things


def place_obstacles(network: Network, obstacles: list[Obstacle], dead_ends: set[int]) -> None:
    """Put down as many as leave the town in one piece for drivers who never change lanes."""
    while obstacles:
        closed = {each.side.outer_lanes[each.span].id for each in obstacles}
        lost = network.cut_off_by(dead_ends | closed)
        few = len(lost) - len(dead_ends) <= MAX_LOST_SHARE * network.lane_count
        if few and network.strongly_connected(lost):
            break
        obstacles = obstacles[: len(obstacles) * 2 // 3]
    network.parked += [thing for each in obstacles for thing in each.things]
