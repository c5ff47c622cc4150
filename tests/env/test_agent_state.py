"""Reading and writing the rows' state, and the lanes that it refers to."""

import copy

import numpy as np
import pytest

from drive import Road, Scene
from drive.errors import ConfigError
from drive.scenes.scene import Neighbor
from tests.helpers.running import (
    BRIEF,
    COAST,
    VARIANTS,
    block,
    digest,
    driver,
    hold,
    outputs,
    play,
    random_actions,
    started,
)
from tests.helpers.scenes import line, numbered, posed, racers, ring

SHARED = ("world", "id", "x", "y", "z", "heading", "speed", "goal_x", "goal_y", "length", "width")


@pytest.mark.parametrize("variant", VARIANTS)
def test_rows_that_go_on_agree_with_state_and_asking_changes_nothing(variant):
    env, rng = started(**VARIANTS[variant]), np.random.default_rng(0)
    for _ in range(30):
        _, _, terminals, truncations, _ = env.step(random_actions(env, rng))
        before, agents, objects = env.snapshot(), env.agent_state(), env.state()
        assert env.snapshot() == before
        shown = (objects["row"] >= 0) & ~(terminals | truncations)[objects["row"]]
        for key in SHARED:
            assert np.array_equal(agents[key][objects["row"][shown]], objects[key][shown]), key
        twin = copy.deepcopy(env).agent_state()
        assert all(np.array_equal(twin[key], values) for key, values in agents.items())


@pytest.mark.parametrize(
    "settings",
    [
        {"goal_behavior": "remove"},
        {"goal_behavior": "respawn"},
        {"goal_behavior": "stop"},
        {"goal_radius": 0.1, "episode_length": 5},
        {"goal_radius": 0.1, "resample_frequency": 5, "stagger": False},
    ],
)
def test_a_row_that_ended_shows_its_last_state(settings):
    env = play(racers(5, 5000), **settings)
    ended = hold(env, steps=5)
    assert (ended["terminals"] | ended["truncations"])[-1, 0]
    state = env.agent_state()
    assert (state["x"][0], state["speed"][0], state["time"][0]) == pytest.approx((5, 10, 0.5))
    hold(env)
    assert env.agent_state()["x"][0] == pytest.approx(env.state()["x"][0] if env.masks[0] else 5)


def test_a_crash_that_removes_a_row_shows_with_its_scene():
    wall = line("road_edge", (3, -5), (3, 5))
    env = play(posed([0], speed=10, roads=[wall]), num_agents=2, offroad_behavior="remove")
    hold(env)
    state = env.agent_state()
    assert state["offroad"].tolist() == [True, False]
    assert state["world"].tolist() == [0, -1]
    assert env.all_scene_ids[state["scene"][0]] == "posed"
    assert env.episode_stats()["scene"].tolist() == [0, -1]


def test_an_episode_keeps_its_scene_across_a_resample():
    env = started(map_dir=numbered(9), num_agents=20, resample_frequency=3, stagger=False)
    before = env.scene_ids
    hold(env, steps=5)
    assert [env.all_scene_ids[i] for i in env.episode_stats()["scene"]] == before != env.scene_ids


@pytest.mark.parametrize("observe_lanes", [False, True])
def test_lane_indexes_the_lane_graph(observe_lanes):
    env = started(**BRIEF, observe_lanes=observe_lanes)
    for _ in range(8):
        env.step(env.idm_actions())
    state, graphs = env.agent_state(), [env.lane_graph(id) for id in env.scene_ids]
    for row in np.flatnonzero(env.masks):
        points = graphs[state["world"][row]][state["lane"][row]]["points"][:, :2]
        dense = np.linspace(points[:-1], points[1:], 50).reshape(-1, 2)
        assert np.hypot(*(dense - (state["x"][row], state["y"][row])).T).min() < 1.2
    assert play(racers(5)).agent_state()["lane"].tolist() == [-1]


def test_the_lane_graph_shows_inferred_links():
    lanes = play(ring(linked=False)).lane_graph("ring")
    assert [lane["exits"] for lane in lanes] == [(1,), (2,), (3,), (0,)]
    np.testing.assert_allclose(lanes[1]["points"][0], (0, 60, 0), atol=1e-4)
    assert lanes[0]["length"] == pytest.approx(30 * np.pi, rel=1e-3)
    assert (lanes[0]["speed_limit"], lanes[0]["usable"]) == (pytest.approx(13.4), True)


def test_neighbours_come_from_the_source_or_else_from_the_geometry():
    solid = Neighbor(12, "right", 0, 50, may_cross=False)
    roads = [
        line("lane", (5, 5), id=10),  # without length, so no lane for the core
        line("lane", (0, 3.5), (100, 3.5), id=11, neighbors=(solid, solid._replace(lane_id=99))),
        line("lane", (0, 0), (100, 0), id=12),
        line("lane", (40, -3.5), (100, -3.5)),
        line("lane", (40, -3.5), (0, -3.5)),  # oncoming
        line("lane", (0, -3.5, 6), (30, -3.5, 6)),  # on a bridge
    ]
    left, middle, *_ = play(Scene("s", roads), max_agents_per_world=1).lane_graph("s")
    assert left["neighbors"] == (solid._replace(lane_id=1),)
    assert [(n.lane_id, n.side) for n in middle["neighbors"]] == [(0, "left"), (2, "right")]
    stretches = [(n.start, n.end) for n in middle["neighbors"]]
    np.testing.assert_allclose(stretches, [(0, 100), (40, 100)], atol=1.1)


def test_a_jump_hits_nothing_earns_nothing_and_shows_at_once():
    wall = line("road_edge", (1020, -50), (1020, 50))
    scene = posed([1000, 1010], roads=[wall], goal=(1100, 0))
    env = play(scene, reward_progress=1.0, offroad_rule="edge")
    env.set_state(0, x=1040, heading=np.pi / 2, speed=3, goal_y=60)
    assert driver(env)["x"] == pytest.approx(1040)
    ego = block(env, "ego")
    assert (ego["goal_x"], ego["goal_y"], ego["speed"]) == pytest.approx((60, -60, 3), abs=1e-3)
    assert block(env, "partners", 1)["x"][0] == pytest.approx(30, abs=1e-3)
    hold(env)
    assert env.rewards == pytest.approx([0.3 / np.sqrt(2), 0], abs=1e-3)


def test_a_jump_finds_the_ground_and_a_new_route():
    ramp = Road("lane", [(0, 0, 0), (400, 0, 40)])
    scene = Scene("ramp", [ramp])
    env = play(scene, max_agents_per_world=1, observe_lanes=True, episode_length=300)
    height = env.state()["height"][0]
    env.set_state([0], x=300, y=0.5, heading=0, goal_x=340, goal_y=0)
    assert env.agent_state()["z"][0] == pytest.approx(30 + height / 2, abs=0.05)
    assert block(env, "lane")["route_distance"] == pytest.approx(40, abs=0.5)
    infos = [info for _ in range(300) for info in env.step(env.idm_actions())[-1]]
    assert infos[0]["score"] == 1


def test_rows_are_anything_that_indexes_them_across_groups():
    env = started(**BRIEF, resample_groups=5)
    speeds = np.arange(96) / 10
    for rows in slice(None), np.ones(96, bool), np.arange(96), list(range(96)):
        env.set_state(rows, speed=0)
        env.set_state(rows, speed=speeds)
        np.testing.assert_allclose(env.agent_state()["speed"], speeds, rtol=1e-6)
    env.set_state([], x=1)
    assert digest(copy.deepcopy(env), 5) == digest(env, 5)


@pytest.mark.parametrize(
    ("rows", "values", "message"),
    [
        ([1, 2], {"x": [0, np.nan]}, "x is nan for row 2"),
        ([1], {"speed": np.inf}, "speed is inf for row 1"),
        ([1, 2], {"y": [1, 2, 3]}, "y must be a number, or one for each of the 2 rows"),
        ([1], {"x": 10**400}, "x must be a number"),
        ([1], {"heading": "north"}, "heading must be a number"),
        ([1, 2], {"goal_x": [0, 1e7]}, "row 2: .* from the map"),
        ([1, 0], {"x": 0}, "row 0: .* masked"),
        ([1, 3], {"x": 0}, "row 3: .* masked"),
        ([4], {"x": 0}, "rows must index the env's 4 rows"),
        ([1.5], {"x": 0}, "rows must index"),
        ([1, 1], {"x": 0}, "each row once"),
    ],
)
def test_bad_changes_are_named_and_change_nothing(rows, values, message):
    env = play(racers(1, 50, 50), num_agents=4)
    hold(env, COAST, 2)
    before = env.snapshot(), outputs(env)
    with pytest.raises(ConfigError, match=message):
        env.set_state(rows, **values)
    assert (env.snapshot(), outputs(env)) == before


def test_the_sums_of_a_long_episode_stay_exact():
    steps = 60_000
    blind = {"max_roads": 0, "max_partners": 0, "max_controls": 0}
    env = play(posed([0], speed=-1), episode_length=steps, reward_reversing=0.1, **blind)
    actions = np.array([COAST])
    for _ in range(steps):
        env.step(actions)
    stats = env.episode_stats()
    assert stats["episode_length"][0] == steps
    assert stats["episode_return"][0] == pytest.approx(0.1 * steps, rel=2e-5)


def test_the_lane_does_not_depend_on_how_often_it_was_asked_for():
    settings = {"num_agents": 300, "num_maps": 4, "episode_length": 60, "max_roads": 0}
    env, fresh, rng = started(**settings), started(**settings), np.random.default_rng(0)
    for step in range(70):
        actions = np.where(np.arange(300) % 2, env.idm_actions(), random_actions(env, rng))
        env.step(np.where(np.arange(300) % 6 == 0, 84 + step % 3, actions))
        lanes = env.agent_state()["lane"]
        if step % 3 == 0:
            fresh.restore(env.snapshot())
            assert np.array_equal(fresh.agent_state()["lane"], lanes)
