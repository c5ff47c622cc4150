"""What all back ends share: PufferLib's vector protocol, batches, and attribute access."""

import contextlib
import functools
import itertools
import operator
import warnings
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any, Self

import gymnasium
import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive.config.env import LIVE_SETTINGS
from drive.config.fields import check_number
from drive.config.traffic import same_traffic
from drive.env import Drive, Flags, Floats, Infos, reset_arguments
from drive.env.arguments import RESET_OPTIONS
from drive.env.subclass import EnvClass, make_env
from drive.env.traffic import with_files_read
from drive.errors import ConfigError, WorkerError
from drive.policies.action_range import checked_actions
from drive.vector import arguments
from drive.vector.puffer_classes import APIUsageError
from drive.vector.recipe import Buffers, Recipe
from drive.vector.settings import ForwardsSettings
from drive.workers.outcome import Reply
from drive.workers.parallel import available_cores

Options = Mapping[str, Any] | None


def describe(ids: range) -> str:
    return f"envs {ids[0]} to {ids[-1]}"


class Vector(ForwardsSettings, ABC):
    """Envs in fixed ranges of rows. A batch is a range of envs, and batches take turns.

    `observations`, `rewards`, `terminals`, `truncations`, `masks`, `reward_terms`,
    `final_observations` and `agent_ids` describe the batch last returned, until the next `send`.
    Assigning a setting, or a subclass's own attribute, is `set_env_attr` for all envs.
    """

    observations: Floats
    rewards: Floats
    terminals: Flags
    truncations: Flags
    masks: Flags
    actions: NDArray[Any]
    reward_terms: Floats
    final_observations: Floats | None = None
    agent_ids: NDArray[Any]
    num_agents: int
    emulated = False

    def __init__(
        self,
        num_envs: int,
        num_workers: int | None,
        batch_size: int | None,
        seed: int | None,
        first_stream: int,
        env_class: EnvClass,
        keywords: Mapping[str, Any],
    ) -> None:
        count = self.num_environments = check_number("num_envs", num_envs, int, 1)
        size = check_number("batch_size", count if batch_size is None else batch_size, int, 1)
        if count % size:
            raise ConfigError(f"batch_size ({size}) counts envs and must divide num_envs ({count})")
        if num_workers is not None and check_number("num_workers", num_workers, int, 1) > count:
            raise ConfigError(f"num_workers ({num_workers}) must not exceed num_envs ({count})")
        first_stream = check_number("first_stream", first_stream, int, 0)
        seed = check_number("seed", 0 if seed is None else seed, int, 0)

        # Built first: it finds bad maps in the caller, and forked workers inherit the good ones.
        driver = make_env(env_class, keywords, seed=seed, stream=first_stream, buf=None)
        self.driver_env = self._twin = driver
        self.single_observation_space = driver.single_observation_space
        self.single_action_space = driver.single_action_space
        self.observation_layout = driver.observation_layout
        object.__setattr__(self, "num_agents", count * driver.num_agents)
        self._twin_config = driver._config
        self.agents_per_batch = size * driver.num_agents
        self._staggers = driver.stagger and driver.resample_frequency
        self._tickets = itertools.count()

        with contextlib.ExitStack() as resources:
            self._close_twin = functools.cache(driver.close)  # once, for a subclass's sake
            resources.callback(self._close_twin)
            self._recipe = Recipe.like(driver, env_class, keywords)
            workers = self.num_workers = self._worker_count(num_workers, resources)
            ends = [w * count // workers for w in range(workers + 1)]
            self._shards = [range(ends[w], ends[w + 1]) for w in range(workers)]
            self._buffers = self._start(resources)
            # A worker builds its envs at its first request, which may as well be an empty one.
            for reply in [self._submit(worker, "each", [], "") for worker in range(workers)]:
                reply()
            self._release = weakref.finalize(self, resources.pop_all().close)

        batches = [range(start, start + size) for start in range(0, count, size)]
        self._parts = [self._split(batch) for batch in batches]
        ids = {"agent_ids": np.arange(self.num_agents)}
        self._views = [self._recipe.view(self._buffers | ids, batch) for batch in batches]
        vars(self).update(self._views[0])
        self._queue: deque[tuple[int, list[Reply]]] = deque()  # the batches that `recv` will give
        self._held: int | None = None  # the batch that awaits its actions
        self._was_reset = False
        added = {name for name in dir(driver) if not name.startswith("_")} - self._recipe.reserved
        self._forwarded |= added - set(dir(self))

    def _worker_count(self, wanted: int | None, resources: contextlib.ExitStack) -> int:
        return int(wanted or min(self.num_environments, available_cores()))

    @abstractmethod
    def _start(self, resources: contextlib.ExitStack) -> Buffers:
        """Build a `Shard` for each of `_shards`, and return the buffers of the whole vector."""

    @abstractmethod
    def _submit(self, worker: int, method: str, ids: Any, *args: Any) -> Reply:
        """Call a method of a worker's `Shard`, after all that was submitted to it before."""

    def reset(self, seed: int | None = None, options: Options = None) -> tuple[Floats, Infos]:
        """Reset every env with this seed and these options, and return the first batch."""
        self._reset(seed, options)
        observations, _, _, _, infos, _, _ = self.recv()
        return observations, infos

    def async_reset(self, seed: int | None = None, options: Options = None) -> None:
        """Like `reset`, but `recv` gives the first batch."""
        self._reset(seed, options)

    def step(self, actions: ArrayLike) -> tuple[Floats, Floats, Flags, Flags, Infos]:
        self.send(actions)
        return self.recv()[:5]

    def send(self, actions: ArrayLike) -> None:
        """Start stepping the batch last returned."""
        self._check_open()
        if self._held is None:
            raise APIUsageError(f"call {'recv' if self._queue else 'reset'} before sending actions")
        space = self.single_action_space
        checked = checked_actions(actions, self.agents_per_batch, space)
        batch, self._held = self._held, None
        self._views[batch]["actions"][:] = checked
        try:
            replies = [self._submit(worker, "step", ids) for worker, ids in self._parts[batch]]
            self._queue.append((batch, replies))
        except BaseException as error:
            self._abandon(error)
            raise

    def recv(self) -> tuple[Floats, Floats, Flags, Flags, Infos, NDArray[Any], Flags]:
        """Wait for the next batch. The last two results are its `agent_ids` and `masks`."""
        self._check_open()
        if self._held is not None or not self._queue:
            raise APIUsageError(f"call {'reset' if self._held is None else 'send'} before recv")
        try:
            batch, replies = self._queue.popleft()
            infos = [info for reply in replies for info in reply()]
        except BaseException as error:
            self._abandon(error)
            raise
        self._held = batch
        vars(self).update(self._views[batch])
        flags = self.terminals, self.truncations
        return self.observations, self.rewards, *flags, infos, self.agent_ids, self.masks

    def get_env_attr(self, key: str, id: Any = None) -> list[Any]:
        """Copies of an attribute of the envs `id` (an int, several, or None for all), in order."""
        return self._each(self._holders(key, id), "read", key)

    def set_env_attr(self, key: str, value: Any, id: Any = None) -> None:
        """Assign a live setting, or a subclass's own attribute, in the envs `id`.

        It acts on the next step sent to each. If one env refuses it, all keep their old value.
        """
        ids, ticket = sorted(set(self._holders(key, id))), next(self._tickets)
        value = with_files_read(key, value)
        try:
            self._each(ids, "assign", key, value, ticket)
        except Exception:
            if self._release.alive:
                self._each(ids, "undo", ticket)
            raise
        if 0 in ids and self.driver_env is self._twin:
            with contextlib.suppress(Exception):  # never reset, it may refuse what env 0 took
                setattr(self._twin, key, value)
            self._twin_config = self._twin._config

    def call(self, name: str, /, *args: Any, id: Any = None, **kwargs: Any) -> list[Any]:
        """Call a method of the envs `id`, and return copies of its results, in that order.

        Every env is called, even if one raises. What the method writes shows in the arrays.
        """
        return self._each(self._addressed(name, id), "call", name, args, kwargs)

    def notify(self) -> None:
        """PufferLib's hook for messages to workers; `set_env_attr` takes its place."""

    def close(self) -> None:
        self._release()

    @property
    def num_envs(self) -> int:
        """Rows in a batch, as everywhere in PufferLib. `num_environments` counts envs."""
        return self.agents_per_batch

    @functools.cached_property
    def observation_space(self) -> gymnasium.Space[Any]:
        return gymnasium.vector.utils.batch_space(self.single_observation_space, self.num_envs)

    @functools.cached_property
    def action_space(self) -> gymnasium.Space[Any]:
        return gymnasium.vector.utils.batch_space(self.single_action_space, self.num_envs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _reset(self, seed: int | None, options: Options) -> None:
        self._check_open()
        known = options
        if isinstance(options, Mapping) and type(self._twin).reset is not Drive.reset:
            # A subclass may take options of its own.
            known = {key: options[key] for key in RESET_OPTIONS if key in options}
        seed, stagger, _ = reset_arguments(seed, known)
        if self._was_reset and stagger is None and self._staggers:
            warnings.warn(
                "a second reset sets every env's tick to 0, so that all change scenes on the same "
                "step: pass options={'stagger': True} to spread them again, or False to accept it",
                stacklevel=3,
            )
        options = None if options is None else dict(options)
        # Env 0 tries first what only an env can check, so that a refusal changes nothing.
        tried = 1 if set(options or ()) - {"stagger"} else 0
        infos = self._each(range(tried), "reset", seed, options)
        self._queue.clear()
        self._held, self._was_reset = None, True
        infos += self._each(range(tried, self.num_environments), "reset", seed, options)
        size = self.num_environments // len(self._views)
        for batch in range(len(self._views)):
            # Replies that need no waiting: each gives the infos of one env.
            self._queue.append((batch, [each.copy for each in infos[batch * size :][:size]]))

    def _read_each(self, name: str) -> list[Any]:
        return self.get_env_attr(name)

    def _assign_all(self, name: str, value: Any) -> None:
        self.set_env_attr(name, value)

    def _addressed(self, name: str, id: Any) -> list[int]:
        self._check_open()
        arguments.check_name(name)
        return arguments.env_ids(id, self.num_environments)

    def _holders(self, key: str, id: Any) -> list[int]:
        """The envs `id`. If there are none, env 0 is asked, so that a misspelt key still raises."""
        ids = self._addressed(key, id)
        if not ids:
            self._each([0], "read", key)
        return ids

    def _split(self, ids: range | list[int]) -> list[tuple[int, Any]]:
        """Each worker that holds some of these envs, with those. A range gives ranges."""
        parts: list[Any] = [
            range(max(ids.start, shard.start), min(ids.stop, shard.stop))
            if isinstance(ids, range)
            else [id for id in ids if id in shard]
            for shard in self._shards
        ]
        return [(worker, part) for worker, part in enumerate(parts) if part]

    def _each(self, ids: range | list[int], method: str, *args: Any) -> list[Any]:
        """Call a method of each env's `Member`. The results are in the order of `ids`."""
        parts = self._split(ids)
        try:
            replies = [self._submit(worker, "each", part, method, *args) for worker, part in parts]
            results = _gather(replies)
        except WorkerError as error:
            self._abandon(error)
            raise
        found: dict[int, Any] = {}
        for (_, part), result in zip(parts, results, strict=True):
            found |= dict.fromkeys(part, iter(result))
        return [next(found[id]) for id in ids]

    def _abandon(self, error: BaseException) -> None:
        """Some envs may have stepped and others not, so only a reset can follow."""
        self._queue.clear()
        if isinstance(error, WorkerError):
            error.add_note("The vector is closed.")
            self.close()

    def _check_open(self) -> None:
        if not self._release.alive:
            raise APIUsageError("this vector is closed")
        if self._twin._config is not self._twin_config:
            self._follow_twin()

    def _follow_twin(self) -> None:
        """A setting assigned on `driver_env` reaches env 0, as where the two are one."""
        old, new = self._twin_config, self._twin._config
        self._twin_config = new
        for name in LIVE_SETTINGS:
            same = same_traffic if name == "traffic" else operator.eq
            if not same(getattr(new, name), getattr(old, name)):
                self.set_env_attr(name, getattr(new, name), id=0)


def _gather(replies: Iterable[Reply]) -> list[Any]:
    """Their results. An error waits for the other replies, so that no env is still at work."""
    results, errors = [], []
    for reply in replies:
        try:
            results.append(reply())
        except WorkerError:
            raise
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return results
