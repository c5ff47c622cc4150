"""Prints docs/api.md from the public names: their signatures, and how their docstrings begin."""

import ast
import dataclasses
import enum
import importlib
import inspect
import textwrap
from collections.abc import Iterator
from typing import Any

MODULES = (
    "drive",
    "drive.policies",
    "drive.planning",
    "drive.evaluation",
    "drive.view",
    "drive.train",
    "drive.scenes.towns",
    "drive.adapters",
)
# Those without an `__all__`, or of which it lists only a part.
NAMES = {
    "drive.imitation": ["LoggedDrivers"],
    "drive.scenes.pack": ["write_pack"],
    "drive.storage.rollout": ["read_rollout"],
    "drive.stats": ["EpisodeMeans"],
    "drive.puffer": ["import_pufferlib"],
}
INTRODUCTION = """\
# API reference

This page lists every public name with its summary. Python's `help` gives the whole description.
The keywords of `Drive` are in [settings.md](settings.md), the methods of a vector in
[vector.md](vector.md), and the errors in [simulator.md](simulator.md#errors)."""


def parameters(function: Any) -> str:
    """As the source writes them, without their types."""
    [node] = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    assert isinstance(node, ast.FunctionDef)
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    node.args.args = [a for a in node.args.args if a.arg not in ("self", "cls")]
    return ast.unparse(node.args)


def summary(value: Any) -> str:
    """The first paragraph of the docstring, on one line."""
    return " ".join(inspect.cleandoc(value.__doc__ or "").partition("\n\n")[0].split())


def members(kind: type) -> Iterator[str]:
    for name, member in vars(kind).items():
        function = getattr(member, "__func__", member)
        if name.startswith("_") or not function.__doc__:
            continue
        if inspect.isfunction(function):
            yield f"- `{name}({parameters(function)})`: {summary(function)}"
        elif isinstance(member, property):
            yield f"- `{name}`: {summary(function)}"


def entry(name: str, value: Any) -> Iterator[str]:
    function = vars(value).get("__init__") if inspect.isclass(value) else value
    written_out = inspect.isfunction(function) and not dataclasses.is_dataclass(value)
    yield f"### `{name}({parameters(function)})`" if written_out else f"### `{name}`"
    if isinstance(value, enum.EnumType):
        yield "Values: " + ", ".join(f"`{member}`" for member in value.__members__) + "."
        return
    yield summary(value)
    if dataclasses.is_dataclass(value):
        yield "Fields: " + ", ".join(f"`{field.name}`" for field in dataclasses.fields(value)) + "."
    if inspect.isclass(value):
        yield "\n".join(members(value))


def page() -> str:
    parts = [INTRODUCTION]
    for path in (*MODULES, *NAMES):
        module = importlib.import_module(path)
        parts.append(f"## `{path}`")
        for name in NAMES.get(path) or module.__all__:
            parts += entry(name, getattr(module, name))
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    print(page(), end="")
