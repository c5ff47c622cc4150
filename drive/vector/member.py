"""One env of a vector: what it returns goes into its rows, and its attributes are on call."""

import copy
import inspect
from typing import Any

import numpy as np

from drive.config.env import LIVE_SETTINGS, EnvConfig
from drive.config.fields import unknown
from drive.env import Drive, Infos
from drive.env.subclass import RETURNED, copy_into, returned_by
from drive.errors import ConfigError
from drive.vector.recipe import Buffers, Recipe

_NEVER_RETURNED = ("masks", "reward_terms", "final_observations")


class EnvAttributeError(ConfigError, AttributeError):
    """An env has no such attribute, or it cannot be used in that way."""


class Member:
    """`Drive` writes straight into `rows`. What a subclass has in other arrays is copied there."""

    def __init__(self, recipe: Recipe, id: int, rows: Buffers) -> None:
        self.env = recipe.make(id, rows)
        self._rows, self._reserved = rows, recipe.reserved
        self._plain = type(self.env) is Drive
        self._own_arrays: dict[str, Any] = {}  # last returned, in place of any that `Drive` has
        self._returned_observations: Any = None
        self._replaced: tuple[int, str, Any] | None = None

    def reset(self, seed: int | None, options: Any) -> Infos:
        # PufferLib's envs take no options, so a subclass may have left them out.
        given = {} if options is None else {"options": copy.deepcopy(options)}
        return self._show("reset", self.env.reset(seed=seed, **given))

    def step(self) -> Infos:
        result = self.env.step(self._rows["actions"])
        return result[-1] if self._plain else self._show("step", result)

    def read(self, key: str) -> Any:
        if inspect.isroutine(getattr(type(self.env), key, None)):
            raise EnvAttributeError(f"{key} is a method: use call")
        return self._attribute(key)

    def assign(self, key: str, value: Any, ticket: int) -> None:
        """`undo` with the same `ticket` takes the assignment back."""
        # The traffic goes back to the weights that it had, whatever has become of their files.
        before = self.env._config.traffic if key == "traffic" else self.read(key)
        if key not in EnvConfig.fields():
            if key in self._reserved:
                raise EnvAttributeError(
                    f"{key} is read-only; assignable are a subclass's own attributes, and "
                    + ", ".join(LIVE_SETTINGS)
                )
            value = copy.deepcopy(value)  # settings are copied by the env
        setattr(self.env, key, value)
        self._replaced = ticket, key, before

    def undo(self, ticket: int) -> None:
        if self._replaced is not None and self._replaced[0] == ticket:
            setattr(self.env, *self._replaced[1:])

    def call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        method = self._attribute(name)
        if not callable(method):
            raise EnvAttributeError(f"{name} is not a method: use get_env_attr")
        if name in ("restore", "set_state") and self._cannot_rewrite_observations(name):
            raise ConfigError(
                f"{type(self.env).__name__} makes its own observations, which {name} would leave "
                f"stale: override {name} to update them in place"
            )
        result = method(*copy.deepcopy(args), **copy.deepcopy(kwargs))
        if name in RETURNED:
            self._show(name, result)
        else:
            self._copy_to_rows(name, self._own_arrays)
        return result

    def _cannot_rewrite_observations(self, method: str) -> bool:
        inherited = getattr(type(self.env), method) is getattr(Drive, method)
        written = self.env._built["observations"]
        shown = self._returned_observations
        return inherited and shown is not None and not np.may_share_memory(shown, written)

    def _attribute(self, name: str) -> Any:
        if not name.startswith("_") and name != "driver_env":
            try:
                return getattr(self.env, name)
            except AttributeError:
                if hasattr(type(self.env), name):  # from inside a property
                    raise
        public = {key for key in (*EnvConfig.fields(), *dir(self.env)) if not key.startswith("_")}
        known = sorted(public - {"driver_env"})
        raise EnvAttributeError(str(unknown("env attribute", name, known)))

    def _show(self, method: str, result: Any) -> Infos:
        """Put the arrays that `reset` or `step` returned in the rows, and give its infos."""
        returned, infos = returned_by(self.env, method, result)
        self._copy_to_rows(method, returned)
        self._returned_observations = returned["observations"]
        self._own_arrays = {
            name: array
            for name, array in returned.items()
            if array is not self._rows[name] and getattr(self.env, name) is not self._rows[name]
        }
        return infos

    def _copy_to_rows(self, method: str, returned: dict[str, Any]) -> None:
        kept = {name: getattr(self.env, name) for name in _NEVER_RETURNED if name in self._rows}
        for name, array in (returned | kept).items():
            copy_into(self._rows[name], array, self.env, method, name)
