"""A trained policy of the traffic, as a snapshot holds it."""

from typing import Any, Self

import msgspec
import numpy as np
from numpy.typing import NDArray

from drive.config.bundled import is_bundled
from drive.config.traffic import LearnedTraffic


class StoredNetwork(msgspec.Struct):
    settings: dict[str, Any]
    mirror: bool
    layers: list[tuple[bytes, bytes]]  # weights [inputs, outputs] and biases, in float32

    def arrays(self) -> list[tuple[NDArray[np.float32], NDArray[np.float32]]]:
        """Raises ValueError if they are damaged."""
        flat = [[np.frombuffer(data, "<f4") for data in layer] for layer in self.layers]
        if not all(array.size and np.isfinite(array).all() for layer in flat for array in layer):
            raise ValueError("a layer of its traffic is empty or not finite")
        return [(weights.reshape(-1, len(biases)), biases) for weights, biases in flat]


class StoredOpponent(msgspec.Struct, omit_defaults=True):
    name: str
    digest: str
    network: StoredNetwork | None = None  # None if it is bundled, and in snapshots of 0.2.0

    @classmethod
    def of(cls, policy: LearnedTraffic) -> Self:
        if is_bundled(policy):
            return cls(str(policy), policy.digest)
        layers = [(weights.tobytes(), biases.tobytes()) for weights, biases in policy.layers]
        network = StoredNetwork(dict(policy.settings), policy.mirror, layers)
        return cls(str(policy), policy.digest, network)
