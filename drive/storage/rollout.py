"""Saved rollouts: a NumPy `.npz` archive, written without holding it in memory."""

import contextlib
import json
import os
import shutil
import tempfile
import zipfile
from typing import IO, Any, Self

import numpy as np
from numpy.typing import NDArray

from drive.storage.snapshot import MAP_SETTINGS, stored_settings
from drive.system.files import atomic_write, user_path

VERSION = 1


class RolloutWriter:
    """Entry `t` holds an observation and its mask, the action taken, and what came of it."""

    def __init__(self, path: str | os.PathLike[str], env: Any, steps: int) -> None:
        self._path, self._env, self._steps = user_path(path), env, steps
        self._columns: dict[str, IO[bytes]] = {}
        self._stack = contextlib.ExitStack()
        self._file = self._stack.enter_context(atomic_write(path))

    def before_step(self, actions: NDArray[Any]) -> None:
        env = self._env
        self._append("observations", env.observations)
        self._append("masks", env.masks)
        self._append("actions", np.asarray(actions, env.actions.dtype).reshape(env.actions.shape))

    def after_step(self) -> None:
        for name in ("rewards", "reward_terms", "terminals", "truncations"):
            self._append(name, getattr(self._env, name))

    def _append(self, name: str, array: NDArray[Any]) -> None:
        if name not in self._columns:
            column = tempfile.TemporaryFile(dir=self._path.parent)  # noqa: SIM115
            self._columns[name] = self._stack.enter_context(column)
            header = np.lib.format.header_data_from_array_1_0(array)
            np.lib.format.write_array_header_1_0(
                column, header | {"shape": (self._steps, *array.shape)}
            )
        self._columns[name].write(array.tobytes())

    def _metadata(self) -> str:
        env = self._env
        layout = {
            b.name: {"start": b.slice.start, "shape": b.shape, "features": b.features}
            for b in env.observation_layout.values()
        }
        maps = {name: getattr(env, name) for name in MAP_SETTINGS}
        return json.dumps(
            {
                "seed": env.seed,
                "settings": stored_settings(env._config) | maps,
                "observation_layout": layout,
                "reward_terms": env.reward_term_names,
            },
            default=lambda scenes: [scene.id for scene in scenes],  # a `map_dir` held in memory
        )

    def _finish(self) -> None:
        with zipfile.ZipFile(self._file, "w") as archive:
            for name, value in (("version", VERSION), ("metadata", self._metadata())):
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w") as member:
                    np.save(member, np.array(value))
            for name, column in self._columns.items():
                column.seek(0)
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    shutil.copyfileobj(column, member)
                column.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        if exception[0] is not None:
            self._stack.__exit__(*exception)
            return
        with self._stack:
            self._finish()
