"""The trained policies that come with the package."""

from pathlib import Path

from drive.errors import ConfigError

# It comes from `drive train --config pretrained`.
BUNDLED = {"pretrained": Path(__file__).parents[1] / "policies" / "pretrained.npz"}


def is_bundled(name: object) -> bool:
    """Only text is a name: a `Path` always stands for a file or a folder."""
    return isinstance(name, str) and name in BUNDLED


def refuse_withdrawn(missing: Path) -> None:
    """Say where the weights are, if a path that does not exist was once a bundled policy's name."""
    if missing.name == "pretrained-v1":
        raise ConfigError(
            "pretrained-v1 no longer comes with drive. In a clone of drive's repository, run "
            "`git show c915d4f:drive/policies/pretrained-v1.npz > v1.npz`, then give that file's "
            "path in its place"
        )
