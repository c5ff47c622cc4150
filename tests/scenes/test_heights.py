"""A path that misses the height of its roads is warned of."""

import warnings

import numpy as np
import pytest

from drive import Drive, Road, Scene, Tracks


def collides(road_z, path_z):
    street = [Road("lane", [(0, 0, road_z), (100, 0, road_z)])]
    driver = Tracks.from_poses([10], z=road_z, speed=10, goal=(90, 0))
    obstacle = Tracks.from_paths(np.linspace(20, 22, 20), 0, z=path_z)
    env = Drive(
        map_dir=[Scene("hill", street, Tracks.concatenate([driver, obstacle]))], num_agents=1
    )
    env.reset()
    return any(env.step([45])[1][0] < 0 for _ in range(15))


@pytest.mark.parametrize(("road_z", "words"), [(4.8, "4.8 m below"), (-30, "30.0 m above")])
def test_a_path_that_no_car_can_hit_gets_a_warning(road_z, words):
    with pytest.warns(UserWarning, match=f"'hill': object 1 starts {words} the roads"):
        assert not collides(road_z, 0)
    with warnings.catch_warnings(action="error"):
        assert collides(road_z, road_z + 1)
