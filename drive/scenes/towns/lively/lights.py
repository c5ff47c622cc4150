"""Light cycles as cities run them: opposite arms go together, after their left arrows if any."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drive.scenes.scene import Light, Road, Signal
from drive.scenes.towns.draws import Draws
from drive.scenes.towns.lively.turns import Way, exits
from drive.scenes.towns.plan import Arm

# In steps of 0.1 s.
ARROW_STEPS = 50
GREEN_STEPS = 50  # at least; wide roads get more
YELLOW_STEPS = 30
CHANGE_STEPS = YELLOW_STEPS + 15  # from one phase's green to the next one's
STAGGER_STEPS = 40


class Connector(NamedTuple):
    arm: Arm
    way: Way
    lane: Road


class Green(NamedTuple):
    start: int
    length: int
    members: list[Connector]


@dataclass(eq=False)
class Cycle:
    """The lights of one junction. Times are in steps."""

    arms: list[Arm]
    greens: list[Green]
    length: int
    offset: int  # when it begins

    def green_at(self, arm: Arm) -> int:
        """When the main green of an arm begins, which comes after its arrow."""
        return max(g.start for g in self.greens if any(each.arm is arm for each in g.members))

    def stretch(self, length: int, arm: Arm) -> None:
        """Make the cycle so long, by holding the lights as they are when `arm` gets its green."""
        moment, extra = self.green_at(arm), length - self.length
        for k, green in enumerate(self.greens):
            if green.start > moment:
                self.greens[k] = green._replace(start=green.start + extra)
            elif green.start + green.length > moment:
                self.greens[k] = green._replace(length=green.length + extra)
        self.length = length

    def signals(self) -> list[Signal]:
        signals = []
        for start, length, members in self.greens:
            states = np.full(self.length, Light.RED, np.uint8)
            states[:length] = Light.GREEN
            states[length : length + YELLOW_STEPS] = Light.YELLOW
            states = np.roll(states, start + self.offset)
            signals += [
                Signal(m.lane.points[0].copy(), states.copy(), m.lane.id, True) for m in members
            ]
        return signals


def draw_protected(draws: Draws, arms: list[Arm]) -> list[Arm]:
    """The arms whose left turn has an arrow. The others turn on green, through gaps."""
    protected = []
    for road in _roads(arms):
        if draws.chance(0.75):
            protected += [arm for arm in road if arm.left_pocket]
    return protected


def draw_cycle(
    draws: Draws, arms: list[Arm], connectors: list[Connector], protected: list[Arm]
) -> Cycle:
    greens: list[Green] = []
    cycle = 0
    for road in _roads(arms):
        mine = [each for each in connectors if each.arm in road]
        arrows = [each for each in mine if each.way is Way.LEFT and each.arm in protected]
        others = [each for each in mine if each not in arrows]
        if arrows:
            greens.append(Green(cycle, ARROW_STEPS + draws.below(20), arrows))
            cycle += greens[-1].length + CHANGE_STEPS
        green = GREEN_STEPS + 30 * (max(arm.lanes_in for arm in road) - 1) + draws.below(50)
        # Whoever must turn across a steady stream gets a chance before it starts or after it ends.
        turning = {each.arm for each in others if each.way is Way.LEFT}
        for k, arm in enumerate(sorted(road, key=lambda arm: arm not in turning)):
            start = cycle + (STAGGER_STEPS if k and turning else 0)
            length = green + (STAGGER_STEPS if len(road) > 1 and arm in turning else 0)
            greens.append(Green(start, length, [each for each in others if each.arm is arm]))
        cycle = max(start + length for start, length, _ in greens) + CHANGE_STEPS
    return Cycle(arms, greens, cycle, draws.below(cycle))


def link_cycles(cycles: list[Cycle], links: list[tuple[Arm, Arm]]) -> None:
    """Give one plan to the lights that short streets join. Each link is the two ends of one.

    Their cycles get the same length, and a link turns green at both its ends at once, so that
    cars which enter it can leave it. Of links that form a loop, one is left as it falls.
    """
    cycle_at = {arm: cycle for cycle in cycles for arm in cycle.arms}
    lit = [(a, b) for a, b in links if a in cycle_at and b in cycle_at]
    far_ends = dict(lit) | {b: a for a, b in lit}
    linked: set[Cycle] = set()
    for first in far_ends:
        if cycle_at[first] in linked:
            continue
        group = [first]  # of each junction, the arm by which it was reached
        linked.add(cycle_at[first])
        for reached in group:
            for arm in cycle_at[reached].arms:
                if arm in far_ends and cycle_at[far_ends[arm]] not in linked:
                    group.append(far_ends[arm])
                    linked.add(cycle_at[far_ends[arm]])
        length = max(cycle_at[arm].length for arm in group)
        for arm in group:
            cycle_at[arm].stretch(length, arm)
        for arm in group[1:]:
            ours, theirs = cycle_at[arm], cycle_at[far_ends[arm]]
            ours.offset = theirs.offset + theirs.green_at(far_ends[arm]) - ours.green_at(arm)


def _roads(arms: list[Arm]) -> list[list[Arm]]:
    """The arms that cars come in by, each with the one opposite."""
    roads: list[list[Arm]] = []
    for arm in arms:
        if arm.lanes_in and not any(arm in road for road in roads):
            opposite = exits(arm, arms).get(Way.STRAIGHT)
            mutual = opposite and exits(opposite, arms).get(Way.STRAIGHT) is arm
            roads.append([arm, opposite] if opposite and mutual else [arm])
    return roads
