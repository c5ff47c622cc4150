"""Showing the settings as the keywords of `Drive`, to `help` and to editors."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Concatenate, ParamSpec

from numpy.typing import NDArray

from drive.config.env import EnvConfig

Keywords = ParamSpec("Keywords")
Constructor = Callable[..., None]


@dataclass(frozen=True, kw_only=True)
class DriveKeywords(EnvConfig):
    """Editors read the signature of this class. It is never made."""

    seed: int | None = 0
    stream: int | None = None
    buf: Mapping[str, NDArray[Any]] | None = None


def _describe(name: str, setting: Mapping[str, Any]) -> str:
    unset = f". None is {setting['unset']}" if setting["unset"] else ""
    return f"{name}: {setting['doc']}{' (live)' * setting['live']}{unset}"


def takes_keywords_of(
    source: Callable[Keywords, Any],
) -> Callable[[Constructor], Callable[Concatenate[Any, Keywords], None]]:
    """Give an `__init__` that ends in `**settings` a signature and a docstring that list them."""

    def decorate(init: Constructor) -> Constructor:
        signature, defaults = inspect.signature(init), EnvConfig().to_dict()
        *own, rest = signature.parameters.values()
        kind = inspect.Parameter.KEYWORD_ONLY
        settings = [inspect.Parameter(name, kind, default=v) for name, v in defaults.items()]
        init.__signature__ = signature.replace(parameters=[*own, *settings, rest])  # type: ignore[attr-defined]
        lines = (_describe(name, field.metadata) for name, field in EnvConfig.fields().items())
        init.__doc__ = "\n".join([inspect.getdoc(init) or "", *lines])
        return init

    return decorate
