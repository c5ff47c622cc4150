"""Scoring the policy on held-out scenes during a run, as `drive eval` would."""

from pathlib import Path
from typing import Any

from drive.errors import FormatError, SceneError
from drive.evaluation import evaluate
from drive.policies.playback import Player
from drive.policies.policy import Policy
from drive.policies.trained import TrainedPolicy
from drive.storage.checkpoint import Checkpoint
from drive.terminal.console import warn

FIGURES = ("score", "scene_score", "completion_rate", "collision_rate", "offroad_rate")


class Validation:
    """Keeps the policy with the best score in a file. Bad scenes are refused on construction."""

    def __init__(self, map_dir: str, first: Checkpoint, network: type | str | None) -> None:
        self._network = network
        player = Player(self._policy(first), 0, {"map_dir": map_dir})
        self._scenes = player.pool  # kept open, so that scores compare whatever becomes of the path
        if why := player.why_skipped(player.first_scene()):
            raise SceneError(f"eval_map_dir: no scene in {map_dir} has a driver: {why}")
        self.best_score: float | None = None

    def resume(self, best: Path) -> None:
        """The earlier best is scored again, since the scenes may have changed."""
        try:
            if best.exists():
                self.best_score = self._figures(Checkpoint.read(best))["score"]
        except FormatError as error:
            warn(f"{error}; the next validation replaces it")

    def validate(self, checkpoint: Checkpoint, best: Path) -> dict[str, Any]:
        """The figures for the metrics. Of policies with equal scores, the later one is kept."""
        figures = self._figures(checkpoint)
        if self.best_score is None or figures["score"] >= self.best_score:
            try:
                checkpoint.policy_only().write(best)
                self.best_score = figures["score"]
            except OSError as error:
                warn(f"{error}; training goes on")
        return {f"eval_{key}": figures[key] for key in FIGURES}

    def _figures(self, checkpoint: Checkpoint) -> dict[str, Any]:
        return evaluate(self._policy(checkpoint), map_dir=self._scenes).summary()

    def _policy(self, checkpoint: Checkpoint) -> Policy:
        return TrainedPolicy("validation", checkpoint, self._network).policy()
