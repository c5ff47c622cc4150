"""Version 1 of the snapshot, which held the C structs of release 0.1.0 as they lay in memory.

Everything here describes that release, and so stays as it is.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

_TERMS = [
    *("goal", "progress", "vehicle_collision", "offroad_collision", "red_light", "stop_sign"),
    *("lane_alignment", "lane_center", "speed_limit", "reversing", "comfort"),
]
_STATS = [
    *("n", "score", "completion_rate", "collision_rate", "offroad_rate", "episode_return"),
    *("episode_length", "at_fault_collision_rate", "red_light_rate", "stop_sign_rate", "goals"),
    *("distance", "collisions", "offroad_events", "log_displacement"),
    *(f"return_{term}" for term in _TERMS),
]
_PARAMETERS = [*(f"reward_{t}" for t in _TERMS), "max_speed", "throttle_scale", "steering_scale"]


def _each(kind: str, *names: str) -> list[tuple[str, str]]:
    return [(name, kind) for name in names]


# Fields have the names of the columns that they become.
_ROW = np.dtype(_each("<f4", *(f"stats.{stat}" for stat in _STATS)))
_WORLD = np.dtype(
    [
        ("rng", "<u8"),
        *_each("<i4", "clock", "light_offset"),
        *_each("<f8", *(f"pending.{stat}" for stat in _STATS)),
    ]
)
_ACTOR = np.dtype(
    [
        ("pose", "4<f4"),
        *_each("<f4", "speed", "length", "width", "z"),
        ("previous_pose", "4<f4"),
        *_each("<f4", "acceleration", "lateral_acceleration", "slip", "since_halt"),
        *_each("<f4", "height", "log_s"),
        ("goal", "2<f4"),
        *_each("<f4", "goal_z", "goal_distance"),
        *_each("2<f4", "ground.at", "ground.slope"),
        *_each("<f4", "ground.z", "ground.lift", *(f"stats.{stat}" for stat in _STATS)),
        *_each("<i4", "status", "object", "type", "collided", "offroad", "violations"),
        *_each("<i4", "counted", "logged_steps", "log_frame", "ground.point"),
        *_each("<f4", *(f"drawn.{name}" for name in _PARAMETERS)),
        ("route.rng", "<u8"),
        *_each("<f4", "route.s", "route.offset"),
        ("route.facing", "2<f4"),
        *_each("<f4", "route.length", "route.goal_s"),
        *_each("<f4", "way.granted", "way.zone_from", "way.zone_to", "pace"),
        *_each("<i4", "way.arrived_at", "way.decided_at", "route.count", "route.goal_known"),
        *_each("<i2", "way.ready", "way.overdue"),
        ("way.held_at_line", "<i4"),
        ("route.lanes", "64<i4"),
    ]
)


def to_version_2(fields: dict[str, Any]) -> dict[str, Any]:
    """`world.start_frame` is left out. It follows from a world's seed once its map is known."""
    core, rows = fields.pop("core"), fields["settings"]["num_agents"]
    worlds, actors = [np.empty(0, _WORLD)], [np.empty(0, _ACTOR)]
    at = rows * _ROW.itemsize
    while at < len(core):
        worlds.append(np.frombuffer(core, _WORLD, 1, at))
        first = at = at + _WORLD.itemsize
        while at < len(core) and _is_actor(core, at):
            at += _ACTOR.itemsize
        actors.append(np.frombuffer(core, _ACTOR, (at - first) // _ACTOR.itemsize, first))

    tables = {
        "row": np.frombuffer(core, _ROW, rows),
        "world": np.concatenate(worlds),
        "actor": np.concatenate(actors),
    }
    columns: dict[str, NDArray[Any]] = {
        f"{table}.{name}": records[name]
        for table, records in tables.items()
        for name in records.dtype.names or ()
    }
    columns["actor.steps"] = np.nan_to_num(columns["actor.stats.episode_length"]).clip(-1, 1e9)
    columns["row.last.scene"] = np.full(rows, -1, "<i4")  # not known
    for name in ("actor.steps", "actor.way.ready", "actor.way.overdue"):
        columns[name] = columns[name].astype("<i4")
    return fields | {
        "scenes": fields["maps"],
        "actor_counts": [len(each) for each in actors[1:]],
        "columns": {name: values.tobytes() for name, values in columns.items()},
        "reward_terms": _TERMS,
    }


def add_start_frames(columns: dict[str, bytes], frames: Iterable[int]) -> None:
    """Complete the columns of a snapshot that was of version 1. Others stay as they are."""
    if "world.start_frame" not in columns:
        columns["world.start_frame"] = np.fromiter(frames, "<i4").tobytes()


def _is_actor(core: bytes, at: int) -> bool:
    """Whether an actor begins here, rather than the next world. No count was stored.

    An actor begins with its pose: a unit vector in the last two floats, or all zeros before its
    start. A world has a random word and then two counters, which are tiny when read as floats.
    """
    pose = np.frombuffer(core, "<f4", 4, at)
    return bool((np.abs(pose[2:]) > 0.5).any()) or not any(core[at : at + pose.nbytes])
