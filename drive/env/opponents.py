"""The pool of opponents as an env holds it: who may be drawn, and who is still under way."""

import math
import weakref
from collections.abc import Sequence
from typing import Self

from drive._core import Network, OpponentTable, Rules
from drive.config.bundled import is_bundled
from drive.config.traffic import (
    BUILT_IN_TRAFFIC,
    LearnedTraffic,
    Traffic,
    as_pool,
    learned_policies,
    with_each_policy,
)
from drive.env.traffic import learned_policy, read_policy, rules_of_traffic
from drive.errors import FormatError
from drive.storage.opponents import StoredOpponent

# By digest and `dt`. The envs of a process share one copy of each, for as long as any needs it.
_networks: weakref.WeakValueDictionary[tuple[str, float], Network] = weakref.WeakValueDictionary()


class Opponents:
    """The core numbers them: 0 is the reactive driver, and `policies` follow.

    The first policies are those of `traffic`. The rest have retired, but still drive some car.
    """

    def __init__(self, traffic: Traffic, policies: Sequence[LearnedTraffic], dt: float) -> None:
        self.traffic, self.policies, self._dt = traffic, policies, dt
        pool, drawn = as_pool(traffic), len(learned_policies(traffic))
        self.any_retired = len(policies) > drawn
        weights = [pool.get("idm", 0.0), *(pool[policy] for policy in policies[:drawn])]
        weights += [0.0] * (len(policies) - drawn)
        total = math.fsum(pool.values())
        networks = [_network(policy, dt) for policy in policies]
        self.table = OpponentTable(networks, [weight / total for weight in weights])

    def followed_by(self, traffic: Traffic, in_use: Sequence[bool]) -> tuple[Self, list[int]]:
        """The opponents under `traffic`, and the number that each of these has among them."""
        # In this order, neither the pool's own order nor the names of its files change a draw.
        policies = sorted(learned_policies(traffic), key=lambda policy: policy.digest)
        numbers = {policy.digest: number for number, policy in enumerate(policies, 1)}
        for policy, drives in zip(self.policies, in_use[1:], strict=True):
            if drives and policy.digest not in numbers:
                policies.append(policy)
                numbers[policy.digest] = len(policies)
        successors = [0, *(numbers.get(policy.digest, 0) for policy in self.policies)]
        return type(self)(traffic, policies, self._dt), successors

    def stored(self) -> list[StoredOpponent]:
        return [StoredOpponent.of(policy) for policy in self.policies]

    def restored(self, traffic: Traffic, stored: Sequence[StoredOpponent]) -> Self:
        """Those of a snapshot whose setting was `traffic`. ValueError says that it is damaged."""
        policies = [self._restored_policy(each) for each in stored]
        names = {name for name in as_pool(traffic) if name not in BUILT_IN_TRAFFIC}
        drawn = {
            each.name: policy for each, policy in zip(stored[: len(names)], policies, strict=False)
        }
        if drawn.keys() != names:
            raise ValueError("its opponents do not fit its traffic")
        traffic = with_each_policy(traffic, lambda name: drawn.get(name, name))
        return type(self)(traffic, policies, self._dt)

    def _restored_policy(self, stored: StoredOpponent) -> LearnedTraffic:
        alike = [policy for policy in self.policies if policy.digest == stored.digest]
        if stored.name in alike:
            return alike[alike.index(stored.name)]  # type: ignore[arg-type]
        if network := stored.network:
            return learned_policy(stored.name, network.settings, network.arrays(), network.mirror)
        if is_bundled(stored.name):  # Its name stands for the weights of the release at hand.
            return read_policy(stored.name)
        if not alike:
            raise FormatError(
                f"the snapshot was taken with other weights for the traffic: those that "
                f"{stored.name} had then. Restore it on an env whose traffic has those"
            )
        return alike[0]


def _network(policy: LearnedTraffic, dt: float) -> Network:
    network = _networks.get((policy.digest, dt))
    if network is None:
        rules = Rules(rules_of_traffic(policy).replace(dt=dt))
        network = _networks[policy.digest, dt] = Network(rules, policy.layers, policy.mirror)
    return network
