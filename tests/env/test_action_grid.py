import itertools

import numpy as np
import pytest

from drive import Drive, Scene, Tracks
from drive.config.env import EnvConfig
from drive.env.actions import controls


@pytest.mark.parametrize("model", ["classic", "jerk"])
def test_the_levels_that_replays_plot_are_those_that_the_core_applies(model):
    # A continuous action is a share of the farthest level on its side of zero.
    shares = [
        control.levels / np.where(control.levels < 0, -control.levels[0], control.levels[-1])
        for control in controls(EnvConfig(dynamics_model=model))
    ]
    pairs = np.array(list(itertools.product(*shares)))
    scene = Scene("open", tracks=Tracks.from_poses([0], speed=3, goal=(500, 0)))
    poses = []
    for kind, actions in [("discrete", np.arange(len(pairs))), ("continuous", pairs)]:
        env = Drive(map_dir=[scene], num_agents=len(pairs), dynamics_model=model, action_type=kind)
        env.reset(options={"stagger": False})
        for _ in range(5):
            env.step(actions)
        poses.append([env.state()[key] for key in ("x", "y", "heading", "speed")])
    np.testing.assert_allclose(*poses, atol=1e-5)
