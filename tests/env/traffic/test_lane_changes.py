"""Changing lanes for the route, round a stopped car and to get on."""

import numpy as np
import pytest

from drive import Drive, Scene
from drive.scenes.scene import Neighbor
from tests.helpers.running import block, digest, follow, play
from tests.helpers.scenes import line, posed

LENGTH = 900


def highway(may_cross=None, oncoming=False):
    """Lanes at y = 0 and 3.5. Without `may_cross`, the core has to find the neighbours."""

    def beside(id, side):
        return None if may_cross is None else (Neighbor(id, side, 0, LENGTH, -1, may_cross),)

    ends = [(0, 3.5), (LENGTH, 3.5)][:: -1 if oncoming else 1]
    return [
        line("lane", (0, 0), (LENGTH, 0), id=1, neighbors=beside(2, "left")),
        line("lane", *ends, id=2, neighbors=beside(1, "right")),
        line("road_edge", (0, -2), (LENGTH, -2)),
        line("road_edge", (LENGTH, 5.5), (0, 5.5)),
    ]


def drive_on(scene, steps, **settings):
    """Every row's positions `[steps, rows]`, under the reactive driver. None may touch a thing."""
    usual = {"lane_changes": True, "episode_length": steps + 1, "goal_behavior": "stop"}
    env, states = play(scene, **usual | settings), []
    for _ in range(steps):
        env.step(env.idm_actions())
        states.append(env.agent_state())
    run = {key: np.array([state[key] for state in states]) for key in states[0]}
    assert not (run["collided"] | run["offroad"]).any()
    return run


def queue_behind_a_stopped_car(roads, others=()):
    """Five cars come up to one that stands at x = 200. `others` are (x, y, heading, goal x)."""
    cars = [(20 + 25 * i, 0, 0, 800) for i in range(5)]
    x, y, heading, goal = np.array([*cars, *others, (200, 0, 0, 200)], float).T
    return posed(x, y, heading, speed=10 * (x != goal), goal=np.c_[goal, y], roads=roads)


@pytest.mark.parametrize("may_cross", [None, True])
def test_a_goal_on_the_next_lane_is_reached(may_cross):
    scene = posed([10.0], speed=10.0, goal=(200, 3.5), roads=highway(may_cross))
    run = drive_on(scene, 250)
    arrival = np.flatnonzero(np.hypot(run["x"] - 200, run["y"] - 3.5) < 2)[0]
    assert np.abs(np.diff(run["y"][:arrival, 0])).max() < 0.25
    assert np.abs(drive_on(scene, 100, lane_changes=False)["y"]).max() < 0.1


@pytest.mark.parametrize(("lane_changes", "left"), [(False, 0), (True, 3.5)])
def test_the_lane_block_shows_a_needed_change(lane_changes, left):
    scene = posed([10.0], speed=10.0, goal=(80, 3.5), roads=highway())
    lane = block(play(scene, observe_lanes=True, lane_changes=lane_changes), "lane")
    assert lane["far_y"] == pytest.approx(left, abs=0.01)
    assert lane["offset"] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("action_type", ["continuous", "discrete"])
@pytest.mark.parametrize("oncoming", [False, True])
def test_all_get_past_a_stopped_car_while_the_other_lane_is_in_use(oncoming, action_type):
    others = [(300 + 40 * i, 3.5, np.pi, 10) if oncoming else (10 + 30 * i, 3.5, 0, 800)
              for i in range(4)]  # fmt: skip
    scene = queue_behind_a_stopped_car(highway(oncoming=oncoming), others)
    run = drive_on(scene, 1200, action_type=action_type, goal_behavior="remove")
    assert (run["x"].max(axis=0)[:5] > 250).all()


def test_without_the_setting_all_wait_behind_a_stopped_car():
    assert drive_on(queue_behind_a_stopped_car(highway()), 600, lane_changes=False)["x"].max() < 196


@pytest.mark.parametrize("may_cross", [False, True])
def test_a_slow_car_is_overtaken_only_over_a_broken_line(may_cross):
    scene = posed([10.0, 60], speed=[12, 3], goal=(850, 0), roads=highway(may_cross))
    env = play(scene, lane_changes=True, action_type="continuous", episode_length=400)
    car = follow(env, 0, 300, lambda env: env.idm_actions() * [[1], [0]])
    assert not car["collided"].any()
    assert (car["y"].max() > 3) == (car["x"][-1] > 60 + 3 * 30) == may_cross


@pytest.mark.parametrize("minor", [0, 1])
def test_the_car_on_the_priority_road_crosses_first(minor):
    def street(axis):
        cuts = np.outer([-100, -6, 6, 200], np.eye(2)[axis])
        ids = 3 * axis + np.arange(3)
        return [
            line(
                "lane",
                *cuts[k : k + 2],
                id=id,
                links=(id + 1,) * (k < 2),
                yields=axis == minor and k == 1,
            )
            for k, id in enumerate(ids.tolist())
        ]

    goals = [(150, 0), (0, 150)]
    scene = posed(
        [-60.0, 0], [0, -60], [0, np.pi / 2], speed=10.0, goal=goals, roads=street(0) + street(1)
    )
    run = drive_on(scene, 200)
    crossed = (run["x"] + run["y"] > 0).argmax(axis=0)
    assert 0 < crossed[1 - minor] < crossed[minor]


@pytest.mark.parametrize("lane_changes", [False, True])
def test_some_drawn_goals_need_a_change(lane_changes):
    env = Drive(map_dir=[Scene("highway", highway())], num_agents=256, lane_changes=lane_changes)
    env.reset()
    state = env.agent_state()
    elsewhere = (np.abs(state["goal_y"] - state["y"]) > 3)[env.masks].mean()
    assert 0.1 < elsewhere < 0.5 if lane_changes else elsewhere == 0


def test_a_snapshot_holds_a_change_that_is_under_way():
    env = play(queue_behind_a_stopped_car(highway()), lane_changes=True, episode_length=999)
    for _ in range(300):
        if (np.abs(env.agent_state()["y"] - 1.75) < 0.75).any():
            break
        env.step(env.idm_actions())
    else:
        pytest.fail("nobody changed lanes")
    snapshot, futures = env.snapshot(), []
    for _ in range(2):
        env.restore(snapshot) if futures else None
        futures.append((follow(env, 4, 50, Drive.idm_actions)["y"].tobytes(), digest(env, 5)))
    assert futures[0] == futures[1]
