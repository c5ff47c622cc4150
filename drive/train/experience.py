"""Playing the envs, and what one update learns from."""

import functools
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drive.config.run import RunConfig
from drive.env import Infos
from drive.env.actions import idle_action
from drive.env.layout import observation_layout
from drive.errors import ConfigError, DriveError
from drive.policies.mirror import Mirror
from drive.policies.network import Network

Rows = NDArray[np.intp]


def _allocate(vec: Any, steps: int, device: torch.device) -> tuple[Tensor, Tensor, Tensor]:
    """Room for the observation, the action and its log-probability at every step of every row."""
    samples, action = steps * vec.num_agents, vec.single_action_space.shape
    zeros = functools.partial(torch.zeros, dtype=torch.float32, device=device)
    space = vec.single_observation_space
    stored = torch.float16 if space.dtype == np.float16 else torch.float32
    try:
        observations = zeros((samples, *space.shape), dtype=stored)
        actions = zeros((samples, *action)) if action else zeros((samples,), dtype=torch.int64)
        return observations, actions, zeros((samples,))
    except RuntimeError as error:
        if "allocate" not in str(error):  # torch has no type for this on a CPU
            raise
        raise ConfigError(
            f"{steps} steps of {vec.num_agents:,} rows do not fit in memory: "
            "lower horizon, num_envs or num_agents"
        ) from None


class Experience:
    """`horizon + 1` steps of every row. The last one supplies values, and begins the next batch.

    `rewards`, `ended`, `values` and `samples` are [row, step] tables, in which a reward and an end
    stand with the observation that they came with. Only unmasked steps reach the network and
    are stored: `samples` is their index in `observations`, `actions` and `logprobs`, or -1.
    """

    def __init__(
        self, config: RunConfig, vec: Any, network: Network, generator: torch.Generator
    ) -> None:
        self._vec, self._network, self._generator = vec, network, generator
        self._horizon = config.train.horizon
        self.gamma = config.train.gamma ** config.played_env().action_repeat
        discrete = config.env.action_type == "discrete"
        self._idle = idle_action(config.env) if discrete else 0
        self._mirror = Mirror(config.env) if config.train.mirror else None
        time = observation_layout(config.env).get("time")
        self._time_left = time.slice.start if time else None  # its column
        storage = _allocate(vec, self._horizon + 1, generator.device)
        self.observations, self.actions, self.logprobs = storage
        shape = (vec.num_agents, self._horizon + 1)
        self.rewards, self.ended, self.values = np.zeros((3, *shape), np.float32)
        self.samples = np.full(shape, -1)
        self.count = 0  # of the samples before the last step
        self.agent_steps = 0  # the ticks that agents drove while the batch was played
        self._driven_ticks = 0
        self._stored = 0
        self._started = False
        self._memory = network.blank_memory(vec.num_agents)
        self._last_memory = self._memory.clone()
        self.first_memory = self._memory.clone()  # what the network knew before step 0

    @torch.no_grad()
    def collect(self) -> Infos:
        """Play the next batch, and return the infos that came with it."""
        infos = []
        if self._started:
            self._carry_over()
        self.rewards[:] = self.ended[:] = 0
        batches = self._vec.num_agents // self._vec.agents_per_batch
        for step in range(self._started, self._horizon + 1):
            self.count = self._stored
            for _ in range(batches):
                infos += self._play(step)
        self._started = True
        driven = sum(self._vec.get_env_attr("driven_ticks"))
        self.agent_steps, self._driven_ticks = driven - self._driven_ticks, driven
        return infos

    def seen_at(self, samples: Tensor) -> Tensor:
        """Stored observations, as the network takes them."""
        return self.observations.index_select(0, samples).float()

    def check_finite(self) -> None:
        """One NaN would spread to every advantage, and the update would silently learn nothing."""
        if not np.isfinite(self.values).all():
            raise DriveError(
                "the network's outputs are not finite: check its code and the env's observations, "
                "or lower learning_rate"
            )
        if not np.isfinite(self.rewards).all():
            row, step = np.argwhere(~np.isfinite(self.rewards))[0]
            raise DriveError(f"the env gave row {row} a reward of {self.rewards[row, step]}")

    def _carry_over(self) -> None:
        for flat in (self.observations, self.actions, self.logprobs):
            flat[: self._stored - self.count] = flat[self.count : self._stored].clone()
        self._stored -= self.count
        self.samples[:, 0] = np.maximum(self.samples[:, -1] - self.count, -1)
        self.values[:, 0] = self.values[:, -1]
        self.first_memory.copy_(self._last_memory)

    def _receive(self, step: int) -> tuple[slice, NDArray[np.float32], NDArray[np.bool_], Infos]:
        """Book what the last actions led to. Gives the rows, observations, masks and infos."""
        observations, rewards, terminals, truncations, infos, ids, masks = self._vec.recv()
        rows = slice(int(ids[0]), int(ids[-1]) + 1)
        self.rewards[rows, step], self.ended[rows, step] = rewards, terminals | truncations

        # A cut that the agent cannot see coming is no end: it is owed the value of where it stood.
        cut = np.flatnonzero(truncations)
        if self._time_left is not None:
            cut = cut[self._vec.final_observations[cut, self._time_left] > 0]
        if len(cut):
            final = self._network.encode(self._seen(self._vec.final_observations, cut))
            hidden, _ = self._network.remember(final, self._memory[rows][cut])
            owed = self._network.decide(hidden)[1].cpu().numpy()
            self.rewards[rows, step][cut] += self.gamma * owed
        return rows, observations, masks, infos

    def _play(self, step: int) -> Infos:
        rows, observations, masks, infos = self._receive(step)
        memory, ended = self._memory[rows], self.ended[rows, step]
        live = np.flatnonzero(masks)
        self.values[rows, step], self.samples[rows, step] = 0, -1
        if self._network.memory_size:
            memory[np.flatnonzero(ended)] = 0
            if step == self._horizon:
                self._last_memory[rows] = memory
        if not len(live):  # a user's network need not cope with an empty batch
            self._send(self.actions[:0].cpu().numpy(), rows, live)
            return infos
        seen = self._seen(observations, live)
        new = slice(self._stored, self._stored + len(live))
        self._stored = new.stop
        self.observations[new] = seen  # before the network, which may change its input
        hidden = self._network.encode(seen)
        if self._network.memory_size:
            hidden, memory[live] = self._network.remember(hidden, memory[live])
        distribution, values = self._network.decide(hidden)
        actions = distribution.sample(self._generator)

        self.actions[new], self.logprobs[new] = actions, distribution.log_prob(actions)
        self.values[rows, step][live] = values.cpu().numpy()
        self.samples[rows, step][live] = np.arange(new.start, new.stop)
        self._send(actions.cpu().numpy(), rows, live)
        return infos

    def _first_mirrored(self, rows: Rows) -> int:
        return int(rows.searchsorted(self._vec.agents_per_batch // 2))

    def _seen(self, observations: NDArray[np.float32], rows: Rows) -> Tensor:
        seen = observations.take(rows, 0)
        if self._mirror:
            half = self._first_mirrored(rows)
            seen[half:] = self._mirror.observations(seen[half:])
        return torch.from_numpy(seen).to(self.observations.device).float()

    def _send(self, chosen: NDArray[Any], rows: slice, live: Rows) -> None:
        if self._mirror:
            half = self._first_mirrored(live)
            chosen[half:] = self._mirror.actions(chosen[half:])
        actions = np.full((rows.stop - rows.start, *chosen.shape[1:]), self._idle, chosen.dtype)
        actions[live] = chosen if chosen.ndim == 1 else chosen.clip(-1, 1)
        self._vec.send(actions)

    def replay(self, rows: Rows) -> tuple[Tensor, Tensor]:
        """The samples of these rows, and the head's input for each with today's weights."""
        device, network = self.observations.device, self._network
        samples = torch.from_numpy(self.samples[rows, :-1].T).to(device)
        live = samples >= 0
        goes_on = live & torch.from_numpy(self.ended[rows, 1:].T == 0).to(device)
        encoded = network.encode(self.observations[samples[live]].float())
        inputs = encoded.new_zeros(*live.shape, encoded.shape[1]).index_put((live,), encoded)
        memory, outputs = self.first_memory[rows], []
        for hidden, kept in zip(inputs, goes_on, strict=True):
            output, memory = network.remember(hidden, memory)
            memory = memory * kept[:, None]
            outputs.append(output)
        return samples[live], torch.stack(outputs)[live]
