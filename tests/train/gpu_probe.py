"""Trains on the CPU and on the stand-in, in a folder and from a config, and prints what it saw."""

import json
import sys
from pathlib import Path
from unittest import mock

import drive.train
from tests.helpers.training import weights
from tests.train.standin_gpu import COUNTS, as_the_gpu

FOLDER, CONFIG = Path(sys.argv[1]), sys.argv[2]
ANCHORED = {"anchor": "coast", "anchor_weight": 0.1}
SET_UPS = {
    "mlp": {"train": ANCHORED | {"action_repeat": 2}},
    "bfloat16": {"train": ANCHORED | {"bfloat16": True}},
    "continuous": {"env": {"action_type": "continuous"}, "train": {"optimizer": "adam"}},
    "set": {"env": {"observation": "vector", "max_roads": 6, "observation_dtype": "float16"}},
    "cnn": {"env": {"observation": "raster", "raster_size": 18}},
    "lstm": {"policy": {"lstm": True}, "train": {"horizon": 16}},
}


def run(name, steps=1400, **tables):
    """What the last update waited for, how the envs were stepped, and the result."""
    seen = {}

    def note(update):
        seen.update(COUNTS, envs=update.envs.num_environments, workers=update.envs.num_workers)
        seen["batches"] = update.envs.num_agents // update.envs.agents_per_batch
        COUNTS.clear()

    config = None if tables.get("resume") else CONFIG
    result = drive.train.train(FOLDER / name, config=config, steps=steps, callback=note, **tables)
    return seen | result


def same_weights(first, second):
    return weights(FOLDER / first / "policy.npz") == weights(FOLDER / second / "policy.npz")


def probe():
    lstm = {"policy": {"lstm": True}, "train": {"ranks": 2}}
    found = {"first": run("first", **lstm), "second": run("second", **lstm)}
    found["usual"] = run("usual", train={"ranks": 2})
    halves = {"vec": {"num_envs": 4, "batch_size": 2}, "train": {"minibatch_size": 256}}
    for name, tables in (SET_UPS | {"halves": halves}).items():
        run(f"cpu {name}", **tables)
    with as_the_gpu():
        for name, tables in SET_UPS.items():
            found[name] = run(name, **tables) | {"same": same_weights(name, f"cpu {name}")}
        found["cores"] = run("cores", train={"ranks": 0})
        found["cores"]["same"] = same_weights("cores", "cpu halves")
        found["resumed"] = run("usual", steps=4000, resume=True)
    return found


with (
    mock.patch("drive.train.cores.available_cores", lambda: 3),
    mock.patch("drive.train.folder.draw_curve"),
):
    print(json.dumps(probe()))
