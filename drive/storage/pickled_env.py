"""What a pickled env holds, whichever release pickled it."""

from typing import Any

from drive.storage.released_settings import with_released_defaults


def read_pickled_env(state: tuple[Any, ...]) -> tuple[dict[str, Any], bytes, dict[str, Any]]:
    """Its settings, its snapshot, and the attributes that were added to it."""
    settings, snapshot, *added = state  # Release 0.1.0 stored no attributes.
    return with_released_defaults(settings), snapshot, dict(*added)
