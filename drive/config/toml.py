"""TOML configs: `[env]`, `[vec]`, `[policy]` and `[train]` tables, from a file or a preset."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import tomli_w

from drive.config.fields import unknown
from drive.config.town_sources import names_towns, spelt_out
from drive.config.traffic import TRAFFIC_NAMES, with_each_policy
from drive.errors import ConfigError
from drive.files import atomic_write, user_path
from drive.files.migration import Migrations, latest_version, migrate

# Each takes the file's tables, and returns them as the next version has them.
MIGRATIONS: Migrations = {}
VERSION = latest_version(MIGRATIONS)
SECTIONS = ("env", "vec", "policy", "train")
Tables = dict[str, dict[str, Any]]


def presets() -> dict[str, Path]:
    """The presets by name. A wheel holds them inside the package, and a clone beside it."""
    package = Path(__file__).parents[1]
    folder = package / "presets" if (package / "presets").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def read_config(source: str | os.PathLike[str]) -> Tables:
    """The tables of a file or a named preset, each present, with their values unchecked."""
    path = user_path(source)
    if not path.is_file():
        if str(source) not in presets():
            raise ConfigError(f"{source}: no such file or preset ({', '.join(presets())})")
        path = presets()[str(source)]
    tables = _as_written(path)
    env = tables["env"]
    if "map_dir" in env:
        env["map_dir"] = _beside(path, env["map_dir"], towns=True)
    if isinstance(traffic := env.get("traffic"), str | dict):
        env["traffic"] = with_each_policy(
            traffic, lambda name: name if name in TRAFFIC_NAMES else _beside(path, name)
        )
    for table, key in ((tables["policy"], "network"), (tables["vec"], "env_class")):
        if str(table.get(key)).rpartition(":")[0].endswith(".py"):
            table[key] = _beside(path, table[key])
    return tables


def differences(path: Path, tables: Tables) -> list[tuple[str, str]]:
    """The table and the name of each setting that the file does not hold as `tables` do."""
    written, kept = _as_written(path), tomllib.loads(_as_text(tables))
    return [
        (name, key)
        for name in SECTIONS
        for key in written[name] | kept.get(name, {})
        if written[name].get(key) != kept.get(name, {}).get(key)
    ]


def _as_written(path: Path) -> Tables:
    data = path.read_bytes()
    try:
        tables = tomllib.loads(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: not UTF-8 text (byte {error.start})") from None
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path}: not valid TOML: {error}") from None

    version = tables.pop("version", 1)
    tables = migrate(tables, version, MIGRATIONS, str(path), ConfigError)
    for name, table in tables.items():
        if not isinstance(table, dict):
            raise ConfigError(f"{path}: {name} must stand under a table such as [env]")
        if name not in SECTIONS:
            raise ConfigError(f"{path}: {unknown('table', name, SECTIONS)}")
    return {name: tables.get(name, {}) for name in SECTIONS}


def _beside(config: Path, value: Any, towns: bool = False) -> Any:
    """A path, or a list or table of them, taken as relative to the config file.

    With `towns`, the names of generated towns stay names.
    """
    if isinstance(value, list):
        return [_beside(config, each, towns) for each in value]
    if isinstance(value, dict):
        return {_beside(config, each, towns): weight for each, weight in value.items()}
    if towns and names_towns(name := spelt_out(value, config.parent)):
        return name
    if isinstance(value, str) and value:
        return str(config.absolute().parent / user_path(value))
    return value


def write_config(path: str | os.PathLike[str], tables: Mapping[str, Mapping[str, Any]]) -> None:
    with atomic_write(path) as file:
        file.write(_as_text(tables).encode())


def _as_text(tables: Mapping[str, Mapping[str, Any]]) -> str:
    """TOML has no None, so such values are left out."""
    kept = {n: {k: v for k, v in table.items() if v is not None} for n, table in tables.items()}
    return tomli_w.dumps({"version": VERSION, **kept})
