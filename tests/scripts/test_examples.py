"""The example scripts run, and show what they claim to."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(SCRIPTS.parent), prepend=os.pathsep)

    def run(script, *arguments):
        command = [sys.executable, SCRIPTS / script, *arguments]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert result.returncode == 0, result.stderr
        assert not list(tmp_path.iterdir())
        return result.stdout

    return run


def figures(label, output):
    return [float(number) for number in re.findall(rf"{label} (-?\d+\.\d+)", output)]


def test_pufferlib(pufferlib, run):
    output = run("example_pufferlib.py", "--steps", "50000")
    steps = re.search(r"trained on (\d+) agent-steps in 3 updates", output)
    assert 0 < int(steps[1]) <= 50000


def test_stable_baselines_improves(run):
    pytest.importorskip("stable_baselines3")
    before, after = figures(r"mean return \w+:", run("example_sb3.py", "--steps", "24000"))
    assert after > before + 0.5


def test_curriculum_gets_harder(pufferlib, run):
    output = run("example_curriculum.py")
    for label in ("completion", "return"):
        first, second, third = figures(label, output)
        assert first > second > third


def test_search_beats_coasting(run):
    coast, search = figures("score", run("example_search.py"))
    assert search > coast + 0.2
