import pickle

import numpy as np
import pytest

from drive.scenes.scene import Light, Neighbor, ObjectType
from tests.helpers.scene_files import STEPS, X0, Y0, Z0, assert_same, scenarionet, street

NOT_IN_JSON = ("expert", "links", "speed_limit")


@pytest.fixture
def file():
    return scenarionet(street())


@pytest.fixture
def load(read):
    return lambda file, protocol=4: read(pickle.dumps(file, protocol), "0.pkl")


@pytest.mark.parametrize("protocol", range(6))
def test_a_pickle_gives_the_scene_of_its_json(load, file, scene, protocol):
    found = load({"padding": "x" * 20_000} | file, protocol)
    assert_same(found, scene, ignore=NOT_IN_JSON)
    assert [road.links for road in found.roads] == [(101,), (), None, None, None, (101,), None]
    assert found.roads[0].speed_limit == 10


def test_keys_may_be_listed_in_arrays_and_lists(load, file):
    file["map_features"]["100"]["exit_lanes"] = np.array([101])
    file["metadata"]["tracks_to_predict"] = [12]
    found = load(file)
    assert (found.roads[0].links, found.tracks_to_predict) == ((101,), (1,))


def test_the_early_dialect(load, file, scene):
    for track in file["tracks"].values():
        state = track["state"]
        state["size"] = np.stack([state.pop(key) for key in ("length", "width", "height")], 1)
    crosswalk = file["map_features"]["106"]
    crosswalk |= {"type": "CROSS_WALK", "polyline": crosswalk.pop("polygon")}
    seen = np.array([0, 1, 0, 1])
    state = {"lane": 101 * seen, "object_state": np.array([0, 4, 0, 6], "i4")}
    state["stop_point"] = np.outer(seen, scene.signals[0].stop_point)
    file["dynamic_map_states"]["101"] = {"state": state}
    found = load(file)
    assert_same(found, scene, ignore=(*NOT_IN_JSON, "states"))
    assert found.signals[0].states.tolist() == [0, Light.RED, 0, Light.GREEN]


def test_an_unknown_feature_is_a_lane_if_it_has_links_and_else_noted(load, file):
    file["map_features"]["100"]["type"] = file["map_features"]["102"]["type"] = "UNKNOWN"
    found = load(file)
    assert (found.roads[0].kind, found.roads[0].subtype, len(found.roads)) == ("lane", 0, 6)
    assert found.notes == ("left out 1 roads of type 'UNKNOWN'",)


@pytest.mark.parametrize("turn", [1, -1])
def test_the_traps_of_nuscenes(load, file, turn):
    def ring(*corners):
        points = np.add([*corners, corners[0]], (X0, Y0))
        return {"type": "ROAD_LINE_SOLID_SINGLE_WHITE", "polyline": points[::turn]}

    ego = file["tracks"].pop("13")
    ego["state"] |= {"length": np.full((STEPS, 1), 1.73), "width": np.full((STEPS, 1), 4.08)}
    ego["state"]["valid"] = np.ones(STEPS)
    file["tracks"] = {"ego": ego, "c0ffee": file["tracks"]["11"] | {"type": "TRAFFIC_CONE"}}
    file["metadata"] |= {"dataset": "nuscenes", "sdc_id": "ego"}
    lane = {"type": "LANE_SURFACE_UNSTRUCTURE", "polyline": [(X0, Y0, 3.1), (X0 - 9, Y0, 3.1)]}
    file["map_features"] = {
        "boundary_0": ring((20, 1), (20, 2), (30, 2), (30, 1)),
        "boundary_1": ring((-10, -5), (100, -5), (100, 5), (-10, 5)),
        "a-lane": lane | {"speed_limit_kmh": 100, "exit_lanes": ["a-lane", "elsewhere"]},
        "paint": ring((0, 0), (9, 0)),
    }
    found = load(file)
    tracks, (island, outline, lane, paint) = found.tracks, found.roads
    assert (found.ego_index, tracks.length[0], tracks.width[0]) == (0, 4.08, 1.73)
    assert tracks.goal[0] == pytest.approx([X0 + 77 + 1.385, Y0 - 2, 1])
    assert (tracks.type[1], tracks.source_id.tolist()) == (ObjectType.OTHER, [0, 1])
    assert (island.kind, outline.kind, paint.kind) == ("road_edge", "road_edge", "road_line")
    assert (island.points[1] - (X0, Y0, 0)).tolist() == [20, 2, 0]
    assert (outline.points[1] - (X0, Y0, 0)).tolist() == [100, -5, 0]
    assert (lane.points[:, 2].tolist(), lane.links, lane.speed_limit) == ([0, 0], (lane.id,), 0)
    assert found.signals[0].stop_point[2] == 0 != Z0


@pytest.mark.parametrize(("is_resampled", "metres"), [(False, 10), (True, 0.5)])
def test_neighbours_as_waymo_gives_them(load, file, is_resampled, metres):
    line = {"lane_start_index": "2", "lane_end_index": "4"}
    line["boundary_type"] = "ROAD_LINE_SOLID_SINGLE_WHITE"
    beside = {"feature_id": "101", "self_start_index": "0", "self_end_index": "5"}
    entries = [beside | {"boundaries": [line]}, beside | {"feature_id": "absent"}]
    file["map_features"]["100"]["left_neighbor"] = entries
    file["metadata"]["metadrive_processed"] = is_resampled
    first, second, *_ = load(file).roads
    assert first.neighbors == (
        Neighbor(101, "left", 0, 2 * metres),
        Neighbor(101, "left", 2 * metres, 5 * metres, 7, False),
    )
    assert second.neighbors == ()


def beside(lane, metres):
    return lane | {"polyline": lane["polyline"] + (0, metres, 0)}


def test_of_neighbours_given_by_key_the_nearest_of_the_same_direction_counts(load, file):
    features = file["map_features"]
    lane = features["100"]
    features["7"] = beside(lane | {"polyline": lane["polyline"][::-1]}, 3.5)
    features |= {"8": beside(lane, -7), "9": beside(lane, -3.5)}
    lane |= {"left_neighbor": ["7"], "right_neighbor": ["8", "9", "absent"]}
    assert load(file).roads[0].neighbors == (Neighbor(9, "right", 0, 50),)


def test_the_traps_of_metadrives_own_maps(load, file):
    file["metadata"]["dataset"] = "metadrive"
    first, second = file["map_features"]["100"], file["map_features"]["101"]
    first |= {"exit_lanes": ["7", "101"], "speed_limit_kmh": 1000}
    file["map_features"] = {"100": first, "101": second, "7": beside(second, 3.5)}
    found = load(file)
    assert (found.roads[0].links, found.roads[0].speed_limit) == ((101,), 0)
    assert found.notes == ("the map has no road edges, so no car touches one",)


def test_a_light_of_nuplan_stops_cars_where_its_lane_begins(load, file):
    file["metadata"]["dataset"] = "nuplan"
    file["dynamic_map_states"]["101"]["stop_point"] = [X0 + 58, Y0 - 2]
    assert load(file).signals[0].stop_point.tolist() == [X0 + 50, Y0 - 2, Z0]


def test_objects_without_heights_stand_on_a_flattened_map(load, file):
    for track in file["tracks"].values():
        track["state"]["position"][:, 2] = 0
    found = load(file)
    assert not any(road.points[:, 2].any() for road in found.roads)
    assert found.tracks.z[2, 0] == found.tracks.height[2] / 2


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: f.pop("metadata"), "old layout without 'metadata'"),
        (lambda f: f.pop("map_features"), "missing required field `map_features`"),
        (lambda f: f["metadata"].update(ts=np.arange(9) / 2), "0.5 s apart"),
        (lambda f: f["tracks"]["12"]["state"].pop("heading"), r"\['12'\].state.heading is missing"),
        (lambda f: f["tracks"]["12"]["state"].update(heading=[0]), r"shape \[1\], not \[91, 1\]"),
        (lambda f: f["map_features"]["100"].update(polyline="x"), "no array of numbers"),
        (lambda f: f["map_features"]["100"].update(exit_lanes="101"), "a str, not with a list"),
        (lambda f: f["dynamic_map_states"]["101"]["state"].update(object_state=["X"]), "state 'X'"),
    ],
)
def test_wrong_content_is_refused(refusal, file, damage, cause):
    damage(file)
    refusal(pickle.dumps(file), cause, "0.pkl")


@pytest.mark.parametrize(
    ("dataset", "given", "limit"),
    [
        ("nuplan", {"speed_limit_mps": 6.7}, 6.7),
        ("nuplan", {"speed_limit_mps": None}, 0),
        ("av2", {"speed_limit_mph": 85.0}, 0),
        ("argoverse2", {"speed_limit_mph": 85.0}, 0),
    ],
)
def test_speed_limits_are_read_but_not_placeholders(load, file, dataset, given, limit):
    file["metadata"]["dataset"] = dataset
    file["map_features"]["100"] |= {"speed_limit_mph": None, "speed_limit_kmh": None} | given
    assert load(file).roads[0].speed_limit == limit


def in_pieces(rings):
    """Outlines as the converter of Argoverse 2 writes them."""
    kind = "ROAD_LINE_SOLID_SINGLE_WHITE"
    return {
        f"boundary_{number}{first}": {"type": kind, "polyline": ring[first : first + 20]}
        for number, ring in enumerate(rings)
        for first in range(0, len(ring), 20)
    }


def circle(radius, points, x=0.0):
    angles = np.arange(points) % (points - 1) * 2 * np.pi / (points - 1)
    return np.column_stack([X0 + x + radius * np.cos(angles), Y0 + radius * np.sin(angles)])


def outlines(load, file, rings):
    file["map_features"] = in_pieces(rings)
    return [road.points[:, :2] for road in load(file).roads]


@pytest.mark.parametrize("turn", [1, -1])
def test_outlines_in_pieces_become_rings_with_the_road_on_their_left(load, file, turn):
    rings = [circle(90, 61), circle(20, 45)[::-1], circle(3, 7, x=50)[::-1]]
    found = outlines(load, file, [ring[::turn] for ring in rings])
    for points, ring in zip(found, rings, strict=True):
        np.testing.assert_allclose(points, ring, atol=1e-3)


def test_a_piece_that_another_ring_has_overwritten_stays_a_gap(load, file):
    islands = [circle(1, 25, x=30 + 4 * number)[::-1] for number in range(11)]
    found = outlines(load, file, [circle(90, 61), circle(20, 65)[::-1], *islands])
    assert [len(points) for points in found if (points[0] != points[-1]).any()] == [20, 25]
    assert len(found) == 14
    assert max(np.hypot(*np.diff(points, axis=0).T).max() for points in found) < 10
