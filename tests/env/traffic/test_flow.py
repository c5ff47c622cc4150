"""A hundred reactive drivers for five minutes: safe, lawful and moving."""

import pytest

from drive import load_scenes
from drive.scenes.towns import generate_town
from scripts.traffic_study import measure_flow
from tests.env.traffic.osm import write_district

pytestmark = pytest.mark.slow


def check_incidents_and_stands(flow):
    assert flow.collisions < flow.kilometres / 100
    assert flow.offroad_events < flow.kilometres / 100
    assert (flow.red_lights, flow.stop_signs) == (0, 0)
    assert flow.wrong_ways == 0
    assert flow.longest_wait < 120


def check(flow, speed=4):
    check_incidents_and_stands(flow)
    assert flow.moved >= 0.95
    assert flow.speed >= speed


@pytest.mark.parametrize("index", [0, 1, 2, 3, 20, 21])  # the last two have busy roundabouts
def test_the_built_in_policy_on_a_town(index):
    check(measure_flow(generate_town(0, index)))


def test_the_envs_own_traffic_on_a_town_with_an_overpass():
    towns = (generate_town(0, index) for index in range(20))
    town = next(t for t in towns if max(road.points[:, 2].max() for road in t.roads) > 6)
    check(measure_flow(town, as_traffic=True))


@pytest.mark.parametrize("name", ["Town01", "Town03", "Town04", "Town10HD"])
def test_the_built_in_policy_on_carla(data_dir, name):
    check(measure_flow(load_scenes(data_dir / "opendrive" / f"{name}.xodr")[0], lane_changes=False))


@pytest.mark.parametrize("seed", [8, 9])
def test_nobody_is_starved_between_two_close_junctions(data_dir, seed):
    """Here one zone spans two junctions, and two queues feed a link that holds three cars."""
    [scene] = load_scenes(data_dir / "opendrive" / "Town10HD.xodr")
    flow = measure_flow(scene, seed, lane_changes=False)
    check(flow)
    assert flow.longest_wait < 100


@pytest.mark.parametrize(("index", "lane_changes"), [(0, True), (1, True), (2, True), (3, False)])
def test_the_built_in_policy_on_a_lively_town(index, lane_changes):
    town = generate_town(0, index, style="lively")
    check(measure_flow(town, town_style="lively", lane_changes=lane_changes), speed=3)


@pytest.mark.parametrize("index", [1, 4])
def test_jerk_dynamics_on_a_lively_town(index):
    town = generate_town(0, index, style="lively")
    check(measure_flow(town, town_style="lively", dynamics_model="jerk"), speed=2.5)


@pytest.mark.parametrize(
    ("dynamics_model", "action_type"),
    [("classic", "continuous"), ("jerk", "continuous"), ("jerk", "discrete")],
)
def test_a_district_from_openstreetmap(netconvert, tmp_path, dynamics_model, action_type):
    write_district(tmp_path / "city.osm", seed=0)
    flow = measure_flow(netconvert(), dynamics_model=dynamics_model, action_type=action_type)
    check_incidents_and_stands(flow)
    assert flow.speed >= 2


@pytest.mark.parametrize("name", ["Town05_signals", "Town10HD", "esmini_multi_intersections"])
def test_lane_changes_on_opendrive_maps(data_dir, name):
    [scene] = load_scenes(data_dir / "opendrive" / f"{name}.xodr")
    check(measure_flow(scene, lane_changes=True), speed=3)


@pytest.mark.parametrize("lane_changes", [False, True])
@pytest.mark.parametrize("name", ["cologne", "sumo_grid"])
def test_the_built_in_policy_on_netconvert_maps(request, name, lane_changes):
    check(measure_flow(request.getfixturevalue(name), lane_changes=lane_changes), speed=2)
