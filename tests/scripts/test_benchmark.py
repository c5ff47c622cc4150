"""The benchmark's probes reach into the env, so they have to keep up with it."""

import importlib

import pytest

from drive import Drive
from tests.helpers.running import ROOT


@pytest.mark.parametrize("probe", ["python_share", "agent_state_share", "pdm_seconds"])
def test_a_probe_plays_through_a_resample(probe, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    env = Drive(num_agents=4, num_maps=1, town_size=1, stagger=False)
    assert getattr(importlib.import_module("benchmark"), probe)(env) > 0
    assert (env.resample_count, env.tick) == (1, 0)
