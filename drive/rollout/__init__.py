"""Stepping an env as training does, to time it, score it and save what it gave."""

import contextlib
import json
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.env import MAP_SETTINGS, EnvConfig
from drive.env import Drive
from drive.env.lens import Lens
from drive.env.subclass import RETURNED
from drive.env.timing import Timing
from drive.env.traffic import on_plain_drive
from drive.files import PathLike, atomic_write
from drive.files.unsaved import keeping
from drive.policies.env_class import EnvClass, subclass_of
from drive.policies.env_view import EnvView
from drive.policies.policy import Policy, settings_with
from drive.policies.run import POSE
from drive.policies.stage import Stage, StageLens
from drive.stats import EpisodeMeans, averageable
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
    env_class: EnvClass | None = None,
) -> dict[str, Any]:
    """The info keys over `steps` steps, with the simulator's speed and a digest of its outputs."""
    with contextlib.ExitStack() as stack:
        # An early report would hold the episodes that end quickly, without the rest.
        settings = settings_with(policy, settings) | {"report_interval": None}
        lens, stage = _begin(settings, seed, env_class, stack)
        env = lens.env
        Timing(env.episode_length, env.resample_frequency).check_reports()
        steps = steps or DEFAULT_EPISODES * env._config.steps_for(env.episode_length)
        act = policy.start(EnvView(lens, policy.name, env_class is not None), seed)
        shown = stage.shown if stage else vars(env)
        about = {"env_class": stage.env_class.name} if stage else {}
        saver = None
        if out is not None:
            saver = stack.enter_context(_saving(out, lens, shown, about, steps))
        progress = stack.enter_context(Progress("rollout", steps, "steps"))
        episodes = EpisodeMeans()
        digest = zlib.crc32(shown["observations"].data)
        seconds = 0.0
        for _ in range(steps):
            actions = act()
            if saver:
                saver.before_step(actions)
            started = time.perf_counter()
            infos = stage.step(actions) if stage else env.step(actions)[-1]
            seconds += time.perf_counter() - started
            if saver:
                saver.after_step()
            for array in (*(shown[name] for name in RETURNED["step"]), env.masks):
                digest = zlib.crc32(array.data, digest)
            episodes.add(averageable(infos))
            progress.advance()
        result = episodes.report(env.task) | {
            "policy": policy.name,
            **about,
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


def _begin(
    settings: Mapping[str, Any], seed: int, env_class: EnvClass | None, stack: contextlib.ExitStack
) -> tuple[Lens, Stage | None]:
    """An env after its reset, and what plays it if it is of the user's class."""
    if subclass := subclass_of(env_class):
        settings = EnvConfig.from_mapping(settings).to_dict()  # all of them, as in training
        stage = stack.enter_context(contextlib.closing(Stage(subclass, settings, seed)))
        stage.reset()
        return StageLens(stage, settings), stage
    env = stack.enter_context(
        Drive(seed=seed, **(on_plain_drive(settings) if env_class else settings))
    )
    env.reset()
    return Lens(env, {}), None


class _Saver:
    """Entry `t` holds what a row saw and where it was, the action taken, and what came of it."""

    def __init__(
        self, file: Any, lens: Lens, shown: Arrays, about: dict[str, str], steps: int
    ) -> None:
        """`shown` has the arrays that `step` returns, and `about` goes into the metadata."""
        self._env, self._plans, self._shown, self._about = lens.env, lens.plans, shown, about
        self._scenes: dict[str, int] = {}
        self._writer = RolloutWriter(file, steps, self._before(lens.env.actions) | self._after())

    def before_step(self, actions: NDArray[Any]) -> None:
        self._writer.append(self._before(actions))

    def after_step(self) -> None:
        self._writer.append(self._after())

    def finish(self) -> None:
        self._writer.finish(
            metadata=_metadata(self._env, self._about), scene_ids=list(self._scenes)
        )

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
            "observations": self._shown["observations"],
            "masks": env.masks,
            "actions": np.asarray(actions, env.actions.dtype).reshape(env.actions.shape),
        }

    def _after(self) -> Arrays:
        return {name: self._shown.get(name, getattr(self._env, name)) for name in _OUTCOMES}


@contextlib.contextmanager
def _saving(path: PathLike, *arguments: Any) -> Iterator[_Saver]:
    with atomic_write(path) as file:
        saver = _Saver(file, *arguments)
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


def _metadata(env: Drive, about: dict[str, str]) -> str:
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
            **about,
        }
    )
