"""An env as one policy sees it: with the observation and the actions that it was trained on."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive._core import ACTION_KIND, DYNAMICS_MODELS, Rules
from drive.config.env import EnvConfig
from drive.env import Drive, Flags, Floats, Infos
from drive.env.actions import action_space, continuous_grid, idle_action
from drive.env.buffers import as_actions
from drive.env.layout import observation_layout, observation_space

# The settings that fix what a policy sees and what its actions mean.
VIEW_SETTINGS = (
    *("observation", "max_partners", "max_roads", "max_controls", "observe_lanes"),
    *("observe_time", "ray_partners", "conditioning", "dynamics_model", "action_type"),
)


class Viewpoint:
    """Reads like `env` would if it had these `settings`, and only `rows` were unmasked.

    Of `settings`, those in `VIEW_SETTINGS` are used, and observations are always float32. It is
    for looking: `step_together` steps.
    """

    def __init__(
        self, env: "Drive | Viewpoint", settings: Mapping[str, Any], rows: Flags | None = None
    ) -> None:
        if rows is None:
            rows = env.rows if isinstance(env, Viewpoint) else np.ones(env.num_agents, bool)
        self._env = env
        self.rows: Flags = rows
        own = {name: settings[name] for name in VIEW_SETTINGS if name in settings}
        self._config: EnvConfig = env._config.replace(**own, fixed_conditioning={})
        self._rules, self._grid = Rules(self._config), continuous_grid(self._config)
        self._seen: tuple[int, Floats] | None = None
        self._idle = idle_action(self._config) if self.action_type == "discrete" else 0
        self.observation_layout = observation_layout(self._config)
        self.single_observation_space = observation_space(self.observation_layout)
        self.single_action_space = action_space(self._config)
        shape = env.num_agents, *(self.single_action_space.shape or ())
        self.actions = np.zeros(shape, np.int32 if len(shape) == 1 else np.float32)

    @property
    def observations(self) -> Floats:
        engine = self._env._running()
        if self._seen is None or self._seen[0] != engine.core.changes:
            self._seen = engine.core.changes, engine.core.observe(self._rules, self.rows)
        return self._seen[1]

    @property
    def masks(self) -> Flags:
        return self._env.masks & self.rows

    def expert_actions(self) -> NDArray[Any]:
        return self._advice("expert")

    def idm_actions(self) -> NDArray[Any]:
        return self._advice("idm")

    def _advice(self, advisor: Literal["expert", "idm"]) -> NDArray[Any]:
        actions = self._env._running().core.advise(advisor, self._rules)
        actions[~self.rows] = self._idle
        return actions

    def rest(self, settings: Mapping[str, Any]) -> "Viewpoint":
        """That of all other rows."""
        return Viewpoint(self._env, settings, ~self.rows)

    def as_continuous(self, actions: ArrayLike) -> Floats:
        """Actions of this viewpoint's kind as continuous ones that do exactly the same."""
        discrete = self._config.action_type == "discrete"
        array = as_actions(actions, len(self.rows), discrete)
        if not discrete:
            return array
        if len(bad := np.flatnonzero((array < 0) | (array >= len(self._grid)))):
            raise ValueError(
                f"the action in row {bad[0]} is {array[bad[0]]}; "
                f"actions run from 0 to {len(self._grid) - 1}"
            )
        return self._grid[array]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._config if name in VIEW_SETTINGS else self._env, name)


def joint_actions(parts: Sequence[tuple[Viewpoint, ArrayLike]]) -> Floats:
    """Continuous actions for all rows, from those that were chosen from each viewpoint."""
    actions = np.zeros((len(parts[0][0].rows), 2), np.float32)
    for view, chosen in parts:
        actions[view.rows] = view.as_continuous(chosen)[view.rows]
    return actions


def step_together(env: Drive, views: Sequence[Viewpoint], actions: Floats) -> Infos:
    """Step an env with continuous actions. Each viewpoint's rows move by its own dynamics."""
    kinds = np.zeros(env.num_agents, ACTION_KIND)
    for view in views:
        kinds[view.rows] = DYNAMICS_MODELS[view.dynamics_model], view.action_type == "continuous"
    return env._running().step(actions, kinds)
