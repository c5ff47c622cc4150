"""A step of several ticks, against as many single steps."""

import pickle
from collections import Counter

import gymnasium
import numpy as np
import pytest

from drive import Drive
from drive.errors import ConfigError
from drive.evaluation import evaluate
from tests.helpers.running import (
    BRIEF,
    COAST,
    EVERYTHING,
    THROTTLE,
    TOWNS,
    VARIANTS,
    digest,
    driver,
    hold,
    play,
    random_actions,
    started,
)
from tests.helpers.scenes import posed

ROUGH = TOWNS | {"num_agents": 96, "episode_length": 60, "keep_final_observations": True}
ROUGH["min_agents_per_world"] = 48  # so that no world is over before its time
SAME_AS_SINGLE_STEPS = {
    "plain": ROUGH | {"reward_progress": 0.1, "goal_radius": 15.0},
    "removed": ROUGH | {"observation": "rays", "offroad_behavior": "remove", "observe_time": True},
    "lively": ROUGH | {"town_style": "lively", "traffic": "idm", "observe_lanes": True},
    "route": ROUGH | {"task": "route", "traffic": "idm", "collision_behavior": "stop"},
}


def event_list(env):
    return list(zip(*(column.tolist() for column in env.events().values()), strict=True))


@pytest.mark.parametrize("repeat", [2, 5])
@pytest.mark.parametrize("name", SAME_AS_SINGLE_STEPS)
def test_a_step_equals_so_many_single_ones(name, repeat):
    settings = SAME_AS_SINGLE_STEPS[name] | {"resample_frequency": 60, "stagger": False}
    held, single = started(**settings, action_repeat=repeat), started(**settings)
    rng, events_between, ends_between = np.random.default_rng(0), 0, 0
    for _ in range(60 // repeat + 3):  # on through a resample
        actions = random_actions(held, rng)
        sums = dict.fromkeys(("rewards", "reward_terms", "terminals", "truncations"), 0)
        events, infos, driven = [], [], held.driven_ticks
        for tick in range(repeat):
            driven += single.masks.sum()
            infos += single.step(actions)[-1]
            sums = {key: value + getattr(single, key) for key, value in sums.items()}
            events += event_list(single)
            if tick < repeat - 1:
                events_between += len(single.events()["row"])
                ends_between += single.terminals.sum()
        assert held.step(actions)[-1] == infos
        assert sorted(event_list(held)) == sorted(events)
        assert (held.tick, held.driven_ticks) == (single.tick, driven)
        for key in ("observations", "final_observations", "masks"):
            np.testing.assert_array_equal(getattr(held, key), getattr(single, key))
        for key, value in sums.items():
            np.testing.assert_array_equal(getattr(held, key), value.astype(np.float32))
        np.testing.assert_equal(held.state(), single.state())
        np.testing.assert_equal(held.episode_stats(), single.episode_stats())
    assert events_between and (ends_between or name == "lively") and held.resample_count == 1


@pytest.mark.parametrize(
    "ending",
    [
        {"episode_length": 7},
        {"goal_radius": 49.0},
        {"goal_radius": 49.0, "goal_behavior": "respawn"},
    ],
)
def test_an_episode_that_ends_within_a_step_hands_nothing_to_the_next(ending):
    scene = posed([0.0], [0.0], goal=[(50.0, 0.0)])
    settings = ending | {"reward_progress": 1.0, "keep_final_observations": True}
    held, single = play(scene, **settings, action_repeat=20), play(scene, **settings)
    total = ticks = 0
    while not (single.terminals | single.truncations).any():
        total, ticks = total + single.step([THROTTLE])[1], ticks + 1
    held.step([THROTTLE])
    assert ticks < 20 and held.rewards == total > 0 and held.driven_ticks == ticks
    for key in ("terminals", "truncations", "final_observations", "observations", "masks"):
        np.testing.assert_array_equal(getattr(held, key), getattr(single, key))
    np.testing.assert_equal(held.agent_state(), single.agent_state())
    assert held.state()["speed"] == 0 and held.episode_stats()["episode_length"] == ticks


@pytest.mark.parametrize(("repeat", "frequency"), [(2, None), (3, 25), (5, 43)])
@pytest.mark.parametrize("name", VARIANTS)
def test_every_episode_is_flagged_and_counted_once(name, repeat, frequency):
    settings = {"episode_length": 13, "resample_frequency": frequency, "resample_episodes": 2}
    env = started(**VARIANTS[name] | settings, action_repeat=repeat)
    rng, first = np.random.default_rng(0), env.tick
    returns, ticks, reported = np.zeros(env.num_agents), 0, 0
    for step in range(1, 41):
        driving = env.masks.copy()
        _, rewards, terminals, truncations, infos = env.step(random_actions(env, rng))
        ended, stats = terminals | truncations, env.episode_stats()
        assert not (terminals & truncations).any() and not (ended | (rewards != 0))[~driving].any()
        assert (driving & ~env.masks <= ended).all()
        returns += rewards
        np.testing.assert_allclose(stats["episode_return"][ended], returns[ended], atol=1e-3)
        returns[ended] = 0
        ticks += stats["episode_length"][ended].sum()
        reported += sum(info["n"] for info in infos)
        assert (env.resample_count, env.tick) == divmod(
            first + step * repeat, env.resample_frequency
        )
    under_way = np.round(env.agent_state()["time"] / env.dt)[env.masks & ~ended].sum()
    assert env.driven_ticks == ticks + under_way and reported


def test_the_final_frame_keeps_an_agent_that_left_in_an_earlier_tick():
    scene = posed([0.0, 0.0], [0.0, 20.0], goal=[(50.0, 0.0), (900.0, 20.0)])
    env = play(scene, goal_radius=49.0, action_repeat=20)
    env.step([THROTTLE] * 2)
    assert env.terminals.tolist() == [True, False] and env.state()["row"].tolist() == [1]
    assert env.state(final=True)["x"].tolist() == [env.agent_state()["x"][0], driver(env, 1)["x"]]


def test_a_draw_lasts_for_whole_episodes_and_all_are_reported():
    settings = {"episode_length": 13, "resample_frequency": None, "resample_episodes": 2}
    env = started(**BRIEF | settings, action_repeat=4, stagger=False)
    seen = hold(env, COAST, 16)
    assert env.resample_frequency == 32
    assert [info["n"] for info in seen["infos"]] == [96] * 4


def test_events_beyond_the_room_of_a_step_still_count():
    x = 10 + 6.0 * np.arange(41)
    scene = posed([0.0, *x], [0.0] * 42, goal=[(900.0, 0.0), *((each, 0.0) for each in x)])
    held, single = (
        play(scene, episode_length=100, max_speed=100.0, throttle_scale=2.0, action_repeat=repeat)
        for repeat in (100, 1)
    )
    held.step([THROTTLE])
    hold(single, THROTTLE, 100)
    assert Counter(held.events()["kind"]) == {"collision": 32}
    assert held.episode_stats()["collisions"] == single.episode_stats()["collisions"] == 41


def test_a_snapshot_goes_on_alike_and_needs_the_same_repeat():
    env = started(**EVERYTHING, action_repeat=3)
    digest(env, 7)
    with pytest.raises(ValueError, match="taken with action_repeat=3, not 1"):
        Drive(**EVERYTHING).restore(env.snapshot())
    twin = pickle.loads(pickle.dumps(env))
    assert digest(twin, 20) == digest(env, 20)


def test_resamples_that_leave_a_group_no_step_are_refused():
    with pytest.raises(ConfigError, match="lower action_repeat"):
        Drive(resample_frequency=10, resample_groups=4, action_repeat=3)


def test_a_policy_that_never_changes_its_action_scores_the_same():
    settings = TOWNS | {"episode_length": 31}
    held, single = (evaluate("coast", **settings, action_repeat=n).episodes() for n in (4, 1))
    for key in ("score", "distance", "episode_length", "collisions"):
        assert sorted(held[key]) == sorted(single[key])


@pytest.mark.skipif(not hasattr(gymnasium.vector, "AutoresetMode"), reason="needs Gymnasium 1.1")
def test_gymnasium_counts_steps():
    envs = gymnasium.make_vec("drive:Drive-v0", 2, max_episode_steps=3, action_repeat=2, **TOWNS)
    envs.reset(seed=0)
    assert [envs.step([COAST] * 2)[3].all() for _ in range(3)] == [False, False, True]
    assert envs.metadata["render_fps"] == 5
