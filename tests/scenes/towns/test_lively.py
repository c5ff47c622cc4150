import itertools
from functools import cache

import numpy as np
import pytest

from drive import Drive
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.scenes.check import check_scene
from drive.scenes.pack.codec import content_digest
from drive.scenes.scene import Light, ObjectType
from drive.scenes.towns import generate_town
from tests.helpers.town_guarantees import steps, turns
from tests.scenes.towns import lively_guarantees as guarantees
from tests.scenes.towns.lively_guarantees import GUARANTEES, OFF_STREET, LivelySurvey
from tests.scenes.towns.samples import digest, first, reverse_an_edge, turn_all_lights_green

SIZES = [1, 1, 2, 2, *[3] * 12, 4, 6]
WITH_EVERY_PART = 1  # the index of a town that each damage below can be done to


def lively(map_seed, index, size=3):
    return generate_town(map_seed, index, size, "lively")


@cache
def default_towns():
    return [LivelySurvey(lively(5, index)) for index in range(20)]


def turn_of(town, lane_id):
    """Positive across the oncoming traffic."""
    headings = steps(town.lanes[lane_id])[1]
    return turns(headings[0], headings[-1]) * (-1 if town.keeps_left else 1)


@pytest.mark.parametrize(("index", "size"), list(enumerate(SIZES)))
@pytest.mark.slow
def test_a_lively_town_keeps_every_guarantee(index, size):
    town = LivelySurvey(lively(2, index, size))
    check_scene(town.scene)
    for guarantee in GUARANTEES:
        guarantee(town)


@pytest.mark.parametrize("index", [0, 2])
def test_a_cramped_town_has_sharp_turns_which_the_reactive_driver_takes(index):
    town = LivelySurvey(generate_town(2, index, 3, "cramped"))
    check_scene(town.scene)
    for guarantee in set(GUARANTEES) - {
        guarantees.lanes_are_smooth,
        guarantees.cars_clear_the_edges,
    }:
        guarantee(town)
    with pytest.raises(AssertionError):
        guarantees.lanes_are_smooth(town)
    long = {"goal_behavior": "new_goal", "episode_length": 300, "town_style": "cramped"}
    summary = evaluate("idm", map_dir=[town.scene], **long).summary()
    assert summary["incidents_per_km"] == 0 and summary["distance"] > 120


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


def lengthen_a_cycle(scene):
    """Of a light that cars reach soon after another."""
    town = LivelySurvey(scene)
    signal = next(second for _, second in guarantees.close_lights(town))
    signal.states = np.tile(signal.states, 2)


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
        (lengthen_a_cycle, guarantees.close_lights_share_their_cycle),
        (move_a_stop_sign, guarantees.stop_signs_stand_at_their_lines),
        (move_a_crosswalk, guarantees.crosswalks_run_from_kerb_to_kerb),
    ],
)
@pytest.mark.slow
def test_each_guarantee_notices_damage(damage, guarantee):
    scene = lively(0, WITH_EVERY_PART)
    guarantee(LivelySurvey(scene))
    damage(scene)
    with pytest.raises(AssertionError):
        guarantee(LivelySurvey(scene))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((0, 0, 3), "9b90ea6a9933912f"),
        ((0, 3, 3), "1a388a13d60e2ffb"),
        ((2**70, 9, 5), "428aab054468e4b9"),
    ],
)
def test_a_lively_town_has_the_same_bytes_everywhere(arguments, expected):
    assert digest(lively(*arguments)) == expected


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((0, 0, 3), 0x347874308C7B0F5E),
        ((0, 1, 3), 0x7E4DC871946BCD8B),
        ((0, 2, 3), 0xC7BBF9C9E3D9BAEC),
        ((0, 3, 3), 0x70A18EB0209982D9),
        ((0, 4, 3), 0xFF6BA1B574A329FD),
        ((0, 5, 3), 0xDE68C8A89BF68D4C),
        ((1, 0, 1), 0xCA445E18EDF05C4),
        ((1, 1, 2), 0x4A72D7011DF74AA9),
        ((1, 2, 1), 0x6B64D072ABA8627E),
        ((1, 3, 2), 0xD1B1A4D7788AACE9),
        ((1180591620717411303424, 9, 5), 0x5E6AFD3A419387CF),
    ],
)
def test_version_1_is_the_town_that_snapshots_of_release_0_2_name(arguments, expected):
    """The digests are those that the release gave. They must never change."""
    assert content_digest(generate_town(*arguments, "lively", version=1)) == expected


def has_turn_pocket(town):
    """A lane that forks off another and ends beside it."""
    return any(
        town.predecessors[n.lane_id] == town.predecessors[lane.id] and n.start > 10
        for lane in town.lanes.values()
        for n in lane.neighbors
    )


def has_protected_left(town):
    left = [s for s in town.scene.signals if turn_of(town, s.lane_id) > 1]
    straight = [s for s in town.scene.signals if abs(turn_of(town, s.lane_id)) < 0.3]
    return any(
        np.linalg.norm(a.stop_point - b.stop_point) < 4
        and ((a.states == Light.GREEN) & (b.states == Light.RED)).any()
        for a in left
        for b in straight
    )


def has_slip_road(town):
    return any(
        lane.yields and turn_of(town, i) < -1 and town.shapes[i].length > 35
        for i, lane in town.lanes.items()
    )


def has_car_park(town):
    return any(town.lanes[i].speed_limit == OFF_STREET for i in town.looping())


def streets(town):
    """The lanes that are too long to lie within a junction."""
    return [lane for i, lane in town.lanes.items() if town.shapes[i].length > 70]


def has_close_kerb(town):
    middles = [town.shapes[lane.id].interpolate(0.5, normalized=True) for lane in streets(town)]
    rooms = town.edges[0].query_nearest(middles, return_distance=True, all_matches=False)[1]
    return any(rooms < [lane.width / 2 + 0.25 for lane in streets(town)])


def has_sharp_bend(town):
    """Of under 20 m radius."""
    return any(
        (20 * abs(turns(headings[:-1], headings[1:])) > (lengths[:-1] + lengths[1:]) / 2).sum() > 5
        for lengths, headings in map(steps, streets(town))
    )


def has_skewed_junction(town):
    """A turn of more than 120 degrees."""
    return any(
        abs(turn_of(town, i)) > 2.1 and town.shapes[i].length < 70 and lane.yields
        for i, lane in town.lanes.items()
    )


VARIETY = {
    "narrow": (lambda town: min(lane.width for lane in town.lanes.values()) < 3.0, 0.3),
    "kerb": (has_close_kerb, 0.5),
    "bend": (has_sharp_bend, 0.4),
    "skew": (has_skewed_junction, 0.2),
    "left": (lambda town: town.keeps_left, 0.15),
    "right": (lambda town: not town.keeps_left, 0.6),
}


@pytest.mark.parametrize(("has", "share"), VARIETY.values(), ids=VARIETY)
@pytest.mark.slow
def test_default_towns_vary_as_real_maps_do(has, share):
    assert np.mean([bool(has(town)) for town in default_towns()]) >= share


@pytest.mark.slow
def test_the_core_finds_every_lane_on_a_loop_drivable():
    for town in default_towns():
        with Drive(map_dir=[town.scene], num_agents=1) as env:
            graph = env.lane_graph(town.scene.id)
        lanes = zip(town.roads("lane"), graph, strict=True)
        assert town.looping(town.blocked) <= {road.id for road, lane in lanes if lane["usable"]}


@pytest.mark.slow
def test_a_short_street_between_lights_mostly_turns_green_at_both_ends_at_once():
    """Mostly, since streets that form a loop cannot all do so."""

    def turns_green(signal):
        green = signal.states == Light.GREEN
        return (green & ~np.roll(green, 1)).argmax()

    together = [
        turns_green(ours) == turns_green(theirs)
        for town in default_towns()
        for ours, theirs in facing_lights(town)
    ]
    assert len(together) > 20 and np.mean(together) > 0.8


def facing_lights(town):
    """Those for going straight on at the two ends of a short street."""
    ahead = {b for _, b in guarantees.close_lights(town) if abs(turn_of(town, b.lane_id)) < 0.5}
    for a, b in itertools.combinations(sorted(ahead, key=lambda signal: signal.lane_id), 2):
        headings = [steps(town.lanes[signal.lane_id])[1][0] for signal in (a, b)]
        way = (a.stop_point - b.stop_point)[:2]
        along = way @ [np.cos(headings[0]), np.sin(headings[0])]
        if abs(turns(*headings)) > 2.8 and 0.8 * np.hypot(*way) < along < guarantees.CLOSE_LIGHTS:
            yield a, b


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


def test_an_unknown_version_is_named():
    with pytest.raises(ConfigError, match=r"version.*not 3"):
        generate_town(0, 0, style="lively", version=3)


def test_an_unknown_style_is_named():
    with pytest.raises(ConfigError, match=r"style.*'busy'"):
        generate_town(0, 0, style="busy")
