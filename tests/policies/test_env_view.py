"""What a policy may and may not do with the env that it is handed."""

import copy

import numpy as np
import pytest

from drive import Drive
from drive.config.env import EnvConfig
from drive.errors import ConfigError
from drive.evaluation import evaluate
from drive.policies import Policy
from drive.rollout import roll_out
from drive.view import record
from tests.helpers import view_scenes as scenes

COAST = 45
SOURCE = {"map_dir": [scenes.crash()]}
PLAYS = {
    "eval": lambda policy: evaluate(policy, **SOURCE),
    "others": lambda policy: evaluate("coast", others=policy, **SOURCE),
    "baseline": lambda policy: evaluate("coast", baseline=policy, **SOURCE),
    "render": lambda policy: record(policy, **SOURCE),
    "rollout": lambda policy: roll_out(policy, 5, 0, SOURCE | {"num_agents": 3}),
}
CHANGES = {
    "call set_state": lambda env: env.set_state([0], x=30.0),
    "call restore": lambda env: env.restore(env.snapshot()),
    "call reset": lambda env: env.reset(),
    "call step": lambda env: env.step(env.actions),
    "assign goal_radius": lambda env: setattr(env, "goal_radius", 100.0),
    "assign rewards": lambda env: setattr(env, "rewards", 1),
}


def doing(deed):
    def start(env, seed):
        def act():
            deed(env)
            return np.full(env.num_agents, COAST)

        return act

    return Policy("mine", start)


@pytest.mark.parametrize("play", PLAYS)
@pytest.mark.parametrize("change", CHANGES)
def test_a_change_is_refused_by_name(play, change):
    with pytest.raises(ConfigError, match=f"policy mine tried to {change},"):
        PLAYS[play](doing(CHANGES[change]))


@pytest.mark.parametrize("name", ["rewards", "reward_terms", "terminals", "truncations", "masks"])
def test_the_outcomes_cannot_be_written_into(name):
    with pytest.raises(ValueError, match="read-only") as raised:
        evaluate(doing(lambda env: getattr(env, name).fill(1)), **SOURCE)
    assert "Raised by policy mine" in raised.value.__notes__


def test_a_policy_may_keep_attributes_of_its_own_on_the_view():
    seen = []

    def count(env):
        env.calls = getattr(env, "calls", 0) + 1
        seen.append(env.calls)

    PLAYS["rollout"](doing(count))
    assert seen == [1, 2, 3, 4, 5]


def test_all_that_only_reads_an_env_is_there_and_gives_the_envs_answer():
    changing = {"step", "reset", "set_state", "restore", "close", "send", "async_reset"}
    protocol = {"recv", "notify", "infos"}  # of a vector's caller

    def read(view):
        env = copy.copy(view)
        names = {name for name in (*vars(env), *vars(Drive)) if not name.startswith("_")}
        for name in (names | set(EnvConfig.fields())) - changing - protocol:
            ours, theirs = getattr(view, name), getattr(env, name)
            if name in ("scene", "lane_graph", "driver_env", "map_dir", "driven_ticks"):
                continue
            np.testing.assert_equal(
                *((ours(), theirs()) if callable(ours) else (ours, theirs)), name
            )

    evaluate(doing(read), episode_length=2, **SOURCE)


def test_a_policy_may_scale_its_observations_and_try_things_out_on_a_copy():
    def meddle(env):
        env.observations[:] = 0
        with copy.deepcopy(env) as trial:
            trial.set_state(np.flatnonzero(trial.masks), x=30.0)
            trial.step(trial.actions)

    brief = SOURCE | {"episode_length": 4}
    assert evaluate(doing(meddle), **brief).totals == evaluate("coast", **brief).totals


@pytest.mark.parametrize("others", ["coast", "idm"])
def test_beside_another_policy_it_sees_the_lanes_that_it_sees_alone(others):
    seen = []

    def start(env, seed):
        lane = env.observation_layout["lane"].slice

        def act():
            if env.masks[ego := 0]:
                seen[-1].append(env.observations[ego, lane].tobytes())
            return np.tile([0.3, 0.05], (env.num_agents, 1))

        return act

    policy = Policy("lanes", start, {"observe_lanes": True, "action_type": "continuous"})
    towns = {"num_maps": 3, "town_size": 1, "max_agents_per_world": 4, "episode_length": 60}
    for options in ({}, {"others": others}):
        seen.append([])
        evaluate(policy, **options, **towns)
    seen.append([])
    evaluate("coast", baseline=policy, others=others, **towns)
    assert seen[0] == seen[1] == seen[2][1:]  # A baseline is tried once before it plays.
