"""A repeated `--map-dir` adds scenes, in every command."""

import numpy as np
import pytest

from drive.config.toml import read_config
from drive.scenes.pack import write_pack
from tests.helpers import view_scenes as scenes
from tests.helpers.view_scenes import run_json

BOTH = ["--map-dir", "a.pack", "--map-dir", "b.pack"]


@pytest.fixture(autouse=True)
def packs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "ab":
        write_pack(f"{name}.pack", [scenes.clean(name)])


@pytest.mark.parametrize("command", ["eval --policy coast", "info", "convert --out c.pack"])
@pytest.mark.parametrize(
    "flags",
    [BOTH, ["--env.map_dir", "a.pack", *BOTH[2:]], ["--env.map_dir", '["a.pack", "b.pack"]']],
)
def test_both_are_counted(capsys, command, flags):
    assert run_json(capsys, *command.split(), *flags)["scenes"] == 2


def test_both_are_played(capsys):
    run_json(capsys, "rollout", *BOTH, "--env.num_agents", 16, "--steps", 1, "--out", "r.npz")
    with np.load("r.npz") as saved:
        assert set(saved["scene_ids"]) == {"a", "b"}
    for name in "ab":
        assert run_json(capsys, "render", *BOTH, "--policy=coast", "--scene", name)["scene"] == name


@pytest.mark.slow
def test_both_are_trained_on(capsys, torch, tmp_path):
    small = ["--env.num_agents", 16, "--train.ranks", 1, "--steps", 1]
    run_json(capsys, "train", *BOTH, *small, "--out", "run")
    used = read_config("run/config.toml")["env"]["map_dir"]
    assert used == [str(tmp_path / f"{name}.pack") for name in "ab"]
