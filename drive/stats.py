"""Averages of episode statistics."""

from collections.abc import Iterable, Mapping
from typing import Any

from drive._core import STATS, with_ratios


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

    def report(self) -> dict[str, Any]:
        """`means` for JSON output: always every info key, with None for no episodes."""
        return dict.fromkeys((*STATS, "at_fault_per_km")) | self.means()
