"""A pack in the making, which survives a kill or a full disk.

It is a folder beside the pack-to-be with two files. `scenes` grows into the pack. `journal` has
a line for each scene in it, under a key that stands for the scene's source.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO

import msgspec

from drive._core import MAP_VERSION
from drive.errors import DriveError
from drive.files import PathLike, atomic_write, is_replaceable, put_in_place, real_path
from drive.files.lock import locked
from drive.scenes.pack import layout
from drive.scenes.pack.codec import decode_scene
from drive.scenes.pack.layout import Entry, Packed
from drive.scenes.scene import Scene

_LINE = msgspec.json.Decoder(tuple[str, Entry])


def partial_folder(out: PathLike) -> Path:
    real = real_path(out)
    if is_replaceable(out):
        return real.with_name(f"{real.name}.partial")
    name = hashlib.sha256(os.fsencode(real)).hexdigest()[:16]  # nothing belongs beside a device
    return Path(tempfile.gettempdir(), f"drive-{os.getuid()}-{name}.partial")


@contextlib.contextmanager
def partial_pack(out: PathLike) -> Iterator[PartialPack]:
    """Open or begin the partial pack for `out`. It stays on disk while it holds unsaved work."""
    folder = partial_folder(out)
    folder.mkdir(parents=True, exist_ok=True)
    journal_path, scenes_path = folder / "journal", folder / "scenes"
    taken = DriveError(f"{out}: another drive convert is writing this pack")
    with journal_path.open("a+b") as journal, locked(journal, taken):
        scenes_path.touch()
        with scenes_path.open("r+b") as scenes:
            partial = PartialPack(scenes, journal)
            try:
                yield partial
            finally:
                if not partial.entries:
                    scenes_path.unlink(missing_ok=True)
                    journal_path.unlink()
                    with contextlib.suppress(OSError):
                        folder.rmdir()


class PartialPack:
    def __init__(self, scenes: BinaryIO, journal: BinaryIO) -> None:
        self._scenes, self._journal = scenes, journal
        self.entries: dict[str, Entry] = {}
        self._recover()

    def add(self, key: str, packed: Packed) -> None:
        entry = layout.append_scene(self._scenes, packed)
        self._scenes.flush()
        self._journal.write(msgspec.json.encode((key, entry)) + b"\n")
        self._journal.flush()
        self.entries[key] = entry

    def finish(self, packs: Mapping[PathLike, Sequence[str]]) -> int:
        """Put at each path a pack of these scenes, in this order. Returns the bytes of all."""
        size = 0
        if [list(keys) for keys in packs.values()] == [list(self.entries)]:
            layout.finish_pack(self._scenes, list(self.entries.values()), MAP_VERSION)
            size = self._scenes.seek(0, os.SEEK_END)
            put_in_place(self._scenes, *packs)
        else:  # a split, or sources that repeat or have changed since an earlier run
            with contextlib.ExitStack() as stack:  # none is replaced before all are complete
                for path, keys in packs.items():
                    file = stack.enter_context(atomic_write(path))
                    layout.begin_pack(file)
                    entries = [layout.append_scene(file, self._read(self.entries[k])) for k in keys]
                    layout.finish_pack(file, entries, MAP_VERSION)
                    size += file.seek(0, os.SEEK_END)
        self.entries = {}
        return size

    def scene(self, key: str) -> Scene:
        return decode_scene(self._read(self.entries[key]).scene)

    def _read(self, entry: Entry) -> Packed:
        self._scenes.seek(entry.offset)
        map, scene = self._scenes.read(entry.map_size), self._scenes.read(entry.scene_size)
        return Packed(entry.id, map, scene, entry.digest)

    def _recover(self) -> None:
        """Keep the scenes that reached the disk whole, and cut off what follows them."""
        size = os.fstat(self._scenes.fileno()).st_size
        end, journal_end = layout.HEADER_BYTES, 0
        self._journal.seek(0)
        for line in self._journal:
            try:
                key, entry = _LINE.decode(line)
            except ValueError:
                break
            if not (line.endswith(b"\n") and end <= entry.offset <= entry.end <= size):
                break
            packed = self._read(entry)
            if layout.entry_for(packed, entry.offset) != entry:
                break
            self.entries[key] = entry
            end, journal_end = entry.end, journal_end + len(line)
        self._journal.seek(journal_end)
        self._journal.truncate()
        self._scenes.seek(0)
        layout.begin_pack(self._scenes)
        self._scenes.seek(end)
        self._scenes.truncate()
