"""`gymnasium.make("drive:Drive-v0")`: the ego car alone, among replayed or reactive traffic."""

from typing import Any

import gymnasium
import numpy as np

from drive.adapters import episodes
from drive.adapters.info_types import SceneId
from drive.adapters.observations import Observation, shown, shown_space
from drive.env import Drive
from drive.vector.settings import ForwardsSettings


class DriveEnv(ForwardsSettings, gymnasium.Env[Observation, Any]):
    """Every reset draws a scene. `drive` is the `Drive` inside, and takes the other keywords.

    With `copy=False`, the observation is a buffer that the next step overwrites.
    """

    metadata = episodes.metadata()

    def __init__(self, *, copy: bool = True, **env_kwargs: Any) -> None:
        self.drive = Drive(**episodes.ego_car(env_kwargs))
        self.observation_space = shown_space(self.drive)
        self.action_space = self.drive.single_action_space
        self.observation_layout = self.drive.observation_layout
        object.__setattr__(self, "render_mode", self.drive.render_mode)
        self.metadata = episodes.metadata(self.drive._config.step_seconds)
        self.copy = copy
        self._running = False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        self.drive.reset(seed, options)
        super().reset(seed=None if seed is None else int(seed))
        self._running = True
        return self._observation(), {"scene_id": SceneId(self.drive.scene_ids[0])}

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        if not self._running:
            raise gymnasium.error.ResetNeeded("no episode is running: call reset first")
        drive = self.drive
        observations, rewards, terminals, truncations, _ = drive.step(np.asarray(action)[None])
        terminated, truncated, info = bool(terminals[0]), bool(truncations[0]), {}
        if terminated or truncated:
            final = drive.final_observations
            episodes.show_last_observations(observations, terminals, truncations, final)
            [info] = episodes.episode_infos(drive, [0])
            self._running = False
        return self._observation(), float(rewards[0]), terminated, truncated, info

    def render(self) -> Any:
        return self.drive.render()

    def close(self) -> None:
        self.drive.close()

    def set_wrapper_attr(self, name: str, value: Any, **keywords: Any) -> bool:
        """A misspelt setting raises here, or the outermost wrapper would take it."""
        if name not in self._forwarded:
            self._check_new(name)
        return super().set_wrapper_attr(name, value, **keywords)

    def _read_each(self, name: str) -> list[Any]:
        return [getattr(self.drive, name)]

    def _assign_all(self, name: str, value: Any) -> None:
        setattr(self.drive, name, value)

    def _observation(self) -> Observation:
        return shown(self.drive.observations[0], self.observation_layout, self.copy)
