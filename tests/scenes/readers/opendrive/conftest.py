import pytest

from drive.scenes.check import check_scene
from drive.scenes.readers.opendrive import read_opendrive
from tests.helpers.opendrive import document


@pytest.fixture
def read(tmp_path):
    """Write roads and junctions to a file and read it."""

    def read_parts(*parts):
        path = tmp_path / "map.xodr"
        path.write_text(document(*parts))
        scene = read_opendrive(path)
        check_scene(scene)
        return scene

    return read_parts
