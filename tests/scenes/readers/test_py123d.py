"""py123d's logs and maps, from files that the tests write."""

import gzip
import os
import sys

import numpy as np
import pyarrow as pa
import pytest
import shapely

from drive import Drive, Light, ObjectType, load_scenes
from drive.errors import MissingExtraError, SceneError
from drive.scenes import limits
from drive.scenes.convert import convert
from drive.scenes.survey import survey
from tests.helpers import py123d_files as files
from tests.helpers.py123d_files import SPEED, log_tables, street, write_log, write_table
from tests.helpers.scene_files import assert_runs, assert_same

CAR, SPINNER, BIKE, CONE, EGO = range(5)


@pytest.fixture
def load(tmp_path):
    return lambda *tables, **options: load_scenes(write_log(tmp_path, *tables, **options).parent)


def of_kind(scene, kind):
    return {road.id: road for road in scene.roads if road.kind == kind}


def with_column(tables, stem, name, values):
    index = tables[stem].column_names.index(name)
    return tables | {stem: tables[stem].set_column(index, name, pa.array(values))}


JITTERED = np.arange(39) * 0.08 + np.sin(np.arange(39)) * 0.02


@pytest.mark.parametrize("frames", [{"rate": 20}, {"rate": 10}, {"rate": 2}, {"times": JITTERED}])
def test_frames_at_any_times_become_steps_of_a_tenth_of_a_second(load, frames):
    (scene,) = load(log_tables(**frames))
    tracks, time = scene.tracks, np.arange(31) / 10
    assert (scene.id, scene.ego_index, tracks.steps) == ("drive", EGO, 31)
    assert tracks.type.tolist() == [1, 2, 3, 0, 1]
    assert tracks.x[[EGO, CAR]] == pytest.approx(SPEED * time + [[0], [30]], abs=1e-4)
    assert tracks.vx[[EGO, CAR, BIKE]] == pytest.approx(np.tile([[10], [10], [5]], 31), abs=1e-3)
    turned = np.exp(1j * tracks.heading[SPINNER])
    assert turned == pytest.approx(np.exp(1j * (3 + time)), abs=1e-4)
    assert tracks.valid[CONE, :10].all() and not tracks.valid[CONE, 11:].any()
    (light,) = scene.signals
    assert (light.lane_id, light.stop_point.tolist()) == (1, [50, 0, 0])
    assert set(light.states[:20]) == {Light.RED} and set(light.states[21:]) == {Light.GREEN}


def test_objects_stand_on_a_map_without_heights(load):
    (scene,) = load()
    assert scene.tracks.z[EGO].tolist() == [0.9] * 31
    assert scene.tracks.goal[EGO] == pytest.approx([30, 0, 0.9])
    assert_runs(scene)


def test_the_egos_centre_and_velocity_turn_with_it(load):
    tables = log_tables(seconds=0.1, rate=10)
    north, turning = [files.pose(4, 0, np.pi / 2)] * 2, [[8.0, *[0] * 7, 0.5]] * 2
    tables = with_column(tables, "ego_state_se3", "ego_state_se3.imu_se3", north)
    tables = with_column(tables, "ego_state_se3", "ego_state_se3.dynamic_state_se3", turning)
    tracks = load(tables)[0].tracks
    found = [getattr(tracks, name)[EGO, 0] for name in ("x", "y", "heading", "vx", "vy")]
    assert found == pytest.approx([4, 1.5, np.pi / 2, -0.75, 8])


@pytest.mark.parametrize(
    ("stated", "read"),
    [((0, 0), (SPEED, 0)), ((0, SPEED), (SPEED, 0)), ((9, 1), (9, 1))],
    ids=["zeros", "another frame", "sound"],
)
def test_velocities_that_contradict_the_positions_come_from_those(load, stated, read):
    (scene,) = load(log_tables(boxes=lambda time: [(*files.boxes_at(time)[0][:3], [*stated, 0.0])]))
    assert np.column_stack([scene.tracks.vx[CAR], scene.tracks.vy[CAR]]) == pytest.approx(
        np.tile(read, (31, 1))
    )


def test_frames_that_lack_boxes_are_bridged_but_a_missing_object_is_not(load):
    tables = log_tables(rate=10, boxes=lambda time: files.boxes_at(time)[(time == 1.5) :])
    rows = [row if row % 5 == 0 else None for row in range(31)]
    tracks = load(with_column(tables, "sync", "box_detections_se3", rows))[0].tracks
    assert np.flatnonzero(~tracks.valid[CAR]).tolist() == list(range(11, 20))
    assert tracks.x[BIKE] == pytest.approx(np.arange(31) / 2)


@pytest.mark.parametrize(
    ("labels", "vehicle", "pedestrian", "cyclist", "other"),
    [
        ("WODMotion", 1, 2, 3, 4),
        ("WODPerception", 1, 2, 4, 3),
        ("NuScenes", 3, 10, 8, 17),
        ("AV2Sensor", 18, 16, 3, 2),
        ("Default", 1, 4, 3, 7),
    ],
)
def test_each_data_set_has_its_own_labels(load, labels, vehicle, pedestrian, cyclist, other):
    codes = [other, vehicle, pedestrian, cyclist]
    boxes = [(str(70 + code), code, *files.boxes_at(0)[0][2:]) for code in codes]
    tracks = load(log_tables(0.1, labels=labels, boxes=lambda time: boxes))[0].tracks
    assert tracks.type.tolist() == [*ObjectType, ObjectType.VEHICLE]
    assert tracks.source_id[:4].tolist() == [70 + code for code in codes]


def test_a_map_gives_lanes_paint_and_edges_with_the_road_on_their_left(load):
    (scene,) = load()
    lanes = of_kind(scene, "lane")
    assert [(lanes[id].links, lanes[id].speed_limit) for id in (0, 2, 1000)] == [
        ((1,), 15),
        ((), 15),
        ((1001,), 0),
    ]
    assert lanes[0].width == 3.5
    dashed, solid = lanes[0].neighbors
    assert (dashed.lane_id, dashed.side, dashed.line, dashed.may_cross) == (1000, "left", 6, True)
    assert (solid.start, solid.end, solid.may_cross) == (
        pytest.approx(70, abs=3),
        pytest.approx(100),
        False,
    )
    assert [id for id, lane in lanes.items() if lane.yields] == [1002]
    for edge in of_kind(scene, "road_edge").values():
        assert np.cross(edge.points[1] - edge.points[0], [0, 1, 0] - edge.points[0])[2] > 0
    sign, crosswalk = of_kind(scene, "stop_sign")[1], of_kind(scene, "crosswalk")[0]
    assert (sign.points.tolist(), sign.links, len(crosswalk.points)) == ([[149, 0, 0]], (1,), 4)


def test_a_map_alone_gets_cycling_lights_and_spawned_drivers(tmp_path):
    write_table(tmp_path / "town.arrow", files.map_table(street()))
    (scene,) = load_scenes(tmp_path)
    (light,) = scene.signals
    assert (scene.id, light.lane_id, light.cyclic) == ("town", 1, True)
    assert_runs(scene)


@pytest.fixture(scope="module")
def city(tmp_path_factory):
    """A minute's drive along a street that is longer than any scene may be."""
    root = tmp_path_factory.mktemp("city")
    write_log(root, log_tables(seconds=59.9), city=street(blocks=200))
    write_table(root / "maps" / "nuplan" / "nuplan_unused.arrow", files.map_table(street()))
    return root


def test_a_long_log_is_cut_into_windows_and_its_city_is_cropped(city):
    scenes = load_scenes(city)
    assert [scene.id for scene in scenes] == ["drive@0-199", "drive@200-399", "drive@400-599"]
    driven = np.concatenate([scene.tracks.x[scene.ego_index] for scene in scenes])
    assert driven == pytest.approx(np.arange(600))
    assert [len(scene.tracks) for scene in scenes] == [5, 4, 4]
    lanes = of_kind(scenes[1], "lane")
    assert [id for id in lanes if id < 1000] == list(range(7))  # The car ahead ends at 429 m.
    assert (lanes[5].links, lanes[6].links) == ((6,), ())
    assert all(np.ptp(road.points[:, 0]) < 1000 for road in scenes[1].roads)
    assert_runs(scenes[1])


def test_an_edge_that_leaves_the_crop_and_comes_back_is_cut_into_its_parts_inside(load):
    ring = [(0, -2), (20_000, -2), (20_000, 6), (0, 6), (-400, 6)]
    edge = files.element(0, 8, shapely.LineString(ring))
    (scene,) = load(city=[files.lane(0, -500, 20_000, 0), edge])
    assert [(road.kind, road.points[:, :2].round(6).tolist()) for road in scene.roads] == [
        ("lane", [[-150, 0], [210, 0]]),
        ("road_edge", [[0, -2], [210, -2]]),
        ("road_edge", [[210, 6], [0, 6], [-150, 6]]),
    ]


def test_a_city_is_used_by_an_env_and_its_maps_are_no_strays(city):
    with Drive(map_dir=city, num_agents=2) as env:
        assert len(env.all_scene_ids) == 3
    found = survey([city])
    assert (len(found.sources), found.strays, found.failures) == (3, [], [])


def test_the_windows_of_a_log_are_held_out_together(tmp_path):
    for name in "abcdef":
        tables = log_tables(seconds=21, rate=1)
        facts = {"dataset": "nuplan", "log_name": name}
        tables["sync"] = files.table("", facts, **tables["sync"].to_pydict())
        write_log(tmp_path / "in", tables, name=name)
    packs = tmp_path / "train.pack", tmp_path / "val.pack"
    convert([tmp_path / "in"], packs[0], held_out=packs[1], held_out_share=0.5, workers=1)
    train, val = ([scene.id[0] for scene in load_scenes(pack)] for pack in packs)
    assert sorted(train + val) == sorted("abcdef" * 2) and not set(train) & set(val)


def test_a_log_is_cut_where_its_recording_pauses(load):
    scenes = load(log_tables(times=[0, 0.1, 0.1, 0.2, 5, 9, 9.5]))
    assert [scene.id for scene in scenes] == ["drive@0-2", "drive@90-95"]


def test_compressed_files_and_buffers_are_read(load, tmp_path):
    (plain,) = load()
    assert_same(load(compression="zstd")[0], plain)
    for file in list(tmp_path.rglob("*.arrow")):
        file.with_suffix(".arrow.gz").write_bytes(gzip.compress(file.read_bytes()))
        file.unlink()
    assert_same(load_scenes(tmp_path)[0], plain)


def without(stem):
    return lambda tables: {name: table for name, table in tables.items() if name != stem}


def test_a_log_of_a_data_set_without_maps_is_read_with_a_note(load):
    tables = without("map")(log_tables())
    facts = {"dataset": "pandaset", "log_name": "001"}
    (scene,) = load(tables | {"sync": files.table("", facts, **tables["sync"].to_pydict())})
    assert (scene.roads, len(scene.tracks)) == ([], 5) and "no maps" in scene.notes[0]
    assert_runs(scene)


def changed(stem, name, values):
    return lambda tables: with_column(tables, stem, name, values)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (without("map"), "map must lie beside it as map.arrow, or as 'maps/nuplan/nuplan_city"),
        (without("box_detections_se3"), "box_detections_se3.arrow must lie beside it"),
        (changed("sync", "sync.timestamp_us", [2, 1]), "time runs backwards at frame 1"),
        (changed("sync", "sync.timestamp_us", [-(2**63), 2**62]), "no two frames"),
        (changed("sync", "ego_state_se3", [0, 9]), "ego_state_se3.arrow: .* row 9, but .* only 2"),
        (changed("ego_state_se3", "ego_state_se3.imu_se3", [[1.0]] * 2), "must hold 7 numbers"),
        (changed("ego_state_se3", "ego_state_se3.imu_se3", [[np.nan] * 7] * 2), "is NaN"),
        (changed("box_detections_se3", "box_detections_se3.label", [[1], []]), "differ in length"),
        (lambda _: log_tables(0.1, labels="Mine"), "MineBoxDetectionLabel' are not known"),
    ],
)
def test_a_bad_log_is_refused_with_its_cause(load, change, cause):
    with pytest.raises(SceneError, match=f"sync.arrow: .*{cause}"):
        load(change(log_tables(seconds=0.1, rate=10)))


def test_an_unfinished_log_is_refused_and_its_map_is_no_scene(tmp_path):
    write_log(tmp_path).unlink()
    found = survey([tmp_path])
    (failure,) = found.failures
    assert not found.sources and "ego_state_se3.arrow: sync.arrow must lie beside" in failure.error


@pytest.mark.parametrize("stem", log_tables(0.1))
@pytest.mark.parametrize(("size", "cause"), [(0, "cut"), (600, "cut"), (2**31, "exceed the limit")])
def test_a_cut_or_huge_file_is_named(tmp_path, stem, size, cause):
    os.truncate(write_log(tmp_path).with_stem(stem), size)
    with pytest.raises(SceneError, match=f"{stem}.arrow: .*{cause}"):
        load_scenes(tmp_path)


@pytest.mark.parametrize("codec", ["zstd", "lz4"])
def test_buffers_are_measured_before_they_are_unpacked(tmp_path, monkeypatch, codec):
    rows = [row | {"wkb": bytes(100_000)} for row in street()]
    write_table(tmp_path / "town.arrow", files.map_table(rows), codec)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1_000_000)
    with pytest.raises(SceneError, match=r"1,7\d\d,\d\d\d unpacked bytes exceed the limit"):
        load_scenes(tmp_path)


def test_a_part_of_a_log_and_another_table_say_what_they_are(tmp_path):
    with pytest.raises(SceneError, match=r"is a part of a py123d log \(give its folder\)"):
        load_scenes(write_log(tmp_path).with_stem("map"))
    write_table(tmp_path / "prices.arrow", pa.table({"price": [1]}))
    with pytest.raises(SceneError, match="is an Arrow table of something else"):
        load_scenes(tmp_path / "prices.arrow")


def test_without_pyarrow_the_extra_is_named(tmp_path, monkeypatch):
    write_log(tmp_path)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MissingExtraError, match="'py123d' extra"):
        load_scenes(tmp_path)
