"""The futures of one scene. Each is an array [objects, `POSE`, `FUTURE`]."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.env.actions import grid_shape
from drive.evaluation.sim_agents.lane_goals import Guide, Lanes
from drive.evaluation.sim_agents.present import (
    FUTURE,
    POSE,
    has_future,
    is_walking,
    present,
    with_future,
    wrapped,
)
from drive.policies.playback import Player
from drive.scenes.scene import LOG_DT, PRESENT_STEP, Floats, ObjectType, Scene, Tracks

ROLLOUTS = 32
RULES = {
    "task": "goal",
    "control_mode": "control_agents",
    "goal_behavior": "stop",
    "collision_behavior": "ignore",
    "offroad_behavior": "ignore",
    "traffic": "replay",
    "episode_length": FUTURE + 1,
    "dt": LOG_DT,
    "action_repeat": 1,
    "init_steps": 0,
    "random_init_steps": 0,
    "random_spawn": 0.0,
}
_WALKS = 8  # draws of the walkers' paths. Rollouts share them, as each needs a map built
_FAST_RIDE = 7.0  # m/s; only a cyclist who is already faster goes faster
_NUDGED_SHARE = 0.1  # of discrete controls, to a neighbouring level
_NOISE = (0.1, 0.02)  # the most that is added to each continuous control


def play_rollouts(source: Player, scene: Scene, along_lanes: bool) -> Iterator[Floats]:
    """Under the policy, the seed and the settings of `source`."""
    logged_goals = not along_lanes and has_future(scene.tracks)
    now = present(scene, logged_goals)
    lanes = Lanes(now) if along_lanes else None
    for index in lanes.places if lanes else ():  # any far goal gets it a row, for the `Guide`
        now.tracks.goal[index, :2] = now.tracks.x[index, 0] + 100, now.tracks.y[index, 0]
    walks = _WALKS if is_walking(now.tracks).any() else 1
    for repeats in np.split(np.arange(ROLLOUTS), walks):
        generator = np.random.PCG64(source.scene_seed(scene.id, 2 * ROLLOUTS + repeats[0]))
        played = dataclasses.replace(now, tracks=with_future(now.tracks, logged_goals, generator))
        settings = source.config.to_dict() | RULES | {"map_dir": [played], "num_maps": None}
        player = Player(source.policy, source.seed, settings, env_class=source.env_class)
        for repeat in repeats.tolist():
            yield _rollout(player, played, lanes, repeat)


def logged_rollouts(tracks: Tracks) -> list[Floats]:
    """The logs themselves. Holes are bridged, and after its log an object keeps its velocity."""
    steps = PRESENT_STEP + 1 + np.arange(FUTURE)
    poses = []
    for index in np.flatnonzero(tracks.valid[:, PRESENT_STEP]):
        known = np.flatnonzero(tracks.valid[index])
        x, y, z, heading = (getattr(tracks, name)[index, known] for name in POSE)
        x, y, z, heading = (np.interp(steps, known, log) for log in (x, y, z, np.unwrap(heading)))
        after = (steps - known[-1]).clip(0) * LOG_DT
        vx, vy = tracks.vx[index, known[-1]], tracks.vy[index, known[-1]]
        poses.append([x + vx * after, y + vy * after, z, wrapped(heading)])
    return [np.array(poses)] * ROLLOUTS


def _rollout(player: Player, scene: Scene, lanes: Lanes | None, repeat: int) -> Floats:
    tracks = scene.tracks
    poses = np.stack([getattr(tracks, name)[:, 1:] for name in POSE], axis=1)
    if player.why_skipped(scene.id):
        return poses
    run = player.start(scene.id, repeat)
    env, seed = run.env, player.scene_seed(scene.id, ROLLOUTS + repeat)
    disturb = _noise(player.config, seed)
    guide = Guide(lanes, env, seed) if lanes else None
    start = env.agent_state()
    rides = env.masks & (tracks.type[start["id"]] == ObjectType.CYCLIST)
    top_speeds = np.where(rides, np.maximum(start["speed"], _FAST_RIDE), np.inf)
    for step in range(FUTURE):
        rows = np.flatnonzero(env.masks)
        run.step(disturb(run.act()))
        state = env.agent_state()
        reached = np.stack([state[name][rows] for name in POSE], axis=1)
        poses[state["id"][rows], :, step:] = reached[..., None]
        if run.over:
            break
        if (too_fast := env.masks & (state["speed"] > top_speeds)).any():
            env.set_state(too_fast, speed=top_speeds[too_fast])
        if guide:
            guide.after_step(state, (FUTURE - step) * LOG_DT)
    return poses


def _noise(config: EnvConfig, seed: int) -> Callable[[NDArray[Any]], NDArray[Any]]:
    """A small disturbance of actions, so that the rollouts of a deterministic policy differ."""
    generator = np.random.PCG64(seed)  # raw words are the same in every NumPy
    shape = grid_shape(config)

    def disturb(actions: NDArray[Any]) -> NDArray[Any]:
        draws = generator.random_raw((len(actions), 2)) / 2.0**63 - 1
        if config.action_type == "continuous":
            return np.clip(actions + draws * _NOISE, -1, 1)
        nudges = np.sign(draws).astype(int) * (np.abs(draws) < _NUDGED_SHARE)
        levels = np.array(np.unravel_index(np.ravel(actions), shape)) + nudges.T
        return np.asarray(np.ravel_multi_index(tuple(levels), shape, mode="clip"))

    return disturb
