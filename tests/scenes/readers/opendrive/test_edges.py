import math

import numpy as np
import pytest
import shapely
from numpy.testing import assert_allclose

from tests.helpers.opendrive import (
    crossroads,
    edge_contacts,
    elevation,
    is_loop,
    lane,
    link,
    of_kind,
    road,
    section,
    tag,
)


def edge_ends(scene):
    return sorted(r.points[[0, -1]].round(1).tolist() for r in of_kind(scene, "road_edge"))


def test_edges_keep_the_road_on_their_left_and_leave_its_ends_open(read):
    assert edge_ends(read(road())) == [[[0, -4, 0], [100, -4, 0]], [[100, 4, 0], [0, 4, 0]]]


@pytest.mark.parametrize(
    ("beside", "edge_y"),
    [
        ([lane(-2, type="shoulder"), lane(-3, type="parking")], -12),
        ([lane(-2, type="sidewalk"), lane(-3, type="parking")], -4),
        ([lane(-2, tag("roadMark", type="curb"), type="shoulder"), lane(-3, type="parking")], -8),
        ([lane(-2, tag("height", inner=0.15, outer=0.15), type="biking")], -4),
        ([lane(-2, type="border", width=0.5), lane(-3, type="border")], -4.5),
    ],
)
def test_the_surface_takes_in_flush_paved_lanes(read, beside, edge_y):
    scene = read(road(lanes=section([lane(-1), *beside])))
    assert [start[1] for start, _ in edge_ends(scene)] == [edge_y, 0]


def test_a_median_has_edges(read):
    scene = read(road(lanes=section([lane(-1, type="median", width=1), lane(-2)], [lane(1)])))
    assert sorted(start[1] for start, _ in edge_ends(scene)) == [-5, -1, 0, 4]


def test_a_crack_between_roads_is_no_edge(read):
    scene = read(road(link("successor", 2, "start")), road(id=2, x=100.1))
    assert len(edge_ends(scene)) == 2
    assert edge_contacts(scene, clearance=1.9) == 0


@pytest.mark.parametrize("reach", [10, 16])
def test_a_junction_has_four_corners_and_no_holes(read, reach):
    scene = read(*crossroads(reach=reach))
    assert len(edge_ends(scene)) == 4
    assert edge_contacts(scene, clearance=1.9) == 0


def test_a_ring_road_keeps_its_island(read):
    ring = {"shape": tag("arc", curvature=0.125), "length": 16 * math.pi}
    edges = of_kind(read(road(link("successor", 1, "start"), **ring)), "road_edge")
    assert all(map(is_loop, edges))
    turning = {
        round(np.ptp(edge.points[:, 0]) / 2): shapely.linearrings(edge.points).is_ccw
        for edge in edges
    }
    assert turning == {12: True, 4: False}


@pytest.mark.parametrize("height", [4, 4.49, 10])
def test_a_bridge_and_the_road_below_keep_their_edges(read, height):
    scene = read(road(), road(elevation(height), id=2, x=50, y=-50, hdg=math.pi / 2))
    top = round(height, 1)
    assert edge_ends(scene) == [
        [[0, -4, 0], [100, -4, 0]],
        [[46, 50, top], [46, -50, top]],
        [[54, -50, top], [54, 50, top]],
        [[100, 4, 0], [0, 4, 0]],
    ]


def test_roads_that_cross_on_a_slope_share_an_outline(read):
    scene = read(
        road(elevation(-2, 0.05)), road(elevation(0.5), id=2, x=50, y=-50, hdg=math.pi / 2)
    )
    assert len(edge_ends(scene)) == 4
    assert edge_contacts(scene) == 0


@pytest.mark.parametrize("floors", [3, 8])
def test_a_helix_has_two_unbroken_edges(read, floors):
    climb = elevation(0, 5 / (40 * math.pi))
    scene = read(road(climb, shape=tag("arc", curvature=0.05), length=floors * 40 * math.pi))
    edges = of_kind(scene, "road_edge")
    assert len(edges) == 2
    for edge in edges:
        x, y, z = edge.points.T
        turns = np.unwrap(np.arctan2(x, 20 - y)) / math.tau
        assert_allclose(z - z[0], 5 * (turns - turns[0]), atol=0.02)
        assert np.ptp(z) == pytest.approx(5 * floors, abs=0.01)


def mountain_road(height, *more):
    return [road(elevation(0, height / 3500), length=3500), *more]


@pytest.fixture
def unions(monkeypatch):
    """Gets an entry for each pass over the pavement."""
    calls, union_all = [], shapely.union_all
    monkeypatch.setattr(shapely, "union_all", lambda parts: calls.append(1) or union_all(parts))
    return calls


def test_a_tall_map_is_traced_in_no_more_passes_than_a_flat_one(read, unions):
    read(*mountain_road(0))
    flat = len(unions)
    scene = read(*mountain_road(350))
    assert len(unions) == 2 * flat
    assert edge_ends(scene) == [[[0, -4, 0], [3500, -4, 350]], [[3500, 4, 350], [0, 4, 0]]]


def test_a_viaduct_over_a_long_climb_takes_few_passes(read, unions):
    scene = read(*mountain_road(350, road(elevation(360), id=2, length=3500)))
    assert len(unions) < 50
    assert [[start[2], end[2]] for start, end in edge_ends(scene)] == [
        [0, 350], [360, 360], [350, 0], [360, 360]
    ]  # fmt: skip


@pytest.mark.parametrize("above", [0, 4.5, -4.5])
def test_a_tall_map_tells_a_bridge_from_a_crossing(read, above):
    across = road(elevation(100 + above), id=2, x=1000, y=-50, hdg=math.pi / 2)
    scene = read(*mountain_road(350, across))
    assert len(edge_ends(scene)) == 4
    assert ([[0, -4, 0], [3500, -4, 350]] in edge_ends(scene)) == bool(above)
    bridge = [[1004, -50, 100 + above], [1004, 50, 100 + above]]
    assert (bridge in edge_ends(scene)) == bool(above)
