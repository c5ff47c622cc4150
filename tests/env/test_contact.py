from collections import Counter

import numpy as np
import pytest

from drive import ObjectType
from tests.helpers.agreement import check_contacts
from tests.helpers.running import block, driver, hold, play, steps_of
from tests.helpers.scenes import FAR_GOAL, jumble, line, logged, posed


@pytest.mark.slow
def test_collisions_and_offroad_agree_with_shapely():
    seen = Counter()
    for seed in range(25):
        scene, dt = jumble(seed, extent=18.0), (0.1, 0.3)[seed % 2]
        env = play(scene, num_agents=6, dt=dt, offroad_rule="edge")
        seen.update(check_contacts(env, scene, 3, seed=seed))
    for name in ("vehicle_collision", "offroad_collision"):
        assert min(seen[name, "yes"], seen[name, "no"]) > 40 > 4 * seen[name, "unsure"]


@pytest.mark.parametrize("seed", range(2))
def test_collisions_in_a_large_crowd_agree_with_shapely(seed):
    """So many objects are searched by strips."""
    scene = jumble(seed, drivers=30, replayed=200, extent=90.0)
    seen = check_contacts(play(scene, num_agents=30, offroad_rule="edge"), scene, 2, seed=seed)
    assert min(seen["vehicle_collision", "yes"], seen["vehicle_collision", "no"]) > 10


def test_goals_agree_with_shapely():
    rng = np.random.default_rng(0)
    y = 100.0 * np.arange(60)
    goals = np.column_stack([rng.uniform(4, 25, 60), y + rng.uniform(-4, 4, 60)])
    scene = posed(np.zeros(60), y, speed=rng.uniform(5, 40, 60), goal=goals)
    seen = check_contacts(play(scene, dt=0.3, goal_behavior="stop"), scene, 6)
    assert 15 < seen["goal", "yes"] < 45


@pytest.mark.parametrize(("gap", "touch"), [(0.01, False), (-0.01, True)])
@pytest.mark.parametrize("offset", [(4.5, 0), (0, 1.9), (4.5, 1.9)])
def test_boxes_have_their_true_size(offset, gap, touch):
    env = play(posed([0.0, offset[0] + gap], [0.0, offset[1] + gap]))
    assert hold(env)["rewards"].tolist() == [[-0.5 * touch] * 2]
    assert env.state()["collided"].tolist() == [touch] * 2


@pytest.mark.parametrize(("gap", "touch"), [(0.01, False), (-0.01, True)])
def test_a_long_edge_is_met_far_from_its_middle(gap, touch):
    edge = line("road_edge", (-5, 0.95 + gap), (2000, 0.95 + gap))
    env = play(posed([0.0], roads=[edge]), offroad_rule="edge")
    hold(env)
    assert driver(env)["offroad"] == touch


def test_lanes_and_lines_are_no_edges():
    roads = [line(kind, (0, -9), (0, 9)) for kind in ("lane", "road_line", "crosswalk", "driveway")]
    assert not hold(play(posed([0.0], roads=roads)))["rewards"].any()


@pytest.mark.parametrize("dt", [0.1, 0.3])
def test_fast_cars_pass_through_nothing(dt):
    reach = 50 * dt
    small = {"length": 1.0, "width": 1.0, "speed": 50.0}
    head_on = play(posed([0.0, reach], 0.0, [0, np.pi], **small), dt=dt)
    crossing = play(posed([-reach / 2, 0], [0, -reach / 2], [0, np.pi / 2], **small), dt=dt)
    wall = line("road_edge", (reach / 2, -9), (reach / 2, 9))
    through = play(posed([0.0], roads=[wall], **small), dt=dt, offroad_rule="edge")
    for env in (head_on, crossing, through):
        assert (hold(env, steps=2)["rewards"].T == [-0.5, 0]).all()


@pytest.mark.parametrize("dt", [0.1, 0.3])
def test_a_fast_replayed_car_passes_through_no_driver(dt):
    frames = np.arange(10.0)
    scene = logged([0 * frames, 5 * frames - 22.5], length=1.0, width=1.0)
    assert steps_of(hold(play(scene, dt=dt, episode_length=9), steps=6)["rewards"]) == [
        5 if dt == 0.1 else 2
    ]


def test_paths_that_cross_at_different_times_are_no_collision():
    scene = posed([-2.0, 0.0], [0.0, -13.0], [0, np.pi / 2], length=1.0, width=1.0, speed=50.0)
    assert not hold(play(scene, dt=0.3))["rewards"].any()


def test_a_fast_car_does_not_jump_its_goal():
    env = play(posed([0.0], speed=50.0, goal=(7.5, 1.5)), dt=0.3)
    assert hold(env)["terminals"].all()


def test_collision_and_offroad_are_independent_flags():
    edge = line("road_edge", (-9, 0), (109, 0))
    env = play(posed([0.0, 1, 50, 100, 101], [0.0, 0, 0, 9, 9], roads=[edge]))
    assert hold(env)["rewards"].tolist() == [[-1, -1, -0.5, -0.5, -0.5]]
    for name, flags in (("collided", [1, 1, 0, 1, 1]), ("offroad", [1, 1, 1, 0, 0])):
        assert env.state()[name].tolist() == flags
        assert [block(env, "ego", row)[name] for row in range(5)] == flags


def test_pedestrians_may_cross_the_kerb():
    edge = line("road_edge", (-9, 0), (99, 0))
    types = [ObjectType.PEDESTRIAN, ObjectType.CYCLIST]
    env = play(posed([0.0, 50.0], roads=[edge], type=types), control_mode="control_agents")
    assert hold(env)["rewards"].tolist() == [[0, -0.5]]


@pytest.mark.parametrize(
    ("height", "meet"), [(0.0, True), (0.9, True), (5.0, False), (-5.0, False)]
)
def test_nothing_meets_across_a_height_gap(height, meet):
    roads = [
        line("lane", (-50, 0, 0), (50, 0, 0)),
        line("lane", (10, -50, height), (10, 50, height)),
    ]
    roads.append(line("road_edge", (20, -50, height), (20, 50, height)))
    goals = [(30, 0, height + 0.8), (*FAR_GOAL, 0)]
    env = play(posed([0.0, 10.0], z=[0.8, height + 0.8], speed=[10, 0], goal=goals, roads=roads))
    terms = np.array([hold(env) and env.reward_terms[0].copy() for _ in range(35)])
    happened = dict(zip(env.reward_term_names, terms.any(0), strict=True))
    assert [happened[k] for k in ("vehicle_collision", "offroad_collision", "goal")] == [meet] * 3


def test_a_car_climbs_a_ramp_and_meets_what_is_up_there():
    roads = [line("lane", (-10, 0, 0), (0, 0, 0), (80, 0, 8), (150, 0, 8))]
    goals = [(*FAR_GOAL, 0), (100, 0, 0.8), (120, 0, 8.8)]
    scene = posed([-5.0, 100, 120], z=[0.8, 0.8, 8.8], speed=[10, 0, 0], goal=goals, roads=roads)
    env = play(scene, episode_length=200)
    hold(env, steps=45)
    assert driver(env)["z"] == pytest.approx(4.8, abs=0.1)
    assert steps_of(hold(env, steps=76)["rewards"]) == [76]
    assert driver(env)["z"] == pytest.approx(8.8, abs=0.1)
