"""Write a sample of each stored format whose current version has none yet."""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

from drive import Drive, config_file
from drive.cli import main
from drive.policies import checkpoint
from drive.scenes.towns import generate_town
from tests.stored.facts import CURRENT, SAMPLES, SETTINGS, scene_facts, state_facts


def command(*words):
    if main(list(map(str, words))):
        raise SystemExit(f"drive {words[0]} failed")


def write_pack(path):
    town = generate_town(0, 0, size=1)
    town.save(path)
    return scene_facts(town)


def write_snapshot(path):
    env = Drive(**SETTINGS, seed=3)
    env.reset()
    env.reward_goal = 2.5
    for _ in range(25):
        env.step(env.idm_actions())
    path.write_bytes(env.snapshot())
    return state_facts(env)


def write_config(path):
    training = {"horizon": 16, "minibatch_size": 64, "threads": 1, "device": "cpu", "steps": 500}
    tables = {"vec": {"num_envs": 1}, "policy": {"hidden_size": 8}, "train": training}
    config_file.write_config(path, {"env": SETTINGS} | tables)


def write_checkpoint(path):
    with tempfile.TemporaryDirectory() as folder:
        command("train", "--config", CURRENT["config"], "--out", folder)
        shutil.copyfile(Path(folder, checkpoint.CHECKPOINT_FILE), path)


def write_rollout(path):
    options = "--policy", "idm", "--steps", 5, "--seed", 3
    command("rollout", "--config", CURRENT["config"], *options, "--out", path)


WRITERS = {
    "pack": write_pack,
    "snapshot": write_snapshot,
    "config": write_config,
    "checkpoint": write_checkpoint,
    "rollout": write_rollout,
}

parser = argparse.ArgumentParser("python -m tests.stored", description=__doc__)
parser.add_argument("--force", action="store_true", help="only for versions not yet released")
force = parser.parse_args().force
SAMPLES.mkdir(exist_ok=True)
for kind, path in CURRENT.items():
    if force or not path.exists():
        if facts := WRITERS[kind](path):
            path.with_suffix(".json").write_text(json.dumps(facts) + "\n")
        print(f"wrote {path}")
