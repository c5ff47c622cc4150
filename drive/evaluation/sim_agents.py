"""Rollouts in the submission format of Waymo's Sim Agents challenge."""

import dataclasses
import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.config.fields import unknown
from drive.env.actions import grid_shape
from drive.errors import ConfigError
from drive.evaluation.scoring import all_skipped, each_scene
from drive.policies.playback import Player
from drive.scenes.readers.waymo_proto import message_class
from drive.scenes.scene import LOG_DT, Light, Scene, Tracks
from drive.system.files import atomic_write

NOW, FUTURE, ROLLOUTS = 10, 80, 32
DETAILS = (
    "account_name",
    "unique_method_name",
    "authors",
    "affiliation",
    "description",
    "method_link",
    "num_model_parameters",
)
RULES = {
    "control_mode": "control_agents",
    "goal_behavior": "stop",
    "collision_behavior": "ignore",
    "offroad_behavior": "ignore",
    "traffic": "replay",
    "episode_length": FUTURE + 1,  # the state after an episode's last step is not to be had
    "dt": LOG_DT,
    "init_steps": 0,
    "random_init_steps": 0,
    "random_spawn": 0.0,
}
_POSE = ("x", "y", "z", "heading")
_SUBMISSION = "SimAgentsChallengeSubmission"
_MOST_BYTES = 2**31 - 1  # of a protobuf message
_PARKED_WITHIN = 2.0  # metres of the goal
_NUDGED_SHARE = 0.1  # of discrete controls, to a neighbouring level
_NOISE = (0.1, 0.02)  # the most that is added to each continuous control


def export_sim_agents(
    player: Player,
    path: str | os.PathLike[str],
    details: Iterable[tuple[str, str]] = (),
    workers: int = 1,
    ray_address: str | None = None,
) -> dict[str, Any]:
    """Write the submission for all of the player's scenes, and say what it holds."""
    for key, value in RULES.items():
        if player.settings.get(key, value) != value:
            raise ConfigError(f"{key} is {value!r} in a Sim Agents export, and cannot be set")
    header = _header(details)
    skipped = {}
    with atomic_write(path) as file:
        # Messages that follow each other are read as one, so scenes need not be held in memory.
        for scene, part in each_scene(_scenario, player, "export", workers, ray_address, 1):
            if isinstance(part, str):
                skipped[scene] = part
            elif file.tell() + len(part) + len(header) > _MOST_BYTES:
                raise ConfigError(f"{path}: would pass protobuf's 2 GB; export one shard at a time")
            else:
                file.write(part)
        if len(skipped) == len(player.pool):
            raise all_skipped(player, skipped, "can be exported")
        file.write(header)
    return {
        "policy": player.policy.name,
        "scenes": len(player.pool) - len(skipped),
        "rollouts": ROLLOUTS,
        "skipped_scenes": len(skipped),
        "skipped": skipped,
    }


def _header(details: Iterable[tuple[str, str]]) -> bytes:
    message = message_class(_SUBMISSION)(
        submission_type=1,
        unique_method_name="drive",
        description="A policy in the drive simulator. Each agent was given its logged goal.",
    )
    for key, value in details:
        if key not in DETAILS:
            raise unknown("submission detail", key, DETAILS)
        if key == "authors":
            message.authors.append(value)
        else:
            setattr(message, key, value)
    return bytes(message.SerializeToString())


def _present(scene: Scene) -> Scene:
    """The scene as it is known at step `NOW`: nothing later is left in it but the goals."""
    tracks = scene.tracks
    kept = tracks.valid[:, NOW]
    columns = {}
    for field in dataclasses.fields(Tracks):
        if field.name != "expert":
            values = getattr(tracks, field.name)[kept]
            logged = values.ndim == 2 and field.name != "goal"
            columns[field.name] = values[:, NOW : NOW + 1] if logged else values
    now = Tracks(**columns, expert=np.zeros(kept.sum(), bool))
    start = np.hstack([now.x, now.y])
    if not tracks.valid[:, NOW + 1 :].any():  # the test split has no future to take goals from
        ahead = start + np.hstack([now.vx, now.vy]) * FUTURE * LOG_DT
        now.goal = np.hstack([ahead, now.z])
    parked = np.hypot(*(now.goal[:, :2] - start).T) < _PARKED_WITHIN
    now.vx[parked] = now.vy[parked] = 0  # or they would leave the world with their log
    signals = [
        dataclasses.replace(signal, states=signal.states[NOW : NOW + 1], cyclic=True)
        for signal in scene.signals
        if len(signal.states) > NOW and signal.states[NOW] != Light.UNKNOWN
    ]
    return Scene(scene.id, scene.roads, now, signals)


def _scenario(source: Player, id: str) -> bytes | str:
    """A submission that holds one scene, or why that is skipped."""
    scene = source.pool.scene(source.pool.index(id))
    if scene.id != id:
        return "an earlier scene has the same id"
    if scene.tracks.steps <= NOW or not scene.tracks.valid[:, NOW].any():
        return f"no object is logged at step {NOW}"
    scene = _present(scene)
    settings = source.config.to_dict() | RULES | {"map_dir": [scene], "num_maps": None}
    player = Player(source.policy, source.seed, settings)
    message = message_class(_SUBMISSION)()
    rollouts = message.scenario_rollouts.add(scenario_id=id)
    for repeat in range(ROLLOUTS):
        trajectories = rollouts.joint_scenes.add().simulated_trajectories
        poses = _rollout(player, scene, repeat)
        for object_id, (x, y, z, heading) in zip(scene.tracks.source_id, poses, strict=True):
            trajectories.add(
                object_id=int(object_id),
                center_x=x.tolist(),
                center_y=y.tolist(),
                center_z=z.tolist(),
                heading=heading.tolist(),
            )
    return bytes(message.SerializeToString())


def _rollout(player: Player, scene: Scene, repeat: int) -> NDArray[np.float64]:
    """[objects, pose, FUTURE]. An object that nothing moves stays where it is."""
    start = np.stack([getattr(scene.tracks, name) for name in _POSE], axis=1)
    poses = np.repeat(start, FUTURE, axis=2)
    if player.why_skipped(scene.id):
        return poses
    run = player.start(scene.id, repeat)
    disturb = _noise(player.config, player.scene_seed(scene.id, ROLLOUTS + repeat))
    for step in range(FUTURE):
        run.step(disturb(run.act()))
        if run.over:
            break
        state = run.env.state()
        poses[state["id"], :, step:] = np.stack([state[name] for name in _POSE], axis=1)[..., None]
    return poses


def _noise(config: EnvConfig, seed: int) -> Callable[[NDArray[Any]], NDArray[Any]]:
    """A small disturbance of actions, so that the rollouts of a deterministic policy differ."""
    generator = np.random.PCG64(seed)  # raw words are the same in every NumPy
    shape = grid_shape(config)

    def disturb(actions: NDArray[Any]) -> NDArray[Any]:
        draws = generator.random_raw((len(actions), 2)) / 2**63 - 1
        if config.action_type == "continuous":
            return np.clip(actions + draws * _NOISE, -1, 1)
        nudges = np.sign(draws).astype(int) * (np.abs(draws) < _NUDGED_SHARE)
        levels = np.array(np.unravel_index(np.ravel(actions), shape)) + nudges.T
        return np.asarray(np.ravel_multi_index(tuple(levels), shape, mode="clip"))

    return disturb
