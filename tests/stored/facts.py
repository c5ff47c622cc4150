"""Where the samples lie, and what is noted beside them."""

import json
from pathlib import Path

import numpy as np

from drive.config.env import EnvConfig
from tests.stored import scenes

SAMPLES = Path(__file__).parent / "samples"
STATE = ("world", "id", "row", "type", "x", "y", "heading", "speed", "goal_x", "goal_y")
STEPS_AHEAD = 10
# The defaults of releases 0.1.0 and 0.2.0 that later ones do not have.
OLD_RULES = {
    "offroad_rule": "edge",
    "lane_changes": False,
    "episode_length": 91,
    "resample_frequency": 910,
}


def samples(kind, extension=""):
    """Those that are named by their release."""
    found = SAMPLES.glob(f"{kind}-*.*.*{extension}.json")
    return sorted(path.with_suffix("") for path in found)


def notes_of(path):
    return path.with_name(f"{path.name}.json")


def noted(path):
    return json.loads(notes_of(path).read_text())


def as_json(value):
    return json.loads(json.dumps(value, default=np.ndarray.tolist))


def with_scenes(keywords):
    """`keywords` with the scenes that their `map_dir` stands for."""
    if "map_dir" not in keywords:
        return keywords
    name = keywords["map_dir"]
    found = SAMPLES / name if name.endswith(".pack") else getattr(scenes, name)()
    return keywords | {"map_dir": found}


def read_back(env, names):
    return {name: getattr(env, name) for name in names}


def scene_facts(scene):
    """A pack keeps road points to 0.1 mm."""
    return {
        "id": scene.id,
        "roads": [[r.kind, len(r.points), *r.points[-1].round(4).tolist()] for r in scene.roads],
        "links": [list(road.links or ()) for road in scene.roads],
        "tracks": (scene.tracks.x * scene.tracks.valid)[:, 0].tolist(),
    }


def env_facts(env):
    state = env.state()
    counters = ("tick", "resample_count", "seed", "stream", "scene_ids")
    buffers = ("rewards", "terminals", "truncations", "masks")
    found = {
        "settings": read_back(env, (name for name in EnvConfig.fields() if name != "map_dir")),
        "attributes": read_back(env, (*counters, *buffers)),
        "state": {name: state[name] for name in STATE},
        "episode_stats": env.episode_stats(),
        "sums": {
            name: getattr(env, name).sum(axis=1, dtype=float)
            for name in ("observations", "final_observations")
            if getattr(env, name) is not None
        },
    }
    return as_json(found)


def positions_ahead(env):
    """Steps `env`, and gives the world, id, x and y of each object that then moves."""
    for _ in range(STEPS_AHEAD):
        env.step(env.idm_actions())
    state = env.state()
    table = np.stack([state[name] for name in ("world", "id", "x", "y")], axis=-1)
    return table[state["speed"] > 0.5].round(3).tolist()


def array_facts(arrays):
    """The type, the shape and the last few values of each array."""
    return as_json(
        {
            name: [array.dtype.str, array.shape, array.ravel()[-4:]]
            for name, array in arrays.items()
            if name not in ("metadata", "version")
        }
    )
