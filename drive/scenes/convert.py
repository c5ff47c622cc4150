"""Converting scene files into one pack: in parallel, atomically, and resuming earlier work."""

from __future__ import annotations

import contextlib
import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from drive._core import MAP_VERSION
from drive.errors import ConfigError, DriveError, SceneError
from drive.scenes.load import PathLike, Source, open_pack
from drive.scenes.pack import is_pack, pack_scene
from drive.scenes.pack.layout import Packed
from drive.scenes.pack.partial import partial_folder, partial_pack
from drive.scenes.readers.formats import Format
from drive.scenes.survey import Failure, Survey, or_failure, survey
from drive.system.files import user_path
from drive.system.progress import Progress
from drive.version import __version__
from drive.workers.parallel import ordered_map


@dataclass
class Conversion:
    scenes: int
    resumed: int  # scenes that an interrupted run had done
    failures: list[Failure]
    ignored_files: int


def convert(
    paths: Sequence[PathLike],
    out: PathLike,
    *,
    workers: int | None = None,
    ray_address: str | None = None,
    limit: int | None = None,
    on_failure: Callable[[Failure], None] = lambda _: None,
) -> Conversion:
    """Pack the scenes at `paths`, or the first `limit`. Bad ones are reported and left out."""
    target = user_path(out).resolve()
    found = _find_sources(paths, target)
    if not found.sources and len(found.failures) == 1:
        raise SceneError(found.failures[0].error)
    failures = list(found.failures)
    for failure in failures:
        on_failure(failure)
    sources = found.sources[:limit]
    keys = [_key(source) for source in sources]
    distinct = dict(zip(keys, sources, strict=True))
    try:
        with partial_pack(target) as pack:
            todo = {key: source for key, source in distinct.items() if key not in pack.entries}
            resumed = len(distinct) - len(todo)
            results = ordered_map(
                partial(or_failure, _pack_source),
                todo.values(),
                workers=found.workers() if workers is None else workers,
                ray_address=ray_address,
            )
            with (
                contextlib.closing(results),
                Progress("convert", len(distinct), "scenes", resumed) as progress,
            ):
                for key, result in zip(todo, results, strict=True):
                    if isinstance(result, Failure):
                        failures.append(result)
                        on_failure(result)
                    else:
                        pack.add(key, result)
                    progress.advance()
            kept = [key for key in keys if key in pack.entries]
            if not kept:
                raise SceneError(f"no scene could be converted, so {out} was not written")
            pack.finish(kept)
    except ConnectionError:  # to Ray, or a closed terminal: not the disk's fault
        raise
    except OSError as error:
        work = partial_folder(target)
        hint = f"; the same command resumes from {work}" if work.is_dir() else ""
        raise DriveError(f"{out}: cannot be written: {error.strerror or error}{hint}") from error
    return Conversion(len(kept), resumed, failures, len(found.strays))


def _find_sources(paths: Sequence[PathLike], out: Path) -> Survey:
    if any(user_path(path).resolve() == out for path in paths):
        raise ConfigError(f"{out} is a source, and sources are never written: choose another --out")
    if out.exists() and not is_pack(out) and not (out.is_file() and out.stat().st_size == 0):
        raise ConfigError(f"{out} exists and is not a pack: remove it, or choose another --out")
    work = partial_folder(out)
    # The pack may lie in the folder that it is made from.
    return survey(paths, skip=lambda file: (real := file.resolve()) == out or real.parent == work)


def _key(source: Source) -> str:
    """Changes whenever the packed scene might."""
    facts: list[object] = [__version__, MAP_VERSION, str(source.path), source.index]
    for file in source.files():
        with contextlib.suppress(OSError):  # reported when the scene is read
            status = file.stat()
            facts += [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return hashlib.blake2b(ascii(facts).encode(), digest_size=16).hexdigest()


def _pack_source(source: Source) -> Packed:
    if source.format is Format.PACK:
        return open_pack(source.path).packed(source.index)
    return pack_scene(source.parse(), str(source))
