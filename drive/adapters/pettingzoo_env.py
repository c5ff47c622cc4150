"""A PettingZoo `ParallelEnv` over one scene."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Dict, flatten_space
from gymnasium.vector.utils import batch_space

from drive.adapters import episodes
from drive.adapters.observations import Observation, shown, shown_space
from drive.config.env import EnvConfig, StructuralSettingError
from drive.env import Drive, Floats
from drive.env.pool import count_drivers, open_pool
from drive.errors import ConfigError, require
from drive.vector.settings import ForwardsSettings

pettingzoo = require("pettingzoo", "pettingzoo", "The PettingZoo env")

# These two would change who drives from one reset to the next.
_SAME_AGENTS = episodes.ONE_EPISODE | {"random_init_steps": 0, "random_spawn": 0.0}
# `Drive` lets these change, but here the scene and its agents are chosen once.
_CHOOSING = ("scene_weights", "random_spawn", "min_agents_per_world", "max_agents_per_world")

ByAgent = dict[str, Any]


class DriveParallelEnv(ForwardsSettings, pettingzoo.ParallelEnv):  # type: ignore[name-defined]
    """Every driver of the scene is an agent, "agent_ID" after its `id` in `drive.state()`.

    `possible_agents` is in the order of the rows of `drive`, the `Drive` inside.
    """

    metadata = episodes.metadata() | {"name": "drive_v0", "is_parallelizable": True}

    def __init__(self, scene: str | None = None, **env_kwargs: Any) -> None:
        if "num_agents" in env_kwargs:
            raise ConfigError(
                "num_agents follows from the scene; max_agents_per_world sets a town's"
            )
        if env_kwargs.get("goal_behavior") == "respawn":
            raise ConfigError("goal_behavior cannot be 'respawn': PettingZoo revives no agent")
        settings = episodes.with_fixed(env_kwargs, _SAME_AGENTS)
        seeds = {"seed": settings.pop("seed"), "stream": settings.pop("stream", None)}
        self.scene_id, rows = _pick(scene, EnvConfig.from_mapping(settings))
        self.drive = drive = Drive(num_agents=max(rows, 1), **seeds, **settings)

        fresh = drive.snapshot()
        drive.reset(options={"scenes": [self.scene_id]})
        state = drive.state()
        drive.restore(fresh)
        ids = dict(zip(state["row"].tolist(), state["id"].tolist(), strict=True))
        self._rows = {f"agent_{ids[row]}": row for row in range(rows)}
        self.possible_agents = list(self._rows)
        self.agents: list[str] = []

        space = shown_space(drive)
        self.observation_spaces = dict.fromkeys(self._rows, space)
        # One each, since a space carries the generator that samples from it.
        self.action_spaces = {name: deepcopy(drive.single_action_space) for name in self._rows}
        of_all = batch_space(space, drive.num_agents)
        self.state_space = of_all if isinstance(space, Dict) else flatten_space(of_all)
        self._observed: list[int] = []  # the rows that were last given an observation
        self.observation_layout = drive.observation_layout
        object.__setattr__(self, "render_mode", drive.render_mode)
        self.metadata = self.metadata | episodes.metadata(drive._config.step_seconds)

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: Mapping[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        if options and "scenes" in options:  # PettingZoo expects other options to be ignored
            raise ConfigError("this env plays one scene: pass its id as scene when you make it")
        observations, _ = self.drive.reset(seed, {"scenes": [self.scene_id]})
        self.agents = [name for name, row in self._rows.items() if self.drive.masks[row]]
        return self._observations(observations), {name: {} for name in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[ByAgent, ...]:
        """Every live agent needs an action. Those of finished agents are ignored."""
        if not self.agents:
            raise RuntimeError("no agent is driving: call reset first")
        drive, live = self.drive, {name: self._rows[name] for name in self.agents}
        observations, rewards, terminals, truncations, _ = drive.step(self._batch(actions))
        infos: ByAgent = {name: {} for name in live}
        ended = {name: row for name, row in live.items() if terminals[row] or truncations[row]}
        if ended:
            final = drive.final_observations
            episodes.show_last_observations(observations, terminals, truncations, final)
            infos.update(zip(ended, episodes.episode_infos(drive, [*ended.values()]), strict=True))
        seen = self._observations(observations)
        self.agents = [name for name in live if name not in ended]
        outcomes = (
            {name: array[row].item() for name, row in live.items()}
            for array in (rewards, terminals, truncations)
        )
        return seen, *outcomes, infos

    def state(self) -> Observation:
        """For a centralised critic: the observations of `possible_agents`, one after another.

        An agent that got none from the last `reset` or `step` has zeros. Rasters stay a dict, with
        the agents along the first axis of each entry.
        """
        observations = self.drive.observations
        state = np.zeros_like(observations)
        state[self._observed] = observations[self._observed]
        batch = shown(state, self.observation_layout, copy=False)
        return batch if isinstance(batch, dict) else batch.ravel()

    def render(self) -> Any:
        return self.drive.render()

    def close(self) -> None:
        self.drive.close()

    def _read_each(self, name: str) -> list[Any]:
        return [getattr(self.drive, name)]

    def _assign_all(self, name: str, value: Any) -> None:
        if name in _CHOOSING:
            raise StructuralSettingError(f"{name} is structural here: make a new env to change it")
        setattr(self.drive, name, value)

    def _observations(self, observations: Floats) -> ByAgent:
        self._observed = [self._rows[name] for name in self.agents]
        layout = self.observation_layout
        return {name: shown(observations[self._rows[name]], layout) for name in self.agents}

    def _batch(self, actions: Mapping[str, Any]) -> Any:
        if strangers := [name for name in actions if name not in self._rows]:
            raise ValueError(f"there is no agent {strangers[0]!r}")
        batch = list(np.zeros_like(self.drive.actions))
        for name in self.agents:
            if name not in actions:
                raise ValueError(f"{name} is driving, but has no action")
            action, row = np.asarray(actions[name]), self._rows[name]
            if action.size != batch[row].size:
                raise ValueError(f"{name} takes an action in {self.action_space(name)}: {action}")
            batch[row] = action.reshape(batch[row].shape)
        return batch


def _pick(scene: str | None, config: EnvConfig) -> tuple[str, int]:
    """The scene to play and its drivers. For one with none, `Drive` goes on to say why."""
    pool = open_pool(config)
    for index in range(len(pool)) if scene is None else [pool.index(scene)]:
        if rows := count_drivers(pool.map(index), config):
            break
    return pool.ids[index], rows
