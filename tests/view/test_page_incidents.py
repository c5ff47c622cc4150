import numpy as np
import pytest

from drive.view import record
from tests.helpers import view_scenes as scenes
from tests.helpers.browser import find, loaded, readouts, step
from tests.helpers.view_scenes import CRASH_STEP

pytestmark = pytest.mark.slow

HIT = "Car 1 hit car 2, at fault, at 10 m/s"


def shown(page):
    return step(page), page.input_value("#car"), page.inner_text("#headline")


def listed(page):
    return page.locator("#incident-list button").all_text_contents()


@pytest.mark.parametrize("behavior", ["ignore", "remove"])
def test_a_mark_leads_to_both_parties_and_says_what_happened(show, behavior):
    page = show(scenes.crash(), "#step=0", collision_behavior=behavior)
    assert len(find(page, "collision")) == 0
    car = len(find(page, "agent")) / 3
    page.get_by_title(f"Step {CRASH_STEP}: {HIT}").click()
    assert shown(page) == (CRASH_STEP, "1", HIT)
    marked = find(page, "collision")
    assert len(marked) > 2 * car
    # The followed car is in the middle, and only the other's halo reaches far to the right.
    box = page.locator("#map").bounding_box()
    assert marked[:, 0].max() - box["width"] / 2 > 7 * box["height"] / 28
    assert readouts(page)["reward: vehicle collision"].startswith("\N{MINUS SIGN}0.5 ")
    page.keyboard.press("ArrowLeft")
    assert readouts(page)["reward: vehicle collision"].startswith("0 ")
    assert len(find(page, "collision")) == 0
    assert page.is_hidden("#headline")


def test_a_missed_goal_is_marked_and_failures_are_flagged(show):
    page = show(scenes.crash(), "#step=90&car=3")
    assert (page.text_content("#status"), len(find(page, "missed"))) == ("driving", 0)
    page.keyboard.press("n")
    assert page.text_content("#status") == "ran out of time 20 m from its goal"
    assert len(find(page, "missed")) > 500
    assert page.text_content("#note").endswith("(step 90)")  # what it saw last
    assert page.locator("#car optgroup option").all_text_contents() == [
        "Car 0",
        "Car 1 \u2715 collision",
        "Car 3 \u2715 missed goal",
        "Car 2",
    ]


def test_a_path_and_a_goal_stay_after_the_car_has_gone(show):
    page = show(scenes.crash(), "#step=80&car=0")
    assert page.text_content("#status") == "reached its goal (step 29)"
    page.keyboard.press("0")
    per_metre = page.evaluate(
        "(node => parseFloat(node.style.width) / parseFloat(node.textContent))(byId('scale'))"
    )
    assert np.ptp(find(page, "followed")[:, 0]) / per_metre == pytest.approx(32.5, abs=1)


def test_the_list_is_filtered_and_next_visits_every_incident_of_a_step(show):
    page = show(scenes.pile_up(), f"#step={CRASH_STEP}")
    everything = listed(page)
    visited = []
    for _ in everything:
        page.get_by_role("button", name="Next incident").click()
        visited.append(f"{step(page)}{page.inner_text('#headline')}")
    assert sorted(visited) == sorted(everything)
    assert visited[:2] == [f"21Car {id} hit car {id + 2}, at fault, at 10 m/s" for id in (0, 1)]

    page.select_option("#kind", "missed")
    assert listed(page) == ["91Car 4 ran out of time 20 m from its goal, at 0 m/s"]
    assert page.locator("#marks button").count() == 1
    page.locator("#incident-list button").click()
    assert shown(page)[:2] == (91, "4")


def test_a_page_that_opens_on_an_incident_goes_on_to_the_next_of_that_step(show):
    page = show(scenes.pile_up(), f"#step={CRASH_STEP}&car=0")
    page.keyboard.press("n")
    assert shown(page)[:2] == (CRASH_STEP, "1")


def test_in_a_busy_run_no_mark_hides_another_and_each_opens_its_own(page, tmp_path):
    settings = {"goal_behavior": "new_goal", "episode_length": 1000, "town_size": 1, "num_maps": 1}
    record("random", max_agents_per_world=12, **settings).save(tmp_path / "busy.html")
    page.goto((tmp_path / "busy.html").as_uri() + "#step=0")
    marks = loaded(page).locator("#marks button")
    assert 10 < marks.count() < len(listed(page))
    assert marks.evaluate_all("""marks => marks.every((mark) => {
        const { x, y, width, height } = mark.getBoundingClientRect();
        return [-3, 3].every((dx) => document.elementFromPoint(x + width / 2 + dx, y + height / 2) === mark);
    })""")  # noqa: E501
    shared = page.get_by_title("Each click opens the next of these").first
    for line in shared.get_attribute("title").splitlines()[:2]:
        shared.click()
        assert line == f"Step {step(page)}: {page.inner_text('#headline')}"


def test_the_baseline_is_a_ghost(show):
    page = show(scenes.crash(), f"#step={CRASH_STEP}&car=1", baseline=scenes.brake)
    assert page.text_content("#about") == "policy coast, baseline brake, seed 0"
    assert page.text_content("#under-baseline").startswith("Under brake it ran out of time")
    behind = find(page, "ghost")[:, 0] < page.locator("#map").bounding_box()["width"] / 2
    assert len(behind) > 200 and behind.all()
    page.keyboard.press("b")
    assert len(find(page, "ghost")) == 0


def test_the_baselines_incidents_are_listed_and_flagged_even_after_the_run_has_ended(
    page, tmp_path
):
    def hurry(observations):
        return [84] * len(observations)  # full throttle, straight on

    scene = scenes.scene("late", (0, -2, 2, 60.5, -2), (-15, -2, 0, -15, -2))
    record(hurry, scene, baseline=scenes.brake).save(tmp_path / "replay.html")
    page.goto((tmp_path / "replay.html").as_uri() + "#step=0")
    wrong_way, crash, missed = listed(loaded(page))
    assert "Under brake: Car 0 drove the wrong way" in wrong_way
    assert "Under brake: Car 0 hit car 1, at fault, reversing" in crash and missed.startswith("91")
    flagged = page.locator("#car optgroup option").first.text_content()
    assert flagged == "Car 0 (baseline \u2715 collision, wrong way, missed goal)"
    for incident in (wrong_way, crash):
        page.keyboard.press("n")
        assert f"{step(page)}{page.inner_text('#headline')}" == incident
    assert page.text_content("#under-baseline").endswith(
        "after driving the wrong way and a collision (step 91)."
    )
    with_ghosts = page.locator("#map").screenshot()
    page.keyboard.press("b")
    assert listed(page) == [] and page.locator("#map").screenshot() != with_ghosts
    page.keyboard.press("b")
    page.locator("#incident-list button").last.click()
    assert shown(page)[:2] == (91, "0")


def test_the_wrong_way_is_an_incident_and_a_bridge_is_told(show):
    scene = scenes.wrong_way()
    scene.roads += scenes.street(6.0, turned=True)
    page = show(scene, "#step=0&car=0")
    assert page.text_content("#status") == "driving, under a bridge"
    page.select_option("#kind", "wrong_way")
    page.locator("#marks button").click()
    assert page.inner_text("#headline") == "Car 0 drove the wrong way, at 10 m/s, under a bridge"
    page.locator("#scrub").fill(str(step(page) + 9))  # out from under it, and still marked
    assert len(find(page, "wrong_way")) > 1000


def test_the_legend_names_what_the_scene_has(show):
    def legend(scene):
        return set(show(scene).locator("#legend li").all_text_contents())

    plain = legend(scenes.clean())
    extras = {"traffic light", "red light", "where an incident began"}
    assert legend(scenes.red_light()) - plain == extras
    roads = scenes.street() + scenes.street(6.0, turned=True)
    assert legend(scenes.scene("bridge", scenes.ARRIVES, roads=roads)) - plain == {"under a bridge"}
