import pytest

from drive.view import record
from tests.helpers.browser import loaded


@pytest.fixture
def show(page, tmp_path):
    def show(scene, address="", **settings):
        record("coast", map_dir=[scene], **settings).save(tmp_path / "replay.html")
        page.goto("about:blank")  # or an address that differs only after # would load nothing
        page.goto((tmp_path / "replay.html").as_uri() + address)
        return loaded(page)

    return show
