import numpy as np
import pytest

from drive import Drive, ObjectType
from tests.helpers.running import (
    BRIEF,
    COAST,
    driver,
    filled,
    hold,
    play,
    random_actions,
    started,
    steps_of,
)
from tests.helpers.scenes import FAR_GOAL, line, logged, numbered, posed, racers


def test_the_time_limit_is_a_truncation_and_returns_the_first_observation():
    env = play(racers(500), episode_length=7)
    first = env.observations.copy()
    seen = hold(env, steps=21)
    assert steps_of(seen["truncations"]) == [7, 14, 21]
    assert not seen["terminals"].any()
    assert seen["masks"].all()
    assert np.array_equal(env.observations, first)


@pytest.mark.parametrize("behavior", ["remove", "stop"])
def test_a_finished_row_is_silent_until_its_world_restarts(behavior):
    env = play(racers(3, 500), episode_length=8, goal_behavior=behavior)
    seen = hold(env, steps=7)
    assert steps_of(seen["terminals"][:, 0]) == steps_of(seen["rewards"][:, 0]) == [3]
    assert steps_of(seen["masks"][:, 0]) == [1, 2]
    assert not env.observations[0].any()
    state, stays = env.state(), behavior == "stop"
    assert len(filled(env, "partners", 1)["x"]) == stays
    assert state["x"][state["id"] == 0] == pytest.approx([3] * stays, abs=1e-3)
    assert state["speed"][state["id"] == 0].tolist() == [0] * stays
    last = hold(env)
    assert last["truncations"].tolist() == [[False, True]]
    assert last["masks"].all()
    assert not last["terminals"].any()


def test_a_world_restarts_when_all_its_rows_are_finished():
    env = play(racers(2, 5))
    first = env.observations.copy()
    seen = hold(env, steps=10)
    assert [steps_of(column) for column in seen["terminals"].T] == [[2, 7], [5, 10]]
    assert not seen["truncations"].any()
    assert np.array_equal(env.observations, first)


@pytest.mark.parametrize("limit", [{"episode_length": 4}, {"resample_frequency": 4}])
@pytest.mark.parametrize("behavior", ["remove", "stop", "respawn"])
def test_a_terminal_wins_over_a_truncation(limit, behavior):
    env = play(racers(4, 500), goal_behavior=behavior, stagger=False, **limit)
    seen = hold(env, steps=4)
    assert seen["terminals"].sum(0).tolist() == [1, 0]
    assert seen["truncations"].sum(0).tolist() == [0, 1]
    assert seen["rewards"][-1].tolist() == [1, 0]
    assert seen["masks"].all()


@pytest.mark.parametrize("behavior", ["ignore", "stop", "remove"])
@pytest.mark.parametrize("incident", ["collision", "offroad"])
def test_what_a_crash_does(incident, behavior):
    wall = line("road_edge", (4.75, -3), (4.75, 3))
    scene = posed(
        [0.0, 0.0, 7.0],
        [0.0, 20.0, 0.0 if incident == "collision" else 40.0],
        speed=[10, 10, 0],
        roads=[wall] * (incident == "offroad"),
    )
    scene.tracks.expert[2] = True
    other = "offroad" if incident == "collision" else "collision"
    behaviors = {f"{incident}_behavior": behavior, f"{other}_behavior": "remove"}
    env = play(scene, offroad_rule="edge", **behaviors)
    seen, state = hold(env, steps=5), env.state()
    goes_on = behavior == "ignore"
    assert steps_of(seen["rewards"][:, 0]) == ([3, 4, 5] if goes_on else [3])
    assert steps_of(seen["terminals"][:, 0]) == ([] if goes_on else [3])
    assert env.masks.tolist() == [goes_on, True]
    expected = {"ignore": [5], "stop": [3], "remove": []}[behavior]
    assert state["x"][state["id"] == 0] == pytest.approx(expected, abs=1e-3)


def test_both_sides_of_a_crash_are_removed():
    scene = posed([0.0, 7.5, 0], [0, 0, 20], [0, np.pi, 0], speed=10.0)
    seen = hold(play(scene, collision_behavior="remove"), steps=2)
    assert seen["terminals"][-1].tolist() == [True, True, False]
    assert seen["rewards"][-1].tolist() == [-0.5, -0.5, 0]


@pytest.mark.parametrize(("behavior", "hit"), [("stop", True), ("remove", False)])
def test_only_a_stopped_car_is_still_in_the_way(behavior, hit):
    scene = posed([0.0, -10.0], speed=10.0, goal=[(4.5, 0), FAR_GOAL])
    assert hold(play(scene, goal_behavior=behavior), steps=15)["rewards"][:, 1].any() == hit


def test_each_life_of_a_respawning_agent_is_an_episode():
    env = play(racers(3), goal_behavior="respawn", episode_length=11)
    seen = hold(env, steps=11)
    assert steps_of(seen["terminals"]) == steps_of(seen["rewards"]) == [3, 6, 9]
    assert steps_of(seen["truncations"]) == [11]
    assert seen["masks"].all()
    [info] = seen["infos"]
    assert (info["n"], info["score"], info["episode_length"]) == (4, 0.75, 2.75)


def test_a_respawning_agent_waits_for_room_and_is_then_seen_and_hit():
    scene = posed([0.0, -6.0, -24.0], speed=[10, 10, 20], goal=[(4.5, 0), FAR_GOAL, FAR_GOAL])
    env = play(scene, goal_behavior="respawn")
    seen = hold(env, steps=9)
    assert steps_of(seen["masks"][:, 0]) == [1, 2]
    assert not env.observations[0].any()
    assert 0 not in env.state()["row"]
    while not hold(env)["masks"][0, 0]:
        assert not env.rewards[0]
    assert env.tick == 15  # the last of the two has driven over its start
    assert driver(env)["x"] == pytest.approx(0, abs=1e-3)
    assert filled(env, "partners", 2)["x"].min() == pytest.approx(-6, abs=1e-3)

    scene = posed([0.0, -12.0], speed=[10, 20], goal=[(4.5, 0), FAR_GOAL])
    seen = hold(play(scene, goal_behavior="respawn"), steps=5)
    assert seen["rewards"][2:].tolist() == [[1, 0], [0, 0], [-0.5, -0.5]]


def test_a_respawned_agent_is_not_hit_by_what_passed_before_it_appeared():
    scene = posed([0.0, 0], [0, -10], [0, np.pi / 2], speed=[40, 50], goal=[(12, 0), FAR_GOAL])
    env = play(scene, goal_behavior="respawn", dt=0.4)
    assert hold(env)["rewards"].tolist() == [[1, 0]]
    assert env.state()["collided"].tolist() == [False, False]


def test_actions_of_masked_rows_are_not_used():
    one, other = (play(racers(2, 500), num_agents=3, goal_behavior="stop") for _ in range(2))
    for env, unused in ((one, COAST), (other, 90)):
        hold(env, steps=2)
        hold(env, [unused, COAST, unused], 5)
    assert one.snapshot() == other.snapshot()


@pytest.mark.parametrize("limit", [{"episode_length": 5}, {"resample_frequency": 5}])
def test_final_observations_are_what_the_truncated_rows_would_have_seen(limit):
    scene = racers(2, 5, 500)
    env = play(scene, keep_final_observations=True, stagger=False, **limit)
    endless = play(scene)
    hold(env, steps=4)
    assert not env.final_observations.any()
    assert hold(env)["truncations"].tolist() == [[False, False, True]]
    hold(endless, steps=5)
    assert np.array_equal(env.final_observations, endless.observations)
    hold(env)
    assert not env.final_observations.any()
    assert endless.final_observations is None


@pytest.mark.parametrize("goal", ["remove", "stop", "respawn", "new_goal"])
@pytest.mark.parametrize("crash", ["ignore", "stop", "remove"])
def test_flags_and_masks_keep_their_rules_under_random_driving(goal, crash):
    behaviors = {"goal_behavior": goal, "collision_behavior": crash, "offroad_behavior": crash}
    env = started(**BRIEF, **behaviors, dt=0.4, goal_radius=19.0, resample_groups=2)
    rng, lengths, ends = np.random.default_rng(0), np.zeros(96, int), np.zeros(2, int)
    for _ in range(120):
        acted = env.masks.copy()
        _, rewards, terminals, truncations, _ = env.step(random_actions(env, rng))
        ended, lengths = terminals | truncations, lengths + acted
        assert not (terminals & truncations).any()
        assert not (ended | (rewards != 0))[~acted].any()
        assert env.masks[acted & ~ended].all()
        assert np.array_equal(env.episode_stats()["episode_length"][ended], lengths[ended])
        assert lengths.max() <= env.episode_length
        assert np.isin(np.flatnonzero(env.masks), env.state()["row"]).all()
        lengths[ended] = 0
        ends += terminals.sum(), truncations.sum()
    assert ends[1] > 0
    assert (ends[0] > 0) == ((goal, crash) != ("new_goal", "ignore"))


def mixed_cast():
    kinds = ["VEHICLE"] * 5 + ["PEDESTRIAN", "CYCLIST", "OTHER"]
    y = 10.0 * np.arange(8)
    goals = np.column_stack([[50, 2.01, 1.99, 50, 50, 50, 50, 50], y])
    valid = np.ones((8, 3), bool)
    valid[3, 0] = False
    types = [ObjectType[kind] for kind in kinds]
    scene = logged(np.zeros((8, 3)), y[:, None], valid=valid, goal=goals, type=types)
    scene.tracks.expert = np.arange(8) == 4
    scene.ego_index, scene.tracks_to_predict = 1, (0, 3, 4, 5)
    return scene


@pytest.mark.parametrize(
    ("settings", "driven"),
    [
        ({}, [0, 1]),
        ({"init_steps": 1}, [0, 1, 3]),
        ({"control_mode": "control_agents"}, [0, 1, 5, 6]),
        ({"control_mode": "control_sdc_only"}, [1]),
        ({"control_mode": "control_tracks_to_predict"}, [0, 4, 5]),
    ],
)
def test_who_is_controlled(settings, driven):
    state = play(mixed_cast(), **settings).state()
    assert state["id"][state["row"] >= 0].tolist() == driven
    assert len(state["id"]) == 7 + settings.get("init_steps", 0)


def test_marks_are_derived_for_logs_that_start_in_contact_or_cross_an_edge():
    roads = [line("road_edge", (5, 28), (5, 32)), line("road_edge", (-1, 40.9), (1, 40.9))]
    scene = logged(np.tile(np.arange(10.0), (5, 1)), [[0], [10], [11], [30], [40]], roads=roads)
    scene.tracks.expert = None
    state = play(scene).state()
    assert state["id"][state["row"] >= 0].tolist() == [0]


def test_picked_scenes_are_whole_and_spare_rows_are_masked_until_the_resample():
    env = Drive(map_dir=numbered(9, drivers=3), num_agents=10, resample_frequency=6, stagger=False)
    env.reset(options={"scenes": ["4", "2", "4"]})
    assert env.scene_ids == ["4", "2", "4"]
    seen = hold(env, steps=5)
    assert (seen["masks"] == [True] * 9 + [False]).all()
    assert not env.observations[9].any()
    assert hold(env)["truncations"].tolist() == [[True] * 9 + [False]]
    assert env.masks.all()


def test_state_is_in_the_sources_frame():
    state = play(posed([512345.678], 4123456.789, 1.0, z=321.0, goal=(512300, 4123400))).state()
    assert {state[name].dtype for name in "xyz"} == {np.dtype(np.float64)}
    assert [state[name][0] for name in "xyz"] == pytest.approx(
        [512345.678, 4123456.789, 321], abs=1e-3
    )
    assert {len(values) for values in state.values()} == {1}
