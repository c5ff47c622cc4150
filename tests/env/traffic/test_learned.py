"""A trained MLP as the traffic."""

import copy
import pickle
import shutil

import gymnasium
import numpy as np
import pytest

from drive import Drive, make_vec
from drive.config.toml import read_config
from drive.errors import ConfigError, FormatError
from drive.policies.load import PRETRAINED, load_policy
from tests.helpers.commands import drive
from tests.helpers.opponents import RAYS, TOWN, parked_and_moving, write_mlp
from tests.helpers.running import COAST, ROOT, digest, follow, hold, play, python, started


def heading_for_a_crash(drivers):
    """The log of car 1 jumps into car 0. As traffic, it is therefore driven from the start."""
    scene = parked_and_moving(drivers)
    scene.tracks.x[1, 20:], scene.tracks.y[1, 20:] = 30, 25
    return scene


@pytest.mark.parametrize("mirror", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        RAYS | {"observe_lanes": True, "ray_partners": 2},
        RAYS | {"action_type": "continuous"},
        {"dynamics_model": "jerk", "max_partners": 3, "max_roads": 12},
        RAYS | {"conditioning": {"max_speed": (5, 20)}},
    ],
)
def test_a_car_of_the_traffic_drives_as_a_row_of_the_same_policy(tmp_path, settings, mirror):
    path = write_mlp(tmp_path / "mlp.npz", mirror=mirror, **settings)
    policy = load_policy(path)
    rows = play(heading_for_a_crash(2), **policy.env_settings)
    act = policy.start(rows, 0)
    rest = np.zeros_like(rows.actions[0]) if "action_type" in settings else COAST
    rest = 7 if "dynamics_model" in settings else rest
    expected = follow(rows, 1, 25, lambda env: np.array([rest, act()[1]]))
    found = follow(play(heading_for_a_crash(1), traffic=path), 1, 25)
    for key in ("x", "y", "heading", "speed"):
        np.testing.assert_allclose(found[key], expected[key], atol=2e-3)
    assert np.ptp(found["speed"]) + np.ptp(found["heading"]) > 0.05  # it did not just coast


def test_the_bundled_traffic_gets_about_town():
    env, cars, offroad = started(**TOWN, traffic="pretrained"), [], 0
    for _ in range(150):
        env.step(env.idm_actions())
        state = env.state()
        traffic = (state["row"] < 0) & (state["speed"] > 0.5)
        cars.append(state["speed"][traffic].sum() / 24)
        offroad += state["offroad"][traffic].sum()
    assert np.mean(cars) > 3
    assert offroad < 20


def test_it_is_another_driver_than_idm_and_every_kernel_and_thread_count_agrees(monkeypatch):
    digests = set()
    for simd, threads in [("auto", 1), ("avx2", 2), ("baseline", 1)]:
        monkeypatch.setenv("DRIVE_SIMD", simd)
        digests.add(digest(started(**TOWN, traffic="pretrained", num_threads=threads)))
    assert len(digests) == 1
    assert digest(started(**TOWN, traffic="idm")) not in digests


def test_a_wreck_halts_and_is_cleared_away():
    scene = parked_and_moving(1, gap=6.0)  # too near for any driver to stop
    scene.tracks.y[0] = 0.3
    speeds = follow(play(scene, traffic="pretrained"), 1, 85)["speed"]
    assert 30 < len(speeds) < 60
    assert (speeds[-25:] == 0).all()


def test_snapshots_and_copies_hold_the_weights_whatever_becomes_of_the_file(tmp_path):
    path = shutil.copy(PRETRAINED, tmp_path / "driver.npz")
    env = started(**TOWN, traffic=path)
    hold(env, steps=30)
    snapshot = env.snapshot()
    write_mlp(path, **RAYS)
    same = [
        copy.deepcopy(env),
        pickle.loads(pickle.dumps(env)),
        *(Drive(**TOWN, traffic=other) for other in ("pretrained", "idm", path)),
    ]
    for other in same[2:]:
        other.restore(snapshot)
    assert {(digest(other), other.traffic) for other in same} == {(digest(env), str(path))}
    with pytest.raises(FormatError, match="taken with traffic="):
        Drive(**TOWN, traffic="replay").restore(snapshot)


def test_workers_give_the_bytes_of_one_process():
    seen = []
    for backend in ("serial", "multiprocessing"):
        envs = make_vec(2, backend=backend, traffic="pretrained", **TOWN)
        envs.reset()
        for _ in range(30):
            observations = envs.step(np.full(16, COAST))[0]
        seen.append(observations.tobytes())
        envs.close()
    assert seen[0] == seen[1]


def test_the_gymnasium_env_has_it_too():
    seen = []
    for traffic in ("pretrained", "pretrained", "idm"):
        with gymnasium.make("drive:Drive-v0", traffic=traffic, num_maps=1, town_size=1) as env:
            env.reset(seed=0)
            seen.append([env.step(COAST)[0].tobytes() for _ in range(5)])
    assert seen[0] == seen[1] != seen[2]


def test_it_needs_no_torch():
    code = "import sys; sys.modules['torch'] = None; import drive; "
    done = python(
        "-c", code + f"print(len(drive.Drive(traffic='pretrained', **{TOWN}).reset()[0]))"
    )
    assert done.stdout == "8\n", done.stderr


def test_a_config_names_it_from_its_own_folder(tmp_path):
    (tmp_path / "run.toml").write_text('[env]\ntraffic = "driver.npz"')
    assert read_config(tmp_path / "run.toml")["env"]["traffic"] == str(tmp_path / "driver.npz")


def test_no_output_replaces_it(tmp_path, capsys):
    path = shutil.copy(PRETRAINED, tmp_path / "driver.npz")
    status, _, errors = drive(capsys, "rollout", "--env.traffic", path, "--out", path)
    assert status == 2
    assert "driver.npz" in errors
    assert path.read_bytes() == PRETRAINED.read_bytes()


@pytest.mark.parametrize(
    ("traffic", "error", "words"),
    [
        ("imd", ConfigError, "one of 'replay', 'idm', 'pretrained'.*there is no"),
        (None, ConfigError, "traffic must be"),
        (ROOT / "tests/stored/samples/checkpoint-1-lstm.npz", ConfigError, "only a plain MLP"),
        (ROOT / "README.md", FormatError, "README.md"),
        (ROOT / "docs", ConfigError, "not a run's folder"),
    ],
)
def test_what_cannot_drive_is_refused_by_name(traffic, error, words):
    with pytest.raises(error, match=words):
        Drive(traffic=traffic)
