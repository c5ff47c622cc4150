"""A replay in a real Jupyter notebook, with its own server and kernel."""

import json
import os
import subprocess
import sys
import time

import pytest

from tests.helpers import view_scenes as scenes
from tests.helpers.browser import loaded, pixels_of, step

pytestmark = [pytest.mark.slow, pytest.mark.notebook]

CELL = """from drive.view import record
record("coast", map_dir="crash.pack", follow="failure")"""


@pytest.fixture
def jupyter(tmp_path):
    """The address of a notebook in `tmp_path` that has this one cell."""
    nbformat = pytest.importorskip("nbformat", reason="run `make test-notebook`")

    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)], metadata=kernel)
    nbformat.write(notebook, tmp_path / "a.ipynb")
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    env = os.environ | {name: str(tmp_path / name) for name in folders}
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"]
    flags += ["--LabApp.extension_manager=readonly"]  # the usual one asks PyPI
    command = [sys.executable, "-m", "notebook", *flags]
    with subprocess.Popen(command, cwd=tmp_path, env=env) as server:
        try:
            about = tmp_path / "JUPYTER_RUNTIME_DIR" / f"jpserver-{server.pid}.json"
            deadline = time.monotonic() + 120
            while not (about.exists() and about.read_text().endswith("}")):
                assert server.poll() is None and time.monotonic() < deadline
                time.sleep(0.1)
            yield "{url}notebooks/a.ipynb?token={token}".format(**json.loads(about.read_text()))
        finally:
            server.terminate()


def test_a_cell_shows_the_replay_and_its_keys_stay_inside(browser, jupyter, tmp_path):
    scenes.crash().save(tmp_path / "crash.pack")
    with browser.new_context(viewport={"width": 1200, "height": 1000}) as context:
        context.set_default_timeout(60_000)
        context.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda r: r.abort())
        page = context.new_page()
        with page.expect_websocket(lambda socket: "/channels" in socket.url):
            page.goto(jupyter)
        # The indicator is also idle before there is a kernel, when running a cell does nothing.
        page.locator(".jp-Toolbar-kernelName", has_text="Python 3").wait_for()
        page.locator(".jp-Notebook-ExecutionIndicator[data-status=idle]").wait_for()
        page.locator(".jp-Cell .cm-content").click()
        page.keyboard.press("Control+Enter")
        output = page.wait_for_selector(".jp-OutputArea-output")
        assert output.query_selector("iframe"), output.inner_text()
        replay = loaded(output.query_selector("iframe").content_frame())
        assert replay.text_content("#headline") == "Car 1 hit car 2, at fault, at 10 m/s"
        assert len(pixels_of(replay.locator("#map").screenshot(), "collision")) > 1000

        replay.locator("#scene").click()
        for key in "ddan":  # Jupyter's own would delete the cell, and add one
            page.keyboard.press(key)
        assert (step(replay), page.locator(".jp-Cell").count()) == (91, 1)
