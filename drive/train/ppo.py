"""PPO on PufferLib's vector protocol, with masks, truncations, unclamped rewards and seeds."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from drive.config.run import RunConfig
from drive.errors import DriveError
from drive.policies.network import Network
from drive.storage.checkpoint import Checkpoint, Meta, Position, policy_view
from drive.train.advantage import Floats, estimate_advantages
from drive.train.experience import Experience, Rows
from drive.train.optimizers import Optimizers
from drive.train.ranks import Ranks
from drive.vector import make_vec

LOSSES = ("policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction")
WEIGHTS, SCENES, ACTIONS, BATCHES = range(4)  # what a run's seed is used for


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


class Trainer:
    """Call `collect` and `learn` in turn. `steps` counts the unmasked steps of all ranks."""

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
        self.policy, self.steps, self.updates = network, position.steps, position.updates
        self._random = np.random.default_rng(seed_for(BATCHES, ranks.rank))
        generator = torch.Generator(ranks.device).manual_seed(seed_for(ACTIONS, ranks.rank))
        self.vec = make_vec(seed=seed, first_stream=first_stream, **settings)
        try:
            self.experience = Experience(config, self.vec, network, generator)
            self.vec.async_reset(seed, options={"stagger": True})
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.vec.close()

    def collect(self) -> list[dict[str, float]]:
        """Play a batch, and return this rank's infos."""
        with self.ranks.together():
            infos = self.experience.collect()
        return infos

    def advantages(self) -> tuple[Floats, Floats]:
        """The advantage and the return of each sample."""
        config, played = self.run_config.train, self.experience
        tables = played.values, played.rewards, played.ended
        table = estimate_advantages(*tables, config.gamma, config.gae_lambda)
        live = played.samples[:, :-1] >= 0
        samples = played.samples[:, :-1][live]
        advantages, values = np.empty((2, played.count), np.float32)
        advantages[samples] = table[:, :-1][live]
        values[samples] = played.values[:, :-1][live]
        return advantages, advantages + values

    def learn(self, done: float = 0.0) -> dict[str, float]:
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
            for part in self._minibatches(chances, parts):
                with self.ranks.deferring():
                    sums += self._backward(part, targets, parts / max(count, 1))
                self._optimizers.step(rate)
            self._optimizers.zero_negligible_values()

        self.ranks.add_up(sums)
        with self.ranks.together():
            if not (sums.isfinite().all() and self.is_finite()):
                raise DriveError(
                    f"training diverged in update {self.updates + 1}: lower learning_rate or the "
                    "reward weights, and resume from the last checkpoint"
                )
        self.steps += int(count)
        self.updates += 1
        means = (sums / (max(count, 1) * config.update_epochs)).tolist()
        return dict(zip(LOSSES, means, strict=True)) | {"learning_rate": rate}

    def is_finite(self) -> bool:
        return all(parameter.isfinite().all() for parameter in self.policy.parameters())

    def _minibatches(self, chances: Floats, parts: int) -> list[Rows]:
        """Samples in random order; for a network with memory, whole rows."""
        if self.policy.lstm is not None:
            chosen = np.arange(self.vec.num_agents)
        else:
            chosen = np.flatnonzero(self._random.random(len(chances)) < chances)
        return np.array_split(self._random.permutation(chosen), parts)

    def _backward(self, part: Rows, targets: Tensor, scale: float) -> Tensor:
        """Add a minibatch's gradient to the network's, and return its `_terms`."""
        config, played = self.run_config.train, self.experience
        if self.policy.lstm is not None:
            samples, hidden = played.replay(part)
        else:
            samples = torch.from_numpy(part).to(self.ranks.device)
            hidden = self.policy.encode(played.observations.index_select(0, samples))
        terms = self._terms(samples, hidden, targets[samples])
        loss = terms[0] + config.vf_coef * terms[1] - config.ent_coef * terms[2]
        (loss * scale).backward()
        return terms.detach()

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
        position = Position(self.steps, self.updates, seconds)
        view, table = policy_view(config.env), config.policy.to_dict()
        meta = Meta(view, table, position, config.train.mirror, config.tables())
        return Checkpoint(meta, self.policy.arrays(), self._optimizers.arrays())
