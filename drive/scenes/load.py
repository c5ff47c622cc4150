"""Finding and reading the scenes in a file, a folder or a pack."""

from __future__ import annotations

import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from drive.errors import MissingExtraError, SceneError
from drive.files import user_path
from drive.scenes.check import check_scene
from drive.scenes.pack import is_pack
from drive.scenes.pack.edits import EditablePack
from drive.scenes.readers.formats import Format, format_by_name, identify
from drive.scenes.readers.packs import open_pack as open_pack
from drive.scenes.scene import Scene

PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class Source:
    """Where one scene is stored. It is small, so it can be sent to the process that reads it."""

    path: Path
    format: Format
    index: int = 0  # among the scenes of a TFRecord or a pack
    place: int = 0  # where the format's reader finds it in the file

    def __str__(self) -> str:
        return f"{self.path}, record {self.index}" if self.index else str(self.path)

    def files(self) -> list[Path]:
        """All that the scene is read from."""
        return [self.path, *self.format.reader.companions(self.path)]

    def read(self) -> Scene:
        with naming(self):
            scene = self.parse()
        check_scene(scene, str(self))
        return scene

    def parse(self) -> Scene:
        """The scene, unchecked."""
        return self.format.reader.read(self.path, self.place)


class Finder:
    """Tells the formats of one folder's files, in order. A map that logs use is no scene."""

    def __init__(self) -> None:
        self._used: set[Path] = set()

    def identify(self, file: Path) -> Format | str:
        with naming(file):
            kind = identify(file)
            if kind is Format.PY123D_MAP and file.resolve() in self._used:
                return "a map that py123d's logs share"
            if kind is Format.PY123D_LOG:
                own = file.parent
                shared = (each for each in kind.reader.companions(file) if each.parent != own)
                self._used.update(each.resolve() for each in shared)
        return kind


def load_scenes(path: PathLike) -> Sequence[Scene]:
    """The scenes of a file, a folder or a pack, in any supported format.

    A pack is read as its scenes are asked for; anything else is read at once. Either way the
    result keeps them, with their edits, and the file never changes.
    """
    return EditablePack(path) if is_pack(path) else list(iter_scenes(path))


def iter_scenes(path: PathLike) -> Iterator[Scene]:
    """As `load_scenes`, but each scene is read only when it is reached, and none is kept."""
    return (source.read() for source in iter_sources(path))


def iter_sources(path: PathLike) -> Iterator[Source]:
    """Where each scene at `path` is stored, in the order in which they are loaded."""
    for file, kind in _identified(path):
        yield from sources_in(file, kind)


def scene_files(path: PathLike) -> list[Path]:
    """The files at `path` that hold scenes, in the order in which they are loaded."""
    return [file for file, _ in _identified(path)]


def sources_in(file: Path, kind: Format) -> Iterator[Source]:
    """The scenes of one file, without reading them."""
    with naming(file):
        for index, place in enumerate(kind.reader.places(file)):
            yield Source(file, kind, index, place)


def files_at(path: PathLike) -> Iterator[Path]:
    """The file at `path`, or all files below it, in an order that is the same on every system."""
    if not os.fspath(path):
        raise SceneError("the path of the scenes is empty")
    root = user_path(path)
    with naming(root):
        if root.is_dir():
            yield from _walk(root, set())
        elif root.is_file():
            yield root
        else:
            raise SceneError("is not a regular file" if root.exists() else "no such file or folder")


def no_scenes_error(path: PathLike, strays: Sequence[tuple[Path, str]]) -> SceneError:
    """The refusal of a file or folder in which only `strays`, with their descriptions, lie."""
    if not strays:
        return SceneError(f"{path}: the folder is empty, so it holds no scenes")
    file, description = strays[0]
    if file == user_path(path):
        return SceneError(f"{path}: is {description}, not a scene")
    others = f", and {len(strays) - 1:,} more files are no scenes either" if strays[1:] else ""
    return SceneError(f"{path}: the folder holds no scenes: {file.name} is {description}{others}")


@contextmanager
def naming(source: Source | Path) -> Iterator[None]:
    """Make the errors raised inside name the file."""
    try:
        yield
    except OSError as error:
        name = error.filename or source
        raise SceneError(f"{name}: cannot be read: {error.strerror or error}") from None
    except (SceneError, MissingExtraError) as error:
        file = source.path if isinstance(source, Source) else source
        if str(error).startswith((f"{source}:", f"{file}:", f"{file.absolute()}:")):
            raise
        raise type(error)(f"{source}: {error}") from None


def _identified(path: PathLike) -> Iterator[tuple[Path, Format]]:
    strays = []
    found = False
    finder = Finder()
    for file in files_at(path):
        kind = finder.identify(file)
        if isinstance(kind, Format):
            found = True
            yield file, kind
        else:
            strays.append((file, kind))
    if not found:
        raise no_scenes_error(path, strays)


def _walk(folder: Path, above: set[Path]) -> Iterator[Path]:
    """Links are followed, except back up the tree. Hidden entries are passed over."""
    real = folder.resolve()
    if real in above:
        return
    # macOS stores accents decomposed, which would sort differently.
    for entry in sorted(folder.iterdir(), key=lambda p: (unicodedata.normalize("NFC", p.name), p)):
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.is_dir():
            yield from _walk(entry, above | {real})
        elif entry.is_file() or (not entry.exists() and format_by_name(entry)):
            yield entry  # a broken link to a scene is reported when it is opened
