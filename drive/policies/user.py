"""A user's `Policy` or function, run so that its faults are reported under its name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.env import Drive
from drive.errors import ConfigError
from drive.policies.action_range import checked_actions
from drive.policies.policy import Act, Function, Policy
from drive.user_code import from_anywhere, load_attribute, noting, running


class UserPolicy:
    """One from a reference is pickled as that reference, so it may hold lambdas or open files."""

    def __init__(self, name: str, source: str | Policy | Function) -> None:
        self._name, self._label = name, f"policy {name}"
        self._source = from_anywhere(source) if isinstance(source, str) else source
        self._guard = running if isinstance(source, str) else noting
        own = load_attribute(source, "policy") if isinstance(source, str) else source
        if isinstance(own, type) or not callable(own):
            kind = "a class" if isinstance(own, type) else f"of type {type(own).__name__}"
            raise ConfigError(
                f"{self._label} must be a Policy or a function from observations to actions, "
                f"but is {kind}"
            )
        self._own: Policy | Function = own

    def __reduce__(self) -> tuple[Any, ...]:
        return UserPolicy, (self._name, self._source)

    def policy(self) -> Policy:
        if not isinstance(self._own, Policy):
            return Policy(self._name, self.start, function=self.call)
        try:
            settings = dict(self._own.env_settings)
            EnvConfig.check_each(settings)
        except (ValueError, TypeError) as error:
            raise ConfigError(f"{self._label} has bad env_settings: {error}") from None
        function = self.call if self._own.function is not None else None
        return Policy(self._name, self.start, settings, function)

    def call(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        with self._guard(self._label):
            return self._own(observations)

    def start(self, env: Drive, seed: int) -> Act:
        act = self._start_own(env, seed)

        def checked_act() -> NDArray[Any]:
            with self._guard(self._label):
                actions = act()
            try:
                return checked_actions(actions, env.num_agents, env.single_action_space)
            except (ValueError, TypeError, RuntimeError) as error:  # the last two: odd tensors
                given = "None" if actions is None else "actions that the env cannot take"
                raise ConfigError(f"{self._label} returned {given}: {error}") from None

        return checked_act

    def _start_own(self, env: Drive, seed: int) -> Act:
        own = self._own
        if not isinstance(own, Policy):
            # A copy, as the function may scale its input in place, or keep it.
            return lambda: own(env.observations.astype(np.float32))
        with self._guard(self._label):
            act = own.start(env, seed)
        if not callable(act):
            raise ConfigError(
                f"{self._label}: start must return a function, not {type(act).__name__}"
            )
        return act
