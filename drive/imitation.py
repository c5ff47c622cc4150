"""Logged drivers as a data set for imitation. It suits torch's `DataLoader`, and needs no torch."""

import operator
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drive._core import Rules
from drive.config.env import MapDir
from drive.config.fields import check_number
from drive.env import Flags
from drive.errors import ConfigError, SceneError
from drive.policies.playback import Player
from drive.scenes.limits import MAX_STEPS
from drive.scenes.scene import LOG_DT, Scene, Tracks


class _Played(NamedTuple):
    """One scene, with every driver following its log."""

    scene: int
    tracks: Tracks
    start_frame: int
    ids: NDArray[np.int32]  # [drivers]
    observations: NDArray[Any]  # [drivers, steps, ...], as are the next two
    actions: NDArray[Any]
    masks: Flags
    windows: list[tuple[int, int]]  # the driver and the present step of each item


class LoggedDrivers:
    """An item for each logged driver of `map_dir`: a window of steps around a present one.

    A window has `history` steps before the present and `future` after it. It begins with the
    episode. With `stride`, a driver also has a window every so many steps later, while it drives.
    `settings` are those of `Drive`. A scene is played when one of its items is asked for.
    """

    def __init__(
        self,
        map_dir: MapDir,
        *,
        history: int = 10,
        future: int = 80,
        stride: int | None = None,
        **settings: Any,
    ) -> None:
        self._history = check_number("history", history, int, 0, MAX_STEPS)
        self._future = check_number("future", future, int, 0, MAX_STEPS)
        self._stride = None if stride is None else check_number("stride", stride, int, 1)
        # A `DataLoader` forks its workers, and threads would not come along.
        self._player = Player("replay", 0, settings | {"map_dir": map_dir, "num_threads": 1})
        config, pool = self._player.config, self._player.pool
        step = config.dt * config.action_repeat
        self._frames_per_step = round(step / LOG_DT)
        if abs(step / LOG_DT - self._frames_per_step) > 1e-6:
            raise ConfigError(
                f"dt times action_repeat must be a multiple of the logs' {LOG_DT} s, not {step:g}"
            )
        if config.random_spawn:
            raise ConfigError("random_spawn must be 0, since spawned drivers have no log")
        self._last: _Played | None = None
        counts = () if pool.generated else map(self._count, range(len(pool)))
        self._ends = np.fromiter(counts, np.int64).cumsum()
        if not self._ends.any():
            raise SceneError(f"no scene in {pool.name} has a logged driver")

    def __len__(self) -> int:
        return int(self._ends[-1])

    def __iter__(self) -> Iterator[dict[str, Any]]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, index: int) -> dict[str, Any]:
        """docs/data.md lists the keys."""
        index = range(len(self))[operator.index(index)]
        scene = int(self._ends.searchsorted(index, "right"))
        played = self._play(scene)
        driver, present = played.windows[index - self._ends[scene]]
        id, steps = int(played.ids[driver]), present + np.arange(-self._history, self._future + 1)
        frames = played.start_frame + steps * self._frames_per_step
        valid = _window(played.tracks.valid[id], frames)
        latest = np.flatnonzero(played.tracks.valid[id, : frames[self._history] + 1])[-1]
        poses = _poses(played.tracks, id, frames, latest)
        poses[~valid] = 0
        now = self._history + 1
        return {
            "scene": self._player.pool.ids[scene],
            "id": id,
            "type": int(played.tracks.type[id]),
            "frame": int(frames[self._history]),
            "history": poses[:now],
            "history_valid": valid[:now],
            "future": poses[now:],
            "future_valid": valid[now:],
            "observations": _window(played.observations[driver], steps),
            "actions": _window(played.actions[driver], steps),
            "masks": _window(played.masks[driver], steps),
        }

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}

    def _log(self, scene: int) -> Scene:
        store, place = self._player.pool.locate(scene)
        return store.log(place)

    def _count(self, scene: int) -> int:
        world = self._player.world_or_why_skipped(self._player.pool.ids[scene])
        if isinstance(world, str) or world.map.log_frames < 2 or self._log(scene).spawn_drivers:
            return 0
        return len(self._play(scene).windows) if self._stride else world.rows

    def _play(self, scene: int) -> _Played:
        if self._last and self._last.scene == scene:
            return self._last
        player = self._player
        name, tracks = player.pool.ids[scene], self._log(scene).tracks
        start = Rules(player.config).start_frame(player.pool.map(scene), player.scene_seed(name))
        run = player.start(name)
        env, rows = run.env, slice(run.drivers)
        ids = env.agent_state()["id"][rows].copy()
        logged = tracks.valid[ids, start :: self._frames_per_step]
        last_steps = logged.shape[1] - 1 - logged[:, ::-1].argmax(axis=1)
        driving, steps = np.ones(run.drivers, bool), []
        for step in range(logged.shape[1]):
            driving = driving & env.masks[rows] & (step <= last_steps)
            actions = run.act()
            steps.append((env.observations[rows].copy(), actions[rows].copy(), driving))
            env.step(actions)
            driving = driving & ~(env.terminals[rows] | env.truncations[rows])
            if not driving.any():
                break
        observations, actions, masks = (np.stack(each, axis=1) for each in zip(*steps, strict=True))
        observations[~masks], actions[~masks] = 0, 0
        windows = [
            (driver, present)
            for driver in range(run.drivers)
            for present in self._presents(int(masks[driver].sum()))
        ]
        self._last = _Played(scene, tracks, start, ids, observations, actions, masks, windows)
        return self._last

    def _presents(self, driven: int) -> range:
        """A later window counts if the driver acts at its present or at a step that it adds."""
        if not self._stride:
            return range(self._history, self._history + 1)
        first_new = max(self._future + 1 - self._stride, -self._history)  # counted from the present
        return range(
            self._history, max(driven - min(first_new, 0), self._history + 1), self._stride
        )


def _window(values: NDArray[Any], steps: NDArray[Any]) -> NDArray[Any]:
    """The entries at `steps`, with zeros for those beyond either end."""
    taken = values.take(steps, axis=0, mode="clip")
    taken[(steps < 0) | (steps >= len(values))] = 0
    return taken


def _poses(tracks: Tracks, id: int, frames: NDArray[Any], present: int) -> NDArray[np.float32]:
    """[frames, 4]: x, y and heading as the driver sees them at `present`, and forward speed."""
    logs = (tracks.x, tracks.y, tracks.heading, tracks.vx, tracks.vy)
    x, y, heading, vx, vy = (
        _window(np.where(tracks.valid[id], log[id], 0), frames) for log in logs
    )
    turn = np.exp(-1j * tracks.heading[id, present])
    place = (x - tracks.x[id, present] + 1j * (y - tracks.y[id, present])) * turn
    speed = vx * np.cos(heading) + vy * np.sin(heading)
    columns = [place.real, place.imag, np.angle(np.exp(1j * heading) * turn), speed]
    return np.column_stack(columns).astype(np.float32)
