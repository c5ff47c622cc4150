import dataclasses
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drive._core import RAY_ANGLES
from drive.env.lens import Lens
from tests.helpers import agreement
from tests.helpers.reference import sight
from tests.helpers.running import VARIANTS, block, filled, hold, play, random_actions, started
from tests.helpers.scenes import jumble, line, posed

SEEDS = st.integers(0, 2**32)
AHEAD = int(np.abs(RAY_ANGLES).argmin())


def test_the_vector_observation_agrees_with_brute_force():
    seen = Counter()

    @settings(max_examples=25)
    @given(seed=SEEDS, partners=st.integers(1, 40), roads=st.integers(1, 150))
    def check(seed, partners, roads):
        scene = jumble(seed, drivers=3, replayed=40, extent=45.0)
        env = play(scene, num_agents=3, max_partners=partners, max_roads=roads)
        roomy = play(scene, num_agents=3, max_roads=1000)
        for each in (env, roomy):
            hold(each, seed % 91, seed % 9)
        for row, ego, others in agreement.views(env):
            agreement.check_ego(env, row, ego)
            seen["partners"] += agreement.check_partners(env, row, ego, others)
            seen["pieces"] += agreement.check_all_roads(roomy, row, ego, scene)
            seen["omitted"] += agreement.check_road_choice(env, roomy, row)

    check()
    assert min(seen.values()) > 300


@pytest.mark.slow
def test_rays_agree_with_brute_force():
    seen = Counter()

    @given(seed=SEEDS)
    def check(seed):
        scene = jumble(seed, drivers=4, replayed=20)
        env = play(scene, num_agents=4, observation="rays")
        hold(env, seed % 91, seed % 9)
        for row, ego, others in agreement.views(env):
            agreement.check_ego(env, row, ego)
            seen["edges"] += agreement.check_edge_rays(env, row, ego, scene)
            seen["objects"] += agreement.check_object_rays(env, row, ego, others)

    check()
    assert min(seen.values()) > 2000


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("extent", [30.0, 150.0])
def test_large_crowds_are_seen_as_by_brute_force(seed, extent):
    """So many objects are searched by strips, and rays are cast at them in batches."""
    scene, seen = jumble(seed, drivers=12, replayed=300, extent=extent), Counter()
    vector = play(scene, num_agents=12, max_partners=63)
    rays = play(scene, num_agents=12, observation="rays")
    for env in (vector, rays):
        hold(env, 46, 3)
    for row, ego, others in agreement.views(vector):
        seen["partners"] += agreement.check_partners(vector, row, ego, others)
        seen["objects"] += agreement.check_object_rays(rays, row, ego, others)
    assert min(seen.values()) > 100


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_rays_find_the_first_of_thousands_of_edges(seed):
    rng = np.random.default_rng(seed)
    starts = rng.uniform(-60, 60, (6000, 2))
    roads = [line("road_edge", start, start + rng.normal(0, 0.5, 2)) for start in starts]
    scene = posed(*rng.uniform(-20, 20, (3, 8)), z=0.8, roads=roads)
    env = play(scene, observation="rays")
    hits = [agreement.check_edge_rays(env, row, ego, scene) for row, ego, _ in agreement.views(env)]
    assert sum(hits) > 200


@pytest.mark.parametrize("x", [-18.0, 18.0])
@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize(("gap", "hit"), [(0.002, False), (-0.002, True)])
def test_rays_along_the_axis_pass_what_ends_just_beside_it(x, side, gap, hit):
    wall = line("road_edge", (x, side * gap), (x, side * 0.5))
    scene = posed([0.0, x], [0.0, side * (1 + gap)], width=2.0, roads=[wall])
    env = play(scene, observation="rays")
    for name in ("edge_rays", "object_rays"):
        assert (block(env, name)["closeness"][AHEAD if x > 0 else -1] > 0) == hit


def test_ray_angles_are_as_documented():
    u = (np.arange(32) - 15) / 16
    assert np.array(RAY_ANGLES) == pytest.approx(2 * np.arctan2(u, 2 - 2 * abs(u)), abs=1e-6)


def test_rays_are_about_a_hundred_floats_and_hide_what_is_occluded():
    speeds = [10.0, 4.0, -20.0]
    wall = line("road_edge", (40, -9), (40, 9))
    both = play(posed([0.0, 12, 30], speed=speeds, roads=[wall]), observation="rays")
    first = play(posed([0.0, 12], speed=speeds[:2], roads=[wall]), observation="rays")
    assert 90 <= both.observations.shape[1] <= 130
    assert np.allclose(both.observations[0], first.observations[0], atol=1e-6)
    assert block(both, "object_rays")["closeness"][AHEAD] == pytest.approx(5 / (5 + 9.75))
    assert block(both, "edge_rays")["closeness"][AHEAD] == pytest.approx(5 / (5 + 40))
    assert block(both, "closing_rays")["closing_speed"][AHEAD] == pytest.approx(6)


def test_rays_along_the_axes_hit_boxes_and_the_joints_of_edges():
    bend = line("road_edge", (15, -9), (20, 0), (15, 9))
    env = play(posed([0.0, 30.0, -30.0], roads=[bend]), observation="rays")
    assert block(env, "edge_rays")["closeness"][AHEAD] == pytest.approx(5 / 25)
    assert block(env, "object_rays")["closeness"][[AHEAD, -1]] == pytest.approx(5 / 32.75)


@pytest.mark.parametrize("x", [9, 35, 45])
def test_rays_pass_under_a_bridge(x):
    roads = [line("lane", (-9, 0, 0), (50, 0, 0)), line("road_edge", (x, -30, 5), (x, 30, 5))]
    env = play(posed([0.0, x + 3], z=[0.8, 5.8], roads=roads), observation="rays")
    assert not block(env, "edge_rays")["closeness"].any()
    assert not block(env, "object_rays")["closeness"].any()
    assert block(env, "edge_rays", 1)["closeness"].any()


@pytest.mark.parametrize(("z", "seen"), [(2.4, True), (2.8, False)])
@pytest.mark.parametrize("half_length", [2.0, 19.9])
def test_the_level_of_an_edge_does_not_depend_on_its_length(half_length, z, seen):
    edge = line("road_edge", (-half_length, 2, z), (half_length, 2, z))
    roads = [line("lane", (-9, 0, 0), (9, 0, 0)), edge]
    env = play(posed([0.0], z=0.8, roads=roads), observation="rays")
    assert block(env, "edge_rays")["closeness"].any() == seen


def test_rays_follow_a_slope():
    roads = [
        line("lane", (-10, 0, -1.5), (60, 0, 9)),
        line("road_edge", (45, -9, 6.75), (45, 9, 6.75)),
    ]
    env = play(posed([0.0, 40.0], z=[0.8, 6.8], roads=roads), observation="rays")
    assert block(env, "edge_rays")["closeness"][AHEAD] == pytest.approx(5 / (5 + 45))
    assert block(env, "object_rays")["closeness"][AHEAD] == pytest.approx(5 / (5 + 37.75))


@pytest.mark.parametrize(("slots", "extent"), [(1, 30.0), (5, 30.0), (16, 30.0), (16, 150.0)])
def test_partners_beside_the_rays_agree_with_brute_force(slots, extent):
    rng = np.random.default_rng(slots)
    x, y, heading, speed = rng.uniform(-1, 1, (4, 60)) * [[extent], [extent], [3], [20]]
    scene = posed(x, y, heading, speed=speed, length=rng.uniform(1, 9, 60))
    env, counts = play(scene, observation="rays", ray_partners=slots), set()
    for row, ego, others in agreement.views(env):
        seen, expected = filled(env, "ray_partners", row), sight.partners(ego, others)
        count = min(slots, (abs(sight.place(expected)) < 50).sum())
        expected["velocity_x"] = expected["cos"] * expected["speed"] - ego["speed"]
        expected["velocity_y"] = expected["sin"] * expected["speed"]
        for name, values in seen.items():
            assert values == pytest.approx(expected[name][:count], abs=agreement.ROUNDING)
        counts.add(count)
    assert max(counts) == slots if extent < 50 else 0 < np.median(list(counts)) < slots


def test_partners_beside_the_rays_skip_a_bridge_and_tie_by_id():
    scene = posed([0.0, 3, 0, 0], [0.0, 0, -9, 9], z=[0.8, 6.8, 0.8, 0.8])
    seen = filled(play(scene, observation="rays", ray_partners=3), "ray_partners")
    assert seen["y"] == pytest.approx([-9, 9])


@pytest.mark.parametrize(("dt", "steps"), [(0.1, 91), (0.5, 30), (0.001, 5), (1.0, 10**9)])
def test_the_time_left_counts_the_last_ten_seconds(dt, steps):
    settings = {"dt": dt, "episode_length": steps, "keep_final_observations": True}
    env = play(posed([0.0]), observe_time=True, **settings)
    for step in range(min(steps, 100)):
        assert block(env, "time")["seconds_left"] == pytest.approx(min((steps - step) * dt, 10))
        hold(env)
    assert env.truncations[0] == (steps < 100)
    assert env.final_observations[0, -1] == 0


@pytest.mark.parametrize("observation", ["vector", "rays"])
def test_the_time_and_the_partners_follow_the_other_blocks_through_any_lens(observation):
    scene, added = jumble(2, drivers=5, replayed=20), {"observe_time": True, "ray_partners": 3}
    plain = play(scene, observation=observation, observe_lanes=True)
    longer = play(scene, observation=observation, observe_lanes=True, **added)
    for env in (plain, longer):
        hold(env, steps=3)
    size = plain.observations.shape[1]
    assert longer.observations.shape[1] - size == (25 if observation == "rays" else 1)
    assert np.array_equal(longer.observations[:, :size], plain.observations)
    assert np.array_equal(Lens(plain, added).observations(), longer.observations)


def test_the_road_choice_depends_on_position_alone():
    roads = jumble(5).roads
    x, y = roads[0].points[0, :2]
    scene = posed([x, x, x - 20], y, [0.0, 2.0, 0.0], speed=[0, 0, 10], roads=roads)
    env = play(scene, max_roads=20)
    hold(env, steps=20)
    seen = [filled(env, "roads", row) for row in range(3)]
    distances = [np.sort(np.hypot(each["x"], each["y"])) for each in seen]
    assert len(distances[0]) == 20
    assert np.allclose(distances, distances[0], atol=1e-3)


@pytest.mark.parametrize("slots", [1, 7, 60])
def test_the_road_choice_does_not_depend_on_the_way_there(slots):
    scene = jumble(3, drivers=8, replayed=0, extent=20.0)
    env, fresh = (play(scene, max_roads=slots) for _ in range(2))
    for _ in range(60):  # by the end, some have left the map
        hold(env, 59)
        fresh.reset()
        fresh.restore(env.snapshot())
        assert np.array_equal(fresh.observations, env.observations)


def test_roads_keep_their_direction_and_height():
    roads = [line("lane", (0, 0, 0), (4, 0, 0)), line("road_edge", (4, 3, 6), (0, 3, 6))]
    seen = filled(play(posed([0.0], z=0.8, roads=roads)), "roads")
    order = np.argsort(seen["is_edge"])
    assert seen["cos"][order] == pytest.approx([1, -1])
    assert seen["z"][order] == pytest.approx([0, 6], abs=1e-4)


@pytest.mark.parametrize("observation", ["vector", "rays"])
def test_file_order_and_who_is_controlled_do_not_show(observation):
    scene = jumble(7, drivers=20, replayed=20)
    order = np.array([0, *np.random.default_rng(0).permutation(np.arange(1, 40))])
    columns = {name: values[order] for name, values in vars(scene.tracks).items()}
    columns["expert"] = order > 0
    shuffled = dataclasses.replace(scene, tracks=type(scene.tracks)(**columns))
    slots = {"max_partners": 8, "ray_partners": 8}
    envs = [play(each, observation=observation, **slots) for each in (scene, shuffled)]
    assert np.allclose(envs[0].observations[0], envs[1].observations[0], atol=1e-5)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_layout_tiles_the_observation_and_values_stay_in_the_space(variant):
    env, rng = started(**VARIANTS[variant]), np.random.default_rng(0)
    end = 0
    for name, part in env.observation_layout.items():
        assert (part.name, part.slice.start, part.shape[-1]) == (name, end, len(part.features))
        end += np.prod(part.shape)
        assert part.slice.stop == end
    assert env.single_observation_space.shape == (end,)
    for _ in range(60):
        env.observations[:] = np.nan  # callers may normalise in place
        observations = env.step(random_actions(env, rng))[0]
        assert env.observation_space.contains(observations)
        assert not observations[~env.masks].any()
        assert observations[env.masks].any(1).all()


@pytest.mark.parametrize("observation", ["vector", "rays"])
def test_extremes_stay_in_the_space(observation):
    roads = [line("road_edge", (0, 0, 0), (9, 0, 0)), line("lane", (0, 0, 90), (9, 0, 90))]
    scene = posed([0.0, 0, 1], z=[0, 0, 80], speed=95.0, length=40.0, width=12.0, roads=roads)
    limits = {"dt": 1.0, "max_speed": 100.0, "episode_length": 10**6}
    blocks = {"observe_lanes": True, "observe_time": True, "ray_partners": 2}
    env = play(scene, observation=observation, **blocks, **limits)
    for steps in (0, 1, 3000):
        assert np.isfinite(hold(env, 84, steps)["rewards"]).all()
        assert env.observation_space.contains(env.observations)
