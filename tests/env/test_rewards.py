import numpy as np
import pytest

from drive.errors import ConfigError
from tests.helpers.running import BRAKE, BRIEF, COAST, block, hold, play, started
from tests.helpers.scenes import line, posed, racers

LANE = line("lane", (-99, 0), (99, 0), speed_limit=8.0)


@pytest.mark.parametrize(
    ("term", "pose", "action", "measure"),
    [
        ("goal", {"goal": (2.5, 0)}, COAST, 1),
        ("progress", {"goal": (50, 0)}, COAST, 1),
        ("progress", {"goal": (-50, 0)}, COAST, -1),
        ("lane_alignment", {"heading": 0.5}, COAST, np.cos(0.5)),
        ("lane_alignment", {"heading": np.pi}, COAST, -1),
        ("lane_alignment", {"speed": 0.0}, COAST, 0),
        ("lane_center", {"y": -1.2}, COAST, 1.2),
        ("lane_center", {"y": 30.0}, COAST, 5),
        ("speed_limit", {}, COAST, 2),
        ("speed_limit", {"speed": 7.0}, COAST, 0),
        ("reversing", {"speed": -1.0}, COAST, 1),
        ("reversing", {}, BRAKE, 0),
        ("comfort", {}, COAST, 0),
        ("comfort", {}, 32, 1),
        ("comfort", {}, BRAKE, 2),
        ("comfort", {}, 0, 3),
        ("harshness", {}, COAST, 0),
        ("harshness", {}, 32, (4 / 3 / 2.6) ** 2),
        ("harshness", {}, 71, 1 + (8 / 3 / 2.6) ** 2),
        ("harshness", {}, 0, 1.5 + 3),
    ],
)
@pytest.mark.parametrize("assigned", [False, True])
def test_each_term_is_its_weight_times_its_measure(term, pose, action, measure, assigned):
    scene = posed([0.0], roads=[LANE], **{"speed": 10.0} | pose)
    env = play(
        scene,
        episode_length=1,
        reward_offroad_collision=0.0,
        **{} if assigned else {f"reward_{term}": -3.0},
    )
    if assigned:
        setattr(env, f"reward_{term}", -3.0)
    [info] = hold(env, action)["infos"]
    expected = [-3 * measure * (name == term) for name in env.reward_term_names]
    assert env.reward_terms[0] == pytest.approx(expected, abs=1e-3)
    assert env.rewards[0] == info[f"return_{term}"] == pytest.approx(-3 * measure, abs=1e-3)


def test_progress_sums_to_the_distance_gained_in_each_life():
    env = play(racers(6), reward_goal=0.0, reward_progress=1.0, goal_behavior="respawn")
    assert hold(env, steps=20)["rewards"] == pytest.approx(1, abs=1e-4)


def test_weights_and_the_goal_radius_can_be_assigned_and_survive_a_reset():
    env = play(racers(10))
    assert not hold(env, steps=5)["rewards"].any()
    env.reward_goal, env.goal_radius = 7, 6.0
    assert hold(env)["rewards"].tolist() == [[7]]
    env.reset(seed=3)
    assert (env.reward_goal, env.goal_radius) == (7, 6)
    assert hold(env, steps=6)["rewards"][:, 0].tolist() == [0] * 5 + [7]


RANGES = {"reward_vehicle_collision": (-3.0, -1.0), "throttle_scale": (0.5, 1.5)}


def drawn(env, name):
    shown = np.array([block(env, "conditioning", row)[name] for row in range(env.num_agents)])
    return np.interp(shown, [-1, 1], RANGES[name])


def pile_up(**settings):
    return play(posed(np.zeros(200)), conditioning=RANGES, episode_length=3, **settings)


def test_each_agent_is_shown_the_values_that_hold_for_it():
    env = pile_up()
    for _ in range(2):
        weights, throttles = (drawn(env, name) for name in RANGES)
        assert np.histogram(weights, 4, RANGES["reward_vehicle_collision"])[0].min() > 30
        assert abs(np.corrcoef(weights, throttles)[0, 1]) < 0.25
        assert np.allclose(hold(env, 84, 2)["rewards"], weights, atol=1e-5)
        assert env.state()["speed"] == pytest.approx(0.8 * throttles, abs=1e-5)
        hold(env)
        assert abs(np.corrcoef(weights, drawn(env, "reward_vehicle_collision"))[0, 1]) < 0.25


def test_conditioning_shows_nowhere_else_and_changes_no_spawn():
    plain, conditioned = started(**BRIEF), started(**BRIEF, conditioning=RANGES)
    for env in (plain, conditioned):
        hold(env, steps=30)
    assert np.array_equal(conditioned.observations[:, :-2], plain.observations)


def test_fixed_values_replace_the_draws_and_assigned_ones_those_of_later_episodes():
    env = pile_up(fixed_conditioning={"reward_vehicle_collision": -1.5})
    assert drawn(env, "reward_vehicle_collision") == pytest.approx(-1.5)
    assert np.ptp(drawn(env, "throttle_scale")) > 0.9
    env.fixed_conditioning = {"reward_vehicle_collision": -3}
    assert (hold(env, steps=4)["rewards"].T == [-1.5, -1.5, -1.5, -3]).all()
    with pytest.raises(ConfigError, match="fixed_conditioning"):
        env.reward_vehicle_collision = -1.0
