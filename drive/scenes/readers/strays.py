"""Saying what a file is that no reader recognises."""

from __future__ import annotations

import re

from drive.scenes.readers.reading import Head

_MAGICS = {
    b"\x89PNG": "a PNG picture",
    b"\xff\xd8\xff": "a JPEG picture",
    b"%PDF": "a PDF document",
    b"PK\x03\x04": "a zip archive or a PyTorch checkpoint",
    b"\x93NUMPY": "a NumPy array",
    b"PACK\0\0\0": "a Git pack",
}
_SIZE = rb"[\x80-\xff]{0,4}[\0-\x7f]"
_SCENE_ID = re.compile(rb"\n" + _SIZE + rb"\n([\x01-\x7f])")
# After the id come a joint scene, its first trajectory, and that one's 80 floats of x and of y.
_TRAJECTORY = re.compile(
    rb"\x12" + _SIZE + rb"\n" + _SIZE + rb"\x12\xc0\x02.{320}\x1a\xc0\x02", re.DOTALL
)
_NOT_IN_TEXT = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")


def describe_stray(head: Head) -> tuple[str, bool]:
    """What the file is, and whether that is certain, so that it cannot be a damaged scene."""
    for magic, description in _MAGICS.items():
        if head.data.startswith(magic):
            return description, True
    return _guess(head), False


def _guess(head: Head) -> str:
    if head.damaged:
        return "a damaged compressed file"
    if not head.data:
        return "an empty file"
    if head.data.startswith(b"PAR1"):
        return "a Parquet table of something else"
    if head.data.startswith(b"ARROW1"):
        return "an Arrow table of something else"
    if head.data[257:262] == b"ustar":
        return "a tar archive (unpack it first)"
    if head.text.startswith(b"<"):
        return "an XML or HTML document"
    if head.text.startswith(b"["):
        return "a JSON list or a text file"
    if (id := _SCENE_ID.match(head.data)) and _TRAJECTORY.match(head.data, id.end() + id[1][0]):
        return "a Waymo sim-agents submission (rollouts without a map)"
    return "a binary file of no known format" if _NOT_IN_TEXT.search(head.data) else "a text file"
