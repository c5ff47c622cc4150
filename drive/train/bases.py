"""The presets that the config of a new run lies on."""

from drive.config.env import EnvConfig
from drive.config.toml import Tables, presets, read_config
from drive.env.pool import Pool, open_pool
from drive.scenes.scene import Tracks

_SCENES_SAMPLED = 16  # Logs are sought in at most this many scenes, evenly spread over the pool.


def base_presets(env: EnvConfig) -> list[Tables]:
    """`default`, and then `route` for the route task, or `smooth` where drivers have logs."""
    names = ["default"]
    if env.task == "route":
        names.append("route")
    elif env.map_dir is not None and _has_logged_drivers(open_pool(env)):
        names.append("smooth")
    # They are read by path, since a user's file of the same name would come first.
    return [read_config(presets()[name]) for name in names]


def _has_logged_drivers(pool: Pool) -> bool:
    given = [(s, index) for s in pool.stores if not s.generated for index in range(len(s.ids))]
    sample = given[:: 1 + len(given) // _SCENES_SAMPLED]
    return any(_has_logged_driver(store.scene(index).tracks) for store, index in sample)


def _has_logged_driver(tracks: Tracks) -> bool:
    """Scripted traffic around a posed driver does not count."""
    drivers = tracks.valid if tracks.expert is None else tracks.valid[~tracks.expert]
    return bool(drivers[:, 1:].any())
