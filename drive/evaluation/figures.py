"""From the scenes' totals to the figures that are reported, and their intervals."""

import math
from collections.abc import Collection, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from drive.evaluation.intervals import (
    Interval,
    count_interval,
    difference_interval,
    mean_interval,
    share_interval,
)

Totals = Mapping[str, float]  # each episode statistic, summed over one scene


class Figure(NamedTuple):
    """A score and a rate lie between 0 and 1 in each episode. A rate is shown as a percentage."""

    label: str
    kind: Literal["score", "rate", "per_km", "mean"]
    more_is_better: bool = False
    main: bool = False  # Under the goal task, the report shows it without being asked.
    events: tuple[str, ...] = ()  # the statistics that a figure per kilometre adds up


_OFF = "offroad_events"
# What the printed result, the report and training's validation show, in this order. A figure whose
# statistics an evaluation lacks is left out. Statistics without a line here are plain means, which
# only the summary and the CSV have.
FIGURES = {
    "driving_score": Figure("Driving score", "score", more_is_better=True),
    "route_progress": Figure("Progress", "score", more_is_better=True),
    "ttc_compliance": Figure("Time to collision", "score", more_is_better=True),
    "speed_compliance": Figure("Speed limit", "score", more_is_better=True),
    "fault_compliance": Figure("No fault", "score", more_is_better=True),
    "drivable_compliance": Figure("On the road", "score", more_is_better=True),
    "direction_compliance": Figure("Direction", "score", more_is_better=True),
    "score": Figure("Score", "score", more_is_better=True, main=True),
    "scene_score": Figure("Mean over scenes", "score", more_is_better=True),
    "arrival_score": Figure("Arrival score", "score", more_is_better=True, main=True),
    "completion_rate": Figure("Reached goal", "rate", more_is_better=True),
    "collision_rate": Figure("Collided", "rate", main=True),
    "at_fault_collision_rate": Figure("At fault", "rate"),
    "offroad_rate": Figure("Off-road", "rate", main=True),
    "red_light_rate": Figure("Red light", "rate", main=True),
    "stop_sign_rate": Figure("Stop sign", "rate"),
    "wrong_way_rate": Figure("Wrong way", "rate", main=True),
    "stall_rate": Figure("Stalled", "rate", main=True),
    "comfort": Figure("Comfort", "score", more_is_better=True, main=True),
    "at_fault_per_km": Figure(
        "Faults per km", "per_km", main=True, events=("at_fault_collisions", _OFF)
    ),
    "incidents_per_km": Figure("Incidents per km", "per_km", events=("collisions", _OFF)),
    "collisions_per_km": Figure("Collisions per km", "per_km", events=("collisions",)),
    "offroad_per_km": Figure("Off-road per km", "per_km", events=(_OFF,)),
    "log_displacement": Figure("Metres from log", "mean"),
    "episode_return": Figure("Return", "mean", more_is_better=True),
    "episode_length": Figure("Steps", "mean"),
}
# Under the route task, the main figures are the driving score and what it is made of.
ROUTE_MAIN = (
    *("driving_score", "route_progress", "ttc_compliance", "speed_compliance", "comfort"),
    *("fault_compliance", "drivable_compliance", "direction_compliance", "red_light_rate"),
)
# For each score, the columns of a scene with the baseline's, and with the difference from that.
COMPARED = {
    "driving_score": ("baseline_driving_score", "driving_score_difference"),
    "score": ("baseline_score", "score_difference"),
}


def _fractions(totals: Totals) -> dict[str, tuple[float, float]]:
    """Each figure of a scene as a numerator and a denominator, so that scenes can be pooled."""
    fractions = {key: (total, totals["n"]) for key, total in totals.items() if key != "n"}
    fractions["scene_score"] = totals["score"] / totals["n"], 1.0
    for key, figure in FIGURES.items():
        if figure.events and all(event in totals for event in figure.events):
            fractions[key] = sum(totals[event] for event in figure.events), totals["distance"] / 1e3
    return {key: fractions[key] for key in FIGURES if key in fractions} | fractions


def _divide(top: float, bottom: float) -> float | None:
    return top / bottom if bottom else None


def headlines(summary: Mapping[str, Any]) -> list[str]:
    """The figures worth showing to a reader. Without logs there is no displacement from them."""
    order = dict.fromkeys((*ROUTE_MAIN, *FIGURES)) if "driving_score" in summary else FIGURES
    keys = (key for key in order if summary.get(key) is not None)
    return [key for key in keys if summary[key] or key != "log_displacement"]


def type_columns(by_type: Mapping[str, Mapping[str, Any]]) -> dict[str, Any]:
    """Figures by type as flat keys, such as `cyclist_score`. A single type needs none."""
    known = {key for figures in by_type.values() for key in figures}
    return {
        f"{type}_{key}": figures.get(key)
        for type, figures in by_type.items()
        for key in ("n", *FIGURES)
        if len(by_type) > 1 and key in known and key != "scene_score"
    }


def measures(totals: Totals) -> dict[str, Any]:
    """The figures of one scene. One without a basis, such as a rate over 0 km, is None."""
    values = {key: _divide(*fraction) for key, fraction in _fractions(totals).items()}
    del values["scene_score"]
    return {"n": int(totals["n"])} | values


def pooled(by_scene: Collection[Totals]) -> dict[str, Any]:
    """The figures over all agents, with their 95% intervals under "intervals"."""
    scenes = [_fractions(totals) for totals in by_scene]
    agents = sum(totals["n"] for totals in by_scene)
    values: dict[str, Any] = {"n": int(agents)}
    intervals: dict[str, Interval | None] = {}
    for key in scenes[0]:
        tops, bottoms = np.array([scene[key] for scene in scenes]).T
        values[key] = _divide(math.fsum(tops), math.fsum(bottoms))
        kind = FIGURES[key].kind if key in FIGURES else "mean"
        if values[key] is None:
            intervals[key] = None
        elif kind == "per_km":
            intervals[key] = count_interval(tops, bottoms)
        elif kind == "mean":
            intervals[key] = mean_interval(tops, bottoms, signed="return" in key)
        else:
            intervals[key] = share_interval(tops, bottoms, agents)
    return values | {"intervals": intervals}


def differences(ours: Mapping[str, Totals], theirs: Mapping[str, Totals]) -> dict[str, Any]:
    """Each figure of `ours` less that of `theirs`, paired over the scenes that both have."""
    pairs = [(_fractions(ours[id]), _fractions(theirs[id])) for id in ours if id in theirs]
    values: dict[str, float | None] = {}
    intervals: dict[str, Interval | None] = {}
    for key in _fractions(next(iter(ours.values()))):
        columns = np.reshape([(*a[key], *b[key]) for a, b in pairs], (-1, 4)).T
        first, second = (_divide(*map(math.fsum, side)) for side in (columns[:2], columns[2:]))
        values[key] = None if first is None or second is None else first - second
        intervals[key] = None if values[key] is None else difference_interval(*columns)
    return values | {"intervals": intervals, "scenes": len(pairs)}
