"""The manual's recipe, run with SUMO's own netconvert."""

import math

import pytest

from drive import Drive
from tests.helpers.opendrive import edge_contacts, of_kind, tag

pytestmark = pytest.mark.slow


@pytest.fixture
def crossing(tmp_path):
    """Lights where a four-lane road from west to east crosses a street. Two paths join them."""

    def tags(**values):
        return (tag("tag", k=key, v=value) for key, value in values.items())

    def way(id, nodes, **values):
        return tag("way", *(tag("nd", ref=node) for node in nodes), *tags(**values), id=id)

    places = {2: (50, 6.998), 3: (50, 7.002), 4: (50.001, 7), 5: (49.999, 7), 6: (50.001, 7.002)}
    parts = [
        tag("node", *tags(highway="traffic_signals"), id=1, lat=50, lon=7),
        *(tag("node", id=id, lat=lat, lon=lon) for id, (lat, lon) in places.items()),
        way(1, [2, 1, 3], highway="primary", lanes=4, maxspeed=50, sidewalk="both"),
        way(2, [4, 1, 5], highway="residential", maxspeed=30, sidewalk="both"),
        way(3, [1, 6], highway="footway"),
        way(4, [4, 6, 3], highway="cycleway"),
    ]
    (tmp_path / "city.osm").write_text(tag("osm", *parts, version=0.6))


def streets(scene):
    """The lanes between junctions."""
    return [r for r in of_kind(scene, "lane") if math.dist(r.points[0], r.points[-1]) > 50]


@pytest.mark.parametrize("options", [(), ("--lefthand",)])
def test_a_small_city(netconvert, crossing, options):
    scene = netconvert(*options)
    lanes, long = of_kind(scene, "lane"), streets(scene)
    assert sorted(round(r.speed_limit * 3.6) for r in long) == [30] * 4 + [50] * 8
    assert [r.width for r in long] == pytest.approx([3.2] * 12)
    assert sorted(len(r.neighbors) for r in long) == [0] * 4 + [1] * 8
    connectors = {link for r in long for link in r.links}
    assert len(connectors) == 14 and all(len(lanes[i].links) == 1 for i in connectors)
    assert {light.lane_id for light in scene.signals} == connectors
    assert len(of_kind(scene, "road_edge")) == 4 and edge_contacts(scene, clearance=1.4) == 0
    eastwards, westwards = (
        [r.points[0, 1] for r in long if sign * (r.points[-1, 0] - r.points[0, 0]) > 50]
        for sign in (1, -1)
    )
    assert (sum(eastwards) > sum(westwards)) == bool(options)
    assert scene.notes == ()


def test_paths_sidewalks_and_bike_lanes_carry_no_cars(netconvert, crossing):
    options = "--osm.sidewalks", "--bikelanes.guess", "--bikelanes.guess.min-speed", "1"
    scene = netconvert(*options, replace=("--keep-edges.by-vclass passenger", ""))
    assert [r.width for r in streets(scene)] == pytest.approx([3.2] * 12)
    entered = {link for r in streets(scene) for link in r.links}
    assert len(of_kind(scene, "lane")) == 12 + len(entered)
    assert len(scene.signals) == 14


def test_a_part_of_cologne(cologne, tmp_path):
    scene = cologne
    lanes = of_kind(scene, "lane")
    assert len(lanes) == (tmp_path / "city.xodr").read_text().count('type="driving"')
    assert all(math.dist(r.points[-1], lanes[i].points[0]) < 0.2 for r in lanes for i in r.links)
    for lane, successor in ((r, lanes[i]) for r in lanes for i in r.links):
        assert (lane.points[-1] - lane.points[-2]) @ (successor.points[1] - successor.points[0]) > 0
    assert edge_contacts(scene) == 0 and len(scene.signals) > 50
    env = Drive(map_dir=tmp_path / "city.xodr", num_agents=16)
    env.reset(seed=0)
    for _ in range(200):
        observations = env.step(env.action_space.sample())[0]
    assert math.isfinite(observations.sum())
    env.close()
