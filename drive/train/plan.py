"""What a run will do: its layers of settings resolved and checked, before torch is imported."""

import os
from dataclasses import dataclass
from pathlib import Path

from drive.config.run import GROUPS, RunConfig
from drive.config.toml import Tables, presets, read_config
from drive.errors import ConfigError
from drive.storage.checkpoint import CHECKPOINT_FILE, Checkpoint, check_view
from drive.system.console import warn
from drive.system.files import user_path
from drive.train.folder import check_unused, read_resumable

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Plan:
    config: RunConfig
    out: Path | None = None  # None is the next free one of runs/1, runs/2 ...
    start: Checkpoint | None = None  # that of the run which is resumed


def make_plan(
    out: PathLike | None, resume: bool, config: PathLike | None, tables: Tables, shortcuts: Tables
) -> Plan:
    """`tables` go on top of the preset or file `config`, and `shortcuts` such as --steps last."""
    if out == "" or (resume and out is None):
        raise ConfigError("--out must name the run's folder")
    folder = None if out is None else user_path(out)
    given = _merged(_read_checked(config) if config else {}, tables)
    start = None
    if folder and resume:
        start = read_resumable(folder)
        resolved = _resumed_config(start, [given, shortcuts], str(folder / CHECKPOINT_FILE))
    else:
        if folder:
            check_unused(folder)
        # By its path, as a file named "default" may lie here.
        base = {} if _is_preset(config) else read_config(presets()["default"])
        resolved = RunConfig.resolve(base, given, shortcuts)
    env = resolved.env
    if 0 < env.resample_frequency < env.episode_length:
        warn(
            f"no episode will be scored, as resample_frequency ({env.resample_frequency}) "
            f"cuts all short of episode_length ({env.episode_length})"
        )
    return Plan(resolved, folder, start)


def _read_checked(config: PathLike) -> Tables:
    tables = read_config(config)
    for name, group in GROUPS.items():
        try:
            group.check_each(tables[name])
        except ConfigError as error:
            raise ConfigError(f"{config}: [{name}] {error}") from None
    return tables


def _merged(*layers: Tables) -> Tables:
    return {
        name: {key: value for layer in layers for key, value in layer.get(name, {}).items()}
        for name in GROUPS
    }


def _is_preset(config: PathLike | None) -> bool:
    if not config:
        return False
    path = user_path(config)
    return not path.is_file() or any(map(path.samefile, presets().values()))


def _resumed_config(start: Checkpoint, layers: list[Tables], name: str) -> RunConfig:
    stored = start.meta.config or {}
    before, config = RunConfig.resolve(stored), RunConfig.resolve(stored, *layers)
    check_view(start.meta.env, config.env, name)
    check_view(before.policy.to_dict(), config.policy, name)
    check_view({"optimizer": before.train.optimizer}, config.train, name)
    return config
