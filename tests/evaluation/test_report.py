import shlex

import pytest

from drive.cli import main
from drive.scenes.pack import write_pack
from drive.view import record
from tests.helpers import view_scenes as scenes
from tests.helpers.browser import loaded, step
from tests.helpers.view_scenes import CRASH_STEP, HOSTILE, run_json

pytestmark = pytest.mark.slow


def names(page):
    return page.locator("tbody td:first-child").all_text_contents()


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
    page.get_by_role("button", name="Score").click()
    assert names(page) == ["clean", HOSTILE, "../stands"]
    page.get_by_role("button", name="Collided").click()
    assert names(page)[0] == HOSTILE
    page.fill("#filter", "CLE")
    assert names(page) == ["clean"]
    assert page.locator("img").count() == 0


def test_replays_open_at_the_incident(report, page):
    page.goto((report / "index.html").as_uri())
    page.get_by_role("link", name=f"Collision, step {CRASH_STEP}").click()
    page.wait_for_url("**/worst-2.html")
    assert step(loaded(page)) == CRASH_STEP
    assert (page.input_value("#car"), page.text_content("#status")) == ("1", "collision")
    page.goto((report / "worst-1.html").as_uri())
    assert (step(loaded(page)), page.input_value("#car")) == (90, "0")


def test_the_command_gives_the_same_replay_from_any_folder(tmp_path, capsys, page, monkeypatch):
    write_pack(tmp_path / "it's a.pack", [scenes.crash("first"), scenes.crash(f"--{HOSTILE}")])
    config = tmp_path / "mine.toml"
    config.write_text(
        '[env]\nmap_dir = "it\'s a.pack"\nobserve_lanes = true\nreward_progress = -1e-5\n'
        "conditioning = {throttle_scale = [0.5, 2]}\n"
    )
    monkeypatch.chdir(tmp_path)
    run_json(capsys, "eval", "--policy", "random", "--seed", 9, "--config", config, "--report", "r")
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
