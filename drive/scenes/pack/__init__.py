"""The pack: scenes ready to step, in one memory-mapped file whose pages processes share."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from drive._core import MAP_VERSION, log_frames
from drive.errors import SceneError
from drive.files import atomic_write, user_path
from drive.files.mapping import map_file
from drive.scenes.check import check_scene
from drive.scenes.maps import build_map
from drive.scenes.pack import layout
from drive.scenes.pack.codec import content_digest, decode_scene, encode_scene
from drive.scenes.pack.layout import Packed
from drive.scenes.scene import Scene


def pack_scene(scene: Scene, source: str | None = None) -> Packed:
    indexed = build_map(scene, source)  # first, because it checks the scene
    return Packed(scene.id, indexed, encode_scene(scene), content_digest(scene))


def write_pack(path: str | os.PathLike[str], scenes: Iterable[Scene]) -> None:
    """Save scenes as a pack. If any is refused, the file at `path` stays as it was."""
    with atomic_write(path) as file:
        layout.begin_pack(file)
        entries = [layout.append_scene(file, pack_scene(scene)) for scene in scenes]
        if not entries:
            raise SceneError(f"{path}: a pack needs at least one scene")
        layout.finish_pack(file, entries, MAP_VERSION)


def is_pack(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a file that begins as a pack does. It may still be damaged."""
    file = user_path(path)
    try:
        if not file.is_file():  # opening a pipe would wait for a writer
            return False
        with file.open("rb") as stream:
            return stream.read(len(layout.MAGIC)) == layout.MAGIC
    except OSError:
        return False


class Pack(Sequence[Scene]):
    """The scenes of a pack. Opening it reads the header and the table, and no scene.

    Each `pack[i]` is a fresh copy. `load_scenes` gives an `EditablePack`, which keeps edits.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = user_path(path).absolute()
        self._bytes = self._map_file()
        self.header = self._read_header()
        self._table, self.ids = self._read_table()
        self.map_checksums: NDArray[np.uint32] = self._table["map_crc"].astype(np.uint32)
        # Each scene's `content_digest`. Version 1 has none.
        self.digests = self._table["digest"].tolist() if self.header.version > 1 else None
        self._verified = np.zeros(len(self.ids), bool)

    @property
    def has_current_maps(self) -> bool:
        """Whether this release can step the maps as they are stored."""
        return self.header.map_version == MAP_VERSION

    def map_bytes(self, index: int) -> memoryview:
        """A scene's indexed map, without a copy unless it has to be built again.

        Its checksum is verified on first use.
        """
        if not self.has_current_maps:
            return memoryview(build_map(self.read(index), str(self.path)))
        offset, size, crc, *_ = self._table[index].item()
        view = self._bytes[offset : offset + size]
        if not self._verified[index]:
            self._verify(view, crc, f"the map of {self._name(index)}")
            self._verified[index] = True
        return view

    def log_frames(self, count: int) -> list[int]:
        """The lengths of the first `count` scenes' logs, as `Store.log_frames` has them."""
        table = self._table[:count]
        if self.header.version > 2:
            return list(table["log_frames"].tolist())
        places = table[["offset", "map_size"]].tolist()  # Only the maps' headers know.
        return [log_frames(self._bytes[offset : offset + size]) for offset, size in places]

    def packed(self, index: int) -> Packed:
        """A scene for another pack. A current map is copied, so its rollouts stay the same."""
        if not self.has_current_maps:
            return pack_scene(self.read(index))
        digest = self.digests[index] if self.digests else content_digest(self.read(index))
        parts = bytes(self.map_bytes(index)), bytes(self._section(index))
        return Packed(self.ids[index], *parts, digest)

    def __len__(self) -> int:
        return len(self.ids)

    @overload
    def __getitem__(self, index: int) -> Scene: ...

    @overload
    def __getitem__(self, index: slice) -> list[Scene]: ...

    def __getitem__(self, index: int | slice) -> Scene | list[Scene]:
        if isinstance(index, slice):
            return [self[each] for each in range(len(self))[index]]
        if not -len(self) <= index < len(self):
            raise IndexError(f"{self.path} holds {len(self)} scenes, so none has index {index}")
        return self._scene(int(index) % len(self))

    def _scene(self, index: int) -> Scene:
        return self.read(index)

    def edits(self) -> dict[int, Scene]:
        """The scenes that now differ from the file's, by index."""
        return {}

    def read(self, index: int, roads: bool = True) -> Scene:
        """A scene as the file holds it. Its roads take most of the time, and can be left out."""
        section = self._section(index)
        try:
            scene = decode_scene(section, roads)
        except SceneError as error:
            raise self._error(f"{self._name(index)}: {error}") from None
        check_scene(scene, f"{self.path}: {self._name(index)}")
        return scene

    def __repr__(self) -> str:
        return f"<Pack of {len(self):,} scenes at {self.path}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Pack, (self.path,), self.header

    def __setstate__(self, header: layout.Header) -> None:
        if header != self.header:
            raise self._error("the pack was replaced by another while it was in use")

    def _map_file(self) -> memoryview:
        try:
            if self.path.exists() and not self.path.is_file():
                raise self._error("is not a file, so it is no pack")
            with self.path.open("rb") as file:
                head = file.read(layout.HEADER_BYTES)
                if not head or not layout.MAGIC.startswith(head[: len(layout.MAGIC)]):
                    raise self._error("is empty, damaged or no pack: it lacks the magic number")
                if len(head) < layout.HEADER_BYTES:
                    raise self._error("the pack is cut within its header")
                return map_file(file)
        except OSError as error:
            raise self._error(f"cannot be read: {error.strerror}") from None

    def _read_header(self) -> layout.Header:
        header = layout.Header(*layout.HEADER_FIELDS.unpack_from(self._bytes))
        if header.version > layout.VERSION:  # before the checksum, which a later version may move
            raise self._error(
                f"the pack has version {header.version}, newer than version {layout.VERSION}, "
                "which this release reads: upgrade drive"
            )
        fields = layout.HEADER_FIELDS.size
        crc = int.from_bytes(self._bytes[fields : layout.HEADER_BYTES], "little")
        self._verify(self._bytes[:fields], crc, "the header")
        if header.file_size != len(self._bytes):
            raise self._error(
                f"the pack is cut or damaged: it has {len(self._bytes):,} bytes "
                f"and should have {header.file_size:,}"
            )
        entry = layout.ENTRY_BY_VERSION.get(header.version, layout.ENTRY)
        table_end = header.table_offset + header.scenes * entry.itemsize
        if not header.version or not header.scenes or table_end > header.file_size:
            raise self._error("the pack is damaged: its header does not fit the file")
        return header

    def _read_table(self) -> tuple[NDArray[np.void], list[str]]:
        start, count = self.header.table_offset, self.header.scenes
        self._verify(self._bytes[start:], self.header.table_crc, "the table")
        table = np.frombuffer(
            self._bytes, layout.ENTRY_BY_VERSION[self.header.version], count, start
        )
        ids = str(self._bytes[start + table.nbytes :], "utf-8", "replace").split("\n", count)
        offsets = table["offset"]
        inside = (offsets >= layout.HEADER_BYTES) & (offsets <= start)
        inside &= offsets + table["map_size"] + table["scene_size"] <= start
        if ids.pop() or len(ids) != count or not inside.all() or (offsets % layout.ALIGNMENT).any():
            raise self._error("the pack is damaged: its table does not fit the file")
        return table, ids

    def _section(self, index: int) -> memoryview:
        offset, map_size, _, size, crc, *_ = self._table[index].item()
        view = self._bytes[offset + map_size : offset + map_size + size]
        self._verify(view, crc, self._name(index))
        return view

    def _verify(self, view: memoryview, crc: int, part: str) -> None:
        if zlib.crc32(view) != crc:
            raise self._error(f"the pack is damaged: {part} fails its checksum")

    def _name(self, index: int) -> str:
        return f"scene {index % len(self)} ({self.ids[index]})"

    def _error(self, reason: str) -> SceneError:
        return SceneError(f"{self.path}: {reason}")
