"""Every real sample file: it agrees with facts.json and runs, or is refused as what it is."""

import json
import math
import os
from collections import Counter

import numpy as np
import pytest

from drive import Drive
from drive.errors import SceneError
from drive.scenes.convert import convert
from drive.scenes.load import load_scenes
from drive.scenes.scene import LOGS, ObjectType
from tests.helpers.scene_files import assert_runs

pytestmark = pytest.mark.slow

FOLDERS = ["av2", "bench", "carla_json", "pufferdrive_bin"]
FOLDERS += ["womd_dialects", "womd_tfrecord", "womd_train", "wosac"]
NO_SCENES = {
    "log_map_archive_": "the map of an Argoverse 2 scenario",
    "test_submission": "a Waymo sim-agents submission",
}


@pytest.fixture(scope="module")
def facts(data_dir):
    files = json.loads((data_dir / "facts.json").read_text())["files"]
    assert {name.split("/")[0] for name in files} == {*FOLDERS, "opendrive", "wrong_format"}
    return files


def some(files, every):
    """DRIVE_ALL_SAMPLES=1 takes every file of the large folders."""
    return files[:: 1 if os.environ.get("DRIVE_ALL_SAMPLES") else every]


def assert_agrees(scene, facts):
    tracks = scene.tracks
    assert facts.get("scenario_id") in (scene.id, None)
    assert tracks.valid.shape == (facts["num_objects"], facts["steps"])
    for step in (0, 10):
        assert tracks.valid[:, step : step + 1].sum() == facts[f"valid_at_step_{step}"]
    assert scene.ego_index == (None if facts["sdc_index"] == -1 else facts["sdc_index"])
    assert list(scene.tracks_to_predict) == (facts["tracks_to_predict"] or [])
    assert len(scene.signals) == facts["signal_controlled_lanes"]
    assert np.abs(tracks.heading).max(initial=0) <= math.pi
    if pose := facts["sdc_at_step_10"] or facts.get("last_object_at_step_10"):
        at = (-1 if scene.ego_index is None else scene.ego_index, 10)
        assert (tracks.x[at], tracks.y[at]) == (pose["x"], pose["y"])
        assert tracks.heading[at] == pytest.approx(pose["heading_rad"], abs=1e-9)
        assert math.hypot(tracks.vx[at], tracks.vy[at]) == pytest.approx(pose["speed"])

    types = Counter(ObjectType(kind).name.lower() for kind in tracks.type.tolist())
    roads = {}
    for road in scene.roads:
        counts = roads.setdefault(road.kind, Counter())
        counts.update(polylines=1, points=len(road.points))
    if "city" in facts:  # Argoverse has other types, and its edges are derived
        assert all(
            types[kind] == facts["objects_by_type"][kind] for kind in ("vehicle", "pedestrian")
        )
        assert roads["lane"] == facts["roads_by_type"]["centerline"]
        assert roads["crosswalk"] == facts["roads_by_type"]["pedestrian_crossing"]
    else:
        assert (types, roads) == (facts["objects_by_type"], facts["roads_by_type"])


@pytest.mark.parametrize("folder", FOLDERS)
def test_each_file_agrees_with_its_facts_and_runs(data_dir, facts, folder):
    paths = [path for path in sorted((data_dir / folder).rglob("*")) if path.is_file()]
    for path in some(paths, every=4 if folder == "womd_train" else 1):
        print(path)  # pytest shows it on failure
        if what := [what for start, what in NO_SCENES.items() if path.name.startswith(start)]:
            with pytest.raises(SceneError, match=f"{path.name}: is .*{what[0]}"):
                Drive(map_dir=path)
            continue
        (scene,) = load_scenes(path)
        assert_agrees(scene, facts[path.relative_to(data_dir).as_posix()])
        assert_runs(scene)


def assert_agrees_with_more_facts(scene, facts):
    tracks, ego, pose = scene.tracks, scene.ego_index, facts["sdc_at_step_10"]
    assert (scene.id, ego) == (facts["scenario_id"], facts["sdc_index"])
    assert tracks.valid.shape == (facts["objects"], facts["steps"])
    assert tracks.valid[:, 10].sum() == facts["valid_at_step_10"]
    types = facts["objects_by_type"]
    for kind in list(ObjectType)[1:]:
        assert (tracks.type == kind).sum() == types.get(kind.name, types.get(str(kind.value), 0))
    assert len(scene.signals) == facts.get("signals", facts.get("signal_lanes"))
    features = facts["features_and_points_by_type"]
    kept = [counts for name, counts in features.items() if name != "ROAD_EDGE_SIDEWALK"]
    is_nuscenes = facts.get("dataset") == "nuscenes"
    closing = sum(road.kind == "crosswalk" for road in scene.roads) if is_nuscenes else 0
    points = sum(len(road.points) for road in scene.roads) + closing
    assert [len(scene.roads), points] == np.sum(kept, axis=0).tolist()

    heading, ahead = pose["heading_rad"], 1.385 if is_nuscenes else 0
    expected = [pose["x"] + ahead * math.cos(heading), pose["y"] + ahead * math.sin(heading)]
    expected += [heading, pose["speed"], *sorted([pose["width"], pose["length"]])]
    speed = math.hypot(tracks.vx[ego, 10], tracks.vy[ego, 10])
    found = [tracks.x[ego, 10], tracks.y[ego, 10], tracks.heading[ego, 10], speed]
    assert [*found, tracks.width[ego], tracks.length[ego]] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("folder", "every"),
    [
        ("scenarionet_train", 30),
        ("scenarionet_val", 10),
        ("scenarionet_nuscenes", 1),
        ("scenarionet_odd", 1),
        ("wrong_format", 1),
    ],
)
def test_pickles_and_examples_agree_with_their_facts_and_run(data_dir, folder, every):
    files = json.loads((data_dir / "facts_more.json").read_text())["files"]
    names = [name for name in files if name.startswith(folder)]
    assert names
    for name in some(names, every):
        print(name)
        if files[name].get("dialect") == "no metadata":
            with pytest.raises(SceneError, match="MetaDrive scene in an old layout"):
                load_scenes(data_dir / name)
            continue
        (scene,) = load_scenes(data_dir / name)
        assert_agrees_with_more_facts(scene, files[name])
        assert_runs(scene)


def test_pufferdrives_own_scenes_run(data_dir):
    scenes = load_scenes(data_dir / "pufferdrive_json")
    assert len(scenes) == 9
    for scene in scenes:
        assert_runs(scene)


def test_pufferdrive_2x_maps_are_the_scenes_that_they_were_made_from(data_dir):
    scenes = load_scenes(data_dir / "pufferdrive_2x")
    assert [s.id for s in scenes] == ["2af8a17d6cee3f8", "6d2a107f2e8390a", "b065dcb23730589b"]
    for scene in scenes:
        (source,) = load_scenes(next(data_dir.glob(f"bench/*{scene.id}.json")))
        assert scene.ego_index == source.ego_index
        assert scene.tracks_to_predict == source.tracks_to_predict
        assert [road.kind for road in scene.roads] == [road.kind for road in source.roads]
        assert_same_tracks(scene.tracks, source.tracks, 2e-3)
        assert_runs(scene)


def assert_same_tracks(tracks, source, tolerance):
    for name in (*LOGS, "valid", "type", "length", "width", "height", "goal", "source_id"):
        ours, theirs = (getattr(each, name).astype(float) for each in (tracks, source))
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=name)


def test_py123ds_log_is_the_record_that_it_was_made_from(data_dir):
    scene, town = load_scenes(data_dir / "py123d")
    (record,) = load_scenes(data_dir / "womd_tfrecord")
    assert_same_tracks(scene.tracks, record.tracks, 2e-3)  # py123d derives the ego's velocity.
    for name in ("id", "ego_index", "tracks_to_predict", "present_sizes"):
        assert getattr(scene, name) == getattr(record, name)
    for ours, theirs in zip(scene.signals, record.signals, strict=True):
        assert (ours.lane_id, ours.states.tolist()) == (theirs.lane_id, theirs.states.tolist())
        assert ours.stop_point == pytest.approx(theirs.stop_point, abs=1e-9)
    # py123d drops lines of one point and signs without lanes, and keeps no sign's position.
    kept = [r for r in record.roads if (r.links if r.kind == "stop_sign" else len(r.points) > 1)]
    ids = {road.id for road in kept}
    for ours, theirs in zip(scene.roads, kept, strict=True):
        for name in ("kind", "id", "subtype", "speed_limit", "width"):
            assert getattr(ours, name) == getattr(theirs, name)
        assert ours.links == (theirs.links and tuple(id for id in theirs.links if id in ids))
        assert ours.kind == "stop_sign" or ours.points == pytest.approx(theirs.points, abs=1e-9)
    assert_runs(scene)

    assert (town.id, len(town.signals)) == ("opendrive_Town02", 48)
    assert sum(road.kind == "lane" for road in town.roads) == 88
    assert_runs(town)


def rollout(map_dir, whole=False, steps=60):
    with Drive(map_dir=map_dir, num_agents=32) as env:
        env.reset(seed=1)
        # Whole scenes: where rows run short, a dialect that names the ego car favours it.
        env.reset(options={"scenes": env.scene_ids[:1]} if whole else None)
        for actions in np.random.default_rng(0).integers(91, size=(steps, 32)):
            env.step(actions)
            yield env.state(), env.observations, env.rewards


@pytest.mark.parametrize(
    "names",
    [
        ("womd_dialects/74e892ddfe3b9b8_degrees.json", "bench/*_74e892ddfe3b9b8.json"),
        ("womd_dialects/b065dcb23730589b_degrees.json", "bench/*_b065dcb23730589b.json"),
        ("womd_dialects/b5f53fa2db40a6b4_degrees.json", "bench/*_b5f53fa2db40a6b4.json"),
        ("womd_dialects/*_unwrapped_radians.json", "womd_dialects/*_2bd577a009790706.json"),
        ("pufferdrive_bin/map_942_a5e2264e.bin", "pufferdrive_bin/map_942_cb1467b5.bin"),
        ("pufferdrive_bin/map_000_ae229bde.bin", "pufferdrive_bin/map_000_da72f797.bin"),
    ],
    ids=lambda names: names[0].split("/")[1],
)
def test_one_scene_in_two_dialects_gives_one_rollout(data_dir, names):
    one, other = (rollout(next(data_dir.glob(name)), whole=True) for name in names)
    for (state, _, rewards), (other_state, _, other_rewards) in zip(one, other, strict=True):
        for key in ("row", "x", "y", "speed", "collided", "offroad"):
            np.testing.assert_allclose(state[key] * 1.0, other_state[key], 0, 1e-3, err_msg=key)
        np.testing.assert_allclose(
            np.sin((state["heading"] - other_state["heading"]) / 2), 0, 0, 1e-4
        )
        np.testing.assert_allclose(rewards, other_rewards, 0, 1e-4)


def test_a_pack_is_small_and_steps_exactly_as_its_sources(data_dir, tmp_path):
    pack = tmp_path / "bench.pack"
    assert convert([data_dir / "bench"], pack).scenes == 14
    assert pack.stat().st_size < 14 * 400_000
    for (_, one, _), (_, other, _) in zip(rollout(pack), rollout(data_dir / "bench"), strict=True):
        assert one.tobytes() == other.tobytes()
