import contextlib
import importlib
import json
import os

import numpy as np
import pytest

from drive import Drive
from drive.cli import main
from drive.config.run import RunConfig
from drive.config.toml import write_config
from drive.policies import load_policy
from drive.scenes.pack import write_pack
from drive.scenes.scene import Road, Scene, Tracks
from drive.train.plan import Plan

SMALL = {
    "env": {
        "observation": "rays",
        "ray_partners": 0,
        "observe_lanes": False,
        "observe_route": False,
        "observe_time": False,
        "max_controls": 2,
        "num_agents": 16,
        "episode_length": 30,
        "resample_frequency": 60,
        "resample_groups": 1,
        "random_init_steps": 0,
        "random_spawn": 0.0,
    },
    "vec": {"num_envs": 2},
    "policy": {"hidden_size": 16, "layers": 2, "encoder_size": 8},
    "train": {
        "horizon": 16,
        "minibatch_size": 128,
        "device": "cpu",
        "steps": 1500,
        "ranks": 1,
        "action_repeat": 1,
        "anchor_weight": 0.0,
        "bfloat16": False,
    },
}


def yard(index, flip=1):
    """Cars at rest in a walled yard, with goals ahead and to either side."""
    random = np.random.default_rng(index)
    cars = 2 + index % 3
    y = 25.0 * np.arange(cars) + random.uniform(-2, 2, cars)
    goals = np.stack([random.uniform(7, 12, cars), y + random.uniform(-5, 5, cars)], 1)
    wall = np.array([(-15, -14), (30, -12), (33, 90), (-13, 95), (-15, -14)]) * (1, flip)
    tracks = Tracks.from_poses(np.zeros(cars), y * flip, goal=goals * (1, flip))
    return Scene(f"yard-{index}", [Road("road_edge", wall[::flip])], tracks)


@pytest.fixture(scope="session")
def yards(tmp_path_factory):
    path = tmp_path_factory.mktemp("scenes") / "yards.pack"
    write_pack(path, [yard(index) for index in range(40)])
    return str(path)


@pytest.fixture(scope="session")
def small_config(yards, tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "small.toml"
    write_config(path, SMALL | {"env": SMALL["env"] | {"map_dir": yards}})
    return str(path)


@pytest.fixture(scope="session")
def torch():
    torch = (
        importlib.import_module("torch") if os.environ.get("CI") else pytest.importorskip("torch")
    )
    torch.set_num_threads(1)
    return torch


@pytest.fixture
def make_trainer(torch, yards):
    """Builds a trainer from changes to the small tables."""
    from drive.train.ppo import Trainer
    from drive.train.ranks import Ranks

    with contextlib.ExitStack() as stack:

        def make(start=None, **tables):
            config = RunConfig.resolve(SMALL, {"env": {"map_dir": yards}}, tables)
            trainer = Trainer(Plan(config, start=start), Ranks("cpu"))
            return stack.enter_context(contextlib.closing(trainer))

        yield make


@pytest.fixture
def train(torch, small_config, capsys, monkeypatch):
    """Runs `drive train` and gives its status, its JSON and its standard error."""

    def run(out, *flags, draw=False):
        with monkeypatch.context() as patch:
            if not draw:  # the picture takes longer than a small run
                patch.setattr("drive.train.folder.draw_curve", lambda rows, path: None)
            config = [] if "--config" in flags else ["--config", small_config]
            words = ["train", *config, "--out", out, "--json", *flags]
            status = main([str(word) for word in words])
        printed = capsys.readouterr()
        return status, json.loads(printed.out) if printed.out else None, printed.err

    return run


def metrics(folder):
    return [json.loads(line) for line in (folder / "metrics.jsonl").read_text().splitlines()]


def weights(path):
    with np.load(path, allow_pickle=False) as archive:
        return b"".join(archive[key].tobytes() for key in archive if key.startswith("weights/"))


def score(name, **settings):
    """The score of each row's first episode, and of no later one."""
    policy = load_policy(name)
    env = Drive(**{"num_agents": 512, "resample_frequency": 0, **policy.env_settings, **settings})
    env.reset()
    act = policy.start(env, 0)
    scores = np.full(env.num_agents, np.nan)
    for _ in range(env.episode_length):
        _, _, terminals, truncations, _ = env.step(act())
        first = (terminals | truncations) & np.isnan(scores)
        scores[first] = env.episode_stats()["score"][first]
    return scores.mean()
