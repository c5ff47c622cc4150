"""Small maps, each of a kind that can trap a driver who only follows its lane's centre."""

from pathlib import Path

import numpy as np
import pytest

from drive import Drive, load_scenes
from drive.errors import SceneError
from tests.helpers.running import follow, play, started

CASES = Path(__file__).parent / "cases"
MAPS = sorted(path.name for path in CASES.glob("*.xodr"))
FULL = {"num_agents": 32, "goal_behavior": "new_goal", "resample_frequency": 0, "max_roads": 0}


@pytest.mark.parametrize("lane_changes", [False, True])
@pytest.mark.parametrize("name", [*MAPS, "open_roundabout.json"])
def test_a_full_map_keeps_moving_without_an_incident(name, lane_changes):
    env = started(map_dir=CASES / name, episode_length=3000, lane_changes=lane_changes, **FULL)
    late_metres, incidents = np.zeros(env.num_agents), 0
    for step in range(1500):
        env.step(env.idm_actions())
        state = env.agent_state()
        incidents += (state["collided"] | state["offroad"]).sum()
        late_metres += np.abs(state["speed"]) * env.dt * (step >= 600)
    assert incidents == 0
    assert late_metres.min() > 1


def test_traffic_passes_a_parked_car_that_its_log_clears_by_a_hand():
    car = follow(play(load_scenes(CASES / "close_parked.json")[0], traffic="idm"), 1, 80)
    assert car["x"][-1] > 79
    assert not car["collided"].any()


def test_the_refusal_names_an_ego_car_that_waits():
    with pytest.raises(SceneError, match="the ego car starts within 2 m of its goal"):
        Drive(map_dir=CASES / "ego_waits.json", control_mode="control_sdc_only").reset()


@pytest.mark.parametrize("dynamics_model", ["classic", "jerk"])
def test_nobody_drives_into_the_kerb_where_a_lane_ends(dynamics_model):
    settings = FULL | {"dynamics_model": dynamics_model, "action_type": "continuous"}
    env = started(map_dir=CASES / "lane_ends_at_kerb.xodr", episode_length=3000, **settings)
    kinds = set()
    for _ in range(2000):
        env.step(env.idm_actions())
        kinds.update(env.events()["kind"].tolist())
    assert kinds == {"goal"}
