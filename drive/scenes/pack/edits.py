"""Letting the scenes of a pack be edited as those of a list can."""

import hashlib
import pickle
from typing import Any

from drive.scenes.pack import Pack
from drive.scenes.scene import Scene


def _fingerprint(scene: Scene) -> bytes:
    return hashlib.sha256(pickle.dumps(scene)).digest()


class EditablePack(Pack):
    """A pack that keeps each scene it has given out, since any part of it may yet be edited.

    The file never changes.
    """

    def __init__(self, path: Any) -> None:
        super().__init__(path)
        self._given: dict[int, Scene] = {}
        self._as_read: dict[int, bytes] = {}

    def _scene(self, index: int) -> Scene:
        if index not in self._given:
            scene = self._given.setdefault(index, self.read(index))  # one, even among threads
            self._as_read.setdefault(index, _fingerprint(scene))
        return self._given[index]

    def edits(self) -> dict[int, Scene]:
        return {i: s for i, s in self._given.items() if _fingerprint(s) != self._as_read.get(i)}

    def __reduce__(self) -> tuple[Any, ...]:
        return EditablePack, (self.path,), (self.header, self.edits())

    def __setstate__(self, state: Any) -> None:
        header, self._given = state
        super().__setstate__(header)
