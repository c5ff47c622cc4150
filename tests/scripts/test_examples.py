"""The example scripts run, and show what they claim to."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from drive.scenes.pack import write_pack
from tests.helpers.scenes import posed, racers

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SCRIPTS.parent), prepend=os.pathsep)

    def run(script, *arguments):
        program = ["-m", "drive"] if script == "drive" else [SCRIPTS / script]
        command = [sys.executable, *program, *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, result.stderr
        assert not list(tmp_path.iterdir())
        return result.stdout

    return run


@pytest.fixture
def files(tmp_path_factory):
    """A folder apart from the current one, which must stay empty."""
    return tmp_path_factory.mktemp("files")


def figures(label, output):
    return [float(number) for number in re.findall(rf"{label} (-?\d+\.\d+)", output)]


def test_pufferlibs_policy_is_saved_scored_and_rendered(pufferlib, run, files, monkeypatch):
    posed([0], goal=(12, 0)).save(files / "a.pack")
    scenes = ("--map-dir", files / "a.pack")
    output = run("example_pufferlib.py", *scenes, "--steps", "100000", "--out", files / "a.pt")
    steps = re.search(r"trained on (\d+) agent-steps in 6 updates", output)
    assert 0 < int(steps[1]) <= 100000

    monkeypatch.setenv("POLICY_FILE", str(files / "a.pt"))
    policy = ("--policy", f"{SCRIPTS / 'example_pufferlib.py'}:policy")
    summary = json.loads(run("drive", "eval", *policy, *scenes, "--baseline", "coast", "--json"))
    assert (summary["score"], summary["baseline"]["score"]) == (1, 0)
    run("drive", "render", *policy, *scenes, "--out", files / "a.html")
    assert (files / "a.html").stat().st_size


def test_pufferlib_trains_on_towns_and_keeps_nothing_unasked(pufferlib, run):
    assert "in 1 updates" in run("example_pufferlib.py", "--steps", "20000")


def test_stable_baselines_improves(run):
    pytest.importorskip("stable_baselines3")
    before, after = figures(r"mean return \w+:", run("example_sb3.py", "--steps", "24000"))
    assert after > before + 0.5


def test_the_curriculum_draws_failing_scenes_more_often(pufferlib, run, files):
    scenes = [racers(*[2] * 8, id="near"), racers(*[5000] * 8, id="out_of_reach")]
    write_pack(files / "a.pack", scenes)
    output = run("example_curriculum.py", "--map-dir", files / "a.pack", "--steps", "1500000")
    assert re.findall(r"^(\w+): failure", output, re.MULTILINE) == ["out_of_reach", "near"]
    assert figures("failure rate", output) == pytest.approx([1, 0], abs=0.05)
    hard, easy = figures("share of the worlds", output)
    assert hard > 1.5 * easy > 0


def test_a_policy_trains_among_its_own_latest_checkpoints(pufferlib, run):
    output = run("example_opponents.py", "--steps", "140000", "--every", "0")
    steps, pools = zip(*re.findall(r"after (\d+) steps the pool is (.*)", output), strict=True)
    assert len(steps) > 4
    assert pools[-1].split(", ") == ["idm", *(f"{int(each):012}" for each in steps[-4:])]


def test_coasting_crashes_in_the_scenarios_and_idm_copes_up_to_a_point(run):
    tables = {}
    for text in run("example_scenarios.py").strip().split("\n\n"):
        title, _, *rows = text.splitlines()
        tables[title] = np.array([row.split()[2:] for row in rows])  # [speeds, gaps]
    for scenario in ("cut_in", "jaywalker"):
        assert (tables[f"{scenario}, coast"] == "crash").all()
        assert tables[f"{scenario}, pretrained"].shape == (4, 5)
        copes = (tables[f"{scenario}, idm"] == "ok").astype(int)
        assert (copes[0, -1], copes[-1, 0]) == (1, 0)
        assert (np.diff(copes, axis=0) <= 0).all(), "more speed never helps"
        assert (np.diff(copes, axis=1) >= 0).all(), "a wider gap never hurts"


def test_search_beats_coasting(run):
    coast, search = figures("score", run("example_search.py"))
    assert search > coast + 0.2
