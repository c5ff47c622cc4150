"""The checkpoint format: an `.npz` archive that NumPy reads without running pickled code.

`meta` holds UTF-8 JSON, `weights/NAME` the network and `optimizer/NAME` and `anchor/NAME` what a
resume needs.
"""

import json
import os
import shlex
import zipfile
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.config.run import NETWORKS, PolicyConfig, VecConfig
from drive.errors import ConfigError, FormatError
from drive.files import atomic_write
from drive.files.migration import Migrations, latest_version, migrate
from drive.user_code import RefusalError

# Each takes `(meta, arrays)`, the JSON object and the other arrays by their names in the archive,
# and returns that pair as the next version has it.
MIGRATIONS: Migrations = {}
FORMAT, VERSION = "drive-checkpoint", latest_version(MIGRATIONS)
CHECKPOINT_FILE, POLICY_FILE, BEST_FILE = "checkpoint.npz", "policy.npz", "best.npz"
CONFIG_FILE, METRICS_FILE, CURVE_FILE = "config.toml", "metrics.jsonl", "learning_curve.png"
RUN_FILES = (CHECKPOINT_FILE, POLICY_FILE, BEST_FILE, CONFIG_FILE, METRICS_FILE, CURVE_FILE)
KEPT_FOLDER = "policies"  # of a run's earlier policies
PLAIN_DRIVE = "drive:Drive"  # as an env class
Arrays = dict[str, NDArray[Any]]
_GROUPS = ("weights", "optimizer", "anchor")


class Position(msgspec.Struct):
    """How far a run has come."""

    steps: int = 0
    updates: int = 0
    seconds: float = 0.0


class OwnObservation(msgspec.Struct, frozen=True):
    """A row's observation in a subclass of `Drive`."""

    shape: Annotated[tuple[Annotated[int, msgspec.Meta(gt=0)], ...], msgspec.Meta(min_length=1)]
    scale: Annotated[float, msgspec.Meta(gt=0)]  # the size of its values, such as 255 for bytes


class Meta(msgspec.Struct):
    env: dict[str, Any]  # see `policy_view`
    policy: dict[str, Any]  # the [policy] table
    position: Position
    mirror: bool = False  # it was trained in mirrored worlds too
    config: dict[str, dict[str, Any]] | None = None  # all tables, if the run can be resumed
    anchor: dict[str, Any] | None = None  # the [policy] table of the network that it stays close to
    env_class: str | None = None  # the subclass of `Drive` that it was trained on
    observation: OwnObservation | None = None  # of that class, unless it has `Drive`'s shape
    senses: dict[str, Any] = {}  # the `limited_senses` that it was trained with


@dataclass(frozen=True)
class Checkpoint:
    meta: Meta
    weights: Arrays
    optimizer: Arrays = field(default_factory=dict)
    anchor: Arrays = field(default_factory=dict)

    def policy_only(self) -> "Checkpoint":
        return Checkpoint(
            msgspec.structs.replace(self.meta, config=None, anchor=None), self.weights
        )

    def write(self, path: str | os.PathLike[str]) -> None:
        meta = {"format": FORMAT, "version": VERSION, **msgspec.to_builtins(self.meta)}
        arrays: dict[str, Any] = {"meta": np.frombuffer(json.dumps(meta).encode(), np.uint8)}
        for group in _GROUPS:
            arrays |= {f"{group}/{name}": array for name, array in getattr(self, group).items()}
        with atomic_write(path) as file:
            np.savez(file, **arrays)

    @classmethod
    def read(cls, path: Path) -> "Checkpoint":
        arrays = _read_arrays(path)
        try:
            stored = json.loads(arrays.pop("meta").tobytes())
            if stored["format"] != FORMAT:
                raise KeyError("format")
            version = stored["version"]
        except (KeyError, TypeError, ValueError):
            raise FormatError(f"{path}: not a checkpoint of drive train") from None
        stored, arrays = migrate((stored, arrays), version, MIGRATIONS, str(path))
        try:
            meta = msgspec.convert(stored, Meta)
            meta.env = policy_view(EnvConfig.from_mapping(meta.env))
            meta.senses = EnvConfig.from_mapping(meta.senses).limited_senses
            if meta.config and meta.env_class is None:  # Release 0.2.0 kept it only there.
                meta.env_class = meta.config.get("vec", {}).get("env_class")
            VecConfig.check_value("env_class", meta.env_class)
            built_in = PolicyConfig.from_mapping(meta.policy).built_in
            if meta.anchor is not None and not PolicyConfig.from_mapping(meta.anchor).built_in:
                raise ConfigError("its anchor is no built-in network")
        except (msgspec.ValidationError, ConfigError) as error:
            raise FormatError(f"{path}: damaged: {error}") from None
        groups: dict[str, Arrays] = {group: {} for group in _GROUPS}
        for key, array in arrays.items():
            group, _, name = key.partition("/")
            if group == "weights" and name.startswith("body.") and not built_in:
                sound = array.dtype.kind in "biufc"  # buffers may hold counters, or masks of -inf
            else:
                sound = array.dtype == np.float32 and bool(np.isfinite(array).all())
            if group not in groups or not sound:
                raise FormatError(f"{path}: damaged: {key} is no array of finite weights")
            groups[group][name] = array
        return cls(meta, **groups)


def checkpoint_file(path: Path) -> Path:
    """`path`, or the latest weights in it if it is a run's folder."""
    if not path.is_dir():
        return path
    for file in (CHECKPOINT_FILE, POLICY_FILE):
        if (path / file).exists():
            return path / file
    raise ConfigError(f"{path}: not a run's folder, as it holds no {CHECKPOINT_FILE}")


def _read_arrays(path: Path) -> Arrays:
    with path.open("rb") as file:
        try:
            with np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
                return {name: np.asarray(archive[name]) for name in archive.files}
        # zipfile raises most of these for one flipped bit or another in a header.
        except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, OSError) as why:
            raise FormatError(f"{path}: damaged, or not a checkpoint: {why}") from None


def policy_view(config: EnvConfig) -> dict[str, Any]:
    """The settings that fix what a policy sees and what its actions mean."""
    own = {
        "vector": ("max_partners", "max_roads"),
        "rays": ("ray_partners",),
        "raster": ("raster_size", "raster_span", "raster_ahead"),
    }[config.observation]
    seeing = ("observation", *own, "max_controls", "observe_lanes", "observe_route")
    names = (*seeing, "observe_time", "conditioning", "dynamics_model", "action_type")
    return {name: getattr(config, name) for name in names}


def check_network(trained: str, named: str | None, name: str) -> None:
    """A checkpoint never imports code: the class that it was `trained` with is `named` again."""
    if trained in NETWORKS:
        if named not in (None, "auto", trained):
            raise ConfigError(
                f"{name} was trained with network = {trained!r} and cannot be used with {named!r}"
            )
    elif named is None or named in NETWORKS:
        raise name_again(name, "--policy.network", trained)


def check_env_class(meta: Meta, named: bool, name: str) -> None:
    """A policy that was trained on a class of the user's plays only where a class was `named`."""
    if meta.env_class and not named:
        plain = "" if meta.observation else f". For plain Drive, name {PLAIN_DRIVE} instead"
        raise RefusalError(f"{name_again(name, '--env-class', meta.env_class)}{plain}")


def name_again(name: str, flag: str, reference: str) -> ConfigError:
    keyword = flag.rpartition(".")[2].lstrip("-").replace("-", "_")
    return ConfigError(
        f"{name} was trained with the class {reference}, and a checkpoint never imports code by "
        f"itself: add {flag} {shlex.quote(reference)}, or in Python {keyword}={reference!r}"
    )


def check_view(view: dict[str, Any], config: Any, name: str) -> None:
    """Refuse an env, or a group of settings, that differs from what `name` was trained with."""
    for key, trained in view.items():
        if getattr(config, key) != trained:
            raise ConfigError(
                f"{name} was trained with {key} = {trained!r} "
                f"and cannot be used with {getattr(config, key)!r}"
            )
