"""What the judge saw: events, and the final frame."""

import pickle
from collections import Counter

import numpy as np
import pytest

from drive import Drive, Light, ObjectType, Signal
from tests.helpers.running import EVERYTHING, hold, play, random_actions, started
from tests.helpers.scenes import line, logged, posed, racers

TIME = 0.1 * np.arange(60)
COUNTS = {"goal": "goals", "collision": "collisions", "offroad": "offroad_events"}
RATES = {
    "red_light": "red_light_rate",
    "stop_sign": "stop_sign_rate",
    "wrong_way": "wrong_way_rate",
}


def events_of(env, steps):
    """The events of so many steps of coasting, as (step, kind, other, at_fault)."""
    seen = []
    for step in range(1, steps + 1):
        hold(env)
        events = env.events()
        seen += zip(
            [step] * 99, *(events[k].tolist() for k in ("kind", "other", "at_fault")), strict=False
        )
    return seen


def test_each_thing_is_an_event_once_when_it_begins():
    roads = [line("lane", (-9, 0), (99, 0), id=1), line("road_edge", (40, -9), (40, 9))]
    light = Signal([10.5, 0.0], np.full(99, Light.RED, np.uint8), 1)
    goals = [(51.5, 0), (25, 0)]
    scene = posed([0.0, 25], speed=[10, 0], goal=goals, roads=roads, signals=[light])
    env = play(scene)
    assert {len(column) for column in env.events().values()} == {0}
    assert events_of(env, 50) == [
        (11, "red_light", -1, True),
        (21, "collision", 1, True),
        (38, "offroad", -1, True),
        (50, "goal", -1, False),
    ]


def test_an_event_says_who_and_where():
    scene = posed([1000.0, 1006], [500, 500.5], speed=[10, 0], id="crash")
    env = Drive(map_dir=[racers(50), scene], num_agents=3)
    env.reset(options={"scenes": ["racers", "crash"]})
    hold(env, steps=2)
    events = env.events()
    who = (events[key].tolist() for key in ("world", "scene", "row", "id", "other", "at_fault"))
    assert list(zip(*who, strict=True)) == [(1, 1, 1, 0, 1, True), (1, 1, 2, 1, 0, False)]
    assert events["x"] == pytest.approx([1003.75] * 2, abs=0.02)
    assert events["y"] == pytest.approx([500.25] * 2, abs=0.02)


def test_each_newly_touched_object_is_a_collision_of_its_own():
    follower = np.minimum(-8 + 12 * TIME, 10 * TIME - 4.3)
    env = play(logged([10 * TIME, follower, 40 + 0 * TIME], type=[1, 1, 2]))
    assert [event[1:] for event in events_of(env, 60)] == [
        ("collision", 1, False),
        ("collision", 2, True),
    ]
    stats = env.episode_stats()
    assert (stats["collisions"], stats["at_fault_collisions"]) == (2, 1)


@pytest.mark.parametrize("traffic", ["replay", "idm"])
@pytest.mark.parametrize("dt", [0.1, 0.05, 0.3])
def test_an_object_that_appears_inside_an_agent_is_no_crash(traffic, dt):
    scene = logged([10 * TIME, 31 + 0 * TIME], valid=[TIME >= 0, TIME >= 3])
    env = play(scene, traffic=traffic, dt=dt)
    seen = hold(env, steps=env.episode_length)
    assert not seen["rewards"].any()
    assert seen["infos"][0]["collision_rate"] == 0


def test_an_object_that_appears_ahead_can_be_hit():
    scene = logged([10 * TIME, 40 + 0 * TIME], valid=[TIME >= 0, TIME >= 3])
    assert events_of(play(scene), 50) == [(36, "collision", 1, True)]


@pytest.mark.parametrize(("heading", "collides"), [(0, False), (np.pi, True)])
def test_pedestrians_who_walk_together_do_not_collide(heading, collides):
    x = [0.0, 3 if collides else 0]
    scene = posed(x, [0, 0.5], [0, heading], speed=1.4, type=ObjectType.PEDESTRIAN)
    env = play(scene, control_mode="control_agents")
    assert len(events_of(env, 30)) == 2 * collides


def test_rewards_and_statistics_count_the_events():
    settings = {"collision_behavior": "ignore", "offroad_behavior": "ignore", "episode_length": 40}
    env = started(
        **EVERYTHING
        | settings
        | {"resample_frequency": 90, "num_agents": 300, "num_maps": 8, "dynamics_model": "classic"}
    )
    rng, counts, total = np.random.default_rng(0), [Counter() for _ in range(300)], Counter()
    for _ in range(200):
        env.step(np.abs(random_actions(env, rng)) * np.float32([0.5, 0.02]))
        events, stats = env.events(), env.episode_stats()
        for row, kind, at_fault in zip(
            *(events[k] for k in ("row", "kind", "at_fault")), strict=True
        ):
            counts[row].update([kind] + ["blamed"] * bool(at_fault and kind == "collision"))
        total.update(events["kind"])
        terms = dict(zip(env.reward_term_names, env.reward_terms.T, strict=True))
        for kind in ("goal", "red_light", "stop_sign"):
            assert (
                np.flatnonzero(terms[kind]).tolist()
                == events["row"][events["kind"] == kind].tolist()
            )
        assert terms["offroad_collision"][events["row"][events["kind"] == "offroad"]].all()
        for row in np.flatnonzero(env.terminals | env.truncations):
            count, counts[row] = counts[row], Counter()
            assert all(stats[key][row] == count[kind] for kind, key in COUNTS.items())
            assert all(stats[key][row] == (count[kind] > 0) for kind, key in RATES.items())
            assert stats["at_fault_collisions"][row] == count["blamed"]
    assert min(total[kind] for kind in (*COUNTS, *RATES)) > 0


@pytest.mark.parametrize(
    "ending",
    [
        {"collision_behavior": "remove"},
        {"episode_length": 2},
        {"resample_frequency": 2, "stagger": False},
    ],
)
def test_the_last_frame_and_its_events_stay_readable_until_the_next_step(ending):
    env = play(logged([10 * TIME, 7 - 5 * TIME]), **ending)
    hold(env, steps=2)
    final, now = env.state(final=True), env.state()
    assert now["x"] == pytest.approx([0, 7], abs=1e-4)
    assert final["x"] == pytest.approx([2, 6], abs=1e-4)
    assert (final["row"].tolist(), final["collided"].tolist()) == ([0, -1], [True, True])
    assert env.events()["kind"].tolist() == ["collision"]
    assert pickle.loads(pickle.dumps(env)).events()["kind"].tolist() == ["collision"]
    hold(env)
    assert not len(env.events()["kind"])
    assert env.state(final=True)["x"] == pytest.approx([1, 6.5], abs=1e-4)


def test_the_final_frame_has_the_lights_of_its_moment():
    light = Signal([50.0, 0.0], np.array([Light.GREEN] * 3 + [Light.RED], np.uint8), 1)
    scene = posed([0.0], roads=[line("lane", (-9, 0), (99, 0), id=1)], signals=[light])
    env = play(scene, episode_length=3)
    hold(env, steps=3)
    assert env.control_state()["light"].tolist() == [Light.GREEN]
    assert env.control_state(final=True)["light"].tolist() == [Light.RED]


def test_events_name_the_scene_that_a_resample_has_replaced():
    scenes = [racers(2, 2, id="two"), racers(500, id="one")]
    env = Drive(map_dir=scenes, num_agents=2, resample_frequency=2, stagger=False)
    env.reset(options={"scenes": ["two"]})
    env.scene_weights = {"two": 0}
    hold(env, steps=2)
    assert env.events()["scene"].tolist() == [0, 0]
    hold(env)
    assert not len(env.events()["row"])
