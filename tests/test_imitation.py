"""The data set of logged drivers."""

import pickle

import numpy as np
import pytest

from drive import Drive, Road, Scene, Tracks
from drive.errors import ConfigError, SceneError
from drive.imitation import LoggedDrivers
from drive.scenes.pack import write_pack
from tests.helpers.running import python

SMALL = {"max_partners": 2, "max_roads": 4}


def north(id, *lengths):
    """Cars that drive north at 10 m/s for so many frames each, beside a parked one."""
    frames = np.arange(max(lengths))
    x = 4.0 * np.arange(len(lengths) + 1)[:, None]
    y = np.array([0 * frames, *(frames for _ in lengths)])
    valid = frames < np.array([max(lengths), *lengths])[:, None]
    tracks = Tracks.from_paths(x, y, np.pi / 2, valid=valid)
    tracks.scripted[:] = False
    return Scene(id, [Road("lane", [(side, -10), (side, 200)]) for side in x[:, 0]], tracks)


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    spawned = north("spawned", 40)
    spawned.spawn_drivers = True
    scenes = [north("a", 60, 6), north("no drivers", 2), spawned, north("b", 30, 40, 50)]
    path = tmp_path_factory.mktemp("imitation") / "logs.pack"
    write_pack(path, [*scenes, Scene("map alone", spawned.roads), scenes[0]])
    return path


DRIVERS = [("a", 1), ("a", 2), ("b", 1), ("b", 2), ("b", 3)]


def test_each_logged_driver_comes_once(pack):
    drivers = LoggedDrivers(pack, **SMALL)
    assert [(item["scene"], item["id"]) for item in drivers] == DRIVERS
    assert (len(drivers), drivers[-1]["id"]) == (5, 3)
    with pytest.raises(IndexError):
        drivers[5]


@pytest.mark.parametrize("view", [SMALL, {"observation": "raster", "raster_size": 8}])
def test_the_observations_are_those_of_an_env_with_the_same_settings(view):
    settings = view | {"map_dir": [north("a", 20)], "observe_route": True}
    [item], env = LoggedDrivers(**settings), Drive(**settings, num_agents=1)
    assert np.array_equal(item["observations"][0], env.reset()[0][0])


def test_a_window_holds_the_log_as_the_driver_sees_it_at_the_present(pack):
    item, brief, *_ = LoggedDrivers(pack, history=8, future=60, **SMALL)
    assert (item["frame"], item["type"], item["history_valid"].all()) == (8, 1, True)
    assert item["history"] == pytest.approx(
        np.array([(x, 0, 0, 10) for x in range(-8, 1)]), abs=1e-5
    )
    assert item["future_valid"].tolist() == [True] * 51 + [False] * 9
    assert item["future"][:, 0] == pytest.approx([*range(1, 52), *[0] * 9])
    assert brief["history"][:, 0] == pytest.approx([-5, -4, -3, -2, -1, 0, 0, 0, 0])
    assert not brief["future_valid"].any()


@pytest.mark.parametrize("action_type", ["continuous", "discrete"])
def test_observations_and_actions_are_those_of_an_env_that_follows_the_logs(pack, action_type):
    settings = SMALL | {"action_type": action_type}
    item = LoggedDrivers(pack, **settings)[3]
    with Drive(map_dir=pack, num_agents=3, **settings) as env:
        env.reset(options={"scenes": ["b"]})
        for step in range(item["masks"].sum()):
            assert env.masks[1]
            np.testing.assert_array_equal(item["observations"][step], env.observations[1])
            np.testing.assert_array_equal(item["actions"][step], env.expert_actions()[1])
            env.step(env.expert_actions())
        assert env.terminals[1]
    assert not item["observations"][step + 1 :].any()


@pytest.mark.parametrize(("history", "future"), [(0, 0), (0, 6), (4, 2), (9, 0)])
def test_windows_that_adjoin_hold_every_step_once(pack, history, future):
    def acted(**window):
        items = LoggedDrivers(pack, **window, **SMALL, goal_behavior="respawn")
        assert all(item["masks"].any() for item in items)
        return np.concatenate([item["observations"][item["masks"]] for item in items])

    windows = acted(history=history, future=future, stride=history + 1 + future)
    np.testing.assert_array_equal(windows, acted())


def test_windows_follow_the_start_and_the_length_of_a_step(pack):
    item = LoggedDrivers(pack, history=2, future=3, init_steps=7, action_repeat=5, **SMALL)[0]
    assert item["frame"] == 17
    assert item["future"][:, 0] == pytest.approx([5, 10, 15])


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"dt": 0.05}, "multiple of the logs' 0.1 s"),
        ({"random_spawn": 0.5}, "random_spawn must be 0"),
        ({"stride": 0}, "stride must be at least 1"),
        ({"futur": 3}, "futur"),
    ],
)
def test_bad_settings_are_refused(pack, wrong, cause):
    with pytest.raises(ConfigError, match=cause):
        LoggedDrivers(pack, **wrong)


def test_generated_towns_are_refused():
    with pytest.raises(SceneError, match="has a logged driver"):
        LoggedDrivers(None)


def test_a_copy_for_a_spawned_worker_is_small_and_gives_the_same(pack):
    drivers = LoggedDrivers(pack, **SMALL)
    item, stored = drivers[2], pickle.dumps(drivers)
    assert len(stored) < 8000
    np.testing.assert_equal(pickle.loads(stored)[2], item)


@pytest.mark.slow
def test_a_data_loader_shuffles_it_in_workers_and_drive_imports_no_torch(pack):
    result = python(
        "-c",
        f"""
import sys
from drive.imitation import LoggedDrivers
drivers = LoggedDrivers({str(pack)!r}, num_threads=2)
items = {{(item["scene"], item["id"]): item for item in drivers}}
assert "torch" not in sys.modules
from torch.utils.data import DataLoader
for batch in DataLoader(drivers, batch_size=2, shuffle=True, num_workers=2, timeout=60):
    for key, seen in zip(zip(batch["scene"], batch["id"].tolist()), batch["observations"]):
        assert (seen.numpy() == items.pop(key)["observations"]).all()
assert not items
""",
    )
    assert result.returncode == 0, result.stderr
