"""Packs that no writer of ours would make."""

from drive._core import MAP_VERSION
from drive.scenes.pack import layout


def write_raw(path, packed, map_version=MAP_VERSION, **entry_changes):
    """A pack with sound checksums around any content."""
    with path.open("wb") as file:
        layout.begin_pack(file)
        entry = layout.append_scene(file, packed)
        layout.finish_pack(file, [entry._replace(**entry_changes)], map_version)
    return path
