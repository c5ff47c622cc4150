"""Telling whether a snapshot was taken on an env's scenes, however their maps are built now."""

import hashlib
import weakref
from collections.abc import Iterable

from drive.env.pool import Pool
from drive.env.stores import FileStore, PackStore, Store, TownStore
from drive.scenes.pack import Pack
from drive.storage import old_scenes
from drive.storage.snapshot import SceneIdentity, Snapshot

_hashes: weakref.WeakKeyDictionary[Pool, tuple[str, str | None]] = weakref.WeakKeyDictionary()


def identify(pool: Pool, playing: Iterable[int]) -> SceneIdentity:
    if pool not in _hashes:
        shares = [source.share for source in pool.sources]
        digests = [store.digests() for store in pool.stores]
        known = [digest for each in digests for digest in each or ()]
        contents = _hash(known, shares) if len(known) == len(pool) else None
        _hashes[pool] = _hash(pool.ids, shares), contents
    return SceneIdentity(*_hashes[pool], {index: pool.digest(index) for index in sorted(playing)})


def same_scenes(stored: Snapshot, pool: Pool) -> bool:
    playing = stored.playing()
    if any(index >= len(pool) for index in playing):
        return False
    if isinstance(stored.scenes, str):
        return old_scenes.fits_version_1(stored, pool, _only_pack(pool))
    theirs, ours = stored.scenes, identify(pool, playing)
    if theirs.contents and ours.contents:
        same = theirs.contents == ours.contents
    else:
        same = theirs.playing == ours.playing and (
            theirs.ids == ours.ids or theirs.ids == _ids_of_release_0_2(pool)
        )
    # A mended reader gives the same file another digest.
    return same or (
        stored.earlier_readers
        and theirs.ids == ours.ids
        and any(map(_is_read_anew, pool.stores))
        and old_scenes.cars_belong(stored, pool)
    )


def _is_read_anew(store: Store) -> bool:
    if isinstance(store, PackStore):
        return store.pack.has_current_maps
    return isinstance(store, FileStore)


def _ids_of_release_0_2(pool: Pool) -> str | None:
    """Their hash. The id of a town then told only its seed and its index."""
    store, *others = pool.stores
    if others or not isinstance(store, TownStore):
        return None
    return _hash([id.removesuffix(store.id_suffix) for id in store.ids], [1.0])


def _hash(*values: object) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def _only_pack(pool: Pool) -> Pack | None:
    store, *others = pool.stores
    return store.pack if isinstance(store, PackStore) and not others else None
