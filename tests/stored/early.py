"""The samples that are named by the version of their format, and what they were made with.

Those of version 1 are of release 0.1.0, and those of version 2 are from before release 0.2.0.
"""

import json

from tests.stored.facts import SAMPLES

# These made samples, so they stay as they are.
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
_LOGGED |= {"map_dir": "logged_scenes"}
_CONDITIONING = {"reward_goal": (0.5, 2.0), "max_speed": (6.0, 20.0), "steering_scale": (0.8, 1.2)}
_ENVS = {
    "": SETTINGS,
    "logged": _LOGGED | {"random_init_steps": 9},
    "pack": _LOGGED
    | {"map_dir": "pack-1-1-logged.pack", "resample_groups": 2, "observe_lanes": True},
    "idm": _LOGGED
    | {"traffic": "idm", "control_mode": "control_sdc_only"}
    | {"random_spawn": 0.5, "traffic_per_world": 4, "num_agents": 6},
    "conditioning": _LOGGED
    | {"dynamics_model": "jerk", "goal_behavior": "respawn"}
    | {"conditioning": _CONDITIONING, "fixed_conditioning": {"max_speed": 15.0}},
}


def samples(kind, extension):
    return sorted(SAMPLES.glob(f"{kind}-[12]*.{extension}"))


def keywords(path):
    return _ENVS["-".join(path.stem.split("-")[2:])]


def noted(path):
    return json.loads(path.with_suffix(".json").read_text())
