"""`Policy`: what drives the rows of an env."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.env import Drive
from drive.errors import ConfigError
from drive.policies.env_view import EnvView

Env = Drive | EnvView  # what a policy is started on
Act = Callable[[], NDArray[Any]]
Function = Callable[[NDArray[np.float32]], NDArray[Any]]  # from observations to actions


@dataclass(frozen=True)
class Policy:
    """`start(env, seed)`, called after a reset, gives the function that picks each step's actions.

    In `eval`, `render` and `rollout`, `env` is a read-only `EnvView`.
    `env_settings` are what the policy needs to see and act; the user's settings go on top.
    A policy that needs nothing but the observations also has a `function`, and can be called.
    """

    name: str
    start: Callable[[Any, int], Act]
    env_settings: Mapping[str, Any] = field(default_factory=dict)
    function: Function | None = None

    def __call__(self, observations: NDArray[np.float32]) -> NDArray[Any]:
        """The action for each row of `observations`."""
        if self.function is None:
            raise ConfigError(
                f"policy {self.name} has memory or needs the env, so it cannot be called on "
                "observations: use act = policy.start(env, seed), then env.step(act())"
            )
        return self.function(observations)


def settings_with(policy: Policy, settings: Mapping[str, Any]) -> dict[str, Any]:
    """The user's `settings` on top of the policy's.

    What the policy's `conditioning` would draw is held at the value that the user gives for it.
    """
    own = policy.env_settings
    if "conditioning" in settings:
        return {**own, **settings}
    held = {
        **own.get("fixed_conditioning", {}),
        **{key: settings[key] for key in own.get("conditioning", ()) if key in settings},
        **EnvConfig.check_value("fixed_conditioning", settings.get("fixed_conditioning", {})),
    }
    return {**own, **settings, "fixed_conditioning": held}
