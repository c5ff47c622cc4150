"""The reference against the C on real Waymo scenes."""

import dataclasses
from collections import Counter

import numpy as np
import pytest

from drive import Drive, ObjectType, load_scenes
from tests.helpers import agreement
from tests.helpers.reference.motion import Bicycle
from tests.helpers.running import EVERYTHING, digest, hold, play, random_actions, select, started


@pytest.fixture(scope="module")
def bench(data_dir):
    return list(load_scenes(data_dir / "bench"))


def driven(scene, **settings):
    env = Drive(map_dir=[scene], num_agents=300, max_roads=0, max_partners=0, **settings)
    env.reset(options={"scenes": [scene.id]})
    state = env.state()
    return set(state["id"][state["row"] >= 0].tolist())


@pytest.mark.slow
def test_the_default_rule_picks_the_drivers(bench):
    for scene in bench:
        tracks = scene.tracks
        to_goal = np.hypot(tracks.x[:, 0] - tracks.goal[:, 0], tracks.y[:, 0] - tracks.goal[:, 1])
        fit = (tracks.type == ObjectType.VEHICLE) & tracks.valid[:, 0] & (to_goal >= 2)
        assert driven(scene) == set(np.flatnonzero(fit & ~tracks.expert).tolist())


@pytest.mark.slow
def test_derived_expert_marks_agree_with_the_stored_ones(bench):
    candidates = marked = differing = 0
    for scene in bench:
        everyone, stored, derived = (
            driven(
                dataclasses.replace(scene, tracks=dataclasses.replace(scene.tracks, expert=marks))
            )
            for marks in (np.zeros(len(scene.tracks), bool), scene.tracks.expert, None)
        )
        candidates += len(everyone)
        marked += len(everyone - stored)
        differing += len(stored ^ derived)
    assert candidates > 100
    assert marked >= 5
    assert differing <= 1  # one stored mark is on a car that starts and stays clear


def test_replay_and_dynamics(bench):
    rng = np.random.default_rng(0)
    for scene in bench:
        env = play(scene, dt=0.25, goal_radius=0.01, goal_behavior="stop")
        rows = slice(env.num_agents)
        start = select(env.state(), rows)
        names = ("x", "y", "heading", "speed", "length")
        bicycles = [Bicycle(*map(float, car)) for car in zip(*map(start.get, names), strict=True)]
        for step in range(1, 9):
            actions = random_actions(env, rng)
            env.step(actions)
            agreement.check_replay(env, scene, 0.25 * step)
            for bicycle, action in zip(bicycles, actions, strict=True):
                bicycle.classic(action, 0.25)
        end = select(env.state(), rows)
        misses = np.hypot(end["x"] - [b.x for b in bicycles], end["y"] - [b.y for b in bicycles])
        assert (misses[env.masks] < 0.005).all()


@pytest.mark.slow
def test_collisions_offroad_and_goals(bench):
    seen = Counter()
    for scene in bench:
        seen += agreement.check_contacts(
            play(scene, offroad_rule="edge", goal_behavior="stop"), scene, 60, every=12
        )
    assert seen["vehicle_collision", "yes"] > 30
    assert seen["offroad_collision", "yes"] > 30


@pytest.mark.slow
def test_both_observations(bench):
    seen = Counter()
    for scene in bench:
        env = play(scene)
        roomy = play(scene, max_roads=4096, num_agents=env.num_agents)
        rays = play(scene, observation="rays", num_agents=env.num_agents)
        for each in (env, roomy, rays):
            hold(each, 46, 15)
        for row, ego, others in agreement.views(env, 8):
            agreement.check_ego(env, row, ego)
            seen["partners"] += agreement.check_partners(env, row, ego, others)
            seen["omitted"] += agreement.check_road_choice(env, roomy, row)
            seen["edges"] += agreement.check_edge_rays(rays, row, ego, scene)
            seen["objects"] += agreement.check_object_rays(rays, row, ego, others)
        for row, ego, _ in agreement.views(env, 1):
            seen["pieces"] += agreement.check_all_roads(roomy, row, ego, scene)
    assert min(seen.values()) > 300


@pytest.mark.parametrize("traffic", ["replay", "idm"])
@pytest.mark.slow
def test_lane_rewards_and_asking_the_expert_move_nobody(bench, traffic):
    settings = {"map_dir": bench, "num_agents": 100, "traffic": traffic}
    plain, other = started(**settings), started(**settings, reward_lane_center=-1.0)
    for _ in range(100):
        other.expert_actions()
        hold(plain)
        hold(other)
        assert np.array_equal(plain.observations, other.observations)


@pytest.mark.parametrize("observation", ["vector", "rays"])
@pytest.mark.slow
def test_the_bytes_depend_on_no_instruction_set_thread_or_snapshot(bench, monkeypatch, observation):
    settings = EVERYTHING | {"map_dir": bench, "num_maps": None, "observation": observation}
    settings |= {"random_spawn": 0.3, "random_init_steps": 40, "control_mode": "control_agents"}
    env = started(**settings)
    digest(env, 9)
    monkeypatch.setenv("DRIVE_SIMD", "baseline")
    twin = Drive(**settings, num_threads=2)
    twin.restore(env.snapshot())
    assert digest(twin) == digest(env)
