"""Prints the table of docs/settings.md from the fields of the config."""

import json
import typing

from drive.config.env import EnvConfig


def rows() -> list[str]:
    lines = ["| Setting | Default | Values | Meaning |", "|---|---|---|---|"]
    defaults = EnvConfig().to_dict()
    for name, field in EnvConfig.fields().items():
        low, high = field.metadata["low"], field.metadata["high"]
        kinds = (field.type, *typing.get_args(field.type))
        literals = [kind for kind in kinds if typing.get_origin(kind) is typing.Literal]
        values = ", ".join(f"`{choice}`" for kind in literals for choice in typing.get_args(kind))
        if low is not None:
            values = f"from {low:g}" if high is None else f"{low:,.10g} to {high:,.10g}"
        if name.startswith("reward_"):
            values = ""
        default = "" if defaults[name] in (None, {}) else json.dumps(defaults[name]).strip('"')
        live = " (live)" if field.metadata["live"] else ""
        lines.append(f"| `{name}` | {default} | {values} | {field.metadata['doc']}{live} |")
    return lines


if __name__ == "__main__":
    print("\n".join(rows()))
