"""The route task and planners in the commands, and in what those write."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

from drive.cli import main
from drive.evaluation import evaluate
from drive.planning import planner
from drive.scenes.pack import write_pack
from drive.stats import EpisodeMeans
from drive.storage.rollout import read_rollout
from drive.view import record
from tests.helpers.browser import find, loaded, pixels_of
from tests.helpers.commands import drive
from tests.planning.streets import along_route, ego_on, other, street

MINE = """
import numpy as np
from drive.planning import planner

def plan(now):
    return np.column_stack([now.ego.x + now.ego.speed * 0.1 * np.arange(1, 11), np.zeros(10)])

steady = planner(plan)
short = planner(lambda now: plan(now)[:2])
"""
SCENES = [
    ego_on(street(12), id="free"),
    ego_on(street(9), id="slow"),
    ego_on(street(12), other(60), id="blocked"),
]
TOO_FAST = 1 - 4 / 16 / 2.23


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text(MINE)
    write_pack("scenes.pack", SCENES)


def test_eval_compares_by_the_driving_score(capsys, tmp_path):
    flags = "--map-dir", "scenes.pack", "--policy", "mine.py:steady", "--baseline", "pdm"
    for _ in range(2):  # A report replaces an earlier one.
        status, summary, _ = drive(capsys, "eval", *flags, "--report", "report")
        assert (status, summary["rules"]["task"]) == (0, "route")
    for key in ("driving_score", "route_progress", "ttc_compliance", "speed_compliance", "comfort"):
        low, high = summary["intervals"][key]
        assert 0 <= low <= summary[key] <= high <= 1
        assert summary["difference"][key] == pytest.approx(summary[key] - summary["baseline"][key])
    with (tmp_path / "report/scenes.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [row["scene"] for row in rows] == ["blocked", "slow", "free"]
    ours, theirs, difference = (
        np.array([float(row[key]) for row in rows])
        for key in ("driving_score", "baseline_driving_score", "driving_score_difference")
    )
    assert (ours, difference) == (
        pytest.approx([0, TOO_FAST, 1], abs=1e-3),
        pytest.approx(ours - theirs, abs=1e-6),
    )
    assert main(["eval", *flags]) == 0
    assert "worst: 'blocked' 0.00, 'slow' 0.89\nlost most: 'blocked' -" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["eval", "render", "rollout"])
def test_the_task_flag_and_a_bad_plan(capsys, command):
    flags = command, "--map-dir", "scenes.pack", "--env.num_agents", "4"
    assert drive(capsys, *flags, "--policy", "idm", "--task", "route")[1]["driving_score"] > 0
    assert "driving_score" not in drive(capsys, *flags, "--policy", "pdm", "--task", "goal")[1]
    status, _, error = drive(capsys, *flags, "--task", "race")
    assert (status, "task must be" in error) == (2, True)
    status, _, error = drive(capsys, *flags, "--policy", "mine.py:short")
    assert (status, error.count("policy mine.py:short"), "too short" in error) == (2, 1, True)
    assert "Traceback" not in error


@pytest.mark.parametrize("policy", [planner(along_route, "exact"), "mine.py:steady"])
def test_workers_give_the_same(policy):
    assert evaluate(policy, map_dir="scenes.pack", workers=2) == evaluate(
        policy, map_dir="scenes.pack"
    )


@pytest.mark.parametrize(("policy", "poses"), [("mine.py:steady", 10), ("pdm", 40)])
def test_a_saved_rollout_keeps_routes_and_plans(capsys, policy, poses):
    flags = "--map-dir", "scenes.pack", "--env.num_agents", "2", "--steps", "5", "--out", "run.npz"
    _, result, _ = drive(capsys, "rollout", "--policy", policy, *flags)
    assert (result["n"], result["driving_score"]) == (0, None)
    saved = read_rollout("run.npz")
    assert saved["routes"][:, :, 0, 0] == pytest.approx(saved["x"], abs=0.05)
    assert saved["plans"][:-1, :, 0, 0] == pytest.approx(saved["x"][1:], abs=0.05)
    assert np.isfinite(saved["plans"][..., 0]).sum(axis=2).tolist() == [[poses] * 2] * 5


def test_a_report_of_no_episodes_has_the_keys_of_its_task():
    assert ["driving_score" in EpisodeMeans().report(task) for task in ("goal", "route")] == [
        False,
        True,
    ]


def test_a_picture_shows_the_plan(tmp_path):
    for policy, has_plan in (("pdm", True), ("idm", False)):
        record(policy, SCENES[0], task="route", follow=0).save("step.png", step=5, span=40)
        assert (len(pixels_of((tmp_path / "step.png").read_bytes(), "plan")) > 500) == has_plan
    picture = np.asarray(Image.open("step.png"), int)
    middle = picture[len(picture) // 2, :, 1]
    assert middle[-20] > middle[20] + 25  # The route lies ahead, and tints the road green.


@pytest.mark.slow
def test_the_report_and_its_replay_say_what_was_lost(page, tmp_path):
    evaluate("mine.py:steady", map_dir="scenes.pack").write_report("report")
    page.goto((tmp_path / "report/index.html").as_uri())
    assert page.locator("#headlines dt").first.text_content() == "Driving score"
    assert page.locator("#kinds button > :first-child").all_text_contents() == [
        "Collided at fault",
        "Drove too fast",
    ]
    page.get_by_role("link", name="Lost points").click()
    told = "scored 0.89: drove too fast (speed_compliance 0.55)"
    assert loaded(page).inner_text("#headline") == f"Car 0 {told}"
    assert (page.text_content("#status"), len(find(page, "plan"))) == (told, 0)
    page.keyboard.press("Home")
    assert len(find(page, "plan")) > 50
    assert {"route", "plan"} < set(page.locator("#legend li").all_text_contents())


@pytest.mark.slow
def test_training_keeps_the_policy_with_the_best_driving_score(capsys, tmp_path, pufferlib):
    flags = [
        *("--task", "route", "--map-dir", "scenes.pack", "--train.eval_map_dir", "scenes.pack"),
        *("--steps", "3000", "--env.num_agents", "8", "--env.resample_groups", "1", "--out", "run"),
        *("--train.horizon", "16", "--train.minibatch_size", "64", "--train.ranks", "1"),
    ]
    status, result, error = drive(capsys, "train", *flags)
    assert status == 0, error
    rows = list(map(json.loads, (tmp_path / "run/metrics.jsonl").read_text().splitlines()))
    assert all("driving_score" in row for row in rows)
    best = max(row["eval_driving_score"] for row in rows if "eval_route_progress" in row)
    again = evaluate("run/best.npz", map_dir="scenes.pack", task="route").summary()
    assert result["best_eval_score"] == best == again["driving_score"]
