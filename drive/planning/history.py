"""The last second of a world's objects."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.scenes.scene import LOG_DT, Floats, Tracks

SAMPLES = 11  # LOG_DT apart, of which the last is the present
MOTION = ("x", "y", "heading", "speed")
_AGO = np.arange(SAMPLES - 1, -1, -1, dtype=np.float64)
_JUMP = 5.0  # metres beyond what its speed explains, by which an object has started anew elsewhere
_NO_PAST = np.empty((0, 0, len(MOTION)))
_HEADING, _SPEED = MOTION.index("heading"), MOTION.index("speed")


def logged_past(tracks: Tracks, frame: int) -> Floats:
    """[frames, objects, MOTION] of the second before `frame`, with NaN for the absent."""
    frames = slice(max(frame - SAMPLES + 1, 0), frame if frame < tracks.steps else 0)
    x, y, heading, vx, vy = (
        getattr(tracks, name)[:, frames].T for name in ("x", "y", "heading", "vx", "vy")
    )
    with np.errstate(invalid="ignore"):  # What is not valid may hold anything.
        speed = np.copysign(np.hypot(vx, vy), vx * np.cos(heading) + vy * np.sin(heading))
        motion = np.stack([x, y, _wrapped(heading), speed], axis=-1)
    return np.where(tracks.valid[:, frames].T[..., None], motion, np.nan)


def _wrapped(angles: Floats) -> Floats:
    return angles - 2 * np.pi * np.round(angles / (2 * np.pi))


class History:
    """Times are in frames of a log, counted from the start of the world's run."""

    def __init__(self, past: Floats = _NO_PAST, jump: float = _JUMP) -> None:
        """`past` is as from `logged_past`, and the keys of its objects count up from 0."""
        self._times, self._motion = np.arange(-len(past), 0.0), past
        self._keys, self._jump = np.arange(past.shape[1]), jump

    def add(self, time: float, keys: NDArray[Any], motion: Floats) -> Floats:
        """Note where these objects are now. Returns their [objects, SAMPLES, MOTION]."""
        time = round(time, 6)
        first = max(np.searchsorted(self._times, time - _AGO[0], "right") - 1, 0)
        kept = slice(first, np.searchsorted(self._times, time))  # A restore goes back in time.
        columns = self._columns(keys)
        times = np.append(self._times[kept], time)
        table = np.full((len(times), len(self._keys), len(MOTION)), np.nan)
        table[:-1], table[-1, columns] = self._motion[kept], motion
        if len(times) > 1:
            last, now = table[-2:]
            fastest = np.maximum(np.abs(last[:, _SPEED]), np.abs(now[:, _SPEED]))
            moved = np.hypot(*(now[:, :2] - last[:, :2]).T)
            table[:-1, moved > self._jump + fastest * (time - times[-2]) * LOG_DT] = np.nan
        self._times, self._motion = times, table
        return _resampled(times, table[:, columns], time - _AGO).swapaxes(0, 1)

    def _columns(self, keys: NDArray[Any]) -> NDArray[np.intp]:
        """Where the objects are kept. When new ones come, those that are long gone are dropped."""
        columns = np.searchsorted(self._keys, keys)
        if len(self._keys) and (self._keys.take(columns, mode="clip") == keys).all():
            return columns
        recent = ~np.isnan(self._motion[..., 0]).all(axis=0)
        joined = np.union1d(self._keys[recent], keys)
        motion = np.full((len(self._times), len(joined), len(MOTION)), np.nan)
        motion[:, np.searchsorted(joined, self._keys[recent])] = self._motion[:, recent]
        self._keys, self._motion = joined, motion
        return np.searchsorted(joined, keys)


def _resampled(times: Floats, motion: Floats, wanted: Floats) -> Floats:
    if len(times) == len(wanted) and (times == wanted).all():
        return motion
    places = np.interp(wanted, times, np.arange(len(times))).round(4)
    before, after = motion[np.floor(places).astype(int)], motion[np.ceil(places).astype(int)]
    change = after - before
    change[..., _HEADING] = _wrapped(change[..., _HEADING])
    between: Floats = before + (places % 1)[:, None, None] * change
    between[..., _HEADING] = _wrapped(between[..., _HEADING])
    between[wanted < times[0] - 1e-4] = np.nan
    return between
