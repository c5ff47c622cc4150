"""Where the samples lie, and what is noted beside them when they are written."""

from pathlib import Path

from drive import _core, config_file, rollout_file, snapshot
from drive.policies import checkpoint
from drive.scenes import pack_format

SAMPLES = Path(__file__).parent / "samples"
CURRENT = {
    "pack": SAMPLES / f"pack-{pack_format.VERSION}-{_core.MAP_VERSION}.pack",
    "snapshot": SAMPLES / f"snapshot-{snapshot.VERSION}.bin",
    "config": SAMPLES / f"config-{config_file.VERSION}.toml",
    "checkpoint": SAMPLES / f"checkpoint-{checkpoint.VERSION}.npz",
    "rollout": SAMPLES / f"rollout-{rollout_file.VERSION}.npz",
}
# The samples were made with these, so they stay as they are.
SETTINGS = {
    "num_agents": 8,
    "num_maps": 1,
    "town_size": 1,
    "observation": "rays",
    "max_controls": 2,
    "action_type": "continuous",
    "goal_behavior": "new_goal",
    "traffic": "idm",
    "traffic_per_world": 3,
    "keep_final_observations": True,
    "conditioning": {"reward_vehicle_collision": (-2.0, 0.0)},
}


def scene_facts(scene):
    """A pack keeps road points to 0.1 mm."""
    return {
        "id": scene.id,
        "roads": [[r.kind, len(r.points), *r.points[-1].round(4).tolist()] for r in scene.roads],
        "links": [list(road.links or ()) for road in scene.roads],
        "tracks": scene.tracks.x[:, 0].tolist(),
    }


def state_facts(env):
    state = env.state()
    columns = {name: state[name].tolist() for name in ("row", "x", "y", "speed", "goal_x")}
    return columns | {"tick": env.tick, "seed": env.seed, "reward_goal": env.reward_goal}
