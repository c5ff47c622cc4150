"""Checking what is passed to `reset` and `set_state`, before anything changes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive._core import STATE_CHANGE
from drive.config.fields import check_number, unknown
from drive.errors import ConfigError
from drive.scenes import limits

RESET_OPTIONS = ("stagger", "scenes")


def reset_arguments(
    seed: int | None, options: Mapping[str, Any] | None
) -> tuple[int | None, bool | None, Any]:
    """A reset's seed, and its `stagger` and `scenes` options, checked."""
    options = {} if options is None else options
    if not isinstance(options, Mapping):
        raise ConfigError(f"options must be a dict, not {type(options).__name__}")
    for key in options:
        if key not in RESET_OPTIONS:
            raise unknown("reset option", key, RESET_OPTIONS)
    stagger = options.get("stagger")
    if stagger is not None and not isinstance(stagger, bool | np.bool_):
        raise ConfigError(f"options['stagger'] must be true or false, not {stagger!r}")
    seed = None if seed is None else check_number("seed", seed, int, 0)
    return seed, None if stagger is None else bool(stagger), options.get("scenes")


def state_changes(
    rows: Any, count: int, values: Mapping[str, ArrayLike | None]
) -> NDArray[np.void]:
    """A record for each of `rows`, of an env with `count` of them. NaN stands for no change."""
    chosen = _row_numbers(rows, count)
    changes = np.empty(len(chosen), STATE_CHANGE)
    changes["row"] = chosen
    for name, given in values.items():
        try:
            changes[name] = np.nan if given is None else np.asarray(given, float)
        except (TypeError, ValueError, OverflowError):
            raise ConfigError(
                f"set_state: {name} must be a number, or one for each of the {len(chosen)} rows"
            ) from None
        limit = limits.MAX_SPEED if name == "speed" else limits.MAX_COORDINATE
        wrong = changes[~(np.abs(changes[name]) <= limit)]
        if given is not None and len(wrong):
            raise ConfigError(
                f"set_state: {name} is {wrong[0][name]} for row {wrong[0]['row']}, "
                f"but must be finite and between {-limit:g} and {limit:g}"
            )
    return changes


def _row_numbers(rows: Any, count: int) -> NDArray[np.intp]:
    try:
        index = rows if isinstance(rows, slice) else np.asarray(rows)
        if not isinstance(index, slice) and not index.size:
            return np.empty(0, np.intp)
        chosen = np.atleast_1d(np.arange(count)[index])
    except (IndexError, TypeError, ValueError) as error:
        raise ConfigError(f"set_state: rows must index the env's {count} rows: {error}") from None
    if chosen.ndim != 1 or len(np.unique(chosen)) < len(chosen):
        raise ConfigError("set_state: rows must be a flat list that names each row once")
    return chosen
