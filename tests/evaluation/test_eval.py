import csv
import functools
import os
import signal

import numpy as np
import pytest

from drive import Drive
from drive._core import STATS_BY_TASK
from drive.cli import main
from drive.errors import SceneError
from drive.evaluation import evaluate
from drive.scenes.pack import write_pack
from drive.workers.ray_runtime import connect
from tests.helpers import view_scenes as scenes
from tests.helpers.view_scenes import HOSTILE, refusal, run_json

TOWNS = {"num_maps": 3, "town_size": 1, "max_agents_per_world": 16, "episode_length": 30}


@pytest.fixture
def pack(tmp_path):
    path = tmp_path / "scenes.pack"
    idle = scenes.scene("idle", scenes.PARKED)
    write_pack(path, [scenes.clean(), idle, scenes.crash(HOSTILE)])
    return path


def test_the_figures_are_those_worked_out_on_paper(pack, capsys):
    result = run_json(capsys, "eval", "--policy", "coast", "--map-dir", pack)
    assert set(STATS_BY_TASK["goal"]) <= set(result)
    kilometres = (29 + 29 + 59) / 1000
    expected = {
        "n": 4,
        "score": 2 / 4,
        "scene_score": (1 + 1 / 3) / 2,
        "completion_rate": 3 / 4,
        "collision_rate": 1 / 4,
        "at_fault_collision_rate": 1 / 4,
        "offroad_rate": 0,
        "episode_length": (29 + 29 + 59 + 91) / 4,
        "incidents_per_km": 1 / kilometres,
        "scenes": 2,
        "skipped_scenes": 1,
    }
    assert {key: result[key] for key in expected} == pytest.approx(expected, rel=1e-4)
    assert list(result["skipped"]) == ["idle"]
    for key in ("score", "scene_score", "collision_rate", "incidents_per_km", "episode_return"):
        low, high = result["intervals"][key]
        assert low < result[key] < high


def test_every_share_is_printed_and_has_an_interval_even_if_it_never_happened(pack, capsys):
    result = run_json(capsys, "eval", "--policy", "coast", "--map-dir", pack)
    assert main(["eval", "--policy", "coast", "--map-dir", str(pack)]) == 0
    text = capsys.readouterr().out
    assert result["wrong_way_rate"] == 0
    for key in (key for key in STATS_BY_TASK["goal"] if key.endswith("_rate")):
        low, high = result["intervals"][key]
        assert 0 <= low < high <= 1 and key in text, key


def test_the_csv_is_worst_first_and_names_stay_text(pack, tmp_path, capsys):
    out = tmp_path / "new" / "scenes.csv"
    assert main(["eval", "--policy", "coast", "--map-dir", str(pack), "--out", str(out)]) == 0
    assert "1 scene skipped" in capsys.readouterr().out
    with out.open(encoding="utf-8", newline="") as file:
        rows = [(row["scene"], row["n"], row["score"]) for row in csv.DictReader(file)]
    assert rows == [(f"'{HOSTILE}", "3", "0.3333333"), ("clean", "1", "1")]


def test_the_users_settings_act_and_batching_does_not(pack, capsys):
    command = ["eval", "--policy", "coast", "--map-dir", pack]
    usual = run_json(capsys, *command)
    assert run_json(capsys, *command, "--env.num_agents", 2, "--env.resample_frequency", 5) == usual
    assert run_json(capsys, *command, "--env.episode_length", 28)["completion_rate"] == 0


@pytest.mark.parametrize("on_crash", ["ignore", "stop", "remove"])
def test_every_life_of_the_first_run_counts_and_none_of_the_next(on_crash):
    rules = {"goal_behavior": "respawn", "collision_behavior": on_crash}
    lives = evaluate("coast", map_dir=[scenes.clean()], **rules).summary()
    assert (lives["n"], lives["score"]) == (4, 3 / 4)  # three of 29 steps, and the rest
    alone = scenes.scene("alone", scenes.CRASHES, scenes.PARKED)
    lives = evaluate("coast", map_dir=[alone], **rules).summary()
    assert lives["n"] * lives["episode_length"] == (91 if on_crash == "ignore" else 21)


def test_a_crash_on_the_goal_ends_a_respawning_agent_for_good():
    both = scenes.scene("both", (0, 2, 10, 22.5, 2), scenes.PARKED)
    result = evaluate("coast", map_dir=[both], goal_behavior="respawn", collision_behavior="stop")
    assert [result.summary()[key] for key in ("n", "completion_rate", "score")] == [1, 1, 0]


def test_red_lights_and_displacement_from_the_log():
    sources = [scenes.red_light(), scenes.logged(drift=0.1)]
    by_scene = {row["scene"]: row for row in evaluate("coast", map_dir=sources).scenes()}
    assert (by_scene["red"]["red_light_rate"], by_scene["logged"]["red_light_rate"]) == (1, 0)
    assert by_scene["logged"]["log_displacement"] == pytest.approx(0.45, abs=0.02)


def test_a_rate_over_no_distance_is_none():
    summary = evaluate("coast", map_dir=[scenes.scene("stands", scenes.STANDS)] * 2).summary()
    assert summary["incidents_per_km"] is summary["intervals"]["incidents_per_km"] is None


def test_a_scene_plays_the_same_whatever_is_beside_it():
    sources = [scenes.crash("a"), scenes.crash("b"), scenes.clean("c")]
    together = evaluate("random", seed=3, map_dir=sources).totals
    assert together["a"] != together["b"]
    assert evaluate("random", seed=3, map_dir=sources[:0:-1]).totals["b"] == together["b"]
    assert evaluate("random", seed=4, map_dir=sources).totals["b"] != together["b"]


def test_it_agrees_with_the_envs_own_infos():
    env = Drive(num_agents=3, map_dir=[scenes.crash()], resample_frequency=0)
    env.reset()
    [info] = [info for _ in range(91) for info in env.step(np.full(3, 45))[-1]]
    summary = evaluate("coast", map_dir=[scenes.crash()]).summary()
    assert {key: summary[key] for key in info} == pytest.approx(info)


@pytest.fixture(scope="module")
def cluster(ray_address):
    """Joined once, since that takes seconds."""
    with connect(ray_address):
        yield ray_address


@pytest.mark.slow
def test_workers_and_ray_write_the_same(tmp_path, capsys, cluster):
    flags = [word for key, value in TOWNS.items() for word in (f"--env.{key}", value)]
    outputs = []
    for where in ([], ["--workers", 2], ["--ray", cluster]):
        out = tmp_path / f"{len(outputs)}.csv"
        result = run_json(capsys, "eval", "--policy", "random", *flags, *where, "--out", out)
        outputs.append((result, out.read_bytes()))
    assert outputs[0][0]["n"] == 48
    assert outputs[0] == outputs[1] == outputs[2]


def coast_but_die_once(marker, observations):
    try:
        marker.mkdir()
    except FileExistsError:
        return np.full(len(observations), 45)
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.slow
def test_a_ray_worker_that_dies_changes_nothing(tmp_path, cluster):
    policy = functools.partial(coast_but_die_once, tmp_path / "died")
    on_ray = evaluate(policy, ray_address=cluster, **TOWNS)
    assert (tmp_path / "died").exists()
    assert on_ray.totals == evaluate("coast", **TOWNS).totals


def test_refusals_come_before_the_work(pack, tmp_path, capsys):
    command = ["eval", "--policy", "coast", "--map-dir", tmp_path / "absent"]
    assert "is a folder" in refusal(capsys, *command, "--out", tmp_path)
    assert "is not a folder" in refusal(capsys, *command, "--report", pack)
    assert "needs --sim-agents" in refusal(capsys, *command, "--detail", "authors=A")
    with pytest.raises(SceneError, match="has a controllable agent: 1 x "):
        evaluate("coast", map_dir=[scenes.scene("idle", scenes.PARKED)])


@pytest.mark.slow
def test_on_real_scenes_following_the_log_beats_coasting(data_dir):
    replay, coast = (evaluate(p, map_dir=data_dir / "bench").summary() for p in ("replay", "coast"))
    assert replay["scenes"] + replay["skipped_scenes"] == 14
    assert replay["n"] == coast["n"]
    assert replay["intervals"]["score"][0] > coast["intervals"]["score"][1]
    assert replay["log_displacement"] < coast["log_displacement"] / 5
