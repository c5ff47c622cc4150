"""What a run will do: its layers of settings resolved and checked, before torch is imported."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from drive.config.bundled import is_bundled
from drive.config.env import EnvConfig
from drive.config.run import GROUPS, NAMED_POLICIES, RunConfig, TrainConfig
from drive.config.toml import Tables, differences, presets, read_config
from drive.env import Drive
from drive.env.pool import open_pool
from drive.env.timing import timing_of
from drive.env.traffic import on_plain_drive, with_traffic_read
from drive.errors import ConfigError
from drive.files import user_path
from drive.policies.load import BUILT_IN, checkpoint_path
from drive.storage.checkpoint import (
    CHECKPOINT_FILE,
    CONFIG_FILE,
    PLAIN_DRIVE,
    Checkpoint,
    check_env_class,
    check_network,
    check_view,
)
from drive.storage.released_settings import with_released_defaults
from drive.terminal.console import warn
from drive.train.bases import base_presets
from drive.train.folder import check_unused, read_resumable
from drive.user_code import is_reference

PathLike = str | os.PathLike[str]
_FOR_ROUTES: Tables = {"env": {"goal_behavior": "remove"}}  # The route task draws no new goals.
_IN_MEMORY = "<scenes given in Python>"  # stands for them in config.toml and checkpoints
_TIMING = ("episode_length", "resample_frequency", "dt", "init_steps", "map_dir")
# The user's class may tell left from right, which a mirrored row cannot learn. And its `step` must
# come as often as in an evaluation, or a history that it keeps would have another pace there.
_FOR_ENV_CLASS: Tables = {"train": {"mirror": False, "action_repeat": 1}}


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
    merged_ranks: int = 1  # how many ranks' envs and minibatches one process takes on
    env_workers: int = 0  # processes that step those envs in place of the serial back end
    edits: Tables = field(default_factory=dict)  # of the resumed run's config.toml


class Stored(NamedTuple):
    """What a plan takes from the run's folder and from the file of `init`."""

    start: Checkpoint | None
    edits: Tables
    init: Checkpoint | None


def under_launcher() -> bool:
    """Some schedulers set WORLD_SIZE for every job; only a launcher gives a rank as well."""
    return "RANK" in os.environ and int(os.environ.get("WORLD_SIZE", 1)) > 1


def make_plan(
    out: PathLike | None,
    resume: bool,
    config: PathLike | None,
    tables: Tables,
    shortcuts: Tables,
    clone_only: bool = False,
    stored: Stored | None = None,
) -> Plan:
    """The layers are the base presets or the resumed run, the preset or file `config`, `tables`,
    and last `shortcuts` such as --steps. A rank is given `stored` once another has read that.
    """
    if out == "" or (resume and out is None):
        raise ConfigError("--out must name the run's folder")
    if resume and clone_only:
        raise ConfigError("--clone-only starts a new run, so it does not go with --resume")
    folder = None if out is None else user_path(out)
    from_file = _read_checked(config) if config else {}
    if _asks_for_plain_drive(_merged(from_file, tables)):
        env = on_plain_drive(_merged(from_file, tables)["env"])
        traffic = {key: env[key] for key in ("traffic",) if key in env}
        tables = _merged(tables, {"env": traffic, "vec": {"env_class": None}})
    given = _merged(from_file, tables)
    start = init = None
    edits: Tables = {}
    if folder and resume:
        start = (stored and stored.start) or read_resumable(folder)
        edits = stored.edits if stored else _edits(folder / CONFIG_FILE, start)
        name = str(folder / CHECKPOINT_FILE)
        resolved = _resumed_config(start, edits, (from_file, tables, shortcuts), name)
        _check_edits_hold(edits, resolved, folder / CONFIG_FILE)
    else:
        if folder and not stored:
            check_unused(folder)
        resolved, init = _new_config(from_file, tables, shortcuts, stored.init if stored else None)
        _check_reports(resolved.env)
    with_traffic_read(resolved.env)  # raises before the run's folder is made
    classes = given["policy"].get("network"), given["vec"].get("env_class")
    network, env_class = (each if isinstance(each, type) else None for each in classes)
    if not clone_only:
        _check_anchor_acts(resolved.train, edits, from_file, tables)
    new_anchor = _check_anchor(resolved.train, given, start, clone_only)
    return Plan(
        resolved, folder, start, init, network, env_class, new_anchor, clone_only, edits=edits
    )


def _asks_for_plain_drive(given: Tables) -> bool:
    return given["vec"].get("env_class") in (Drive, PLAIN_DRIVE, "drive.env:Drive")


def _check_reports(env: EnvConfig) -> None:
    if env.resample_frequency:  # one that is left unset follows the episodes
        timing_of(env, open_pool(env)).check_reports()


def _check_anchor_acts(config: TrainConfig, *layers: Tables) -> None:
    """An anchor without weight is refused, unless that weight was chosen with it or after it."""
    keys = "anchor", "anchor_weight"
    chosen = [key for layer in layers for key in keys if key in layer.get("train", {})]
    if chosen[-1:] == ["anchor"] and config.anchor != "replay" and not config.anchor_weight:
        raise ConfigError("anchor has no effect while anchor_weight is 0: set train.anchor_weight")


def _check_anchor(
    config: TrainConfig, given: Tables, start: Checkpoint | None, clone_only: bool
) -> bool:
    """Whether a resumed run's anchor is replaced."""
    anchor, named = config.anchor, "anchor" in given["train"]
    before = (start.meta.config or {}).get("train", {}).get("anchor", "replay") if start else None
    replaced = start is not None and anchor != TrainConfig.check_value("anchor", before)
    if (config.anchor_weight or clone_only) and (replaced or not (start and start.meta.anchor)):
        if is_reference(anchor) and not user_path(anchor).exists():
            if not named:
                raise ConfigError(
                    f"the run's anchor is the code {anchor}, and a checkpoint never imports code "
                    "by itself: name it again with --train.anchor"
                )
        elif anchor not in BUILT_IN:
            meta = Checkpoint.read(checkpoint_path(anchor)).meta
            check_env_class(meta, "env_class" in given["vec"], anchor)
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
    return tables


def _merged(*layers: Tables) -> Tables:
    return {
        name: {key: value for layer in layers for key, value in layer.get(name, {}).items()}
        for name in GROUPS
    }


def _new_config(
    from_file: Tables, tables: Tables, shortcuts: Tables, init: Checkpoint | None
) -> tuple[RunConfig, Checkpoint | None]:
    """A new run's settings, and the policy that it starts from, unless that was read already.

    What the user chose holds or is refused. A preset, or an exact copy of one, gives way.
    """
    is_preset = any(from_file == read_config(path) for path in presets().values())
    preset, own = (from_file, {}) if is_preset else ({}, from_file)
    chosen = _merged(own, tables, shortcuts)
    source = chosen["train"].get("init")
    init = None if source is None else init or _read_init(source)
    brought = _giving_way(_merged(preset), init) if init else {}
    for_class = _FOR_ENV_CLASS if chosen["vec"].get("env_class") else {}
    task = _merged(preset, chosen)["env"].get("task")
    for_task = _FOR_ROUTES if task == "route" else {}
    on_top = brought, for_task, for_class, own, tables, shortcuts
    bases = base_presets(RunConfig.resolve(read_config(presets()["default"]), preset, *on_top).env)
    config = RunConfig.resolve(*bases, {} if preset in bases else preset, *on_top)
    if init:
        _check_weights_fit(init, config, chosen, str(source))
    return config, init


def _edits(file: Path, start: Checkpoint) -> Tables:
    """What was changed in a run's config.toml since the run wrote it. A deleted line is None."""
    edits = _merged()
    if file.exists():
        tables = _read_checked(file)
        for name, key in differences(file, start.meta.config or {}):
            value = tables[name].get(key)
            if value is None and GROUPS[name].field(key).default is not None:
                raise ConfigError(f"{file}: [{name}] lacks {key}, which cannot be unset")
            edits[name][key] = GROUPS[name].check_value(key, value)
    return edits


def _check_edits_hold(edits: Tables, config: RunConfig, file: Path) -> None:
    if "resample_episodes" in edits["env"] and config.env.resample_frequency is not None:
        raise ConfigError(f"{file}: resample_episodes has no effect beside resample_frequency")
    for name, table in edits.items():
        for key, value in table.items():
            if (used := getattr(getattr(config, name), key)) != value:
                raise ConfigError(
                    f"{file}: {name}.{key} was changed to {value!r}, but this resume would use "
                    f"{used!r}: undo the edit, or leave out what overrules it"
                )


def _resumed_config(
    start: Checkpoint, edits: Tables, layers: Sequence[Tables], name: str
) -> RunConfig:
    stored, given = _merged(start.meta.config or {}), _merged(*layers)
    stored["env"] = with_released_defaults(stored["env"])
    edited = _merged(stored, edits)
    if edited["env"].get("map_dir") == _IN_MEMORY and "map_dir" not in given["env"]:
        raise ConfigError(f"{name} was trained on scenes given in Python: give map_dir again")
    if edited["vec"].get("env_class") and "env_class" not in given["vec"]:
        check_env_class(replace(start.meta, env_class=edited["vec"]["env_class"]), False, name)
    config, before = RunConfig.resolve(edited, *layers), RunConfig.resolve(stored)
    _check_weights_fit(start, config, given, name)
    check_view({"optimizer": before.train.optimizer, "init": before.train.init}, config.train, name)
    if any(getattr(config.env, key) != getattr(before.env, key) for key in _TIMING):
        _check_reports(config.env)  # under its own rules, a run always resumes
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
    check_env_class(stored.meta, "env_class" in given["vec"], name)
    table = dict(stored.meta.policy)
    named = config.policy.network if "network" in given["policy"] else None
    # The second is what would be imported, and a resume takes it from the checkpoint as well.
    for network in (table.pop("network", "auto"), config.policy.network):
        check_network(network, named, name)
    check_view(stored.meta.env, config.env, name)
    check_view(table, config.policy, name)
