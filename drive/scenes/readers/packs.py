"""A pack as a source of scenes, among the other formats."""

from __future__ import annotations

from functools import lru_cache
from pathlib import Path

from drive.errors import SceneError
from drive.scenes.pack import Pack, layout
from drive.scenes.readers.compression import is_compressed
from drive.scenes.readers.reading import read_bytes, revision


class _CompressedPack(Pack):
    """It cannot be memory-mapped, so it is unpacked into memory, as any other file is."""

    def _map_file(self) -> memoryview:
        content = read_bytes(self.path)
        if len(content) < layout.HEADER_BYTES or not content.startswith(layout.MAGIC):
            raise SceneError("is cut, damaged or no pack: it lacks a pack's header")
        return memoryview(content)


def open_pack(path: Path) -> Pack:
    """A pack that stays open while its sources are read one after the other."""
    return _open_pack(path.absolute(), revision(path))


@lru_cache(maxsize=1)
def _open_pack(path: Path, revision: object) -> Pack:
    return _CompressedPack(path) if is_compressed(path) else Pack(path)
