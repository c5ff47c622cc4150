"""Asking changes nothing: a run depends on its actions alone."""

import numpy as np
import pytest

from drive import Drive
from drive._core import Rules
from tests.helpers.running import TOWNS, hold, outputs, play, random_actions, started, steps_of
from tests.helpers.scenes import jumble, line, posed

LONG = {"num_agents": 64, "episode_length": 150, "max_roads": 8, "max_partners": 4}
WORLDS = {
    "plain": LONG | TOWNS,
    "lanes": LONG | TOWNS | {"goal_behavior": "new_goal", "observe_lanes": True, "traffic": "idm"},
    "lively": LONG
    | TOWNS
    | {"town_style": "lively", "traffic": "pretrained", "dynamics_model": "jerk"},
    "logs": LONG
    | {"map_dir": [jumble(3, frames=60)], "traffic": "idm", "action_type": "continuous"},
}


def ask_everything(env):
    other = env._config.replace(observation="rays", observe_lanes=True, dynamics_model="jerk")
    env._running().core.observe(Rules(other), None)
    env._running().core.advise("idm", Rules(other))
    for question in (env.idm_actions, env.expert_actions, env.agent_state, env.events):
        question()
    env.state(final=True)


@pytest.mark.parametrize("world", WORLDS)
def test_a_run_that_asks_nothing_gives_the_same_bytes(world):
    asked, silent = started(**WORLDS[world]), started(**WORLDS[world])
    rng = np.random.default_rng(0)
    for step in range(200):
        before = asked.snapshot()
        actions = asked.idm_actions()
        ask_everything(asked)
        assert np.array_equal(asked.idm_actions(), actions)
        assert asked.snapshot() == before
        if step % 50 > 40:  # Some rows stop taking the advice, and take it again later.
            actions[::3] = random_actions(asked, rng)[::3]
        assert asked.step(actions)[-1] == silent.step(actions.tolist())[-1]
        assert asked.observations.tobytes() == silent.observations.tobytes()
    assert asked.snapshot() == silent.snapshot()
    assert outputs(asked) == outputs(silent)


def test_rows_that_come_back_to_the_advice_negotiate_junctions_again():
    settings = {"goal_behavior": "new_goal", "action_type": "continuous", "episode_length": 900}
    env = started(**TOWNS, num_agents=96, resample_frequency=0, **settings)
    env.step(env.idm_actions() + np.float32([0, 0.01]) * (env.idm_actions() < 0.9))
    infos = [info for _ in range(899) for info in env.step(env.idm_actions())[-1]]
    assert [(info["collision_rate"], info["distance"] > 250) for info in infos] == [(0, True)]


def test_the_lane_that_a_row_is_shown_is_not_the_one_that_the_driver_makes_for():
    env = Drive(**TOWNS, num_agents=96, observe_lanes=True, goal_behavior="new_goal")
    env.reset()
    lane = env.observation_layout["lane"]
    offset = lane.slice.start + lane.features.index("offset")
    widest = 0
    for _ in range(90):
        env.step(env.idm_actions())
        widest = max(widest, 5 * np.abs(env.observations[:, offset]).max())
    assert 1.5 < widest < 2.2  # Some change lanes, and none is shown as a whole lane off.


def test_a_policy_that_stands_at_a_dead_end_is_not_taken_for_a_stranded_driver():
    scene = posed(98.0, roads=[line("lane", (0, 0, 0), (100, 0, 0))])
    env = play(scene, goal_behavior="new_goal", action_type="continuous", episode_length=70)
    assert not env.idm_actions().any()  # Standing is just what the driver advises.
    assert steps_of(hold(env, np.zeros(2, np.float32), 70)["truncations"]) == [70]
