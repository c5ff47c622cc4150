"""What an evaluation found, per scene and over all."""

import csv
import io
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from drive.evaluation.intervals import Interval, count_interval, mean_interval, share_interval
from drive.system.files import atomic_write

Totals = Mapping[str, float]  # each episode statistic, summed over one scene

_SHARES = (
    "score",
    "completion_rate",
    "collision_rate",
    "at_fault_collision_rate",
    "offroad_rate",
    "red_light_rate",
    "stop_sign_rate",
)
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
_FORMULA_STARTS = ("=", "+", "-", "@")


def _fractions(totals: Totals) -> dict[str, tuple[float, float]]:
    """Each measure of a scene as a numerator and a denominator, so that scenes can be pooled."""
    fractions = {key: (totals[key], totals["n"]) for key in _SHARES}
    for key, events in _PER_KM.items():
        fractions[key] = sum(totals[event] for event in events), totals["distance"] / 1000
    others = (key for key in totals if key not in (*fractions, "n"))
    return fractions | {key: (totals[key], totals["n"]) for key in others}


def _divide(top: float, bottom: float) -> float | None:
    return top / bottom if bottom else None


def headlines(summary: Mapping[str, Any]) -> list[str]:
    """The figures worth showing to a reader. Without logs there is no displacement from them."""
    keys = (key for key in _HEADLINES if summary[key] is not None)
    return [key for key in keys if summary[key] or key != "log_displacement"]


def measures(totals: Totals) -> dict[str, Any]:
    """The figures of one scene. One without a basis, such as a rate over 0 km, is None."""
    fractions = _fractions(totals).items()
    return {"n": int(totals["n"])} | {key: _divide(*fraction) for key, fraction in fractions}


@dataclass(frozen=True)
class Evaluation:
    policy: str
    seed: int
    totals: dict[str, Totals]  # by scene, in the order of the source
    skipped: dict[str, str]  # scenes without a driver, and why

    def scenes(self) -> list[dict[str, Any]]:
        """The figures of each scene, worst first."""
        rows = [{"scene": scene} | measures(totals) for scene, totals in self.totals.items()]
        return sorted(rows, key=lambda r: (r["score"], -r["collision_rate"], -r["offroad_rate"]))

    def summary(self) -> dict[str, Any]:
        """The figures over all agents, with their 95% intervals under "intervals"."""
        scenes = [_fractions(totals) for totals in self.totals.values()]
        agents = sum(totals["n"] for totals in self.totals.values())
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
        return values | {
            "intervals": intervals,
            "policy": self.policy,
            "seed": self.seed,
            "scenes": len(scenes),
            "skipped_scenes": len(self.skipped),
            "skipped": self.skipped,
        }

    def write_csv(self, path: str | os.PathLike[str]) -> None:
        rows = self.scenes()
        text = io.StringIO()
        writer = csv.writer(text)
        writer.writerow(rows[0])
        writer.writerows(map(_cell, row.values()) for row in rows)
        with atomic_write(path) as file:
            file.write(text.getvalue().encode(errors="backslashreplace"))


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.7g}"
    # A spreadsheet would run such a name as a formula; the apostrophe makes it text.
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
