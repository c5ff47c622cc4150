"""Lines beside a reference line fold over on the inside of a kink or a very tight bend."""

from __future__ import annotations

import math

import numpy as np

from drive.scenes.scene import Floats

_BACKWARDS = 1e-3  # a shorter step back is rounding
_SEARCHED_POINTS = 32  # on each side of a fold, for the place where the line crosses itself


def unfold(points: Floats, ahead: Floats) -> Floats:
    """The line without its steps against `ahead`, the way of the road at each point.

    Its two ends stay where they are.
    """
    while len(points) > 2:
        is_back = (np.diff(points, axis=0) * (ahead[1:] + ahead[:-1])).sum(axis=1) < -_BACKWARDS
        if not is_back.any():
            break
        first = int(is_back.argmax())
        last = first + int(np.append(is_back[first:], False).argmin())
        if cut := crossing(points[: first + 1], points[last:]):
            before, corner, after = cut[0], cut[1], last + cut[2]
        else:
            before, after = max(first, 1), min(last + 1, len(points) - 1)
            is_inside = first > 0 and last < len(points) - 1
            corner = points[[first, last]].mean(axis=0)[None] if is_inside else points[:0]
        between = (ahead[[first]] + ahead[[last]])[: len(corner)] / 2
        points = np.concatenate([points[:before], corner, points[after:]])
        ahead = np.concatenate([ahead[:before], between, ahead[after:]])
    return points


def crossing(first: Floats, second: Floats) -> tuple[int, Floats, int] | None:
    """Where one line crosses, near its end, the beginning of another.

    Returns `(i, corner, j)`, for the line `first[:i]`, `corner`, `second[j:]`.
    """
    skipped = max(len(first) - _SEARCHED_POINTS, 0)
    a, b = (line[:, 0] + 1j * line[:, 1] for line in (first[skipped:], second[:_SEARCHED_POINTS]))
    a_steps, b_steps, apart = np.diff(a)[:, None], np.diff(b), b[:-1] - a[:-1, None]
    turn = (a_steps.conj() * b_steps).imag
    a_share, b_share = ((apart.conj() * steps).imag / turn for steps in (b_steps, a_steps))
    # The margin keeps the corner apart from the points that stay on either side of it.
    crosses = (a_share > 1e-6) & (a_share <= 1 + 1e-6) & (b_share >= -1e-6) & (b_share < 1 - 1e-6)
    for i, j in np.argwhere(crosses)[::-1].tolist():
        start, end = first[skipped + i : skipped + i + 2]
        corner = start + a_share[i, j] * (end - start)
        if math.dist(corner, first[-1]) <= 2 * math.dist(first[-1], second[0]):
            return skipped + i + 1, corner[None], j + 1
    return None
