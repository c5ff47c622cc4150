"""`planner`: what a plan is given, and how its result is driven."""

import dataclasses
import itertools

import numpy as np
import pytest

from drive import Drive, Light, Signal
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.planning import planner
from tests.helpers.running import BRIEF, started
from tests.planning.streets import (
    AHEAD,
    LOG_TIMES,
    along_route,
    ego_on,
    figures_of,
    finish,
    other,
    situations,
    start,
    street,
    timetable,
)

PAST = 0.1 * np.arange(-10, 1)
EGO_CARS = {"task": "route", "control_mode": "control_sdc_only", "max_roads": 0}


def test_a_situation_holds_what_is_near_now():
    later = other(30, 3.5, valid=np.arange(100) > 20)
    signal = Signal((40, 0), [Light.GREEN] * 11 + [Light.RED] * 80, 1)
    scene = ego_on(
        street(12), other(60, speed=5), other(-20, 3.5), other(101), later, signals=[signal]
    )
    now, soon = situations(start(scene), 2)
    ego = now.ego
    assert (ego.x, ego.y, ego.heading, ego.speed, ego.length) == pytest.approx((0, 0, 0, 10, 4.5))
    assert now.route == pytest.approx(np.arange(151)[:, None] * [1, 0], abs=1e-3)
    assert (set(now.speed_limits), now.time, soon.time) == ({12}, 0, pytest.approx(0.1))
    assert (now.objects.id.tolist(), now.objects.x) == ([2, 1], pytest.approx([-20, 60]))
    assert (now.lights.light, soon.lights.light) == ([Light.GREEN], [Light.RED])
    assert [road.kind for road in now.map.roads] == ["lane", "lane", "road_edge", "road_edge"]
    assert (len(now.map.lanes), now.map is soon.map) == (2, True)


@pytest.mark.parametrize(
    "timing", [{}, {"dt": 0.04}, {"dt": 0.25}, {"dt": 1.0}, {"action_repeat": 3}]
)
def test_the_history_begins_in_the_log_and_is_at_10_hz(timing):
    gone_for_long = other(30, 3.5, valid=np.arange(100) > 6)
    env = start(ego_on(street(), other(60, speed=5), gone_for_long), episode_length=12, **timing)
    seen = situations(env, 30)
    assert sum(now.time == 0 for now in seen) > 2  # The world restarts, and so does the history.
    for now in seen:
        times, histories = (
            now.time + PAST,
            dict(zip(now.objects.id, now.objects.history, strict=True)),
        )
        assert now.ego.history == pytest.approx(
            np.array([(10 * time, 0, 0, 10) for time in times]), abs=0.05
        )
        if 1 in histories:
            assert histories[1][:, 0] == pytest.approx(60 + 5 * times, abs=1e-3)
        if 2 in histories:
            assert np.isnan(histories[2][:, 0]).tolist() == (times < -0.301).tolist()


def test_the_history_does_not_span_a_jump_or_a_restore():
    env, seen = start(ego_on(street())), []
    act = planner(lambda now: seen.append(now) or along_route(now)).start(env, 0)
    env.step(act())
    snapshot = env.snapshot()
    for _ in range(3):
        env.step(act())
    env.restore(snapshot)
    env.step(act())
    assert np.nanmax(seen[-1].ego.history[:, 0]) == pytest.approx(1, abs=1e-3)
    env.set_state([0], x=50)
    act()
    assert np.isnan(seen[-1].ego.history[:, 0]).tolist() == [True] * 10 + [False]


def test_a_batch_holds_the_same_and_drives_the_same():
    def of_all(batch):
        metres = batch.ego.speed[:, None] * AHEAD
        points = np.arange(batch.route.shape[1])
        return [
            np.column_stack([np.interp(ahead, points, it) for it in route.T])
            for ahead, route in zip(metres, batch.route, strict=True)
        ]

    settings = BRIEF | {"task": "route", "action_type": "continuous", "resample_groups": 2}
    one, many = started(**settings), started(**settings)
    singles, batches = situations(one, 30), situations(many, 30, of_all, batched=True)
    assert (one.snapshot() == many.snapshot(), one.resample_count > 0) == (True, True)
    cars = [(batch, index) for batch in batches for index in range(len(batch.row))]
    for single, (batch, index) in list(zip(singles, cars, strict=True))[::37]:
        assert (single.row, single.ego.x) == (batch.row[index], batch.ego.x[index])
        assert single.ego.history[-1, 0] == single.ego.x
        for part in ("objects", "lights"):
            for name, own in dataclasses.asdict(getattr(single, part)).items():
                filled = getattr(getattr(batch, part), name)[index]
                np.testing.assert_array_equal(filled[: len(own)], own)
                assert not (filled[len(own) :] > 0).any()


def slalom(t):
    return 1.75 * (1 - np.cos(0.9 * t))


def to_a_halt(t):
    return 10 * np.minimum(t, 4) - 1.25 * np.minimum(t, 4) ** 2


MANOEUVRES = {
    "slalom": (lambda t: 10 * t, slalom),
    "halt": (to_a_halt,),
    "away": (lambda t: 10 * t + t**2,),
    "circle": (lambda t: 30 * np.sin(t / 3), lambda t: 30 - 30 * np.cos(t / 3)),
    "stop and go": (lambda t: 5 * t + 5 / 0.45 * np.sin(0.45 * t),),
}


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *itertools.product(MANOEUVRES, [{}, {"dt": 0.05}, {"dt": 0.2}, {"action_repeat": 2}]),
        # The other two begin with a leap in acceleration, which this model cannot make.
        *((name, {"dynamics_model": "jerk"}) for name in ("slalom", "halt", "stop and go")),
    ],
)
def test_the_controller_follows_a_feasible_plan_within_02_metres(name, settings):
    x, y = (*MANOEUVRES[name], np.zeros_like)[:2]
    env = start(ego_on(street()), episode_length=None, **settings)
    _, states = finish(env, planner(lambda now: timetable(x, y)(now)[:, :2]).start(env, 0))
    assert np.hypot(states["x"] - x(states["time"]), states["y"] - y(states["time"])).max() < 0.2


def test_the_controller_joins_a_plan_that_begins_beside_the_car():
    env = start(ego_on(street()))
    _, states = finish(
        env, planner(timetable(lambda t: 10 * t, lambda t: 3.5 + 0 * t)).start(env, 0)
    )
    assert (states["y"].max() < 3.7, states["y"][-1]) == (True, pytest.approx(3.5, abs=0.02))


def errors_on_logs(scenes, tracking, steps):
    """Each ego car's greatest error in place and in heading, with its log as the plan."""
    env = Drive(map_dir=scenes, num_agents=64, action_type="continuous", **EGO_CARS)
    env.reset()
    logs = np.array(
        [
            [log[scene.ego_index] for log in (scene.tracks.x, scene.tracks.y, scene.tracks.heading)]
            for scene in map(env.scene, env.scene_ids)
        ]
    ).swapaxes(1, 2)
    act = planner(lambda now: logs[now.row, round(10 * now.time) + 11 :], tracking).start(env, 0)
    errors = []
    for x, y, heading in logs[:, 11 : 11 + steps].transpose(1, 2, 0):
        env.step(act())
        state = env.agent_state()
        turn = np.angle(np.exp(1j * (state["heading"] - heading)))
        errors.append([np.hypot(state["x"] - x, state["y"] - y), np.abs(turn)])
    return np.max(errors, axis=0)


def test_exact_tracking_of_the_log_gives_the_log(validation):
    metres, radians = errors_on_logs(validation, "exact", 80)
    assert (metres.max() < 1e-3, radians.max() < 1e-5) == (True, True)


def test_the_controller_follows_most_logs_within_02_metres(validation):
    """A few logs jump, or turn more tightly than the car can."""
    metres, _ = errors_on_logs(validation, "controller", 76)
    assert (np.median(metres) < 0.06, np.mean(metres < 0.2) > 0.9) == (True, True)


def test_exact_tracking_sweeps_contacts():
    """At 6 m a step, the car is never where the thin post is."""
    post = other(33, length=0.2)
    figures = figures_of(ego_on(street(), post, x=60 * LOG_TIMES), lambda t: 60 * t)
    assert (figures["collisions"], figures["driving_score"]) == (1, 0)


def test_exact_tracking_of_positions_turns_the_car_along_them():
    env = start(ego_on(street()))
    plan = timetable(*MANOEUVRES["circle"])
    _, states = finish(env, planner(lambda now: plan(now)[:, :2], "exact").start(env, 0))
    assert states["heading"] == pytest.approx(states["time"] / 3, abs=1e-3)
    assert states["speed"] == pytest.approx(10, abs=0.02)


@pytest.mark.parametrize(
    ("spoil", "options", "fault"),
    [
        (lambda plan: plan[:4], {}, "too short: it needs 5 points, and has 4"),
        (lambda plan: plan[:0], {"tracking": "exact"}, "too short"),
        (lambda plan: plan.T, {}, r"has shape \[2, 30\]"),
        (lambda plan: plan[0], {}, r"has shape \[2\]"),
        (lambda plan: plan / (AHEAD < 2.95)[:, None], {}, "not finite: point 29 is"),
        (lambda plan: np.pad(plan, [(0, 0), (0, 1)], constant_values=np.nan), {}, "not finite"),
        (lambda plan: None, {}, "is None"),
        (lambda plan: [[1, 2], [3]], {}, "no array of numbers"),
        (lambda plan: plan + 1j, {}, "no array of numbers"),
        (lambda plan: plan + 500, {}, "source's frame"),
        (lambda plan: plan + 20, {"tracking": "exact"}, "over 150 m/s"),
        (lambda plan: [plan, plan], {"batched": True}, r"batch of shape \[2, 30, 2\]"),
    ],
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_bad_plan_is_refused_by_name_and_changes_nothing(spoil, options, fault):
    def mine(now):
        return spoil(np.outer(10 * AHEAD, [1, 0]))

    env = start(ego_on(street()))
    before = env.snapshot()
    with pytest.raises(ConfigError, match=f"policy mine: .*object 0 of scene 'street' .*{fault}"):
        planner(mine, **options).start(env, 0)()
    assert env.snapshot() == before


def test_bad_arguments_are_refused():
    with pytest.raises(ConfigError, match="'controller' or 'exact', not 'perfect'"):
        planner(along_route, "perfect")
    with pytest.raises(ConfigError, match="plan must be a function"):
        planner("pdm")
    with pytest.raises(ConfigError, match="action_repeat must be 1"):
        planner(along_route, "exact").start(start(ego_on(street()), action_repeat=2), 0)


def test_a_planner_drives_only_its_own_rows_beside_others_and_as_a_baseline():
    settings = {"num_maps": 1, "town_size": 2, "episode_length": 10}
    seen = []
    mine = planner(lambda now: seen.append(now.row) or along_route(now), "exact")
    result = evaluate(mine, others=planner(along_route), baseline="pdm", **settings).summary()
    assert (len(set(seen)), len(seen), result["n"]) == (1, 10, 1)
    alone = evaluate(planner(along_route), **settings).summary()
    beside = evaluate("pdm", baseline=planner(along_route), **settings).summary()
    assert beside["baseline"]["driving_score"] == alone["driving_score"] > 0


def test_a_planner_also_drives_under_the_goal_task():
    summary = evaluate(planner(along_route), map_dir=[ego_on(street())], task="goal").summary()
    assert (summary["score"], "driving_score" in summary) == (1, False)
