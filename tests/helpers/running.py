"""Making envs, stepping them, and reading what comes out."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from drive import Drive
from drive.scenes.scene import Scene

ROOT = Path(__file__).parents[2]
COAST, BRAKE, THROTTLE = 45, 6, 84
TOWNS = {"num_maps": 3, "town_size": 2}
BRIEF = TOWNS | {"num_agents": 96, "episode_length": 12, "resample_frequency": 25}
EVERYTHING = BRIEF | {
    "resample_groups": 3,
    "dynamics_model": "jerk",
    "action_type": "continuous",
    "dt": 0.25,
    "goal_behavior": "new_goal",
    "goal_radius": 8.0,
    "min_goal_distance": 10.0,
    "collision_behavior": "stop",
    "offroad_behavior": "remove",
    "traffic": "idm",
    "observe_lanes": True,
    "keep_final_observations": True,
    "reward_progress": 0.1,
    "reward_red_light": -1.0,
    "reward_stop_sign": -1.0,
    "reward_lane_alignment": 0.1,
    "reward_lane_center": -0.1,
    "reward_speed_limit": -0.1,
    "reward_reversing": -0.1,
    "reward_comfort": -0.1,
    "conditioning": {"reward_vehicle_collision": (-3, 0), "throttle_scale": (0.5, 1.5)},
}
VARIANTS = {
    "plain": BRIEF,
    "rays": BRIEF | {"observation": "rays", "goal_behavior": "respawn", "goal_radius": 25.0},
    "everything": EVERYTHING,
}


def play(scene: Scene, **settings):
    """A reset env with one world that has rows for all the scene's drivers, and no others."""
    settings = {"map_dir": [scene], "resample_frequency": 0} | settings
    if "num_agents" not in settings:
        probe = Drive(**settings | {"num_agents": 600, "max_roads": 0, "max_partners": 0})
        probe.reset(options={"scenes": [scene.id]})
        settings["num_agents"] = int((probe.episode_stats()["world"] == 0).sum())
    env = Drive(**settings)
    env.reset(options={"scenes": [scene.id]})
    return env


def started(**settings):
    env = Drive(**settings)
    env.reset()
    return env


def hold(env, action=COAST, steps=1):
    """Repeat an action. Returns each step's rewards, flags and masks `[steps, rows]`, and infos."""
    names = ("rewards", "terminals", "truncations", "masks")
    seen, infos = {name: [] for name in names}, []
    for _ in range(steps):
        infos += env.step(np.broadcast_to(action, env.actions.shape))[-1]
        for name in names:
            seen[name].append(getattr(env, name).copy())
    return {name: np.array(values) for name, values in seen.items()} | {"infos": infos}


def steps_of(flags):
    """The steps, counted from 1, on which something was not zero."""
    return (np.flatnonzero(flags) + 1).tolist()


def random_actions(env, rng):
    if env.action_type == "continuous":
        return rng.uniform(-1, 1, (env.num_agents, 2)).astype(np.float32)
    return rng.integers(env.single_action_space.n, size=env.num_agents)


def outputs(env):
    """All that a caller can see of an env now, as bytes."""
    arrays = [env.observations, env.rewards, env.reward_terms, env.terminals, env.truncations]
    arrays += [env.masks, *env.state().values(), *env.episode_stats().values()]
    arrays += env.control_state().values()
    if env.final_observations is not None:
        arrays.append(env.final_observations)
    counters = repr((env.tick, env.resample_count, env.scene_ids)).encode()
    return b"".join(array.tobytes() for array in arrays) + counters


def digest(env, steps=80, seed=0):
    """A hash of all outputs, now and over some steps of seeded random actions."""
    rng, hashed = np.random.default_rng(seed), hashlib.sha1(outputs(env))
    for _ in range(steps):
        infos = env.step(random_actions(env, rng))[-1]
        hashed.update(outputs(env) + repr(infos).encode())
    return hashed.hexdigest()


def block(env, name, row=0):
    """A block of one row's observation by feature name, in metres, m/s and so on."""
    layout = env.observation_layout[name]
    values = env.observations[row, layout.slice].reshape(layout.shape) * np.array(layout.scales)
    return dict(zip(layout.features, values.T, strict=True))


def filled(env, name, row=0):
    """`block` without its padding."""
    slots = block(env, name, row)
    used = np.any(list(slots.values()), axis=0)
    return {feature: values[used] for feature, values in slots.items()}


def select(state, which):
    return {name: values[which] for name, values in state.items()}


def driver(env, row=0):
    """The entry of `state()` for a row."""
    state = env.state()
    [index] = np.flatnonzero(state["row"] == row)
    return select(state, index)


def follow(env, id, steps=90, act=lambda env: [COAST]):
    """An object's state after each step on which it is present."""
    states = []
    for _ in range(steps):
        env.step(act(env))
        state = env.state()
        states += [select(state, i) for i in np.flatnonzero(state["id"] == id)]
    return {key: np.array([state[key] for state in states]) for key in states[0]}


def python(*arguments, cwd=ROOT, **variables):
    """Run a new interpreter to its end."""
    environment = os.environ | {"PYTHONPATH": str(ROOT)} | variables
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=120, check=False
    )
