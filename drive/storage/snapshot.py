"""The snapshot format: a checked envelope around the env's counters and the core's state."""

import struct
import zlib
from typing import Annotated, Any

import msgspec

from drive.config.env import LIVE_SETTINGS, EnvConfig
from drive.errors import FormatError

MAGIC = b"DRIVESNP"
VERSION = 1
_PREFIX = struct.Struct("<8sII")  # magic, version, CRC-32 of the rest

MAP_SETTINGS = ("map_dir", "num_maps", "map_seed", "town_size")  # a fingerprint stands for them
_FREE_SETTINGS = (*MAP_SETTINGS, "num_threads", "render_mode")  # the last two change no result

Count = Annotated[int, msgspec.Meta(ge=0)]
Digits = Annotated[str, msgspec.Meta(pattern="^[0-9]{1,1000}$")]  # seeds outgrow 64 bits


class Snapshot(msgspec.Struct):
    maps: str
    settings: dict[str, Any]
    seed: Digits
    stream: Digits
    draws: Count
    staggers: Count
    tick: Count
    resample_count: Count
    started: bool
    worlds: list[list[tuple[Count, Count, Count, bool]]]  # per group: scene, seed, rows, whole
    core: bytes
    buffers: dict[str, bytes]

    def encode(self) -> bytes:
        body = msgspec.msgpack.encode(self)
        return _PREFIX.pack(MAGIC, VERSION, zlib.crc32(body)) + body

    @classmethod
    def decode(cls, data: bytes) -> "Snapshot":
        if not isinstance(data, bytes | bytearray | memoryview):
            raise FormatError(f"a snapshot is bytes, not {type(data).__name__}")
        data = bytes(data)
        if len(data) < _PREFIX.size or not data.startswith(MAGIC):
            raise FormatError("this is not a snapshot of a Drive env")
        _, version, checksum = _PREFIX.unpack_from(data)
        if version != VERSION:
            raise FormatError(f"the snapshot has version {version}; this release reads {VERSION}")
        body = data[_PREFIX.size :]
        if zlib.crc32(body) != checksum:
            raise FormatError("the snapshot is damaged or cut short: its checksum is wrong")
        try:
            return msgspec.msgpack.decode(body, type=cls)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise FormatError(f"the snapshot is damaged: {error}") from None

    def config_for(self, config: EnvConfig, maps: str) -> EnvConfig:
        """`config` with the stored weights, if the snapshot fits an env of it."""
        stored = EnvConfig.from_mapping(self.settings)  # settings added since take their default
        for name in stored_settings(config):
            ours, theirs = getattr(config, name), getattr(stored, name)
            if name not in LIVE_SETTINGS and ours != theirs:
                raise FormatError(f"the snapshot was taken with {name}={theirs!r}, not {ours!r}")
        if self.maps != maps:
            raise FormatError("the snapshot was taken on other maps")
        return config.replace(**{name: getattr(stored, name) for name in LIVE_SETTINGS})


def stored_settings(config: EnvConfig) -> dict[str, Any]:
    return {k: value for k, value in config.to_dict().items() if k not in _FREE_SETTINGS}
