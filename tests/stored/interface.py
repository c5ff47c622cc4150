"""The names that programs can use, and which of them the manual shows.

A name is written as the words that lead to it, such as "drive eval --policy".
"""

import contextlib
import importlib
import inspect
import io
import re
import typing
from pathlib import Path

from drive import Drive, make_vec
from drive.cli import COMMANDS, main
from drive.config.bundled import BUNDLED
from drive.config.run import GROUPS
from drive.config.toml import presets
from drive.stats import EpisodeMeans

ROOT = Path(__file__).parents[2]
# None stands for the module's `__all__`.
MODULES = {
    "drive": None,
    "drive.adapters": None,
    "drive.evaluation": None,
    "drive.policies": None,
    "drive.scenes.towns": None,
    "drive.train": None,
    "drive.view": None,
    "drive.cli": ["main"],
    "drive.errors": [
        "ConfigError",
        "SceneError",
        "FormatError",
        "MissingExtraError",
        "WorkerError",
    ],
    "drive.puffer": ["import_pufferlib"],
    "drive.scenes.pack": ["write_pack"],
    "drive.stats": ["EpisodeMeans"],
    "drive.storage.rollout": ["read_rollout"],
}
MADE_BY_US = ("drive.evaluation Evaluation", "drive.train Update")  # no program calls these
TINY = {"num_agents": 1, "num_maps": 1, "town_size": 1}


def public(names):
    return [name for name in names if not name.startswith("_")]


def python_names(path, found):
    """`found` itself, its keywords and, of a class, its members and theirs."""
    yield path
    function = found.__init__ if inspect.isclass(found) else found
    ours = inspect.isroutine(function) and getattr(function, "__module__", "").startswith("drive")
    if ours and path not in MADE_BY_US:
        for name, parameter in inspect.signature(found).parameters.items():
            if name != "self" and "VAR" not in parameter.kind.name:
                yield f"{path} keyword {name}"
    if inspect.isclass(found):
        for base in (base for base in found.__mro__ if base.__module__.startswith("drive")):
            for name in public([*vars(base), *inspect.get_annotations(base)]):
                member = getattr(found, name, None)
                yield from python_names(f"{path} {name}", member if callable(member) else None)


def command_names(command):
    with contextlib.redirect_stdout(io.StringIO()) as text, contextlib.suppress(SystemExit):
        main([command, "--help"])
    listed = re.findall(r"^  (-.*?)(?:  |$)", text.getvalue(), re.MULTILINE)
    yield f"command {command}"
    yield from (f"command {command} {flag}" for flag in re.findall(r"--[\w-]+", " ".join(listed)))


def setting_names(table, group):
    for name, field in group.fields().items():
        yield f"setting {table} {name}"
        for kind in (field.type, *typing.get_args(field.type)):
            if typing.get_origin(kind) is typing.Literal:
                yield from (f"setting {table} {name} {choice}" for choice in typing.get_args(kind))


def names_by_owner():
    """Attributes, and the keys of what an env returns."""
    with Drive(**TINY) as env, contextlib.closing(make_vec(1, **TINY)) as vector:
        env.reset()
        queries = ("state", "agent_state", "control_state", "episode_stats")
        return {f"key of {query}": list(getattr(env, query)()) for query in queries} | {
            "drive Drive": public(vars(env)),
            "vector": public(dir(vector)),
            "info key": list(EpisodeMeans().report()),
            "reward term": env.reward_term_names,
            "preset": presets(),
            "bundled policy": BUNDLED,
        }


def existing_names():
    found = {f"{owner} {name}" for owner, names in names_by_owner().items() for name in names}
    for path, names in MODULES.items():
        module = importlib.import_module(path)
        for name in names or module.__all__:
            found.update(python_names(f"{path} {name}", getattr(module, name)))
    for command in COMMANDS:
        found.update(command_names(command))
    for table, group in GROUPS.items():
        found.update(setting_names(table, group))
    return found


def words_in_code(markdown):
    code = re.findall(r"```.*?```|`[^`]+`", markdown, re.DOTALL)
    return set(re.findall(r"[\w-]+", " ".join(code)))


def last_word(name):
    return name.rpartition(" ")[2]


def shown_names():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    shown = set().union(*(words_in_code(page.read_text()) for page in pages))
    for term in Drive.reward_term_names:  # the manual gives these by their pattern
        shown |= {term, f"return_{term}"}
    return sorted(name for name in existing_names() if last_word(name) in shown)
