"""From the scenes' totals to the figures that are reported, and their intervals."""

import math
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from drive.evaluation.intervals import (
    Interval,
    count_interval,
    difference_interval,
    mean_interval,
    share_interval,
)

Totals = Mapping[str, float]  # each episode statistic, summed over one scene

# These open a row of figures. Later shares keep their place among the totals, so that no column
# of the CSV moves.
_LEADING_SHARES = (
    "score",
    "completion_rate",
    "collision_rate",
    "at_fault_collision_rate",
    "offroad_rate",
    "red_light_rate",
    "stop_sign_rate",
)
_SHARES = (*_LEADING_SHARES, "wrong_way_rate")
_PER_KM = {
    "incidents_per_km": ("collisions", "offroad_events"),
    "collisions_per_km": ("collisions",),
    "offroad_per_km": ("offroad_events",),
}
_HEADLINES = (
    "score",
    "scene_score",
    *_SHARES[1:],
    *_PER_KM,
    "log_displacement",
    "episode_return",
    "episode_length",
)


def _fractions(totals: Totals) -> dict[str, tuple[float, float]]:
    """Each measure of a scene as a numerator and a denominator, so that scenes can be pooled."""
    fractions = {key: (totals[key], totals["n"]) for key in _LEADING_SHARES}
    for key, events in _PER_KM.items():
        fractions[key] = sum(totals[event] for event in events), totals["distance"] / 1000
    others = (key for key in totals if key not in (*fractions, "n"))
    return fractions | {key: (totals[key], totals["n"]) for key in others}


def _divide(top: float, bottom: float) -> float | None:
    return top / bottom if bottom else None


def headlines(summary: Mapping[str, Any]) -> list[str]:
    """The figures worth showing to a reader. Without logs there is no displacement from them."""
    keys = (key for key in _HEADLINES if summary.get(key) is not None)
    return [key for key in keys if summary[key] or key != "log_displacement"]


def measures(totals: Totals) -> dict[str, Any]:
    """The figures of one scene. One without a basis, such as a rate over 0 km, is None."""
    fractions = _fractions(totals).items()
    return {"n": int(totals["n"])} | {key: _divide(*fraction) for key, fraction in fractions}


def pooled(by_scene: Collection[Totals]) -> dict[str, Any]:
    """The figures over all agents, with their 95% intervals under "intervals"."""
    scenes = [_fractions(totals) for totals in by_scene]
    agents = sum(totals["n"] for totals in by_scene)
    values: dict[str, Any] = {"n": int(agents)}
    intervals: dict[str, Interval | None] = {}
    for key in scenes[0]:
        tops, bottoms = np.array([scene[key] for scene in scenes]).T
        values[key] = _divide(math.fsum(tops), math.fsum(bottoms))
        if values[key] is None:
            intervals[key] = None
        elif key in _SHARES:
            intervals[key] = share_interval(tops, bottoms)
        elif key in _PER_KM:
            intervals[key] = count_interval(tops, bottoms)
        else:
            intervals[key] = mean_interval(tops, bottoms, signed="return" in key)
    scores = np.array([top / bottom for top, bottom in (scene["score"] for scene in scenes)])
    values["scene_score"] = math.fsum(scores) / len(scores)
    intervals["scene_score"] = share_interval(scores, np.ones(len(scores)), agents)
    return values | {"intervals": intervals}


def differences(ours: Mapping[str, Totals], theirs: Mapping[str, Totals]) -> dict[str, Any]:
    """Each figure of `ours` less that of `theirs`, paired over the scenes that both have."""

    def fractions(totals: Totals) -> dict[str, tuple[float, float]]:
        return _fractions(totals) | {"scene_score": (totals["score"] / totals["n"], 1.0)}

    pairs = [
        (fractions(ours[scene]), fractions(theirs[scene])) for scene in ours if scene in theirs
    ]
    values: dict[str, float | None] = {}
    intervals: dict[str, Interval | None] = {}
    for key in fractions(next(iter(ours.values()))):
        columns = np.reshape([(*a[key], *b[key]) for a, b in pairs], (-1, 4)).T
        first, second = (_divide(*map(math.fsum, side)) for side in (columns[:2], columns[2:]))
        values[key] = None if first is None or second is None else first - second
        intervals[key] = None if values[key] is None else difference_interval(*columns)
    return values | {"intervals": intervals, "scenes": len(pairs)}
