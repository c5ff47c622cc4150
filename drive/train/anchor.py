"""The network that PPO keeps the policy close to."""

import functools
from typing import Self, cast

import torch
from torch import Tensor

from drive.config.env import EnvConfig
from drive.config.run import USUAL_NETWORKS, PolicyConfig, RunConfig
from drive.policies.distributions import Distribution, TwoChoices
from drive.policies.load import checkpoint_path, is_trained
from drive.policies.network import Network
from drive.storage.checkpoint import Arrays, Checkpoint, OwnObservation, policy_view
from drive.train.fused import FusedMlp, fused


class Anchor:
    """A built-in network without memory, which sees and acts as the policy does."""

    def __init__(
        self,
        env: EnvConfig,
        config: PolicyConfig,
        device: torch.device,
        weights: Arrays | None,
        own: OwnObservation | None = None,
    ) -> None:
        self.config, self.network = config, Network(env, config, None, own).to(device)
        if weights is not None:
            self.network.load_arrays(weights)

    @classmethod
    def blank(cls, env: EnvConfig, device: torch.device, own: OwnObservation | None = None) -> Self:
        """One to clone into. It is small, as it runs on every sample that is trained on."""
        kind = USUAL_NETWORKS[env.observation]
        return cls(
            env, PolicyConfig(kind, hidden_size=96, layers=2, encoder_size=16), device, None, own
        )

    @classmethod
    def ready_made(
        cls, config: RunConfig, device: torch.device, own: OwnObservation | None = None
    ) -> Self | None:
        """The network of the run's `anchor` policy, if it has one that can serve as it is."""
        if not is_trained(config.train.anchor):
            return None
        trained = Checkpoint.read(checkpoint_path(config.train.anchor))
        table = PolicyConfig.from_mapping(trained.meta.policy)
        sees_alike = (trained.meta.env, trained.meta.observation) == (policy_view(config.env), own)
        if table.built_in and not table.lstm and sees_alike:
            return cls(config.env, table, device, trained.weights, own)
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
