"""Checkpoints as drivers, and the bundled one."""

import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest

from drive import Drive
from drive.config.env import EnvConfig
from drive.config.traffic import LearnedTraffic
from drive.env.traffic import with_traffic_read
from drive.errors import ConfigError, FormatError
from drive.evaluation import evaluate
from drive.policies.action_head import best_actions
from drive.policies.load import PRETRAINED, load_policy
from drive.policies.mirror import Mirror
from drive.storage.checkpoint import Checkpoint
from tests.helpers.training import score, yard
from tests.helpers.view_scenes import refusal, run_json


def test_the_bundled_policy_drives_in_towns_that_it_never_saw():
    towns = {"map_seed": 1, "num_maps": 12}
    # It knows no deadline, so it is given time for red lights. A twentieth of the goals lie on
    # another lane.
    assert score("pretrained", **towns, episode_length=600) >= 0.98
    assert score("coast", **towns) < 0.3
    assert PRETRAINED.stat().st_size < 1_000_000


@pytest.mark.slow
@pytest.mark.parametrize("style", ["plain", "lively", "cramped"])
def test_the_bundled_policy_keeps_to_the_rules_for_a_minute(style):
    minute = {"goal_behavior": "new_goal", "episode_length": 600, "town_style": style}
    towns = {"map_seed": 1, "num_maps": 8}
    result = evaluate("pretrained", **towns, **minute).summary()
    assert result["distance"] > 300
    # Eight towns are a small sample, so the bound is wider than the rates in docs/training.md.
    assert max(result[f"{kind}_rate"] for kind in ("collision", "offroad", "red_light")) < 0.03
    assert result["comfort"] > 0.6


@pytest.mark.parametrize(
    ("words", "config"),
    [
        ("eval --policy pretrained-v1", ""),
        ("eval --baseline pretrained-v1", ""),
        ("export --out a.onnx --policy pretrained-v1", ""),
        ("rollout --env.traffic pretrained-v1", ""),
        ("rollout --config my.toml", '[env]\ntraffic = "pretrained-v1"'),
        ("train --steps 1 --config my.toml", '[train]\ninit = "pretrained-v1"'),
        ("train --steps 1 --train.anchor_weight 1 --train.anchor pretrained-v1", ""),
    ],
)
def test_the_withdrawn_policy_says_where_its_weights_are(
    tmp_path, monkeypatch, capsys, words, config
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my.toml").write_text(config)
    assert "git show c915d4f:drive/policies/pretrained-v1.npz" in refusal(capsys, *words.split())


@pytest.mark.slow
def test_a_run_resumes_with_the_withdrawn_anchor_that_its_checkpoint_holds(torch, tmp_path, capsys):
    words = ["train", "--out", tmp_path, "--env.num_agents", 16, "--env.num_maps", 1]
    words += ["--train.ranks", 1, "--train.anchor_weight", 1]
    run_json(capsys, *words, "--init", "pretrained", "--train.anchor", "pretrained", "--steps", 1)
    checkpoint = Checkpoint.read(tmp_path / "checkpoint.npz")
    checkpoint.meta.config["train"] |= dict.fromkeys(("init", "anchor"), "pretrained-v1")
    checkpoint.write(tmp_path / "checkpoint.npz")
    (tmp_path / "config.toml").unlink()
    more = checkpoint.meta.position.steps + 1
    assert run_json(capsys, *words, "--resume", "--steps", more)["steps"] >= more


def test_a_pickled_env_needs_no_file_for_traffic_that_was_withdrawn():
    traffic = with_traffic_read(EnvConfig(traffic="pretrained")).traffic
    withdrawn = LearnedTraffic("pretrained-v1")
    vars(withdrawn).update(vars(traffic))
    env = Drive(num_agents=4, num_maps=1, town_size=1, traffic=withdrawn)
    env.reset()
    opened = pickle.loads(pickle.dumps(env))
    assert opened.traffic == "pretrained-v1"
    np.testing.assert_array_equal(opened.step([45] * 4)[0], env.step([45] * 4)[0])


def test_an_mlp_runs_without_torch():
    code = (
        "import sys; sys.modules['torch'] = sys.modules['pufferlib'] = None\n"
        "from drive.cli import main\n"
        "sys.exit(main('rollout --policy pretrained --steps 400 --env.num_agents 32 "
        "--env.episode_length 400 --env.resample_frequency 0 --json'.split()))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert json.loads(done.stdout)["score"] > 0.8


def test_an_mlps_row_depends_neither_on_its_batch_nor_on_the_instruction_set(monkeypatch):
    inputs = len(Checkpoint.read(PRETRAINED).weights["gains"])
    rows = np.random.default_rng(0).uniform(-1, 1, (300, inputs)).astype(np.float32)
    together = load_policy("pretrained")(rows)
    assert len(set(together)) > 10
    for simd in ("auto", "avx2", "baseline"):
        monkeypatch.setenv("DRIVE_SIMD", simd)
        parts = map(load_policy("pretrained"), np.split(rows, [0, 1, 4, 21, 150]))
        assert np.array_equal(np.concatenate(list(parts)), together)


@pytest.mark.parametrize(
    "tables",
    [
        {},
        {"env": {"action_type": "continuous"}, "policy": {"layers": 3}},
        {"env": {"dynamics_model": "jerk", "observation": "vector"}, "policy": {"network": "mlp"}},
        {"env": {"observation": "vector", "max_roads": 8}},
        {"policy": {"lstm": True}},
    ],
)
@pytest.mark.slow
def test_a_loaded_policy_acts_as_the_trained_network(make_trainer, torch, yards, tmp_path, tables):
    trainer = make_trainer(**tables)
    network = trainer.policy
    torch.nn.init.normal_(network.head.weight, std=0.2, generator=torch.Generator().manual_seed(0))
    trainer.checkpoint(0.0).write(tmp_path / "checkpoint.npz")
    policy = load_policy(tmp_path)
    env = Drive(num_agents=70, map_dir=yards, episode_length=5, **policy.env_settings)
    env.reset()
    act, memory, same = policy.start(env, 0), network.blank_memory(70), []
    for _ in range(12):
        with torch.no_grad():
            memory[env.terminals | env.truncations] = 0
            hidden = network.encode(torch.from_numpy(env.observations))
            hidden, memory = network.remember(hidden, memory)
            expected = best_actions(trainer.run_config.env, network.head(hidden).numpy())
        actions = act()
        same.append(np.isclose(actions, expected, atol=1e-3)[env.masks].mean())
        env.step(actions)
    assert np.mean(same) > 0.995  # rounding may tip a near tie


@pytest.mark.parametrize("action_type", ["discrete", "continuous"])
def test_a_policy_trained_with_the_mirror_is_symmetric(make_trainer, torch, tmp_path, action_type):
    tables = {"env": {"action_type": action_type}, "policy": {"lstm": True}}
    trainer = make_trainer(**tables, train={"mirror": True})
    torch.nn.init.normal_(trainer.policy.head.weight, generator=torch.Generator().manual_seed(0))
    trainer.checkpoint(0.0).write(tmp_path / "checkpoint.npz")
    policy, taken = load_policy(tmp_path), []
    for flip in (1, -1):
        env = Drive(num_agents=4, map_dir=[yard(2, flip)], **policy.env_settings)
        env.reset()
        act = policy.start(env, 0)
        for _ in range(5):
            taken.append(act())
            env.step(taken[-1])
    left, right = np.split(np.concatenate(taken), 2)
    np.testing.assert_allclose(Mirror(trainer.run_config.env).actions(left), right, atol=1e-3)
    assert not np.allclose(left, right, atol=1e-2)


def test_the_action_taken_is_the_median_of_each_part():
    chances = [0.4, 0.01, 0.01, 0.01, 0.27, 0.29, 0.01] + [0.01] * 10 + [0.3, 0.2, 0.4]
    assert best_actions(EnvConfig(), np.log([[*chances, 1]])) == [13 * 4 + 11]


def test_a_run_brings_only_what_its_policy_needs(make_trainer, tmp_path):
    ranges = {"reward_goal": [0, 2], "max_speed": [5, 20]}
    trainer = make_trainer(env={"goal_radius": 9.0, "traffic": "idm", "conditioning": ranges})
    trainer.checkpoint(0.0).write(tmp_path / "checkpoint.npz")
    assert load_policy(tmp_path).env_settings == {
        "observation": "rays",
        "max_controls": 2,
        "observe_lanes": False,
        "observe_route": False,
        "observe_time": False,
        "ray_partners": 0,
        "conditioning": {"reward_goal": (0, 2), "max_speed": (5, 20)},
        "fixed_conditioning": {"max_speed": 20},
        "dynamics_model": "classic",
        "action_type": "discrete",
    }


@pytest.mark.parametrize("action_type", ["discrete", "continuous"])
def test_a_policy_observes_for_itself(action_type):
    policy, small = load_policy("pretrained"), {"num_agents": 32, "num_maps": 1, "town_size": 1}
    envs = Drive(**small, **policy.env_settings), Drive(**small, action_type=action_type)
    for env in envs:
        env.reset()
        act = policy.start(env, 0)
        for _ in range(20):
            env.step(act())
    assert envs[0].observations.shape != envs[1].observations.shape
    np.testing.assert_array_equal(*(env.agent_state()["x"] for env in envs))


def test_actions_that_an_env_cannot_take_are_refused(make_trainer, tmp_path):
    with pytest.raises(ConfigError, match="pretrained was trained with dynamics_model = 'classic'"):
        load_policy("pretrained").start(Drive(num_agents=4, dynamics_model="jerk"), 0)
    make_trainer(env={"action_type": "continuous"}).checkpoint(0.0).write(tmp_path / "policy.npz")
    with pytest.raises(ConfigError, match="'continuous' and cannot be used with 'discrete'"):
        load_policy(tmp_path).start(Drive(num_agents=4), 0)


def test_names_that_are_no_policy(tmp_path):
    for name in ("pretraned", ""):
        with pytest.raises(ConfigError, match="neither a run's folder nor one of pretrained"):
            load_policy(name)
    with pytest.raises(ConfigError, match=r"holds no checkpoint\.npz"):
        load_policy(tmp_path)


def rewritten(change):
    def damage(path):
        with np.load(path) as archive:
            arrays = dict(archive)
        meta = json.loads(arrays["meta"].tobytes())
        change(arrays, meta)
        np.savez(path, **arrays | {"meta": np.frombuffer(json.dumps(meta).encode(), np.uint8)})

    return damage


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(b""), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-999]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes().replace(b"rays", b"ways")), "CRC"),
        (lambda path: np.savez(path, x=np.ones(3)), "not a checkpoint"),
        (rewritten(lambda _, meta: meta.update(version=2)), "has version 2"),
        (rewritten(lambda _, meta: meta.pop("env")), "missing required field `env`"),
        (rewritten(lambda _, meta: meta["env"].update(max_controls=9)), "no gains of shape"),
        (rewritten(lambda arrays, _: arrays.pop("weights/head.bias")), "no head.bias"),
        (rewritten(lambda arrays, _: arrays["weights/gains"].fill(np.nan)), "finite"),
        (rewritten(lambda arrays, _: arrays.update(x=np.array([{}]))), "allow_pickle"),
    ],
)
def test_a_bad_checkpoint_is_refused_by_name(tmp_path, damage, message):
    path = tmp_path / "checkpoint.npz"
    shutil.copy(PRETRAINED, path)
    damage(path)
    with pytest.raises(FormatError, match=f"checkpoint.npz: .*{message}"):
        load_policy(tmp_path)
