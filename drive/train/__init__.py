"""Training with PPO. Torch is imported only once a run starts."""

import signal
from collections.abc import Mapping
from typing import Any

from drive.train.launch import launch, planned
from drive.train.plan import PathLike
from drive.train.update import Callback, Update

__all__ = ["Update", "train"]

Table = Mapping[str, Any] | None


def train(
    out: PathLike | None = None,
    *,
    config: PathLike | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    seed: int | None = None,
    map_dir: Any = None,
    init: PathLike | None = None,
    resume: bool = False,
    clone_only: bool = False,
    network: type | str | None = None,
    env_class: type | str | None = None,
    callback: Callback | None = None,
    env: Table = None,
    vec: Table = None,
    policy: Table = None,
    train: Table = None,
) -> dict[str, Any]:
    """Do what `drive train` does with flags of the same names, and return what `--json` prints.

    `env`, `vec`, `policy` and `train` are dicts of settings. `network` and `env_class` are
    classes, or `module:Class`. `callback(update)` is called on every rank after each update.
    Ctrl-C and SIGTERM take their usual course once the run is saved.
    """
    tables = {
        "env": {**(env or {}), **_given(map_dir=map_dir)},
        "vec": {**(vec or {}), **_given(env_class=env_class)},
        "policy": {**(policy or {}), **_given(network=network)},
        "train": dict(train or {}),
    }
    shortcuts = {"train": _given(steps=steps, minutes=minutes, seed=seed, init=init)}
    with planned(out, resume, config, tables, shortcuts, clone_only) as plan:
        outcome = launch(plan, callback)
    if outcome.signal:
        signal.raise_signal(outcome.signal)
    return outcome.result


def _given(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
