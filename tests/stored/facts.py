"""Where the samples lie, what they were made with, and what is noted beside them."""

import hashlib
import json
from pathlib import Path

import numpy as np

from drive import __version__, _core
from drive.config import toml
from drive.scenes.pack import layout
from drive.storage import checkpoint, rollout, snapshot
from tests.stored.scenes import logged_scenes

SAMPLES = Path(__file__).parent / "samples"
# Everything below made samples, so it stays as it is.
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
_LOGGED = {"num_agents": 12, "max_roads": 16, "max_partners": 4, "resample_frequency": 120}
_CONDITIONING = {"reward_goal": (0.5, 2.0), "max_speed": (6.0, 20.0), "steering_scale": (0.8, 1.2)}
SNAPSHOT_SETTINGS = {
    "": SETTINGS,
    "logged": _LOGGED | {"map_dir": logged_scenes(), "random_init_steps": 9},
    "pack": _LOGGED
    | {"map_dir": SAMPLES / "pack-1-1-logged.pack", "resample_groups": 2, "observe_lanes": True},
    "idm": _LOGGED
    | {"map_dir": logged_scenes(), "traffic": "idm", "control_mode": "control_sdc_only"}
    | {"random_spawn": 0.5, "traffic_per_world": 4, "num_agents": 6},
    "conditioning": _LOGGED
    | {"map_dir": logged_scenes(), "dynamics_model": "jerk", "goal_behavior": "respawn"}
    | {"conditioning": _CONDITIONING, "fixed_conditioning": {"max_speed": 15.0}},
}
# Each kind of sample: its current version, its extension, and its variants.
KINDS = {
    "pack": (f"{layout.VERSION}-{_core.MAP_VERSION}", "pack", ["", "logged"]),
    "snapshot": (snapshot.VERSION, "bin", list(SNAPSHOT_SETTINGS)),
    "env": (snapshot.VERSION, "pickle", ["", "logged", "pack"]),
    "config": (toml.VERSION, "toml", [""]),
    "checkpoint": (checkpoint.VERSION, "npz", ["", "lstm"]),
    "rollout": (rollout.VERSION, "npz", [""]),
    "interface": (__version__, "json", [""]),
}


def current(kind, variant=""):
    version, extension, _ = KINDS[kind]
    return SAMPLES / f"{kind}-{version}{variant and '-'}{variant}.{extension}"


def variant_of(path):
    last = path.stem.rpartition("-")[2]
    return last if last.isalpha() else ""


def noted(path):
    return json.loads(path.with_suffix(".json").read_text())


def scene_facts(scene):
    """A pack keeps road points to 0.1 mm."""
    return {
        "id": scene.id,
        "roads": [[r.kind, len(r.points), *r.points[-1].round(4).tolist()] for r in scene.roads],
        "links": [list(road.links or ()) for road in scene.roads],
        "tracks": (scene.tracks.x * scene.tracks.valid)[:, 0].tolist(),
    }


def state_facts(env):
    state = env.state()
    columns = {name: state[name].tolist() for name in ("row", "x", "y", "speed", "goal_x")}
    return columns | {"tick": env.tick, "seed": env.seed, "reward_goal": env.reward_goal}


def future_facts(env):
    """A hash of how the run goes on, past an episode's end, and the maps that it holds for."""
    hashed = hashlib.sha1(env.observations.tobytes() + env.rewards.tobytes())
    for _ in range(130):
        *arrays, infos = env.step(env.idm_actions())
        figures = [info[key] for info in infos for key in ("n", "episode_return", "return_goal")]
        hashed.update(b"".join(np.array(each).tobytes() for each in (*arrays, figures)))
    return {"map_version": _core.MAP_VERSION, "future": hashed.hexdigest()}
