import pytest

from tests.helpers.running import ROOT, python


@pytest.mark.slow
@pytest.mark.usefixtures("torch")
def test_two_checkouts_are_timed_and_scored_on_the_same_seed(small_config, yards):
    flags = "--config", small_config, "--steps", 3000, "--eval-map-dir", yards
    done = python("scripts/benchmark_training.py", "--against", ROOT, *flags)
    assert done.returncode == 0, done.stderr
    other, ours = (line.split(" | ") for line in done.stdout.splitlines()[2:4])
    assert other[2] == "1.00" and float(ours[2]) > 0
    assert other[5:] == ours[5:] and 0 <= float(ours[6].strip(" |")) <= 1
