"""Observing and driving some rows of an env under other settings than the env's own."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive._core import ACTION_KIND, DYNAMICS_MODELS, Rules
from drive.config.env import EnvConfig
from drive.env import Drive, Flags, Floats, Infos
from drive.env.actions import continuous_grid, idle_action
from drive.env.buffers import as_actions
from drive.env.layout import observation_layout

# The settings that fix what a policy sees and what its actions mean.
VIEW_SETTINGS = (
    *("observation", "max_partners", "max_roads", "max_controls", "observe_lanes"),
    *("observe_time", "ray_partners", "conditioning", "dynamics_model", "action_type"),
    *("raster_size", "raster_span", "raster_ahead", "observe_route"),
)


class Lens:
    """The observations and the advice that `rows` would get if `env` had these `settings`.

    Of `settings`, those in `VIEW_SETTINGS` are used. A route along the lanes is only remembered
    from step to step by an env that has `observe_lanes` itself.
    """

    follows_layout = True  # A subclass of `Drive` may show observations of another form.

    def __init__(self, env: Drive, settings: Mapping[str, Any], rows: Flags | None = None) -> None:
        self.env = env
        self.rows: Flags = np.ones(env.num_agents, bool) if rows is None else rows
        own = {name: settings[name] for name in VIEW_SETTINGS if name in settings}
        self.config: EnvConfig = env._config.replace(**own, fixed_conditioning={})
        self.layout = observation_layout(self.config)
        self._rules, self._grid = Rules(self.config), continuous_grid(self.config)
        self._idle = idle_action(self.config) if self.config.action_type == "discrete" else 0
        # A policy that plans sets this. It gives [rows, PLAN_POSES, 3], with NaN for no pose.
        self.plans: Callable[[], NDArray[np.float64]] | None = None
        self._seen: tuple[int, Floats] | None = None
        alike = all(
            getattr(self.config, name) == getattr(env._config, name)
            for name in own
            if name != "action_type"
        )
        # A subclass may have rewritten the buffer.
        self.sees_as_env = alike and bool(self.rows.all()) and type(env) is Drive

    def with_settings(self, settings: Mapping[str, Any]) -> "Lens":
        """One for the same rows, with `settings` on top of its own."""
        own = vars(self.config)
        return (
            self if own | dict(settings) == own else Lens(self.env, {**own, **settings}, self.rows)
        )

    def observations(self) -> Floats:
        """The env's own buffer if that holds them, or else a new one with zeros in other rows."""
        if self.sees_as_env:
            return self.env.observations
        core = self.env._running().core
        if self._seen is None or self._seen[0] != core.changes:
            self._seen = core.changes, core.observe(self._rules, self.rows)
        return self._seen[1]

    def masks(self) -> Flags:
        """The env's own buffer if it has all rows."""
        return self.env.masks if self.rows.all() else self.env.masks & self.rows

    def advice(self, advisor: Literal["expert", "idm", "pdm"]) -> NDArray[Any]:
        """A built-in driver's actions. Other rows get the one that does nothing."""
        actions = self.env._running().core.advise(advisor, self._rules, self.rows)
        actions[~self.rows] = self._idle
        return actions

    def as_continuous(self, actions: ArrayLike) -> Floats:
        """Actions of this lens's kind as continuous ones that do exactly the same."""
        discrete = self.config.action_type == "discrete"
        array = as_actions(actions, len(self.rows), discrete)
        if not discrete:
            return array
        if len(bad := np.flatnonzero((array < 0) | (array >= len(self._grid)))):
            raise ValueError(
                f"the action in row {bad[0]} is {array[bad[0]]}; "
                f"actions run from 0 to {len(self._grid) - 1}"
            )
        return self._grid[array]

    def from_continuous(self, actions: Floats) -> NDArray[Any]:
        """The nearest actions of this lens's kind."""
        if self.config.action_type == "continuous":
            return actions
        return np.abs(actions[:, None] - self._grid).sum(axis=2).argmin(axis=1)


def joint_actions(parts: Sequence[tuple[Lens, ArrayLike]]) -> Floats:
    """Continuous actions for all rows, from those that were chosen through each lens."""
    actions = np.zeros((len(parts[0][0].rows), 2), np.float32)
    for lens, chosen in parts:
        actions[lens.rows] = lens.as_continuous(chosen)[lens.rows]
    return actions


def step_together(env: Drive, lenses: Sequence[Lens], actions: Floats) -> Infos:
    """Step an env with continuous actions. Each lens's rows move by its own dynamics."""
    return env._running().step(actions, action_kinds(lenses))


def action_kinds(lenses: Sequence[Lens]) -> NDArray[np.void]:
    """For each row, that of the last lens which has it."""
    kinds = np.zeros(len(lenses[0].rows), ACTION_KIND)
    for lens in lenses:
        config = lens.config
        kinds[lens.rows] = DYNAMICS_MODELS[config.dynamics_model], config.action_type != "discrete"
    return kinds
