"""Playing the envs, and what one update learns from."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from drive.config.run import RunConfig
from drive.env import Flags, Infos
from drive.env.actions import idle_action
from drive.errors import ConfigError, DriveError
from drive.policies.mirror import Mirror
from drive.policies.network import Network
from drive.train.fused import fused
from drive.train.transfer import blank, upload

Rows = NDArray[np.intp]


def _allocate(vec: Any, steps: int, network: Network, device: torch.device) -> Tensor:
    """Room for the observation at every step of every row, and for what follows them in a batch."""
    space, spare = vec.single_observation_space, network.padded_rows(2 * vec.agents_per_batch)
    halved = space.dtype == np.float16 and network.input_type == torch.float32
    dtype = torch.float16 if halved else network.row_type
    try:
        return torch.zeros(
            steps * vec.num_agents + spare, network.observation_size, dtype=dtype, device=device
        )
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
    Only the observations and the memories are on the network's device.
    """

    def __init__(
        self, config: RunConfig, vec: Any, network: Network, generator: torch.Generator
    ) -> None:
        self._vec, self._network, self._generator = vec, network, generator
        self._device = generator.device
        self._horizon = config.train.horizon
        self.gamma = config.train.gamma ** config.played_env().action_repeat
        discrete = config.env.action_type == "discrete"
        self._idle = idle_action(config.env) if discrete else 0
        self._mirror = Mirror(config.env) if config.train.mirror else None
        if self._mirror:
            self._sources = upload(self._mirror.sources, self._device)
            self._signs = upload(self._mirror.signs, self._device)
            if self._mirror.shifts is not None:
                self._shifts = upload(self._mirror.shifts, self._device)
        self._time = time = network.layout.get("time")
        # Where the user's class has no final observations, those of the step before stand in.
        self._before, self._no_time_left = None, 0.0
        if vec.final_observations is None:
            shape = vec.num_agents, network.observation_size
            self._before = np.zeros(shape, vec.single_observation_space.dtype)
            seconds = config.played_env().step_seconds + config.env.dt / 2
            self._no_time_left = seconds / time.scales[0] if time else 0.0
        self.observations = _allocate(vec, self._horizon + 1, network, self._device)
        room = len(self.observations)
        self.actions = np.zeros(room, np.int64) if discrete else np.zeros((room, 2), np.float32)
        self.logprobs = np.zeros(room, np.float32)
        self.fused = fused(network)
        shape = (vec.num_agents, self._horizon + 1)
        self.rewards, self.ended, self.values = np.zeros((3, *shape), np.float32)
        self.samples = np.full(shape, -1)
        self.count = 0  # of the samples before the last step
        self.agent_steps = 0  # the ticks for which those samples' actions were held
        self._driven_ticks = np.zeros(vec.num_environments, np.int64)  # by env, when last counted
        self._stored = 0
        self._started = False
        self._memory = network.blank_memory(vec.num_agents)
        self._last_memory = self._memory.clone()
        self.first_memory = self._memory.clone()  # what the network knew before step 0

    @torch.no_grad()
    def collect(self) -> Infos:
        """Play the next batch, and return the infos that came with it."""
        infos = []
        if self.fused:
            self.fused.refresh()
        if self._started:
            self._carry_over()
        self.rewards[:] = self.ended[:] = self.agent_steps = 0
        batches = self._vec.num_agents // self._vec.agents_per_batch
        for step in range(self._started, self._horizon + 1):
            self.count = self._stored
            for _ in range(batches):
                infos += self._play(step)
        self._started = True
        return infos

    def seen_at(self, samples: Tensor) -> Tensor:
        """Stored observations, as the network takes them."""
        return self.observations.index_select(0, samples).to(self._network.row_type)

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
        last = slice(self.count, self._stored)
        self.observations[: last.stop - last.start] = self.observations[last].clone()
        for flat in (self.actions, self.logprobs):
            flat[: last.stop - last.start] = flat[last]
        self._stored -= self.count
        self.samples[:, 0] = np.maximum(self.samples[:, -1] - self.count, -1)
        self.values[:, 0] = self.values[:, -1]
        self.first_memory.copy_(self._last_memory)

    def _play(self, step: int) -> Infos:
        """Book what a batch's last actions led to, and send it the next."""
        observations, rewards, terminals, truncations, infos, ids, masks = self._vec.recv()
        rows = slice(int(ids[0]), int(ids[-1]) + 1)
        finals = self._vec.final_observations if self._before is None else self._before[rows]
        observations, finals = (each.reshape(len(ids), -1) for each in (observations, finals))
        if step == self._horizon:
            self._count_ticks(rows)
        ended = terminals | truncations
        self.rewards[rows, step], self.ended[rows, step] = rewards, ended
        self.values[rows, step], self.samples[rows, step] = 0, -1
        live = np.flatnonzero(masks)
        # A cut that the agent cannot see coming is no end: it is owed the value of where it stood.
        cut = np.flatnonzero(truncations)[::-1]
        if self._time:
            cut = cut[self._time.read(finals)[cut, 0] > self._no_time_left]

        memory = self._recall(rows, ended, live, cut, step) if self._network.memory_size else None
        actions = np.full_like(self._vec.actions, self._idle)
        if len(live) or len(cut):  # a user's network need not cope with an empty batch
            new = slice(self._stored, self._stored + len(live))
            seen = self._seen(observations, finals, live, cut)
            # This is the step's one wait for the device.
            outputs = self._act(seen, memory, rows.start + live).cpu().numpy()
            values, *chosen, logprobs = outputs[:, : len(live)]
            self._stored = new.stop
            self.actions[new] = chosen[0] if len(chosen) == 1 else np.stack(chosen, 1)
            self.logprobs[new] = logprobs
            self.samples[rows, step][live] = np.arange(new.start, new.stop)
            self.values[rows, step][live] = values
            if len(cut):
                self.rewards[rows, step][cut] += self.gamma * outputs[0, len(live) :][: len(cut)]
            actions[live] = self._for_env(self.actions[new], live)
        if self._before is not None:
            self._before[rows] = observations
        self._vec.send(actions)
        return infos

    def _count_ticks(self, rows: slice) -> None:
        size = self._vec.num_agents // self._vec.num_environments
        envs = np.arange(rows.start // size, rows.stop // size)
        driven = self._vec.get_env_attr("driven_ticks", envs.tolist())
        self.agent_steps += int(np.sum(driven - self._driven_ticks[envs]))
        self._driven_ticks[envs] = driven

    def _for_env(self, chosen: NDArray[Any], live: Rows) -> NDArray[Any]:
        chosen = chosen.copy() if chosen.ndim == 1 else np.nan_to_num(chosen).clip(-1, 1)
        if self._mirror:
            half = self._unmirrored(live)
            chosen[half:] = self._mirror.actions(chosen[half:])
        return chosen

    def _unmirrored(self, rows: Rows) -> int:
        """How many of these rows of a batch are in its first half."""
        return int(np.count_nonzero(rows < self._vec.agents_per_batch // 2))

    def _seen(
        self, observations: NDArray[Any], finals: NDArray[Any], live: Rows, cut: Rows
    ) -> Tensor:
        """The observations of the `live` rows, the final ones of the `cut` rows, and padding.

        The first ascend and the second descend, which leaves those to be mirrored side by side.
        All are stored as the next samples, though only the first will stay.
        """
        count = len(live) + len(cut)
        shape = self._network.padded_rows(count), observations.shape[1]
        staged = blank(shape, observations, self._device)
        into = staged.numpy()
        observations.take(live, 0, into[: len(live)], "clip")  # Other modes copy twice.
        if len(cut):
            into[len(live) : count] = finals[cut]
        into[count:] = 0
        takes_bytes = self._network.takes_bytes
        seen = upload(staged, self._device).to(torch.uint8 if takes_bytes else torch.float32)
        if self._mirror:
            mirrored = seen[self._unmirrored(live) : count - self._unmirrored(cut)]
            torch.mul(mirrored.index_select(1, self._sources), self._signs, out=mirrored)
            if takes_bytes:
                mirrored += self._shifts
        stored = self.observations[self._stored : self._stored + shape[0]].copy_(seen)
        # A user's network, which is given float32, may change its input.
        return seen if self._network.input_type == torch.float32 else stored

    def _recall(self, rows: slice, ended: Flags, live: Rows, cut: Rows, step: int) -> Tensor:
        """The memory that goes with `_seen`. A row whose episode has ended forgets its own."""
        memory = self._memory[rows]
        of_cut = memory.index_select(0, upload(cut.copy(), self._device))
        memory.masked_fill_(upload(ended[:, None], self._device), 0)
        if step == self._horizon:
            self._last_memory[rows] = memory
        return torch.cat([memory.index_select(0, upload(live, self._device)), of_cut])

    def _act(self, seen: Tensor, memory: Tensor | None, live: Rows) -> Tensor:
        """Rows of values, of each number in the drawn actions, and of their log-probabilities.

        It moves on the memory of the `live` rows, which are counted over all batches.
        """
        if self.fused:
            return self.fused.act(seen, self._generator)
        hidden = self._network.encode(seen)
        if memory is not None:
            hidden, after = self._network.remember(hidden[: len(memory)], memory)
            self._memory.index_copy_(0, upload(live, self._device), after[: len(live)])
        distribution, values = self._network.decide(hidden)
        actions = distribution.sample(self._generator)
        numbers = actions.reshape(len(values), -1).T.float()
        return torch.cat([values[None], numbers, distribution.log_prob(actions)[None]])

    def samples_of(self, rows: Rows) -> Rows:
        """Step by step."""
        samples = self.samples[rows, :-1].T
        return samples[samples >= 0]

    def replay(self, rows: Rows, encoded: Tensor) -> Tensor:
        """The head's input with today's weights, from the encoded `samples_of` these rows.

        Padding that follows those stays padding.
        """
        live = self.samples[rows, :-1].T >= 0
        goes_on = upload((live & (self.ended[rows, 1:].T == 0))[..., None], self._device)
        count = np.count_nonzero(live)
        places = upload(np.resize(np.flatnonzero(live), len(encoded)), self._device)
        inputs = encoded.new_zeros(live.size, encoded.shape[1])
        inputs = inputs.index_copy(0, places[:count], encoded[:count]).unflatten(0, live.shape)
        memory, outputs = self.first_memory.index_select(0, upload(rows, self._device)), []
        for hidden, kept in zip(inputs, goes_on, strict=True):
            output, memory = self._network.remember(hidden, memory)
            memory = memory * kept
            outputs.append(output)
        return torch.cat(outputs).index_select(0, places)
