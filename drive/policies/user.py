"""A user's `Policy` or function, run so that its faults are reported under its name."""

import contextlib
import pickle
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.errors import ConfigError
from drive.policies.action_range import checked_actions
from drive.policies.env_view import shown_by
from drive.policies.policy import Act, Env, Function, Policy
from drive.user_code import UserCode, noting, running
from drive.user_code.origins import dumps_with_code, program_was_edited


class UserPolicy:
    """One from a reference is pickled as its source, so it may hold lambdas or open files."""

    def __init__(self, name: str, source: UserCode | Policy | Function) -> None:
        self._name, self._label = name, f"policy {name}"
        self.code = source if isinstance(source, UserCode) else None
        own = source.value if isinstance(source, UserCode) else source
        if isinstance(own, type) or not callable(own):
            kind = "a class" if isinstance(own, type) else f"of type {type(own).__name__}"
            raise ConfigError(
                f"{self._label} must be a Policy or a function from observations to actions, "
                f"but is {kind}"
            )
        self._own: Policy | Function = own

    def __reduce__(self) -> tuple[Any, ...]:
        if (not self.code or self.code.is_programs) and program_was_edited():
            return _from_code, (self._name, dumps_with_code(self._own))
        named = self.code and not self.code.in_main
        return UserPolicy, (self._name, self.code if named else self._own)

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
        with self._guard():
            return self._own(observations)

    def start(self, env: Env, seed: int) -> Act:
        act = self._start_own(env, seed)

        def checked_act() -> NDArray[Any]:
            with self._guard():
                actions = act()
            try:
                return checked_actions(actions, env.num_agents, env.single_action_space)
            except (ValueError, TypeError, RuntimeError) as error:  # the last two: odd tensors
                given = "None" if actions is None else "actions that the env cannot take"
                raise ConfigError(f"{self._label} returned {given}: {error}") from None

        return checked_act

    @contextlib.contextmanager
    def _guard(self) -> Iterator[None]:
        if self.code:
            with running(self._label), self.code.in_use():
                yield
        else:
            with noting(self._label):
                yield

    def _start_own(self, env: Env, seed: int) -> Act:
        own = self._own
        if not isinstance(own, Policy):
            # A copy, as the function may scale its input in place, or keep it.
            dtype = shown_by(env).dtype
            return lambda: own(shown_by(env).astype(np.float32 if dtype == np.float16 else dtype))
        with self._guard():
            act = own.start(env, seed)
        if not callable(act):
            raise ConfigError(
                f"{self._label}: start must return a function, not {type(act).__name__}"
            )
        return act


def _from_code(name: str, pickled: bytes) -> UserPolicy:
    return UserPolicy(name, pickle.loads(pickled))
