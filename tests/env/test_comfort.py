"""`comfort`: nuPlan's limits, on smoothed signals."""

from collections import Counter

import numpy as np
import pytest

from drive import Drive
from tests.helpers.reference.comfort import strain
from tests.helpers.running import hold, play
from tests.helpers.scenes import posed


def check_rides(env, act, steps):
    """Compares each row's first episode. Returns how often each limit was the nearest broken."""
    states, seen, driving = [env.agent_state()], Counter(), env.masks.copy()
    for step in range(steps):
        env.step(act(step))
        states.append(env.agent_state())
        ended = np.flatnonzero((env.terminals | env.truncations) & driving)
        driving[ended] = False
        times = env.dt * np.arange(len(states))
        samples = 0.1 * np.arange(int(times[-1] * 10 + 1e-6) + 1)
        for row in ended if len(samples) > 5 else ():
            speeds, headings = (
                np.array([it[key][row] for it in states], float) for key in ("speed", "heading")
            )
            shares = strain(
                *(np.interp(samples, times, it) for it in (speeds, np.unwrap(headings)))
            )
            worst = max(shares, key=shares.get)
            if abs(shares[worst] - 1) > 0.003:
                assert env.episode_stats()["comfort"][row] == (shares[worst] < 1), (row, shares)
                seen[worst if shares[worst] > 1 else "comfortable"] += 1
    return seen


@pytest.mark.parametrize(
    ("dt", "seconds"), [(0.1, 1.2), (0.1, 6.3), (0.1, 17), (0.04, 8), (0.25, 12)]
)
def test_it_agrees_with_scipy_wherever_a_jolt_falls(dt, seconds):
    rng, rows, steps = np.random.default_rng(0), 400, round(seconds / dt)
    speeds = rng.uniform(3, 15, rows)
    scene = posed(np.zeros(rows), 30.0 * np.arange(rows), speed=speeds, goal=(-900, 0))
    env = play(scene, dt=dt, episode_length=steps, action_type="continuous", max_roads=0)
    when, width = rng.uniform(0, seconds, (rows, 1)), rng.uniform(0.2, 1.2, (rows, 1))
    size = rng.uniform(-1, 1, (rows, 2)) * np.column_stack([np.ones(rows), 5 / speeds])
    size *= rng.random((rows, 2)) < 0.7

    def act(step):
        phase = (step * dt - when) / width
        return (1.6 * size * np.sin(2 * phase) * np.exp(-(phase**2))).clip(-1, 1)

    seen = check_rides(env, act, steps)
    assert 60 < seen["comfortable"] < 340
    assert len(seen) >= 4


@pytest.mark.parametrize("advice", ["expert_actions", "idm_actions"])
def test_it_agrees_with_scipy_on_real_trajectories(data_dir, advice):
    env = Drive(map_dir=data_dir / "bench", action_type="continuous", num_agents=256, stagger=False)
    env.reset(options={"scenes": env.all_scene_ids})
    seen = check_rides(env, lambda step: getattr(env, advice)(), 91)
    assert seen.total() > 90
    assert 0 < seen["comfortable"] < seen.total()


def test_a_jump_is_no_discomfort():
    env = play(posed([0.0], speed=10.0), episode_length=40)
    hold(env, steps=20)
    env.set_state(0, x=500, heading=2, speed=3)
    assert hold(env, steps=20)["infos"][0]["comfort"] == 1
