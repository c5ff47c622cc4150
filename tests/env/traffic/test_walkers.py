"""The pedestrians of lively worlds."""

import numpy as np
import pytest

from drive import Light, ObjectType, Scene, Signal, Tracks
from drive.storage.snapshot import Snapshot
from tests.helpers.running import COAST, digest, hold, select, started
from tests.helpers.scenes import line

LIVELY = {"town_style": "lively", "episode_length": 5000, "resample_frequency": 0}
TOWNS = LIVELY | {"num_agents": 120, "num_maps": 3, "town_size": 2, "goal_behavior": "new_goal"}
KERB = 6.0
# Its lanes are too short for the lorries and cyclists of a lively world, whom walkers wait for.
STREET = [
    line("lane", (-18, -2), (18, -2), id=1),
    line("lane", (18, 2), (-18, 2), id=2),
    line("road_edge", (-300, -KERB), (300, -KERB)),
    line("road_edge", (300, KERB), (-300, KERB)),
]
CROSSWALK = line("crosswalk", (-2, -KERB), (2, -KERB), (2, KERB), (-2, KERB))


def street(*roads, parked=(), signals=(), **settings):
    """A street with one driver, who stands far away."""
    tracks = Tracks.from_poses(parked, -5.0, z=0.8)
    scene = Scene("street", [*STREET, *roads], tracks, list(signals), spawn_drivers=True)
    env = started(map_dir=[scene], num_agents=1, **LIVELY | settings)
    env.set_state(0, x=-250.0, y=-2.0, heading=0.0, speed=0.0, goal_x=999.0)
    assert (env.state()["type"] != ObjectType.PEDESTRIAN).sum() == 1 + len(parked)
    return env


def walkers(env):
    state = env.state()
    return select(state, state["type"] == ObjectType.PEDESTRIAN)


def watch(env, steps, before_step=lambda: None):
    """The walkers of every step, in one table with a column `step`."""
    seen = []
    for step in range(steps):
        before_step()
        hold(env)
        state = walkers(env)
        seen.append(state | {"step": np.full(len(state["x"]), step)})
    return {name: np.concatenate([state[name] for state in seen]) for name in seen[0]}


def wait_until(env, condition):
    for _ in range(10_000):
        state = walkers(env)
        if len(state["x"]) and condition(select(state, 0)):
            return select(state, 0)
        hold(env)
    raise AssertionError("no walker came")


def is_coming(walker):
    """It is on the pavement, on its way to the crosswalk."""
    return walker["x"] * np.cos(walker["heading"]) < -5


def test_they_need_a_lively_world_and_a_place_to_cross():
    assert not len(watch(street(CROSSWALK, town_style="plain"), 200)["x"])
    assert not len(watch(street(), 200)["x"])


@pytest.mark.parametrize("traffic", ["replay", "idm"])
def test_they_cross_on_the_crosswalk_both_ways_as_pedestrians_do(traffic):
    seen = watch(street(CROSSWALK, traffic=traffic, traffic_per_world=0), 2500)
    in_road = select(seen, abs(seen["y"]) < KERB)
    assert abs(in_road["x"]).max() < 0.05
    assert set(np.round(np.sin(in_road["heading"]), 2)) == {-1, 1}
    assert 1 <= in_road["speed"].min() < in_road["speed"].max() <= 1.8
    assert (seen["row"] == -1).all()
    assert seen["z"] == pytest.approx(seen["height"] / 2)

    goes_on = np.diff(seen["step"]) == 1
    moved = np.hypot(np.diff(seen["x"]), np.diff(seen["y"]))
    turned = abs(np.diff(np.exp(1j * seen["heading"])))
    goes_on &= np.diff(seen["height"]) == 0  # or another has come as it left
    assert moved[goes_on] == pytest.approx(0.1 * seen["speed"][1:][goes_on], abs=1e-4)
    assert 0.2 < turned[goes_on].max() < 0.31
    assert not moved[goes_on & (turned > 0.02)].any()
    assert (abs(seen["y"][1:][~goes_on]) > KERB).all()  # they appear on the pavement


def test_they_cross_from_between_parked_cars():
    seen = watch(street(parked=[0.0, 5.5, 13.0]), 600)
    in_road = select(seen, abs(seen["y"]) < KERB)
    assert 8.2 < in_road["x"].min() <= in_road["x"].max() < 10.3
    assert np.ptp(in_road["y"]) > 11
    assert not seen["collided"].any()


@pytest.mark.parametrize(("x", "crosses"), [(-30.0, False), (-90.0, True)])
def test_they_cross_before_a_car_only_if_it_can_comfortably_stop(x, crosses):
    env = street(CROSSWALK)
    wait_until(env, is_coming)
    seen = watch(env, 400, lambda: env.set_state(0, x=x, speed=13.0))
    assert (abs(seen["y"] + 2) < 1.3).any() == crosses


@pytest.mark.parametrize(("colour", "crosses"), [(Light.GREEN, False), (Light.RED, True)])
def test_they_wait_while_the_cars_have_green(colour, crosses):
    light = Signal((-3.0, -2.0), [colour] * 9, lane_id=1, cyclic=True)
    seen = watch(street(CROSSWALK, signals=[light]), 900)
    assert (abs(seen["y"]) < KERB).any() == crosses
    assert abs(seen["y"]).min() < KERB + 1.6


def test_one_who_is_blocked_turns_back_and_nobody_walks_into_the_car():
    env = street(CROSSWALK)
    wait_until(env, lambda walker: 3 < walker["y"] < 5 and walker["heading"] < 0)
    env.set_state(0, x=0.0)
    seen = watch(env, 600)
    assert not seen["collided"].any()
    assert -0.6 < seen["y"][:100].min() < 0
    assert seen["step"][abs(seen["y"]) < KERB].max() < 200


def test_a_car_can_hit_one():
    env = street(CROSSWALK)
    wait_until(env, lambda walker: abs(walker["y"] + 2) < 0.2)
    env.set_state(0, x=-5.0, speed=20.0)
    hold(env, COAST, 2)
    assert env.agent_state()["collided"][0]


def test_a_blind_one_steps_out_before_a_car_that_cannot_stop_and_at_green():
    light = Signal((-3.0, -2.0), [Light.GREEN] * 9, lane_id=1, cyclic=True)
    env = street(CROSSWALK, signals=[light], blind_pedestrians=1.0)
    wait_until(env, is_coming)
    seen = watch(env, 400, lambda: env.set_state(0, x=-30.0, speed=13.0))
    assert (abs(seen["y"] + 2) < 1.3).any()


def test_a_blind_one_walks_into_no_standing_car():
    env = street(CROSSWALK, blind_pedestrians=1.0)
    wait_until(env, is_coming)
    env.set_state(0, x=0.0)
    seen = watch(env, 600)
    assert (abs(seen["y"]) < KERB).any()
    assert not seen["collided"].any()


def test_the_share_of_blind_ones_is_live_and_changes_no_other_draw():
    env = started(**TOWNS | {"num_agents": 600, "max_roads": 0, "max_partners": 0})
    env.reset(seed=0)
    before = env.state()
    env.blind_pedestrians = 0.3
    env.reset(seed=0)
    np.testing.assert_equal(env.state(), before)
    blind = Snapshot.decode(env.snapshot()).column("walker.is_blind", "<i4")
    assert len(blind) > 100
    assert blind.mean() == pytest.approx(0.3, abs=0.12)


def test_the_reactive_driver_hits_none_and_keeps_moving():
    env = started(**TOWNS, action_type="continuous", max_roads=0, max_partners=0)
    walking, driven = 0, np.zeros(env.num_agents)
    for step in range(900):
        env.step(env.idm_actions())
        state = walkers(env)
        assert not state["collided"].any()
        walking += np.count_nonzero(state["speed"])
        driven += env.agent_state()["speed"] * env.dt * (step >= 300)
    assert walking > 900 * 5
    assert (driven > 1).mean() >= 0.95


def test_a_snapshot_holds_them():
    env = started(**TOWNS | {"num_agents": 32})
    hold(env, steps=30)
    assert len(walkers(env)["x"])
    saved = env.snapshot()
    expected = digest(env)
    env.restore(saved)
    assert digest(env) == expected
