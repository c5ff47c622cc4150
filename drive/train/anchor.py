"""The network that PPO keeps the policy close to."""

import functools
from typing import Self, cast

import torch
from torch import Tensor

from drive.config.env import EnvConfig
from drive.config.run import PolicyConfig, RunConfig
from drive.policies.distributions import Distribution, TwoChoices
from drive.policies.load import checkpoint_path, is_trained
from drive.policies.network import Network
from drive.storage.checkpoint import Arrays, Checkpoint, policy_view
from drive.train.fused import FusedMlp, fused


class Anchor:
    """A built-in network without memory, which sees and acts as the policy does."""

    def __init__(
        self, env: EnvConfig, config: PolicyConfig, device: torch.device, weights: Arrays | None
    ) -> None:
        self.config, self.network = config, Network(env, config).to(device)
        if weights is not None:
            self.network.load_arrays(weights)

    @classmethod
    def blank(cls, env: EnvConfig, device: torch.device) -> Self:
        """One to clone into. It is small, as it runs on every sample that is trained on."""
        kind = "mlp" if env.observation == "rays" else "set"
        return cls(env, PolicyConfig(kind, hidden_size=96, layers=2, encoder_size=16), device, None)

    @classmethod
    def ready_made(cls, config: RunConfig, device: torch.device) -> Self | None:
        """The network of the run's `anchor` policy, if it has one that can serve as it is."""
        if not is_trained(config.train.anchor):
            return None
        trained = Checkpoint.read(checkpoint_path(config.train.anchor))
        table = PolicyConfig.from_mapping(trained.meta.policy)
        if table.built_in and not table.lstm and trained.meta.env == policy_view(config.env):
            return cls(config.env, table, device, trained.weights)
        return None

    @functools.cached_property
    def _fused(self) -> FusedMlp | None:
        """It keeps the weights that the network has when it is first asked for."""
        return fused(self.network)

    def logs(self, observations: Tensor) -> Tensor:
        """Those of its `TwoChoices`."""
        if self._fused:
            return self._fused.logs(observations)
        return cast(TwoChoices, self.distribution(observations)).logs

    @torch.no_grad()
    def distribution(self, observations: Tensor) -> Distribution:
        distribution, _ = self.network.decide(self.network.encode(observations))
        return distribution
