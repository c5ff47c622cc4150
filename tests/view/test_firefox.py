"""Both pages in Firefox, through Mozilla's driver, as Playwright cannot open a page in an ESR."""

import importlib.util
import shutil
import socket

import pytest

from drive.evaluation import evaluate
from tests.helpers import view_scenes as scenes
from tests.helpers.browser import needs, pixels_of
from tests.helpers.view_scenes import CRASH_STEP, HOSTILE

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:'telnetlib' is deprecated")]

PREFERENCES = {
    "layout.css.prefers-color-scheme.content-override": 0,  # dark
    "network.dns.disabled": True,  # the pages are files, and Firefox has nothing else to ask for
}


class Firefox:
    def __init__(self, marionette):
        self.marionette = marionette

    def node(self, selector):
        return self.marionette.find_element("css selector", selector)

    def run(self, expression):
        return self.marionette.execute_script(f"return {expression}")

    def wait_for(self, expression):
        from marionette_driver import Wait

        Wait(self.marionette, timeout=30).until(lambda _: self.run(expression))

    def replay_is_shown(self):
        self.wait_for("document.getElementById('message')?.hidden")

    def count(self, color):
        png = self.marionette.screenshot(self.node("#map"), format="binary")
        return len(pixels_of(png, color, dark=True))

    def names(self):
        cells = "document.querySelectorAll('#scenes tbody tr:not(.detail) td:first-child')"
        return self.run(f"[...{cells}].map((cell) => cell.textContent)")


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    needs(path and importlib.util.find_spec("marionette_driver"), "marionette_driver, and Firefox")
    from marionette_driver.marionette import Marionette

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    folder = tmp_path_factory.mktemp("firefox")
    options = {"gecko_log": str(folder / "log"), "workspace": str(folder), "prefs": PREFERENCES}
    marionette = Marionette("127.0.0.1", port, bin=path, headless=True, **options)
    try:
        marionette.start_session()
        marionette.set_window_rect(width=1100, height=800)
        yield Firefox(marionette)
    finally:
        marionette.cleanup()


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    source = [scenes.clean(), scenes.crash(HOSTILE), scenes.scene("stands", scenes.STANDS)]
    evaluate("coast", map_dir=source, baseline=scenes.brake).write_report(folder)
    return folder


def test_the_replay_explains_plays_and_takes_keys(firefox, report):
    firefox.marionette.navigate((report / "worst-2.html").as_uri())
    firefox.replay_is_shown()
    assert firefox.node("#headline").text == "Car 1 hit car 2, at fault, at 10 m/s"
    assert firefox.node("#scrub").get_property("value") == str(CRASH_STEP)
    for color, least in (("collision", 1000), ("ghost", 200), ("ground", 50_000)):
        assert firefox.count(color) > least

    firefox.node("body").send_keys("bn")  # Without the baseline, the next is its own.
    assert firefox.node("#status").text == "ran out of time 20 m from its goal"
    assert firefox.count("missed") > 500
    firefox.node("#marks button").click()
    assert firefox.node("#car").get_property("value") == "1"
    firefox.node("#follow").send_keys(" ")
    assert not firefox.node("#follow").is_selected()

    firefox.run("location.hash = '#step=5&car=0'")
    firefox.wait_for("document.getElementById('scrub').value == 5")
    firefox.node("#play").send_keys(" ")
    firefox.wait_for("document.getElementById('scrub').value > 7")


def test_the_report_keeps_its_sort_and_its_search(firefox, report):
    firefox.marionette.navigate((report / "index.html").as_uri())
    assert firefox.node("body").value_of_css_property("background-color") == "rgb(21, 24, 29)"
    assert firefox.names() == ["stands", HOSTILE, "clean"]
    firefox.node("th[title=collision_rate] button").click()
    firefox.node("#filter").send_keys("s")
    assert firefox.node("th[title=collision_rate]").get_attribute("aria-sort") == "descending"
    firefox.node("#scenes a").click()
    firefox.replay_is_shown()
    firefox.marionette.go_back()
    assert firefox.names() == [HOSTILE, "stands"]
    assert firefox.node("#filter").get_property("value") == "s"
