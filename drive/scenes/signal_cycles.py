"""Conflict-free traffic light cycles, for maps that say where the lights are but not when."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from drive.scenes.scene import Floats, Light, Road, Signal

# In steps of 0.1 s. Phases are short because a four-way junction needs four of them.
GREEN_STEPS = 60
YELLOW_STEPS = 30
ALL_RED_STEPS = 10
CAR_WIDTH = 2.4


def junction_signals(approaches: Sequence[Sequence[Road]], offset: int = 0) -> list[Signal]:
    """A cyclic light for every connector of a junction, in the order given.

    An approach is the connectors (lanes through the junction) that leave one incoming road.
    Approaches share a phase only if their connectors stay a car's width apart. The connectors of
    one incoming lane show one colour, and are also green in any other phase that they do not
    disturb. The cycle starts `offset` steps after the first phase turns green.
    """
    approaches = [approach for approach in approaches if approach]
    phases = _assign_phases([_segments(approach) for approach in approaches])
    forks: dict[tuple[int, float, float], list[Road]] = {}
    for number, approach in enumerate(approaches):
        for lane in approach:
            forks.setdefault(_fork(number, lane), []).append(lane)
    segments = {fork: _segments(lanes) for fork, lanes in forks.items()}
    green = {fork: [phase == phases[fork[0]] for phase in sorted(set(phases))] for fork in forks}
    for fork, mine in green.items():
        for phase in range(len(mine)):
            others = (other for other in forks if other[0] != fork[0] and green[other][phase])
            mine[phase] = mine[phase] or not any(
                _conflict(segments[fork], segments[other]) for other in others
            )
    return [
        Signal(lane.points[0].copy(), _cycle(green[_fork(number, lane)], offset), lane.id, True)
        for number, approach in enumerate(approaches)
        for lane in approach
    ]


def _fork(approach: int, lane: Road) -> tuple[int, float, float]:
    """Equal for the connectors that leave one incoming lane."""
    return approach, round(float(lane.points[0, 0]), 1), round(float(lane.points[0, 1]), 1)


def _cycle(green: Sequence[bool], offset: int) -> NDArray[np.uint8]:
    states = np.full((len(green), GREEN_STEPS + YELLOW_STEPS + ALL_RED_STEPS), Light.RED, np.uint8)
    for phase in np.flatnonzero(green).tolist():
        states[phase] = Light.GREEN
        if len(green) == 1 or not green[(phase + 1) % len(green)]:
            states[phase, GREEN_STEPS:] = Light.YELLOW
            states[phase, -ALL_RED_STEPS:] = Light.RED
    return np.roll(states.ravel(), -offset)


def _assign_phases(approaches: Sequence[Floats]) -> list[int]:
    """Give each approach the first phase in which it meets no earlier one."""
    phases: list[int] = []
    for approach in approaches:
        earlier = zip(approaches, phases, strict=False)
        taken = {phase for other, phase in earlier if _conflict(approach, other)}
        phases.append(min(set(range(len(taken) + 1)) - taken))
    return phases


def _segments(lanes: Sequence[Road]) -> Floats:
    """The rows x0, y0, x1, y1 of all segments. A lane of one point is a segment of no length."""
    starts = [lane.points[: max(len(lane.points) - 1, 1), :2] for lane in lanes]
    ends = [lane.points[min(len(lane.points) - 1, 1) :, :2] for lane in lanes]
    return np.hstack([np.concatenate(starts), np.concatenate(ends)]).T


def _conflict(a: Floats, b: Floats) -> bool:
    if (_straddles(a, b) & _straddles(b, a).T).any():
        return True
    return _ends_come_near(a, b) or _ends_come_near(b, a)


def _straddles(a: Floats, b: Floats) -> np.ndarray:
    """[a, b]: whether the ends of b's segment lie on different sides of the line through a's."""
    x0, y0, x1, y1 = a[:, :, None]
    start_side = (x1 - x0) * (b[1] - y0) - (y1 - y0) * (b[0] - x0)
    end_side = (x1 - x0) * (b[3] - y0) - (y1 - y0) * (b[2] - x0)
    return start_side * end_side < 0


def _ends_come_near(a: Floats, b: Floats) -> bool:
    """Whether an end of one of b's segments is within a car's width of one of a's."""
    x0, y0, x1, y1 = a[:, :, None]
    dx, dy = x1 - x0, y1 - y0
    x, y = np.concatenate([b[0], b[2]]) - x0, np.concatenate([b[1], b[3]]) - y0
    along = np.clip((x * dx + y * dy) / np.maximum(dx * dx + dy * dy, 1e-12), 0.0, 1.0)
    x, y = x - along * dx, y - along * dy
    return bool((x * x + y * y < CAR_WIDTH * CAR_WIDTH).any())
