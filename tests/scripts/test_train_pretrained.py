"""The recipe of the bundled policy runs, and gives a network of the same shape."""

import pytest

from drive.config.toml import read_config
from drive.policies.load import PRETRAINED
from drive.storage.checkpoint import Checkpoint
from tests.helpers.running import ROOT, python

pytestmark = pytest.mark.slow


def shapes(path):
    return {name: array.shape for name, array in Checkpoint.read(path).weights.items()}


def test_each_stage_goes_on_from_the_one_before(pufferlib, tmp_path):
    script = ROOT / "scripts" / "train_pretrained.py"
    result = python(script, "runs", "--steps", "1", "--towns", "2", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    last = tmp_path / "runs" / "careful"
    assert shapes(tmp_path / "runs" / "pretrained.npz") == shapes(PRETRAINED)
    assert Checkpoint.read(tmp_path / "runs" / "pretrained.npz").meta.env_class is None
    assert "calm" in read_config(last / "config.toml")["train"]["init"]
