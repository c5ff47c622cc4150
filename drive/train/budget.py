"""When a run is over, and how its progress is counted."""

import math

from drive.config.run import TrainConfig
from drive.storage.checkpoint import Position


class Budget:
    """Counts in steps or seconds, or in per cent if the run ends with the first of both."""

    def __init__(self, config: TrainConfig) -> None:
        self._validations = config.eval_count if config.eval_map_dir else 0
        self._steps = config.steps or math.inf
        self._seconds = 60 * (config.minutes or math.inf)
        if config.steps and config.minutes:
            self.total, self.unit = 100, "per cent"
        elif config.steps:
            self.total, self.unit = config.steps, "steps"
        else:
            self.total, self.unit = max(round(self._seconds), 1), "s"

    def share(self, position: Position) -> float:
        return min(max(position.steps / self._steps, position.seconds / self._seconds), 1.0)

    def validations(self, position: Position) -> int:
        """How many have fallen due. The last one does as the budget ends."""
        return int(self.share(position) * self._validations)

    def units(self, position: Position) -> int:
        if self.unit == "steps":
            return min(position.steps, self.total)
        return int(self.share(position) * self.total)
