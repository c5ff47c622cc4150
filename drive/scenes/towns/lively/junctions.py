"""Sizes and paves the T and four-way junctions of lively towns."""

from __future__ import annotations

from itertools import combinations
from math import inf, pi

from drive.scenes.towns.draws import Draws
from drive.scenes.towns.geometry import TURNING, Arc, Path, Pose, distance, sin_cos
from drive.scenes.towns.lively.layout import BIKE_WIDTH, OFF_STREET_LIMIT
from drive.scenes.towns.lively.lights import Connector, Cycle, draw_cycle, draw_protected
from drive.scenes.towns.lively.slips import ISLAND_RADIUS
from drive.scenes.towns.lively.turns import Move, Way, exits, moves
from drive.scenes.towns.lively.variety import Variety
from drive.scenes.towns.network import Network
from drive.scenes.towns.plan import Arm, Control, Junction

MIN_SETBACK = 8.0
MIN_TURN_RADIUS = 6.6
MIN_KERB_RADIUS = 2.5
PINCHED_SETBACK = 5.0
PINCHED_KERB_RADII = 0.2, 4.5
PINCHED_TURN_RADII = 1.0, 5.0  # The limit on a right turn's radius is drawn from this range.
EARLY_SWERVE = 4.0  # how long before a corner the way straight on may begin to bear towards it
STOP_LINE_GAP = 1.0  # from the stop line to the crosswalk, or to where the kerb starts to turn
CROSSWALK_CHANCE = {
    Control.SIGNALS: 0.95,
    Control.ALL_WAY_STOP: 0.7,
    Control.STOP_SIGNS: 0.45,
    Control.UNMARKED: 0.15,
}
RIGHT_POCKET_ROOM = 125.0  # from this junction's centre to the next one's


class Crossing:
    """Making one sets its arms back and gives them their right-turn pockets."""

    def __init__(
        self, draws: Draws, variety: Variety, junction: Junction, far_ends: dict[Arm, Arm]
    ) -> None:
        self.junction, self._mended = junction, variety.mended
        # How far from its mouth an arm's kerb runs straight on, beside the way in and the way out.
        self._throats_in: dict[Arm, float] = {}
        self._throats_out: dict[Arm, float] = {}
        self._corners = junction.corners()
        self._arms = [arm for arm, _, _ in self._corners]
        self._exits = {arm: exits(arm, self._arms) for arm in self._arms}
        self._major = _major_road(self._arms)
        main = any(arm.lanes_in != 1 or arm.lanes_out != 1 for arm in self._arms)
        self._kerb_radius = draws.uniform(8.5, 11.0) if main else draws.uniform(4.8, 7.5)
        # Each corner is known by the arm from which a right turn goes round it.
        self._corner_radii = dict.fromkeys(self._arms, self._kerb_radius)
        self._widest_turn = inf  # for the outer lane
        bare = not main and all(arm.shoulder < BIKE_WIDTH for arm in self._arms)
        if pinched := bare and draws.perhaps(variety.pinched):
            self._pinch_corners(draws)
        elif not main and draws.perhaps(variety.tight_corners):
            self._tighten_corners()
        crosswalks = not pinched and draws.chance(CROSSWALK_CHANCE[junction.control])
        self._crosswalk_width = draws.uniform(2.8, 4.0) if crosswalks else 0.0
        for arm in self._arms:
            ways = self._exits[arm]
            if (
                arm.lanes_in > 1
                and arm in far_ends
                and {Way.RIGHT, Way.STRAIGHT} <= ways.keys()
                and arm.lanes_in <= ways[Way.STRAIGHT].lanes_out
                and distance(arm.axis, far_ends[arm].axis) > RIGHT_POCKET_ROOM
                and draws.chance(0.3)
            ):
                arm.right_pocket = draws.uniform(32.0, 42.0)
        self._set_back(PINCHED_SETBACK if pinched else MIN_SETBACK)

    def pave(self, network: Network, draws: Draws) -> Cycle | None:
        """Returns the cycle of its lights, if it has any."""
        control = self.junction.control
        for arm, following, angle in self._corners:
            start, end = arm.inbound(arm.kerb_in), following.outbound(following.kerb_out)
            radius = ISLAND_RADIUS if arm.slip_in else self._corner_radii[arm]
            kerb = _kerb(start, end, angle, radius)
            if not arm.slip_in:
                network.kerb(kerb.points())
            if self._mended and angle < pi - TURNING:
                self._corner_radii[arm] = radius
                self._throats_in[arm] = kerb.arcs[0].length
                self._throats_out[following] = kerb.arcs[-1].length
            self._paint_crosswalk(network, draws, arm)
        protected = draw_protected(draws, self._arms) if control is Control.SIGNALS else []
        connectors = []
        for arm in self._arms:
            mine = moves(arm, self._exits)
            for move in mine:
                lane = network.lane(
                    self._path(arm, move).points(),
                    min(arm.speed_limit, move.target.speed_limit),
                    width=min(arm.lane_width, move.target.lane_width),
                    yields=move.merges or (arm not in protected and self._gives_way(arm, move)),
                )
                connectors.append(Connector(arm, move.way, lane))
            minor = control is Control.STOP_SIGNS and arm not in self._major
            if mine and (minor or control is Control.ALL_WAY_STOP):
                place_stop_sign(network, arm, sorted({move.lane_in for move in mine}))
        if control is not Control.SIGNALS:
            return None
        return draw_cycle(draws, self._arms, connectors, protected)

    def _tighten_corners(self) -> None:
        """As far as leaves the right turn round each of them the least radius."""
        for arm, following, angle in self._corners:
            if angle < pi - TURNING:
                room = max(each.lane_width / 2 + each.shoulder for each in (arm, following))
                radius = max(MIN_TURN_RADIUS - room, MIN_KERB_RADIUS)
                self._corner_radii[arm] = min(radius, self._kerb_radius)

    def _pinch_corners(self, draws: Draws) -> None:
        """Most turns round them are tighter than a car's lock, so that it has to swing out."""
        self._kerb_radius = draws.uniform(*PINCHED_KERB_RADII)
        self._corner_radii = dict.fromkeys(self._arms, self._kerb_radius)
        self._widest_turn = draws.uniform(*PINCHED_TURN_RADII)

    def _gives_way(self, arm: Arm, move: Move) -> bool:
        turns_left = move.way is Way.LEFT
        if self.junction.control in (Control.SIGNALS, Control.ALL_WAY_STOP):
            return turns_left and Way.STRAIGHT in self._exits[arm]
        return arm not in self._major or (turns_left and move.target not in self._major)

    def _set_back(self, least: float) -> None:
        """Put each arm's mouth beyond the crosswalk and the rounded kerbs on both its sides."""
        margin = STOP_LINE_GAP + self._crosswalk_width
        for arm in self._arms:
            arm.setback = least + margin
        for arm, following, angle in self._corners:
            if angle < pi - TURNING:
                sin, cos = sin_cos(angle)
                # The kerb's centre of curvature lies this far from each of the two axes.
                near = arm.kerb_in - arm.shift + self._kerb_radius
                far = following.kerb_out + following.shift + self._kerb_radius
                arm.setback = max(arm.setback, (far + near * cos) / sin + margin)
                following.setback = max(following.setback, (near + far * cos) / sin + margin)

    def _path(self, arm: Arm, move: Move) -> Path:
        target = move.target
        offset_in, offset_out = arm.lane_offset(move.lane_in), target.lane_offset(move.lane_out)
        start, end = arm.inbound(offset_in), target.outbound(offset_out)
        if move.way is Way.STRAIGHT and (path := self._past_corners(arm, target, start, end)):
            return path
        if (
            move.way is Way.STRAIGHT
            and abs(offset_out - offset_in) > arm.lane_width
            and self._arms[self._arms.index(target) - 1] is not arm
        ):
            # Swerving in the narrower arm would cut the corner on the right.
            before, after = (0.45, 0.15) if offset_in < offset_out else (0.15, 0.45)
            length = distance(start, end)
            bends = start.ahead(before * length).point, end.ahead(-after * length).point
            return Path.rounding([start.point, *bends, end.point])
        # A wider turn than this would cut the corner's kerb.
        if move.way is Way.RIGHT:
            room = max(arm.kerb_in - offset_in, target.kerb_out - offset_out)
        else:
            room = max(arm.kerb_out + offset_in, target.kerb_in + offset_out)
        corner = arm if move.way is Way.RIGHT else target
        widest = self._widest_turn + (0.0 if move.way is Way.RIGHT else arm.lane_width)
        return Path.turning(start, end, min(self._corner_radii[corner] + room, widest))

    def _past_corners(self, arm: Arm, target: Arm, start: Pose, end: Pose) -> Path | None:
        """A way straight on that keeps its line beside the kerbs, if the usual one would not."""
        before = self._throats_in.get(arm, 0.0) if start.locate(end.point)[1] > 0 else 0.0
        after = self._throats_out.get(target, 0.0) if end.locate(start.point)[1] > 0 else 0.0
        before, after = (max(throat - EARLY_SWERVE, 0.0) for throat in (before, after))
        if not (before or after):
            return None
        first, last = Arc(start, before), Arc(end.ahead(-after), after)
        swerve = Path.between(start.ahead(before), last.start)
        return Path([arc for arc in (first, *swerve.arcs, last) if arc.length])

    def _paint_crosswalk(self, network: Network, draws: Draws, arm: Arm) -> None:
        # Without lights, people are seldom led across a road that does not stop.
        unguarded = self.junction.control is Control.STOP_SIGNS and arm in self._major
        if self._crosswalk_width and not (unguarded and (arm.lanes_in > 1 or draws.chance(0.5))):
            outer = arm.mouth.ahead(-STOP_LINE_GAP)
            network.crosswalk(
                outer.rectangle(self._crosswalk_width, 0.0, arm.kerb_in, arm.kerb_out)
            )


def _kerb(start: Pose, end: Pose, angle: float, radius: float) -> Path:
    if pi + 0.1 < angle < pi + TURNING:
        # On the outside of a slight bend, an easy swerve would take room that buses need.
        before, after = start.reach(end), -end.reach(start)
        if min(before, after) > 0.2 * distance(start, end):
            return Path.rounding([start.point, start.ahead(before).point, end.point], 30.0)
    return Path.turning(start, end, radius)


def place_stop_sign(network: Network, arm: Arm, lanes: list[int]) -> None:
    line = arm.inbound(0.0)
    ends = [line.beside(arm.lane_offset(lane)) for lane in lanes]
    network.stop_sign(line.beside(arm.kerb_in + 0.5), ends)


def _major_road(arms: list[Arm]) -> tuple[Arm, Arm]:
    """The widest of the roads that run straight through, and never a car park's gate."""

    def rank(pair: tuple[Arm, Arm]) -> tuple[bool, bool, int, float]:
        bend = abs(pair[0].axis.reversed().turn_to(pair[1].axis))
        streets = all(arm.speed_limit > OFF_STREET_LIMIT for arm in pair)
        return streets, bend < TURNING, sum(arm.lanes_in + arm.lanes_out for arm in pair), -bend

    return max(combinations(arms, 2), key=rank)
