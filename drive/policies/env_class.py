"""The user's subclass of `Drive`, as `eval`, `render`, `rollout` and validation take it."""

import contextlib
import pickle
from collections.abc import Mapping
from typing import Any

from drive.config.env import EnvConfig
from drive.config.run import VecConfig
from drive.env import Drive
from drive.env.subclass import check_spaces, checked_class, make_env
from drive.user_code import UserCode, noting, running
from drive.user_code.origins import dumps_with_code, program_was_edited


class EnvClass:
    """`Drive` itself, or a subclass whose faults are reported under its name.

    One from a reference is pickled as its source, so every worker plays the same code.
    """

    def __init__(self, name: str, source: UserCode | type) -> None:
        self.name, self.label = name, f"env_class {name}"
        self.code = source if isinstance(source, UserCode) else None
        self._kind = checked_class(source.value if isinstance(source, UserCode) else source)
        self.is_plain = self._kind is Drive

    def __reduce__(self) -> tuple[Any, ...]:
        if (not self.code or self.code.is_programs) and program_was_edited():
            return _from_code, (self.name, dumps_with_code(self._kind))
        named = self.code and not self.code.in_main
        return EnvClass, (self.name, self.code if named else self._kind)

    def guard(self) -> contextlib.ExitStack:
        """Surrounds a call of the class's code."""
        stack = contextlib.ExitStack()
        stack.enter_context(running(self.label) if self.code else noting(self.label))
        if self.code:
            stack.enter_context(self.code.in_use())
        return stack

    def make(self, settings: Mapping[str, Any], seed: int) -> Drive:
        """An env that takes the actions of a `Drive` with these settings."""
        with self.guard():
            env = make_env(self._kind, settings, seed=seed, stream=0, buf=None)
        check_spaces(env, EnvConfig.from_mapping(settings), self.label)
        return env


EnvClassLike = type[Drive] | str | EnvClass | None  # text is `module:Class` or `file.py:Class`


def load_env_class(given: EnvClassLike) -> EnvClass | None:
    """None stays None: that the user named no class is not the same as asking for `Drive`."""
    if given is None or isinstance(given, EnvClass):
        return given
    name = VecConfig.check_value("env_class", given)
    return EnvClass(name, UserCode(given, "env_class") if isinstance(given, str) else given)


def subclass_of(given: EnvClass | None) -> EnvClass | None:
    """None for plain `Drive`, whether or not it was asked for."""
    return None if given is None or given.is_plain else given


def _from_code(name: str, pickled: bytes) -> EnvClass:
    return EnvClass(name, pickle.loads(pickled))
