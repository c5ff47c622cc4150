"""Prints docs/api.md from the signatures and docstrings of the public names."""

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

`python scripts/api_reference.py` prints this page from the docstrings of the public names.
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


def members(kind: type) -> Iterator[str]:
    if issubclass(kind, enum.Enum):
        yield "Values: " + ", ".join(f"`{member.name}`" for member in kind) + "."
        return
    if dataclasses.is_dataclass(kind):
        yield "Fields: " + ", ".join(f"`{field.name}`" for field in dataclasses.fields(kind)) + "."
    for name, member in vars(kind).items():
        function = getattr(member, "__func__", member)
        if name.startswith("_") or not (text := inspect.cleandoc(function.__doc__ or "")):
            continue
        if inspect.isfunction(function):
            yield f"#### `{kind.__name__}.{name}({parameters(function)})`\n\n{text}"
        elif isinstance(member, property):
            yield f"#### `{kind.__name__}.{name}`\n\n{text}"


def entry(name: str, value: Any) -> Iterator[str]:
    function = vars(value).get("__init__") if inspect.isclass(value) else value
    written_out = inspect.isfunction(function) and not dataclasses.is_dataclass(value)
    yield f"### `{name}({parameters(function)})`" if written_out else f"### `{name}`"
    if value.__doc__ and not issubclass(type(value), enum.EnumType):
        yield inspect.cleandoc(value.__doc__)
    if inspect.isclass(value):
        yield from members(value)


def page() -> str:
    parts = [INTRODUCTION]
    for path in (*MODULES, *NAMES):
        module = importlib.import_module(path)
        parts.append(f"## `{path}`")
        for name in NAMES.get(path) or module.__all__:
            parts += entry(name, getattr(module, name))
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    print(page(), end="")
