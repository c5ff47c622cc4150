"""Which lanes carry cars, and which way."""

import pytest

from tests.helpers.opendrive import (
    crossroads,
    cubic,
    lane,
    link,
    links,
    of_kind,
    road,
    section,
    tag,
)


def access(rule, *users, s=0):
    return tag("access", *(tag("restriction", type=user) for user in users), sOffset=s, rule=rule)


def old_access(user, **rule):
    return tag("access", sOffset=0, restriction=user, **rule)


def courses(scene):
    return [r.points[[0, -1], :2].tolist() for r in of_kind(scene, "lane")]


@pytest.mark.parametrize(
    ("outer", "is_open"),
    [
        (lane(-2, access("allow", "bus")), False),
        (lane(-2, access("allow", "bus", "passengerCar")), True),
        (lane(-2, access("deny", "truck", "passengerCar")), False),
        (lane(-2, access("deny", "truck")), True),
        (lane(-2, old_access("bus", rule="allow"), old_access("taxi", rule="allow")), False),
        (lane(-2, old_access("passengerCar", rule="allow"), old_access("bus", rule="allow")), True),
        (lane(-2, old_access("none", rule="deny")), True),
        (lane(-2, old_access("autonomous traffic")), False),
        (lane(-2, old_access("pedestrian")), True),
        (lane(-2, roadWorks="true"), False),
        (lane(-2, roadWorks="false"), True),
        (lane(-2, type="bus"), False),
        (lane(-2, type="roadWorks"), False),
        (lane(-2, type="bidirectional"), False),
    ],
)
def test_a_lane_closed_to_cars_is_noted_and_stays_pavement(read, outer, is_open):
    scene = read(road(lanes=section([lane(-1), outer])))
    assert [r.points[0, 1] for r in of_kind(scene, "lane")] == ([-6, -2] if is_open else [-2])
    assert len(scene.notes) == (not is_open)
    assert min(r.points[0, 1] for r in of_kind(scene, "road_edge")) == -8


def test_a_lane_can_be_closed_for_a_stretch(read):
    outer = lane(-2, access("allow", "bus", s=30), access("deny", "none", s=70))
    scene = read(road(lanes=section([lane(-1), outer])))
    assert [c for c in courses(scene) if c[0][1] == -6] == [
        [[0, -6], [30, -6]],
        [[70, -6], [100, -6]],
    ]
    assert links(scene) == [(), (2,), (4,), (), ()]


def test_connectors_to_and_from_a_closed_road_are_left_out(read):
    arm, *others = crossroads()
    scene = read(arm.replace('type="driving"', 'type="driving" roadWorks="true"'), *others)
    assert len(links(scene)) == 10 and sum(map(len, links(scene))) == 8


@pytest.mark.parametrize(
    "shared",
    [
        lane(-1, direction="both"),
        lane(-1, type="bidirectional"),
        lane(-1, tag("userData", tag("vectorLane", travelDir="bidirectional"))),
    ],
)
def test_a_two_way_lane_is_one_lane_each_way(read, shared):
    scene = read(road(lanes=section([shared]) + section([shared], s=50)))
    assert courses(scene)[:2] == [[[0, -2], [50, -2]], [[50, -2], [0, -2]]]
    assert (links(scene), scene.notes) == ([(2,), (), (), (1,)], ())


def test_two_lanes_narrow_to_one_for_both_directions(read):
    wide = section([lane(-1, after=-1)], [lane(1, after=-1)])
    narrow = cubic("laneOffset", 2) + section([lane(-1, direction="both")])
    scene = read(road(link("successor", 2, "start"), lanes=wide), road(id=2, x=100, lanes=narrow))
    assert links(scene) == [(2,), (), (), (1,)]
    assert of_kind(scene, "lane")[0].points[:, :2].tolist() == [[0, -2], [90, -2], [100, 0]]


@pytest.mark.parametrize(
    "reversed_lane",
    [
        lane(-1, direction="reversed"),
        lane(-1, tag("userData", tag("vectorLane", travelDir="backward"))),
    ],
)
def test_a_reversed_lane(read, reversed_lane):
    assert courses(read(road(lanes=section([reversed_lane])))) == [[[100, -2], [0, -2]]]


def test_left_hand_traffic_without_a_rule_is_told_from_the_junctions(read):
    swapped = [
        part.replace('"-1"', '"*"').replace('lane id="1"', 'lane id="-1"').replace('"*"', '"1"')
        for part in crossroads()
    ]
    swapped = [p.replace('<successor id="1"', '<successor id="-1"') for p in swapped]
    scene = read(*swapped)
    assert sum(map(len, links(scene))) == 16
    assert [[-60, 2], [-10, 2]] in [
        [[round(v) for v in point] for point in course] for course in courses(scene)
    ]
    assert "left-hand traffic" in scene.notes[0]


@pytest.mark.parametrize(
    ("record", "noted"),
    [
        (tag("objects", tag("object", type="barrier", s=5, t=-2)), "stop no car: 1 (barrier)"),
        (tag("lateralProfile", tag("crossfall", side="both")), "crossfall is not read: 1 (road 1)"),
        (tag("lanes", section([lane(-1, type="none")]), layer="temporary"), "temporary lanes"),
    ],
)
def test_what_is_not_read_is_noted(read, record, noted):
    scene = read(road(record))
    assert len(links(scene)) == 2 and noted in scene.notes[0]
