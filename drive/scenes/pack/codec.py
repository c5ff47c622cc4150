"""A whole `Scene` as compact bytes: the scene section of a pack, described in docs/pack.md."""

from __future__ import annotations

import hashlib
import zlib
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta, Struct
from numpy.typing import NDArray

from drive.errors import SceneError
from drive.scenes import limits
from drive.scenes.check import ROAD_KINDS, check_count, check_log_size
from drive.scenes.rounding import Corner, corners, to_lines, to_points, to_units
from drive.scenes.scene import LOGS, Neighbor, Road, Scene, Signal, Tracks

_Count = Annotated[int, Meta(ge=0)]


class _Road(Struct, array_like=True):
    kind: Annotated[int, Meta(ge=0, lt=len(ROAD_KINDS))]
    points: _Count
    id: int
    subtype: int
    speed_limit: float
    width: float
    links: tuple[int, ...] | None
    neighbors: tuple[Neighbor, ...] | None = None
    yields: bool = False


class _Signal(Struct, array_like=True):
    stop_point: tuple[float, float, float]
    states: bytes
    lane_id: int
    cyclic: bool


class _Section(Struct):
    id: str
    ego_index: int | None
    tracks_to_predict: tuple[int, ...]
    spawn_drivers: bool
    objects: _Count
    steps: _Count
    valid: bytes
    logs: bytes
    type: bytes
    sizes: bytes
    goal: bytes
    source_id: bytes
    expert: bytes | None
    roads: Annotated[list[_Road], Meta(max_length=limits.MAX_ROADS)]
    points: bytes
    signals: Annotated[list[_Signal], Meta(max_length=limits.MAX_SIGNALS)]
    notes: Annotated[tuple[str, ...], Meta(max_length=limits.MAX_NOTES)] = ()
    scripted: bytes | None = None
    present_sizes: dict[int, tuple[float, float, float]] = {}
    corners: Annotated[list[Corner], Meta(max_length=2)] = []


def encode_scene(scene: Scene) -> bytes:
    """The scene must have been checked."""
    tracks = scene.tracks
    logs = np.array([getattr(tracks, name)[tracks.valid] for name in LOGS], "<f8").view("<u8")
    logs[:, 1:] = logs[:, 1:] ^ logs[:, :-1]  # neighbours share their leading bits
    bends = np.diff(to_units(scene), n=2, prepend=np.zeros((3, 2), "<i8"))
    section = _Section(
        id=str(scene.id),
        ego_index=None if scene.ego_index is None else int(scene.ego_index),
        tracks_to_predict=tuple(map(int, scene.tracks_to_predict)),
        spawn_drivers=bool(scene.spawn_drivers),
        objects=len(tracks),
        steps=tracks.steps,
        valid=_deflate(tracks.valid, "u1"),
        logs=_deflate(logs, "<u8"),
        type=_deflate(tracks.type, "u1"),
        sizes=_deflate([tracks.length, tracks.width, tracks.height], "<f8"),
        goal=_deflate(tracks.goal, "<f8"),
        source_id=_deflate(tracks.source_id, "<i8"),
        expert=None if tracks.expert is None else _deflate(tracks.expert, "u1"),
        scripted=_deflate(tracks.scripted, "u1") if tracks._scripted().any() else None,
        roads=[_encode_road(road) for road in scene.roads],
        points=_deflate((bends << 1) ^ (bends >> 63), "<i8"),  # zigzag: small either way
        corners=corners(scene),
        signals=[_encode_signal(signal) for signal in scene.signals],
        notes=tuple(note.encode(errors="backslashreplace").decode() for note in scene.notes),
        present_sizes={
            int(id): (float(length), float(width), float(height))
            for id, (length, width, height) in (scene.present_sizes or {}).items()
        },
    )
    return msgspec.msgpack.encode(section)


def decode_scene(data: bytes | memoryview, roads: bool = True) -> Scene:
    """Sizes are verified before anything is allocated; the values are left to `check_scene`."""
    try:
        section = msgspec.msgpack.decode(data, type=_Section)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise SceneError(f"the scene section is malformed: {error}") from None
    return Scene(
        id=section.id,
        roads=_decode_roads(section) if roads else [],
        tracks=_decode_tracks(section),
        signals=[
            Signal(np.array(s.stop_point), np.array(bytearray(s.states)), s.lane_id, s.cyclic)
            for s in section.signals
        ],
        ego_index=section.ego_index,
        tracks_to_predict=section.tracks_to_predict,
        spawn_drivers=section.spawn_drivers,
        notes=section.notes,
        present_sizes=section.present_sizes or None,
    )


def content_digest(scene: Scene) -> int:
    """64 bits that are the same for a checked scene and for its copy from a pack.

    Snapshots and packs hold these, so what goes in must stay as it is. It is what fixes the
    objects and the roads, and not the id or anything else that is only said about them.
    """
    tracks, roads, signals = scene.tracks, scene.roads, scene.signals
    experts = None if tracks.expert is None else np.flatnonzero(tracks.expert).tolist()
    scripted = np.flatnonzero(tracks._scripted()).tolist()
    facts = [
        [None if scene.ego_index is None else int(scene.ego_index), bool(scene.spawn_drivers)],
        [list(map(int, scene.tracks_to_predict)), tracks.valid.shape, experts, scripted],
        [
            [str(r.kind), len(r.points), int(r.id), int(r.subtype), float(r.speed_limit)]
            for r in roads
        ],
        [None if road.links is None else list(map(int, road.links)) for road in roads],
        [msgspec.structs.astuple(_encode_signal(signal)) for signal in signals],
    ]
    digest = hashlib.sha256(msgspec.msgpack.encode(facts))
    # A missing height goes in as 0, and a goal's as that of its object's start.
    z = np.nan_to_num(tracks.z)
    goal = np.where(np.isnan(tracks.goal), z[:, :1] if z.size else 0, tracks.goal)
    logs = ((z if name == "z" else getattr(tracks, name))[tracks.valid] for name in LOGS)
    for values in (*logs, tracks.type, tracks.length, tracks.width, tracks.height, goal):
        digest.update(np.ascontiguousarray(values, "<f8").tobytes())
    digest.update(tracks.valid.tobytes() + to_units(scene).tobytes())
    return int.from_bytes(digest.digest()[:8], "little")


def _encode_road(road: Road) -> _Road:
    return _Road(
        ROAD_KINDS.index(road.kind),
        len(road.points),
        int(road.id),
        int(road.subtype),
        float(road.speed_limit),
        float(road.width),
        None if road.links is None else tuple(map(int, road.links)),
        None if road.neighbors is None else tuple(map(_encode_neighbor, road.neighbors)),
        bool(road.yields),
    )


def _encode_neighbor(neighbor: Neighbor) -> Neighbor:
    id, side, start, end, line, may_cross = neighbor
    return Neighbor(int(id), side, float(start), float(end), int(line), bool(may_cross))


def _encode_signal(signal: Signal) -> _Signal:
    x, y, z = map(float, signal.stop_point)
    states = signal.states.astype(np.uint8).tobytes()
    return _Signal((x, y, z), states, int(signal.lane_id), bool(signal.cyclic))


def _decode_tracks(section: _Section) -> Tracks:
    count, steps = section.objects, section.steps
    check_log_size(count, steps)
    valid = _inflate(section.valid, "u1", count, steps) != 0
    changes = _inflate(section.logs, "<u8", len(LOGS), int(valid.sum()))
    logs = np.zeros((len(LOGS), count, steps))
    logs[:, valid] = np.bitwise_xor.accumulate(changes, axis=1).view("<f8")
    length, width, height = _inflate(section.sizes, "<f8", 3, count)
    return Tracks(
        **dict(zip(LOGS, logs, strict=True)),
        valid=valid,
        type=_inflate(section.type, "u1", count),
        length=length,
        width=width,
        height=height,
        goal=_inflate(section.goal, "<f8", count, 3),
        source_id=_inflate(section.source_id, "<i8", count),
        expert=None if section.expert is None else _inflate(section.expert, "u1", count) != 0,
        scripted=None if section.scripted is None else _inflate(section.scripted, "u1", count) != 0,
    )


def _decode_roads(section: _Section) -> list[Road]:
    counts = [road.points for road in section.roads]
    check_count(sum(counts), limits.MAX_POINTS, "road points")
    zigzag = _inflate(section.points, "<i8", 3, sum(counts))
    units = ((zigzag >> 1) ^ -(zigzag & 1)).cumsum(axis=1).cumsum(axis=1)
    lines = to_lines(to_points(units, section.corners), counts)
    return [
        Road(
            ROAD_KINDS[r.kind],
            points,
            r.id,
            r.subtype,
            r.speed_limit,
            r.width,
            r.links,
            r.neighbors,
            r.yields,
        )
        for r, points in zip(section.roads, lines, strict=True)
    ]


def _deflate(values: Any, dtype: str) -> bytes:
    """Every value's first byte, then every second byte and so on, which compresses far better."""
    array = np.ascontiguousarray(values, dtype).reshape(-1, 1)
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)  # longer matches are rare, and slow to find
    return compressor.compress(array.view("u1").T.tobytes()) + compressor.flush()


def _inflate(data: bytes, dtype: str, *shape: int) -> NDArray[Any]:
    width, count = np.dtype(dtype).itemsize, int(np.prod(shape))
    stream = zlib.decompressobj()
    try:
        planes = stream.decompress(data, width * count + 1)
    except zlib.error as error:
        raise SceneError(f"an array of the scene section is damaged: {error}") from None
    if len(planes) != width * count or not stream.eof:
        raise SceneError(f"an array of the scene section does not have the shape {list(shape)}")
    return np.frombuffer(planes, "u1").reshape(width, count).T.copy().view(dtype).reshape(shape)
