import pytest


@pytest.fixture
def small():
    """Towns that are quick to build, and episodes that end both ways."""
    return {
        "num_maps": 3,
        "town_size": 1,
        "observation": "rays",
        "episode_length": 20,
        "traffic_per_world": 4,
        "offroad_behavior": "remove",
        "reward_progress": 0.1,
    }
