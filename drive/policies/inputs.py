"""The files that playing a policy reads, so that no output takes the place of one."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from drive.policies.load import BUILT_IN, PRETRAINED
from drive.scenes.survey import survey
from drive.system.files import user_path
from drive.system.user_code import is_reference

# What training leaves in a run's folder. Results may be saved beside these.
_RUN_FILES = (
    *("checkpoint.npz", "policy.npz", "best.npz", "policies/*.npz"),
    *("config.toml", "metrics.jsonl", "learning_curve.png"),
)


def input_files(policies: Iterable[Any], map_dir: Any) -> Iterator[Path]:
    for policy in policies:
        if isinstance(policy, str | Path) and policy not in BUILT_IN:
            yield from _policy_files(policy)
    for source in map_dir if isinstance(map_dir, tuple | list | dict) else [map_dir]:
        if isinstance(source, str | Path):
            yield from _scene_files(user_path(source))


def _policy_files(policy: str | Path) -> Iterator[Path]:
    path = PRETRAINED if policy == "pretrained" else user_path(policy)
    yield path
    if is_reference(str(policy)):
        yield user_path(str(policy).rpartition(":")[0])
    for pattern in _RUN_FILES if path.is_dir() else ():
        yield from path.glob(pattern)


def _scene_files(path: Path) -> Iterator[Path]:
    """Damaged ones too. Any other file in a folder, such as an earlier result, is no input."""
    yield path
    found = survey([path])
    yield from {file for source in found.sources for file in source.files()}
    yield from (Path(failure.file) for failure in found.failures)
