"""How like the logged drivers a policy moves.

`Evaluation.realism` is a dict of plain values, and the same as "realism" in the summary:

    displacement, speed_ratio, QUANTITY_distance    the `FIGURES`; None without a basis
    intervals        {figure: (low, high) or None}, at 95%
    drivers, scenes  how many were compared
    scenes_without_logs
    replay, coast    the figures and `intervals` of those two, in the policy's place
    distributions    {quantity: {unit, edges, policy, logs, policy_mean, logs_mean}}

The quantities are speed, acceleration, turn_rate, gap and time_to_collision. `policy` and `logs`
are the shares of the samples between the `edges`, and the means are of absolute values.
"""

import operator
import zlib
from collections.abc import Iterable
from typing import Any

import numpy as np

from drive.evaluation.intervals import difference_interval, jackknife_interval, mean_interval
from drive.evaluation.motion import BINS, QUANTITIES, Counts, Motion
from drive.scenes.scene import Floats

FIGURES = {  # with their units
    "displacement": "m",
    "speed_ratio": "",
    **{f"{name}_distance": quantity.unit for name, quantity in QUANTITIES.items()},
}
ENDS = ("replay", "coast")
_GROUPS = 64
_SHOWN_BINS = 50
_LEVELS = np.array([quantity.levels for quantity in QUANTITIES.values()])


class Tally:
    """The motion of any number of scenes, in little memory.

    Scenes fall into groups by their ids, and the intervals come from leaving out one at a time.
    The displacement is a plain mean, so its interval is worked out as that of `log_displacement`.
    """

    def __init__(self) -> None:
        self.groups: dict[int, Motion] = {}
        self.displacements: dict[str, tuple[float, int]] = {}  # summed metres and drivers, by scene
        self.scenes = self.scenes_without_logs = 0

    def add(self, scene: str, motion: Motion | None) -> None:
        if motion is None:
            self.scenes_without_logs += 1
            return
        self.scenes += 1
        self.displacements[scene] = motion.displacement, motion.drivers
        group = zlib.crc32(scene.encode(errors="replace")) % _GROUPS
        self.groups[group] = _total([motion, self.groups.get(group, _NOTHING)])

    def estimates(self, groups: Iterable[int]) -> Floats:
        """The figures of all scenes, and then a row without each of `groups`."""
        total = _total(self.groups.values())
        parts = (self.groups.get(group, _NOTHING) for group in groups)
        rests = (Motion._make(map(operator.sub, total, part)) for part in parts)
        return np.array([_figures(motion) for motion in (total, *rests)])


def describe_realism(tally: Tally, ends: dict[str, Tally]) -> dict[str, Any]:
    """What this module's first lines describe."""

    def figures(tally: Tally) -> dict[str, Any]:
        found = _with_intervals(tally.estimates(tally.groups), signed=False)
        metres, drivers = np.reshape(list(tally.displacements.values()), (-1, 2)).T
        found["intervals"]["displacement"] = mean_interval(metres, drivers, signed=False)
        return found

    total = _total(tally.groups.values())
    distributions = {
        name: {
            "unit": quantity.unit,
            "edges": quantity.levels[:: BINS // _SHOWN_BINS].round(6).tolist(),
            **_distribution("policy", total.driven[index], quantity.levels),
            **_distribution("logs", total.logged[index], quantity.levels),
        }
        for index, (name, quantity) in enumerate(QUANTITIES.items())
    }
    return figures(tally) | {
        "drivers": total.drivers,
        "scenes": tally.scenes,
        "scenes_without_logs": tally.scenes_without_logs,
        **{name: figures(end) for name, end in ends.items()},
        "distributions": distributions,
    }


def realism_difference(ours: Tally, theirs: Tally) -> dict[str, Any]:
    """Each figure of `ours` less that of `theirs`, with intervals that are paired by scene."""
    groups = sorted({*ours.groups, *theirs.groups})
    found = _with_intervals(ours.estimates(groups) - theirs.estimates(groups), signed=True)
    both = [id for id in ours.displacements if id in theirs.displacements]
    pairs = [(*ours.displacements[id], *theirs.displacements[id]) for id in both]
    found["intervals"]["displacement"] = difference_interval(*np.reshape(pairs, (-1, 4)).T)
    return found


_NO_COUNTS = np.zeros(_LEVELS.shape, np.int64)
_NOTHING = Motion(_NO_COUNTS, _NO_COUNTS, 0.0, 0)


def _total(motions: Iterable[Motion]) -> Motion:
    return Motion._make(sum(column) for column in zip(_NOTHING, *motions, strict=True))


def _figures(motion: Motion) -> Floats:
    """In the order of `FIGURES`; not finite where there is no basis."""
    with np.errstate(divide="ignore", invalid="ignore"):
        driven, logged = (
            counts / counts.sum(axis=1, keepdims=True) for counts in (motion.driven, motion.logged)
        )
        # In one dimension, the 1-Wasserstein distance is the area between the cumulative curves.
        distances = (np.abs((driven - logged).cumsum(axis=1))[:, :-1] * np.diff(_LEVELS)).sum(1)
        speed_ratio = (driven[0] * _LEVELS[0]).sum() / (logged[0] * _LEVELS[0]).sum()
        return np.array([np.divide(motion.displacement, motion.drivers), speed_ratio, *distances])


def _with_intervals(estimates: Floats, signed: bool) -> dict[str, Any]:
    values, intervals = {}, {}
    for key, column in zip(FIGURES, estimates.T, strict=True):
        known = np.isfinite(column)
        values[key] = float(column[0]) if known[0] else None
        intervals[key] = jackknife_interval(column[0], column[1:], signed) if known.all() else None
    return values | {"intervals": intervals}


def _distribution(whose: str, counts: Counts, levels: Floats) -> dict[str, Any]:
    samples = int(counts.sum())
    shown = np.add.reduceat(counts, np.arange(0, BINS, BINS // _SHOWN_BINS))
    mean = float((counts * np.abs(levels)).sum() / samples) if samples else None
    return {whose: (shown / max(samples, 1)).round(6).tolist(), f"{whose}_mean": mean}
