"""Timing envs against each other, for the benchmarks.

Only unmasked agents count, or the flags in an env's `counted` if it has that.
"""

import contextlib
import itertools
import os
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import median
from typing import Any

import numpy as np

STEPS = 910  # of a run, so that the last one resamples
TURN = 91
Maker = Callable[[], Any]


@dataclass
class Run:
    seconds: np.ndarray  # of each step
    agent_steps: int

    @property
    def speed(self) -> float:
        return self.agent_steps / float(self.seconds.sum())

    @property
    def resample_cost(self) -> float:
        return float(self.seconds[-1] / np.median(self.seconds))


def random_actions(env: Any, seed: int) -> np.ndarray:
    space = env.single_action_space
    choices = space.nvec if space.shape else space.n
    shape = (101, len(env.masks), *space.shape)
    return np.random.default_rng(seed).integers(choices, size=shape, dtype=np.int32)


def start(env: Any, seed: int) -> tuple[Run, Callable[[int], None]]:
    """A run that is yet to be filled in, and the function that plays one of its steps."""
    env.reset(seed=seed)
    actions = random_actions(env, seed)
    run = Run(np.zeros(STEPS), 0)

    def play_step(step: int) -> None:
        run.agent_steps += int(np.count_nonzero(getattr(env, "counted", env.masks)))
        action = actions[step % len(actions)]
        started = time.perf_counter()
        env.step(action)
        run.seconds[step] = time.perf_counter() - started

    return run, play_step


def play(env: Any, seed: int, steps: int = STEPS) -> Run:
    run, play_step = start(env, seed)
    for step in range(steps):
        play_step(step)
    return run


def take_turns(makers: dict[str, Maker], rounds: int) -> dict[str, list[Run]]:
    """The envs of a round take turns, an episode each, so that all meet the same machine."""
    runs: dict[str, list[Run]] = {name: [] for name in makers}
    for seed in range(rounds):
        with contextlib.ExitStack() as envs:
            players = []
            for name, make in makers.items():
                run, play_step = start(envs.enter_context(contextlib.closing(make())), seed)
                runs[name].append(run)
                players.append(play_step)
            for first, play_step in itertools.product(range(0, STEPS, TURN), players):
                for step in range(first, first + TURN):
                    play_step(step)
    return runs


def ratio(runs: list[Run], others: list[Run]) -> str:
    ratios = [run.speed / other.speed for run, other in zip(runs, others, strict=True)]
    return f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


@contextlib.contextmanager
def one_core() -> Iterator[None]:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)
