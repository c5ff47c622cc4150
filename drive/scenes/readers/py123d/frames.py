"""From a log's frames, at whatever times, to windows of steps at 10 Hz."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drive.errors import SceneError
from drive.scenes.scene import LOG_DT, Floats

Indices = NDArray[np.int64]

# In steps.
_LONGEST_WINDOW = 201
_LONGEST_GAP = 11.0  # Nothing is interpolated between frames that are further apart.
_ON_TIME = 0.1  # A frame this near to a step shows that step.
_JITTER = 0.3  # Waymo's frames are steps, although their times may be off by this much.


def frame_times(microseconds: Indices, is_waymo: bool) -> Floats:
    """Each frame's time, in steps since the first."""
    if len(back := np.flatnonzero(microseconds[1:] < microseconds[:-1])):
        raise SceneError(f"time runs backwards at frame {back[0] + 1:,}")
    times = (microseconds - microseconds[:1]).view(np.uint64) / (LOG_DT * 1e6)
    if is_waymo and (np.abs(np.diff(times) - 1) < _JITTER).all():
        return np.arange(len(times), dtype=float)
    return times


def windows(times: Floats) -> list[tuple[float, int]]:
    """The time and the steps of each. A log is cut at its gaps, and then into equal parts."""
    found = []
    gaps = np.flatnonzero(np.diff(times) > _LONGEST_GAP)
    starts, ends = np.append(times[:1], times[gaps + 1]), np.append(times[gaps], times[-1:])
    lasts = (ends - starts + _ON_TIME).astype(int)
    for start, last in zip(starts[lasts > 0].tolist(), lasts[lasts > 0].tolist(), strict=True):
        parts = last // _LONGEST_WINDOW + 1
        cuts = [(last + 1) * part // parts for part in range(parts + 1)]
        found += [(start + cuts[part], cuts[part + 1] - cuts[part]) for part in range(parts)]
    if not found:
        raise SceneError("the log has no two frames that are 0.1 to 1 s apart")
    return found


class Sampling(NamedTuple):
    """Where a window's steps lie among the frames of one file."""

    rows: Indices  # the file's rows that the window needs, in order of time
    before: Indices  # [steps], an index into `rows`, as is `after`
    after: Indices
    share: Floats  # [steps], from 0 at `before` to 1 at `after`
    between: NDArray[np.bool_]  # [steps], whether the two frames enclose the step closely
    on_time: NDArray[np.bool_]  # [steps], whether the nearer one shows the step itself

    @property
    def nearest(self) -> Indices:
        return np.where(self.share < 0.5, self.before, self.after)

    def resampled(
        self, states: Floats, seen: NDArray[np.bool_]
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """From [k, objects, rows] to [k, objects, steps], and which of those are valid.

        The states begin with x, y, z and heading.
        """
        first, change = states[..., self.before], states[..., self.after] - states[..., self.before]
        change[3] = (change[3] + np.pi) % (2 * np.pi) - np.pi
        both = seen[:, self.before] & seen[:, self.after] & self.between & (self.share > 0)
        values = np.where(both, first + self.share * change, states[..., self.nearest])
        return values, both | (seen[:, self.nearest] & self.on_time)


def sampling(times: Floats, rows: Indices, steps: Floats) -> Sampling | None:
    """`rows` has a file's row for each frame, or -1. None if the file has no row at all."""
    times, rows = times[rows >= 0], rows[rows >= 0]
    if not len(rows):
        return None
    # A row that several frames name was recorded once, at the first of them.
    is_new = np.diff(rows, prepend=-1) != 0
    times, rows = times[is_new], rows[is_new]
    following = times.searchsorted(steps, "right")
    before, after = np.maximum(following - 1, 0), np.minimum(following, len(times) - 1)
    gap = times[after] - times[before]
    share = np.where(gap > 0, (steps - times[before]) / np.where(gap > 0, gap, 1), 0)
    off = np.minimum(np.abs(steps - times[before]), np.abs(steps - times[after]))
    used, places = np.unique([*before, *after], return_inverse=True)
    between = (gap > 0) & (gap <= _LONGEST_GAP)
    before, after = places.reshape(2, -1)
    return Sampling(rows[used], before, after, share, between, off <= _ON_TIME)
