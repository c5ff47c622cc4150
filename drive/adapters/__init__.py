"""`Drive` behind other libraries' interfaces: Gymnasium's, single and batched, and PettingZoo's."""

import importlib
from typing import TYPE_CHECKING, Any

import gymnasium

if TYPE_CHECKING:
    from drive.adapters.pettingzoo_env import DriveParallelEnv

__all__ = ["parallel_env", "register"]


def register() -> None:
    """Make "Drive-v0" known to Gymnasium. `import drive` does this."""
    if "Drive-v0" not in gymnasium.registry:
        batched = hasattr(gymnasium.vector, "AutoresetMode")  # from Gymnasium 1.1
        gymnasium.register(
            "Drive-v0",
            entry_point="drive.adapters.gymnasium_env:DriveEnv",
            vector_entry_point="drive.adapters.gymnasium_vector:DriveVectorEnv"
            if batched
            else None,
            # `DriveEnv` checks its own calls, and a wrapper would swallow `env.reward_goal = 5`.
            order_enforce=False,
            disable_env_checker=True,
        )


def parallel_env(scene: str | None = None, **env_kwargs: Any) -> "DriveParallelEnv":
    """A PettingZoo env over the scene with this id, by default the first that has drivers."""
    module = importlib.import_module("drive.adapters.pettingzoo_env")
    return module.DriveParallelEnv(scene, **env_kwargs)
