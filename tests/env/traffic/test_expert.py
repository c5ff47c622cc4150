"""Expert actions invert the dynamics."""

import numpy as np
import pytest

from drive import load_scenes
from scripts.traffic_study import expert_displacements
from tests.helpers.running import COAST, play
from tests.helpers.scenes import logged, ring

TIME = 0.1 * np.arange(91)


def slalom():
    x, y = 6 * TIME + 0.3 * TIME**2, 2 * np.sin(0.7 * TIME)
    return logged([x], [y], [np.arctan2(np.gradient(y), np.gradient(x))])


@pytest.mark.parametrize("action_type", ["continuous", "discrete"])
@pytest.mark.parametrize(("dynamics_model", "metres"), [("classic", 0.05), ("jerk", 0.3)])
@pytest.mark.parametrize("dt", [0.05, 0.1, 0.2])
def test_a_slalom_is_followed(action_type, dynamics_model, metres, dt):
    settings = {"action_type": action_type, "dynamics_model": dynamics_model, "dt": dt}
    [mean] = expert_displacements([slalom()], episode_length=round(9 / dt), **settings)
    assert 0 < mean < metres


def test_reversing_and_a_hole_in_the_log_are_followed():
    valid = (TIME < 3) | (TIME > 4)
    scene = logged([-2 * TIME - 0.1 * TIME**2], valid=[valid])
    assert expert_displacements([scene], action_type="continuous")[0] < 0.05


def test_rows_without_a_log_coast():
    assert set(play(ring()).expert_actions()) == {COAST}


@pytest.mark.parametrize("action_type", ["continuous", "discrete"])
@pytest.mark.slow
def test_real_logs_are_followed(data_dir, action_type):
    metres = expert_displacements(load_scenes(data_dir / "bench"), action_type=action_type)
    assert len(metres) == 97
    assert metres.mean() < 0.3
    assert np.median(metres) < 0.02
