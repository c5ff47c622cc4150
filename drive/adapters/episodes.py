"""What it takes to show `Drive`, whose worlds restart by themselves, one episode at a time."""

import functools
import itertools
import secrets
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from drive._core import STATS_BY_TASK, Simulation, last_episodes
from drive.config.env import EnvConfig
from drive.config.town_sources import names_towns, spelt_out
from drive.env import Drive, Flags, Floats
from drive.errors import ConfigError

ONE_EPISODE = {
    "resample_frequency": 0,
    "resample_groups": 1,
    "stagger": False,
    "keep_final_observations": True,
    "incident_retries": 0,
}
ONE_CAR = ONE_EPISODE | {"num_agents": 1, "control_mode": "control_sdc_only"}


def with_fixed(settings: Mapping[str, Any], fixed: Mapping[str, Any]) -> dict[str, Any]:
    """The user's keywords for `Drive`, plus those that an adapter rests on."""
    for name, value in fixed.items():
        if settings.get(name, value) != value:
            raise ConfigError(f"{name} is always {value!r} in this adapter; Drive lets you set it")
    # As is usual in these libraries, envs that nobody seeds differ.
    seed = secrets.randbits(64) if settings.get("seed") is None else settings["seed"]
    return {**settings, **fixed, "seed": seed}


def ego_car(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Keywords for a `Drive` with one row. Towns have no logs, so there the traffic is reactive."""
    map_dir = settings.get("map_dir")
    traffic = {"traffic": "idm"} if map_dir is None or names_towns(spelt_out(map_dir)) else {}
    return with_fixed(traffic | dict(settings), ONE_CAR)


def metadata(step_seconds: float = EnvConfig.dt) -> dict[str, Any]:
    return {"render_modes": ["rgb_array"], "render_fps": max(round(1 / step_seconds), 1)}


def show_last_observations(
    observations: Floats, terminals: Flags, truncations: Flags, final: Floats | None
) -> None:
    """Overwrite the next episode's first observation, in the rows whose episode just ended.

    A truncated row gets its true last one. A terminal row has none, and gets zeros.
    """
    assert final is not None
    observations[truncations] = final[truncations]
    observations[terminals] = 0


def episode_infos(drive: Drive, rows: list[int]) -> list[dict[str, Any]]:
    """The statistics of the episodes that just ended in these rows."""
    stats = drive.episode_stats()
    return [
        {key: float(stats[key][row]) for key in STATS_BY_TASK[drive.task] if key != "n"}
        | {"is_success": bool(stats["score"][row] == 1)}
        for row in rows
    ]


@functools.cache
def _shown(names: tuple[str, ...]) -> tuple[list[int], list[str]]:
    """Which of these statistics an info holds, and its keys, each followed by that of its mask."""
    shown = [index for index, name in enumerate(names) if name != "n"]
    keys = [*(names[index] for index in shown), "is_success"]
    return shown, [name for key in keys for name in (key, f"_{key}")]


def batched_episode_infos(cores: Sequence[Simulation], ended: Flags) -> dict[str, Any]:
    """The same for envs of one row, as a Gymnasium vector has them: an array and a mask by key."""
    chosen = ended.nonzero()[0]
    names, stats = last_episodes([cores[index] for index in chosen.tolist()])
    shown, keys_and_masks = _shown(names)
    table = np.zeros((len(shown), len(cores)))
    table[:, chosen] = stats.T[shown]
    values = [*table, table[shown.index(names.index("score"))] == 1]
    masks = ended[None].repeat(len(values), axis=0)
    arrays = itertools.chain.from_iterable(zip(values, masks, strict=True))
    return dict(zip(keys_and_masks, arrays, strict=True))
