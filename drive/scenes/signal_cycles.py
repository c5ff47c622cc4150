"""Conflict-free traffic light cycles, for maps that say where the lights are but not when."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from drive.scenes.scene import Floats, Light, Road, Signal

# In steps of 0.1 s. Phases are short because a four-way junction needs four of them.
GREEN_STEPS = 60
YELLOW_STEPS = 30
ALL_RED_STEPS = 10
CAR_WIDTH = 2.4


def junction_signals(approaches: Sequence[Sequence[Road]], offset: int = 0) -> list[Signal]:
    """A cyclic light for every connector of a junction, in the order given.

    An approach is the connectors (lanes through the junction) that leave one incoming road; they
    all show the same colour. Approaches share a phase only if their connectors stay a car's width
    apart. The cycle starts `offset` steps after the first phase turns green.
    """
    approaches = [approach for approach in approaches if approach]
    phases = _assign_phases([_segments(approach) for approach in approaches])
    phase_steps = GREEN_STEPS + YELLOW_STEPS + ALL_RED_STEPS
    cycle = np.full(phase_steps * len(set(phases)), Light.RED, np.uint8)
    cycle[:GREEN_STEPS] = Light.GREEN
    cycle[GREEN_STEPS : GREEN_STEPS + YELLOW_STEPS] = Light.YELLOW
    signals = []
    for approach, phase in zip(approaches, phases, strict=True):
        states = np.roll(cycle, phase * phase_steps - offset)
        signals += [
            Signal(lane.points[0].copy(), states.copy(), lane.id, cyclic=True) for lane in approach
        ]
    return signals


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
