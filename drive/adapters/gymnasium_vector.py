"""`gymnasium.make_vec("drive:Drive-v0")`: many ego cars that write into one set of arrays."""

import contextlib
import itertools
from collections.abc import Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from drive._core import Simulation, step_all
from drive.adapters import episodes
from drive.adapters.info_types import Objects, SceneId
from drive.adapters.observations import Observation, shown, shown_space
from drive.config.fields import check_number
from drive.env import Drive, Flags, Floats, reset_arguments
from drive.env.traffic import with_files_read
from drive.errors import ConfigError
from drive.policies.action_range import checked_actions
from drive.vector.recipe import Recipe
from drive.vector.settings import ForwardsSettings
from drive.vector.shard import Shard

Info = dict[str, Any]
_OF_THE_VECTOR = ("reset", "step", "close", "async_reset", "send")


class DriveVectorEnv(ForwardsSettings, VectorEnv[Observation, Any, Any]):
    """Sub-env `i` plays as `DriveEnv(stream=stream + i)` does under the same seed.

    Each has a `Drive` of its own, listed in `drives`: the worlds of one `Drive` cannot change
    scenes, or sit a step out, one by one. One call into C steps them all.

    With `copy=False`, the next step overwrites the arrays. `max_episode_steps` cuts episodes
    short as Gymnasium's `TimeLimit` does.
    """

    metadata = episodes.metadata() | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    _cores: tuple[Simulation, ...]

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
        settings = episodes.ego_car(env_kwargs)
        seeds = {"seed": settings.pop("seed"), "stream": settings.pop("stream", None)}
        with Drive(**seeds, **settings) as first:
            self._recipe = Recipe.like(first, Drive, settings)
        self._build()
        self.single_observation_space = shown_space(first)
        self.single_action_space = first.single_action_space
        self.observation_space = batch_space(self.single_observation_space, count)
        self.action_space = batch_space(self.single_action_space, count)
        self.observation_layout = first.observation_layout
        object.__setattr__(self, "render_mode", first.render_mode)
        self.metadata = episodes.metadata(first._config.step_seconds)
        self.metadata["autoreset_mode"] = self.autoreset_mode
        self.copy = copy
        self._ended: Flags | None = None  # sub-envs that await a reset; None before the first

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: Info | None = None
    ) -> tuple[Observation, Info]:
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

        chosen = np.flatnonzero(mask).tolist()
        infos = self._restart(chosen, [seeds[index] for index in chosen], options)
        super().reset(seed=seeds[0])
        self._ended = ~mask if self._ended is None else self._ended & ~mask
        return self._result(self._buffers["observations"]), infos

    def step(self, actions: Any) -> tuple[Observation, Floats, Flags, Flags, Info]:
        waiting, buffers = self._ended, self._buffers
        if not self._cores:
            raise RuntimeError("this env is closed")
        if waiting is None:
            raise gymnasium.error.ResetNeeded("call reset first")
        if self.autoreset_mode == AutoresetMode.DISABLED and waiting.any():
            raise gymnasium.error.ResetNeeded(
                f"sub-envs {np.flatnonzero(waiting).tolist()} have ended: "
                "reset them with options={'reset_mask': ...}"
            )
        actions = checked_actions(actions, self.num_envs, self.single_action_space)
        buffers["actions"][:] = actions
        playing = ~waiting
        ticks = step_all(self._cores, actions, playing)
        infos = self._restart(waiting.nonzero()[0].tolist())
        observations, final = buffers["observations"], buffers["final_observations"]
        # Copies always: a same-step reset clears the buffers' own.
        rewards = np.where(waiting, np.float32(0), buffers["rewards"])
        terminals, truncations = buffers["terminals"] & playing, buffers["truncations"] & playing
        finished, figures = terminals | truncations, {}
        if np.count_nonzero(finished):
            episodes.show_last_observations(observations, terminals, truncations, final)
            figures = episodes.batched_episode_infos(self._cores, finished)
        if self.max_episode_steps is not None:  # with no resampling, `tick` counts from the reset
            truncations |= playing & (
                ticks >= self.max_episode_steps * self.drives[0].action_repeat
            )
        ended = terminals | truncations
        if self.autoreset_mode != AutoresetMode.SAME_STEP:
            infos |= figures
            self._ended = ended
        elif chosen := np.flatnonzero(ended).tolist():
            last = [shown(observations[index], self.observation_layout) for index in chosen]
            infos = self._batched("final_obs", chosen, last)
            infos |= {"final_info": figures, "_final_info": ended} | self._restart(chosen)
        return self._result(observations), rewards, terminals, truncations, infos

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of each sub-env's `Drive`, or read an attribute that is no method."""
        if name in _OF_THE_VECTOR:
            raise ConfigError(
                f"call {name} on the vector itself, which keeps track of the episodes"
            )
        if name in ("observation_space", "action_space"):  # A `Drive` has those of all its rows.
            return (getattr(self, f"single_{name}"),) * self.num_envs
        values = self._read_each(name)
        try:
            return tuple(each(*args, **kwargs) if callable(each) else each for each in values)
        finally:  # `restore` may have replaced a core.
            self._cores = self._cores and tuple(drive._open().core for drive in self.drives)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """An attribute of each sub-env, such as a setting."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Assign a live setting in all sub-envs or none. A list or tuple has a value for each."""
        if not isinstance(values, list | tuple):
            values = [with_files_read(name, values)] * self.num_envs
        if len(values) != self.num_envs:
            raise ConfigError(f"set_attr got {len(values)} values for {self.num_envs} sub-envs")
        with contextlib.ExitStack() as undo:
            for member, value in zip(self._shard.members.values(), values, strict=True):
                member.assign(name, value, 0)
                undo.callback(member.undo, 0)
            undo.pop_all()

    def render(self) -> Any:
        return tuple(drive.render() for drive in self.drives) if self.render_mode else None

    def close_extras(self, **kwargs: Any) -> None:
        self._shard.close()
        self._cores = ()

    def __getstate__(self) -> tuple[dict[str, Any], list[bytes]]:
        """Without the sub-envs, whose copies would write into arrays of their own."""
        built = "_shard", "drives", "_cores"
        kept = {key: value for key, value in vars(self).items() if key not in built}
        return kept, [drive.snapshot() for drive in self.drives]

    def __setstate__(self, state: tuple[dict[str, Any], list[bytes]]) -> None:
        vars(self).update(state[0])
        self._build()
        for drive, snapshot in zip(self.drives, state[1], strict=True):
            drive.restore(snapshot)
        self._buffers["observations"][:] = state[0]["_buffers"]["observations"]

    def _read_each(self, name: str) -> list[Any]:
        return [getattr(drive, name) for drive in self.drives]

    def _assign_all(self, name: str, value: Any) -> None:
        self.set_attr(name, [with_files_read(name, value)] * self.num_envs)

    def _build(self) -> None:
        self._buffers = self._recipe.allocate(self.num_envs)
        self._shard = Shard(self._recipe, range(self.num_envs), self._buffers)
        self.drives = self._shard.envs
        self._cores = tuple(drive._open().core for drive in self.drives)

    def _restart(
        self, chosen: list[int], seeds: Sequence[int | None] = (), options: Info | None = None
    ) -> Info:
        for index, seed in itertools.zip_longest(chosen, seeds):
            self.drives[index].reset(seed, options)
        scenes = [SceneId(self.drives[index].scene_ids[0]) for index in chosen]
        return self._batched("scene_id", chosen, scenes) if chosen else {}

    def _batched(self, key: str, chosen: list[int], values: Sequence[object]) -> Info:
        """Objects of some sub-envs, as Gymnasium's vectors give them."""
        objects, mask = np.empty(self.num_envs, object), np.zeros(self.num_envs, bool)
        for index, value in zip(chosen, values, strict=True):
            objects[index], mask[index] = value, True
        return {key: objects.view(Objects), f"_{key}": mask}

    def _result(self, rows: NDArray[Any]) -> Observation:
        return shown(rows, self.observation_layout, self.copy)
