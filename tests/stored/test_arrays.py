"""The packs, saved rollouts and trajectories of every release open whole."""

import json

import numpy as np
import pytest

from drive import Drive, load_scenes
from drive.cli import main
from drive.evaluation import evaluate
from drive.storage.rollout import read_rollout
from tests.stored import early, facts
from tests.stored.facts import SAMPLES, noted
from tests.stored.scenes import crossroads

PACKS, ROLLOUTS = facts.samples("pack", ".pack"), facts.samples("rollout", ".npz")


@pytest.mark.parametrize("path", PACKS + early.samples("pack", "pack"))
def test_a_pack_is_read_and_stepped(path):
    then = noted(path)["scene"] if path in PACKS else early.noted(path)
    assert facts.scene_facts(load_scenes(path)[0]) == then
    env = Drive(**early.SETTINGS, map_dir=path)
    env.reset()
    infos = [info for _ in range(182) for info in env.step(env.idm_actions())[-1]]
    assert sum(info["goals"] * info["n"] for info in infos) >= 4


@pytest.mark.parametrize("path", ROLLOUTS)
def test_a_rollout_shows_what_it_showed_then(path):
    arrays, then = read_rollout(path), noted(path)
    assert facts.array_facts({name: arrays[name] for name in then["arrays"]}) == then["arrays"]
    assert json.loads(arrays["metadata"].item()).items() >= then["metadata"].items()


@pytest.mark.parametrize("path", ROLLOUTS + early.samples("rollout", "npz"))
def test_a_rollout_has_no_array_that_new_ones_lack(path, tmp_path):
    with np.load(path) as archive:
        old = dict(archive)
    metadata = json.loads(old.pop("metadata").item())
    env = Drive(**metadata["settings"], seed=metadata["seed"])
    assert old["observations"].shape == (5, *env.observations.shape)
    assert old["reward_terms"].shape == (5, env.num_agents, len(metadata["reward_terms"]))

    config = SAMPLES / f"config-{noted(path)['release'] if path in ROLLOUTS else 1}.toml"
    words = [
        "rollout",
        "--config",
        config,
        "--policy",
        "idm",
        "--steps",
        5,
        "--out",
        tmp_path / "new.npz",
    ]
    assert main(list(map(str, words))) == 0
    new = read_rollout(tmp_path / "new.npz")
    described = json.loads(new["metadata"].item())
    columns = [described["reward_terms"].index(term) for term in metadata["reward_terms"]]
    new["reward_terms"] = new["reward_terms"][..., columns]  # a later release may have more
    assert {k: (new[k].dtype.type, new[k].shape) for k in old} == {
        k: (array.dtype.type, array.shape) for k, array in old.items()
    }
    assert set(metadata) <= set(described)


@pytest.mark.parametrize("path", facts.samples("trajectories", ".npz"))
def test_trajectories_are_read_and_have_no_array_that_new_ones_lack(path, tmp_path):
    evaluate("idm", map_dir=[crossroads()], trajectories=tmp_path / "new.npz")
    with np.load(path) as old, np.load(tmp_path / "new.npz") as new:
        assert facts.array_facts(old) == noted(path)["arrays"]
        assert {name: new[name].dtype for name in old} == {name: old[name].dtype for name in old}
