"""Letting the scenes of a pack be edited as those of a list can, without holding them all."""

import pickle
import weakref
import zlib
from typing import Any

from drive.scenes.pack import Pack
from drive.scenes.scene import Scene

# Parts of a scene may be edited after the scene itself was let go, as in `pack[0].tracks.x += 1`.
_WATCHED_AFTER_RELEASE = 64


def _checksum(parts: dict[str, Any]) -> int:
    return zlib.crc32(pickle.dumps(parts))


class EditablePack(Pack):
    """A pack whose scenes keep their edits in memory. The file never changes.

    A scene is held for as long as the program holds it. After that it is kept only if it differs
    from what was read.
    """

    def _open(self) -> None:
        super()._open()
        self._in_use: weakref.WeakValueDictionary[int, Scene] = weakref.WeakValueDictionary()
        self._watched: dict[int, tuple[dict[str, Any], int]] = {}  # its parts, and their checksum
        self._edited: dict[int, Scene] = {}

    def _scene(self, index: int) -> Scene:
        self._let_go()
        scene = self._edited.get(index) or self._in_use.get(index)
        if scene is None:
            if index in self._watched:
                scene = _assemble(self._watched[index][0])
            else:
                scene = self.read(index)
                self._watched[index] = vars(scene), _checksum(vars(scene))
            self._in_use[index] = scene
        return scene

    def edits(self) -> dict[int, Scene]:
        for index in list(self._watched):
            self._keep_if_edited(index)
        return dict(self._edited)

    def __reduce__(self) -> tuple[Any, ...]:
        return EditablePack, (self.path,), (self.header, self.edits())

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state[0])
        self._edited = state[1]

    def _let_go(self) -> None:
        if len(self._watched) - len(self._in_use) > 2 * _WATCHED_AFTER_RELEASE:
            released = [index for index in self._watched if index not in self._in_use]
            for index in released[:-_WATCHED_AFTER_RELEASE]:
                self._keep_if_edited(index)
                self._watched.pop(index, None)

    def _keep_if_edited(self, index: int) -> None:
        parts, checksum = self._watched[index]
        if _checksum(parts) != checksum:
            self._edited[index] = (
                self._in_use.pop(index) if index in self._in_use else _assemble(parts)
            )
            del self._watched[index]


def _assemble(parts: dict[str, Any]) -> Scene:
    scene = object.__new__(Scene)
    scene.__dict__ = parts
    return scene
