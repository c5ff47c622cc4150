import shlex

import numpy as np
import pytest
from PIL import ImageColor

from drive.cli import main
from drive.evaluation import evaluate
from drive.scenes.pack import write_pack
from drive.view import record
from tests.helpers import view_scenes as scenes
from tests.helpers.browser import loaded, step
from tests.helpers.view_scenes import CRASH_STEP, HOSTILE, run_json

pytestmark = pytest.mark.slow


def names(page):
    return page.locator("#scenes tbody tr:not(.detail) td:first-child").all_text_contents()


@pytest.fixture
def report(tmp_path, capsys):
    stands = scenes.scene("../stands", scenes.STANDS)
    idle = scenes.scene("<b>idle</b>", scenes.PARKED)
    write_pack(tmp_path / "a.pack", [scenes.clean(), scenes.crash(HOSTILE), stands, idle])
    folder = tmp_path / "report"
    folder.mkdir()
    record("coast", map_dir=[scenes.clean()]).save(folder / "worst-7.html")
    for name in ("worst-70.html", "notes.txt"):
        (folder / name).write_text("mine")
    command = ["eval", "--policy", "coast", "--map-dir", tmp_path / "a.pack", "--report", folder]
    run_json(capsys, *command, "--baseline", "coast")
    return folder


def test_the_page_sorts_and_filters_and_names_stay_text(report, page):
    files = [
        "index.html",
        "notes.txt",
        "scenes.csv",
        "worst-1.html",
        "worst-2.html",
        "worst-70.html",
    ]
    assert sorted(path.name for path in report.iterdir()) == files
    page.goto((report / "index.html").as_uri())
    assert names(page) == ["../stands", HOSTILE, "clean"]
    assert page.locator("#skipped li").text_content().startswith("<b>idle</b>: ")
    assert "+0.000 against coast" in page.text_content("#headlines")
    page.locator("th[title=score] button").click()
    assert names(page) == ["clean", HOSTILE, "../stands"]
    page.get_by_role("button", name="Collided", exact=True).click()
    assert names(page)[0] == HOSTILE
    page.fill("#filter", "CLE ")
    assert names(page) == ["clean"]
    assert page.locator("img").count() == 0


def test_replays_open_at_the_incident(report, page):
    page.goto((report / "index.html").as_uri())
    page.get_by_role("link", name=f"Collision, step {CRASH_STEP}").click()
    page.wait_for_url("**/worst-2.html")
    assert step(loaded(page)) == CRASH_STEP
    assert (page.input_value("#car"), page.text_content("#status")) == ("1", "collision")
    assert page.text_content("#headline") == "Car 1 hit car 2, at fault, at 10 m/s"
    assert page.text_content("#under-baseline").startswith("Under coast it reached its goal")
    page.goto((report / "worst-1.html").as_uri())
    assert (step(loaded(page)), page.input_value("#car")) == (91, "0")


def test_the_command_gives_the_same_replay_from_any_folder(tmp_path, capsys, page, monkeypatch):
    write_pack(tmp_path / "it's a.pack", [scenes.crash("first"), scenes.crash(f"--{HOSTILE}")])
    config = tmp_path / "mine.toml"
    config.write_text(
        '[env]\nmap_dir = "it\'s a.pack"\nobserve_lanes = true\nreward_progress = -1e-5\n'
        "conditioning = {throttle_scale = [0.5, 2]}\n"
    )
    monkeypatch.chdir(tmp_path)
    run_json(
        capsys,
        "eval",
        "--policy",
        "random",
        "--seed",
        9,
        "--config",
        config,
        "--report",
        "r",
        "--baseline",
        "idm",
    )
    config.unlink()
    monkeypatch.chdir(tmp_path / "r")

    page.goto((tmp_path / "r" / "index.html").as_uri())
    for button in page.get_by_role("button", name="Command").all():
        button.click()
    commands = page.locator("code").all_text_contents()
    assert len(commands) == 2
    for rank, command in enumerate(commands, 1):
        assert main(shlex.split(command)[1:]) == 0
        again = (tmp_path / "r" / "replay.html").read_bytes()
        assert again == (tmp_path / "r" / f"worst-{rank}.html").read_bytes()


def test_failures_are_summed_by_kind_and_narrow_the_table(tmp_path, page):
    rear = scenes.scene("rear", scenes.CRASHES, (10, 2, 2, 90, 2))
    astray = scenes.scene("astray", (0, 5.5, 10, 50, 2))
    source = [scenes.clean(), scenes.pile_up(), rear, astray]
    evaluate("coast", map_dir=source).write_report(tmp_path, replays=0)
    page.goto((tmp_path / "index.html").as_uri())
    assert [text.split("\n") for text in page.locator("#kinds button").all_inner_texts()] == [
        ["Collided at fault", "3 episodes", "42.9%, in 2 scenes"],
        ["Were hit", "1 episode", "14.3%, in 1 scene"],
        ["Left the road", "1 episode", "14.3%, in 1 scene"],
        ["Missed the goal", "1 episode", "14.3%, in 1 scene"],
    ]
    page.get_by_role("button", name="Missed the goal").click()
    assert names(page) == ["pile-up"]
    assert page.text_content("#scenes td:nth-child(3)") == "2 at fault, 1 missed goal"
    page.fill("#filter", "rear")
    assert page.text_content("#found") == "No scene matches “rear” and “Missed the goal”."
    page.get_by_role("button", name="Missed the goal").click()
    assert page.text_content("#found") == "1 of 4 scenes matches “rear”."


def test_a_row_without_a_replay_says_why_and_its_command_opens_at_the_failure(
    tmp_path, capsys, page, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_pack("a.pack", [scenes.crash()])
    run_json(capsys, "eval", "--policy=coast", "--map-dir=a.pack", "--report=r", "--replays=0")
    page.goto((tmp_path / "r" / "index.html").as_uri())
    assert page.text_content("#about").startswith("3 episodes in 1 scene,")
    assert page.text_content("#no-replay").startswith("No replay for 1 failing scene: none were")
    page.get_by_role("button", name="Command").click()
    assert main(shlex.split(page.text_content("code"))[1:]) == 0
    page.goto((tmp_path / "replay.html").as_uri())
    assert (step(loaded(page)), page.input_value("#car")) == (CRASH_STEP, "1")


def test_back_from_a_replay_keeps_the_sort_and_the_search(report, page):
    page.goto((report / "index.html").as_uri())
    page.get_by_role("button", name="Collided", exact=True).click()
    page.fill("#filter", "s")
    assert names(page) == [HOSTILE, "../stands"]
    page.get_by_role("link", name="Missed goal").click()
    loaded(page)
    page.go_back()
    assert (names(page), page.input_value("#filter")) == ([HOSTILE, "../stands"], "s")
    page.goto((report / "index.html").as_uri() + "#sort=x&order=x&failure=constructor&rows=x")
    page.wait_for_function("byId('filter').value == ''")
    assert names(page) == ["../stands", HOSTILE, "clean"]


def test_a_laptop_shows_the_whole_table_under_its_headings_and_sorts_by_regression(tmp_path, page):
    source = [scenes.logged(f"{k:016x}", steps=21, drift=0.1) for k in range(30)]
    source += [scenes.scene("stands", scenes.STANDS), scenes.red_light(), scenes.pile_up()]
    evaluate("coast", baseline="blind", realism=True, map_dir=source).write_report(tmp_path, 0)
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto((tmp_path / "index.html").as_uri())
    table = page.locator("#scenes").bounding_box()
    assert table["y"] < 600 and table["x"] + table["width"] <= 1280
    assert names(page)[:3] == ["pile-up", "stands", "red"]
    page.get_by_role("button", name="Difference").click()
    assert names(page)[:2] == ["stands", "pile-up"]
    page.locator("#scenes tbody tr").last.scroll_into_view_if_needed()
    assert page.locator("#scenes thead").bounding_box()["y"] == pytest.approx(0, abs=1)
    assert page.get_by_role("button", name="Stop sign").is_hidden()
    page.check("#all-columns")
    assert page.get_by_role("button", name="Stop sign").is_visible()
    assert "The baseline is blind" in page.text_content("#realism")
    displacement = page.locator("#realism tr").nth(1).locator("td").all_text_contents()
    ours, theirs, difference = (displacement[column] for column in (1, 5, 6))
    assert {it[0] for it in page.locator("#realism td:nth-child(7)").all_text_contents()} == {*"+-"}
    assert float(difference) == pytest.approx(float(ours) - float(theirs), abs=0.002)


def test_a_laptop_shows_the_whole_table_of_the_route_task_and_says_who_has_a_replay(tmp_path, page):
    source = [scenes.logged(f"{k:016x}", steps=41, drift=0.3 * k) for k in range(3)]
    result = evaluate("random", baseline="idm", task="route", map_dir=source)
    result.write_report(tmp_path, replays=1)
    page.set_viewport_size({"width": 1280, "height": 720})
    page.goto((tmp_path / "index.html").as_uri())
    table = page.locator("#scenes").bounding_box()
    assert table["y"] < 600 and table["x"] + table["width"] <= 1280
    assert "the worst, and those that lost most against" in page.text_content("#no-replay")


def test_on_a_narrow_screen_names_and_commands_stay_in_sight(report, page):
    page.set_viewport_size({"width": 400, "height": 800})
    page.goto((report / "index.html").as_uri())
    page.get_by_role("button", name="Collided", exact=True).click()
    page.get_by_role("button", name="Command").first.click()
    for scrolled in (200, 5000):
        page.evaluate("left => { byId('scroller').scrollLeft = left }", scrolled)
        for part in ("code", "#scenes td"):
            box = page.locator(part).first.bounding_box()
            assert 0 <= box["x"] < box["x"] + box["width"] <= 400
    assert page.evaluate("document.documentElement.scrollWidth") == 400


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_zeros_can_be_read_in_light_and_dark(report, page, scheme):
    def luminance(selector, key):
        color = page.locator(selector).first.evaluate(f"node => getComputedStyle(node).{key}")
        shares = np.array(ImageColor.getrgb(color)) / 255
        return ((shares + 0.055) / 1.055) ** 2.4 @ (0.2126, 0.7152, 0.0722) + 0.05

    page.emulate_media(color_scheme=scheme)
    page.goto((report / "index.html").as_uri())
    zero, paper = luminance("td:text-is('0.0%')", "color"), luminance("body", "backgroundColor")
    assert (paper / zero if scheme == "light" else zero / paper) > 4.5  # WCAG's least for text
