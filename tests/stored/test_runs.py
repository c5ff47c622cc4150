"""The configs, checkpoints and runs of every release open whole."""

import json
import shutil

import numpy as np
import pytest

from drive import Drive
from drive.cli import main
from drive.config import toml
from drive.config.env import EnvConfig
from drive.config.run import RunConfig
from drive.config.toml import read_config
from drive.policies import load_policy
from drive.storage.checkpoint import Checkpoint
from tests.stored import early, facts
from tests.stored.facts import OLD_RULES, SAMPLES, as_json, noted, read_back

CONFIGS, RUNS = facts.samples("config", ".toml"), facts.samples("run")
EARLY_CHECKPOINTS = early.samples("checkpoint", "npz")


def stated_in(tables, then):
    return {table: {name: tables[table][name] for name in then[table]} for table in then}


def resume(folder):
    """Train on for a few updates, and give the new checkpoint."""
    before = Checkpoint.read(folder / "checkpoint.npz")
    steps = before.meta.position.steps + 300
    assert main(["train", "--resume", "--out", str(folder), "--steps", str(steps)]) == 0
    after = Checkpoint.read(folder / "checkpoint.npz")
    assert 0 < after.meta.position.updates - before.meta.position.updates <= 4
    assert any((after.weights[name] != array).any() for name, array in before.weights.items())
    return after


@pytest.mark.parametrize("path", CONFIGS)
def test_a_config_states_what_its_author_chose(path):
    assert read_config(path) == noted(path)["chosen"]


def test_an_early_config_states_what_its_author_chose():
    tables = read_config(SAMPLES / "config-1.toml")
    assert tables["env"] == as_json(early.SETTINGS)
    config = RunConfig.resolve(tables)
    assert (config.policy.hidden_size, config.train.horizon) == (8, 16)


@pytest.mark.parametrize("path", [*CONFIGS, SAMPLES / "config-1.toml"])
def test_what_a_config_leaves_out_follows_the_defaults_of_today(path):
    chosen = noted(path)["chosen"]["env"] if path in CONFIGS else early.SETTINGS
    env = Drive(**RunConfig.resolve(read_config(path)).env.to_dict())
    today = Drive(**chosen | {"keep_final_observations": True})
    assert read_back(env, EnvConfig.fields()) == read_back(today, EnvConfig.fields())
    assert (env.offroad_rule, env.lane_changes) == ("area", True)


def test_a_config_without_a_version_is_of_version_1(monkeypatch):
    """So it still passes through every migration once the format has moved on."""
    marked = {"train": {"seed": 77}}
    monkeypatch.setitem(toml.MIGRATIONS, toml.VERSION, lambda tables: tables | marked)
    monkeypatch.setattr(toml, "VERSION", toml.VERSION + 1)
    unversioned = read_config(SAMPLES / "config-0.2.0-unversioned.toml")
    assert unversioned == read_config(SAMPLES / "config-0.2.0.toml")
    assert unversioned["train"] == marked["train"]


@pytest.mark.parametrize("path", RUNS)
def test_the_config_of_a_run_holds_its_rules(path):
    config, then = RunConfig.resolve(read_config(path / "config.toml")), noted(path)["tables"]
    assert stated_in(as_json(config.tables()), then) == then


@pytest.mark.parametrize("path", RUNS)
def test_a_checkpoint_shows_what_it_showed_then(path):
    checkpoint, then = Checkpoint.read(path / "checkpoint.npz"), noted(path)
    position = checkpoint.meta.position
    assert (position.steps, position.updates) == (then["steps"], then["updates"])
    assert stated_in(as_json(checkpoint.meta.config), then["tables"]) == then["tables"]
    for group in ("weights", "optimizer", "anchor"):
        assert facts.array_facts(getattr(checkpoint, group)) == then[group] != {}


@pytest.mark.parametrize("path", EARLY_CHECKPOINTS)
def test_an_early_checkpoint_drives(path):
    if "lstm" in path.name:
        pytest.importorskip("torch")
    env = Drive(**early.SETTINGS)
    env.reset()
    actions = load_policy(path).start(env, 0)()
    assert len(np.unique(actions, axis=0)) == env.num_agents
    env.step(actions)


@pytest.mark.parametrize("path", RUNS)
def test_a_run_and_its_policy_file_drive_alike(path):
    env = Drive(**noted(path)["tables"]["env"])
    env.reset()
    drivers = [load_policy(each).start(env, 0) for each in (path, path / "policy.npz")]
    for _ in range(env.episode_length + 1):
        of_run, of_file = (act() for act in drivers)
        assert np.array_equal(of_run, of_file)
        env.step(of_run)


@pytest.mark.slow
@pytest.mark.parametrize("path", EARLY_CHECKPOINTS)
def test_an_early_run_resumes_under_its_old_rules(path, tmp_path):
    pytest.importorskip("torch")
    shutil.copyfile(path, tmp_path / "checkpoint.npz")
    with np.load(path) as archive:
        then = json.loads(archive["meta"].tobytes())["config"]["env"]
    rules = {name: then.get(name, old) for name, old in OLD_RULES.items()}
    assert read_back(Drive(**resume(tmp_path).meta.config["env"]), rules) == rules


@pytest.mark.slow
@pytest.mark.parametrize("path", RUNS)
def test_a_run_resumes_under_its_old_rules_and_with_its_anchor(path, tmp_path):
    pytest.importorskip("torch")
    folder, then = shutil.copytree(path, tmp_path / "run"), noted(path)
    after = resume(folder)
    then["tables"]["train"]["steps"] = then["steps"] + 300
    assert stated_in(as_json(after.meta.config), then["tables"]) == then["tables"]
    assert facts.array_facts(after.anchor) == then["anchor"]
    old, new = ((each / "metrics.jsonl").read_text().splitlines() for each in (path, folder))
    assert list(map(json.loads, new[: len(old)])) == list(map(json.loads, old))
    assert json.loads(new[-1])["anchor_kl"] > 0
