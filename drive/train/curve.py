"""The learning-curve picture."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from drive.errors import require
from drive.files import atomic_write
from drive.stats import main_score

PANELS = (
    ("completion_rate", "collision_rate", "offroad_rate", "score"),
    ("episode_return",),
    ("value_loss",),
    ("entropy",),
)
MAX_POINTS = 150


def figure_class() -> Any:
    return require("matplotlib.figure", "train", "drive train").Figure


def _series(rows: Sequence[Mapping[str, Any]], key: str) -> np.ndarray:
    """Millions of steps and `key`, averaged over neighbouring rows by their episodes."""
    known = (row for row in rows if row.get(key) is not None)
    points = np.array([(row["steps"] / 1e6, row[key], max(row["n"], 1)) for row in known])
    if not len(points):
        return np.empty((2, 0))
    groups = np.array_split(points, min(len(points), MAX_POINTS))
    return np.array([np.average(group[:, :2], 0, group[:, 2]) for group in groups]).T


def draw_curve(rows: Sequence[Mapping[str, Any]], path: Path) -> None:
    figure = figure_class()(figsize=(10, 6.5))
    figure.subplots_adjust(0.07, 0.08, 0.98, 0.97, 0.18, 0.22)
    score = main_score(rows[0] if rows else ())
    for axes, keys in zip(figure.subplots(2, 2).flat, PANELS, strict=True):
        for key in (score if key == "score" else key for key in keys):
            axes.plot(*_series(rows, key), ".-" if len(rows) < 20 else "-", label=key)
        if "score" in keys and any("eval_score" in row for row in rows):
            axes.plot(*_series(rows, f"eval_{score}"), "ko-", label=f"eval_{score}")
        axes.set_xlabel("million agent-steps")
        axes.grid(alpha=0.3)
        axes.legend(loc="center right")
    with atomic_write(path) as file:
        figure.savefig(file, format="png", dpi=100)
