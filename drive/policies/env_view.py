"""`EnvView`: what `eval`, `render` and `rollout` hand to a policy in place of the env."""

import copy
import functools
from typing import Any, NoReturn

import gymnasium
import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.config.tables import ReadOnlyTable
from drive.env import Drive, Flags, Floats
from drive.env.actions import action_space
from drive.env.layout import observation_space
from drive.env.lens import VIEW_SETTINGS, Lens
from drive.policies.stage import StageLens
from drive.user_code import RefusalError

# What it has besides the attributes that the class itself defines, and the settings.
_AS_IN_THE_ENV = (
    *("state", "agent_state", "control_state", "events", "episode_stats", "lane_graph", "scene"),
    *("routes", "sightings"),
    *("render", "snapshot", "tick", "resample_count", "scene_ids", "all_scene_ids"),
    *("episode_lengths", "skipped_scenes", "seed", "stream", "reward_term_names", "metadata"),
    *("agents_per_batch", "emulated", "done", "driven_ticks"),
)
_READ_ONLY_ARRAYS = (
    *("rewards", "reward_terms", "terminals", "truncations", "final_observations", "agent_ids"),
)
_REFUSED_CALLS = ("step", "reset", "set_state", "restore", "close", "send", "async_reset")


class EnvView:
    """Answers the questions that a `Drive` does, for one policy's rows, and refuses all changes.

    The policy may write into `observations` and `actions`, as the env reads neither.
    A copy or a pickle of it is a real `Drive`, in which a planner may try things out.
    """

    def __init__(self, lens: Lens, policy_name: str, class_named: bool = False) -> None:
        """`class_named` says that the user chose the env's class, be that `Drive` itself."""
        self._lens, self._env, self._policy_name = lens, lens.env, policy_name
        self._config, self._class_named = lens.config, class_named
        self._stage = lens.stage if isinstance(lens, StageLens) else None
        self.observation_layout = self._env.observation_layout if self._stage else lens.layout
        self.single_observation_space = (
            self._env.single_observation_space
            if self._stage
            else observation_space(lens.layout, self.observation_dtype)
        )
        self.single_action_space = action_space(lens.config)
        shape = self.num_agents, *(self.single_action_space.shape or ())
        self.actions = np.zeros(shape, np.int32 if len(shape) == 1 else np.float32)

    @property
    def observations(self) -> Floats:
        return self._lens.observations()

    @property
    def observation_dtype(self) -> str:
        return (
            str(self._env.observation_dtype) if self._lens.sees_as_env or self._stage else "float32"
        )

    @property
    def masks(self) -> Flags:
        """False in the rows of another policy."""
        return _read_only(self._lens.masks())

    @property
    def observation_space(self) -> gymnasium.Space[Any]:
        return gymnasium.vector.utils.batch_space(self.single_observation_space, self.num_agents)

    @property
    def action_space(self) -> gymnasium.Space[Any]:
        return gymnasium.vector.utils.batch_space(self.single_action_space, self.num_agents)

    @property
    def driver_env(self) -> "EnvView":
        return self

    def expert_actions(self) -> NDArray[Any]:
        return self._lens.advice("expert")

    def idm_actions(self) -> NDArray[Any]:
        return self._lens.advice("idm")

    def pdm_actions(self) -> NDArray[Any]:
        return self._lens.advice("pdm")

    def __getattr__(self, name: str) -> Any:
        if name in VIEW_SETTINGS:
            value = getattr(self._config, name)
            return ReadOnlyTable(name, value) if isinstance(value, dict) else value
        if name in _AS_IN_THE_ENV or name in EnvConfig.fields():
            return getattr(self._env, name)
        if name in _READ_ONLY_ARRAYS:
            shown = self._stage.shown if self._stage else {}
            array = shown[name] if name in shown else getattr(self._env, name)
            return None if array is None else _read_only(array)
        if name in _REFUSED_CALLS:
            return functools.partial(self._refuse, f"call {name}")
        if not name.startswith("_") and vars(self).get("_stage") and _is_added(self._env, name):
            return getattr(self._env, name)
        return object.__getattribute__(self, name)  # raises the usual error

    def __setattr__(self, name: str, value: Any) -> None:
        """The policy may add attributes of its own, and assign those again."""
        added = vars(self).setdefault("_added", set())
        if "actions" in vars(self):  # `__init__` sets that last.
            if name not in added and (name in EnvConfig.fields() or hasattr(self, name)):
                self._refuse(f"assign {name}")
            added.add(name)
        super().__setattr__(name, value)

    def __reduce__(self) -> tuple[Any, ...]:
        return copy.copy, (self._env,)

    def _refuse(self, deed: str, *arguments: Any, **keywords: Any) -> NoReturn:
        raise RefusalError(
            f"policy {self._policy_name} tried to {deed}, but a policy may only read the env and "
            "return actions. Ask for settings in env_settings, and try things out on copy.copy(env)"
        )


def lens_of(env: Drive | EnvView) -> Lens:
    """The rows and the settings of a policy that was started on `env`, with the env itself."""
    return env._lens if isinstance(env, EnvView) else Lens(env, {})


def shown_by(env: Drive | EnvView) -> Floats:
    """The observations that the last `reset` or `step` gave."""
    returned = env._returned if isinstance(env, Drive) else None
    return env.observations if returned is None else np.asarray(returned)


def _is_added(env: Drive, name: str) -> bool:
    """Whether it is an attribute that the user's class has, and `Drive` has not."""
    return hasattr(env, name) and not hasattr(Drive, name) and name not in env._built


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    return np.asarray(array.data.toreadonly())
