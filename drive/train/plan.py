"""What a run will do: its layers of settings resolved and checked, before torch is imported."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from drive.config.bundled import is_bundled
from drive.config.run import GROUPS, NAMED_POLICIES, RunConfig, TrainConfig
from drive.config.toml import Tables, presets, read_config
from drive.env.traffic import with_traffic_read
from drive.errors import ConfigError
from drive.files import user_path
from drive.policies.load import BUILT_IN, checkpoint_path
from drive.storage.checkpoint import (
    CHECKPOINT_FILE,
    Checkpoint,
    check_network,
    check_view,
    name_again,
)
from drive.terminal.console import warn
from drive.train.folder import check_unused, read_resumable
from drive.user_code import is_reference

PathLike = str | os.PathLike[str]
_IN_MEMORY = "<scenes given in Python>"  # stands for them in config.toml and checkpoints


@dataclass(frozen=True)
class Plan:
    config: RunConfig
    out: Path | None = None  # None is the next free one of runs/1, runs/2 ...
    start: Checkpoint | None = None  # that of the run which is resumed
    init: Checkpoint | None = None  # the policy whose weights a new run begins with
    network: type | None = None  # the user's classes, if they were not given by name
    env_class: type | None = None
    new_anchor: bool = False  # a resumed run was given another one than it has stored
    clone_only: bool = False


def make_plan(
    out: PathLike | None,
    resume: bool,
    config: PathLike | None,
    tables: Tables,
    shortcuts: Tables,
    clone_only: bool = False,
) -> Plan:
    """`tables` go on top of the preset or file `config`, and `shortcuts` such as --steps last."""
    if out == "" or (resume and out is None):
        raise ConfigError("--out must name the run's folder")
    if resume and clone_only:
        raise ConfigError("--clone-only starts a new run, so it does not go with --resume")
    folder = None if out is None else user_path(out)
    from_file = _read_checked(config) if config else {}
    given = _merged(from_file, tables)
    source = _merged(given, shortcuts)["train"].get("init")
    start = init = None
    if folder and resume:
        start = read_resumable(folder)
        resolved = _resumed_config(start, given, shortcuts, str(folder / CHECKPOINT_FILE))
        if source is not None:
            warn("init is not used: a resumed run goes on from its own checkpoint")
    else:
        if folder:
            check_unused(folder)
        preset = _is_preset(config)
        if source is not None:
            init = _read_init(source)
            if preset:
                given = _merged(from_file, _giving_way(from_file, init), tables)
            given = _merged(_brought_by(init), given)
        # By its path, as a file named "default" may lie here.
        base = {} if preset else read_config(presets()["default"])
        resolved = RunConfig.resolve(base, given, shortcuts)
        if init:
            _check_weights_fit(init, resolved, _merged(from_file, tables), str(source))
    env = resolved.env
    with_traffic_read(env)  # raises before the run's folder is made
    if 0 < (env.resample_frequency or 0) < (env.episode_length or 0):
        warn(
            f"no episode will be scored, as resample_frequency ({env.resample_frequency}) "
            f"cuts all short of episode_length ({env.episode_length})"
        )
    classes = given["policy"].get("network"), given["vec"].get("env_class")
    network, env_class = (each if isinstance(each, type) else None for each in classes)
    new_anchor = _check_anchor(resolved.train, given, start, clone_only)
    return Plan(resolved, folder, start, init, network, env_class, new_anchor, clone_only)


def _check_anchor(
    config: TrainConfig, given: Tables, start: Checkpoint | None, clone_only: bool
) -> bool:
    """Whether a resumed run's anchor is replaced."""
    anchor, named = config.anchor, "anchor" in given["train"]
    before = (start.meta.config or {}).get("train", {}).get("anchor", "replay") if start else None
    replaced = start is not None and anchor != before
    if not (config.anchor_weight or clone_only):
        if named and anchor != "replay":
            warn("anchor is not used, as anchor_weight is 0")
    elif not (start and start.meta.anchor) or replaced:
        if is_reference(anchor) and not user_path(anchor).exists():
            if not named:
                raise ConfigError(
                    f"the run's anchor is the code {anchor}, and a checkpoint never imports code "
                    "by itself: name it again with --train.anchor"
                )
        elif anchor not in BUILT_IN:
            checkpoint_path(anchor)  # raises if there is none
    return replaced


def storable_tables(config: RunConfig) -> Tables:
    tables, scenes = config.tables(), config.env.map_dir
    if isinstance(scenes, Sequence) and not all(isinstance(entry, str) for entry in scenes):
        tables["env"]["map_dir"] = _IN_MEMORY
    return tables


def _read_checked(config: PathLike) -> Tables:
    tables = read_config(config)
    for name, group in GROUPS.items():
        try:
            group.check_each(tables[name])
        except ConfigError as error:
            raise ConfigError(f"{config}: [{name}] {error}") from None
    # Paths in a file are relative to that file.
    folder, train = user_path(config).absolute().parent, tables["train"]
    for key in ("eval_map_dir", "init"):
        if key in train and not (key == "init" and is_bundled(train[key])):
            train[key] = str(folder / user_path(train[key]))
    anchor = train.get("anchor", "replay")
    names_module = is_reference(anchor) and not anchor.rpartition(":")[0].endswith(".py")
    if anchor not in NAMED_POLICIES and not names_module:
        train["anchor"] = str(folder / user_path(anchor))
    for table, key in ((tables["policy"], "network"), (tables["vec"], "env_class")):
        if table.get(key, "").rpartition(":")[0].endswith(".py"):
            table[key] = str(folder / user_path(table[key]))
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


def _resumed_config(start: Checkpoint, given: Tables, shortcuts: Tables, name: str) -> RunConfig:
    stored = _merged(start.meta.config or {})
    if stored["env"].get("map_dir") == _IN_MEMORY and "map_dir" not in given["env"]:
        raise ConfigError(f"{name} was trained on scenes given in Python: give map_dir again")
    if stored["vec"].get("env_class") and "env_class" not in given["vec"]:
        raise name_again(name, "--vec.env_class", stored["vec"]["env_class"])
    as_begun = {"train": {"init": stored["train"].get("init")}}
    config = RunConfig.resolve(stored, given, shortcuts, as_begun)
    _check_weights_fit(start, config, given, name)
    check_view({"optimizer": RunConfig.resolve(stored).train.optimizer}, config.train, name)
    return config


def _read_init(source: Any) -> Checkpoint:
    TrainConfig.check_each({"init": source})
    if source in BUILT_IN or (is_reference(str(source)) and not user_path(source).exists()):
        raise ConfigError(f"init needs weights: a run, an .npz or pretrained, and not {source}")
    # Without the optimiser's state, which belongs to the end of another schedule.
    return Checkpoint.read(checkpoint_path(source)).policy_only()


def _brought_by(init: Checkpoint) -> Tables:
    return {"env": init.meta.env, "policy": init.meta.policy, "train": {"mirror": init.meta.mirror}}


def _giving_way(preset: Tables, init: Checkpoint) -> Tables:
    """What a warm start brings, with a word on where that overrules the preset."""
    brought = _brought_by(init)
    overruled = [
        f"{name}.{key} = {value!r}"
        for name, table in brought.items()
        for key, value in table.items()
        if json.dumps(preset[name].get(key, value), sort_keys=True)
        != json.dumps(value, sort_keys=True)
    ]
    if overruled:
        warn(f"init overrules the preset with {', '.join(overruled)}")
    return brought


def _check_weights_fit(stored: Checkpoint, config: RunConfig, given: Tables, name: str) -> None:
    table = dict(stored.meta.policy)
    named = config.policy.network if "network" in given["policy"] else None
    # The second is what would be imported, and a resume takes it from the checkpoint as well.
    for network in (table.pop("network", "auto"), config.policy.network):
        check_network(network, named, name)
    check_view(stored.meta.env, config.env, name)
    check_view(table, config.policy, name)
