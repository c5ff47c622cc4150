import json
import math
from functools import cache

import numpy as np
import pytest
import shapely

from drive.scenes.check import check_scene
from drive.scenes.readers.opendrive import read_opendrive
from tests.helpers.opendrive import edge_contacts, is_loop, of_kind, segments
from tests.helpers.scene_files import assert_runs

pytestmark = pytest.mark.slow

CLOSED_TOWNS = ["Town01", "Town02", "Town04", "Town05_signals", "Town10HD"]
ESMINI = ["curves_elevation", "e6mini", "fabriksgatan_traffic_lights", "multi_intersections"]
SAMPLES = [*CLOSED_TOWNS, "Town03", *(f"esmini_{name}" for name in ESMINI)]


@cache
def sample(data_dir, name):
    scene = read_opendrive(data_dir / "opendrive" / f"{name}.xodr")
    check_scene(scene)
    return scene


@pytest.mark.parametrize("name", SAMPLES)
def test_samples_agree_with_their_facts_and_run(data_dir, name):
    facts = json.loads((data_dir / "facts.json").read_text())["files"][f"opendrive/{name}.xodr"]
    scene = sample(data_dir, name)
    lanes = of_kind(scene, "lane")
    assert [lane.id for lane in lanes] == list(range(facts["driving_lanes"]))
    z = segments(scene, "lane")[:, :, 2]
    assert [z.min(), z.max()] == pytest.approx(facts["z_range_m"], abs=0.03)
    assert bool(scene.signals) == bool(facts["dynamic_signals"])
    for lane in lanes:
        assert all(math.dist(lane.points[-1], lanes[i].points[0]) < 0.1 for i in lane.links)
    assert_runs(scene)


@pytest.mark.parametrize("name", SAMPLES)
def test_no_edge_crosses_a_lane_at_its_height(data_dir, name):
    assert edge_contacts(sample(data_dir, name)) == 0


@pytest.mark.parametrize("name", CLOSED_TOWNS)
def test_closed_towns_have_no_dead_end_no_gap_in_an_edge_and_room_for_cars(data_dir, name):
    scene = sample(data_dir, name)
    assert all(lane.links and lane.speed_limit for lane in of_kind(scene, "lane"))
    assert all(map(is_loop, of_kind(scene, "road_edge")))
    assert edge_contacts(scene, clearance=1.5) == 0


@pytest.mark.parametrize("name", ["Town04", "Town05_signals"])
def test_both_levels_of_an_overpass_have_edges(data_dir, name):
    lanes, edges = (segments(sample(data_dir, name), kind) for kind in ("lane", "road_edge"))
    tree = shapely.STRtree(shapely.linestrings(edges))
    lane, edge = tree.query(shapely.linestrings(lanes), "intersects")
    assert set(np.sign(edges[edge, 0, 2] - lanes[lane, 0, 2])) == {-1, 1}


@pytest.mark.parametrize(
    ("name", "signs", "crosswalks"), [("Town05_signals", 5, 66), ("Town10HD", 3, 16)]
)
def test_every_stop_sign_and_crosswalk_is_read(data_dir, name, signs, crosswalks):
    scene = sample(data_dir, name)
    assert (len(of_kind(scene, "stop_sign")), len(of_kind(scene, "crosswalk"))) == (
        signs,
        crosswalks,
    )


def test_the_lanes_of_a_motorway_have_neighbours_one_lane_away(data_dir):
    lanes = of_kind(sample(data_dir, "Town04"), "lane")
    pairs = [(lane, neighbor) for lane in lanes for neighbor in lane.neighbors]
    assert {(n.line, n.may_cross) for _, n in pairs} >= {(6, True), (-1, True)}
    for lane, neighbor in pairs:
        other = lanes[neighbor.lane_id]
        assert lane.id in {n.lane_id for n in other.neighbors if n.side != neighbor.side}
        ahead, aside = lane.points[1] - lane.points[0], other.points[0] - lane.points[0]
        leftwards = ahead[0] * aside[1] - ahead[1] * aside[0]
        assert np.hypot(*aside[:2]) < 5
        assert leftwards > -1e-3 if neighbor.side == "left" else leftwards < 1e-3
