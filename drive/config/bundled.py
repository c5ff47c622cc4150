"""The trained policies that come with the package."""

from pathlib import Path

_FOLDER = Path(__file__).parents[1] / "policies"
BUNDLED = {
    "pretrained": _FOLDER / "pretrained.npz",  # from scripts/train_pretrained.py
    "pretrained-v1": _FOLDER / "pretrained-v1.npz",  # that of release 0.1.0; it never changes
}


def is_bundled(name: object) -> bool:
    """Only text is a name: a `Path` always stands for a file or a folder."""
    return isinstance(name, str) and name in BUNDLED
