"""Scenarios that are written as code."""

import copy

import numpy as np
import pytest

from drive import Drive, ObjectType, Scene, Tracks, load_scenes
from drive.errors import SceneError
from drive.scenes.pack import write_pack
from tests.helpers.running import hold, play
from tests.helpers.scenes import line

TIME = np.arange(60) / 10
LANE = line("lane", (-20, 0), (200, 0))


def ego(**details):
    return Tracks.from_poses([0], speed=10, goal=(55, 0), **details)


def test_velocity_and_heading_follow_from_the_positions():
    y = np.clip(2 * (TIME - 1), 0, 4)  # waits, crosses, and waits again
    valid = np.ones((2, 60), bool)
    valid[1, 20:30] = False
    tracks = Tracks.from_paths([30 + 0 * TIME, -3 * TIME], [y, 0 * y], valid=valid)
    np.testing.assert_allclose(tracks.heading, [[np.pi / 2] * 60, [np.pi] * 60])
    np.testing.assert_allclose(tracks.vy[0, [0, 20, 50]], [0, 2, 0], atol=1e-9)
    np.testing.assert_allclose(tracks.vx[1, valid[1]], -3)
    np.testing.assert_allclose(tracks.goal[0], (30, 4, np.nan))


@pytest.mark.parametrize("traffic", ["replay", "idm"])
@pytest.mark.parametrize("mode", ["control_vehicles", "control_agents"])
def test_paths_are_played_as_written(traffic, mode, tmp_path):
    oncoming = Tracks.from_paths(60 - 8 * TIME, 0)
    walker = Tracks.from_paths(40, TIME - 9, type=ObjectType.PEDESTRIAN)
    parked = Tracks.from_poses([20], 6)
    Scene("s", [LANE], Tracks.concatenate([ego(), oncoming, walker, parked])).save(tmp_path / "s")
    env = play(load_scenes(tmp_path / "s")[0], traffic=traffic, control_mode=mode)
    assert env.num_agents == 1
    hold(env, steps=34)
    state = env.state()
    np.testing.assert_allclose(state["x"], [34, 60 - 8 * 3.4, 40, 20], atol=1e-3)
    assert state["collided"].tolist() == [True, True, False, False]


@pytest.mark.parametrize("dt", [0.1, 0.25])
def test_paths_are_played_among_spawned_drivers_too(dt):
    walker = Tracks.from_paths(40, TIME - 20, type=ObjectType.PEDESTRIAN)
    logged = Tracks.from_paths(8 * TIME, 30)
    logged.scripted[:] = False
    tracks = Tracks.concatenate([walker, logged, Tracks.from_poses([20], 6)])
    env = Drive(map_dir=[Scene("s", [LANE], tracks, spawn_drivers=True)], num_agents=1, dt=dt)
    env.reset()
    for each in env, copy.deepcopy(env):
        hold(each, steps=3)
        state = each.state()
        assert state["id"][1:].tolist() == [0, 2]
        np.testing.assert_allclose(state["y"][1:], [3 * dt - 20, 6], atol=1e-3)


def test_a_posed_driver_follows_the_lanes_beside_longer_logs():
    bend = line("lane", (-20, 0), (10, 0), (25, 3), (60, 20))
    driver = Tracks.from_poses([0], speed=8, goal=(50, 15))
    env = play(Scene("s", [bend], Tracks.concatenate([driver, Tracks.from_paths(TIME, 90)])))
    infos = [info for _ in range(91) for info in env.step(env.idm_actions())[-1]]
    assert infos[0]["score"] == 1


def test_a_posed_object_that_nobody_drives_is_warned_of(recwarn):
    walker = Tracks.from_poses([30], -3, speed=1, goal=(30, 5), type=ObjectType.PEDESTRIAN)
    for others in [], [Tracks.from_paths(TIME, 90)]:
        scene = Scene("s", [LANE], Tracks.concatenate([ego(), walker, *others]))
        with pytest.warns(UserWarning, match="'s': object 1 .* vanishes .* Tracks.from_paths"):
            Drive(map_dir=[scene], num_agents=1)
        Drive(map_dir=[scene], num_agents=1, control_mode="control_agents")
        assert not recwarn.list


def test_a_packs_scene_is_warned_of_when_it_is_drawn(tmp_path):
    walker = Tracks.from_poses([30], -3, speed=1, goal=(30, 5), type=ObjectType.PEDESTRIAN)
    scenes = [Scene("a", [LANE], ego()), Scene("b", [LANE], Tracks.concatenate([ego(), walker]))]
    write_pack(tmp_path / "s.pack", scenes)
    with pytest.warns(UserWarning, match="'b': object 1 .* vanishes") as caught:
        Drive(map_dir=tmp_path / "s.pack", num_agents=20).reset()
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Tracks.from_paths([1, 2, 3], [1, 2]), r"differ in shape: x \(3,\), y \(2,\)"),
        (lambda: Tracks.from_paths([1], [1]), "two steps or more"),
        (lambda: Tracks.from_paths([1, np.nan], 0), "x must be finite"),
        (lambda: Tracks.from_paths([1, 2], 0, length=[1, 2]), "length must be one value or 1"),
        (lambda: Tracks.concatenate([]), "one or more Tracks"),
        (lambda: Drive(map_dir=[Scene("s", tracks=Tracks.from_paths(TIME, 0))]), "from_poses"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(SceneError, match=message):
        build()
