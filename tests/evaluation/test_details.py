"""Episodes, baselines, trajectories and reports, from Python."""

import dataclasses
import itertools
import pickle
from types import SimpleNamespace

import numpy as np
import pytest

from drive._core import STATS_BY_TASK
from drive.errors import ConfigError, SceneError
from drive.evaluation import Evaluation, evaluate
from drive.evaluation.intervals import difference_interval
from drive.evaluation.scoring import each_scene, one_by_one
from drive.policies.playback import Player
from drive.scenes.pack import write_pack
from tests.helpers import view_scenes as scenes
from tests.helpers.view_scenes import CRASH_STEP, run_json


def coast(observations):
    return np.full(len(observations), 45)


def test_episodes_name_their_scene_and_driver():
    episodes = evaluate("coast", map_dir=[scenes.clean(), scenes.crash()]).episodes()
    assert set(episodes) == {"scene", "id", "type", *STATS_BY_TASK["goal"]}
    keys = ("scene", "id", "score", "collision_rate")
    assert list(zip(*(episodes[key].tolist() for key in keys), strict=True)) == [
        ("clean", 0, 1, 0),
        ("crash", 0, 1, 0),
        ("crash", 1, 0, 1),
        ("crash", 3, 0, 0),
    ]


def test_a_difference_is_paired(tmp_path, capsys):
    write_pack(tmp_path / "a", [scenes.clean(), scenes.crash(), scenes.crash("again")])
    command = ["eval", "--policy", "coast", "--map-dir", tmp_path / "a"]
    same = run_json(capsys, *command, "--baseline", "coast")
    assert same["intervals"]["score"][0] < same["intervals"]["score"][1]
    assert (same["difference"]["score"], same["difference"]["intervals"]["score"]) == (0, [0, 0])
    result = run_json(capsys, *command, "--baseline", "idm")
    assert result["baseline"] == run_json(capsys, *command, "--policy", "idm")
    assert set(result["difference"]["intervals"]) == set(result["intervals"])
    for key in ("score", "scene_score", "collisions_per_km", "episode_length"):
        assert result["difference"][key] == pytest.approx(result[key] - result["baseline"][key])


def test_with_equal_sizes_it_is_the_paired_t_interval():
    ours, theirs, ones = np.array([[11.0, 22, 33], [10, 20, 30], [1, 1, 1]])
    half = 4.3027 / 3**0.5
    assert difference_interval(ours, ones, theirs, ones) == pytest.approx((2 - half, 2 + half))


def test_trajectories_hold_each_object_once(tmp_path):
    evaluate("coast", map_dir=[scenes.logged(), scenes.crash()], trajectories=tmp_path / "t.npz")
    with np.load(tmp_path / "t.npz") as archive:
        saved = dict(archive)
    scene = saved["scene_ids"][saved["scene"]]
    assert set(saved["source_id"][scene == "logged"]) == {700, 701}
    assert set(saved["id"][(scene == "crash") & saved["driver"]]) == {0, 1, 3}
    assert saved["x"][(scene == "crash") & ~saved["driver"]].tolist() == [25] * 91
    crasher = (scene == "crash") & (saved["id"] == 1)
    assert saved["step"][crasher].tolist() == list(range(60))
    assert saved["x"][crasher] == pytest.approx(np.arange(60), abs=1e-3)
    assert saved["collided"][crasher].argmax() == CRASH_STEP


def test_a_function_gets_a_report_and_its_results_stay_plain_data(tmp_path):
    result = evaluate(lambda observations: coast(observations), map_dir=[scenes.crash()])
    result.write_report(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {
        "index.html",
        "scenes.csv",
        "worst-1.html",
    }
    copy = pickle.loads(pickle.dumps(result))
    assert copy == result == Evaluation(**dataclasses.asdict(result))
    assert copy.episodes()["id"].tolist() == [0, 1, 3]
    with pytest.raises(ConfigError, match="replays=0"):
        copy.write_report(tmp_path)
    copy.write_report(tmp_path, replays=0)
    assert not (tmp_path / "worst-1.html").exists()


def test_a_pack_that_is_replaced_meanwhile_changes_neither_scores_nor_replays(tmp_path):
    crowd = scenes.scene("crowd", *((-90 + 10 * k, 2, 10, -70 + 10 * k, 2) for k in range(9)))
    write_pack(pack := tmp_path / "a.pack", [scenes.crash(), crowd])  # the two need an env each
    expected = evaluate(coast, map_dir=pack)
    expected.write_report(tmp_path / "expected")

    def replaces(observations):
        if not (tmp_path / "done").exists():
            (tmp_path / "done").touch()
            write_pack(pack, [scenes.clean("crash"), scenes.crash("crowd")])
        return coast(observations)

    replaces.__name__ = "coast"
    result = evaluate(replaces, map_dir=pack)
    result.write_report(tmp_path / "report")
    assert result == expected
    for name in ("index.html", "worst-1.html"):
        assert (tmp_path / "report" / name).read_text() == (
            tmp_path / "expected" / name
        ).read_text()


@pytest.mark.slow
def test_workers_refuse_a_pack_that_was_replaced(tmp_path):
    write_pack(pack := tmp_path / "a.pack", [scenes.crash()])
    player = Player("coast", 0, {"map_dir": pack})
    write_pack(pack, [scenes.clean("crash")])
    with pytest.raises(SceneError, match="replaced"):
        list(each_scene(one_by_one(Player.why_skipped), player, "eval", 2, None))


def test_a_copy_of_a_scene_is_counted_once(tmp_path):
    for name in ("a.pack", "b.pack"):
        write_pack(tmp_path / name, [scenes.crash()])
    assert evaluate("coast", map_dir=tmp_path).skipped == {
        "crash#2": "it is a copy of an earlier scene"
    }


def fails(observations):
    return {}["mine"]


@pytest.mark.slow
def test_the_users_traceback_comes_back_from_a_worker():
    with pytest.raises(KeyError) as raised:
        evaluate(fails, map_dir=[scenes.clean()], workers=2)
    assert 'return {}["mine"]' in "".join(raised.value.__notes__)


def test_a_faulty_baseline_fails_before_anything_is_written(tmp_path):
    with pytest.raises(KeyError):
        evaluate("coast", baseline=fails, map_dir=[scenes.clean()], trajectories=tmp_path / "t")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("progress", "seconds", "shown"),
    [(None, 0, False), (None, 3, True), (False, 3, False), (True, 0, True)],
)
def test_progress_waits_unless_asked_for(capsys, monkeypatch, progress, seconds, shown):
    clock = SimpleNamespace(monotonic=itertools.count(step=seconds).__next__)
    monkeypatch.setattr("drive.evaluation.scoring.time", clock)
    evaluate("random", map_dir=[scenes.clean(), scenes.crash()], progress=progress)  # one by one
    assert ("eval 100% 2/2" in capsys.readouterr().err) == shown
