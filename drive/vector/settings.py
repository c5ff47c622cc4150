"""Settings as attributes of what holds envs: a vector or an adapter."""

import pickle
from collections.abc import Mapping
from typing import Any

from drive.config.env import EnvConfig
from drive.config.tables import ReadOnlyTable
from drive.env import Drive, refuse_setting
from drive.vector.member import EnvAttributeError


class ForwardsSettings:
    """Reading or assigning a setting reaches the envs inside, so that an edit acts or raises."""

    _forwarded = frozenset(EnvConfig.fields())

    def _read_each(self, name: str) -> list[Any]:
        raise NotImplementedError

    def _assign_all(self, name: str, value: Any) -> None:
        raise NotImplementedError

    def __getattr__(self, name: str) -> Any:
        if name not in self._forwarded:
            return object.__getattribute__(self, name)  # This raises the usual error.
        first, *others = self._read_each(name)
        may_differ = name not in EnvConfig.fields() or EnvConfig.field(name).metadata["live"]
        if may_differ and others and len(set(map(pickle.dumps, [first, *others]))) > 1:
            raise EnvAttributeError(f"{name} differs from env to env: read it from each")
        return ReadOnlyTable(name, first) if isinstance(first, Mapping) else first

    def __setattr__(self, name: str, value: Any) -> None:
        if name in self._forwarded:
            self._assign_all(name, value)
        else:
            self._check_new(name)
            super().__setattr__(name, value)

    def _check_new(self, name: str) -> None:
        if name in ("seed", "stream"):
            raise EnvAttributeError(f"{name} is read-only: pass a seed to reset")
        if name not in vars(self) and not hasattr(type(self), name):
            refuse_setting(name, Drive)
