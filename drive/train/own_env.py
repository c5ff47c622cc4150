"""What training must know of the user's env class before it builds the network and the vector."""

import inspect
from typing import NamedTuple

import numpy as np

from drive.env import Drive
from drive.env.layout import observation_layout, observation_space
from drive.env.subclass import EnvClass, check_spaces, make_env
from drive.errors import ConfigError
from drive.storage.checkpoint import OwnObservation
from drive.train.plan import Plan


class OwnEnv(NamedTuple):
    env_class: EnvClass = Drive
    observation: OwnObservation | None = None  # unless it has the shape of `Drive`'s
    has_final_observations: bool = True  # of that shape
    takes_options: bool = True  # in its `reset`, which PufferLib's protocol does not ask for


def own_env(plan: Plan) -> OwnEnv:
    """A class that the run cannot be trained on is refused."""
    config, own = plan.config, OwnEnv()
    label = f"env_class {config.vec.env_class or 'Drive'}"
    if config.vec.env_class:
        env_class, played = plan.env_class or config.vec.env_class, config.played_env()
        with make_env(env_class, played.to_dict(), seed=0, stream=0, buf=None) as env:
            space = check_spaces(env, played, label)
            finals = env.final_observations
            has_finals = finals is not None and finals.shape[1:] == space.shape
            own = OwnEnv(env_class, None, has_finals, _takes_options(env))
        casts_bytes = played.observation == "raster" and space.dtype != np.uint8
        if casts_bytes or space.shape != observation_space(observation_layout(played)).shape:
            scale = float(max(space.high.max(), 1)) if space.dtype.kind in "iu" else 1.0
            own = own._replace(observation=OwnObservation(space.shape, scale))
    if own.observation and config.train.mirror:
        raise ConfigError(
            f"{label} has observations of its own shape, which cannot be mirrored: "
            "set train.mirror to false"
        )
    if (stored := plan.start or plan.init) and stored.meta.observation != own.observation:
        theirs, ours = (
            f"the shape {each.shape}" if each else "Drive's own shape"
            for each in (stored.meta.observation, own.observation)
        )
        raise ConfigError(
            f"{plan.out if plan.start else config.train.init} was trained on observations of "
            f"{theirs} and cannot be used with those of {label}, of {ours}"
        )
    return own


def _takes_options(env: Drive) -> bool:
    try:
        inspect.signature(env.reset).bind_partial(options=None)
    except TypeError:
        return False
    return True
