"""What the samples of a release are made with. Each sample's notes keep their own copy."""

_TOWN = {"num_agents": 6, "num_maps": 1, "town_size": 1}
_FEW_SLOTS = {"max_roads": 16, "max_partners": 4}
_SHORT_TOWN = _TOWN | _FEW_SLOTS | {"resample_frequency": 273}
_LOGGED = _FEW_SLOTS | {"num_agents": 12, "map_dir": "logged_scenes"}
_RANGES = {"reward_goal": [0.5, 2.0], "max_speed": [6.0, 20.0], "steering_scale": [0.8, 1.2]}

# The keywords of each env. A `map_dir` is a function of `scenes.py`, or a pack among the samples.
ENVS = {
    "defaults": _TOWN,
    "lively": _SHORT_TOWN
    | {"town_style": "lively", "num_agents": 16, "traffic": "idm", "traffic_per_world": 8},
    "area": _LOGGED | {"offroad_rule": "area", "resample_frequency": 273},
    "lanes": _SHORT_TOWN
    | {"town_style": "lively", "map_seed": 2, "goal_behavior": "new_goal"}
    | {"num_agents": 24, "episode_length": 150, "observation": "rays"},
    "idm": _LOGGED
    | {"traffic": "idm", "control_mode": "control_sdc_only", "num_agents": 6}
    | {"random_spawn": 0.5, "traffic_per_world": 4, "resample_frequency": 273},
    "pretrained": _SHORT_TOWN | {"traffic": "pretrained", "traffic_per_world": 4},
    "float16": _SHORT_TOWN
    | {"observation_dtype": "float16", "keep_final_observations": True}
    | {"resample_groups": 2},
    "conditioning": _LOGGED
    | {"dynamics_model": "jerk", "goal_behavior": "respawn", "resample_frequency": 455}
    | {"conditioning": _RANGES, "fixed_conditioning": {"max_speed": 15.0}},
    "pack": _LOGGED
    | {"map_dir": "pack-{release}-logged.pack", "observe_lanes": True}
    | {"resample_frequency": 273, "resample_groups": 2},
    "short-steps": _LOGGED | {"dt": 0.05},
    "heightless": _FEW_SLOTS | {"num_agents": 4, "map_dir": "without_heights"},
    "route": _LOGGED | {"task": "route", "traffic": "idm", "observe_route": True},
    "pool": _SHORT_TOWN | {"traffic": {"idm": 1, "pretrained": 2}, "traffic_per_world": 6},
    "senses": _SHORT_TOWN | {"occlusion": True, "field_of_view": 200.0, "position_noise": 0.3},
    "raster": _TOWN | {"observation": "raster", "raster_size": 16, "resample_episodes": 3},
    "retries": _SHORT_TOWN | {"town_style": "cramped", "incident_retries": 2},
}

# All that the author of a config chose.
CONFIG = {
    "env": {"num_agents": 8, "num_maps": 1, "town_size": 1, "observation": "rays"},
    "vec": {"num_envs": 1},
    "policy": {"hidden_size": 8, "layers": 1},
    "train": {"horizon": 16, "minibatch_size": 64, "ranks": 1, "device": "cpu", "steps": 600},
}
ANCHOR = {"anchor": "idm", "anchor_weight": 0.05, "bfloat16": False}
