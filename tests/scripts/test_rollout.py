import pytest

from tests.helpers.running import ROOT, python


@pytest.mark.slow
def test_the_example_rollout_drives_to_most_goals(tmp_path):
    result = python(ROOT / "scripts/rollout.py", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert float(result.stdout.split()[-1]) > 0.5
