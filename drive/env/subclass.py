"""What a user's subclass of `Drive` must keep to, wherever it is made and played."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from drive.config.env import EnvConfig
from drive.env import Drive, Infos
from drive.env.actions import action_space
from drive.user_code import RefusalError, load_attribute

EnvClass = type[Drive] | str
RETURNED = {
    "reset": ("observations",),
    "step": ("observations", "rewards", "terminals", "truncations"),
}


def checked_class(kind: Any) -> type[Drive]:
    if not (isinstance(kind, type) and issubclass(kind, Drive)):
        raise RefusalError(f"env_class must be a subclass of Drive, not {kind!r}")
    try:
        inspect.signature(kind.__init__).bind_partial(None, seed=0, stream=0, buf=None)
    except TypeError:
        raise RefusalError(
            f"{kind.__name__}.__init__ must take seed, stream and buf, as with **keywords, "
            "and pass them on to Drive.__init__"
        ) from None
    return kind


def make_env(env_class: EnvClass, keywords: Mapping[str, Any], **identity: Any) -> Drive:
    """`identity` is the seed, the stream and `buf`."""
    named = isinstance(env_class, str)
    kind = checked_class(load_attribute(str(env_class), "env_class") if named else env_class)
    # Copies, or the envs that happen to share a worker would share a list that they append to.
    own = {key: value for key, value in keywords.items() if key not in EnvConfig.fields()}
    env = kind(**{**keywords, **copy.deepcopy(own)}, **identity)
    if (env.seed, env.stream) != (identity["seed"], identity["stream"]):
        raise RefusalError(
            f"{kind.__name__} must pass seed and stream on to Drive.__init__, or envs are twins"
        )
    return env


def check_spaces(env: Drive, config: EnvConfig, label: str) -> spaces.Box:
    """That a policy can drive `env`, which was made with `config`. Gives a row's observation."""
    if env.single_action_space != (actions := action_space(config)):
        raise RefusalError(
            f"{label} has the actions {env.single_action_space}, "
            f"but a policy gives Drive's own, {actions}"
        )
    if not isinstance(seen := env.single_observation_space, spaces.Box) or not seen.shape:
        raise RefusalError(f"{label}: single_observation_space must be a Box of arrays, not {seen}")
    return seen


def returned_by(env: Drive, method: str, result: Any) -> tuple[dict[str, Any], Infos]:
    """The arrays, by name, and the infos in the `result` of `reset` or `step`."""
    names = RETURNED[method]
    if not isinstance(result, tuple | list) or len(result) != len(names) + 1:
        raise RefusalError(f"{type(env).__name__}.{method} must return ({', '.join(names)}, infos)")
    *arrays, infos = result
    listed = [infos] if infos and isinstance(infos, dict) else list(infos)
    return dict(zip(names, arrays, strict=True)), listed


def copy_into(target: Any, array: Any, env: Drive, method: str, name: str) -> None:
    """`array` is what `method` gave as `name`."""
    if array is target:
        return
    if (shape := np.shape(array)) != target.shape:
        hint = ": see its single_observation_space" if "observations" in name else ""
        raise RefusalError(
            f"{type(env).__name__}.{method} gave {name} of shape {shape}, not {target.shape}{hint}"
        )
    target[:] = array
