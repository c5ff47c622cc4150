import pytest

from drive.scenes.scene import Neighbor
from tests.helpers.opendrive import cubic, lane, of_kind, road, section, tag


def mark(type, s=0, **more):
    return tag("roadMark", sOffset=s, type=type, **more)


def neighbors(scene):
    return [r.neighbors for r in of_kind(scene, "lane")]


def test_stretches_follow_the_marks_in_driving_order(read):
    marks = mark("broken", 10), mark("broken", 20), mark("solid", 70, color="yellow")
    lanes = section([lane(-1, *marks), lane(-2)], [lane(1, *marks), lane(2)])
    outer_right, inner_right, inner_left, _ = neighbors(read(road(lanes=lanes)))
    stretches = [(0, 10, -1, True), (10, 70, 6, True), (70, 100, 11, False)]
    assert outer_right == tuple(Neighbor(1, "left", *stretch) for stretch in stretches)
    assert inner_right == tuple(Neighbor(0, "right", *stretch) for stretch in stretches)
    backwards = [(0, 30, 11, False), (30, 90, 6, True), (90, 100, -1, True)]
    assert [n[:2] for n in inner_left] == [(3, "right")] * 3
    assert [n[2:] for n in inner_left] == [pytest.approx(stretch) for stretch in backwards]


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize(
    ("pattern", "outwards", "inwards"),
    [
        ("solid solid", False, False),
        ("solid broken", False, True),
        ("broken solid", True, False),
        ("botts dots", True, True),
        ("curb", False, False),
    ],
)
def test_the_nearer_half_of_a_line_decides(read, side, pattern, outwards, inwards):
    found = neighbors(read(road(lanes=section([lane(side, mark(pattern)), lane(2 * side)]))))
    (inner,), (outer,) = found[::side]
    assert (inner.may_cross, outer.may_cross) == (outwards, inwards)


@pytest.mark.parametrize(
    ("change", "expected"),
    [("none", [False, False]), ("increase", [True, False]), ("decrease", [False, True])],
)
@pytest.mark.parametrize(("rule", "side"), [("RHT", "left"), ("LHT", "right")])
def test_lane_change_overrides_the_line(read, change, expected, rule, side):
    lanes = section([lane(-1, mark("broken", laneChange=change)), lane(-2)])
    (lower,), (higher,) = neighbors(read(road(lanes=lanes, rule=rule)))
    assert ([lower.may_cross, higher.may_cross], lower.side) == (expected, side)


def test_lanes_across_the_centre_line_are_neighbours_if_they_run_one_way(read):
    centre = lane(0, mark("solid broken"), width=0)
    lanes = section([lane(-1)], [lane(1, direction="reversed")], [centre])
    (right,), (left,) = neighbors(read(road(lanes=lanes)))
    assert (right.may_cross, left.may_cross) == (True, False)


@pytest.mark.parametrize(("width", "expected"), [(0, [1, 1, 0]), (1, [0, 0, 0])])
def test_a_median_parts_two_lanes_and_oncoming_ones_never_count(read, width, expected):
    median = lane(-2, cubic("width", width), type="median", width=0)
    lanes = section([lane(-1), median, lane(-3)], [lane(1)])
    assert list(map(len, neighbors(read(road(lanes=lanes))))) == expected
