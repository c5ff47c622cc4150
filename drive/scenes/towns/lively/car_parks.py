"""Car parks: one-way aisles between rows of bays, joined by a front and a back road.

Places are given as metres `across` to the right of the entrance and `deep` beyond its mouth. Cars
go round counter-clockwise: away from the street in the entrance's aisle and those right of it, and
back in those left of it. The way out does not lead to the way in, so a full car park cannot lock.
"""

from __future__ import annotations

from itertools import pairwise
from math import pi

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import Arc, Path, Plot, Point, Pose, sin_cos
from drive.scenes.towns.lively.ground import Ground
from drive.scenes.towns.lively.layout import OFF_STREET_LIMIT, OFF_STREET_WIDTH
from drive.scenes.towns.lively.vehicles import LONGEST_CAR, draw_car
from drive.scenes.towns.network import Code, Network
from drive.scenes.towns.plan import Arm

TURN_RADIUS = 7.0
SPACING = 2 * TURN_RADIUS + OFF_STREET_WIDTH  # between aisles
HALF_AISLE = 2.9
BAY_WIDTH = 2.8
BAY_DEPTH = SPACING / 2 - HALF_AISLE
ISLAND_DEPTH = 3.2  # at both ends of a row
CHAMFER = 1.9


def build_car_park(
    network: Network, draws: Draws, ground: Ground, entrance: Arm, tries: int = 1
) -> bool:
    """Whether one was built, which takes free ground beyond the entrance's mouth."""
    for _ in range(tries):
        car_park = CarPark(draws, entrance)
        if ground.claim(car_park.plot):
            car_park.pave(network, draws)
            return True
    return False


class CarPark:
    def __init__(self, draws: Draws, entrance: Arm) -> None:
        self._entrance = entrance
        left, right = 1 + draws.below(2), draws.below(3)
        self._aisles = [OFF_STREET_WIDTH / 2 + k * SPACING for k in range(-left, right + 1)]
        self._throat = draws.uniform(17.0, 22.0)  # room to wait, clear of both its ends
        self._front = self._throat + TURN_RADIUS
        self._back = self._front + draws.uniform(26.0, 46.0)
        # The outer sides have a row of bays or not.
        to_left, to_right, to_back = (HALF_AISLE + BAY_DEPTH * draws.chance(0.7) for _ in range(3))
        self._left, self._right = self._aisles[0] - to_left, self._aisles[-1] + to_right
        self._near, self._far = self._front - HALF_AISLE, self._back + to_back
        centre = self._place((self._left + self._right) / 2, (self._near + self._far) / 2)
        margin = 2.0
        half_depth, half_width = (self._far - self._near) / 2, (self._right - self._left) / 2
        self.plot = Plot(centre, half_depth + margin, half_width + margin)

    def pave(self, network: Network, draws: Draws) -> None:
        self._pave_lanes(network)
        self._pave_outline(network)
        slant = draws.pick((0.0, 0.0, 0.45))
        spine = not slant and draws.chance(0.7)
        for left, right in pairwise(self._aisles):
            self._pave_islands(network, left + HALF_AISLE, right - HALF_AISLE, spine)
        self._fill_bays(network, draws, slant)
        kerb = self._entrance.kerb_out
        network.driveway(self._entrance.mouth.rectangle(4.5, self._near, kerb, kerb))

    def _place(self, across: float, deep: float) -> Pose:
        """Facing away from the street."""
        return self._entrance.mouth.ahead(deep).right(across)

    def _pave_lanes(self, network: Network) -> None:
        front, back, half, radius = self._front, self._back, OFF_STREET_WIDTH / 2, TURN_RADIUS

        def straight(start: Point, end: Point) -> None:
            points = [self._place(*start).beside(0.0), self._place(*end).beside(0.0)]
            network.lane(points, OFF_STREET_LIMIT, width=OFF_STREET_WIDTH)

        def turn(start: Pose, hand: int, yields: bool = False) -> None:
            points = Path([Arc(start, radius * pi / 2, hand * pi / 2)]).points()
            network.lane(points, OFF_STREET_LIMIT, width=OFF_STREET_WIDTH, yields=yields)

        joints = []  # where the aisles meet the front and the back road
        for across in self._aisles:
            inner = self._aisles[0] < across < self._aisles[-1]
            near, far = (across, front + radius), (across, back - radius)
            joint = across - radius if across > 0 else across + radius
            joints.append(joint)
            if across > 0:
                if across > half:
                    turn(self._place(joint, front).facing_right(), 1)
                straight(near, far)
                turn(self._place(*far), 1, yields=inner)
            else:
                turn(self._place(joint, back).facing_right().reversed(), 1)
                straight(far, near)
                turn(self._place(*near).reversed(), 1, yields=inner)
        straight((half, 0.0), (half, self._throat))
        straight((half, self._throat), (half, front + radius))
        turn(self._place(-half - radius, front).facing_right(), -1)
        straight((-half, self._throat), (-half, 0.0))
        if self._aisles[-1] > half:
            turn(self._place(half, self._throat), -1)
        leaving = [joint for joint in joints if joint < -radius]
        coming = [half + radius, *(joint for joint in joints if joint > 0)]
        for start, end in (*pairwise(leaving), *pairwise(coming)):
            straight((start, front), (end, front))
        for start, end in pairwise(joints[::-1]):
            straight((start, back), (end, back))

    def _pave_outline(self, network: Network) -> None:
        kerb, near = self._entrance.kerb_out, self._near
        right = [(kerb, 0.0), (kerb, near - 4.0), (kerb + 1.2, near - 1.2), (kerb + 4.0, near)]
        left = [(-across, deep) for across, deep in right[::-1]]
        corners = [(self._right, near), (self._right, self._far), (self._left, self._far)]
        if self._right < kerb + 4.0:
            right, corners[0] = right[:2], (self._right, near)
        self._kerb(network, [*right, *corners, (self._left, near), *left], Code.BOUNDARY)

    def _pave_islands(self, network: Network, left: float, right: float, spine: bool) -> None:
        """One at each end of a double row, which a narrow `spine` may join."""
        ends = []
        for tip, inward, a, b in (
            (self._front + HALF_AISLE, 1, right, left),
            (self._back - HALF_AISLE, -1, left, right),
        ):
            base, cut = tip + inward * ISLAND_DEPTH, inward * CHAMFER
            end = [
                (a, base),
                (a, tip + cut),
                (a - cut, tip),
                (b + cut, tip),
                (b, tip + cut),
                (b, base),
            ]
            middle = (left + right) / 2
            ends.append(
                [(middle + inward * 0.15, base), *end, (middle - inward * 0.15, base)]
                if spine
                else end
            )
        for outline in [ends[0] + ends[1]] if spine else ends:
            self._kerb(network, [*outline, outline[0]], Code.MEDIAN)

    def _kerb(self, network: Network, corners: list[Point], code: Code) -> None:
        network.kerb([self._place(*corner).beside(0.0) for corner in corners], code)

    def _fill_bays(self, network: Network, draws: Draws, slant: float) -> None:
        occupancy = draws.uniform(0.2, 0.75)
        sin, cos = sin_cos(slant)
        aside = HALF_AISLE + BAY_DEPTH / 2 - 0.15

        def row(start: Pose, length: float, hand: int) -> None:
            """Bays to one side of a lane that runs from `start`."""
            station = BAY_WIDTH / 2 + LONGEST_CAR / 2 * sin
            last = length - station
            facing = start.turned(hand * (slant - pi / 2))
            while station <= last:
                if draws.chance(occupancy):
                    x, y, _ = start.ahead(station).beside(hand * aside)
                    pose = Pose(x, y, facing.dx, facing.dy)
                    backed_in = not slant and draws.chance(0.2)
                    network.parked.append(draw_car(draws, pose.reversed() if backed_in else pose))
                station += BAY_WIDTH / cos

        near = self._front + HALF_AISLE + ISLAND_DEPTH
        far = self._back - HALF_AISLE - ISLAND_DEPTH
        for across in self._aisles:
            start = self._place(across, near) if across > 0 else self._place(across, far).reversed()
            for hand in (1, -1):
                if self._left < across + (hand if across > 0 else -hand) * aside < self._right:
                    row(start, far - near, hand)
        if self._back + aside < self._far:
            start = self._place(self._aisles[-1], self._back).facing_right().reversed()
            row(start, self._aisles[-1] - self._aisles[0], 1)
