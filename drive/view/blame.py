"""Whom an agent collided with, and whether it was at fault.

The core reports only that an agent collided. This follows `csrc/kernel/judge/incidents.c`.
"""

import numpy as np
from numpy.typing import NDArray

from drive.drawing.picture import Table

_MOMENTS = np.linspace(0, 1, 65)[:, None]  # shares of a step at which boxes are compared
_HEIGHT_SLACK = 0.5  # metres
_STANDING = 0.1  # m/s
_FASTEST = 150.0  # m/s; an object that moved faster was put in a new place


def other_party(before: Table, after: Table, own: int, dt: float) -> tuple[int | None, bool]:
    """The index in `after` of what the object at index `own` touched, and whether `own` is at
    fault. Of several, it is one for which `own` is at fault.
    """
    heights = (after["height"] + after["height"][own]) / 2 + _HEIGHT_SLACK
    level = np.abs(after["z"] - after["z"][own]) < heights
    level[own] = False
    if not level.any():
        return None, False
    gaps = np.where(level, _least_gaps(before, after, own, dt), np.inf)
    # A graze can fall between two moments. Then it was the object that came nearest.
    touched = np.flatnonzero(gaps <= max(gaps.min(), 0))

    places = after["x"] + 1j * after["y"]
    ahead = ((places[touched] - places[own]) * np.exp(-1j * after["heading"][own])).real
    speed = after["speed"][own]
    blamed = (abs(speed) > _STANDING) & (np.sign(speed) * ahead > -after["length"][own] / 2)
    return int(touched[blamed.argmax()]), bool(blamed.any())


def _least_gaps(before: Table, after: Table, own: int, dt: float) -> NDArray[np.float64]:
    """How near each box came to that of `own` during the step. Not positive if they touched."""
    end, end_heading = after["x"] + 1j * after["y"], after["heading"]
    same = after["id"][:, None] == before["id"]
    was = same.argmax(axis=1)
    start, start_heading = (before["x"] + 1j * before["y"])[was], before["heading"][was]
    moved = same.any(axis=1) & (np.abs(end - start) < _FASTEST * dt)
    turn = np.angle(np.exp(2j * (start_heading - end_heading))) / 2  # a flipped box is the same
    places = end + _MOMENTS * moved * (start - end)
    facings = np.exp(1j * (end_heading + _MOMENTS * moved * turn))

    offsets, turns = places - places[:, [own]], facings / facings[:, [own]]
    cos, sin = np.abs(turns.real), np.abs(turns.imag)
    gaps = []
    for first, second in ((slice(own, own + 1), slice(None)), (slice(None), slice(own, own + 1))):
        seen = offsets / facings[:, first]
        length, width = after["length"][second], after["width"][second]
        gaps += [
            np.abs(seen.real) - (after["length"][first] + length * cos + width * sin) / 2,
            np.abs(seen.imag) - (after["width"][first] + length * sin + width * cos) / 2,
        ]
    least: NDArray[np.float64] = np.max(gaps, axis=0).min(axis=0)
    return least
