import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from drive import Drive
from drive.errors import SceneError
from tests.helpers.opendrive import (
    crossroads,
    cubic,
    edge_contacts,
    lane,
    link,
    links,
    of_kind,
    road,
    section,
    tag,
)


@pytest.mark.parametrize(("rule", "right_starts_at"), [("RHT", 0), ("LHT", 100)])
def test_lanes_run_in_driving_direction(read, rule, right_starts_at):
    scene = read(road(rule=rule))
    right, left = of_kind(scene, "lane")
    assert right.points[0].tolist() == [right_starts_at, -2, 0]
    assert left.points[0].tolist() == [100 - right_starts_at, 2, 0]
    assert (scene.id, len(scene.tracks)) == ("map", 0)


def test_only_lanes_for_cars_are_kept(read):
    types = ["driving", "onRamp", "exit", "shoulder", "biking", "sidewalk"]
    scene = read(road(lanes=section([lane(-1 - i, type=type) for i, type in enumerate(types)])))
    assert [r.points[0, 1] for r in of_kind(scene, "lane")] == [-10, -6, -2]


@pytest.mark.parametrize("declared", [True, False])
@pytest.mark.parametrize(
    ("rule", "expected"), [("RHT", [(3,), (), (1,), ()]), ("LHT", [(), (2,), (), (0,)])]
)
def test_roads_that_meet_head_on(read, declared, rule, expected):
    lanes = section([lane(-1, after=declared and 1)], [lane(1, after=declared and -1)])
    first = road(link("successor", 2, "end"), lanes=lanes, rule=rule)
    gap = 0.5 if declared else 0
    assert links(read(first, road(id=2, x=200 + gap, hdg=math.pi, rule=rule))) == expected


def test_links_to_far_or_missing_roads_are_dropped(read):
    lanes = section([lane(-1, after=-1, before=-1)])
    first = road(link("successor", 2, "start"), link("predecessor", 5, "end"), lanes=lanes)
    scene = read(first, road(id=2, x=110, lanes=lanes))
    assert links(scene) == [(), ()]
    missing, far = scene.notes
    assert missing == "links to roads that are not in the file: 1 (road 5)"
    assert "lead far away" in far and far.endswith("2 (road 1, road 2)")


def test_a_section_without_length_keeps_its_direction_and_links(read):
    lanes = "".join(section(left=[lane(1, after=1)], s=s) for s in (0, 50, 50))
    scene = read(road(lanes=lanes))
    assert links(scene) == [(), (0,), (1,)]
    assert_allclose(of_kind(scene, "lane")[1].points, [[50, 2, 0], [49.99, 2, 0]])


def test_a_single_sided_section_lets_the_other_side_run_on(read):
    left = lane(1, cubic("width", 4, 0.02), width=0)
    lanes = section([lane(-1)], [left]) + section([lane(-1)], s=50, singleSide="true")
    scene = read(road(lanes=lanes))
    assert links(scene) == [(2,), (), (), (1,)]
    assert_allclose(of_kind(scene, "lane")[3].points[:, :2], [[100, 3], [50, 2.5]])


def test_junction_links(read):
    lanes = of_kind(read(*crossroads()), "lane")
    ends = [lanes[lanes[way].links[0]].points[-1, :2] for way in lanes[0].links]
    assert_allclose(ends, [[60, -2], [-2, -60]], atol=1e-9)
    assert sum(len(r.links) for r in lanes) == 16


def test_direct_junction(read):
    def branch(id, y, source):
        ends = {"incomingRoad": 1, "linkedRoad": id, "contactPoint": "start"}
        connection = tag("connection", tag("laneLink", from_=source, to=-1), **ends)
        return road(id=id, x=100.5, y=y, lanes=section([lane(-1)])), connection

    (main, to_main), (ramp, to_ramp) = branch(2, 0, -1), branch(3, -4, -2)
    trunk = road(link("successor", 9), lanes=section([lane(-1), lane(-2)]))
    junction = tag("junction", to_main, to_ramp, id=9, type="direct")
    assert links(read(trunk, main, ramp, junction)) == [(3,), (2,), (), ()]


def test_tapers_fork_from_and_merge_into_their_neighbour(read):
    def stretch(s, *width):
        extra = [lane(-2, cubic("width", *width), width=0, after=-2)] if width else []
        return section([lane(-1, after=-1), *extra], s=s)

    lanes = stretch(0) + stretch(10, 0, 0.1) + stretch(30, 2, 0.1) + stretch(50, 4, -0.1)
    scene = read(road(lanes=lanes + stretch(90)))
    assert links(scene) == [(1, 2), (3,), (4,), (5,), (6,), (7,), (7,), ()]
    outer = [r.points[[0, -1], 1] for r in of_kind(scene, "lane")[1:6:2]]
    assert_allclose(outer, [[-2, -4], [-4, -6], [-6, -2]])
    assert edge_contacts(scene, clearance=1.9) == 0


def test_a_turn_pocket_forks_from_the_lane_outside_it(read):
    pocket = lane(-1, cubic("width", 0, 0.08), width=0)
    lanes = cubic("laneOffset", 0, 0.08, s=50) + section([lane(-1, after=-2)])
    scene = read(road(lanes=lanes + section([pocket, lane(-2)], s=50)))
    assert links(scene) == [(1, 2), (), ()]
    assert_allclose(of_kind(scene, "lane")[2].points[[0, -1], 1], [-2, 2])


@pytest.mark.parametrize(
    ("speed", "expected"),
    [
        ({"max": 10}, 10),
        ({"max": 36, "unit": "km/h"}, 10),
        ({"max": 25, "unit": "mph"}, 11.176),
        ({"max": "no limit"}, 0),
    ],
)
def test_speed_limits(read, speed, expected):
    lanes = section([lane(-1)], [lane(1, tag("speed", sOffset=0, max=5))])
    scene = read(road(tag("type", tag("speed", **speed), s=0, type="motorway"), lanes=lanes))
    right, left = of_kind(scene, "lane")
    assert (right.speed_limit, left.speed_limit, right.subtype) == (pytest.approx(expected), 5, 1)


def test_connectors_keep_the_limit_of_the_road_before(read):
    lanes = of_kind(read(*crossroads(tag("type", tag("speed", max=9), s=0, type="town"))), "lane")
    assert [r.speed_limit for r in lanes] == [9] * 4 + [0] * 12


def test_lanes_are_split_where_their_limit_changes(read):
    zones = [
        tag("type", tag("speed", max=v), s=s) for s, v in [(0, 28), (30, 28), (60, 8), (99.5, 3)]
    ]
    own = lane(1, tag("speed", sOffset=0, max=20), tag("speed", sOffset=80, max=5))
    lanes = of_kind(read(road(*zones, lanes=section([lane(-1)], [own]))), "lane")
    found = [(*np.round(r.points[[0, -1], 0]), r.speed_limit, r.links) for r in lanes]
    assert found[::2] == [(0, 60, 28, (2,)), (60, 80, 8, (4,)), (80, 100, 8, ())]
    assert found[1::2] == [(60, 0, 20, ()), (80, 60, 20, (1,)), (100, 80, 5, (3,))]


def test_records_that_rounding_has_put_out_of_order_keep_the_order_of_the_file(read):
    late, early = 50.00000000001, 49.99999999
    offsets = (
        cubic("laneOffset") + cubic("laneOffset", s=late) + cubic("laneOffset", 0, 0.1, s=early)
    )
    limits = [tag("type", tag("speed", max=v), s=s) for s, v in [(late, 30), (early, 9)]]
    sections = (
        section([lane(-1)]) + section([lane(-1), lane(-2)], s=late) + section([lane(-1)], s=early)
    )
    *_, last = of_kind(read(road(*limits, lanes=offsets + sections)), "lane")
    assert last.points[[0, -1], :2].ravel() == pytest.approx([50, -2, 100, 3], abs=0.01)
    assert last.speed_limit == 9


def test_a_map_whose_lanes_are_too_narrow_is_refused_with_their_width(read):
    scene = read(road(lanes=section([lane(-1, width=1.9)], [lane(1, width=1.9)])))
    with pytest.raises(SceneError, match=r"too narrow .* are 1\.9 m wide"):
        Drive(map_dir=[scene], num_agents=1).reset()
