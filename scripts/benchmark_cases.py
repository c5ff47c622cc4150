"""The envs that the benchmark times."""

from typing import Any, NamedTuple

import gymnasium
import numpy as np

from drive import Drive, make_vec

# Given to every env, so that two trees with other defaults still play the same.
RULES: dict[str, Any] = {
    "offroad_rule": "edge",
    "lane_changes": False,
    "episode_length": 91,
    "resample_frequency": 910,
}
AREA_AND_LANES = {"offroad_rule": "area", "lane_changes": True}
PEER_SIZE: dict[str, Any] = {"max_partners": 63, "max_roads": 200}
EGO_CARS = 256
FLOAT16 = {"observation_dtype": "float16"}
RAYS = {"observation": "rays"}
EVERY_FEATURE: dict[str, Any] = {
    "traffic": "idm",
    "goal_behavior": "new_goal",
    "observe_lanes": True,
    "random_spawn": 0.5,
    "reward_lane_center": -0.01,
    "conditioning": {"reward_vehicle_collision": (-1, 0), "max_speed": (20, 40)},
}
# The default preset of release 0.2.0, which has no `observe_route`.
TRAINING = RAYS | AREA_AND_LANES | {"ray_partners": 4, "observe_lanes": True, "observe_time": True}
ALL_ON = EVERY_FEATURE | AREA_AND_LANES | {"reward_wrong_way": -0.1, "town_style": "lively"}


class Case(NamedTuple):
    settings: dict[str, Any]
    source: str = "folder"  # or "pack" (of its copies), "scenes" (a pack of --scenes) or "towns"
    workers: int = 0
    gymnasium: bool = False


def _crowded(agents: int, size: int) -> Case:
    counts = {"min_agents_per_world": agents, "max_agents_per_world": agents}
    towns = {"num_maps": 4, "town_size": size, "traffic_per_world": 0}
    return Case(EVERY_FEATURE | counts | towns, "towns")


CASES = {
    "vector": Case({}),
    "vector, float16": Case(FLOAT16),
    "vector, occlusion": Case({"occlusion": True}),
    "vector, area rule and lane changes": Case(AREA_AND_LANES),
    "rays": Case(RAYS),
    "raster": Case({"observation": "raster"}),
    "training's observation": Case(TRAINING, "scenes"),
    "training's observation, with the route": Case(
        TRAINING | {"observe_route": True, "max_controls": 0}, "scenes"
    ),
    "training's observation, lively towns": Case(
        TRAINING | {"town_style": "lively", "goal_behavior": "new_goal"}, "towns"
    ),
    "every feature": Case(EVERY_FEATURE),
    "all on": Case(ALL_ON),
    "every feature, towns": Case(EVERY_FEATURE | {"num_maps": 8}, "towns"),
    "all on, lively towns": Case(ALL_ON | {"num_maps": 8}, "towns"),
    "pack": Case({}, "pack"),
    "pack, float16": Case(FLOAT16, "pack"),
    "one worker": Case({}, workers=1),
    "two workers": Case({}, workers=2),
    "ego cars in Gymnasium": Case(RAYS, gymnasium=True),
    "ego cars in one Drive": Case(
        RAYS | {"num_agents": EGO_CARS, "control_mode": "control_sdc_only"}
    ),
    "32 a world": _crowded(32, 2),
    "512 a world": _crowded(512, 8),
}


def make(case: Case, scenes: Any, **changes: Any) -> Any:
    """`scenes` is the folder or the pack, whichever the case is about."""
    source = None if case.source == "towns" else scenes
    settings: dict[str, Any] = {"map_dir": source, "stagger": False}
    settings |= RULES | PEER_SIZE | case.settings | changes
    if case.gymnasium:
        envs: Any = gymnasium.make_vec("drive:Drive-v0", EGO_CARS, **settings)
        envs.masks = np.ones(EGO_CARS, bool)  # for counting its steps
        return envs
    if case.workers:
        count = case.workers
        return make_vec(count, backend="multiprocessing", num_workers=count, **settings)
    return Drive(**settings)
