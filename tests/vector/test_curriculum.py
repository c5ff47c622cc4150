"""Settings that shape the draws, assigned through a vector."""

import pytest

from drive import Drive
from drive.errors import DriveError
from drive.scenes.towns import town_id
from tests.helpers.vectors import BACKENDS, SMALL, trace, trace_alone

TOWNS = [town_id(0, index, SMALL["town_size"]) for index in range(SMALL["num_maps"])]
WEIGHTS = {TOWNS[0]: 0, TOWNS[1]: 5}


@pytest.mark.parametrize(
    ("backend", "workers"),
    [
        *[("serial", 1), ("multiprocessing", 1), ("multiprocessing", 2), ("multiprocessing", 3)],
        pytest.param("ray", 2, marks=pytest.mark.slow),
    ],
)
def test_scene_weights_give_the_same_bytes_for_any_worker_count(vec, backend, workers):
    vector = vec(3, backend, num_workers=workers)
    vector.set_env_attr("scene_weights", WEIGHTS)
    with pytest.raises(DriveError, match="nowhere"):
        vector.set_env_attr("scene_weights", {TOWNS[2]: 0, "nowhere": 1})
    assert vector.get_env_attr("scene_weights") == [WEIGHTS] * 3
    assert trace(vector, 45) == trace_alone(3, 45, scene_weights=WEIGHTS) != trace_alone(3, 45)
    assert not any(TOWNS[0] in ids for ids in vector.get_env_attr("scene_ids"))


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_value_that_one_env_refuses_changes_none(vec, backend):
    vector, twin = vec(3, backend, num_workers=2), vec(3)
    for each in (vector, twin):
        each.set_env_attr("max_goal_distance", 200, id=[0, 2])
    with pytest.raises(DriveError, match=r"must not exceed max_goal_distance \(70"):
        vector.set_env_attr("min_goal_distance", 100)
    assert vector.get_env_attr("min_goal_distance") == [Drive(**SMALL).min_goal_distance] * 3
    assert trace(vector, 25) == trace(twin, 25)
    vector.set_env_attr("min_goal_distance", 100, id=[0, 2])
    assert vector.get_env_attr("min_goal_distance", [2, 0]) == [100, 100]
