import numpy as np
import pytest

from drive.cli import main
from drive.view import record
from tests.helpers import view_scenes as scenes
from tests.helpers.browser import find, loaded, readouts, step
from tests.helpers.view_scenes import HOSTILE

pytestmark = pytest.mark.slow


def test_it_plays_pauses_and_scrubs(show):
    page = show(scenes.crash(HOSTILE))
    assert page.title() == page.text_content("h1") == HOSTILE
    assert page.locator("img").count() == 0
    page.wait_for_function("document.getElementById('scrub').value > 2")
    page.get_by_role("button", name="Pause").click()
    paused = step(page)
    page.wait_for_timeout(250)
    assert step(page) == paused

    box = page.locator("#scrub").bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    assert step(page) in (45, 46)
    page.locator("#scrub").fill("45")
    for key, expected in [("ArrowRight", 46), ("Shift+ArrowLeft", 36), ("End", 91), ("Home", 0)]:
        page.keyboard.press(key)
        assert step(page) == expected
    page.keyboard.press("]")
    assert page.input_value("#speed") == "2"
    page.locator("#play").focus()  # the key must press the button only once
    page.keyboard.press("Space")
    page.wait_for_function("document.getElementById('scrub').value > 2")


def test_each_car_shows_what_its_own_policy_saw_and_did(show):
    page = show(scenes.crash(), "#step=3&car=0", others="pretrained", dynamics_model="jerk")
    assert page.text_content("#about") == "policy coast among pretrained, seed 0"
    assert page.text_content("#note").startswith("Partners: 3")
    assert "acceleration" not in readouts(page)
    page.select_option("#car", "1")
    assert page.text_content("#note").startswith("Rays on edges")
    assert readouts(page)["acceleration"].endswith("m/s²")


def test_a_click_follows_a_car_and_plots_it(show):
    page = show(scenes.clean(), "#step=10")
    page.mouse.click(*find(page, "agent").min(axis=0) + 6)
    assert page.input_value("#car") == "0"
    assert readouts(page) == {
        "speed": "10 m/s",
        "acceleration": "0 m/s²",
        "steering": "0 rad",
        "reward: goal": "0 (sum 1)",
    }
    page.keyboard.press("End")
    assert readouts(page)["reward: goal"] == "1 (sum 1)"
    box = page.locator("#map").bounding_box()
    middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    assert np.median(find(page, "followed"), axis=0) == pytest.approx(middle, abs=25)
    page.keyboard.press("Escape")
    assert readouts(page) == {}


def test_pan_and_zoom(show):
    page = show(scenes.clean(), "#step=0")
    start = find(page, "agent")
    page.mouse.move(300, 150)
    page.mouse.down()
    page.mouse.move(340, 180, steps=2)
    page.mouse.up()
    page.keyboard.press("s")
    assert find(page, "agent").mean(axis=0) - start.mean(axis=0) == pytest.approx((40, -30), abs=2)
    page.keyboard.press("0")
    page.keyboard.press("-")
    assert len(find(page, "agent")) == pytest.approx(len(start) / 2, rel=0.2)
    scale = page.locator("#scale").evaluate("node => node.outerHTML")
    page.mouse.wheel(0, -300)
    page.wait_for_function("was => document.getElementById('scale').outerHTML != was", arg=scale)
    assert len(find(page, "agent")) > len(start)


def test_keys_belong_to_the_control_that_has_the_focus(show):
    page = show(scenes.crash(), "#step=5&car=0")
    page.locator("#follow").focus()
    page.keyboard.press("Space")
    assert not page.is_checked("#follow")
    page.locator("#car").focus()
    page.keyboard.type("Car 3")  # C and A are shortcuts elsewhere, and so is the space
    assert (page.input_value("#car"), page.is_checked("#follow"), step(page)) == ("3", True, 5)
    assert page.get_attribute("#play", "aria-label") == "Play"
    page.locator("#incident-list button").first.click()
    page.keyboard.press("Space")
    assert page.get_attribute("#play", "aria-label") == "Pause"


def test_a_pointer_gives_the_keys_back_and_a_double_click_selects(show):
    page = show(scenes.crash(), "#step=5")
    x, y = min(find(page, "agent").tolist())  # the back of the leftmost car
    page.mouse.dblclick(x + 8, y)
    assert page.input_value("#car") == "3"
    page.click("#kind")
    page.keyboard.press("Escape")  # which closes the list, and leaves the focus on it
    page.select_option("#kind", "missed")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("n")
    assert (step(page), page.input_value("#kind")) == (91, "missed")
    page.click("#zoom-in")
    page.keyboard.press("Space")
    assert page.get_attribute("#play", "aria-label") == "Pause"


def test_on_a_phone_held_sideways_the_map_has_room_and_a_plot_lets_the_panel_scroll(
    browser, tmp_path
):
    record("coast", scenes.crash()).save(tmp_path / "replay.html")
    size = {"width": 740, "height": 360}
    with browser.new_context(viewport=size, has_touch=True, is_mobile=True, offline=True) as phone:
        page = phone.new_page()
        page.goto((tmp_path / "replay.html").as_uri() + "#step=5&car=1")
        assert loaded(page).locator("#map").bounding_box()["height"] > 230
        plot = page.locator(".plot").first
        plot.scroll_into_view_if_needed()
        box, touches = plot.bounding_box(), phone.new_cdp_session(page)
        x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        for type, up in (
            ("touchStart", 0),
            ("touchMove", 20),
            ("touchMove", 60),
            ("touchEnd", None),
        ):
            points = [] if up is None else [{"x": x, "y": y - up}]
            touches.send("Input.dispatchTouchEvent", {"type": type, "touchPoints": points})
        page.wait_for_function("document.querySelector('aside').scrollTop > 0")
        assert step(page) == 5


def test_a_changed_address_acts_at_once(show):
    page = show(scenes.crash(), "#step=5&car=0")
    for address, expected in (("#step=12", (12, "0")), ("#step=30&car=3", (30, "3"))):
        page.evaluate("address => { location.hash = address }", address)
        page.wait_for_function(f"byId('scrub').value == {expected[0]}")
        assert (step(page), page.input_value("#car")) == expected


def test_continuous_actions_have_units(page, tmp_path):
    settings = {"action_type": "continuous", "dynamics_model": "jerk"}
    replay = record(lambda seen: [(-0.5, 0.25)] * len(seen), scenes.clean(), **settings)
    replay.save(tmp_path / "replay.html", follow=0, step=1)
    page.goto((tmp_path / "replay.html").as_uri())
    shown = readouts(loaded(page))
    assert (shown["forward jerk"], shown["lateral jerk"]) == ("\N{MINUS SIGN}7.5 m/s³", "1 m/s³")


def test_it_follows_the_systems_dark_mode(show):
    page = show(scenes.clean(), "#step=0")
    light = len(find(page, "ground"))
    page.emulate_media(color_scheme="dark")
    page.wait_for_function("getComputedStyle(byId('stage')).backgroundColor == 'rgb(24, 29, 27)'")
    assert len(find(page, "ground", dark=True)) > 0.9 * light > 20 * len(find(page, "ground"))
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(21, 24, 29)"


@pytest.mark.parametrize("observation", ["vector", "rays"])
def test_the_observation_and_the_log_can_be_shown(show, observation):
    page = show(scenes.logged(drift=0.3), "#step=15&car=0", observation=observation)
    for key, color in (("o", "seen_object"), ("o", "seen_edge"), ("l", "log")):
        shown = len(find(page, color))
        page.keyboard.press(key)
        assert len(find(page, color)) < shown - 5
        page.keyboard.press(key)


def test_a_narrow_window_needs_no_scrolling(page, show):
    page.set_viewport_size({"width": 360, "height": 640})
    show(scenes.crash(HOSTILE), "#car=1")
    size = page.evaluate("[document.body.scrollWidth, document.documentElement.scrollHeight]")
    assert size == [360, 640]
    page.keyboard.press("End")
    assert page.locator("#clock").evaluate("node => node.scrollWidth <= node.clientWidth")
    assert page.locator("#map").bounding_box()["height"] > 250


def test_the_default_command_opens_playing_on_an_agent(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["render"]) == 0
    page.goto((tmp_path / "replay.html").as_uri())
    assert loaded(page).text_content("#about") == "policy pretrained, seed 0"
    assert page.get_by_role("button", name="Pause").is_visible()
    assert "reward: goal" in readouts(page)


def test_two_replays_share_a_notebook(page, tmp_path):
    replays = [record("coast", map_dir=[scenes.crash(id)]) for id in ("one", HOSTILE)]
    cells = "".join(replay._repr_html_() for replay in replays)
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{cells}', "utf-8")
    page.goto((tmp_path / "notebook.html").as_uri())
    names = [loaded(frame).text_content("h1") for frame in page.main_frame.child_frames]
    assert names == ["one", HOSTILE]


def test_a_long_crowded_replay_scrubs(page, tmp_path):
    crowd = {"min_agents_per_world": 100, "max_agents_per_world": 100, "episode_length": 3000}
    replay = record("idm", goal_behavior="new_goal", observation="rays", num_maps=1, **crowd)
    assert len(replay.html) < 10_000_000
    replay.save(tmp_path / "long.html")
    page.goto((tmp_path / "long.html").as_uri())
    assert loaded(page).locator("#car optgroup").first.locator("option").count() == 100
    views = set()
    for frame in (2999, 0, 1500):
        page.locator("#scrub").fill(str(frame))
        assert f"step {frame} of 3000" in page.text_content("#clock")
        views.add(page.locator("#map").screenshot())
    assert len(views) == 3
