import math

import numpy as np
import pytest
import shapely

from drive.errors import SceneError
from drive.scenes.load import load_scenes
from drive.scenes.scene import Neighbor, ObjectType
from tests.helpers.scene_files import X0, Y0, Z0, argoverse_map, argoverse_rows, write_argoverse


def relative(scene, kind):
    roads = [road for road in scene.roads if road.kind == kind]
    return [np.round(road.points - (X0, Y0, Z0), 6).tolist() for road in roads]


def test_tracks_get_sizes_and_stand_on_the_road(tmp_path):
    (scene,) = load_scenes(write_argoverse(tmp_path).parent)
    tracks = scene.tracks
    assert (scene.id, scene.ego_index, scene.tracks_to_predict) == ("abc", 2, (0,))
    assert tracks.type.tolist() == [ObjectType.VEHICLE, ObjectType.OTHER, ObjectType.VEHICLE]
    assert (tracks.steps, tracks.valid.sum(axis=1).tolist()) == (12, [4, 1, 10])
    assert (tracks.length.tolist(), tracks.source_id.tolist()) == ([12, 0.5, 4.5], [71, 0, 1])
    np.testing.assert_allclose(tracks.z[2, :10], Z0 + np.arange(10, 20) / 10 + 0.8)
    np.testing.assert_allclose(tracks.goal[0], [X0 + 15, Y0 + 2, Z0 + 1.5 + 1.6])


def test_the_map_gets_heights_links_and_edges_open_at_the_cut(tmp_path):
    (scene,) = load_scenes(write_argoverse(tmp_path))
    assert relative(scene, "lane")[0] == [[0.5, -2, 0.05], [60, -2, 6]]
    assert [(lane.width, lane.links) for lane in scene.roads[:2]] == [(4, (2,)), (4, ())]
    assert relative(scene, "road_line") == [[[0.5, 0, 0.05], [60, 0, 6]]]
    assert relative(scene, "crosswalk") == [[[50, -5, 5], [50, 5, 5], [53, 5, 5.3], [53, -5, 5.3]]]
    (edge,) = relative(scene, "road_edge")
    corners = [point for point in edge if point[0] in (0, 70)]
    assert corners == [[0, -5, 0], [70, -5, 7], [70, 5, 7], [0, 5, 0]]


def test_a_missing_centre_line_is_made_from_the_boundaries(tmp_path):
    map = argoverse_map()
    del map["lane_segments"]["1"]["centerline"]
    (scene,) = load_scenes(write_argoverse(tmp_path, map=map))
    x = np.linspace(0.5, 60, 10)
    np.testing.assert_allclose(relative(scene, "lane")[0], np.c_[x, [-2] * 10, x / 10], atol=1e-6)


@pytest.mark.parametrize(
    ("mark", "line", "may_cross"),
    [
        ("NONE", -1, True),
        ("DASHED_WHITE", 6, True),
        ("SOLID_WHITE", 7, False),
        ("DASH_SOLID_WHITE", 7, True),
        ("SOLID_DASH_WHITE", 7, False),
    ],
)
@pytest.mark.parametrize("side", ["left", "right"])
def test_only_neighbours_of_the_same_direction_are_kept(tmp_path, side, mark, line, may_cross):
    map = argoverse_map()
    lanes = map["lane_segments"]
    lanes["3"] = lanes["1"] | {"id": 3, "left_neighbor_id": 77}
    lanes["1"] |= {"left_neighbor_id": 2, "right_neighbor_id": 2}
    lanes["1"] |= {f"{side}_neighbor_id": 3, f"{side}_lane_mark_type": mark}
    (scene,) = load_scenes(write_argoverse(tmp_path, map=map))
    beside = Neighbor(3, side, 0, 59.5, line, may_cross)
    assert [lane.neighbors for lane in scene.roads[:3]] == [(beside,), (), ()]


def test_a_cut_along_the_tile_grid_is_open_though_no_lane_reaches_it(tmp_path):
    map = argoverse_map()
    for corner in map["drivable_areas"]["4"]["area_boundary"][2:]:
        corner["x"] = 7080.0
    (scene,) = load_scenes(write_argoverse(tmp_path, map=map))
    assert sorted((e[0][:2], e[-1][:2]) for e in relative(scene, "road_edge")) == [
        ([0, -5], [79, -5]),
        ([79, 5], [0, 5]),
    ]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"timestep": 10**12}, "steps exceed"),
        ({"timestep": -1}, "timestep -1"),
        ({"timestep": 3}, "two rows"),
        ({"position_x": math.nan}, r"x\[0, 2\] is NaN"),
        ({"heading": None}, "heading has empty cells"),
        ({"scenario_id": "other"}, "log_map_archive_other.json must lie beside it"),
    ],
)
def test_bad_rows_are_refused(tmp_path, change, cause):
    rows = argoverse_rows()
    rows[0] |= change
    with pytest.raises(SceneError, match=f"scenario_abc.parquet: .*{cause}"):
        load_scenes(write_argoverse(tmp_path, rows))


def test_cut_files_are_refused(tmp_path):
    table = write_argoverse(tmp_path)
    (tmp_path / "log_map_archive_abc.json").write_text('{"lane_segments": {')
    with pytest.raises(SceneError, match=r"its map log_map_archive_abc\.json: cut or malformed"):
        load_scenes(table)
    table.write_bytes(table.read_bytes()[:-20])
    with pytest.raises(SceneError, match="Parquet table is cut or damaged"):
        load_scenes(table)


def test_real_edges_cross_no_lane_and_have_the_lanes_on_their_left(data_dir):
    for scene in load_scenes(data_dir / "av2"):
        edges = [road.points[:, :2] for road in scene.roads if road.kind == "road_edge"]
        lanes = [road.points[:, :2] for road in scene.roads if road.kind == "lane"]
        assert not shapely.MultiLineString(edges).intersects(shapely.MultiLineString(lanes))
        sides = np.concatenate([np.stack([edge[:-1], edge[1:]], axis=1) for edge in edges])
        points = np.concatenate([lane[1:-1] for lane in lanes])
        nearest = sides[shapely.STRtree(shapely.linestrings(sides)).nearest(shapely.points(points))]
        along, across = nearest[:, 1] - nearest[:, 0], points - nearest[:, 0]
        assert np.mean(along[:, 0] * across[:, 1] > along[:, 1] * across[:, 0]) > 0.99
