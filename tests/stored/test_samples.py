"""Files that earlier releases wrote stay usable. The samples are never rewritten."""

import json
import pickle
import shutil

import numpy as np
import pytest

from drive import Drive, _core, load_scenes
from drive.cli import main
from drive.config.run import RunConfig
from drive.config.toml import read_config
from drive.errors import FormatError
from drive.policies import load_policy
from drive.storage.checkpoint import CHECKPOINT_FILE, Checkpoint
from drive.storage.snapshot import Snapshot
from tests.stored import facts
from tests.stored.facts import KINDS, SAMPLES, SETTINGS, SNAPSHOT_SETTINGS, current, noted
from tests.stored.scenes import crossroads


def each(kind):
    paths = sorted(SAMPLES.glob(f"{kind}-*.{KINDS[kind][1]}"))
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.name)


def goals_reached(env):
    """By the reactive driver, which needs sound lanes and routes for it."""
    infos = [info for _ in range(182) for info in env.step(env.idm_actions())[-1]]
    return sum(info["goals"] * info["n"] for info in infos)


def check_goes_on(env, path):
    """From where it stood and, as long as maps are built as they were then, to the same bytes."""
    then, state = noted(path), facts.state_facts(env)
    assert state == {name: then[name] for name in state}
    if then.get("map_version") == _core.MAP_VERSION:
        assert facts.future_facts(env)["future"] == then["future"]
    assert goals_reached(env) >= 3


@pytest.mark.parametrize("kind", KINDS)
def test_the_current_version_has_its_samples(kind):
    missing = [variant for variant in KINDS[kind][2] if not current(kind, variant).exists()]
    assert missing == [], "run python -m tests.stored"


@each("pack")
def test_a_pack_is_read_and_stepped(path):
    assert facts.scene_facts(load_scenes(path)[0]) == noted(path)
    env = Drive(**SETTINGS, map_dir=path)
    env.reset()
    assert goals_reached(env) >= 4


@each("snapshot")
def test_a_snapshot_is_restored_and_stepped(path):
    env = Drive(**SNAPSHOT_SETTINGS[facts.variant_of(path)])
    env.restore(path.read_bytes())
    check_goes_on(env, path)


@each("env")
def test_a_pickled_env_is_loaded_and_stepped(path, monkeypatch):
    monkeypatch.chdir(SAMPLES)
    check_goes_on(pickle.loads(path.read_bytes()), path)


@each("config")
def test_a_config_is_read(path):
    config = RunConfig.resolve(read_config(path))
    assert {name: getattr(config.env, name) for name in SETTINGS} == SETTINGS
    assert (config.policy.hidden_size, config.train.horizon) == (8, 16)


@each("checkpoint")
def test_a_checkpoint_drives(path):
    if "lstm" in path.name:
        pytest.importorskip("torch")
    env = Drive(**SETTINGS)
    env.reset()
    actions = load_policy(path).start(env, 0)()
    assert len(np.unique(actions, axis=0)) == env.num_agents
    env.step(actions)


@each("checkpoint")
@pytest.mark.slow
def test_a_checkpoint_is_resumed(path, tmp_path, pufferlib):
    before, resumed = Checkpoint.read(path), shutil.copy(path, tmp_path / CHECKPOINT_FILE)
    steps = before.meta.position.steps + 300
    assert main(["train", "--resume", "--out", str(tmp_path), "--steps", str(steps)]) == 0
    after = Checkpoint.read(resumed)
    assert 0 < after.meta.position.updates - before.meta.position.updates <= 4
    assert any((after.weights[name] != array).any() for name, array in before.weights.items())


@each("rollout")
def test_a_rollout_is_read_and_has_no_array_that_new_ones_lack(path, tmp_path):
    with np.load(path, allow_pickle=False) as archive:
        old = dict(archive)
    metadata = json.loads(old.pop("metadata").item())
    env = Drive(**metadata["settings"], seed=metadata["seed"])
    assert old["observations"].shape == (5, *env.observations.shape)
    assert old["reward_terms"].shape == (5, env.num_agents, len(metadata["reward_terms"]))

    new_path = tmp_path / "new.npz"
    words = ["rollout", "--config", current("config"), "--steps", 5, "--out", new_path]
    assert main(list(map(str, words))) == 0
    with np.load(new_path, allow_pickle=False) as new:
        arrays = dict(new)
    described = json.loads(arrays["metadata"].item())
    columns = [described["reward_terms"].index(term) for term in metadata["reward_terms"]]
    arrays["reward_terms"] = arrays["reward_terms"][..., columns]  # a later release may have more
    assert {k: (arrays[k].dtype, arrays[k].shape) for k in old} == {
        k: (array.dtype, array.shape) for k, array in old.items()
    }
    assert set(metadata) <= set(described)


@each("snapshot")
def test_a_snapshot_is_refused_on_other_scenes(path):
    settings = SNAPSHOT_SETTINGS[facts.variant_of(path)]
    others = [crossroads(pace=0.5), crossroads("slow crossroads", pace=1.2)]
    env = Drive(**settings | ({"map_dir": others} if "map_dir" in settings else {"map_seed": 1}))
    with pytest.raises(FormatError, match="other maps"):
        env.restore(path.read_bytes())


@pytest.mark.parametrize("variant", ["", "pack"])
def test_version_1_from_before_the_first_reset_is_refused_on_other_scenes(variant):
    settings = SNAPSHOT_SETTINGS[variant]
    env = Drive(**settings)
    early = Snapshot.decode(env.snapshot())
    path = SAMPLES / f"snapshot-1{variant and '-'}{variant}.bin"
    early.scenes = Snapshot.decode(path.read_bytes()).scenes
    env.restore(early.encode())
    other = SAMPLES / "pack-1-1.pack" if variant else [crossroads()]
    with pytest.raises(FormatError, match="other maps"):
        Drive(**settings | {"map_dir": other}).restore(early.encode())
