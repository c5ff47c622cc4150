"""Version 2 of the snapshot, that of release 0.2.0."""

from typing import Any

import numpy as np

from drive.storage.released_settings import RELEASED_DEFAULTS, with_released_defaults


def to_version_3(fields: dict[str, Any]) -> dict[str, Any]:
    settings, columns = with_released_defaults(fields["settings"]), dict(fields["columns"])
    counts = np.array(fields["actor_counts"], int)
    world = np.repeat(np.arange(len(counts)), counts)

    # Each episode said whether it would be reported. Now the world's run does.
    counted = np.frombuffer(columns.pop("actor.counted"), "<i4")
    scored = np.bincount(world, counted != 0, len(counts)) > 0
    columns["world.round.scored_for"] = scored.astype("<i4").tobytes()
    columns["world.round.clock"] = columns["world.clock"]

    defaulted = [name for name, value in RELEASED_DEFAULTS.items() if settings[name] == value]
    return fields | {"settings": settings, "columns": columns, "defaulted": defaulted}
