"""Junctions whose lights stand too close together for a car to wait between them."""

from pathlib import Path

import numpy as np

from drive import Light, load_scenes
from tests.helpers.running import started

CLOSE_LIGHTS = Path(__file__).parent / "close_lights.xodr"  # two junctions, 12 m apart


def test_they_share_a_cycle_with_lights_only_where_they_are_entered():
    [scene] = load_scenes(CLOSE_LIGHTS)
    lanes = {road.id: road for road in scene.roads if road.kind == "lane"}
    before = {link: lane for lane in lanes.values() for link in lane.links}
    assert len(scene.signals) == 6
    for light in scene.signals:
        assert np.hypot(*np.ptp(before[light.lane_id].points[:, :2], axis=0)) > 100
    open_arms = {before[light.lane_id].id: light.states != Light.RED for light in scene.signals}
    assert all(states.any() for states in open_arms.values())
    assert np.sum(list(open_arms.values()), axis=0).max() < len(open_arms)


def test_traffic_passes_them():
    env = started(
        map_dir=CLOSE_LIGHTS,
        num_agents=32,
        goal_behavior="new_goal",
        episode_length=3001,
        resample_frequency=0,
        max_roads=0,
        max_partners=0,
    )
    driven = np.zeros(env.num_agents)
    for step in range(3000):
        env.step(env.idm_actions())
        assert set(env.events()["kind"]) <= {"goal"}
        driven += env.agent_state()["speed"] * env.dt * (step >= 1800)
    assert driven.min() > 1
