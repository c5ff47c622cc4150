"""Gathering the situations of a policy's rows from an env."""

import dataclasses
import functools
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.env.lane_graph import lane_graph
from drive.env.lens import Lens
from drive.env.sampler import World
from drive.planning.history import MOTION, SAMPLES, History, logged_past
from drive.planning.situation import Ego, Lights, Objects, RoadMap, Situation
from drive.scenes.scene import LOG_DT, Floats, Tracks

Table = Mapping[str, NDArray[Any]]

RANGE = 100.0  # metres
_KEPT_SCENES = 64  # besides those of the present worlds
_FILLERS = {"f": np.nan, "i": -1, "b": False}
_NAMES = {kind: [it.name for it in dataclasses.fields(kind)] for kind in (Ego, Objects, Lights)}


@dataclasses.dataclass
class _Watched:
    """One run of a world."""

    place: tuple[int, int]  # The world's group, and its index in that.
    world: World
    map: RoadMap
    past: Floats

    def __post_init__(self) -> None:
        self.time = 0.0  # It is in frames of a log.
        self.history = History(self.past)
        self.perceived = History(jump=np.inf)  # Its keys are pairs of a car and an object.


class Lookout:
    """It has to look after every step, for the history to be exact."""

    def __init__(self, lens: Lens) -> None:
        self._lens, self._env = lens, lens.env
        self._watched: dict[int, _Watched] = {}  # The key is the index of the world.
        self._open = functools.lru_cache(_KEPT_SCENES)(self._open_scene)

    def look(self) -> Situation | None:
        """The batch of all rows that take an action now, or None if there is none."""
        rows = np.flatnonzero(self._lens.masks())
        if not len(rows):
            return None
        env = self._env
        state, controls = env.state(), env.control_state()
        entries = np.zeros(env.num_agents + 1, int)  # The last is for the objects without a row.
        entries[state["row"]] = np.arange(len(state["row"]))
        own = entries[rows]
        worlds = state["world"][own]
        state["history"] = self._follow(state, set(worlds.tolist()))
        ego = Ego(*(_widened(state[name][own]) for name in _NAMES[Ego]))
        if env._config.limited_senses:
            objects = _nearest(self._perceive(state, rows, own), _NAMES[Objects], ego, rows, "row")
        else:
            objects = _nearest(state, _NAMES[Objects], ego, worlds, "world", own)
        routes = env.routes()[rows]
        route, limits = routes[..., :2], routes[..., 2]
        limits[np.isnan(limits) & ~np.isnan(route[..., 0])] = np.inf
        return Situation(
            ego,
            route,
            limits,
            Objects(*objects),
            Lights(*_nearest(controls, _NAMES[Lights], ego, worlds, "world")),
            tuple(self._watched[world].map for world in worlds.tolist()),
            self._episode_times(rows),
            rows,
        )

    def _episode_times(self, rows: NDArray[np.intp]) -> Floats:
        """A row whose episode has just ended is in its next one, of which the env shows no time."""
        env = self._env
        has_ended = env.terminals[rows] | env.truncations[rows]
        return np.where(has_ended, 0.0, env.agent_state()["time"][rows])

    def _follow(self, state: Table, wanted: set[int]) -> Floats:
        """Watches the `wanted` worlds, and gives the history of their entries in `state`."""
        engine = self._env._running()
        _, start_frames, clocks = engine.core.world_times()
        worlds = [world for group in engine.groups for world in group]
        places = [(g, i) for g, group in enumerate(engine.groups) for i in range(len(group))]
        starts = np.searchsorted(state["world"], np.arange(len(worlds) + 1)).tolist()
        motion = np.array([state[name] for name in MOTION]).T
        history = np.empty((len(motion), SAMPLES, len(MOTION)))
        before, self._watched = {it.place: it for it in self._watched.values()}, {}
        for index in wanted:
            world, it = worlds[index], before.get(places[index])
            if it is None or (it.world.scene, it.world.seed) != (world.scene, world.seed):
                map, tracks = self._open(world.scene)
                it = _Watched(places[index], world, map, logged_past(tracks, start_frames[index]))
            elif not clocks[index]:
                it = dataclasses.replace(it)
            it.time = clocks[index] * self._env.dt / LOG_DT
            part = slice(*starts[index : index + 2])
            history[part] = it.history.add(it.time, state["id"][part], motion[part])
            self._watched[index] = it
        return history

    def _perceive(self, state: Table, rows: NDArray[np.intp], own: NDArray[Any]) -> Table:
        """An entry for each object that one of the `rows` sees, with what it has seen of it.

        `own` has the entry of `state` for each of the `rows`.
        """
        seen = self._env._running().core.sightings(RANGE, self._lens.masks())
        viewers = own[np.searchsorted(rows, seen["row"])]
        worlds, known = state["world"][viewers], _pairs(state["world"], state["id"])
        order = np.argsort(known)
        entries = order[np.searchsorted(known, _pairs(worlds, seen["id"]), sorter=order)]
        table = {name: state[name][entries] for name in _NAMES[Objects]} | seen
        keys = _pairs(state["id"][viewers], seen["id"])
        motion, history = np.array([table[name] for name in MOTION]).T, table["history"]
        # Nothing is remembered from before the object or the car last started anew.
        is_past_a_jump = np.isnan(history + state["history"][viewers])
        for index, it in self._watched.items():
            part = slice(*np.searchsorted(worlds, [index, index + 1]))
            history[part] = it.perceived.add(it.time, keys[part], motion[part])
        history[is_past_a_jump] = np.nan
        return table

    def _open_scene(self, index: int) -> tuple[RoadMap, Tracks]:
        pool = self._env._open().pool
        scene = pool.scene(index)
        lanes = lane_graph(pool.map(index), scene, self._env.lane_changes)
        return RoadMap(tuple(scene.roads), tuple(lanes)), scene.tracks


def _widened(values: NDArray[Any]) -> NDArray[Any]:
    return values.astype(float) if values.dtype == np.float32 else values


def _pairs(first: NDArray[Any], second: NDArray[Any]) -> NDArray[np.int64]:
    """One number for each pair of ids or indices."""
    return first.astype(np.int64) << 32 | second


def _nearest(
    table: Table,
    names: list[str],
    ego: Ego,
    groups: NDArray[Any],
    grouped_by: str,
    own: NDArray[Any] | None = None,
) -> Iterator[NDArray[Any]]:
    """Columns [cars, entries] of what is in range in each car's group, but for its `own` entry."""
    first, end = (np.searchsorted(table[grouped_by], groups, side) for side in ("left", "right"))
    entries = first[:, None] + np.arange((end - first).max())
    is_other = (entries < end[:, None]) & (own is None or entries != own[:, None])
    entries *= is_other
    away = np.hypot(table["x"][entries] - ego.x[:, None], table["y"][entries] - ego.y[:, None])
    away[~is_other] = np.inf
    counts = (away <= RANGE).sum(axis=1)
    order = np.argsort(away, axis=1, kind="stable")[:, : counts.max()]
    chosen = entries[np.arange(len(order))[:, None], order]
    is_filler = np.arange(order.shape[1]) >= counts[:, None]
    has_fillers = is_filler.any()
    for name in names:
        column = _widened(table[name][chosen])
        if has_fillers:
            column[is_filler] = _FILLERS[column.dtype.kind]
        yield column


def each_situation(batch: Situation) -> Iterator[Situation]:
    """The batch car by car, without what fills it up."""
    ego, objects, lights = (vars(it).values() for it in (batch.ego, batch.objects, batch.lights))
    egos = zip(*(column.tolist() if column.ndim == 1 else column for column in ego), strict=True)
    counts = [
        (~np.isnan(x)).sum(axis=1).tolist()
        for x in (batch.speed_limits, batch.objects.x, batch.lights.x)
    ]
    for car, (own, points, others, lines) in enumerate(zip(egos, *counts, strict=True)):
        yield Situation(
            Ego(*own),
            np.ascontiguousarray(batch.route[car, :points]),
            batch.speed_limits[car, :points],
            Objects(*(column[car, :others] for column in objects)),
            Lights(*(column[car, :lines] for column in lights)),
            batch.map[car],
            float(batch.time[car]),
            int(batch.row[car]),
        )
