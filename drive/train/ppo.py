"""PPO on PufferLib's trainer, with masks, truncations, unclamped rewards and seeds."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drive.config.run import RunConfig
from drive.errors import DriveError
from drive.policies.network import Network
from drive.storage.checkpoint import Checkpoint, Meta, Position, policy_view
from drive.train.experience import Experience
from drive.train.optimizers import Optimizers
from drive.train.pufferl import QuietPuffeRL, compute_puff_advantage
from drive.train.ranks import Ranks
from drive.vector import make_vec

LOSSES = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")
WEIGHTS, SCENES, ACTIONS, BATCHES = range(4)  # what a run's seed is used for
Floats = NDArray[np.float32]


class DivergedError(DriveError):
    """The weights are no longer finite."""


def sample_chances(advantages: Floats, share: float) -> Floats:
    """The chance to train on each sample: a large advantage moves the gradient most.

    Weighting a chosen sample by one over its chance keeps the gradient unbiased.
    """
    sizes = np.abs(advantages)
    if share == 1 or not sizes.any():
        return np.full_like(advantages, share)
    sizes += 0.2 * sizes.mean()
    chances = np.full_like(advantages, share)
    scale = share / sizes.mean()
    for _ in range(4):  # to make up for those cut off at 1
        chances = np.minimum(sizes * scale, 1)
        scale *= share / chances.mean()
    return chances


class Trainer(QuietPuffeRL):
    """Call `evaluate` and `train` in turn. `global_step` counts unmasked steps of all ranks."""

    def __init__(self, config: RunConfig, ranks: Ranks, start: Checkpoint | None = None) -> None:
        self.run_config, self.ranks = config, ranks
        position = start.meta.position if start else Position()

        def seed_for(purpose: int, rank: int = 0) -> int:
            key = (purpose, rank, position.updates)  # a resume must not replay the first draws
            sequence = np.random.SeedSequence(config.train.seed, spawn_key=key)
            return int(sequence.generate_state(1, np.uint64)[0] >> np.uint64(1))

        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(seed_for(WEIGHTS))
            network = Network(config.env, config.policy).to(ranks.device)
        self._optimizers = Optimizers(network, config.train, ranks)
        if start:
            network.load_arrays(start.weights)
            self._optimizers.load_arrays(start.optimizer)

        seed = seed_for(SCENES) if position.updates else config.train.seed
        first_stream = ranks.rank * config.vec.num_envs
        settings = config.vec.to_dict() | config.env.to_dict()
        vec = make_vec(seed=seed, first_stream=first_stream, **settings)
        try:
            super().__init__(vec, network, config.train.horizon + 1, seed, str(ranks.device))
        except BaseException:
            vec.close()
            raise
        generator = torch.Generator(ranks.device).manual_seed(seed_for(ACTIONS, ranks.rank))
        storage = self.observations, self.actions, self.logprobs
        self.experience = Experience(config, vec, network, generator, storage)
        self._random = np.random.default_rng(seed_for(BATCHES, ranks.rank))
        self.global_step, self.epoch = position.steps, position.updates

    def evaluate(self) -> list[dict[str, float]]:
        """Play a batch, and return this rank's infos."""
        return self.experience.collect()

    def advantages(self) -> tuple[Floats, Floats]:
        """The advantage and the return of each sample."""
        config, played = self.run_config.train, self.experience
        tables = [torch.from_numpy(t) for t in (played.values, played.rewards, played.ended)]
        ratios, out = torch.ones_like(tables[0]), torch.zeros_like(tables[0])
        table = compute_puff_advantage(*tables, ratios, out, config.gamma, config.gae_lambda, 1, 1)
        live = played.samples[:, :-1] >= 0
        samples = played.samples[:, :-1][live]
        advantages, values = np.empty((2, played.count), np.float32)
        advantages[samples] = table.numpy()[:, :-1][live]
        values[samples] = played.values[:, :-1][live]
        return advantages, advantages + values

    def train(self, done: float = 0.0) -> dict[str, float]:
        """Learn from the batch, with the share `done` of the budget used, and return the losses."""
        config = self.run_config.train
        rate = config.learning_rate * (1 - done if config.anneal_lr else 1)
        advantages, returns = self.advantages()
        moments = (np.sum(advantages.astype(np.float64) ** power) for power in range(3))
        count, total, squares = self.ranks.sums(*moments)
        mean = total / max(count, 1)
        spread = max(squares / max(count, 1) - mean**2, 0) ** 0.5
        advantages = (advantages - np.float32(mean)) / np.float32(spread + 1e-8)

        share = 1.0 if self.policy.lstm is not None else config.sample_share
        chances = sample_chances(advantages, share)
        targets = torch.from_numpy(np.stack([advantages, returns, 1 / chances], 1))
        targets = targets.to(self.ranks.device)
        # From the count over all ranks, so that each takes as many steps however many rows it has.
        parts = max(round(count * share / self.ranks.count / config.minibatch_size), 1)
        sums = targets.new_zeros(len(LOSSES))
        for _ in range(config.update_epochs):
            for samples, hidden in self._minibatches(chances, parts):
                terms = self._terms(samples, hidden, targets[samples])
                loss = terms[0] + config.vf_coef * terms[1] - config.ent_coef * terms[2]
                (loss * (parts / max(count, 1))).backward()
                self._optimizers.step(rate)
                sums += terms.detach()
            self._optimizers.zero_negligible_values()

        self.ranks.add_up(sums)
        if not all(values.isfinite().all() for values in (sums, *self.policy.parameters())):
            raise DivergedError(
                f"training diverged in update {self.epoch + 1}: lower learning_rate or the "
                "reward weights, and resume from the last checkpoint"
            )
        self.global_step += int(count)
        self.epoch += 1
        means = (sums / (max(count, 1) * config.update_epochs)).tolist()
        return dict(zip(LOSSES, means, strict=True)) | {"learning_rate": rate}

    def _minibatches(self, chances: Floats, parts: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Samples, and the head's input for each."""
        played = self.experience
        if self.policy.lstm is not None:
            for rows in np.array_split(self._random.permutation(self.total_agents), parts):
                yield played.replay(rows)
            return
        chosen = np.flatnonzero(self._random.random(len(chances)) < chances)
        order = torch.from_numpy(self._random.permutation(chosen)).to(self.ranks.device)
        for samples in order.tensor_split(parts):
            yield samples, self.policy.encode(played.observations.index_select(0, samples))

    def _terms(self, samples: Tensor, hidden: Tensor, targets: Tensor) -> Tensor:
        """The weighted sum of each of `LOSSES`."""
        clip = self.run_config.train.clip_coef
        advantages, returns, weights = targets.T.contiguous()
        distribution, values = self.policy.decide(hidden)
        played = self.experience
        log_ratio = distribution.log_prob(played.actions[samples]) - played.logprobs[samples]
        ratio = log_ratio.exp()
        clipped = ratio.clamp(1 - clip, 1 + clip)
        terms: list[Any] = [
            -torch.minimum(ratio * advantages, clipped * advantages),
            0.5 * (values - returns).square(),
            distribution.entropy(),
            ratio.detach() - 1 - log_ratio.detach(),
            (ratio != clipped).float(),
        ]
        return torch.stack(terms) @ weights

    def checkpoint(self, seconds: float) -> Checkpoint:
        config = self.run_config
        position = Position(self.global_step, self.epoch, seconds)
        view, table = policy_view(config.env), config.policy.to_dict()
        meta = Meta(view, table, position, config.train.mirror, config.tables())
        return Checkpoint(meta, self.policy.arrays(), self._optimizers.arrays())
