"""The defaults that have changed since a release, for what was stored under the old ones."""

from collections.abc import Mapping
from typing import Any

# Releases 0.1.0 and 0.2.0 had these. Since then, stored files name each of these settings.
RELEASED_DEFAULTS: Mapping[str, Any] = {
    "episode_length": 91,
    "resample_frequency": 910,
    "report_interval": 91,
    "offroad_rule": "edge",
    "lane_changes": False,
    "town_version": 1,
}


def with_released_defaults(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Stored env settings. One that they lack gets the value that their release had."""
    return {**RELEASED_DEFAULTS, **settings}
