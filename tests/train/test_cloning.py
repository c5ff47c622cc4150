"""Cloning the logs or a policy, and staying close to the clone."""

import numpy as np
import pytest

from drive import Drive
from drive.config.env import EnvConfig
from drive.env.pool import open_pool
from drive.evaluation import evaluate
from drive.policies import load_policy
from drive.scenes.pack import write_pack
from drive.scenes.scene import Road, Scene, Tracks
from drive.storage.checkpoint import Checkpoint
from drive.train.demonstrations import Teacher
from tests.helpers.training import metrics, weights, yard

FRAMES = 31


def braking(id, cars=8, jump=0.0):
    """Logged cars, far apart, that all brake at 2 m/s^2. The first one's log may jump sideways."""
    time = 0.1 * np.arange(FRAMES)
    speed = np.random.default_rng(id).uniform(8, 14, (cars, 1))
    x, y = speed * time - time**2, 30.0 * np.arange(cars)[:, None] + 0 * time
    y[0, 15:] += jump
    tracks = Tracks.from_paths(x, y)
    tracks.scripted = None
    return Scene(f"braking-{id}", [Road("road_edge", np.array([(-50, -20), (99, -20)]))], tracks)


def brake(observations):
    return np.full(len(observations), 2 * 13 + 6)  # 1.33 m/s^2, straight on


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "logs.pack"
    write_pack(path, [braking(index) for index in range(20)])
    return str(path)


def demonstrations(scenes, teacher="replay", samples=10**6, **settings):
    config = EnvConfig(map_dir=scenes, observation="rays", **settings)
    pool = open_pool(config)
    return Teacher(teacher, config, pool, 0).demonstrate(pool.ids, samples)


def test_the_logs_give_their_drivers_actions_whatever_the_rules_of_training():
    shown = demonstrations([braking(0, 2)], random_spawn=1.0, random_init_steps=20)
    assert 55 <= len(shown.actions) <= 60
    np.testing.assert_allclose(np.median(shown.actions, axis=0), [-0.5, 0], atol=0.02)
    env = Drive(num_agents=2, map_dir=[braking(0, 2)], observation="rays")
    np.testing.assert_array_equal(shown.observations[:2], env.reset()[0])


def test_a_log_that_jumps_is_left_out():
    shown = demonstrations([braking(0, 2, jump=5.0)])
    assert 27 <= len(shown.actions) <= 30 and np.abs(shown.actions[:, 1]).max() < 0.01


def test_drivers_without_a_log_show_nothing():
    assert not len(demonstrations([yard(0), yard(1)], goal_radius=20.0).actions)
    assert not len(demonstrations(None).actions)


def test_lapses_make_the_reactive_driver_show_full_braking(monkeypatch):
    def share_of_full_braking():
        shown = demonstrations(None, "idm", 20_000, num_maps=4, town_size=2, episode_length=150)
        return np.mean(shown.actions[:, 0] < -0.9)

    with_lapses = share_of_full_braking()
    monkeypatch.setattr("drive.train.demonstrations._LONGEST_LAPSE", 0.0)
    assert with_lapses > max(0.01, 3 * share_of_full_braking())


def test_a_teacher_observes_for_itself_and_stops_once_there_is_enough():
    shown = demonstrations(None, "pretrained", 1, num_maps=3, town_size=1, episode_length=5)
    assert 0 < len(shown.actions) <= 5 * 48 and shown.actions[:, 0].std() > 0
    assert shown.observations.shape[1] == 128  # with two controls, and without the lane


@pytest.mark.parametrize(
    "flags",
    [[], ["--env.action_type=continuous"], ["--train.ranks=2"], ["--env.dynamics_model=jerk"]],
)
@pytest.mark.slow
def test_a_clone_drives_like_the_logs_and_can_be_trained_on(train, logs, tmp_path, flags):
    status, result, _ = train(tmp_path, "--clone-only", "--map-dir", logs, "--minutes=1", *flags)
    assert status == 0 and result["cloned_steps"] > 4000 and result["updates"] == 0
    clone, coast = (
        evaluate(policy, map_dir=[braking(99)], episode_length=30).summary()["log_displacement"]
        for policy in (tmp_path, "coast")
    )
    # Under jerk, all hangs on the first step of each log.
    assert clone < (0.8 if "--env.dynamics_model=jerk" in flags else 0.4) * coast
    assert train(tmp_path, "--resume", "--map-dir", logs, "--steps=1")[1]["updates"] == 1


@pytest.mark.slow
def test_the_anchor_keeps_ppo_near_the_logs(train, logs, tmp_path):
    flags = ["--map-dir", logs, "--steps", 40_000, "--env.reward_progress", 1]
    displacement = {}
    for weight in (0, 5):
        train(tmp_path / str(weight), *flags, "--train.anchor_weight", weight)
        played = evaluate(tmp_path / str(weight), map_dir=[braking(99)], episode_length=30)
        displacement[weight] = played.summary()["log_displacement"]
        assert ("anchor_kl" in metrics(tmp_path / str(weight))[-1]) == bool(weight)
    assert displacement[5] < 0.5 * displacement[0]


@pytest.mark.slow
def test_a_function_is_an_anchor_and_a_resume_needs_it_no_more(train, tmp_path):
    anchor = ["--train.anchor", f"{__name__}:brake", "--train.anchor_weight", 5]
    assert train(tmp_path, *anchor, "--steps", 10_000)[0] == 0
    policy = load_policy(tmp_path)
    seen = Drive(num_agents=4, map_dir=[yard(2)], **policy.env_settings).reset()[0]
    np.testing.assert_array_equal(policy(seen), brake(seen))

    before = Checkpoint.read(tmp_path / "checkpoint.npz").anchor
    assert before and not Checkpoint.read(tmp_path / "policy.npz").anchor
    status, _, shown = train(tmp_path, "--resume", "--steps", 11_000, *anchor[2:])
    assert status == 0 and "clone" not in shown and "anchor_kl" in metrics(tmp_path)[-1]
    np.testing.assert_equal(Checkpoint.read(tmp_path / "checkpoint.npz").anchor, before)
    _, _, shown = train(
        tmp_path, "--resume", "--steps", 12_000, "--train.anchor=coast", *anchor[2:]
    )
    assert "clone" in shown


@pytest.mark.slow
def test_a_resume_imports_no_anchor_by_itself(train, tmp_path):
    unused = "--train.anchor", f"{__name__}:brake", "--train.anchor_weight", 0
    assert train(tmp_path, *unused, "--steps", 1)[0] == 0
    status, _, shown = train(tmp_path, "--resume", "--train.anchor_weight", 1)
    assert status == 2 and "name it again with --train.anchor" in shown


@pytest.mark.slow
def test_a_run_that_sees_the_same_is_an_anchor_as_it_is(train, tmp_path):
    train(tmp_path / "a")
    flags = ["--train.anchor", tmp_path / "a", "--train.anchor_weight", 1, "--init", tmp_path / "a"]
    train(tmp_path / "b", *flags, "--train.learning_rate", 0)
    assert abs(metrics(tmp_path / "b")[-1]["anchor_kl"]) < 1e-6


@pytest.mark.slow
def test_without_logs_the_anchor_changes_nothing(train, tmp_path):
    train(tmp_path / "a")
    train(tmp_path / "b", "--train.anchor_weight", 1)
    assert weights(tmp_path / "a/policy.npz") == weights(tmp_path / "b/policy.npz")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--clone-only"], "nothing to clone"),
        (["--clone-only", "--policy.lstm", "true"], "without memory"),
        (["--clone-only", "--resume"], "does not go with --resume"),
        (["--train.anchor", "no/run", "--train.anchor_weight", 1], "no/run"),
    ],
)
def test_bad_input_is_named_and_leaves_no_folder(train, tmp_path, flags, message):
    status, _, shown = train(tmp_path / "run", *flags)
    assert status != 0 and message in shown and not (tmp_path / "run").exists()
