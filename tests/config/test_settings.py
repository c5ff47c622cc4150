from pathlib import Path

import numpy as np
import pytest

from drive import Drive
from drive.config.env import LIVE_SETTINGS, EnvConfig
from drive.errors import ConfigError
from tests.helpers.running import TOWNS, digest, outputs, started
from tests.helpers.scenes import jumble, logged, ring

BASE = TOWNS | {"num_agents": 128, "episode_length": 20, "resample_frequency": 45, "dt": 0.5}
LOGGED = {"map_dir": [jumble(0, frames=30)], "num_maps": None}
RASTER = {"observation": "raster", "raster_size": 8}
RANGES = {"conditioning": {"reward_goal": (0, 1)}}

# For each setting: another value, and the other settings that it needs in order to matter.
CHANGES = {
    "num_agents": (127, {}),
    "map_dir": ([ring()] * 3, {}),
    "num_maps": (1, {}),
    "map_seed": (1, {}),
    "town_size": (1, {}),
    "town_style": ("lively", {}),
    "town_version": (1, {"town_style": "lively"}),
    "scene_weights": ({"town-0-1": 0}, {}),
    "episode_length": (19, {}),
    "resample_frequency": (44, {"stagger": False}),
    "resample_episodes": (1, {"resample_frequency": None}),
    "stagger": (False, {}),
    "resample_groups": (2, {}),
    "report_interval": (1, {"offroad_behavior": "remove", "stagger": False}),
    "action_repeat": (2, {}),
    "init_steps": (1, LOGGED),
    "random_init_steps": (5, LOGGED),
    "incident_retries": (1, {"stagger": False}),
    "dt": (0.4, {}),
    "dynamics_model": ("jerk", {"action_type": "continuous"}),
    "action_type": ("continuous", {}),
    "max_speed": (3.0, {}),
    "throttle_scale": (0.5, {}),
    "steering_scale": (0.5, {}),
    "observation": ("rays", {}),
    "observation_dtype": ("float16", {}),
    "max_partners": (3, {}),
    "max_roads": (0, {}),
    "max_controls": (0, {}),
    "raster_size": (9, RASTER),
    "raster_span": (20.0, RASTER),
    "raster_ahead": (0.75, RASTER),
    "observe_lanes": (True, {}),
    "observe_route": (True, {}),
    "observe_time": (True, {}),
    "ray_partners": (2, {"observation": "rays"}),
    "occlusion": (True, {}),
    "field_of_view": (120.0, {}),
    "position_noise": (0.5, {}),
    "offroad_rule": ("edge", {}),
    "lane_changes": (False, {"traffic": "idm"}),
    "blind_traffic": (1.0, {"traffic": "idm"}),
    "braking_traffic": (1.0, {"traffic": "idm"}),
    "blind_pedestrians": (1.0, {"town_style": "lively"}),
    "keep_final_observations": (True, {}),
    "task": ("route", {}),
    "control_mode": ("control_sdc_only", {}),
    "goal_behavior": ("stop", {}),
    "collision_behavior": ("stop", {}),
    "offroad_behavior": ("stop", {}),
    "goal_radius": (9.0, {}),
    "traffic": ({"idm": 1, "pretrained": 1}, {"traffic": "idm"}),
    "random_spawn": (1.0, LOGGED | {"map_dir": [logged([[0, 1]], roads=ring().roads)]}),
    "min_agents_per_world": (40, {}),
    "max_agents_per_world": (20, {}),
    "traffic_per_world": (3, {"traffic": "idm"}),
    "min_goal_distance": (40.0, {}),
    "max_goal_distance": (40.0, {}),
    "goal_scatter": (3.0, {}),
    "conditioning": (RANGES["conditioning"], {}),
    "fixed_conditioning": ({"reward_goal": 0.5}, RANGES),
} | {name: (2.0, {"num_agents": 400}) for name in EnvConfig.fields() if name.startswith("reward_")}
CHANGES["reward_log_distance"] = (2.0, LOGGED)
THREADS = Path("/proc/self/task")
# These act from the next draw or spawn.
SPAWNING = (
    *("scene_weights", "random_spawn", "min_agents_per_world", "max_agents_per_world"),
    *("traffic_per_world", "min_goal_distance", "max_goal_distance"),
    *("goal_scatter", "blind_traffic", "braking_traffic", "blind_pedestrians", "traffic"),
)
TESTED_APART = ("num_threads", "render_mode")


def run(**settings):
    env = started(**{"max_roads": 8, "max_partners": 4} | settings)
    return digest(env, 45)


@pytest.mark.parametrize("name", [name for name in EnvConfig.fields() if name not in TESTED_APART])
def test_every_setting_acts(name):
    value, needed = CHANGES[name]
    assert run(**BASE | needed | {name: value}) != run(**BASE | needed)


@pytest.mark.skipif(not THREADS.is_dir(), reason="reads /proc")
def test_num_threads_acts():
    before = set(THREADS.iterdir())
    with started(**BASE, num_threads=4):
        assert len(set(THREADS.iterdir()) - before) == 3


def test_render_mode_acts():
    assert started(**BASE).render() is None
    assert np.ptp(started(**BASE, render_mode="rgb_array").render()) > 0


@pytest.mark.parametrize("name", [name for name in LIVE_SETTINGS if name != "fixed_conditioning"])
def test_assigning_a_live_setting_is_the_same_as_passing_it(name):
    settings, value = BASE | {"num_agents": 48}, CHANGES[name][0]
    settings |= CHANGES[name][1] if name in SPAWNING else {}
    env = started(**settings)
    setattr(env, name, value)
    if name in SPAWNING:
        env.reset(seed=0, options={"stagger": True})
    assert digest(env, 25) == digest(started(**settings | {name: value}), 25)


def test_the_defaults_are_the_documented_ones():
    env = Drive()
    expected = {
        "num_agents": 1024,
        "map_seed": 0,
        "episode_length": 91,
        "resample_frequency": 910,
        "stagger": True,
        "resample_groups": 1,
        "init_steps": 0,
        "dt": 0.1,
        "observation": "vector",
        "control_mode": "control_vehicles",
        "goal_behavior": "remove",
        "collision_behavior": "ignore",
        "offroad_behavior": "ignore",
        "traffic": "replay",
        "goal_radius": 2,
        "num_threads": 1,
        "seed": 0,
        "stream": 0,
    }
    assert {name: getattr(env, name) for name in expected} == expected
    assert env.single_action_space.n == 91
    assert Drive(dynamics_model="jerk").single_action_space.n == 12


OPTIONAL = (
    *("num_maps", "map_dir", "render_mode", "min_agents_per_world"),
    *("episode_length", "resample_frequency", "report_interval"),
)


@pytest.mark.parametrize("name", EnvConfig.fields())
def test_every_setting_refuses_nonsense_by_name(name):
    limits = EnvConfig.field(name).metadata
    values = [object(), float("nan"), float("inf"), "", b"1", [1], np.arange(2), 1j]
    values += [] if name in OPTIONAL else [None]
    values += [] if limits["low"] is None else [limits["low"] - 1, True, "3"]
    values += [] if limits["high"] is None else [limits["high"] + 1, 10**400]
    for value in values:
        with pytest.raises(ConfigError, match=name):
            Drive(**{name: value})


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"num_agent": 3}, "did you mean 'num_agents'"),
        ({"resample_freq": 3}, "did you mean 'resample_frequency'"),
        ({"init": 3}, "did you mean 'init_steps'"),
        ({"colour": 3}, "unknown setting 'colour'$"),
        ({"init_mode": "create_all_valid"}, "PufferDrive.*control_mode"),
        ({"goal_speed": 100}, "PufferDrive.*agent_state"),
        ({"goal_target_distance": 30}, "PufferDrive.*min_goal_distance"),
        ({"termination_mode": 1}, "PufferDrive.*episode_length"),
        ({"max_controlled_agents": 32}, "PufferDrive.*max_agents_per_world"),
        ({"reward_ade": -0.1}, "PufferDrive.*log_displacement"),
        ({"use_all_maps": True}, "PufferDrive.*drive eval"),
        ({"control_mode": "control_wosac"}, "PufferDrive.*control_agents"),
        ({"goal_behavior": 0}, "one of 'remove'"),
        ({"num_agents": 2.5}, "whole number"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"stream": 0.5}, "stream must be a whole number"),
        ({"num_agents": 2, "resample_groups": 3}, "resample_groups .* num_agents"),
        ({"resample_frequency": 2, "resample_groups": 3}, "resample_groups .* resample_frequency"),
        ({"min_goal_distance": 80}, "min_goal_distance .* max_goal_distance"),
        ({"conditioning": {"reward_gaol": (0, 1)}}, "did you mean 'reward_goal'"),
        ({"conditioning": {"reward_goal": (1, 0)}}, "low end"),
        ({"conditioning": {"reward_goal": (1000, 1000.00001)}}, "low end"),
        ({"conditioning": {"max_speed": (0, 9)}}, "conditioning.max_speed"),
        ({"fixed_conditioning": {"reward_goal": 1}}, "no range"),
        (RANGES | {"fixed_conditioning": {"reward_goal": 2}}, "at most 1"),
        ({"control_mode": "control_tracks_to_predict"}, "no tracks to predict"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(ConfigError, match=message):
        Drive(**settings)


def test_refused_assignments_change_nothing():
    env = started(**BASE)
    before = env.snapshot(), outputs(env)
    for name in set(EnvConfig.fields()) - set(LIVE_SETTINGS):
        with pytest.raises(AttributeError, match=f"{name} is structural"):
            setattr(env, name, getattr(env, name))
    for name, value in [("reward_goal", np.nan), ("goal_radius", -1), ("reward_gaol", 1)]:
        with pytest.raises(ConfigError, match=name):
            setattr(env, name, value)
    for name in ("tick", "seed", "scene_ids"):
        with pytest.raises(AttributeError):
            setattr(env, name, 1)
    assert (env.snapshot(), outputs(env)) == before


def test_a_low_maximum_of_drivers_needs_no_minimum():
    env = Drive(num_agents=32, num_maps=2, max_agents_per_world=8)
    env.reset()
    assert len(env.scene_ids) == 4
