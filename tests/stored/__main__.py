"""Write the samples that the current version of each stored format still lacks."""

import argparse
import json
import pickle
import shutil
import tempfile
from pathlib import Path

from drive import Drive, load_scenes
from drive.cli import main
from drive.config import toml
from drive.scenes.pack import write_pack
from drive.scenes.towns import generate_town
from drive.storage import checkpoint
from tests.stored import facts
from tests.stored.facts import SETTINGS, SNAPSHOT_SETTINGS, current
from tests.stored.interface import interface
from tests.stored.scenes import logged_scenes


def command(*words):
    if main(list(map(str, words))):
        raise SystemExit(f"drive {words[0]} failed")


def pack_sample(path, variant):
    scenes = logged_scenes() if variant else [generate_town(0, 0, size=1)]
    write_pack(path, scenes)
    return facts.scene_facts(scenes[0])


def in_mid_run(settings):
    env = Drive(**settings, seed=3)
    env.reset()
    if "reward_goal" not in env.conditioning:
        env.reward_goal = 2.5
    for _ in range(25):
        env.step(env.idm_actions())
    return env


def snapshot_sample(path, variant):
    env = in_mid_run(SNAPSHOT_SETTINGS[variant])
    path.write_bytes(env.snapshot())
    return facts.state_facts(env) | facts.future_facts(env)


def env_sample(path, variant):
    settings = SNAPSHOT_SETTINGS[variant]
    if variant == "pack":
        pack = load_scenes(settings["map_dir"])
        pack.path = pack.path.name  # so that the pickle works wherever the samples lie
        settings = settings | {"map_dir": pack}
    env = in_mid_run(settings)
    path.write_bytes(pickle.dumps(env))
    return facts.state_facts(env) | facts.future_facts(env)


def config_sample(path, variant):
    training = {"horizon": 16, "minibatch_size": 64, "threads": 1, "device": "cpu", "steps": 500}
    tables = {"vec": {"num_envs": 1}, "policy": {"hidden_size": 8}, "train": training}
    toml.write_config(path, {"env": SETTINGS} | tables)


def checkpoint_sample(path, variant):
    with tempfile.TemporaryDirectory() as folder:
        lstm = "--policy.lstm", variant == "lstm"
        command("train", "--config", current("config"), *lstm, "--out", folder)
        shutil.copyfile(Path(folder, checkpoint.CHECKPOINT_FILE), path)


def rollout_sample(path, variant):
    options = "--policy", "idm", "--steps", 5, "--seed", 3
    command("rollout", "--config", current("config"), *options, "--out", path)


def interface_sample(path, variant):
    sections = (
        f"{json.dumps(name)}: {json.dumps(section, indent=None)}"
        for name, section in interface().items()
    )
    path.write_text("{\n" + ",\n".join(sections) + "\n}\n")


WRITERS = {
    "pack": pack_sample,
    "snapshot": snapshot_sample,
    "env": env_sample,
    "config": config_sample,
    "checkpoint": checkpoint_sample,
    "rollout": rollout_sample,
    "interface": interface_sample,
}

argparse.ArgumentParser("python -m tests.stored", description=__doc__).parse_args()
for kind, (_, _, variants) in facts.KINDS.items():
    for variant in variants:
        path = current(kind, variant)
        if not path.exists():
            if found := WRITERS[kind](path, variant):
                path.with_suffix(".json").write_text(json.dumps(found) + "\n")
            print(f"wrote {path}")
