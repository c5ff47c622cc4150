import random
from functools import cache

import numpy as np
import pytest
import shapely

from drive.errors import ConfigError
from drive.scenes.check import check_scene
from drive.scenes.scene import Road
from drive.scenes.towns import generate_town, town_id
from tests.helpers import town_guarantees as guarantees
from tests.helpers.town_guarantees import GUARANTEES, Survey, steps
from tests.scenes.towns.samples import digest, first, reverse_an_edge, turn_all_lights_green

SIZES = [1, 1, 2, 2, *[3] * 16, 4, 5, 8]
HIGHWAY_TOWN = (0, 3)


@cache
def default_towns():
    return [Survey(generate_town(5, index)) for index in range(30)]


def lane_length(town):
    return sum(steps(lane)[0].sum() for lane in town.lanes.values())


def has_highway(town):
    return any(lane.subtype == 1 for lane in town.lanes.values())


@pytest.mark.parametrize(("index", "size"), list(enumerate(SIZES)))
@pytest.mark.slow
def test_a_town_keeps_every_guarantee(index, size):
    town = Survey(generate_town(2, index, size))
    check_scene(town.scene)
    for guarantee in GUARANTEES:
        guarantee(town)


def cut_a_link(scene):
    first(scene, "lane").links = ()


def kink_a_lane(scene):
    first(scene, "lane").points[1, :2] += 1.0


def lower_the_overpass(scene):
    for road in scene.roads:
        road.points[:, 2] *= 0.5


def park_on_a_lane(scene):
    tracks = scene.tracks
    tracks.x[0], tracks.y[0] = tracks.goal[0, :2] = first(scene, "lane").points[0, :2]


def squeeze_in_a_lane(scene):
    street = scene.roads[max(Survey(scene).plain)]
    scene.roads.append(Road("lane", street.points[::-1], id=len(scene.roads), links=()))


def move_a_stop_sign(scene):
    first(scene, "stop_sign").points[0, :2] += 5.0


@pytest.mark.parametrize(
    ("damage", "guarantee"),
    [
        (cut_a_link, guarantees.lanes_form_one_graph),
        (kink_a_lane, guarantees.lanes_are_smooth),
        (lower_the_overpass, guarantees.cars_clear_the_edges),
        (park_on_a_lane, guarantees.parked_cars_are_out_of_the_way),
        (squeeze_in_a_lane, guarantees.streets_are_long_and_their_lanes_apart),
        (reverse_an_edge, guarantees.edges_enclose_the_road),
        (turn_all_lights_green, guarantees.lights_keep_conflicting_lanes_apart),
        (move_a_stop_sign, guarantees.stop_signs_stand_at_their_lines),
    ],
)
@pytest.mark.slow
def test_each_guarantee_notices_damage(damage, guarantee):
    scene = generate_town(*HIGHWAY_TOWN)
    guarantee(Survey(scene))
    damage(scene)
    with pytest.raises(AssertionError):
        guarantee(Survey(scene))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((0, 0, 3), "dece9ed6357aab75"),
        ((*HIGHWAY_TOWN, 3), "411cc33d090b984e"),
        ((2**70, 9, 6), "d4d9eb46688a9b0e"),
    ],
)
def test_a_town_has_the_same_bytes_everywhere(arguments, expected):
    assert digest(generate_town(*arguments)) == expected


def test_towns_differ_by_seed_and_by_index():
    keys = [(seed, index) for seed in range(3) for index in range(3)]
    towns = [generate_town(*key, size=1) for key in keys]
    assert len({digest(town) for town in towns}) == len(keys)
    assert [town.id for town in towns] == [town_id(*key, size=1) for key in keys]
    assert town_id(0, 17) == "town-0-17"


def test_global_random_state_is_left_alone():
    before = random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
    generate_town(0, 0, 1)
    assert before == (
        random.getstate(),
        np.random.get_state()[1].tolist(),
        np.random.get_state()[2],
    )


@pytest.mark.slow
def test_default_towns_are_the_documented_size():
    towns = default_towns()
    assert min(lane_length(town) for town in towns) >= 6000
    spans = [np.ptp(np.vstack([r.points for r in town.scene.roads]), axis=0)[:2] for town in towns]
    assert 400 <= np.median(spans) <= 450


@pytest.mark.slow
def test_the_largest_town_has_ten_times_the_lanes():
    town = Survey(generate_town(0, 0, 12))
    check_scene(town.scene)
    guarantees.lanes_form_one_graph(town)
    assert lane_length(town) > 10 * np.median([lane_length(town) for town in default_towns()])


def test_default_towns_are_varied():
    def share(has):
        return np.mean([bool(has(town)) for town in default_towns()])

    def islands(town):
        edges = town.roads("road_edge")
        return [edge for edge in edges if edge.subtype == 16 and not edge.points[:, 2].any()]

    assert 0.25 <= share(has_highway) <= 0.6
    assert share(islands) > 0.6
    assert share(lambda town: town.scene.signals) > 0.8
    assert share(lambda town: town.roads("stop_sign")) > 0.8
    assert share(lambda town: town.roads("crosswalk")) > 0.8
    assert share(lambda town: len(set(town.scene.tracks.length)) > 10) > 0.8
    assert {r.subtype for t in default_towns() for r in t.roads("road_line")} == {6, 7, 9, 11, 12}


def test_a_minority_of_forks_have_lights():
    for town in default_towns():
        lit = {signal.lane_id for signal in town.scene.signals}
        forks = [lane for lane in town.lanes.values() if len(lane.links) > 1]
        assert sum(lane.links[0] in lit for lane in forks) < len(forks) / 2


def test_every_highway_passes_over_a_street_and_has_ramps():
    for town in filter(has_highway, default_towns()):
        lanes = town.lanes.values()
        raised = [lane for lane in lanes if lane.points[:, 2].max() >= 6]
        streets = shapely.MultiLineString([lane.points for lane in lanes if lane.subtype == 2])
        assert len(raised) == 4
        for lane in raised:
            assert lane.speed_limit == 22
            assert shapely.LineString(lane.points).crosses(streets)
        assert sum(len(town.lanes[town.predecessors[r.id][0]].links) == 2 for r in raised) == 2
        assert sum(len(town.predecessors[r.links[0]]) == 2 for r in raised) == 2
        for kind in ("road_line", "road_edge"):
            assert max(road.points[:, 2].max() for road in town.roads(kind)) == 6.5


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        ((-1, 0, 3), "map_seed"),
        ((0.5, 0, 3), "map_seed"),
        ((0, -1, 3), "index"),
        ((0, 0, 0), "size"),
        ((0, 0, 13), "size"),
        ((0, 0, "3"), "size"),
    ],
)
def test_a_bad_argument_is_named(arguments, name):
    with pytest.raises(ConfigError, match=name):
        generate_town(*arguments)
