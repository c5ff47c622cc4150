"""The area rule: a car is off-road while any part of it is off the drivable surface."""

import functools

import numpy as np
import pytest

from drive import Drive, ObjectType, Scene, Tracks, load_scenes
from tests.helpers.running import COAST, hold, play, random_actions, started, steps_of
from tests.helpers.scenes import line, logged, posed, ring

AREA = {"offroad_rule": "area"}
LANE = line("lane", (-100, 0), (100, 0))
RIGHT = line("road_edge", (-100, -4), (100, -4))
LEFT = line("road_edge", (100, 4), (-100, 4))
STREET = [LANE, RIGHT, LEFT]
BROKEN = [line("road_edge", (-100, -4), (-20, -4)), line("road_edge", (20, -4), (100, -4))]


def is_off(roads, x, y, heading=0.0, z=0.8, **details):
    env = play(posed([x], y, heading, z=z, roads=roads, **details), **AREA)
    hold(env)
    assert env.state()["offroad"].tolist() == env.agent_state()["offroad"].tolist()
    return env.agent_state()["offroad"][0]


def reverse(road):
    return line(road.kind, *road.points[::-1])


def lifted(road, z):
    return line(road.kind, *(road.points[:, [1, 0, 2]] * (-1, 1, 0) + (0, 0, z)))


@pytest.mark.parametrize(("rule", "last"), [("edge", 6), ("area", 20)])
def test_a_car_past_the_kerb_is_off_road_until_it_is_back(rule, last):
    scene = posed([0.0], 0.0, np.pi / 2, speed=10.0, roads=STREET)
    seen = hold(
        play(scene, offroad_rule=rule, episode_length=20, reward_offroad_collision=-1), steps=20
    )
    assert steps_of(seen["rewards"]) == list(range(2, last + 1 + (rule == "edge")))
    assert seen["infos"][0]["offroad_events"] == 1
    back = posed([0.0], 10.0, -np.pi / 2, speed=10.0, roads=STREET)
    steps = steps_of(hold(play(back, offroad_rule=rule), steps=11)["rewards"])
    assert steps == list(range(4 if rule == "edge" else 1, 10))


@pytest.mark.parametrize("roads", [STREET, [RIGHT, LEFT], [LANE, reverse(RIGHT), reverse(LEFT)]])
@pytest.mark.parametrize(
    ("x", "y", "off"),
    [(0, 0, 0), (0, 3, 0), (0, 3.1, 1), (0, -8, 1), (0, 900, 1), (150, 2, 0), (150, 9, 1)],
)
def test_a_cropped_street_runs_on_whichever_way_its_edges_point(roads, x, y, off):
    assert is_off(roads, x, y) == off


@pytest.mark.parametrize(("y", "off"), [(-3, False), (-3.1, True), (-5.5, True), (-30, True)])
def test_a_gap_in_an_edge_is_closed(y, off):
    assert is_off([LANE, LEFT, *BROKEN], 0, y) == off


@pytest.mark.parametrize(("radius", "off"), [(61.8, False), (62.2, True), (70, True)])
def test_a_gap_in_a_bend_is_closed_along_the_bend(radius, off):
    roads = ring().roads
    roads[-1].points = roads[-1].points[10:-10]
    assert is_off(roads, radius, 0, np.pi / 2) == off


@pytest.mark.parametrize(
    "way_in",
    [line("lane", (0, 0), (0, -40)), line("driveway", (-3, -4), (-3, -40), (3, -40), (3, -4))],
)
def test_a_gap_that_is_a_way_in_stays_open(way_in):
    kerbs = [line("road_edge", (-100, -4), (-3, -4)), line("road_edge", (3, -4), (100, -4))]
    roads = [LANE, LEFT, *kerbs, way_in]
    assert not any(is_off(roads, 0, y, np.pi / 2) for y in (-3, -5, -20))
    assert is_off(roads, 10, -20, np.pi / 2)


def test_all_of_the_box_must_be_in_a_driveway():
    roads = [*STREET, line("driveway", (-3, -4), (-3, -40), (3, -40), (3, -4))]
    assert [is_off(roads, x, -20, np.pi / 2) for x in (2.0, 2.1)] == [False, True]


def test_a_barrier_has_road_on_both_sides():
    lanes = [line("lane", (-100, -3), (100, -3)), line("lane", (100, 3), (-100, 3))]
    kerbs = [line("road_edge", (-100, -9), (100, -9)), line("road_edge", (100, 9), (-100, 9))]
    roads = [*lanes, *kerbs, line("road_edge", (-100, 0), (100, 0))]
    assert [is_off(roads, 0, y) for y in (-1.1, 0, 1.1, 11)] == [False, True, False, True]


def test_lanes_stand_in_for_missing_edges():
    assert [is_off([LANE], 0, y) for y in (3, -3, 9)] == [False, False, True]
    assert not is_off([*STREET, line("lane", (100, 20), (-100, 20))], 0, 19)
    assert not is_off([], 0, 0)


@pytest.mark.parametrize(
    ("x", "y", "below", "above"), [(0, 0, 0, 0), (3.9, 0, 0, 1), (9, 0, 0, 1), (0, 9, 1, 0)]
)
def test_a_bridge_is_no_road_for_those_under_it(x, y, below, above):
    roads = [*STREET, *(lifted(road, 6) for road in STREET)]
    assert (is_off(roads, x, y), is_off(roads, x, y, np.pi / 2, z=6.8)) == (below, above)


def test_the_middle_of_a_wide_road_under_a_bridge_is_road():
    kerbs = [line("road_edge", (-99, -20), (99, -20)), line("road_edge", (99, 20), (-99, 20))]
    assert not is_off([LANE, *kerbs, *(lifted(road, 6) for road in STREET)], 4.5, 1.7)


def test_a_field_is_no_road_where_the_nearest_one_is_on_another_level():
    ramp = [(-100, 0), (0, 0), (20, 9), (22, 9)]
    ends = [(x, -4, z) for x, z in ramp] + [(x, 4, z) for x, z in ramp[::-1]]
    assert is_off([line("road_edge", *ends, ends[0])], 40, 0)


def test_pedestrians_are_exempt():
    scene = posed([0.0], 9.0, roads=STREET, type=ObjectType.PEDESTRIAN)
    assert not hold(play(scene, control_mode="control_agents", **AREA))["rewards"].any()


@pytest.mark.parametrize(("parked", "off"), [(0, True), (1, True), (2, False)])
def test_a_logged_path_among_parked_cars_is_paved(parked, off):
    x = np.vstack([np.linspace(0, 30, 31), *(np.full(31, 6.0 * k) for k in range(parked))])
    y = np.array([20.0] + [26.0] * parked)[:, None]
    env = play(logged(x, y, z=0.8, roads=STREET), **AREA)
    assert hold(env, steps=30)["rewards"].all(axis=0).tolist() == [off]
    env.set_state(0, y=40.0)
    hold(env)
    assert env.agent_state()["offroad"][0]


def test_a_jump_is_judged_where_it_lands():
    env = play(posed([0.0], roads=STREET), **AREA)
    for y, off in [(0, False), (9, True), (-9, True), (1, False)]:
        env.set_state(0, y=y)
        assert hold(env)["rewards"].any() == env.agent_state()["offroad"][0] == off


def surface_of(shapely, scene):
    """For a level map whose edges are closed rings."""
    edges = [road.points[:, :2] for road in scene.roads if road.kind == "road_edge"]
    return functools.reduce(shapely.symmetric_difference, map(shapely.Polygon, edges))


def agreement(scene, moves):
    """Checks each car that is not within 3 cm of a change, and returns the share that is off."""
    shapely = pytest.importorskip("shapely")
    from tests.helpers.reference.contact import boxes

    surface = surface_of(shapely, scene)
    within, around = surface.buffer(-0.03), surface.buffer(0.03)
    shapely.prepare([within, around])
    env = started(
        map_dir=[scene], num_agents=200, max_roads=0, max_partners=0, goal_radius=0.01, **AREA
    )
    rng, verdicts = np.random.default_rng(0), []
    low, high = np.reshape(surface.buffer(20).bounds, (2, 2))
    for step in range(60 if moves else 15):
        rows = np.flatnonzero(env.masks)
        before = boxes(env.agent_state())[rows]
        if not moves:
            x, y = rng.uniform(low, high, (len(rows), 2)).T
            env.set_state(rows, x=x, y=y, heading=rng.uniform(-4, 4, len(rows)), speed=0.0)
        env.step(random_actions(env, rng) if moves else np.full(200, COAST))
        state = env.agent_state()
        after, off = boxes(state)[rows], state["offroad"][rows]
        swept = shapely.convex_hull(shapely.union(before, after)) if moves and step else after
        assert off[~shapely.contains(around, after)].all()
        assert not off[shapely.contains(within, swept)].any() or (moves and not step)
        verdicts += off.tolist()
    return np.mean(verdicts)


@pytest.mark.parametrize("moves", [False, True])
@pytest.mark.parametrize("style", ["plain", "lively"])
def test_it_agrees_with_shapely_in_towns(style, moves):
    env = Drive(num_agents=1, num_maps=2, town_size=2, town_style=style)
    for id in env.all_scene_ids:
        town = env.scene(id)
        roads = [road for road in town.roads if road.kind != "driveway"]
        level = [line(r.kind, *r.points[:, :2], id=r.id, links=r.links) for r in roads]
        assert 0.02 < agreement(Scene(id, level, Tracks.from_poses()), moves) < 0.98


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Town02", "Town10HD", "Town01"])
def test_it_agrees_with_shapely_on_opendrive_maps(data_dir, name):
    [scene] = load_scenes(data_dir / "opendrive" / f"{name}.xodr")
    assert 0.5 < agreement(scene, moves=False) < 0.98


@pytest.mark.slow
def test_few_logged_drivers_are_off_the_surface_run_a_light_or_go_the_wrong_way(data_dir):
    scenes = list(load_scenes(data_dir / "scenarionet_val"))
    counts = dict.fromkeys(("n", "offroad_rate", "red_light_rate", "wrong_way_rate"), 0)
    for scene in scenes:
        env = play(scene, action_type="continuous", max_roads=0, max_partners=0, **AREA)
        infos = []
        while not infos:  # until the world starts again
            infos = env.step(env.expert_actions())[-1]
        for key in counts:
            counts[key] += infos[0]["n"] * (1 if key == "n" else infos[0][key])
    assert counts["offroad_rate"] < 0.02 * counts["n"]
    assert max(counts["red_light_rate"], counts["wrong_way_rate"]) < 0.01 * counts["n"]


def test_by_default_a_car_far_beyond_the_kerb_is_off_the_road():
    env = play(posed([0.0], 0.0, np.pi / 2, speed=10.0, roads=STREET))
    hold(env, steps=14)
    assert env.agent_state()["offroad"][0]


def test_a_logged_way_from_beyond_the_map_onto_its_roads_is_paved():
    env = play(logged([np.zeros(41)], [np.linspace(40, 0, 41)], -np.pi / 2, roads=STREET))
    assert not hold(env, steps=25)["rewards"].any()


@pytest.mark.parametrize("direction", [1, -1])
def test_two_kerbs_that_are_drawn_the_same_way_have_the_road_between_them(direction):
    kerbs = [line("road_edge", (-99 * direction, y), (99 * direction, y)) for y in (-4, 4)]
    env = play(posed([0.0], roads=kerbs))
    for y, off in [(0, False), (2, False), (-2, False), (9, True), (-9, True)]:
        env.set_state(0, y=y)
        assert hold(env)["rewards"].any() == off
