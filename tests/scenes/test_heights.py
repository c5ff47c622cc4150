"""What has no height lies on the road, and so do logs and goals that miss the map's heights."""

import copy

import numpy as np
import pytest

from drive import Light, ObjectType, Road, Scene, Signal, Tracks, load_scenes
from drive.scenes.heights import on_the_road
from drive.scenes.load import iter_scenes
from drive.scenes.maps import build_map
from tests.helpers.running import hold, play
from tests.helpers.scenes import logged

TIME = np.arange(60) / 10


def hill(base=30.0, grade=0.05):
    def along(y):
        return [(x, y, base + grade * x) for x in (-20, 200)]

    return [Road("lane", along(0)), Road("road_edge", along(-3)), Road("road_edge", along(3)[::-1])]


def crossing(base):
    """A road along y, under one along x that climbs 6 m to pass over it at x = 100."""
    ramp = [(0, 0, base), (80, 0, base + 6), (200, 0, base + 6)]
    return [Road("lane", [(100, -80, base), (100, 80, base)]), Road("lane", ramp)]


def hill_log(cars=4):
    x = 20.0 * np.arange(cars)[:, None] + 10 * TIME
    z = 30.8 + 0.05 * x
    goals = np.column_stack([x[:, -1], np.zeros(cars), z[:, -1]])
    return logged(x, z=z, roads=hill(), goal=goals, drivers=cars)


def undersides(scene):
    tracks = on_the_road(scene).tracks
    return tracks.z - 0.8, tracks.goal[:, 2] - 0.8


def first_episode(scene):
    env = play(scene, episode_length=150)
    return next(info for _ in range(151) for info in env.step([45] * env.num_agents)[-1])


@pytest.mark.parametrize("base", [0, 4.8, -300])
@pytest.mark.parametrize(
    "obstacle",
    [
        Tracks.from_poses([80]),
        Tracks.from_paths(80 + np.arange(100) / 50, 0),
        Tracks.from_poses([80], z=0),  # as files without heights give it
    ],
)
def test_an_obstacle_without_a_height_is_hit(base, obstacle, tmp_path):
    driver = Tracks.from_poses([0], speed=10, goal=(120, 0))
    scene = Scene("s", hill(base), Tracks.concatenate([driver, obstacle]))
    scene.save(tmp_path / "s.pack")
    assert first_episode(scene)["collision_rate"] == 1
    assert build_map(load_scenes(tmp_path / "s.pack")[0]) == build_map(scene)


@pytest.mark.parametrize("grade", [0.05, -0.2])
@pytest.mark.parametrize("z", [None, 30.8])
@pytest.mark.parametrize("goal", [(100, 0), (100, 0, 0), (100, 0, 30.8)])
def test_a_goal_on_a_slope_is_reached(grade, z, goal):
    driver = Tracks.from_poses([0], z=z, speed=10, goal=goal)
    assert first_episode(Scene("s", hill(grade=grade), driver))["score"] == 1


def test_edited_places_and_goals_follow_the_road():
    scene = hill_log(1)
    scene.tracks = Tracks.concatenate([scene.tracks, Tracks.from_poses([20])])
    scene.tracks.x[1] = scene.tracks.goal[1, 0] = 180
    scene.tracks.goal[0, 0] = 150
    before = copy.deepcopy(scene.tracks)
    logs, goals = undersides(scene)
    np.testing.assert_allclose([logs[1, 0], *goals], [39, 37.5, 39])
    np.testing.assert_array_equal([scene.tracks.z[:, 0]], [before.z[:, 0]])
    np.testing.assert_array_equal(scene.tracks.goal, before.goal)


@pytest.mark.parametrize("base", [0, -6, 50])
def test_at_a_bridge_each_takes_the_road_that_runs_its_way(base):
    posed = Tracks.from_poses(
        [100, 100, 0, 100], [0, 0, 0, -60], [0, np.pi / 2, 0, np.pi / 2], goal=(100, 0)
    )
    turning = Tracks.from_paths(100 + np.clip(10 * TIME - 30, 0, 9), np.minimum(10 * TIME - 30, 0))
    logs, goals = undersides(Scene("s", crossing(base), Tracks.concatenate([posed, turning])))
    np.testing.assert_allclose(logs[:4, 0] - base, [6, 0, 0, 0], atol=1e-9)
    np.testing.assert_allclose(goals[:4] - base, [6, 0, 6, 0], atol=1e-9)
    np.testing.assert_allclose(logs[4] - base, 0, atol=1e-9)


def test_a_given_height_chooses_the_level():
    tracks = Tracks.from_poses([100, 100], 0, [0, np.pi / 2], z=[0, 6.8])
    assert on_the_road(Scene("s", crossing(0), tracks)).tracks.z[:, 0].tolist() == [0, 6.8]


def test_without_roads_the_other_objects_give_the_height():
    tracks = Tracks.concatenate([Tracks.from_poses([9]), Tracks.from_poses([0], z=70.8)])
    np.testing.assert_allclose(undersides(Scene("s", tracks=tracks))[0], 70)


@pytest.mark.parametrize("error", [-65, -8, -2, 1.6, 8, 19, 300])
def test_a_log_off_its_map_is_put_on_it_and_keeps_its_overpass(error):
    right = hill_log(6)
    right.tracks.z[5] += 5
    right.tracks.goal[5, 2] += 5
    wrong = copy.deepcopy(right)
    wrong.tracks.z += error
    wrong.tracks.goal[:, 2] += error
    for scene in right, wrong:
        placed = on_the_road(scene).tracks
        np.testing.assert_allclose(placed.z, right.tracks.z)
        np.testing.assert_allclose(placed.goal, right.tracks.goal)
    env = play(wrong)
    env.set_state([0], heading=0.5)
    hold(env, steps=5)
    assert env.agent_state()["offroad"][0]


def test_a_log_with_heights_lies_on_a_map_without():
    scene = hill_log()
    scene.roads = hill(0, 0)
    for heights in undersides(scene):
        np.testing.assert_allclose(heights, 0, atol=1e-9)


def test_a_crowd_on_a_deck_that_is_not_mapped_stays_there():
    scene = hill_log()
    scene.tracks.z[1:] += 7
    np.testing.assert_array_equal(on_the_road(scene).tracks.z, scene.tracks.z)


def test_lights_signs_and_edges_without_a_height_lie_on_the_lanes():
    added = [Road("stop_sign", [(40, -3)]), Road("road_edge", [(80, -3), (80, 3)])]
    driver = Tracks.from_poses([0], speed=10, goal=(120, 0))
    light = Signal((20, 0), [Light.RED], cyclic=True)
    episode = first_episode(Scene("s", hill() + added, driver, [light]))
    assert [episode[f"{name}_rate"] for name in ("red_light", "stop_sign", "offroad")] == [1] * 3


def test_every_type_has_its_own_size():
    types = list(ObjectType)
    posed = Tracks.from_poses(10.0 * np.arange(4), 9, type=types)
    paths = Tracks.from_paths(10.0 * np.arange(4)[:, None] + TIME, 19, type=types)
    driver = Tracks.from_poses([0], goal=(50, 0))
    state = play(Scene("s", tracks=Tracks.concatenate([driver, posed, paths]))).state()
    sizes = np.column_stack([state[name] for name in ("length", "width", "height")])
    np.testing.assert_allclose(sizes[1:5], sizes[5:], atol=0.11)  # a posed car is 1.9 m wide
    assert (posed.length[2], posed.width[2], posed.height[2]) == (0.8, 0.8, 1.7)


@pytest.mark.slow
def test_real_logs_stay_as_they_are_and_hit_what_is_parked_in_their_way(data_dir):
    blocked = []
    for scene in iter_scenes(data_dir / "scenarionet_val"):
        tracks, ego = scene.tracks, scene.ego_index
        placed = on_the_road(scene).tracks
        np.testing.assert_array_equal(placed.z, tracks.z)
        np.testing.assert_array_equal(placed.goal, tracks.goal)

        lifted = copy.copy(scene)
        lifted.tracks = copy.deepcopy(tracks)
        lifted.tracks.z += 8
        assert np.abs(on_the_road(lifted).tracks.z - tracks.z)[tracks.valid].max() < 0.8

        x, y, heading = (log[ego, 45] for log in (tracks.x, tracks.y, tracks.heading))
        scene.tracks = Tracks.concatenate([tracks, Tracks.from_poses([x], y, heading)])
        parked = on_the_road(scene).tracks.z[-1, 0]
        blocked.append(abs(parked - tracks.z[ego, 45]) < 1.5)
    assert len(blocked) > 50 and all(blocked)
