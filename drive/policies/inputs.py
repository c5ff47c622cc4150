"""The files that playing a policy reads, so that no output takes the place of one."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from drive.config.town_sources import names_towns
from drive.config.traffic import BUILT_IN_TRAFFIC, ON_PLAIN_DRIVE
from drive.files import user_path
from drive.policies.env_class import EnvClass
from drive.policies.load import LoadedPolicy, is_trained, run_files
from drive.policies.policy import Policy
from drive.scenes.survey import survey


def input_files(
    policies: Iterable[Policy | None],
    settings: Mapping[str, Any],
    env_class: EnvClass | None = None,
) -> Iterator[Path]:
    if env_class and env_class.code and env_class.code.file:
        yield Path(env_class.code.file)
    for policy in policies:
        if isinstance(policy, LoadedPolicy):
            yield from policy.files
    traffic, map_dir = settings.get("traffic", "replay"), settings.get("map_dir")
    for given in traffic if isinstance(traffic, Mapping) else [traffic]:
        name = given.removesuffix(ON_PLAIN_DRIVE) if isinstance(given, str) else given
        if name not in BUILT_IN_TRAFFIC and isinstance(name, str | Path) and is_trained(name):
            yield from run_files(name)
    for source in map_dir if isinstance(map_dir, tuple | list | dict) else [map_dir]:
        if isinstance(source, str | Path) and not names_towns(source):
            yield from _scene_files(user_path(source))


def _scene_files(path: Path) -> Iterator[Path]:
    """Damaged ones too. Any other file in a folder, such as an earlier result, is no input."""
    yield path
    found = survey([path])
    yield from {file for source in found.sources for file in source.files()}
    yield from (Path(failure.file) for failure in found.failures)
