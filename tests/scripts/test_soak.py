"""A small soak, and that its checks can fail."""

import re

import numpy as np
import pytest

from scripts import soak
from tests.helpers.running import python

pytestmark = pytest.mark.slow


def passes(*arguments):
    result = python("scripts/soak.py", "--agent-steps", 1_000_000, *arguments)
    assert result.returncode == 0, result.stderr
    steps = re.search(r"passed: ([\d,]+) unmasked agent-steps", result.stdout)[1]
    return int(steps.replace(",", "")) >= 1_000_000


def test_towns():
    assert passes("--towns", 4)


def test_real_scenes(data_dir):
    assert passes(data_dir / "pufferdrive_bin", "--towns", 0, "--seed", 1)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1.001, -1.001])
def test_a_stray_value_is_caught(value):
    values = np.ones((50, 9), np.float32)
    soak.check("observations", values, 1)
    values[31, 4] = value
    with pytest.raises(soak.SoakError, match="observations"):
        soak.check("observations", values, 1)


def test_a_leak_is_caught():
    soak.check_memory([50] * 10 + [100] * 30)
    with pytest.raises(soak.SoakError, match="memory"):
        soak.check_memory([100 + number // 3 for number in range(40)])
