"""`drive train`, in this process."""

import errno
import os
import shutil
import sys
import tomllib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image

import drive.train
from drive.cli import main
from drive.config.toml import presets, read_config
from drive.storage.checkpoint import Checkpoint
from drive.train.folder import claim_numbered
from drive.train.plan import make_plan
from drive.train.validation import _rules
from tests.helpers.running import python
from tests.helpers.scenes import logged
from tests.helpers.training import metrics, score, weights, yard


@pytest.mark.slow
def test_a_run_leaves_its_folder_and_ends_at_its_total(train, tmp_path):
    status, result, shown = train(tmp_path, "--train.keep_policies", "true", draw=True)
    rows = metrics(tmp_path)
    assert status == 0 and rows[-2]["steps"] < 1500 <= rows[-1]["steps"] == result["steps"]
    assert "1500/1500 steps" in shown.splitlines()[-1] and "steps/s" in shown and "\r" not in shown
    assert Image.open(tmp_path / "learning_curve.png").size == (1000, 650)
    [kept] = (tmp_path / "policies").iterdir()
    assert weights(kept) == weights(tmp_path / "policy.npz") == weights(tmp_path / "checkpoint.npz")
    config = tomllib.loads((tmp_path / "config.toml").read_text())
    assert config["policy"]["network"] == "mlp" and config["env"]["num_agents"] == 16
    assert config["env"]["reward_progress"] == read_config("default")["env"]["reward_progress"]


@pytest.mark.slow
def test_a_seed_and_the_resolved_config_give_the_same_weights(train, tmp_path):
    train(tmp_path / "a", "--seed", 5)
    train(tmp_path / "b", "--config", tmp_path / "a" / "config.toml")
    train(tmp_path / "c", "--seed", 5, "--vec.backend", "multiprocessing")
    train(tmp_path / "d", "--seed", 6)
    a, b, c, d = (weights(tmp_path / name / "checkpoint.npz") for name in "abcd")
    assert a == b == c != d


@pytest.mark.parametrize("action_type", ["discrete", "continuous"])
@pytest.mark.slow
def test_a_short_run_learns_to_reach_goals(train, yards, tmp_path, action_type):
    flags = ["--env.num_agents", 64, "--policy.hidden_size", 32, "--train.minibatch_size", 256]
    flags += ["--env.action_type", action_type, "--train.learning_rate", 0.01]
    train(tmp_path / "start", *flags, "--steps", 1, "--train.learning_rate", 0)
    train(tmp_path / "run", *flags, "--steps", 150_000)
    assert score(tmp_path / "start", map_dir=yards, episode_length=30) < 0.4
    assert score(tmp_path / "run", map_dir=yards, episode_length=30) > 0.85


@pytest.mark.slow
def test_minutes_replace_the_configs_steps(train, tmp_path):
    _, result, shown = train(tmp_path, "--minutes", 0.01)
    assert result["seconds"] >= 0.6 > metrics(tmp_path)[-2]["seconds"] - 0.001
    assert "1/1 s" in shown.splitlines()[-1]
    _, result, shown = train(tmp_path / "both", "--minutes", 10, "--steps", 900)
    assert 900 <= result["steps"] < 1500 and "100/100 per cent" in shown.splitlines()[-1]


@pytest.mark.slow
def test_a_resume_goes_on_with_the_runs_own_settings(train, tmp_path, capsys):
    train(tmp_path, "--seed", 3, "--train.gamma", 0.5)
    before = metrics(tmp_path)
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"update": 99}\n{"upd')  # as a kill leaves it
    assert main(["train", "--out", str(tmp_path), "--resume", "--steps", "3000"]) == 0
    assert "3000/3000 steps" in capsys.readouterr().err.splitlines()[-1]
    rows, config = metrics(tmp_path), read_config(tmp_path / "config.toml")
    assert rows[: len(before)] == before and rows[-1]["steps"] >= 3000
    assert [row["update"] for row in rows] == list(range(1, len(rows) + 1))
    assert (config["train"]["seed"], config["train"]["gamma"]) == (3, 0.5)

    done = weights(tmp_path / "checkpoint.npz")
    assert train(tmp_path, "--resume", "--steps", 3000)[0] == 0
    assert weights(tmp_path / "checkpoint.npz") == done and metrics(tmp_path) == rows


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ([], "add --resume"),
        (["--resume", "--policy.hidden_size", 8], "hidden_size = 16"),
        (["--resume", "--env.observation", "vector"], "observation = 'rays'"),
        (["--resume", "--env.episode_length", 61], "no episode could ever be reported"),
        (["--resume", "--init", "pretrained"], "init = None"),
        (["--resume", "--env.episode_length", 0], "episode_length must be at least 1"),
    ],
)
@pytest.mark.slow
def test_a_run_is_not_overwritten(train, tmp_path, flags, message):
    train(tmp_path, "--steps", 1)
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, _, shown = train(tmp_path, *flags)
    assert status == 2 and message in shown
    assert files == {path: path.read_bytes() for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--resume"], "holds no checkpoint.npz"),
        (["--train.gama", 1], "did you mean 'gamma'"),
        (["--train.anchor", "idm"], "set train.anchor_weight"),
        (["--env.episode_length", 61], "no episode could ever be reported"),
        (["--env.episode_length", "none"], "no episode could ever be reported"),
        (["--minutes", "nan"], "minutes must be finite"),
        (["--minutes", 0], "minutes must be at least"),
        (["--vec.batch_size", 3], "must divide num_envs"),
        (["--map-dir", "no/such/folder"], "no/such/folder"),
        (["--train.wandb", "offline"], "pip install wandb"),
    ],
)
def test_bad_input_is_named_and_leaves_no_folder(train, tmp_path, monkeypatch, flags, message):
    monkeypatch.setitem(sys.modules, "wandb", None)
    status, _, shown = train(tmp_path / "run", *flags)
    assert status != 0 and message in shown and not (tmp_path / "run").exists()


def test_a_run_removes_its_own_drafts_and_no_others(train, tmp_path):
    own = [".policy.npz.4321.partial", "policies/.000000000009.npz.0.partial"]
    others = [".notes.partial", "other_run/.policy.npz.0.partial", ".all.pack.partial/scenes"]
    for name in own + others:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert train(tmp_path, "--steps", 1)[0] == 0
    assert [name for name in own + others if (tmp_path / name).exists()] == others


@pytest.mark.slow
def test_scenes_at_a_latin_1_path_are_trained_on_and_resumed(train, yards, tmp_path):
    scenes, run = shutil.copy(yards, tmp_path / os.fsdecode(b"caf\xe9.pack")), tmp_path / "run"
    status, _, shown = train(run, "--map-dir", scenes, "--steps", 1)
    assert status == 0 and "config.toml is not written" in shown
    assert main(["train", "--out", str(run), "--resume"]) == 0


@pytest.mark.parametrize(
    "flags", [{"env": {"episode_length": 200}}, {"env": {"dt": 0.04}}, {"config": "log_replay"}]
)
def test_the_presets_report_episodes_of_any_length(torch, tmp_path, flags):
    env = {"num_agents": 8, "num_maps": 1} | flags.get("env", {})
    small = {"env": env, "vec": {"num_envs": 1}, "train": {"ranks": 1, "horizon": 400}}
    assert drive.train.train(tmp_path, steps=1, **flags | small)["n"] > 0


def test_divergence_keeps_the_last_sound_checkpoint(train, tmp_path, monkeypatch):
    monkeypatch.setattr("drive.train.optimizers.orthogonalize", lambda matrix: matrix / 0)
    status, _, shown = train(tmp_path, "--train.optimizer", "muon")
    assert status == 1 and "diverged in update 1" in shown
    assert Checkpoint.read(tmp_path / "checkpoint.npz").meta.position.steps == 0


def fill_disk(monkeypatch, folder, when):
    """Make the checkpoints in `folder` fail on their way to disk, if `when(their number)`."""
    sync, saves = os.fsync, []

    def fsync(descriptor):
        if any(folder.glob(".checkpoint.npz.*")):
            saves.append(descriptor)
            if when(len(saves)):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        sync(descriptor)

    monkeypatch.setattr(os, "fsync", fsync)


def test_a_disk_that_is_full_for_a_while_costs_nothing(train, tmp_path, monkeypatch):
    train(tmp_path / "plain")
    fill_disk(monkeypatch, tmp_path / "run", lambda save: save in (2, 3))
    status, _, shown = train(tmp_path / "run", "--train.checkpoint_seconds", 0)
    assert status == 0 and shown.count("No space left") == 2
    assert weights(tmp_path / "run/checkpoint.npz") == weights(tmp_path / "plain/checkpoint.npz")


def test_a_last_checkpoint_that_does_not_fit_is_saved_elsewhere(train, tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    fill_disk(monkeypatch, tmp_path / "run", lambda save: save > 2)
    status, _, shown = train(tmp_path / "run", "--train.checkpoint_seconds", 0)
    [rescued] = tmp_path.glob("drive-*/checkpoint.npz")
    assert status == 1 and str(rescued) in shown
    assert Checkpoint.read(tmp_path / "run/checkpoint.npz").meta.position.updates == 1
    assert Checkpoint.read(rescued).meta.position.steps >= 1500
    assert not list((tmp_path / "run").glob("*.partial"))
    shutil.move(rescued, tmp_path / "run/checkpoint.npz")
    assert score(tmp_path / "run", num_maps=1) >= 0


def test_tensorboard_gets_the_metrics(train, tmp_path):
    events = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    train(tmp_path, "--train.tensorboard", "true")
    logged = events.EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("entropy")
    expected = [(row["steps"], pytest.approx(row["entropy"])) for row in metrics(tmp_path)]
    assert [(event.step, event.value) for event in logged] == expected


@pytest.mark.parametrize("init", [{}, {"init": "pretrained"}])
@pytest.mark.parametrize("name", presets())
def test_a_copy_of_a_preset_gives_the_same_run(tmp_path, name, init):
    copy = shutil.copy(presets()[name], tmp_path / "mine.toml")
    named, copied = (make_plan(None, False, each, {}, {"train": init}) for each in (name, copy))
    assert named.config == copied.config


def test_a_config_without_a_version_is_of_version_1(tmp_path, monkeypatch):
    doubled = {1: lambda tables: {"env": {"num_agents": 2 * tables["env"]["num_agents"]}}}
    monkeypatch.setattr("drive.config.toml.MIGRATIONS", doubled)
    monkeypatch.setattr("drive.config.toml.VERSION", 2)
    (tmp_path / "old.toml").write_text("[env]\nnum_agents = 3")
    assert read_config(tmp_path / "old.toml")["env"] == {"num_agents": 6}


@pytest.mark.parametrize("name", presets())
def test_each_preset_trains(train, tmp_path, name):
    flags = ["--env.num_agents", 16, "--env.num_maps", 1, "--vec.num_envs", 1, "--steps", 1]
    status, result, _ = train(tmp_path, "--config", name, *flags)
    assert status == 0 and result["updates"] == 1
    resolved = read_config(tmp_path / "config.toml")["env"]
    assert resolved["observation"] == read_config(name)["env"].get("observation", "rays")


WANDB_CALLER = """
import sys, wandb
from drive.train import train

def run(name):
    return train(name, config=sys.argv[1], steps=1, train={"wandb": "offline"})["steps"]

run("alone")
assert wandb.run is None
with wandb.init(mode="offline") as own:
    own.log({"mine": 1}, step=10**6)
    steps = run("inside")
    assert wandb.run is own
    own.log({"mine": 2})
    assert (own.summary["steps"], own.summary["mine"]) == (steps, 2)
"""


@pytest.mark.slow
def test_the_callers_wandb_run_gets_the_metrics_and_stays_open(torch, small_config, tmp_path):
    quiet = {"HOME": str(tmp_path), "WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false"}
    result = python("-c", WANDB_CALLER, small_config, cwd=tmp_path, **quiet)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "alone/wandb").exists() and not (tmp_path / "inside/wandb").exists()


def test_runs_that_start_together_get_a_folder_each(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "runs/7").mkdir(parents=True)
    with ThreadPoolExecutor(8) as pool:
        claimed = list(pool.map(lambda _: claim_numbered(), range(200)))
    assert sorted(int(path.name) for path in claimed) == list(range(8, 208))


@pytest.mark.parametrize("config", [None, "default", "self_play"])
def test_the_route_task_brings_its_preset(config):
    env = make_plan(None, False, config, {"env": {"task": "route"}}, {}).config.env
    assert not env.observe_time and env.reward_kerb < 0 and env.goal_behavior == "remove"
    assert env.episode_length == (600 if config == "self_play" else 200)
    assert ("reward_kerb" in _rules(env), _rules(env)["task"]) == (False, "route")


def scripted_around_a_posed_driver():
    valid = np.ones((2, 20), bool)
    valid[0, 1:] = False
    return logged([np.zeros(20), 30 + np.arange(20.0)], valid=valid)


@pytest.mark.parametrize(
    ("scenes", "pays"),
    [
        (None, False),
        ("towns:2", False),
        ([yard(0)], False),
        ([scripted_around_a_posed_driver()], False),
        ([logged([np.arange(20.0)])], True),
        (["towns:2", yard(0), logged([np.arange(20.0)])], True),
    ],
)
def test_a_run_pays_for_harshness_where_drivers_have_logs(scenes, pays):
    def env(config=None, **settings):
        return make_plan(
            None, False, config, {"env": settings | {"map_dir": scenes}}, {}
        ).config.env

    assert env() == env("default")
    assert (env().reward_harshness < 0) == pays
    assert "reward_harshness" not in _rules(env())
    assert env(reward_harshness=-1.0).reward_harshness == -1
    assert env("self_play").reward_harshness == 0
