"""Converting scene files into a pack: in parallel, atomically, and resuming earlier work."""

from __future__ import annotations

import contextlib
import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from drive._core import MAP_VERSION
from drive.errors import ConfigError, DriveError, SceneError
from drive.files import check_outputs, descriptor_at, real_path, user_path, why_unwritable
from drive.scenes.interaction import check_share, hardest_of, interaction
from drive.scenes.load import PathLike, Source, open_pack
from drive.scenes.pack import is_pack, pack_scene
from drive.scenes.pack.layout import Packed
from drive.scenes.pack.partial import PartialPack, partial_folder, partial_pack
from drive.scenes.readers.formats import Format
from drive.scenes.readers.py123d import log_name
from drive.scenes.survey import Failure, Survey, or_failure, survey
from drive.terminal.console import warn
from drive.terminal.progress import Progress
from drive.version import __version__
from drive.workers.parallel import ordered_map

HELD_OUT_SHARE = 0.1


@dataclass
class Conversion:
    scenes: int  # in `out`
    resumed: int  # scenes that an interrupted run had done
    failures: list[Failure]
    ignored_files: int
    held_out: int  # scenes in the second pack
    kept: int  # scenes that only the replaced pack had
    bytes: int


def convert(
    paths: Sequence[PathLike],
    out: PathLike,
    *,
    workers: int | None = None,
    ray_address: str | None = None,
    limit: int | None = None,
    held_out: PathLike | None = None,
    held_out_share: float = HELD_OUT_SHARE,
    seed: int = 0,
    hardest: float | None = None,
    on_failure: Callable[[Failure], None] = lambda _: None,
) -> Conversion:
    """Pack the scenes at `paths`, or the first `limit`. Bad ones are reported and left out.

    With `hardest`, only that share is kept: the scenes whose drivers interact most.
    About `held_out_share` of them go to the pack `held_out` instead. An output that lies in a
    source folder keeps those of its scenes that no other source has.
    """
    if not 0 < held_out_share < 1:
        raise ConfigError(f"the held-out share must lie between 0 and 1, not {held_out_share}")
    hardest = None if hardest is None else check_share(hardest)
    outputs = [out] if held_out is None else [out, held_out]
    found, earlier = _find_sources(paths, outputs)
    if not found.sources and not earlier and len(found.failures) == 1:
        raise SceneError(found.failures[0].error)
    failures: list[Failure] = []

    def fail(failure: Failure) -> None:
        failures.append(failure)
        on_failure(failure)

    for failure in found.failures:
        fail(failure)
    try:
        with partial_pack(out) as pack:
            count = found.workers() if workers is None else workers
            keys, resumed = _add(pack, found.sources[:limit], fail, count, ray_address)
            orphans = _orphans(earlier, [pack.entries[key].id for key in keys])
            kept, _ = _add(pack, orphans, fail, 1, None)
            keys = (_hardest(pack, keys, hardest) if hardest and keys else keys) + kept
            if not keys:
                raise SceneError(f"no scene could be converted, so {out} was not written")
            packs: dict[PathLike, list[str]] = {path: [] for path in outputs}
            for key in keys:
                held = _lot(pack.entries[key].id, seed) < held_out_share
                packs[outputs[-1] if held else out].append(key)
            for path in (path for path in packs if not packs[path]):
                raise ConfigError(
                    f"{path}: would get none of the {len(keys):,} scenes, so nothing was written: "
                    "choose another share or seed"
                )
            size = pack.finish(packs)
    except ConnectionError:  # to Ray, or a closed pipe: not the disk's fault
        raise
    except OSError as error:
        work = partial_folder(out)
        hint = f"; the same command resumes from {work}" if work.is_dir() else ""
        names = " or ".join(map(str, outputs))
        raise DriveError(f"{names}: cannot be written: {error.strerror or error}{hint}") from error
    scenes = len(packs[out])
    return Conversion(
        scenes, resumed, failures, len(found.strays), len(keys) - scenes, len(kept), size
    )


def _add(
    pack: PartialPack,
    sources: Sequence[Source],
    fail: Callable[[Failure], None],
    workers: int,
    ray_address: str | None,
) -> tuple[list[str], int]:
    """The keys of the sources that are in `pack` afterwards, and how many were there before."""
    keys = [_key(source) for source in sources]
    distinct = dict(zip(keys, sources, strict=True))
    todo = {key: source for key, source in distinct.items() if key not in pack.entries}
    resumed = len(distinct) - len(todo)
    work, warned = partial(or_failure, _pack_source), False
    results = ordered_map(work, todo.values(), workers=workers, ray_address=ray_address)
    with (
        contextlib.closing(results),
        Progress("convert", len(distinct), "scenes", resumed) as progress,
    ):
        for key, result in zip(todo, results, strict=True):
            packed = result
            if isinstance(result, Failure) and ray_address:  # Its node may not have the file.
                packed = work(todo[key])
                if not (isinstance(packed, Failure) or warned):
                    warn(f"on a Ray node, {result.error}; such files are read here, which is slow")
                    warned = True
            if isinstance(packed, Failure):
                fail(packed)
            else:
                pack.add(key, packed)
            progress.advance()
    return [key for key in keys if key in pack.entries], resumed


def _hardest(pack: PartialPack, keys: list[str], share: float) -> list[str]:
    measured = []
    with Progress("rank", len(keys), "scenes") as progress:
        for key in keys:
            measured.append(interaction(pack.scene(key)))
            progress.advance()
    ids = [pack.entries[key].id for key in keys]
    return [keys[index] for index in hardest_of(ids, measured, share, "the sources")]


def _lot(id: str, seed: int) -> float:
    """A number in [0, 1) that depends on nothing else, so a scene stays on its side for good.

    The windows of one log get the same, since they show the same streets and road users.
    """
    digest = hashlib.sha256(f"{seed}:{log_name(id)}".encode()).digest()
    return int.from_bytes(digest[:6], "big") / 2**48


def _orphans(earlier: Sequence[Source], ids: Iterable[str]) -> list[Source]:
    """The scenes of `earlier` that are not among `ids`. Scenes may share an id, so ids count."""
    left, orphans = Counter(ids), []
    for source in earlier:
        id = open_pack(source.path).ids[source.index]
        left[id] -= 1
        if left[id] < 0:
            orphans.append(source)
    return orphans


def _find_sources(
    paths: Sequence[PathLike], outputs: Sequence[PathLike]
) -> tuple[Survey, list[Source]]:
    """The scenes at `paths`, and apart from them those that lie in an output."""
    existing = [user_path(out) for out in outputs if user_path(out).exists()]
    for out in existing:
        if any(user_path(path).exists() and out.samefile(user_path(path)) for path in paths):
            raise ConfigError(
                f"{out} is a source, and sources are never written: choose another output"
            )
        if out.is_dir() or (
            out.is_file() and out.stat().st_size and not is_pack(out) and descriptor_at(out) is None
        ):
            raise ConfigError(
                f"{out} exists and is not a pack: remove it, or choose another output"
            )
    for output in outputs:
        if why := why_unwritable(output):  # exits with 1, as a write that fails later does
            raise DriveError(f"{output}: {why}")
    check_outputs(outputs)

    @cache
    def is_output(file: Path) -> bool:
        return file.exists() and any(map(file.samefile, existing))

    work = partial_folder(outputs[0])
    found = survey(
        paths,
        skip=lambda file: real_path(file).parent == work or (is_output(file) and not is_pack(file)),
    )
    for failure in found.failures:
        if is_output(Path(failure.file)):
            raise SceneError(f"{failure.error}; remove it, or choose another output")
    # A link beside the pack shows each of its scenes a second time.
    earlier = {(s.path.stat().st_ino, s.index): s for s in found.sources if is_output(s.path)}
    found.sources = [source for source in found.sources if not is_output(source.path)]
    return found, list(earlier.values())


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
