"""Each function writes one kind of sample, and returns the facts to note beside it."""

import json
import pickle
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import tomli_w

from drive import Drive, load_scenes
from drive.cli import main
from drive.config.toml import write_config
from drive.evaluation import evaluate
from drive.scenes.pack import write_pack
from drive.scenes.towns import generate_town
from drive.storage.checkpoint import Checkpoint
from drive.storage.snapshot import Snapshot
from drive.train import train
from tests.stored import facts
from tests.stored.cases import ANCHOR, CONFIG, ENVS
from tests.stored.interface import shown_names
from tests.stored.scenes import crossroads, logged_scenes

RUN_FILES = ("checkpoint.npz", "policy.npz", "config.toml", "metrics.jsonl")
STEPS_INTO_THE_EPISODE = 25
PARKED_CAR = 4  # in the column "actor.role"


def column(env, name, dtype):
    return np.frombuffer(Snapshot.decode(env.snapshot()).columns[name], dtype)


def pulling_out(env):
    speeds = column(env, "actor.speed", "<f4")[column(env, "actor.role", "<i4") == PARKED_CAR]
    return ((speeds > 0.5) & (speeds < 3)).any()


# What must be going on when the sample of these envs is taken.
MOMENTS = {
    "lively": pulling_out,
    "lanes": lambda env: column(env, "car.route.change_side", "<i4").any(),
    "float16": lambda env: env.truncations.any() and not env.truncations.all(),
}


def pack(make_scenes, path):
    scenes = make_scenes()
    write_pack(path, scenes)
    return {"scene": facts.scene_facts(scenes[0])}


def env_in_mid_episode(keywords, moment, encode, path):
    """Taken after the first episode, so that there are statistics of an ended one too."""
    settings = facts.with_scenes(keywords)
    if isinstance(settings.get("map_dir"), Path):
        settings["map_dir"] = opened = load_scenes(settings["map_dir"])
        opened.path = opened.path.name  # so that a pickle works wherever the samples lie
    env = Drive(**settings, seed=3)
    env.reset()
    env.reward_progress = 0.125  # an edit to keep, which also makes every step earn something
    returns, lengths = np.zeros((2, env.num_agents))
    for step in range(1, 2000):
        lengths += env.masks
        _, rewards, terminals, truncations, _ = env.step(env.idm_actions())
        returns += rewards
        returns[terminals | truncations] = lengths[terminals | truncations] = 0
        late = step > env.episode_length and lengths.max() >= STEPS_INTO_THE_EPISODE
        if late and (moment is None or moment(env)):
            break
    else:
        raise SystemExit(f"{path.name}: the moment never came")
    path.write_bytes(encode(env))
    so_far = {"episode_return": returns.tolist(), "episode_length": lengths.tolist()}
    found = {"keywords": keywords, "so_far": so_far} | facts.env_facts(env)
    return found | {"ahead": facts.positions_ahead(env)}


def config(path):
    write_config(path, CONFIG)
    return {"chosen": CONFIG}


def config_without_version(path):
    path.write_text(tomli_w.dumps(CONFIG))
    return {"chosen": CONFIG}


def run(path):
    with tempfile.TemporaryDirectory() as folder:
        train(folder, **CONFIG | {"train": CONFIG["train"] | ANCHOR})
        path.mkdir()
        for name in RUN_FILES:
            shutil.copyfile(Path(folder, name), path / name)
    checkpoint = Checkpoint.read(path / "checkpoint.npz")
    return {
        "tables": facts.as_json(checkpoint.meta.config),
        "steps": checkpoint.meta.position.steps,
        "updates": checkpoint.meta.position.updates,
    } | {
        group: facts.array_facts(getattr(checkpoint, group))
        for group in ("weights", "optimizer", "anchor")
    }


def rollout(path):
    flags = [word for key, value in CONFIG["env"].items() for word in (f"--env.{key}", value)]
    words = ["rollout", *flags, "--policy", "idm", "--steps", 5, "--seed", 3, "--out", path]
    if main(list(map(str, words))):
        raise SystemExit("drive rollout failed")
    with np.load(path) as arrays:
        metadata = json.loads(arrays["metadata"].item())
        return {
            "keywords": CONFIG["env"],
            "metadata": metadata,
            "arrays": facts.array_facts(arrays),
        }


def trajectories(path):
    evaluate("idm", map_dir=[crossroads()], trajectories=path)
    with np.load(path) as arrays:
        return {"arrays": facts.array_facts(arrays)}


def manual(path):
    path.write_text("".join(f"{name}\n" for name in shown_names()))
    return {}


def samples_of(release):
    """The path of each sample of a release, and the function that writes it."""
    writers = {
        "pack-{}-logged.pack": partial(pack, logged_scenes),
        "pack-{}-lively.pack": partial(pack, lambda: [generate_town(0, 0, 1, "lively")]),
        "config-{}.toml": config,
        "config-{}-unversioned.toml": config_without_version,
        "manual-{}.txt": manual,
        "run-{}": run,
        "rollout-{}.npz": rollout,
        "trajectories-{}.npz": trajectories,
    }
    for name, keywords in ENVS.items():
        if "map_dir" in keywords:
            keywords = keywords | {"map_dir": keywords["map_dir"].format(release=release)}
        write = partial(env_in_mid_episode, keywords, MOMENTS.get(name))
        writers[f"snapshot-{{}}-{name}.bin"] = partial(write, Drive.snapshot)
        writers[f"env-{{}}-{name}.pickle"] = partial(write, pickle.dumps)
    return {facts.SAMPLES / name.format(release): write for name, write in writers.items()}
