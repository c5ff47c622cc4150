"""The lane graph, goals along it, and random spawn."""

import numpy as np
import pytest
import shapely

from drive import Scene
from drive.scenes.scene import BIKE_LANE
from tests.helpers.reference import contact, sight
from tests.helpers.running import (
    COAST,
    TOWNS,
    block,
    digest,
    driver,
    hold,
    play,
    select,
    started,
    steps_of,
)
from tests.helpers.scenes import line, logged, posed, ring


def fork(links, gap=0.0):
    """A lane that goes on straight, and also bends left."""
    return [
        line("lane", (0, 0), (20, 0), id=1, links=links, speed_limit=15.0),
        line("lane", (20 + gap, 0), (200, 0), id=2),
        line("lane", (20 + gap, 0), (24, 0), (104, 60), id=3),
    ]


def lane_block(roads, x=5.0, y=0.0, heading=0.0, goal=(64, 30), **details):
    scene = posed([x], y, heading, roads=roads, goal=goal, **details)
    return block(play(scene, observe_lanes=True), "lane")


def test_an_agent_knows_its_offset_heading_error_and_speed_limit():
    seen = lane_block(fork((2, 3)), y=0.7, heading=0.2)
    expected = {"on_lane": 1, "offset": 0.7, "lane_sin": np.sin(-0.2), "speed_limit": 15}
    assert {name: seen[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert not any(lane_block(fork((2, 3)), y=-9.0).values())


def test_of_two_lanes_it_is_on_the_one_in_its_direction_and_on_its_level():
    roads = [
        line("lane", (0, 0, 0), (99, 0, 0), speed_limit=10.0),
        line("lane", (99, 1, 0), (0, 1, 0), speed_limit=20.0),
        line("lane", (0, 0.5, 8), (99, 0.5, 8), speed_limit=30.0),
    ]
    for heading, z, limit in [(0, 0.8, 10), (np.pi, 0.8, 20), (0, 8.8, 30)]:
        assert lane_block(roads, 50.0, 0.6, heading, z=z)["speed_limit"] == pytest.approx(limit)


@pytest.mark.parametrize(
    ("links", "gap", "turns"),
    [((2, 3), 0, True), (None, 0, True), (None, 0.3, True), ((2,), 0, False), (None, 3, False)],
)
def test_the_way_to_the_goal_follows_given_or_inferred_links(links, gap, turns):
    seen = lane_block(fork(links, gap))
    way = [seen[name] for name in ("route_distance", "near_x", "near_y", "far_x", "far_y")]
    assert (way == pytest.approx([69, 10, 0, 27.8, 6.6], abs=0.35)) == turns


def test_inferred_links_give_the_same_run_as_stated_ones():
    settings = {"goal_behavior": "new_goal", "observe_lanes": True, "goal_radius": 25.0}
    assert digest(play(ring(linked=False), **settings)) == digest(play(ring(), **settings))


def test_new_goals_lie_ahead_on_the_lanes_for_thousands_of_steps():
    alone = {"min_agents_per_world": 1, "max_agents_per_world": 1, "action_type": "continuous"}
    distances = {"min_goal_distance": 30.0, "max_goal_distance": 60.0}
    env = play(ring(), goal_behavior="new_goal", episode_length=3000, **alone, **distances)
    ahead, infos = [], []
    for step in range(1, 3001):
        _, rewards, terminals, truncations, new = env.step(env.idm_actions())
        infos += new
        assert (terminals[0], truncations[0], env.masks[0]) == (False, step == 3000, True)
        if rewards[0] and step < 3000:
            car = driver(env)
            goal = car["goal_x"] + 1j * car["goal_y"]
            assert (rewards[0], abs(goal)) == pytest.approx((1, 60), abs=0.05)
            ahead.append(60 * np.angle(goal / sight.place(car)))
    assert 29.5 < min(ahead) < 35
    assert 55 < max(ahead) < 60.5
    [info] = infos
    assert (info["n"], info["score"]) == (1, 1)
    assert info["goals"] == info["episode_return"] >= len(ahead) > 50


def test_scattered_goals_keep_clear_of_the_kerb_and_of_oncoming_lanes():
    roads = [line("lane", (0, 0), (900, 0)), line("lane", (900, 4), (0, 4))]
    roads += [line("road_edge", (0, -6), (900, -6)), line("road_edge", (900, 6), (0, 6))]
    env = started(map_dir=[Scene("wide", roads)], num_agents=1024, goal_scatter=9.0)
    cars = select(env.agent_state(), env.masks)
    east = np.cos(cars["heading"]) > 0
    # Half of a car's width is at least 0.85 m, and the other lane begins 2.5 m from a car's own.
    assert -5.15 < cars["goal_y"][east].min() < -4.5
    assert 2 < cars["goal_y"][east].max() < 2.6
    assert 1.4 < cars["goal_y"][~east].min() < 2
    assert 4.7 < cars["goal_y"][~east].max() < 5.15


@pytest.mark.parametrize(("steps", "score", "completed"), [(2, 0, 0), (10, 1, 1), (20, 0, 1)])
def test_under_new_goal_success_is_a_goal_and_no_incident(steps, score, completed):
    roads = [line("lane", (-9, 0), (500, 0)), line("road_edge", (18, 0.9), (19, 0.9))]
    scene = posed([0.0], speed=10.0, goal=(4.5, 0), roads=roads)
    [info] = hold(play(scene, goal_behavior="new_goal", episode_length=steps), steps=steps)["infos"]
    assert (info["score"], info["completion_rate"]) == (score, completed)


def test_where_the_lanes_end_new_goal_truncates_and_starts_a_new_life():
    scene = posed([0.0], speed=10.0, goal=(6.5, 0), roads=[line("lane", (-9, 0), (9, 0))])
    env = play(scene, goal_behavior="new_goal", keep_final_observations=True)
    seen = hold(env, steps=5)
    assert (steps_of(seen["terminals"]), steps_of(seen["truncations"])) == ([], [5])
    assert env.final_observations.any()
    assert not np.array_equal(env.final_observations, env.observations)
    assert driver(env)["x"] == pytest.approx(0, abs=1e-3)


def test_a_dead_end_on_the_last_step_is_one_episode():
    scene = posed([0.0], speed=10.0, goal=(6.5, 0), roads=[line("lane", (-9, 0), (9, 0))])
    [info] = hold(play(scene, goal_behavior="new_goal", episode_length=5), steps=5)["infos"]
    assert (info["n"], info["score"]) == (1, 1)


def check_spawn(env, scene, world=0):
    """Drivers are clear of everything, and on a lane in its direction."""
    state = env.state()
    state = select(state, state["world"] == world)
    boxes, cars = contact.boxes(state), np.flatnonzero(state["row"] >= 0)
    mine, theirs = shapely.STRtree(boxes).query(boxes[cars], "intersects")
    level = abs(state["z"][cars[mine]] - state["z"][theirs]) < 2
    assert (cars[mine] == theirs)[level].all()
    edges, lanes = contact.Edges(scene), contact.segments(scene, "lane")
    ends = sight.flat(lanes)
    directions = np.exp(1j * np.angle(ends[:, 1] - ends[:, 0]))
    for car in (select(state, index) for index in cars):
        assert not edges.touched_by(contact.Sweep(car, car))[0]
        aligned = (directions / sight.facing(car)).real > np.cos(0.2)
        aligned &= abs(lanes[:, :, 2] - (car["z"] - car["height"] / 2)).min(1) < 1
        assert sight.distance_to(np.array([sight.place(car)]), ends[aligned]) < 0.03
        assert sight.distance_to(np.array([car["goal_x"] + 1j * car["goal_y"]]), ends) < 0.03
    return select(state, cars)


def test_spawns_are_free_on_road_aligned_varied_and_new_each_episode():
    env = started(**TOWNS, num_agents=150, episode_length=2, resample_frequency=0, traffic="idm")
    scenes, places = [env.scene(id) for id in env.scene_ids], set()
    for _ in range(2):
        assert env.masks.all()
        worlds = [check_spawn(env, scene, world) for world, scene in enumerate(scenes)]
        places.update(np.concatenate([sight.place(cars) for cars in worlds]))
        hold(env, steps=2)
    assert len(places) == 300
    assert np.ptp(worlds[0]["length"]) > 1
    assert len({len(cars["id"]) for cars in worlds[:-1]}) > 1


@pytest.mark.slow
def test_512_agents_fit_in_one_world():
    sizes = {"min_agents_per_world": 512, "max_agents_per_world": 512, "num_agents": 512}
    env = started(num_maps=1, town_size=6, **sizes)
    [id] = env.scene_ids
    assert len(check_spawn(env, env.scene(id))["id"]) == 512
    assert hold(env)["masks"].all()


def test_the_number_of_drivers_keeps_to_its_range_and_surplus_ones_are_not_spawned():
    env = started(map_dir=[ring()], num_agents=400, min_agents_per_world=3, max_agents_per_world=6)
    state = env.state()
    assert set(np.bincount(state["world"])[:-1]) == {3, 4, 5, 6}
    assert sorted(state["row"]) == list(range(400))


def test_a_logged_map_spawns_among_its_parked_cars_for_a_share_of_draws():
    frames = np.arange(5.0)
    scene = logged([frames, 20 + 0 * frames], roads=ring().roads)
    env = started(
        map_dir=[scene],
        num_agents=300,
        random_spawn=0.25,
        min_agents_per_world=1,
        max_agents_per_world=1,
    )
    state = env.state()
    spawned = state["id"][state["row"] >= 0] > 1
    assert 50 < spawned.sum() < 100
    assert (state["id"] == 1).sum() == 300
    assert (state["id"] == 0).sum() == 300 - spawned.sum()


def test_nobody_spawns_on_a_bike_lane():
    bikes = line("lane", (100, 0), (900, 0), subtype=BIKE_LANE)
    env = started(map_dir=[Scene("bikes", [*ring().roads, bikes])], num_agents=200)
    assert env.state()["x"].max() < 61


@pytest.mark.slow
def test_spawning_on_real_maps(data_dir):
    env = started(map_dir=data_dir / "bench", num_agents=250, random_spawn=1.0)
    assert env.masks.all()
    for world, id in enumerate(env.scene_ids):
        check_spawn(env, env.scene(id), world)


@pytest.mark.parametrize(("goal_x", "ends"), [(95.0, [6]), (130.0, [6]), (107.0, [])])
def test_at_the_end_of_the_lanes_a_drawn_goal_is_missed_unless_it_is_just_ahead(goal_x, ends):
    scene = posed(5.0, roads=[line("lane", (0, 0, 0), (100, 0, 0))])
    alone = {"random_spawn": 1.0, "min_agents_per_world": 1, "max_agents_per_world": 1}
    env = play(scene, goal_behavior="new_goal", episode_length=20, **alone)
    env.set_state(0, x=94.5, y=0.0, heading=0.0, speed=10.0, goal_x=goal_x, goal_y=5.0)
    assert steps_of(hold(env, COAST, 8)["truncations"]) == ends


@pytest.mark.parametrize(("goal", "ends"), [({}, []), ({"goal_x": 130.0, "goal_y": 5.0}, [6])])
def test_of_a_logged_drivers_goals_only_the_logs_own_may_lie_beyond_the_lanes(goal, ends):
    scene = posed(5.0, goal=(130.0, 0.0), roads=[line("lane", (0, 0, 0), (100, 0, 0))])
    env = play(scene, goal_behavior="new_goal", episode_length=20)
    env.set_state(0, x=94.5, y=0.0, heading=0.0, speed=10.0, **goal)
    assert steps_of(hold(env, COAST, 8)["truncations"]) == ends


@pytest.mark.parametrize(("gap", "exits"), [(9.0, [1, 2]), (11.0, [])])
def test_a_link_across_a_cropped_part_of_the_map_is_left_out(gap, exits):
    env = play(posed(5.0, roads=fork((2, 3), gap)))
    assert list(env.lane_graph(env.scene_ids[0])[0]["exits"]) == exits
