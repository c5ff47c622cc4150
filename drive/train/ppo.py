"""PPO on PufferLib's vector protocol, with masks, truncations, unclamped rewards and seeds."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from drive.config.run import PolicyConfig
from drive.env import Floats
from drive.errors import ConfigError, DriveError, SceneError
from drive.policies.network import Network
from drive.storage.checkpoint import Checkpoint, Meta, Position, policy_view
from drive.train.advantage import estimate_advantages
from drive.train.anchor import Anchor
from drive.train.cloning import clone
from drive.train.cores import cores_in_use, vec_settings
from drive.train.experience import Experience, Rows
from drive.train.loss import LOSSES, ppo_loss
from drive.train.optimizers import Optimizers
from drive.train.own_env import own_env
from drive.train.plan import Plan, storable_tables
from drive.train.ranks import Ranks
from drive.train.transfer import upload
from drive.vector import make_vec

# What a run's seed is used for.
WEIGHTS, SCENES, ACTIONS, BATCHES, PLAYING, LEARNING, CLONING = range(7)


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

    def __init__(self, plan: Plan, ranks: Ranks) -> None:
        config, start = plan.config, plan.start
        self.run_config, self.ranks = config, ranks
        self._minibatch_size = config.train.minibatch_size * plan.merged_ranks
        position = start.meta.position if start else Position()
        self.steps, self.updates = position.steps, position.updates

        self._own = own = own_env(plan)
        with self._seeded_torch(self._seed_for(WEIGHTS)):
            self.policy = Network(config.env, config.policy, plan.network, own.observation)
        self.policy.to(ranks.device)
        if config.train.bfloat16:
            self.policy.prefer_bfloat16()
        self._optimizers = Optimizers(self.policy, config.train, ranks)
        if stored := start or plan.init:
            self.policy.load_arrays(stored.weights)
            self._optimizers.load_arrays(stored.optimizer)

        self.anchor: Anchor | None = None
        if start and start.meta.anchor and not plan.new_anchor:
            table = PolicyConfig.from_mapping(start.meta.anchor)
            with self._seeded_torch(0):
                self.anchor = Anchor(config.env, table, ranks.device, start.anchor, own.observation)
            self._match_type(self.anchor)

        self._random = np.random.default_rng(self._seed_for(BATCHES, ranks.rank))
        generator = torch.Generator(ranks.device).manual_seed(self._seed_for(ACTIONS, ranks.rank))
        seed = self._seed_for(SCENES) if position.updates else config.train.seed
        settings = vec_settings(plan) | config.played_env().to_dict()
        settings.update(env_class=own.env_class, keep_final_observations=own.has_final_observations)
        self.vec = make_vec(seed=seed, first_stream=ranks.rank * config.vec.num_envs, **settings)
        try:
            self.experience = Experience(config, self.vec, self.policy, generator)
            self.vec.async_reset(seed, {"stagger": True} if own.takes_options else None)
        except BaseException:
            self.close()
            raise

    def _seed_for(self, purpose: int, rank: int = 0) -> int:
        key = (purpose, rank, self.updates)  # a resume must not replay the first draws
        sequence = np.random.SeedSequence(self.run_config.train.seed, spawn_key=key)
        return int(sequence.generate_state(1, np.uint64)[0] >> np.uint64(1))

    @contextlib.contextmanager
    def _seeded_torch(self, seed: int) -> Iterator[None]:
        """New weights and dropout draw from torch's global generators, which are put back."""
        gpus = [self.ranks.device.index] if self.ranks.device.type == "cuda" else []
        with torch.random.fork_rng(gpus):
            torch.default_generator.manual_seed(seed)
            for gpu in gpus:
                torch.cuda.default_generators[gpu].manual_seed(seed)
            yield

    def make_anchor(self) -> None:
        """Give a run that wants an anchor one, by cloning if need be. Without logs it has none."""
        config, device = self.run_config, self.ranks.device
        if self.anchor or not config.train.anchor_weight:
            return
        with self.ranks.together(), self._seeded_torch(self._seed_for(CLONING)):
            self.anchor = Anchor.ready_made(config, device, self._own.observation)
            blank = Anchor.blank(config.env, device, self._own.observation)
        self._match_type(self.anchor or blank)
        if not self.anchor and self._clone_into(blank.network):
            self.anchor = blank

    def _match_type(self, anchor: Anchor) -> None:
        """The anchor is given the very tensor that the policy is."""
        anchor.network.input_type = self.policy.input_type

    def clone_policy(self) -> int:
        """Fit the policy itself to the run's `anchor`, and return the number of samples."""
        if self.policy.memory_size:
            raise ConfigError("--clone-only needs a network without memory")
        if not (samples := self._clone_into(self.policy)):
            raise SceneError(
                "there is nothing to clone: give --map-dir scenes with logged drivers, or name "
                "another driver, as with --train.anchor idm"
            )
        return samples

    def _clone_into(self, network: Network) -> int:
        with self._seeded_torch(self._seed_for(CLONING, self.ranks.rank)):
            return clone(
                network, self.run_config, self.ranks, self._seed_for(CLONING), self._own.env_class
            )

    def hardware(self) -> dict[str, Any]:
        cores = cores_in_use(self.run_config, self.ranks.count, self.vec.num_workers)
        return {"device": str(self.ranks.device), "cores": cores}

    def close(self) -> None:
        self.vec.close()

    def collect(self) -> list[dict[str, float]]:
        """Play a batch, and return this rank's infos."""
        self.policy.eval()
        with self.ranks.together(), self._seeded_torch(self._seed_for(PLAYING, self.ranks.rank)):
            infos = self.experience.collect()
            self.experience.check_finite()
        return infos

    def advantages(self) -> tuple[Floats, Floats]:
        """The advantage and the return of each sample."""
        config, played = self.run_config.train, self.experience
        tables = played.values, played.rewards, played.ended
        table = estimate_advantages(*tables, played.gamma, config.gae_lambda)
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
        count, total, squares, steps = self.ranks.sums(*moments, self.experience.agent_steps)
        mean = total / max(count, 1)
        spread = max(squares / max(count, 1) - mean**2, 0) ** 0.5
        advantages = (advantages - np.float32(mean)) / np.float32(spread + 1e-8)

        share = 1.0 if self.policy.memory_size else config.sample_share
        chances = sample_chances(advantages, share)
        # From the count over all ranks, so that each takes as many steps however many rows it has.
        parts = max(round(count * share / self.ranks.count / self._minibatch_size), 1)
        weights = np.float32(parts / max(count, 1)) / chances
        targets = np.stack([advantages, returns, weights, self.experience.logprobs[: len(weights)]])
        sums = self.policy.head.weight.new_zeros(len(LOSSES))
        self.policy.train()
        with self._seeded_torch(self._seed_for(LEARNING, self.ranks.rank)):
            for _ in range(config.update_epochs):
                for part in self._minibatches(chances, parts):
                    with self.ranks.deferring():
                        self._backward(part, targets, sums)
                    self._optimizers.step(rate)
                self._optimizers.zero_negligible_values()

        self.ranks.add_up(sums)
        # This is the update's one wait for the device.
        *totals, largest = torch.stack([*sums, self.policy.largest_weight()]).tolist()
        with self.ranks.together():
            if not np.isfinite([*totals, largest]).all():
                raise DriveError(
                    f"training diverged in update {self.updates + 1}: lower learning_rate or the "
                    "reward weights, and resume from the last checkpoint"
                )
        self.steps += int(steps)
        self.updates += 1
        means = [total / (parts * config.update_epochs) for total in totals]
        losses = dict(zip(LOSSES, means, strict=True)) | {"learning_rate": rate}
        return {key: value for key, value in losses.items() if key != "anchor_kl" or self._anchored}

    @property
    def _anchored(self) -> bool:
        return bool(self.anchor and self.run_config.train.anchor_weight)

    def is_finite(self) -> bool:
        return math.isfinite(self.policy.largest_weight())

    def _minibatches(self, chances: Floats, parts: int) -> list[Rows]:
        """Samples in random order; for a network with memory, whole rows."""
        if self.policy.memory_size:
            chosen = np.arange(self.vec.num_agents)
        else:
            chosen = np.flatnonzero(self._random.random(len(chances)) < chances)
        return np.array_split(self._random.permutation(chosen), parts)

    def _backward(self, part: Rows, targets: Floats, sums: Tensor) -> None:
        """Give the network a minibatch's gradient, and add its `LOSSES` to `sums`."""
        config, played, device = self.run_config.train, self.experience, self.ranks.device
        chosen = played.samples_of(part) if self.policy.memory_size else part
        if not (count := len(chosen)):
            return
        chosen = np.resize(chosen, self.policy.padded_rows(count))
        targets = targets.take(chosen, 1)
        targets[2, count:] = 0  # The padding has no weight.
        seen = played.seen_at(upload(chosen, device))
        lesson = upload(played.actions[chosen], device), upload(targets, device)
        anchor = self.anchor if self._anchored else None
        if played.fused:
            logs = anchor.logs(seen) if anchor else None
            sums += played.fused.learn(seen, *lesson, logs, config, self._optimizers.gradient)
            return
        # The anchor comes first, as a user's network may change its input.
        usual = anchor and anchor.distribution(seen)
        hidden = self.policy.encode(seen)
        if self.policy.memory_size:
            hidden = played.replay(part, hidden)
        loss, terms = ppo_loss(*self.policy.decide(hidden), *lesson, usual, config)
        with self.policy.running_body():
            loss.backward()
        sums += terms

    def checkpoint(self, seconds: float) -> Checkpoint:
        config = self.run_config
        position = Position(self.steps, self.updates, seconds)
        view, table = policy_view(config.env), config.policy.to_dict()
        meta = Meta(view, table, position, config.train.mirror, storable_tables(config))
        meta.env_class, meta.observation = config.vec.env_class, self._own.observation
        meta.senses = config.env.limited_senses
        meta.anchor = self.anchor.config.to_dict() if self.anchor else None
        anchor = self.anchor.network.arrays() if self.anchor else {}
        return Checkpoint(meta, self.policy.arrays(), self._optimizers.arrays(), anchor)
