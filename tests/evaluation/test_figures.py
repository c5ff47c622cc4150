"""Figures by type, against a baseline and on hard scenes, and what they are for real drivers."""

import csv

import numpy as np
import pytest

from drive.cli import main
from drive.config.env import EnvConfig
from drive.env.pool import open_pool
from drive.errors import ConfigError, SceneError
from drive.evaluation import evaluate
from drive.policies import Policy
from drive.scenes.interaction import interaction
from drive.scenes.load import load_scenes
from drive.scenes.pack import write_pack
from drive.scenes.scene import ObjectType
from tests.helpers import view_scenes as scenes
from tests.helpers.view_scenes import run_json

UNSEEN = {"max_partners": 0, "max_roads": 0}  # The built-in drivers need no observation.


def with_cyclist(id):
    """Car 0 arrives, and cyclist 1 rides into a parked car."""
    scene = scenes.scene(id, scenes.ARRIVES, scenes.CRASHES, scenes.PARKED)
    scene.tracks.type[1] = ObjectType.CYCLIST
    return scene


def test_faults_per_km_is_a_ratio_of_sums_and_a_red_light_still_arrives():
    rear = scenes.scene("rear", scenes.CRASHES, (10, 2, 2, 90, 2))  # Only one is at fault.
    summary = evaluate("coast", map_dir=[rear, scenes.red_light(), scenes.clean()]).summary()
    assert summary["at_fault_per_km"] == pytest.approx(1000 / (59 + 18.2 + 29 + 29), rel=1e-4)
    assert summary["collisions_per_km"] == 2 * summary["at_fault_per_km"]
    assert (summary["score"], summary["arrival_score"]) == (1 / 4, 2 / 4)
    for key in ("at_fault_per_km", "arrival_score", "stall_rate", "comfort"):
        low, high = summary["intervals"][key]
        assert 0 <= low <= summary[key] <= high and low < high


def test_each_type_has_its_own_figures(tmp_path, capsys):
    write_pack(pack := tmp_path / "a.pack", [with_cyclist("a"), with_cyclist("b"), scenes.clean()])
    settings = {"map_dir": pack, "control_mode": "control_agents"}
    result = evaluate("coast", baseline=scenes.brake, **settings)
    episodes, summary = result.episodes(), result.summary()
    assert episodes["type"].tolist() == [1, 3, 1, 3, 1]
    figures = {type: (own["n"], own["score"]) for type, own in summary["by_type"].items()}
    assert figures == {"vehicle": (3, 1), "cyclist": (2, 0)}
    assert summary["by_type"]["cyclist"]["intervals"]["collision_rate"][0] < 1
    assert summary["difference"]["by_type"]["cyclist"]["collision_rate"] == 1
    assert [(row["cyclist_n"], row["cyclist_score"]) for row in result.scenes()] == [
        (1, 0),
        (1, 0),
        (0, None),
    ]
    assert (
        main(["eval", "--policy=coast", f"--map-dir={pack}", "--env.control_mode=control_agents"])
        == 0
    )
    assert "cyclists: 2 episodes\n  score " in capsys.readouterr().out


def test_a_regression_has_its_columns_and_a_replay_although_other_scenes_score_less(tmp_path):
    hopeless = scenes.scene("hopeless", (0, 5.5, 10, 50, 2))  # It starts off the road.
    worse = scenes.scene(
        "worse", (0, 2, 10, 60.5, 2), (-30, -2, 0, -10, -2), (-80, 2, 10, -49.5, 2)
    )
    result = evaluate("coast", baseline="blind", map_dir=[hopeless, worse, scenes.clean()])
    result.write_report(tmp_path, replays=1)
    with (tmp_path / "scenes.csv").open(newline="") as file:
        rows = [
            (r["scene"], r["baseline_score"], r["score_difference"]) for r in csv.DictReader(file)
        ]
    assert rows == [("hopeless", "0", "0"), ("worse", "1", "-0.3333333"), ("clean", "1", "0")]
    assert "<title>worse</title>" in (tmp_path / "worst-2.html").read_text()
    assert "baseline_score" not in evaluate("coast", map_dir=[worse]).scenes()[0]


def test_towns_get_a_drawn_number_of_drivers_that_depends_on_the_scene_and_the_seed_alone():
    def counts(**settings):
        towns = {"town_size": 2, "min_agents_per_world": 2, "max_agents_per_world": 9}
        result = evaluate("coast", episode_length=1, **towns, **settings)
        return [totals["n"] for totals in result.totals.values()]

    many = counts(num_maps=8)
    assert len(set(many)) > 2 and set(many) <= set(range(2, 10))
    assert counts(num_maps=3) == many[:3] and counts(num_maps=8, seed=1) != many


def test_a_driver_that_parks_after_its_first_goal_fails():
    def start(env, seed):
        has_arrived = np.zeros(env.num_agents, bool)

        def act():
            events = env.events()
            has_arrived[events["row"][events["kind"] == "goal"]] = True
            actions = env.idm_actions()
            actions[has_arrived, 0] = np.clip(-env.agent_state()["speed"], -1, 1)[has_arrived]
            return actions

        return act

    parks = Policy("parks", start, {"action_type": "continuous"})
    alone = {"max_agents_per_world": 1, "num_maps": 4, "town_size": 2}
    summary = evaluate(
        parks, baseline="idm", goal_behavior="new_goal", episode_length=600, **alone, **UNSEEN
    ).summary()
    assert summary["arrival_score"] >= 0.75 and summary["baseline"]["score"] >= 0.75
    assert summary["score"] == 0


def braking(id, parked_in_its_way):
    """A car at 10 m/s whose log ends 10 m short of a parked one, in its lane or in the next."""
    scene = scenes.logged(id)
    tracks, seconds = scene.tracks, np.minimum(np.arange(91) / 10, 3)
    tracks.x[0], tracks.vx[0] = 10 * seconds - seconds**2 / 0.6, 10 - seconds / 0.3
    tracks.goal[0, 0] = 15
    tracks.y[1] = tracks.goal[1, 1] = -2 if parked_in_its_way else 2
    return scene


def test_eval_and_convert_choose_the_same_hardest_scenes(tmp_path, capsys):
    source = [braking("c", False), braking("b", True), braking("a", False), scenes.clean()]
    assert list(map(interaction, source)) == [0, 1, 0, None]
    write_pack(pack := tmp_path / "all.pack", source)
    chosen = evaluate("coast", baseline="idm", map_dir=pack, hardest=0.5, realism=True)
    assert list(chosen.totals) == ["b", "a"]
    assert chosen.summary()["baseline"]["scenes"] == chosen.realism["scenes"] == 2
    run_json(capsys, "convert", pack, "--out", tmp_path / "hard.pack", "--hardest", 0.5)
    assert evaluate("coast", map_dir=tmp_path / "hard.pack").totals == chosen.totals
    one = run_json(capsys, "eval", "--policy=coast", "--map-dir", pack, "--hardest", 0.01)
    assert (one["scenes"], one["hardest"]) == (1, 0.01)


def test_hardest_drops_no_scene_that_only_the_replaced_pack_has(tmp_path, capsys):
    write_pack(tmp_path / "source.pack", [braking("easy", False), braking("hard", True)])
    write_pack(out := tmp_path / "out.pack", [braking("only here", False)])
    run_json(capsys, "convert", tmp_path, "--out", out, "--hardest", 0.5)
    assert [scene.id for scene in load_scenes(out)] == ["hard", "only here"]


def test_hardest_needs_a_share_and_logs():
    for share in (0, 20, float("nan"), "0.2", True):
        with pytest.raises(ConfigError, match="hardest must be a share"):
            evaluate("coast", hardest=share)
    with pytest.raises(SceneError, match="ranks scenes by their logs"):
        evaluate("coast", hardest=0.5, num_maps=1, town_size=1)


@pytest.mark.parametrize("settings", [{}, {"action_type": "discrete"}, {"dynamics_model": "jerk"}])
def test_the_blind_controller_arrives_on_time_through_whatever_is_in_its_way(settings):
    scene = scenes.scene("blind", (0, -2, 5, 60, 2), scenes.STANDS, (30, -1, 0, 30, -1))
    episodes = evaluate("blind", map_dir=[scene], **settings).episodes()
    by_id = np.argsort(episodes["id"])
    assert episodes["completion_rate"].all() and (episodes["episode_length"] > 75).all()
    assert episodes["collision_rate"][by_id].tolist() == [1, 0]


@pytest.fixture(scope="module")
def val(data_dir):
    return {"map_dir": open_pool(EnvConfig(map_dir=data_dir / "scenarionet_val")), **UNSEEN}


@pytest.mark.slow
def test_the_logs_score_and_their_pedestrians_seldom_collide(val):
    assert evaluate("replay", **val).summary()["score"] >= 0.96
    walkers = evaluate("replay", control_mode="control_agents", **val).summary()["by_type"][
        "pedestrian"
    ]
    assert walkers["n"] > 50 and walkers["collision_rate"] < 0.05


@pytest.mark.slow
def test_blind_is_the_floor_and_collides_more_in_the_hardest_scenes_as_coast_does(val):
    every, hard = (
        evaluate("blind", baseline="coast", hardest=h, **val).summary() for h in (None, 0.2)
    )
    assert every["arrival_score"] == pytest.approx(0.725, abs=0.03)
    assert every["difference"]["intervals"]["arrival_score"][0] > 0.2
    assert hard["collision_rate"] > 1.3 * every["collision_rate"]
    assert hard["baseline"]["collision_rate"] > 1.3 * every["baseline"]["collision_rate"]
