"""Behaviour cloning: fitting a network to the actions of the run's `anchor` policy."""

import math

import numpy as np
from torch import Tensor

from drive.config.env import EnvConfig
from drive.config.run import RunConfig, TrainConfig
from drive.env import Floats
from drive.env.actions import controls
from drive.env.layout import Block
from drive.env.pool import open_pool
from drive.policies.env_class import EnvClassLike
from drive.policies.mirror import Mirror
from drive.policies.network import Network
from drive.terminal.progress import Progress
from drive.train.demonstrations import Demonstrations, Teacher
from drive.train.fused import fused
from drive.train.optimizers import Optimizers
from drive.train.ranks import Ranks
from drive.train.transfer import upload

MOST_SAMPLES = 400_000
MOST_BYTES = 2**29  # of observations, which is half a gigabyte
EPOCHS = 10
MINIBATCH_SIZE = 2048  # over all ranks
FEWEST_MINIBATCHES = 20  # in an epoch
LEARNING_RATE = 0.01
# These give the last action away. A clone that reads them learns to repeat it, and not to drive.
TELLTALE_FEATURES = ("acceleration", "lateral_acceleration", "slip_sin")


def clone(
    network: Network, config: RunConfig, ranks: Ranks, seed: int, env_class: EnvClassLike = None
) -> int:
    """Train `network` on all ranks, and return the number of samples, which may be 0."""
    with ranks.together():
        pool = open_pool(config.env)
        teacher = Teacher(config.train.anchor, config.env, pool, seed, env_class)
        order = np.random.default_rng(seed).permutation(len(pool))
        chances = pool.chances(config.env.checked_scene_weights)
        order = order if chances is None else order[chances[order] > 0]
        scenes = [pool.ids[index] for index in order[ranks.rank :: ranks.count]]
        dtype = np.dtype(np.uint8 if network.takes_bytes else np.float32)
        room = MOST_BYTES // (network.observation_size * dtype.itemsize)
        wanted = min(_samples_within(config.train), room)
        shown = teacher.demonstrate(scenes, math.ceil(wanted / ranks.count), dtype)
    total = int(ranks.sums(len(shown.actions))[0])
    if total:
        random = np.random.default_rng([seed, ranks.rank])
        _fit(network, _Lessons(shown, config, network.layout.get("ego"), random), total, ranks)
    return total


def _samples_within(budget: TrainConfig) -> int:
    """So many that cloning stays a small part of a short run."""
    by_steps, by_time = (budget.steps or math.inf) / 20, (budget.minutes or math.inf) * 100_000
    return math.ceil(min(MOST_SAMPLES, by_steps, by_time))


class _Lessons:
    """One rank's demonstrations, as minibatches."""

    def __init__(
        self,
        shown: Demonstrations,
        config: RunConfig,
        ego: Block | None,
        random: np.random.Generator,
    ) -> None:
        self._shown, self._random = shown, random
        self._mirror = Mirror(config.env) if config.train.mirror else None
        # A jerk changes the acceleration, so that cannot be chosen without knowing it.
        names = TELLTALE_FEATURES if config.env.dynamics_model == "classic" else ()
        self._telltale = _columns(ego, names) if ego else []
        self._levels = _levels(config.env)

    def epoch(self, parts: int) -> list[np.ndarray]:
        return np.array_split(self._random.permutation(len(self._shown.actions)), parts)

    def minibatch(self, samples: np.ndarray) -> tuple[Floats, np.ndarray]:
        seen, actions = (array.take(samples, 0) for array in self._shown)
        # Another sample's values in their place teach the network to ignore them.
        others = self._random.integers(len(self._shown.actions), size=(len(samples), 1))
        seen[:, self._telltale] = self._shown.observations[others, self._telltale]
        if self._mirror:
            half = slice(len(samples) // 2)  # They are in random order.
            seen[half] = self._mirror.observations(seen[half])
            actions[half] = self._mirror.actions(actions[half])
        chosen = self._rounded(actions) if self._levels else actions
        return seen, chosen

    def _rounded(self, actions: Floats) -> np.ndarray:
        """Each control goes to the level below or above at random, so that its mean stays."""
        chosen = np.zeros(len(actions), np.int64)
        for shares, levels in zip(actions.T, self._levels, strict=True):
            place = np.interp(shares, levels, np.arange(len(levels)))
            chosen = chosen * len(levels) + (place + self._random.random(len(place))).astype(int)
        return chosen


def _columns(block: Block, features: tuple[str, ...]) -> list[int]:
    """In a raster, each feature has four."""
    columns = np.arange(block.slice.start, block.slice.stop).reshape(len(block.features), -1)
    return [column for name in features for column in columns[block.features.index(name)]]


def _levels(env: EnvConfig) -> list[Floats]:
    return [control.shares for control in controls(env)] if env.action_type == "discrete" else []


def _fit(network: Network, lessons: _Lessons, total: int, ranks: Ranks) -> None:
    optimizers = Optimizers(network, TrainConfig(weight_decay=0.1), ranks)
    parts = max(round(total / MINIBATCH_SIZE), FEWEST_MINIBATCHES)
    quick = fused(network)
    network.train()
    with Progress("clone", EPOCHS if ranks.rank == 0 else 0, "passes") as progress:
        for epoch in range(EPOCHS):
            for index, samples in enumerate(lessons.epoch(parts)):
                with ranks.deferring():
                    if len(samples):
                        seen, actions = (
                            upload(a, ranks.device) for a in lessons.minibatch(samples)
                        )
                        if quick:
                            quick.imitate(
                                seen.to(network.input_type),
                                actions,
                                parts / total,
                                optimizers.gradient,
                            )
                        else:
                            _imitate(network, seen, actions, parts / total)
                optimizers.step(LEARNING_RATE * (1 - (epoch + index / parts) / EPOCHS))
            optimizers.zero_negligible_values()
            with ranks.together():
                progress.advance()
    network.eval()


def _imitate(network: Network, seen: Tensor, actions: Tensor, weight: float) -> None:
    distribution, _ = network.decide(network.encode(seen))
    with network.running_body():
        (-distribution.log_prob(actions).sum() * weight).backward()
