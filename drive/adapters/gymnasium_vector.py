"""`gymnasium.make_vec("drive:Drive-v0")`: many ego cars that write into one set of arrays."""

from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from drive.adapters import episodes
from drive.adapters.conversion import let_text_through
from drive.config.env import EnvConfig
from drive.config.fields import check_number
from drive.env import Drive, Flags, Floats, reset_arguments
from drive.errors import ConfigError
from drive.policies.action_range import checked_actions
from drive.vector.recipe import Recipe
from drive.vector.shard import Shard

Info = dict[str, Any]


class DriveVectorEnv(VectorEnv[Floats, Any, Any]):
    """Sub-env `i` plays as `DriveEnv(stream=stream + i)` does under the same seed.

    Each has a `Drive` of its own, listed in `drives`: the worlds of one `Drive` cannot change
    scenes, or sit a step out, one by one. With `copy=False`, the next step overwrites the arrays.
    `max_episode_steps` cuts episodes short as Gymnasium's `TimeLimit` does.
    """

    metadata = episodes.metadata() | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(
        self,
        num_envs: int = 1,
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        copy: bool = True,
        max_episode_steps: int | None = None,
        disable_env_checker: bool | None = None,  # as `gymnasium.make` takes; there is no checker
        **env_kwargs: Any,
    ) -> None:
        count = self.num_envs = check_number("num_envs", num_envs, int, 1)
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            modes = ", ".join(repr(mode.value) for mode in AutoresetMode)
            raise ConfigError(
                f"autoreset_mode must be one of {modes}, not {autoreset_mode!r}"
            ) from None
        self.max_episode_steps = (
            None
            if max_episode_steps in (None, -1)  # as `gymnasium.make` spells "no limit"
            else check_number("max_episode_steps", max_episode_steps, int, 1)
        )
        let_text_through()
        with episodes.ego_car(env_kwargs) as first:
            settings = {name: getattr(first, name) for name in EnvConfig.fields()}
            self._recipe = Recipe.like(first, Drive, settings)
        self._build()
        self.single_observation_space = first.single_observation_space
        self.single_action_space = first.single_action_space
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self.observation_layout = first.observation_layout
        self.render_mode = first.render_mode
        self.metadata = episodes.metadata(first.dt) | {"autoreset_mode": self.autoreset_mode}
        self.copy = copy
        self._ended: Flags | None = None  # sub-envs that await a reset; None before the first

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Floats, Info]:
        """One seed serves all sub-envs, as their streams differ. `reset_mask` picks sub-envs."""
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise ConfigError(f"reset_mask must be {self.num_envs} booleans, not {mask!r}")
        if self._ended is None and not mask.all():
            raise gymnasium.error.ResetNeeded("the first reset must include every sub-env")
        seeds: Any = seed if isinstance(seed, list | tuple | np.ndarray) else [seed] * len(mask)
        if len(seeds) != self.num_envs:
            raise ConfigError(f"seed lists {len(seeds)} seeds for {self.num_envs} sub-envs")
        seeds = [reset_arguments(each, options)[0] for each in seeds]

        infos: Info = {}
        for index in np.flatnonzero(mask).tolist():
            self._restart(index, infos, seeds[index], options)
        super().reset(seed=seeds[0])
        self._ended = ~mask if self._ended is None else self._ended & ~mask
        return self._result(self._buffers["observations"]), infos

    def step(self, actions: Any) -> tuple[Floats, Floats, Flags, Flags, Info]:
        waiting, buffers = self._ended, self._buffers
        if waiting is None:
            raise gymnasium.error.ResetNeeded("call reset first")
        if self.autoreset_mode == AutoresetMode.DISABLED and waiting.any():
            raise gymnasium.error.ResetNeeded(
                f"sub-envs {np.flatnonzero(waiting).tolist()} have ended: "
                "reset them with options={'reset_mask': ...}"
            )
        buffers["actions"][:] = checked_actions(actions, self.num_envs, self.single_action_space)
        self._shard.step(np.flatnonzero(~waiting).tolist())
        infos: Info = {}
        for index in np.flatnonzero(waiting).tolist():
            self._restart(index, infos)
        observations, final = buffers["observations"], buffers["final_observations"]
        # Copies always: a same-step reset clears the buffers' own.
        rewards = np.where(waiting, np.float32(0), buffers["rewards"])
        terminals, truncations = buffers["terminals"] & ~waiting, buffers["truncations"] & ~waiting
        finished = terminals | truncations
        if finished.any():
            episodes.show_last_observations(observations, terminals, truncations, final)
        if self.max_episode_steps is not None:  # with no resampling, `tick` counts from the reset
            truncations |= [drive.tick >= self.max_episode_steps for drive in self.drives]
        ended = terminals | truncations
        for index in np.flatnonzero(ended).tolist():
            [info] = episodes.episode_infos(self.drives[index], [0]) if finished[index] else [{}]
            if self.autoreset_mode == AutoresetMode.SAME_STEP:
                last = {"final_obs": observations[index].copy(), "final_info": info}
                self._add_info(infos, last, index)
                self._restart(index, infos)
                ended[index] = False
            else:
                self._add_info(infos, info, index)
        self._ended = ended
        return self._result(observations), rewards, terminals, truncations, infos

    def render(self) -> Any:
        return tuple(drive.render() for drive in self.drives) if self.render_mode else None

    def close_extras(self, **kwargs: Any) -> None:
        self._shard.close()

    def __getstate__(self) -> tuple[dict[str, Any], list[bytes]]:
        """Without the sub-envs, whose copies would write into arrays of their own."""
        kept = {key: value for key, value in vars(self).items() if key not in ("_shard", "drives")}
        return kept, [drive.snapshot() for drive in self.drives]

    def __setstate__(self, state: tuple[dict[str, Any], list[bytes]]) -> None:
        vars(self).update(state[0])
        self._build()
        for drive, snapshot in zip(self.drives, state[1], strict=True):
            drive.restore(snapshot)
        self._buffers["observations"][:] = state[0]["_buffers"]["observations"]

    def _build(self) -> None:
        self._buffers = self._recipe.allocate(self.num_envs)
        self._shard = Shard(self._recipe, range(self.num_envs), self._buffers)
        self.drives = self._shard.envs

    def _restart(
        self, index: int, infos: Info, seed: int | None = None, options: Info | None = None
    ) -> None:
        self.drives[index].reset(seed, options)
        self._add_info(infos, {"scene_id": self.drives[index].scene_ids[0]}, index)

    def _result(self, array: NDArray[Any]) -> NDArray[Any]:
        return array.copy() if self.copy else array
