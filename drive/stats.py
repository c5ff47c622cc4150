"""Averages of episode statistics, and what an episode lost of its driving score."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

from drive._core import STATS_BY_TASK, with_ratios


def main_score(figures: Container[str]) -> str:
    """The key of the score that the task of these figures is judged by."""
    return "driving_score" if "driving_score" in figures else "score"


class Loss(NamedTuple):
    """An episode has it if its `statistic` is below `least` or above `most`."""

    statistic: str
    label: str
    brief: str
    least: float = 1.0
    most: float = float("inf")

    def applies(self, episodes: Mapping[str, Any]) -> Any:
        values = episodes[self.statistic]
        return (values < self.least) | (values > self.most)


# What lowers a driving score, the gravest first. The limits are those of csrc/kernel/route/marks.c.
LOSSES = {
    "at_fault": Loss("fault_compliance", "Collided at fault", "at fault"),
    "offroad": Loss("drivable_compliance", "Left the road", "off-road"),
    "red_light": Loss("red_light_rate", "Ran a red light", "red light", least=0, most=0),
    "stall": Loss("route_progress", "Made almost no progress", "no progress", least=0.2),
    "wrong_way": Loss("direction_compliance", "Drove the wrong way", "wrong way"),
    "too_close": Loss("ttc_compliance", "Came too close", "too close"),
    "discomfort": Loss("comfort", "Drove uncomfortably", "uncomfortable"),
    "speeding": Loss("speed_compliance", "Drove too fast", "too fast"),
    "behind": Loss("route_progress", "Made less progress", "behind"),
}


def averageable(infos: Iterable[Mapping[str, Any]]) -> Iterator[dict[str, float]]:
    """What can be averaged and written as JSON. An env class may add anything to the infos."""
    for info in infos:
        if info.get("n"):
            yield {
                key: float(value)
                for key, value in info.items()
                if isinstance(value, Real) and math.isfinite(value)
            }


class EpisodeMeans:
    """Gathers info dicts, each weighted by its `n`."""

    def __init__(self) -> None:
        self.n = 0
        self._sums: dict[str, float] = {}

    def add(self, infos: Iterable[Mapping[str, float]]) -> None:
        for info in infos:
            self.n += int(info["n"])
            for key, value in info.items():
                self._sums[key] = self._sums.get(key, 0.0) + value * info["n"]

    def means(self) -> dict[str, float]:
        """The info keys over all episodes so far; only `n` while there are none."""
        means = {key: total / self.n for key, total in self._sums.items()} | {"n": self.n}
        return with_ratios(means) if "at_fault_per_km" in means else means

    def report(self, task: str = "goal") -> dict[str, Any]:
        """`means` for JSON output: always every info key of the task, with None for no episodes."""
        return dict.fromkeys((*STATS_BY_TASK[task], "at_fault_per_km")) | self.means()
