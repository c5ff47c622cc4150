"""Version 2 of the snapshot, that of release 0.2.0, in which an actor held all of its state."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.storage.released_settings import RELEASED_DEFAULTS, with_released_defaults

# The numbers that csrc/world/actor.h gives these.
_BY_ACTIONS, _BY_ADVICE, _BY_DRIVER, _BY_NETWORK, _BY_WALKER = range(5)
_ROLE_CAR, _ROLE_WALKER, _VEHICLE = 0, 1, 1

_OF_CARS = ("route.", "way.", "swerve.", "driver.")
_OF_EPISODES = ("stats.", "earlier_stats.", "drawn.", "logged_steps")
_RENAMED = {
    "driver.mood": "driver.findings",
    "driver.whims": "driver.rng",
    "pace": "driver.pace",
    "log_s": "driver.log_s",
    "log_frame": "driver.log_frame",
}
# Each new statistic starts from the old one that counted the same.
_SPLIT_STATS = {"arrival_score": "score", "at_fault_collisions": "at_fault_collision_rate"}


def to_version_3(fields: dict[str, Any]) -> dict[str, Any]:
    settings = with_released_defaults(fields["settings"])
    columns = {name: it for name, it in fields["columns"].items() if not name.startswith("actor.")}
    if sum(fields["actor_counts"]):
        columns |= _split_actors(fields, settings)
    for name in list(columns):
        for new, old in _SPLIT_STATS.items():
            if name.endswith(f".{old}"):
                columns[name.removesuffix(old) + new] = columns[name]
    columns["world.round.clock"] = columns["world.clock"]
    defaulted = [name for name, value in RELEASED_DEFAULTS.items() if settings[name] == value]
    if digest := fields.get("traffic_digest"):
        fields = fields | {"opponents": [{"name": settings["traffic"], "digest": digest}]}
    fields = fields | {"earlier_readers": True}
    return fields | {"settings": settings, "columns": columns, "defaulted": defaulted}


def _split_actors(fields: dict[str, Any], settings: dict[str, Any]) -> dict[str, bytes]:
    """The columns of the actors, as those of actors, cars, walkers, episodes and worlds."""
    counts = np.array(fields["actor_counts"], int)
    if 16 * counts.sum() != len(fields["columns"]["actor.pose"]):
        raise ValueError("its actors do not fit its worlds")
    world = np.repeat(np.arange(len(counts)), counts)
    row = _rows(fields["worlds"], counts, settings["num_agents"])
    old: dict[str, NDArray[Any]] = {}  # Each has a line of bytes for each actor.
    for name, data in fields["columns"].items():
        if name.startswith("actor."):
            name = name.removeprefix("actor.")
            old[_RENAMED.get(name, name)] = np.frombuffer(data, np.uint8).reshape(len(world), -1)

    def numbers(name: str, dtype: str = "<i4") -> NDArray[Any]:
        return old[name].view(dtype)[:, 0] if name in old else np.zeros(len(world), dtype)

    role, log_frame = numbers("role"), numbers("driver.log_frame")
    walks = role == _ROLE_WALKER
    clock = np.frombuffer(fields["columns"]["world.clock"], "<i4")[world]
    learned = settings.get("traffic", "replay") not in ("replay", "idm")
    controller = np.select(
        [
            (row >= 0) & (numbers("way.decided_at") >= np.maximum(clock - 1, 0)),
            row >= 0,
            walks,
            learned & (role == _ROLE_CAR) & (numbers("type") == _VEHICLE),
        ],
        [_BY_ADVICE, _BY_ACTIONS, _BY_WALKER, _BY_NETWORK],
        _BY_DRIVER,
    )
    counted = np.bincount(world, numbers("counted") != 0, len(counts)) > 0
    added = {
        "controller": controller,
        "driver.course": log_frame >= 0,
        "driver.log_frame": np.maximum(log_frame, 0),
        "learner.opponent": controller == _BY_NETWORK,
        "learner.wrecked": (row < 0) & (numbers("stats.collisions", "<f4") > 0),
        "learner.has_won_goal": (row < 0) & (numbers("stats.goals", "<f4") > 0),
    }
    old |= {name: values.astype("<i4")[:, None].view(np.uint8) for name, values in added.items()}
    old["walker.rng"] = old["route.rng"]
    del old["counted"], old["way.decided_at"]

    def by_row(values: NDArray[Any]) -> bytes:
        table = np.zeros((settings["num_agents"], values.shape[1]), np.uint8)
        table[row[row >= 0]] = values[row >= 0]
        return table.tobytes()

    columns = {"world.round.scored_for": counted.astype("<i4").tobytes()}
    for name, values in old.items():
        if name.startswith((*_OF_CARS, "learner.")):
            columns[f"car.{name}"] = values[~walks].tobytes()
        elif name.startswith("walker."):
            columns[name] = values[walks].tobytes()
        elif name.startswith(_OF_EPISODES):
            columns[f"row.episode.{name}"] = by_row(values)
        else:
            columns[f"actor.{name}"] = values.tobytes()
        if name.startswith("route."):
            columns[f"row.episode.guide.{name.removeprefix('route.')}"] = by_row(values)
    return columns


def _rows(groups: list[list[list[int]]], counts: NDArray[Any], num_agents: int) -> NDArray[Any]:
    """Each actor's row, or -1. A world's agents come first, and each group has a range of rows."""
    firsts, agents = [], []
    for index, group in enumerate(groups):
        first = index * num_agents // len(groups)
        for _, _, rows, _ in group:
            firsts.append(first)
            agents.append(rows)
            first += rows
    slot = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
    return np.where(slot < np.repeat(agents, counts), np.repeat(firsts, counts) + slot, -1)
