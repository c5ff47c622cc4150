"""What programs may rely on, in a form that can be stored and compared."""

import contextlib
import importlib
import inspect
import io
import json
import re
import typing

from drive import Drive
from drive.cli import COMMANDS, main
from drive.config.run import GROUPS
from drive.config.toml import presets
from drive.stats import EpisodeMeans

# None stands for the module's `__all__`.
MODULES = {
    "drive": None,
    "drive.adapters": None,
    "drive.evaluation": None,
    "drive.policies": None,
    "drive.scenes.towns": None,
    "drive.train": None,
    "drive.vector": None,
    "drive.view": None,
    "drive.adapters.gymnasium_env": ["DriveEnv"],
    "drive.adapters.pettingzoo_env": ["DriveParallelEnv"],
    "drive.env": ["Drive"],
    "drive.errors": [
        *("DriveError", "ConfigError", "SceneError"),
        *("FormatError", "MissingExtraError", "WorkerError"),
    ],
    "drive.puffer": ["import_pufferlib"],
    "drive.scenes.pack": ["Pack", "write_pack"],
    "drive.scenes.pack_format": ["Header"],
    "drive.scenes.scene": ["Light", "ObjectType", "Road", "Scene", "Signal", "Tracks"],
    "drive.stats": ["EpisodeMeans"],
    "drive.storage.rollout": ["read_rollout"],
}
ONLY_THE_NAME = ("Pack", "Header")  # pickles hold these, and the manual shows no member
EVERY_BLOCK = {"observe_lanes": True, "conditioning": {"max_speed": (5, 9), "reward_goal": (0, 1)}}
OBSERVATIONS = {
    "vector": {"observation": "vector"},
    "rays": {"observation": "rays"},
    "vector with time": {"observation": "vector", "observe_time": True},
    "rays with partners and time": {"observation": "rays", "ray_partners": 2, "observe_time": True},
}


def resolve(name):
    """The object called "module:attribute.attribute"."""
    module, _, attributes = name.partition(":")
    found = importlib.import_module(module)
    for attribute in attributes.split("."):
        found = getattr(found, attribute)
    return found


def parameters(function):
    """Each parameter as [name, kind, default or None]; None for what is not ours to call."""
    target = function.__init__ if inspect.isclass(function) else function
    if not (callable(target) and getattr(target, "__module__", "").startswith("drive")):
        return None
    return [
        [p.name, p.kind.name, None if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
    ]


def public_names():
    for module, names in MODULES.items():
        for name in names or importlib.import_module(module).__all__:
            yield f"{module}:{name}"
            found = resolve(f"{module}:{name}")
            if inspect.isclass(found) and name not in ONLY_THE_NAME:
                yield from (f"{module}:{name}.{key}" for key in vars(found) if key[0] != "_")


def settings():
    def describe(field):
        default = field.default_factory() if callable(field.default_factory) else field.default
        kinds = [field.type, *typing.get_args(field.type)]
        literals = [kind for kind in kinds if typing.get_origin(kind) is typing.Literal]
        choices = [choice for kind in literals for choice in typing.get_args(kind)]
        limits = {key: field.metadata[key] for key in ("low", "high", "live")}
        return {"default": default, "choices": choices, **limits}

    return {
        f"{table}.{name}": describe(field)
        for table, group in GROUPS.items()
        for name, field in group.fields().items()
    }


def flags(command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([command, "--help"])
    listed = re.findall(r"^  (-.*?)(?:  |$)", text.getvalue(), re.MULTILINE)
    return sorted(set(re.findall(r"--[\w-]+", " ".join(listed))))


def lists():
    """Lists that grow at their end only."""
    with Drive(num_agents=1, num_maps=1, town_size=1) as env:
        env.reset()
        return {
            "reward_term_names": env.reward_term_names,
            "info keys": list(EpisodeMeans().report()),
            "state": list(env.state()),
            "agent_state": list(env.agent_state()),
            "control_state": list(env.control_state()),
            "episode_stats": list(env.episode_stats()),
        }


def layouts():
    return {
        kind: {
            name: [block.slice.start, block.slice.stop, block.shape, block.features, block.scales]
            for name, block in Drive(**settings, **EVERY_BLOCK).observation_layout.items()
        }
        for kind, settings in OBSERVATIONS.items()
    }


def interface():
    found = {
        "names": {name: parameters(resolve(name)) for name in public_names()},
        "env attributes": sorted(name for name in vars(Drive(num_agents=1)) if name[0] != "_"),
        "settings": settings(),
        "flags": {command: flags(command) for command in COMMANDS},
        "presets": list(presets()),
        "lists": lists(),
        "layouts": layouts(),
    }
    return json.loads(json.dumps(found))
