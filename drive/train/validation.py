"""Scoring the policy on held-out scenes during a run, as `drive eval` would."""

from pathlib import Path
from typing import Any

from drive.config.env import MAP_SETTINGS, EnvConfig
from drive.config.run import RunConfig
from drive.env import Drive
from drive.errors import FormatError, SceneError
from drive.evaluation import evaluate
from drive.evaluation.figures import FIGURES, type_columns
from drive.policies.playback import Player
from drive.policies.policy import Policy
from drive.policies.trained import TrainedPolicy
from drive.stats import main_score
from drive.storage.checkpoint import Checkpoint
from drive.terminal.console import warn
from drive.train.bases import base_presets
from drive.train.plan import Plan


def _rules(env: EnvConfig) -> dict[str, Any]:
    """The run's own settings. The base presets', like random starts, only aid learning."""
    usual, own = RunConfig.resolve(*base_presets(env)).env.to_dict(), env.to_dict()
    changed = [key for key in own if key not in MAP_SETTINGS and own[key] != usual[key]]
    return {key: own[key] for key in (*changed, "task")}


class Validation:
    """Keeps the policy with the best score in a file. Bad scenes are refused on construction."""

    def __init__(self, plan: Plan, first: Checkpoint) -> None:
        config = plan.config
        self._network = None if config.policy.built_in else plan.network or config.policy.network
        map_dir, rules = config.train.eval_map_dir, _rules(config.env)
        env_class = plan.env_class or config.vec.env_class or Drive
        player = Player(self._policy(first), 0, rules | {"map_dir": map_dir}, env_class=env_class)
        # These are kept as they were read, so that scores compare whatever becomes of their paths.
        self._settings = rules
        self._settings.update(
            map_dir=player.pool, traffic=player.config.traffic, env_class=player.env_class
        )
        if why := player.why_skipped(player.first_scene()):
            raise SceneError(f"eval_map_dir: no scene in {map_dir} has a driver: {why}")
        self.best_score: float | None = None

    def resume(self, best: Path) -> None:
        """The earlier best is scored again, since the scenes may have changed."""
        try:
            if best.exists():
                figures = self._figures(Checkpoint.read(best))
                self.best_score = figures[main_score(figures)]
        except FormatError as error:
            warn(f"{error}; the next validation replaces it")

    def validate(self, checkpoint: Checkpoint, best: Path) -> dict[str, Any]:
        """The figures for the metrics. Of policies with equal scores, the later one is kept."""
        figures = self._figures(checkpoint)
        score = figures[main_score(figures)]
        if self.best_score is None or score >= self.best_score:
            try:
                checkpoint.policy_only().write(best)
                self.best_score = score
            except OSError as error:
                warn(f"{error}; training goes on")
        shown = {key: figures[key] for key in FIGURES if key in figures}
        return {
            f"eval_{key}": value
            for key, value in (shown | type_columns(figures["by_type"])).items()
        }

    def _figures(self, checkpoint: Checkpoint) -> dict[str, Any]:
        return evaluate(self._policy(checkpoint), **self._settings).summary()

    def _policy(self, checkpoint: Checkpoint) -> Policy:
        return TrainedPolicy("validation", checkpoint, self._network).policy()
