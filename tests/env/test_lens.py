"""A policy's own observation and actions, in an env that has others."""

import numpy as np
import pytest

from drive.env.lens import Lens, joint_actions, step_together
from tests.helpers.running import BRIEF, random_actions, started

VIEWS = [
    {"observation": "rays", "observe_lanes": True, "max_controls": 0},
    {"max_partners": 5, "max_roads": 40, "max_controls": 3, "dynamics_model": "jerk"},
    {"observation": "rays", "action_type": "continuous", "dynamics_model": "jerk"},
]
SHARED = BRIEF | {"action_type": "continuous", "max_roads": 3, "max_partners": 0}


@pytest.mark.parametrize("settings", VIEWS)
def test_a_lens_sees_and_moves_as_an_env_of_its_own_would(settings):
    own = started(**BRIEF, **settings)
    shared = started(**SHARED, observe_lanes=own.observe_lanes)
    view = Lens(shared, {"action_type": "discrete", "max_partners": 31} | settings)
    rng = np.random.default_rng(0)
    assert view.layout == own.observation_layout
    for _ in range(30):
        assert view.observations().tobytes() == own.observations.tobytes()
        actions = random_actions(own, rng)
        joint = joint_actions([(view, actions)])
        assert step_together(shared, [view], joint) == own.step(actions)[-1]


def test_rows_follow_the_dynamics_of_their_own_lens():
    models = ("classic", "jerk")
    alone = [started(**SHARED, dynamics_model=model) for model in models]
    shared, odd = started(**SHARED), np.arange(96) % 2 == 1
    views = [
        Lens(shared, {"dynamics_model": m}, rows)
        for m, rows in zip(models, (~odd, odd), strict=True)
    ]
    actions = np.full((96, 2), 0.4, np.float32)
    for _ in range(3):
        step_together(shared, views, actions)
        for env in alone:
            env.step(actions)
    expected = np.where(odd, *(env.agent_state()["x"] for env in reversed(alone)))
    assert np.array_equal(shared.agent_state()["x"], expected)
    assert not views[0].observations()[odd].any() and not views[0].masks()[odd].any()


def test_conditioning_shows_the_envs_values_in_the_lenses_ranges():
    env = started(**SHARED, max_speed=15.0)
    view = Lens(env, {"conditioning": {"max_speed": (0.1, 19.967), "reward_goal": (2, 3)}})
    np.testing.assert_allclose(view.observations()[0, -2:], [-1, 0.5], atol=1e-3)


def test_built_in_drivers_act_for_a_lenses_rows_alone():
    env, first = started(**SHARED), np.arange(96) < 10
    actions = Lens(env, {"action_type": "discrete"}, first).advice("idm")
    assert (actions[~first] == 45).all() and (actions[first] != 45).any()
