"""The route task: what a route is, that it shows no future, and that it lasts."""

import copy
import pickle

import numpy as np
import pytest

from drive import Drive, Tracks
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.planning import planner
from drive.policies import load_policy
from tests.helpers.running import BRIEF, digest, hold, started
from tests.helpers.scenes import line, ring
from tests.planning.streets import (
    LOG_TIMES,
    STEPS,
    along_route,
    ego_on,
    finish,
    other,
    start,
    street,
)

ROUTED = BRIEF | {"task": "route", "reward_progress": 0.1, "observe_lanes": True}
FORK = [
    line("lane", (-100, 0), (30, 0), id=1, links=(3, 2)),
    line("lane", (30, 0), (60, 0), id=2, links=(4,)),
    line("lane", (30, 0), (40, 1), (50, 5), (250, 105), id=3, links=()),
    line("lane", (60, 0), (400, 0), id=4, links=()),
]


def test_an_episode_starts_after_a_second_and_outlasts_the_goal():
    env = start(ego_on(street(), x=10 * np.minimum(LOG_TIMES, 3)), episode_length=None)
    assert (env.agent_state()["x"], env.episode_lengths) == (pytest.approx([0]), [STEPS])
    seen = hold(env, [0, 0], STEPS)
    assert (seen["terminals"].any(), seen["truncations"].argmax()) == (False, STEPS - 1)


def test_the_route_takes_the_logs_turn_and_goes_on_beyond_it():
    x = 8 * LOG_TIMES
    y = np.interp(x, [30, 40, 50, 250], [0, 1, 5, 105])
    [route] = start(ego_on(FORK, x=x, y=y, heading=np.arctan(np.gradient(y, x)))).routes()
    assert np.hypot(*np.diff(route[:, :2], axis=0).T) == pytest.approx(1, abs=0.02)
    assert route[:, 1] == pytest.approx(
        np.interp(route[:, 0], [30, 40, 50, 250], [0, 1, 5, 105]), abs=0.05
    )
    assert (route[0, 0], route[-1, 0] > 2 * x[-1]) == (pytest.approx(0, abs=0.05), True)


@pytest.mark.parametrize("policy", ["idm", "pdm", "blind"])
@pytest.mark.parametrize("turns", [False, True])
def test_the_built_in_drivers_take_the_routes_turn(policy, turns):
    x = 8 * LOG_TIMES
    y = turns * np.interp(x, [30, 40, 50, 250], [0, 1, 5, 105])
    env = start(ego_on(FORK, x=x, y=y, heading=np.arctan(np.gradient(y, x))))
    figures, states = finish(env, load_policy(policy).start(env, 0))
    assert (figures["route_progress"], states["y"][-1] > 10) == (1, turns)


def test_the_route_changes_lanes_where_the_log_does():
    y = np.interp(LOG_TIMES, [3, 5], [0, 3.5])
    [route] = start(ego_on(street(12), y=y)).routes()
    assert route[[20, 70, 150], 1] == pytest.approx([0, 3.5, 3.5], abs=0.05)
    assert (np.abs(np.diff(route[:, 1])).max() < 0.4, set(route[:, 2])) == (True, {12})


def with_future(speed, roads, id="street"):
    """The logs agree until 0.1 s into the episode, so that the velocity at its start does."""
    x = 10 * np.minimum(LOG_TIMES, 0.1) + speed * np.maximum(LOG_TIMES - 0.1, 0)
    return ego_on(roads, other(45, speed=6), other(20, 3.5, speed=9), x=x, id=id)


@pytest.mark.parametrize("roads", [street(15), FORK], ids=["street", "fork"])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"observe_time": True, "observe_lanes": True, "traffic": "idm", "reward_progress": 1.0},
        {"observation": "rays", "ray_partners": 2, "observe_time": True, "observe_lanes": True},
        {"observation_dtype": "float16", "reward_lane_center": -1.0, "dt": 0.25},
        {"dynamics_model": "jerk", "reward_lane_alignment": 1.0, "observe_lanes": True},
    ],
)
@pytest.mark.parametrize("policy", ["idm", "pdm", "blind"])
def test_the_logged_future_of_the_ego_shows_nowhere(roads, settings, policy):
    def all_that_it_sees(speed):
        env, seen = start(with_future(speed, roads), **settings), []
        look = planner(lambda now: seen.append(pickle.dumps(now)) or along_route(now)).start(env, 0)
        act = load_policy(policy).start(env, 0)
        for _ in range(30):
            look()
            arrays = env.observations, env.rewards, env.idm_actions(), env.pdm_actions(), act()
            seen += [it.tobytes() for it in (*arrays, *env.agent_state().values())]
            env.step(arrays[-1])
        return seen

    assert all_that_it_sees(0.5) == all_that_it_sees(4) == all_that_it_sees(14)


def test_a_log_without_a_route_is_left_out_and_counted():
    astray = ego_on(street(), y=60.0, id="astray")
    both = ego_on(street(), id="both")
    both.tracks = Tracks.concatenate([both.tracks, astray.tracks])
    summary = evaluate("coast", map_dir=[astray, both], task="route").summary()
    assert (summary["n"], summary["drivers_without_route"]) == (1, 1)
    assert summary["skipped"]["astray"].startswith("no route")


def test_without_lanes_the_route_is_the_logged_path_and_runs_on():
    [route] = start(ego_on([], x=6 * LOG_TIMES, y=8 * LOG_TIMES, heading=np.arctan2(8, 6))).routes()
    assert route[:, :2] == pytest.approx(np.arange(151)[:, None] * [0.6, 0.8], abs=0.06)


@pytest.mark.parametrize("town_style", ["plain", "lively"])
def test_in_towns_routes_are_drawn_and_good_driving_scores(town_style):
    settings = {"num_maps": 2, "town_size": 2, "town_style": town_style, "episode_length": 300}
    pdm, coast = (evaluate(it, task="route", **settings).summary() for it in ("pdm", "coast"))
    assert (pdm["episode_length"], pdm["driving_score"] > 0.7) == (300, True)
    assert coast["driving_score"] < 0.2


def test_a_drawn_route_never_ends_on_a_ring():
    env = start(ring(), control_mode="control_sdc_only", episode_length=1000)
    figures, states = finish(env, env.pdm_actions)
    assert figures["distance"] > 2 * 2 * np.pi * 60
    assert (figures["route_progress"], figures["offroad_rate"]) == (1, 0)
    assert np.hypot(states["x"], states["y"]) == pytest.approx(60, abs=0.5)


@pytest.mark.parametrize(
    "settings",
    [
        {"resample_groups": 3, "traffic": "idm", "collision_behavior": "remove"},
        {"map_dir": [with_future(speed, FORK, str(speed)) for speed in (3, 9)], "num_maps": None},
    ],
    ids=["towns", "logs"],
)
def test_snapshots_and_pickles_go_on_alike_through_resamples(settings):
    env = started(**ROUTED | settings)
    digest(env, 7)
    restored = Drive(**ROUTED | settings)
    restored.restore(env.snapshot())
    envs = [env, restored, pickle.loads(pickle.dumps(env)), copy.copy(env)]
    assert len({(digest(each, 60), each.routes().tobytes()) for each in envs}) == 1
    assert (env.resample_count >= 2, env.episode_stats()["driving_score"].any()) == (True, True)


def test_threads_change_nothing():
    assert digest(started(**ROUTED), 40) == digest(started(**ROUTED, num_threads=3), 40)


def test_asking_changes_nothing():
    env = started(**ROUTED, traffic="idm")
    before = env.snapshot()
    env.routes(), env.pdm_actions(), planner(along_route).start(env, 0)()
    assert env.snapshot() == before


def test_after_a_jump_the_route_goes_on_from_there_and_there_is_no_goal_to_set():
    env = start(ego_on(street()))
    env.set_state([0], x=120, y=1)
    assert env.routes()[0, [0, -1], :2] == pytest.approx(np.array([[120, 0], [270, 0]]), abs=0.05)
    with pytest.raises(ConfigError, match="no goal"):
        env.set_state([0], goal_x=5, goal_y=5)
