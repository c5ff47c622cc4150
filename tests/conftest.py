import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# Modules whose fixtures serve more than one folder.
pytest_plugins = [
    f"tests.helpers.{name}" for name in ("browser", "ray_cluster", "sumo", "training")
]

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The builds of the core keep one worker busy for minutes. Begun late, they would end alone."""
    items.sort(key=lambda item: item.path.parent.name != "native")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real, licensed sample scenes."""
    folder = os.environ.get("DRIVE_TEST_DATA")
    if not folder:
        pytest.skip("DRIVE_TEST_DATA is not set")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def pufferlib():
    """The real PufferLib, with `pufferlib.vector` loaded. CI must have it."""
    from drive.errors import MissingExtraError
    from drive.puffer import import_pufferlib

    try:
        import_pufferlib("pufferlib.vector")
    except MissingExtraError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    return import_pufferlib()
