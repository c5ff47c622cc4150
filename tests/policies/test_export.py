"""`drive export`, with onnxruntime beside our own way of driving."""

import json
import re
import shutil

import numpy as np
import pytest

from drive import Drive
from drive.cli import main
from drive.config.env import EnvConfig
from drive.config.run import PolicyConfig
from drive.policies.load import PRETRAINED, load_policy
from drive.storage.checkpoint import Checkpoint, Meta, Position, policy_view
from tests.helpers.commands import drive
from tests.helpers.running import ROOT, python

onnxruntime = pytest.importorskip("onnxruntime")

SAMPLES = ROOT / "tests/stored/samples"
RAYS, CONTINUOUS = {"observation": "rays"}, {"action_type": "continuous"}
RASTER = {"observation": "raster", "raster_size": 19}
SLOTS = {"observation": "vector", "max_roads": 24, "max_partners": 8}
EXTRAS = {"observe_lanes": True, "max_controls": 3, "conditioning": {"throttle_scale": (0.5, 1.5)}}
EXTRAS |= {"observe_time": True, "ray_partners": 2, "observe_route": True}
NETWORKS = {
    "mlp": (RAYS | {"dynamics_model": "jerk"}, {"network": "mlp"}, False),
    "mlp-continuous-mirrored": (SLOTS | CONTINUOUS, {"network": "mlp"}, True),
    "set-mirrored": (SLOTS | EXTRAS, {"network": "set"}, True),
    "set-continuous": (SLOTS | CONTINUOUS | {"max_partners": 0}, {"network": "set"}, False),
    "set-on-rays": (RAYS | EXTRAS, {"network": "set"}, False),
    "cnn": (RASTER | {"raster_size": 32}, {"network": "cnn"}, False),
    "cnn-odd-lstm-mirrored": (RASTER | EXTRAS | CONTINUOUS, {"network": "cnn", "lstm": True}, True),
    "lstm-mirrored": (RAYS, {"network": "mlp", "lstm": True}, True),
    "set-lstm-continuous": (SLOTS | CONTINUOUS, {"network": "set", "lstm": True}, False),
}


@pytest.fixture
def exported(capsys, tmp_path):
    def export(policy):
        status, _, errors = drive(
            capsys, "export", "--policy", policy, "--out", tmp_path / "p.onnx"
        )
        assert status == 0, errors
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return onnxruntime.InferenceSession(tmp_path / "p.onnx", options)

    return export


def agreement(session, policy, **scenes):
    """The share of 10,000 observations of live rows on which both pick the same action."""
    settings = json.loads(session.get_modelmeta().custom_metadata_map["env_settings"])
    env = Drive(**settings, **scenes, num_agents=256, episode_length=20)
    env.reset()
    act = load_policy(policy).start(env, 0)
    memory = {i.name: np.zeros((256, i.shape[1]), np.float32) for i in session.get_inputs()[1:]}
    same, seen = [], []
    while len(same) < 10_000:
        ours, live = act(), env.masks.astype(bool)
        theirs, *after = session.run(None, {"observations": env.observations} | memory)
        assert (theirs.shape, theirs.dtype) == (env.actions.shape, env.actions.dtype)
        same.extend((abs(theirs - ours) < 1e-4).reshape(256, -1).all(1)[live])
        seen.extend(ours[live])
        _, _, terminals, truncations, _ = env.step(ours)
        if memory:
            memory["memory"] = after[0] * (live & ~terminals & ~truncations)[:, None]
    assert len(np.unique(seen, axis=0)) > 3, "so few actions would prove little"
    print(f"{sum(same)} of {len(same)} agree")
    return np.mean(same)


@pytest.mark.slow
def test_the_bundled_policy_acts_the_same_on_real_scenes(exported, data_dir):
    assert agreement(exported("pretrained"), "pretrained", map_dir=data_dir / "bench") >= 0.999


@pytest.mark.slow
@pytest.mark.parametrize(("env", "policy", "mirror"), NETWORKS.values(), ids=NETWORKS)
def test_every_built_in_network_acts_the_same(exported, torch, tmp_path, env, policy, mirror):
    from drive.policies.network import Network

    env = EnvConfig.from_mapping(env)
    policy = PolicyConfig.from_mapping(policy | {"hidden_size": 24, "encoder_size": 8})
    torch.manual_seed(0)
    weights, random = Network(env, policy).arrays(), np.random.default_rng(0)
    for name, array in weights.items():  # new networks have no biases, and hardly act
        spread = 0.5 if name == "head.weight" else 0.1 if "bias" in name else 0
        array += random.normal(0, spread, array.shape)
    path = tmp_path / "policy.npz"
    Checkpoint(Meta(policy_view(env), policy.to_dict(), Position(), mirror), weights).write(path)
    assert agreement(exported(tmp_path), path, num_maps=2, town_size=2) >= 0.999


@pytest.mark.parametrize("policy", ["pretrained", SAMPLES / "checkpoint-1-lstm.npz"])
@pytest.mark.parametrize("rows", [0, 1, 1000])
@pytest.mark.slow
def test_any_batch_size(exported, policy, rows):
    session = exported(policy)
    inputs = {i.name: np.zeros((rows, i.shape[1]), np.float32) for i in session.get_inputs()}
    assert len(session.run(["actions"], inputs)[0]) == rows


@pytest.mark.slow
def test_exporting_needs_no_torch(tmp_path):
    code = (
        "import sys; sys.modules['torch'] = sys.modules['pufferlib'] = None\n"
        "from drive.cli import main\n"
        "sys.exit(main(['export', '--policy', sys.argv[1], '--out', 'p.onnx']))"
    )
    result = python("-c", code, SAMPLES / "checkpoint-1-lstm.npz", cwd=tmp_path)
    assert "takes observations and memory and gives actions and next_memory" in result.stdout


@pytest.mark.parametrize("policy", ["idm", "random", "nowhere", "mine.py:policy", ""])
def test_what_is_no_network_is_refused(capsys, tmp_path, policy):
    status, _, errors = drive(capsys, "export", "--policy", policy, "--out", tmp_path / "p.onnx")
    assert status == 2 and "no trained network" in errors
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda c: c.meta.policy.update(network="mine.nets:Gru"), "class mine.nets:Gru"),
        (lambda c: c.weights.pop("layers.1.bias"), "damaged"),
        (lambda c: c.weights.update(gains=c.weights["gains"][1:]), "damaged"),
        (lambda c: c.weights.update({"layers.1.bias": c.weights["gains"][:3]}), "damaged"),
        (lambda c: c.weights.update({"head.weight": c.weights["head.weight"][:, 1:]}), "damaged"),
        (lambda c: c.meta.policy.update(layers=1), "damaged"),
        (lambda c: c.meta.env.update(action_type="continuous"), "damaged"),
    ],
)
def test_other_networks_are_refused(capsys, tmp_path, change, message):
    checkpoint = Checkpoint.read(PRETRAINED)
    change(checkpoint)
    checkpoint.write(tmp_path / "policy.npz")
    status, _, errors = drive(capsys, "export", "--policy", tmp_path, "--out", tmp_path / "p.onnx")
    assert status and message in errors and "policy.npz" in errors
    assert not (tmp_path / "p.onnx").exists()


@pytest.mark.parametrize("out", ["checkpoint.npz", "policy.npz", "link.onnx"])
def test_a_runs_own_files_are_never_the_output(capsys, tmp_path, out):
    for name in ("checkpoint.npz", "policy.npz"):
        shutil.copy(PRETRAINED, tmp_path / name)
    (tmp_path / "link.onnx").symlink_to("checkpoint.npz")
    assert drive(capsys, "export", "--policy", tmp_path, "--out", tmp_path / out)[0] == 2
    assert (tmp_path / out).read_bytes() == PRETRAINED.read_bytes()


def test_a_model_on_standard_output_is_all_that_is_there(capfdbinary, tmp_path):
    for out in (tmp_path / "a.onnx", "/dev/stdout"):
        capfdbinary.readouterr()
        assert main(["export", "--policy", "pretrained", "--out", str(out)]) == 0
    assert capfdbinary.readouterr().out == (tmp_path / "a.onnx").read_bytes()


def test_the_manuals_loop_begins_every_episode_without_memory(tmp_path, monkeypatch):
    [code] = re.findall(r"```python\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.DOTALL)
    code = code.replace('"pretrained"', repr(str(SAMPLES / "checkpoint-1-lstm.npz")))
    code = code.replace("num_maps=2", "num_maps=2, episode_length=30, goal_radius=15")
    names, run, waited, remembered = {}, onnxruntime.InferenceSession.run, np.zeros(64, bool), []

    def watched(session, outputs, inputs):
        env = names["env"]
        begins = env.masks & (waited | env.terminals | env.truncations)
        remembered.extend(inputs["memory"][begins & waited].any(axis=1))
        assert not inputs["memory"][begins].any()
        waited[:] = ~env.masks
        return run(session, outputs, inputs)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(onnxruntime.InferenceSession, "run", watched)
    exec(code, names)
    assert len(remembered) > 5 and names["next_memory"][0].any()


def test_the_metadata_has_all_that_the_policy_asks_of_an_env(exported, tmp_path):
    checkpoint = Checkpoint.read(PRETRAINED)
    checkpoint.meta.env["conditioning"] = {"max_speed": (5, 20)}
    for name in ("gains", "layers.0.weight"):  # one more input
        array = checkpoint.weights[name]
        checkpoint.weights[name] = np.concatenate([array, array[..., :1]], axis=-1)
    checkpoint.write(tmp_path / "policy.npz")
    stored = json.loads(exported(tmp_path).get_modelmeta().custom_metadata_map["env_settings"])
    assert stored["fixed_conditioning"] == {"max_speed": 20}
    assert EnvConfig(**stored) == EnvConfig(**load_policy(tmp_path).env_settings)
