"""Realism, on logs whose figures can be worked out on paper."""

import pickle

import numpy as np
import pytest

from drive.cli import main
from drive.evaluation import evaluate
from drive.evaluation.intervals import jackknife_interval
from drive.evaluation.realism import FIGURES
from drive.scenes.pack import write_pack
from drive.scenes.scene import ObjectType, Scene, Tracks
from tests.helpers import view_scenes as scenes
from tests.helpers.view_scenes import refusal, run_json

T = np.arange(91) / 10
DISTANCES = [key for key in FIGURES if key.endswith("_distance")]


def logged(x, y=0.0, *scripted, id="logged"):
    """A driver with this log and a goal that it never reaches, among scripted objects."""
    driver = Tracks.from_paths(x, y, length=4, width=2)
    driver.scripted[:], driver.expert, driver.goal[:] = False, np.array([False]), (-500, 0, 0)
    return Scene(id, [], Tracks.concatenate([driver, *scripted]))


def speeding_up(rate=1.0, id="logged"):
    return logged(10 * T + rate * T**2 / 2, id=id)


def realism(policy, *sources, **settings):
    return evaluate(policy, map_dir=list(sources), realism=True, **settings).realism


def mean(result, quantity, whose):
    return result["distributions"][quantity][f"{whose}_mean"]


def test_coasting_beside_a_log_that_speeds_up():
    result = realism("coast", speeding_up())
    assert result["speed_ratio"] == pytest.approx(10 / 14.5, abs=0.005)
    assert result["speed_distance"] == pytest.approx(4.5, abs=0.06)
    assert result["acceleration_distance"] == pytest.approx(1, abs=0.02)
    assert result["displacement"] == pytest.approx(np.mean(T[1:] ** 2 / 2), rel=0.02)
    assert result["turn_rate_distance"] == result["gap_distance"] == 0
    assert all(result[key] == result["coast"][key] for key in FIGURES)
    assert result["replay"]["speed_ratio"] == pytest.approx(1, abs=0.005)
    assert all(result["replay"][key] < 0.05 for key in ("displacement", *DISTANCES))


def test_equal_means_do_not_hide_a_different_spread():
    result = realism("coast", speeding_up(0.8, "up"), speeding_up(-0.8, "down"))
    assert result["speed_ratio"] == pytest.approx(1, abs=0.005)
    assert result["speed_distance"] == pytest.approx(3.6, abs=0.06)
    assert result["acceleration_distance"] == pytest.approx(0.8, abs=0.02)


def test_the_turn_rate_is_right_where_the_heading_wraps():
    result = realism("coast", logged(20 * np.sin(0.5 * T), -20 * np.cos(0.5 * T)))
    assert result["turn_rate_distance"] == pytest.approx(0.5, abs=0.01)
    assert result["replay"]["turn_rate_distance"] < 0.02


def test_the_gap_is_to_the_nearest_box_straight_ahead_on_the_same_level():
    def car(x, y=0.0, z=0.0):
        return Tracks.from_paths(x + 8 * T, y, z=z, length=6, width=2)

    others = car(25), car(40), car(15, y=2.5), car(15, z=6), car(-30)
    result = realism("coast", logged(10 * T, 0, *others))
    for whose in ("policy", "logs"):
        assert mean(result, "gap", whose) == pytest.approx(np.mean(20 - 2 * T), abs=0.03)
        assert mean(result, "time_to_collision", whose) == pytest.approx(np.mean(10 - T), abs=0.01)


@pytest.mark.parametrize("kind", ObjectType)
def test_an_object_without_a_size_is_as_large_in_the_log_as_in_the_run(kind):
    result = realism("coast", logged(10 * T, 0, Tracks.from_paths(20 + 10 * T, 0, type=kind)))
    assert mean(result, "gap", "logs") < 18
    assert result["gap_distance"] < 0.01
    assert mean(result, "time_to_collision", "logs") == 10


def test_the_log_ends_at_the_goal_as_the_episode_does():
    arrives_and_waits = logged(np.minimum(10 * T, 40))
    arrives_and_waits.tracks.goal[0] = 40, 0, 0
    assert realism("coast", arrives_and_waits)["speed_ratio"] == pytest.approx(1, abs=0.005)


@pytest.mark.parametrize(
    ("settings", "first", "last"),
    [({"init_steps": 40}, 4, 9), ({"dt": 0.25}, 0, 9), ({"episode_length": 21}, 0, 2)],
)
def test_the_log_is_read_over_the_time_of_the_run(settings, first, last):
    result = realism("coast", speeding_up(), **settings)
    assert mean(result, "speed", "policy") == pytest.approx(10 + first, abs=0.06)
    assert mean(result, "speed", "logs") == pytest.approx(10 + (first + last) / 2, abs=0.06)
    assert mean(result, "acceleration", "logs") == pytest.approx(1, abs=0.02)


def test_among_others_only_the_ego_is_compared():
    steady = logged(10 * T, 5).tracks
    scene = logged(10 * T + T**2 / 2, 0, steady)
    assert realism("coast", scene)["drivers"] == 2
    scene.ego_index = 1
    result = realism("coast", scene, others="random")
    assert (result["drivers"], result["speed_distance"]) == (1, 0)


def test_the_jackknife_of_a_mean_is_students_interval():
    values = np.array([1.0, 2, 4, 9])
    half = 3.182 * values.std(ddof=1) / 2
    left_out = (values.sum() - values) / 3
    assert jackknife_interval(4, left_out) == pytest.approx((4 - half, 4 + half), abs=0.01)
    assert jackknife_interval(4, left_out, signed=False)[0] == 0
    assert jackknife_interval(4, left_out[:1]) is None


@pytest.fixture
def command(tmp_path):
    sources = [speeding_up(0.5 + index / 10, f"log {index}") for index in range(4)]
    write_pack(tmp_path / "a.pack", [*sources, scenes.clean()])
    return ["eval", "--policy", "coast", "--map-dir", str(tmp_path / "a.pack")]


def test_it_adds_to_the_summary_and_changes_nothing_else(command, capsys):
    summary = run_json(capsys, *command, "--realism")
    result = summary.pop("realism")
    assert summary == run_json(capsys, *command)
    assert (result["drivers"], result["scenes"], result["scenes_without_logs"]) == (4, 4, 1)
    low, high = result["intervals"]["acceleration_distance"]
    assert low < 0.5 < result["acceleration_distance"] < 0.8 < high
    for each in result["distributions"].values():
        assert len(each["edges"]) == len(each["policy"]) + 1
        assert [sum(each["policy"]), sum(each["logs"])] == pytest.approx([1, 1], abs=1e-4)


def test_a_baseline_gives_paired_differences(command, capsys):
    summary = run_json(capsys, *command, "--realism", "--baseline", "replay")
    ours, difference = summary["realism"], summary["difference"]["realism"]
    for key in FIGURES:
        assert summary["baseline"]["realism"][key] == ours["replay"][key]
        assert difference[key] == pytest.approx(ours[key] - ours["replay"][key])
    assert difference["intervals"]["speed_ratio"][1] < 0


def test_the_table_shows_the_baseline_beside_the_difference(command, capsys):
    assert main([*command, "--realism", "--baseline", "replay"]) == 0
    lines = capsys.readouterr().out.splitlines()
    [heading] = [line for line in lines if line.split()[:1] == ["policy"] and "baseline" in line]
    [ratio] = [line for line in lines if line.startswith("speed_ratio")]
    policy, replay, baseline, difference = (
        float(ratio[: heading.index(name) + len(name)].split()[-1])
        for name in ("policy", "replay", "baseline", "difference")
    )
    assert baseline == replay != policy
    assert difference == pytest.approx(policy - baseline, abs=0.002)


def test_the_table_shows_both_ends(command, capsys):
    assert main([*command, "--realism"]) == 0
    text = capsys.readouterr().out
    [line] = [line for line in text.splitlines() if line.startswith("acceleration_distance")]
    assert [float(word) for word in line.split()[-2:]] == pytest.approx([0, 0.65], abs=0.03)
    assert "1 scene left out of realism" in text


def test_it_is_refused_without_logs(capsys):
    message = refusal(capsys, "eval", "--policy", "coast", "--env.num_maps", 1, "--realism")
    assert "realism compares drivers with their logs" in message


def test_a_pickle_keeps_it():
    result = evaluate("coast", map_dir=[speeding_up()], realism=True)
    assert pickle.loads(pickle.dumps(result)).realism["speed_distance"] > 4


@pytest.mark.slow
def test_workers_give_the_same(command, capsys):
    alone = run_json(capsys, *command, "--realism")
    assert run_json(capsys, *command, "--realism", "--workers", 2) == alone


@pytest.mark.slow
def test_on_real_scenes_replay_is_nearer_to_the_logs_than_coast(data_dir):
    result = evaluate("replay", map_dir=data_dir / "bench", realism=True).realism
    assert result["speed_ratio"] == pytest.approx(1, abs=0.02)
    for key in ("displacement", *DISTANCES):
        assert result[key] < result["coast"][key] / 3


@pytest.mark.slow
def test_the_report_shows_it(command, capsys, tmp_path, page):
    result = run_json(capsys, *command, "--realism", "--report", tmp_path, "--replays", 0)
    page.goto((tmp_path / "index.html").as_uri())
    row = page.locator("#realism tr", has_text="Speed ratio").locator("td").all_text_contents()
    assert row[1] == row[4] == f"{result['realism']['speed_ratio']:.3f}"
    assert page.locator("#realism svg").count() == 5
    run_json(capsys, *command, "--report", tmp_path, "--replays", 0)
    page.reload()
    assert page.locator("#realism").is_hidden()


def test_the_displacement_has_the_interval_that_it_has_among_the_other_figures():
    source = [scenes.logged(f"drift {drift}", drift=drift) for drift in (0.05, 0.1, 0.2)]
    summary = evaluate("coast", baseline="replay", map_dir=source, realism=True).summary()
    for part in (summary, summary["difference"]):
        interval = part["realism"]["intervals"]["displacement"]
        assert interval == pytest.approx(part["intervals"]["log_displacement"])
