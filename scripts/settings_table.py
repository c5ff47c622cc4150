"""Prints the tables of docs/settings.md from the fields of the config."""

import dataclasses
import json
import typing
from typing import Any

from drive.config.env import EnvConfig
from drive.config.run import GROUPS


def default(field: dataclasses.Field[Any]) -> str:
    if field.default in (None, dataclasses.MISSING):
        return field.metadata["unset"]
    return json.dumps(field.default).strip('"')


def values(field: dataclasses.Field[Any]) -> str:
    low, high = field.metadata["low"], field.metadata["high"]
    if low is not None:
        return f"from {low:g}" if high is None else f"{low:,.10g} to {high:,.10g}"
    kinds = (field.type, *typing.get_args(field.type))
    literals = [kind for kind in kinds if typing.get_origin(kind) is typing.Literal]
    return ", ".join(f"`{choice}`" for kind in literals for choice in typing.get_args(kind))


def env_table() -> str:
    lines = ["| Setting | Default | Values | Live | Meaning |", "|---|---|---|---|---|"]
    for name, field in EnvConfig.fields().items():
        allowed = "" if name.startswith("reward_") else values(field)
        live = "Yes" if field.metadata["live"] else ""
        doc = field.metadata["doc"]
        lines.append(f"| `{name}` | {default(field)} | {allowed} | {live} | {doc} |")
    return "\n".join(lines)


def training_table() -> str:
    lines = ["| Setting | Default | Values | Meaning |", "|---|---|---|---|"]
    for table in ("vec", "policy", "train"):
        for name, field in GROUPS[table].fields().items():
            doc = field.metadata["doc"]
            lines.append(f"| `{table}.{name}` | {default(field)} | {values(field)} | {doc} |")
    return "\n".join(lines)


if __name__ == "__main__":
    print(env_table(), training_table(), sep="\n\n")
