import tracemalloc

import pytest

from drive.errors import SceneError
from drive.scenes.load import load_scenes
from tests.helpers.scene_files import street, write_json


@pytest.fixture
def scene(tmp_path_factory):
    """The sample street, as the JSON reader gives it."""
    return load_scenes(write_json(tmp_path_factory.mktemp("street") / "s.json", street()))[0]


@pytest.fixture
def read(tmp_path):
    """Loads a scene from a file with the given content."""

    def load(content, name="scene.json"):
        path = tmp_path / name
        path.write_bytes(content) if isinstance(content, bytes) else write_json(path, content)
        (scene,) = load_scenes(path)
        return scene

    return load


@pytest.fixture
def refusal(read):
    """Checks that a file is refused in one line with its name and the cause, in little memory."""

    def check(content, cause, name="scene.json", megabytes=64):
        tracemalloc.start()
        try:
            with pytest.raises(SceneError, match=cause) as caught:
                read(content, name)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert str(caught.value).count(name) == 1
        assert "\n" not in str(caught.value)
        assert peak < megabytes * 2**20

    return check
