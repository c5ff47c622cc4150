"""Rollouts in the submission format of Waymo's Sim Agents challenge."""

import functools
import os
from collections.abc import Iterable, Iterator
from typing import Any

from drive.errors import ConfigError
from drive.evaluation.scoring import all_skipped, each_scene, one_by_one
from drive.evaluation.sim_agents.header import DETAILS, header, shortcomings
from drive.evaluation.sim_agents.present import has_future
from drive.evaluation.sim_agents.rollouts import ROLLOUTS, RULES, logged_rollouts, play_rollouts
from drive.evaluation.sim_agents.submission import encode_scenario, write_submission
from drive.policies.load import BUILT_IN
from drive.policies.playback import Player
from drive.scenes.heights import on_the_road
from drive.scenes.scene import PRESENT_STEP
from drive.storage.checkpoint import PLAIN_DRIVE
from drive.terminal.console import warn

__all__ = ["DETAILS", "GOALS", "export_sim_agents"]

GOALS = ("logged", "lanes")


def export_sim_agents(
    player: Player,
    path: str | os.PathLike[str],
    details: Iterable[tuple[str, str]] = (),
    workers: int = 1,
    ray_address: str | None = None,
    along_lanes: bool = False,
) -> dict[str, Any]:
    """Write the submission for all of the player's scenes, and say what it holds.

    With `along_lanes`, goals are drawn, and nothing of the logged future is used.
    """
    if player.subclass:
        raise ConfigError(
            f"a Sim Agents export moves agents between steps, which {player.subclass.label} would "
            f"not observe: ask for --env-class {PLAIN_DRIVE}"
        )
    for key, value in RULES.items():
        if player.settings.get(key, value) != value:
            raise ConfigError(f"{key} is {value!r} in a Sim Agents export, and cannot be set")
    if along_lanes and player.policy == BUILT_IN["replay"]:
        raise ConfigError("policy replay follows the logged future, which --goals lanes withholds")
    fields = header(player.policy, along_lanes, details)
    skipped: dict[str, str] = {}

    def scenarios() -> Iterator[bytes]:
        play = one_by_one(functools.partial(_scenario, along_lanes=along_lanes))
        for scene, part in each_scene(play, player, "export", workers, ray_address, 1):
            if isinstance(part, str):
                skipped[scene] = part
            yield b"" if isinstance(part, str) else part
        if len(skipped) == len(player.pool):
            raise all_skipped(player, skipped, "can be exported")

    shards = write_submission(path, fields.SerializeToString(), scenarios(), len(player.pool))
    if wanted := shortcomings(fields):
        warn(f"before Waymo accepts {os.fspath(path)}, --detail must give {' and '.join(wanted)}")
    return {
        "policy": player.policy.name,
        "scenes": len(player.pool) - len(skipped),
        "rollouts": ROLLOUTS,
        "skipped_scenes": len(skipped),
        "skipped": skipped,
        "goals": GOALS[along_lanes],
        "shards": shards,
    }


def _scenario(source: Player, id: str, along_lanes: bool) -> bytes | str:
    """A submission that holds one scene, or why that is skipped."""
    scene = on_the_road(source.pool.scene(source.pool.index(id)))
    tracks = scene.tracks
    if scene.id != id:
        return "an earlier scene has the same id"
    if tracks.steps <= PRESENT_STEP or not tracks.valid[:, PRESENT_STEP].any():
        return f"no object is logged at step {PRESENT_STEP}"
    ids = tracks.source_id[tracks.valid[:, PRESENT_STEP]].tolist()
    if not all(-(2**31) <= each < 2**31 for each in ids):
        return "an object's id does not fit Waymo's 32 bits"
    if source.policy != BUILT_IN["replay"]:
        return encode_scenario(id, ids, play_rollouts(source, scene, along_lanes))
    if not has_future(tracks):
        return f"replay has no log to follow after step {PRESENT_STEP}"
    return encode_scenario(id, ids, logged_rollouts(tracks))
