"""A subclass with its own reward gives the same bytes on Serial, in processes and on Ray."""

import numpy as np
import pytest

from drive import Drive
from scripts.example_reward import Cruise
from tests.helpers.running import THROTTLE, python
from tests.helpers.vectors import ROWS, SMALL


def test_the_bonus_goes_to_cars_that_drive_clear_towards_their_goals():
    plain, cruise = Drive(**SMALL), Cruise(target_speed=50.0, **SMALL)
    plain.reset()
    cruise.reset()
    bonuses = []
    for _ in range(25):
        driving, actions = plain.masks.copy(), np.full(ROWS, THROTTLE)
        bonuses.append(cruise.step(actions)[1] - plain.step(actions)[1])
        assert not bonuses[-1][~driving].any()
        assert (np.abs(bonuses[-1]) <= 0.1 * plain.agent_state()["speed"] / 50 + 1e-6).all()
    assert np.mean(bonuses) > 0


@pytest.mark.slow
def test_every_back_end_prints_the_same(ray_address):
    runs = [
        python("scripts/example_reward.py", "--backend", *layout, RAY_ADDRESS=ray_address)
        for layout in (["serial"], ["multiprocessing", "--workers", 3], ["ray"])
    ]
    assert [run.stderr for run in runs if run.returncode] == []
    assert "digest" in runs[0].stdout
    assert runs[0].stdout == runs[1].stdout == runs[2].stdout
