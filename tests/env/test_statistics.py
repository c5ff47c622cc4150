import numpy as np
import pytest

from drive import Drive
from drive._core import with_ratios
from drive.stats import EpisodeMeans
from tests.helpers.running import EVERYTHING, hold, play, random_actions, started
from tests.helpers.scenes import FAR_GOAL, line, logged, posed, racers


def means(infos):
    episodes = EpisodeMeans()
    episodes.add(infos)
    return episodes.means()


def test_the_info_keys_on_a_worked_example():
    # Clean success; success after touching an edge; success after a crash; no success; a bystander.
    goals = [(11.5, 0), (11.5, 10), (11.5, 20), FAR_GOAL, (6, 21)]
    edge = line("road_edge", (3, 9), (3, 11))
    scene = posed([0.0, 0, 0, 0, 6], [0, 10, 20, 30, 21], speed=[10] * 4 + [0], goal=goals)
    scene.roads.append(edge)
    seen = hold(play(scene, episode_length=20, offroad_rule="edge"), steps=20)
    [info] = seen["infos"]
    expected = {
        "n": 4,
        "score": 0.25,
        "arrival_score": 0.25,
        "at_fault_collisions": 0.25,
        "at_fault_per_km": 2 / 0.05,
        "completion_rate": 0.75,
        "collision_rate": 0.25,
        "at_fault_collision_rate": 0.25,
        "offroad_rate": 0.25,
        "episode_length": 12.5,
        "distance": 12.5,
        "episode_return": seen["rewards"].sum() / 4,
        "collisions": 0.25,
        "offroad_events": 0.25,
    }
    assert {key: info[key] for key in expected} == pytest.approx(expected, abs=1e-4)


def test_whoever_is_hit_from_behind_is_not_at_fault():
    env = play(posed([0.0, 6.0], speed=[10, 2]), episode_length=4)
    hold(env, steps=4)
    assert env.episode_stats()["collision_rate"].tolist() == [1, 1]
    assert env.episode_stats()["at_fault_collision_rate"].tolist() == [1, 0]


def test_displacement_is_the_mean_distance_from_the_log_where_it_is_valid():
    scene = logged([np.arange(5.0)])
    scene.tracks.vx[:] = 0
    [info] = hold(play(scene, episode_length=9), steps=9)["infos"]
    assert info["log_displacement"] == pytest.approx(2.5)


def test_infos_add_up_to_the_rewards_and_flags_handed_out():
    # No world ends early here, so every run is the one that its round counts.
    lasting = {
        "resample_frequency": 0,
        "collision_behavior": "ignore",
        "offroad_behavior": "ignore",
    }
    env, rng = started(**EVERYTHING | lasting), np.random.default_rng(0)
    running, returns, infos = np.zeros((96, len(env.reward_term_names))), [], []
    for _ in range(5 * env.episode_length):
        infos += env.step(random_actions(env, rng))[-1]
        assert np.allclose(env.rewards, env.reward_terms.sum(1), atol=1e-5)
        running += env.reward_terms
        ended = env.terminals | env.truncations
        returns += list(running[ended])
        running[ended] = 0
    total = means(infos)
    assert total["n"] == len(returns)
    assert total["episode_return"] == pytest.approx(np.mean(returns, 0).sum(), abs=1e-4)
    logged_terms = [total[f"return_{name}"] for name in env.reward_term_names]
    assert logged_terms == pytest.approx(np.mean(returns, 0), abs=1e-4)


@pytest.mark.parametrize(("frequency", "counted"), [(9, 0), (10, 2), (19, 2), (20, 4), (25, 4)])
def test_episodes_with_too_little_room_are_left_out_even_if_they_succeed(frequency, counted):
    env = play(racers(2, 500), episode_length=10, resample_frequency=frequency, stagger=False)
    total = means(hold(env, steps=3 * frequency)["infos"])
    assert total["n"] == 3 * counted
    assert not counted or (total["score"], total["episode_length"]) == (0.5, 6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("behavior", "lives"), [("remove", 2), ("respawn", 4)])
def test_rounds_are_counted_from_the_stagger_and_per_group(seed, behavior, lives):
    groups = {"num_agents": 6, "resample_groups": 3, "resample_frequency": 23}
    env = started(
        map_dir=[racers(3, 500)], episode_length=7, seed=seed, goal_behavior=behavior, **groups
    )
    ages = np.zeros(3, int)
    for _ in range(100):
        infos = hold(env)["infos"]
        ages += 1
        assert means(infos)["n"] == lives * (ages % 7 == 0).sum()
        ages[np.array([7, 15, 0]) == env.tick] = 0


@pytest.mark.parametrize("frequency", [0, 50, 37])
def test_a_quick_world_counts_no_more_than_a_slow_one(frequency):
    scenes = [racers(3, id="quick"), racers(500, id="slow")]
    env = Drive(map_dir=scenes, num_agents=2, episode_length=10, resample_frequency=frequency)
    env.reset(options={"scenes": ["quick", "slow"], "stagger": False})
    seen = hold(env, steps=30)
    assert seen["terminals"][:, 0].sum() == 10
    assert [(info["n"], info["score"]) for info in seen["infos"]] == [(2, 0.5)] * 3


def test_successes_are_not_reported_before_the_failures():
    assert hold(play(racers(3)), steps=90)["infos"] == []


def test_a_short_scene_counts_no_more_than_a_long_one():
    scenes = [logged([np.arange(float(n))], id=str(n)) for n in (8, 30)]
    env = Drive(map_dir=scenes, num_agents=2, resample_frequency=0)
    env.reset(options={"scenes": ["8", "30"]})
    infos = hold(env, steps=120)["infos"]
    assert [(info["n"], info["episode_length"]) for info in infos] == [(2, 19)] * 4


def test_incidents_per_km_are_a_ratio_of_sums():
    crash = {"n": 1, "at_fault_collisions": 1, "offroad_events": 1, "distance": 10}
    clean = {"n": 3, "at_fault_collisions": 0, "offroad_events": 0, "distance": 330}
    assert means([with_ratios(crash), with_ratios(clean)])["at_fault_per_km"] == 2


def test_long_episodes_report_every_interval():
    env = play(racers(3), goal_behavior="respawn", episode_length=1000, report_interval=10)
    assert [info["n"] for info in hold(env, steps=30)["infos"]] == [3, 3, 4]


def test_a_reset_drops_what_was_pending():
    env = play(racers(2, 6), episode_length=6)
    hold(env, steps=4)
    assert env.reset()[1] == []
    assert [info["n"] for info in hold(env, steps=6)["infos"]] == [2]


def test_averages_are_weighted_by_n():
    assert means([{"n": 1, "score": 1.0}, {"n": 3, "score": 0.0}]) == {"n": 4, "score": 0.25}
