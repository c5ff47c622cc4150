"""Stepping an env as training does, to time it, score it and save what it gave."""

import contextlib
import json
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.env import MAP_SETTINGS
from drive.env import Drive
from drive.env.lens import Lens
from drive.env.timing import Timing
from drive.files import PathLike, atomic_write
from drive.files.unsaved import keeping
from drive.policies.env_view import EnvView
from drive.policies.policy import Policy, settings_with
from drive.policies.run import POSE
from drive.stats import EpisodeMeans
from drive.storage.rollout import Arrays, RolloutWriter
from drive.storage.snapshot import stored_settings
from drive.terminal.progress import Progress

DEFAULT_EPISODES = 10  # The default steps are those of so many of the longest episode.
_OUTCOMES = ("rewards", "reward_terms", "terminals", "truncations")


def roll_out(
    policy: Policy,
    steps: int | None,
    seed: int,
    settings: Mapping[str, Any],
    out: PathLike | None = None,
) -> dict[str, Any]:
    """The info keys over `steps` steps, with the simulator's speed and a digest of its outputs."""
    with contextlib.ExitStack() as stack:
        # An early report would hold the episodes that end quickly, without the rest.
        settings = settings_with(policy, settings) | {"report_interval": None}
        env = stack.enter_context(Drive(seed=seed, **settings))
        Timing(env.episode_length, env.resample_frequency).check_reports()
        steps = steps or DEFAULT_EPISODES * env._config.steps_for(env.episode_length)
        env.reset()
        lens = Lens(env, {})
        act = policy.start(EnvView(lens, policy.name), seed)
        saver = None if out is None else stack.enter_context(_saving(lens, steps, out))
        progress = stack.enter_context(Progress("rollout", steps, "steps"))
        episodes = EpisodeMeans()
        digest = zlib.crc32(env.observations.data)
        seconds = 0.0
        for _ in range(steps):
            actions = act()
            if saver:
                saver.before_step(actions)
            started = time.perf_counter()
            *arrays, infos = env.step(actions)
            seconds += time.perf_counter() - started
            if saver:
                saver.after_step()
            for array in (*arrays, env.masks):
                digest = zlib.crc32(array.data, digest)  # type: ignore[attr-defined]
            episodes.add(infos)
            progress.advance()
        result = episodes.report(env.task) | {
            "policy": policy.name,
            "steps": steps,
            "agent_steps": env.driven_ticks,
            "agent_steps_per_second": round(env.driven_ticks / seconds),
            "resample_count": env.resample_count,
            "skipped_scenes": len(env.skipped_scenes),
            "digest": f"{digest:08x}",
        }
        with keeping(result):
            stack.close()
        return result


class _Saver:
    """Entry `t` holds what a row saw and where it was, the action taken, and what came of it."""

    def __init__(self, lens: Lens, steps: int, file: Any) -> None:
        self._env, self._plans = lens.env, lens.plans
        self._scenes: dict[str, int] = {}
        self._writer = RolloutWriter(file, steps, self._before(lens.env.actions) | self._after())

    def before_step(self, actions: NDArray[Any]) -> None:
        self._writer.append(self._before(actions))

    def after_step(self) -> None:
        self._writer.append(self._after())

    def finish(self) -> None:
        self._writer.finish(metadata=_metadata(self._env), scene_ids=list(self._scenes))

    def _before(self, actions: NDArray[Any]) -> Arrays:
        env = self._env
        state = _row_state(env, ("world", "id", *POSE))
        by_world = [self._scenes.setdefault(id, len(self._scenes)) for id in env.scene_ids]
        if env.task == "route":
            state["routes"] = env.routes()
        if self._plans:
            state["plans"] = self._plans()
        return state | {
            "scene": np.array([*by_world, -1], np.int32)[state["world"]],
            "observations": env.observations,
            "masks": env.masks,
            "actions": np.asarray(actions, env.actions.dtype).reshape(env.actions.shape),
        }

    def _after(self) -> Arrays:
        return {name: getattr(self._env, name) for name in _OUTCOMES}


@contextlib.contextmanager
def _saving(lens: Lens, steps: int, path: PathLike) -> Iterator[_Saver]:
    with atomic_write(path) as file:
        saver = _Saver(lens, steps, file)
        yield saver
        saver.finish()


def _row_state(env: Drive, names: Iterable[str]) -> Arrays:
    """Columns of `state()` by row, with -1 or NaN for an empty one.

    After a restart `agent_state()` shows the episode that ended, and the observations the new one.
    """
    state = env.state()
    driven = state["row"] >= 0
    table = {}
    for name in names:
        empty = {"f": np.nan, "i": -1}[state[name].dtype.kind]
        table[name] = np.full(env.num_agents, empty, state[name].dtype)
        table[name][state["row"][driven]] = state[name][driven]
    return table


def _metadata(env: Drive) -> str:
    layout = {
        block.name: {"start": block.slice.start, "shape": block.shape, "features": block.features}
        for block in env.observation_layout.values()
    }
    maps = {name: getattr(env, name) for name in MAP_SETTINGS}
    return json.dumps(
        {
            "seed": env.seed,
            "settings": stored_settings(env._config) | maps,
            "observation_layout": layout,
            "reward_terms": env.reward_term_names,
        }
    )
