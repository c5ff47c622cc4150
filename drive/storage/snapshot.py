"""The snapshot format: a checked envelope around the env's counters and the core's columns.

A new state field needs no new version, since what a snapshot lacks takes its default. Nor does a
new setting whose default keeps things as they were.
"""

import struct
import zlib
from collections.abc import Set
from typing import Annotated, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from drive._core import STATE_COLUMNS
from drive.config.env import LIVE_SETTINGS, MAP_SETTINGS, EnvConfig
from drive.config.traffic import Traffic, as_named, check_traffic
from drive.errors import ConfigError, FormatError
from drive.files.migration import Migrations, latest_version, migrate
from drive.storage import snapshot_v1, snapshot_v2
from drive.storage.opponents import StoredOpponent
from drive.storage.released_settings import RELEASED_DEFAULTS

# Each takes the decoded MessagePack map, and returns it as the next version has it.
MIGRATIONS: Migrations = {1: snapshot_v1.to_version_2, 2: snapshot_v2.to_version_3}
VERSION = latest_version(MIGRATIONS)
MAGIC = b"DRIVESNP"
_PREFIX = struct.Struct("<8sII")  # magic, version, CRC-32 of the rest
# Scenes are known by their content, but `town_style` also says who lives in them, and
# `town_version` which towns to build for a snapshot. The last two change no result.
_FREE_SETTINGS = {*MAP_SETTINGS, "num_threads", "render_mode"} - {"town_style", "town_version"}

Count = Annotated[int, msgspec.Meta(ge=0)]
Digits = Annotated[str, msgspec.Meta(pattern="^[0-9]{1,1000}$")]  # seeds outgrow 64 bits


class SceneIdentity(msgspec.Struct):
    """What stands for the map settings."""

    ids: str  # a hash of all scenes' ids
    contents: str | None  # a hash of all their content digests, where those were at hand
    playing: dict[int, int]  # the content digest of each scene in play, by its index


class Snapshot(msgspec.Struct, omit_defaults=True):
    scenes: SceneIdentity | str  # text is the fingerprint of version 1
    settings: dict[str, Any]
    seed: Digits
    stream: Digits
    draws: Count
    staggers: Count
    tick: Count
    resample_count: Count
    started: bool
    worlds: list[list[tuple[Count, Count, Count, bool]]]  # per group: scene, seed, rows, whole
    actor_counts: list[Annotated[int, msgspec.Meta(ge=1, le=2**16)]]  # per world
    columns: dict[str, bytes]  # named by csrc/world/fields.c
    buffers: dict[str, bytes]
    reward_terms: list[str]  # the columns of that buffer
    opponents: list[StoredOpponent] = []  # the trained ones, in the order of their numbers
    defaulted: list[str] = []  # those of RELEASED_DEFAULTS that the env left to their default
    earlier_readers: bool = False  # Its scenes were read by a release whose readers differ.

    def encode(self) -> bytes:
        body = msgspec.msgpack.encode(self)
        return _PREFIX.pack(MAGIC, VERSION, zlib.crc32(body)) + body

    @classmethod
    def decode(cls, data: bytes) -> "Snapshot":
        version, body = _unwrap(data)
        try:
            fields = migrate(msgspec.msgpack.decode(body), version, MIGRATIONS, "the snapshot")
            stored = msgspec.convert(fields, cls)
        except FormatError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise FormatError(f"the snapshot is damaged: {error}") from None
        if strangers := sorted(stored.columns.keys() - STATE_COLUMNS):
            raise FormatError(
                f"the snapshot holds {strangers[0]}, of a later release: upgrade drive"
            )
        poses = len(stored.columns.get("actor.pose", b""))
        counts = stored.actor_counts
        frames = 2 if stored.settings.get("incident_retries") else 1
        if len(counts) != sum(map(len, stored.worlds)) or poses != 16 * frames * sum(counts):
            raise FormatError("the snapshot is damaged: its actors do not fit its worlds")
        return stored

    def playing(self) -> set[int]:
        """The indices of the scenes in play."""
        return {scene for group in self.worlds for scene, *_ in group}

    def column(self, name: str, dtype: str) -> NDArray[Any]:
        return np.frombuffer(self.columns.get(name, b""), dtype)

    def traffic(self) -> Traffic:
        """The setting. Raises ValueError if it is damaged."""
        value = self.settings.get("traffic", "replay")
        check_traffic("traffic", value)
        return value  # type: ignore[no-any-return]

    def config_for(self, config: EnvConfig, chosen: Set[str], traffic: Traffic) -> EnvConfig:
        """`config` as the snapshot needs it, if that fits an env whose keywords were `chosen`.

        It takes the snapshot's live settings, and its defaults where neither env chose a value.
        `traffic` is the snapshot's, with its weights.
        """
        if (traffic == "replay") != (config.traffic == "replay"):
            raise FormatError(
                f"the snapshot was taken with traffic={traffic!r}, not {config.traffic!r}"
            )
        try:
            stored = EnvConfig.from_mapping(self.settings | {"traffic": traffic})
        except ConfigError as error:
            raise FormatError(f"the snapshot is damaged, or of a later release: {error}") from None
        taken = {*LIVE_SETTINGS, *(RELEASED_DEFAULTS.keys() & self.defaulted) - chosen}
        for name in stored_settings(config):
            ours, theirs = getattr(config, name), getattr(stored, name)
            if name not in taken and ours != theirs:
                raise FormatError(f"the snapshot was taken with {name}={theirs!r}, not {ours!r}")
        return config.replace(**{name: getattr(stored, name) for name in taken})


def _unwrap(data: bytes) -> tuple[int, bytes]:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise FormatError(f"a snapshot is bytes, not {type(data).__name__}")
    data = bytes(data)
    if len(data) < _PREFIX.size or not data.startswith(MAGIC):
        raise FormatError("this is not a snapshot of a Drive env")
    _, version, checksum = _PREFIX.unpack_from(data)
    body = data[_PREFIX.size :]
    if zlib.crc32(body) != checksum:
        raise FormatError("the snapshot is damaged or cut short: its checksum is wrong")
    return version, body


def stored_settings(config: EnvConfig) -> dict[str, Any]:
    settings = config.to_dict() | {"traffic": as_named(config.traffic)}
    return {k: value for k, value in settings.items() if k not in _FREE_SETTINGS}
