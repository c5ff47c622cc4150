"""A checkpoint as a driver."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.config.run import PolicyConfig
from drive.env import Drive
from drive.env.layout import observation_layout
from drive.errors import ConfigError, require
from drive.policies.env_view import EnvView, lens_of, shown_by
from drive.policies.mlp import Mlp
from drive.policies.policy import Act, Env, Policy
from drive.storage.checkpoint import Checkpoint, Meta, check_env_class, check_network, check_view
from drive.user_code import RefusalError

if TYPE_CHECKING:
    from drive.policies.inference import TorchDriver


def env_settings(meta: Meta) -> dict[str, Any]:
    """What a checkpoint asks of an env: how it sees and acts, and none of its run's rules.

    A conditioned vehicle limit is held nearest to its default, as scores depend on it.
    """
    config = EnvConfig.from_mapping(meta.env)
    held = {
        key: min(max(getattr(config, key), low), high)
        for key, (low, high) in config.conditioning.items()
        if not key.startswith("reward_")
    }
    return meta.env | meta.senses | ({"fixed_conditioning": held} if held else {})


class TrainedPolicy:
    """Draws nothing at random. The core runs an MLP; other networks need torch.

    `network` is the user's class, if it was trained with one. A pickle holds the weights.
    """

    def __init__(self, name: str, checkpoint: Checkpoint, network: type | str | None) -> None:
        self._name, self.meta, self.view = name, checkpoint.meta, checkpoint.meta.env
        self.parameters = sum(weights.size for weights in checkpoint.weights.values())
        self._config = config = EnvConfig.from_mapping(self.view)
        self._inputs = max(block.slice.stop for block in observation_layout(config).values())
        self._shape = self.meta.observation.shape if self.meta.observation else (self._inputs,)
        settings = PolicyConfig.from_mapping(checkpoint.meta.policy)
        named = None if network is None else PolicyConfig.from_mapping({"network": network}).network
        check_network(settings.network, named, name)
        if not settings.built_in:
            settings = settings.replace(network=named)
        body_class = network if isinstance(network, type) else None
        self.own_network = None if settings.built_in else named
        self._arguments = name, checkpoint.policy_only(), body_class or named
        self._driver: Mlp | TorchDriver
        self.is_mlp = settings.network == "mlp" and not (settings.lstm or self.meta.observation)
        if self.is_mlp:
            self._driver = Mlp(checkpoint, config, self._inputs)
        else:
            require("torch", "train", f"{name}, which is no plain MLP on Drive's observation,")
            from drive.policies import inference

            self._driver = inference.TorchDriver(checkpoint, config, settings, body_class)

    def __reduce__(self) -> tuple[Any, ...]:
        return TrainedPolicy, self._arguments

    def policy(self) -> Policy:
        function = None if self._driver.memory_size else self.call
        return Policy(self._name, self.start, env_settings(self.meta), function)

    def start(self, env: Env, seed: int) -> Act:
        """If a plain `Drive` has other settings, the policy observes for itself."""
        if isinstance(env, EnvView):
            self.check_class_named(env._class_named)
        if self.meta.observation or not self._may_observe(env):
            check_view(self.view, env, self._name)
        if all(getattr(env, key) == value for key, value in self.view.items()):
            self._check_shape(env)
            return self._start(env, lambda: shown_by(env), env.actions)
        check_view({"dynamics_model": self._config.dynamics_model}, env, self._name)
        if self._config.action_type == "continuous":  # no discrete action would do the same
            check_view({"action_type": "continuous"}, env, self._name)
        lens = lens_of(env).with_settings(self.view)
        if self._config.action_type == env.action_type:
            return self._start(env, lens.observations, env.actions)
        choose = self._start(env, lens.observations, np.zeros(env.num_agents, np.int32))
        return lambda: lens.as_continuous(choose())

    def check_class_named(self, named: bool) -> None:
        check_env_class(self.meta, named, self._name)

    def _may_observe(self, env: Env) -> bool:
        """A vector has only its own observations, and those of a class must not be passed by."""
        if isinstance(env, EnvView):
            return not env._stage
        return type(env) is Drive or (isinstance(env, Drive) and not self.meta.env_class)

    def _check_shape(self, env: Env) -> None:
        if (shape := shown_by(env).shape[1:]) != self._shape:
            kind = type(env._env if isinstance(env, EnvView) else env).__name__
            trained_on = self.meta.env_class or "Drive"
            raise RefusalError(
                f"{self._name} was trained on the observations of {trained_on}, of shape "
                f"{self._shape}, and those of this {kind} have the shape {shape}"
            )

    def _start(self, env: Env, observe: Callable[[], NDArray[Any]], like: NDArray[Any]) -> Act:
        """The actions have the shape and the type of `like`."""
        memory = self._blank_memory(env.num_agents)

        def act() -> NDArray[Any]:
            if memory.size:
                memory[:, env.terminals | env.truncations] = 0
            best = self._driver.choose(observe(), env.masks, memory)
            return best.astype(like.dtype).reshape(like.shape)

        return act

    def call(self, observations: NDArray[Any]) -> NDArray[Any]:
        takes_bytes = self._config.observation == "raster" and not self.meta.observation
        seen = np.asarray(observations, None if takes_bytes else np.float32)
        if takes_bytes and seen.dtype != np.uint8:
            raise ConfigError(
                f"policy {self._name} takes rows of a Drive's raster as the bytes that they are, "
                f"not as {type(observations).__name__} of {seen.dtype}"
            )
        if seen.shape[-len(self._shape) :] != self._shape:
            shape = ", ".join(map(str, self._shape))
            raise ConfigError(
                f"policy {self._name} takes observations of shape [rows, {shape}], not "
                f"{list(seen.shape)}: build the env with its env_settings"
            )
        if not np.isfinite(seen).all():
            raise ConfigError(f"policy {self._name} was given observations that are not finite")
        rows = seen.reshape(-1, *self._shape)
        best = self._driver.choose(rows, None, self._blank_memory(len(rows)))
        dtype = np.int32 if best.ndim == 1 else np.float32
        return best.astype(dtype).reshape(seen.shape[: -len(self._shape)] + best.shape[1:])

    def _blank_memory(self, rows: int) -> NDArray[np.float32]:
        """One for the world as it is, and one for its mirror image."""
        return np.zeros((2, rows, self._driver.memory_size), np.float32)
