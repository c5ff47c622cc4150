"""A hundred reactive drivers for five minutes: safe, lawful and moving."""

import pytest

from drive import load_scenes
from drive.scenes.towns import generate_town
from scripts.traffic_study import measure_flow

pytestmark = pytest.mark.slow


def check(flow, speed=4):
    assert flow.collisions < flow.kilometres / 100
    assert flow.offroad_events < flow.kilometres / 100
    assert (flow.red_lights, flow.stop_signs) == (0, 0)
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
    check(measure_flow(load_scenes(data_dir / "opendrive" / f"{name}.xodr")[0]))


@pytest.mark.parametrize("seed", [8, 9])
def test_nobody_is_starved_between_two_close_junctions(data_dir, seed):
    """Here one zone spans two junctions, and two queues feed a link that holds three cars."""
    flow = measure_flow(load_scenes(data_dir / "opendrive" / "Town10HD.xodr")[0], seed)
    check(flow)
    assert flow.longest_wait < 100


@pytest.mark.parametrize(("index", "lane_changes"), [(0, True), (1, True), (2, True), (3, False)])
def test_the_built_in_policy_on_a_lively_town(index, lane_changes):
    town = generate_town(0, index, style="lively")
    check(measure_flow(town, town_style="lively", lane_changes=lane_changes), speed=3)


@pytest.mark.parametrize("name", ["Town05_signals", "esmini_multi_intersections"])
def test_lane_changes_on_opendrive_maps(data_dir, name):
    [scene] = load_scenes(data_dir / "opendrive" / f"{name}.xodr")
    check(measure_flow(scene, lane_changes=True), speed=3)


@pytest.mark.parametrize("lane_changes", [False, True])
@pytest.mark.parametrize("name", ["cologne", "sumo_grid"])
def test_the_built_in_policy_on_netconvert_maps(request, name, lane_changes):
    check(measure_flow(request.getfixturevalue(name), lane_changes=lane_changes), speed=2)
