import pytest

from drive.config.env import EnvConfig
from drive.env.pool import open_pool


@pytest.fixture(scope="package")
def validation(data_dir):
    """Waymo's 70 validation scenes."""
    return open_pool(EnvConfig(map_dir=data_dir / "scenarionet_val"))
