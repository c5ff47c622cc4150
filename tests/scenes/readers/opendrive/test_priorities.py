import math

import pytest

from tests.helpers.opendrive import crossroads, lane, link, of_kind, road, section, signal, tag

# In `crossroads`, each arm has two lanes of its own and then its two connectors.
WEST, SOUTH, EAST, NORTH = ([4 * arm + 2, 4 * arm + 3] for arm in range(4))


def yielding(scene):
    return [lane.id for lane in of_kind(scene, "lane") if lane.yields]


def meaning(priority):
    return tag("semantics", tag("priority", type=priority))


def with_priority(parts, **roads):
    return [*parts[:-1], parts[-1].replace("</junction>", tag("priority", **roads) + "</junction>")]


@pytest.mark.parametrize(
    "sign",
    [
        signal(45, type="205"),
        signal(45, type="R1-2", country="US"),
        signal(45, type="B6", country="NL"),
        signal(45, meaning("yield"), type="x"),
        signal(45, type="206"),
    ],
)
def test_the_connectors_after_a_yield_or_stop_sign_give_way(read, sign):
    scene = read(*crossroads(sign))
    assert (yielding(scene), scene.notes) == (WEST, ())


@pytest.mark.parametrize(
    "signs",
    [
        "",
        signal(5, type="205"),  # too far from the junction
        signal(45, type="205", orientation="-"),
        signal(45, type="205") + signal(45, id=8),  # beside a light
    ],
)
def test_nobody_gives_way_without_a_sign_that_applies(read, signs):
    assert yielding(read(*crossroads(signs))) == []


def test_a_sign_on_one_connector_leaves_the_other_alone(read):
    assert yielding(read(*crossroads(on_connector=signal(1, type="205")))) == WEST[:1]


@pytest.mark.parametrize(
    "sign",
    [
        signal(45, type="306"),
        signal(45, type="B1", country="NL"),
        signal(45, meaning("priorityRoad"), type="x"),
    ],
)
def test_side_roads_give_way_to_a_priority_road(read, sign):
    assert yielding(read(*crossroads(sign))) == SOUTH + NORTH


@pytest.mark.parametrize(("low", "expected"), [(11, SOUTH[:1]), (1, SOUTH), (77, [])])
def test_a_junction_lists_connectors_or_incoming_roads_as_low(read, low, expected):
    scene = read(*with_priority(crossroads(), high=10, low=low))
    assert (yielding(scene), scene.notes) == (expected, ())


def test_a_priority_road_may_bend_where_the_file_says_who_gives_way(read):
    parts = with_priority(crossroads(signal(45, type="306")), high=0, low=2)
    assert yielding(read(*parts)) == EAST


def test_a_ramp_without_a_junction_gives_way_where_it_merges(read):
    onward = {"lanes": section([lane(-1, after=-1)])}
    joins = link("successor", 3, "start")
    start = {"x": 100 - 100 * math.cos(0.2), "y": -100 * math.sin(0.2), "hdg": 0.2}
    scene = read(
        road(joins, **onward),
        road(joins, signal(90, type="205"), id=2, **start, **onward),
        road(id=3, x=100, lanes=section([lane(-1)])),
    )
    assert yielding(scene) == [1]
