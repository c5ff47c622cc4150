from functools import cache

import numpy as np
import pytest

from drive import Drive
from drive.errors import ConfigError
from drive.scenes.check import check_scene
from drive.scenes.scene import Light, ObjectType
from drive.scenes.towns import generate_town
from tests.helpers.town_guarantees import steps, turns
from tests.scenes.towns import lively_guarantees as guarantees
from tests.scenes.towns.lively_guarantees import GUARANTEES, OFF_STREET, LivelySurvey
from tests.scenes.towns.samples import digest, first, reverse_an_edge, turn_all_lights_green

SIZES = [1, 1, 2, 2, *[3] * 12, 4, 6]


def lively(map_seed, index, size=3):
    return generate_town(map_seed, index, size, "lively")


@cache
def default_towns():
    return [LivelySurvey(lively(5, index)) for index in range(20)]


def turn_of(lane):
    headings = steps(lane)[1]
    return turns(headings[0], headings[-1])


@pytest.mark.parametrize(("index", "size"), list(enumerate(SIZES)))
@pytest.mark.slow
def test_a_lively_town_keeps_every_guarantee(index, size):
    town = LivelySurvey(lively(2, index, size))
    check_scene(town.scene)
    for guarantee in GUARANTEES:
        guarantee(town)


def main_lane(scene):
    return next(road for road in scene.roads if any(n.may_cross for n in road.neighbors or ()))


def move_a_parked_car(scene, point):
    scene.tracks.x[0], scene.tracks.y[0] = point[:2]


def cut_a_link(scene):
    main_lane(scene).links = ()


def kink_a_lane(scene):
    next(r for r in scene.roads if r.kind == "lane" and len(r.points) > 5).points[2, :2] += 1.0


def shift_the_edges(scene):
    for road in scene.roads:
        road.points[:, :2] += 1.5 * (road.kind == "road_edge")


def park_on_a_kerb(scene):
    move_a_parked_car(scene, first(scene, "road_edge").points[0])


def park_on_a_bike_lane(scene):
    move_a_parked_car(scene, LivelySurvey(scene).bike_lanes[0].points[0])


def park_in_a_car_park_aisle(scene):
    town = LivelySurvey(scene)
    aisles = [i for i in town.looping() if town.lanes[i].speed_limit == OFF_STREET]
    straight = [town.lanes[i].points for i in aisles if len(town.lanes[i].points) == 2]
    move_a_parked_car(scene, straight[0].mean(axis=0))


def swap_a_neighbours_side(scene):
    lane = main_lane(scene)
    lane.neighbors = tuple(n._replace(side="left") for n in lane.neighbors)


def move_a_stop_sign(scene):
    first(scene, "stop_sign").points[0, :2] += 20.0


def move_a_crosswalk(scene):
    corners = first(scene, "crosswalk").points
    corners += (corners[1] - corners[0]) / 2


@pytest.mark.parametrize(
    ("damage", "guarantee"),
    [
        (cut_a_link, guarantees.all_but_driveways_form_one_graph),
        (kink_a_lane, guarantees.lanes_are_smooth),
        (shift_the_edges, guarantees.buses_fit_on_main_roads),
        (park_on_a_kerb, guarantees.parked_things_touch_nothing),
        (park_on_a_bike_lane, guarantees.bike_lanes_are_clear),
        (park_in_a_car_park_aisle, guarantees.obstacles_leave_a_way_round),
        (swap_a_neighbours_side, guarantees.neighbours_lie_where_they_say),
        (reverse_an_edge, guarantees.edges_enclose_the_road),
        (turn_all_lights_green, guarantees.lanes_that_cross_on_green_have_one_that_yields),
        (move_a_stop_sign, guarantees.stop_signs_stand_at_their_lines),
        (move_a_crosswalk, guarantees.crosswalks_run_from_kerb_to_kerb),
    ],
)
@pytest.mark.slow
def test_each_guarantee_notices_damage(damage, guarantee):
    scene = lively(0, 0)
    guarantee(LivelySurvey(scene))
    damage(scene)
    with pytest.raises(AssertionError):
        guarantee(LivelySurvey(scene))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((0, 0, 3), "3d542cbe7882367c"),
        ((0, 3, 3), "096f621743cf41e4"),
        ((2**70, 9, 5), "ede482728dc5a434"),
    ],
)
def test_a_lively_town_has_the_same_bytes_everywhere(arguments, expected):
    assert digest(lively(*arguments)) == expected


def has_turn_pocket(town):
    """A lane that forks off another and ends beside it."""
    return any(
        town.predecessors[n.lane_id] == town.predecessors[lane.id] and n.start > 10
        for lane in town.lanes.values()
        for n in lane.neighbors
    )


def has_protected_left(town):
    left = [s for s in town.scene.signals if turn_of(town.lanes[s.lane_id]) > 1]
    straight = [s for s in town.scene.signals if abs(turn_of(town.lanes[s.lane_id])) < 0.3]
    return any(
        np.linalg.norm(a.stop_point - b.stop_point) < 4
        and ((a.states == Light.GREEN) & (b.states == Light.RED)).any()
        for a in left
        for b in straight
    )


def has_slip_road(town):
    return any(
        lane.yields and turn_of(lane) < -1 and town.shapes[i].length > 35
        for i, lane in town.lanes.items()
    )


def has_car_park(town):
    return any(town.lanes[i].speed_limit == OFF_STREET for i in town.looping())


@pytest.mark.parametrize(
    ("has", "share"),
    [
        (has_turn_pocket, 0.7),
        (has_protected_left, 0.5),
        (has_slip_road, 0.25),
        (has_car_park, 0.7),
        (lambda town: any(not lane.links for lane in town.lanes.values()), 0.9),
        (lambda town: any(not town.predecessors[i] for i in town.lanes), 0.9),
        (lambda town: town.bike_lanes, 0.7),
        (lambda town: town.blocked, 0.7),
        (lambda town: ObjectType.OTHER in town.scene.tracks.type, 0.4),
        (lambda town: max(lane.speed_limit for lane in town.lanes.values()) > 22, 0.25),
    ],
    ids=["pocket", "arrow", "slip", "car park", "in", "out", "bikes", "blocked", "works", "fast"],
)
@pytest.mark.slow
def test_many_default_towns_have_each_part(has, share):
    assert np.mean([bool(has(town)) for town in default_towns()]) >= share


@pytest.mark.slow
def test_the_largest_lively_town_is_a_valid_scene():
    check_scene(lively(0, 0, 12))


def test_the_setting_picks_the_style():
    with Drive(num_agents=8, num_maps=1, town_size=1, town_style="lively") as env:
        env.reset()
        lanes = [road for road in lively(0, 0, 1).roads if road.kind == "lane"]
        assert len(env.lane_graph("town-0-0")) == len(lanes)


def test_an_unknown_style_is_named():
    with pytest.raises(ConfigError, match=r"style.*'busy'"):
        generate_town(0, 0, style="busy")
