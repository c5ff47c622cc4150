"""Recording one run of a scene, frame by frame."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.config.fields import check_number
from drive.drawing.picture import Table
from drive.errors import ConfigError
from drive.policies.playback import Player
from drive.scenes.scene import Scene
from drive.system.progress import Progress
from drive.view.observations import ObservationLog

_CONTACTS = {"collision": ("collided", "collisions"), "offroad": ("offroad", "offroad_events")}
_OFFENCES = {"red_light": "ran_red_light", "stop_sign": "ran_stop_sign"}


class Frame(NamedTuple):
    """The world before a step, and the action and rewards of that step, by row."""

    objects: Table
    controls: Table
    actions: NDArray[Any]
    rewards: NDArray[np.float32]  # [rows, REWARD_TERMS]
    active: NDArray[np.bool_]


class Incident(NamedTuple):
    frame: int
    id: int
    kind: str  # collision, offroad, red_light, stop_sign, or a missed goal


class PolicyRecord(NamedTuple):
    """One policy's part in a run."""

    name: str
    config: EnvConfig  # with its own kind of action
    rows: list[int]
    observed: ObservationLog | None


@dataclass
class Recording:
    """It holds no env, policy or other scene, so it can be pickled."""

    name: str
    scene: Scene
    config: EnvConfig  # the env's, which says what kind of action the frames hold
    policies: list[PolicyRecord]  # the scored one, and that of the other drivers if there is one
    ego: int | None  # the id of the ego car; with two policies, of the one that is scored
    seed: int
    frames: list[Frame]
    incidents: list[Incident]
    totals: dict[str, float]  # as in an evaluation
    failed: list[int]  # the scored agents with an episode that did not score

    @property
    def thinned(self) -> bool:
        """Whether some observations of the scored agents were left out."""
        observed = self.policies[0].observed
        return observed is not None and observed.stride > 1

    @property
    def agents(self) -> list[int]:
        ids = [frame.objects["id"][frame.objects["row"] >= 0] for frame in self.frames]
        return list(map(int, np.unique(np.concatenate(ids))))

    def places(self) -> NDArray[np.float64]:
        """What a view of the whole must hold: agents and goals, and the roads they spawn on."""
        places = [
            np.column_stack([objects[x], objects[y]])[objects["row"] >= 0]
            for objects in (frame.objects for frame in self.frames)
            for x, y in (("x", "y"), ("goal_x", "goal_y"))
        ]
        if self.scene.spawn_drivers or not len(self.scene.tracks):
            places += [road.points[:, :2] for road in self.scene.roads]
        return np.vstack(places)

    def target(self, follow: int | str | None) -> int | None:
        """The id of the object that `follow` names: by that id, as "ego" or as "auto"."""
        id = self.busiest() if follow == "auto" else _named_object(self.name, self.ego, follow)
        if id is not None and not any(id in frame.objects["id"] for frame in self.frames):
            agents = self.agents
            listed = ", ".join(map(str, agents[:20])) + (", ..." if agents[20:] else "")
            raise ConfigError(
                f"follow: scene {self.name!r} has no object {id}; its agents are {listed}"
            )
        return id

    def trouble(self) -> Incident:
        """The first incident that cost an agent its score, or else the end of a missed goal."""
        for incident in self.incidents:
            if incident.kind in _CONTACTS and incident.id in self.failed:
                return incident
        id = self.failed[0]
        last = max(t for t, frame in enumerate(self.frames) if id in frame.objects["id"])
        return Incident(last, id, "missed")

    def busiest(self) -> int:
        """The agent with most to show: it turns among others and, if possible, scores."""
        if len(self.policies) > 1 and self.ego is not None:
            return self.ego
        agents = self.agents
        company, seen = np.zeros((2, max(agents) + 1))
        facing = np.zeros(len(company), complex)
        for frame in self.frames[:: 1 + len(self.frames) // 100]:
            driven = {
                key: values[frame.objects["row"] >= 0] for key, values in frame.objects.items()
            }
            id, places = driven["id"], driven["x"] + 1j * driven["y"]
            near = (np.abs(places - places[:, None]) < 45).sum(axis=1)
            company[id] += near * np.sqrt(1 + np.abs(driven["speed"]))
            facing[id] += np.exp(1j * driven["heading"])
            seen[id] += 1
        straightness = np.abs(facing) / seen.clip(1)
        interest = company * np.sqrt(1.02 - straightness)
        return max(agents, key=lambda id: (id not in self.failed, interest[id]))


def _named_object(scene: str, ego: int | None, follow: int | str | None) -> int | None:
    if follow == "ego":
        if ego is None:
            raise ConfigError(f"follow: scene {scene!r} names no ego car")
        return ego
    if isinstance(follow, str) and follow != "auto":
        raise ConfigError(f"follow: {follow!r} is not an object's id, ego or auto")
    return None if follow in (None, "auto") else int(check_number("follow", follow, int, 0))


class _IncidentLog:
    """Finds where each incident began.

    One that ends an episode never shows in the state, because the agent is gone or the world has
    restarted by then. The episode's own counts tell of those.
    """

    def __init__(self, rows: int) -> None:
        self.incidents: list[Incident] = []
        self.ids = np.zeros(rows, int)
        self._touching = {kind: np.zeros(rows, bool) for kind in _CONTACTS}
        self._counts = {kind: np.zeros(rows, int) for kind in _CONTACTS}

    def before_step(self, frame: int, objects: Table, active: NDArray[np.bool_]) -> None:
        driven = objects["row"] >= 0
        rows = objects["row"][driven]
        self.ids[rows] = objects["id"][driven]
        for kind, (flag, _) in _CONTACTS.items():
            touching = np.zeros_like(active)
            touching[rows] = objects[flag][driven]
            begun = np.flatnonzero(touching & active & ~self._touching[kind])
            self._touching[kind] = touching
            self._counts[kind][begun] += 1
            self._add(frame, begun, kind)
        for kind, flag in _OFFENCES.items():
            self._add(frame, rows[objects[flag][driven]], kind)

    def after_step(self, frame: int, ended: Table | None) -> None:
        if ended:
            rows = ended["row"]
            for kind, (_, count) in _CONTACTS.items():
                self._add(frame, rows[ended[count] > self._counts[kind][rows]], kind)
                self._counts[kind][rows] = 0

    def _add(self, frame: int, rows: NDArray[Any], kind: str) -> None:
        self.incidents += [Incident(frame, int(id), kind) for id in self.ids[rows]]


def record_run(
    player: Player,
    scene: str,
    *,
    observations: bool,
    follow: int | str | None = None,
    progress: Progress | None = None,
) -> Recording:
    """Play the scene exactly as an evaluation does. `follow` never has its observations thinned."""
    source = player.pool.scene(player.pool.index(scene))
    run = player.start(scene)
    env, rows = run.env, run.drivers
    ego = source.ego_index if player.others is None else int(env.agent_state()["id"][run.scored][0])
    followed = _named_object(scene, ego, follow)
    policies = [
        PolicyRecord(
            name,
            view._config.replace(map_dir=None),
            np.flatnonzero(view.rows[:rows]).tolist(),
            ObservationLog(view, rows) if observations else None,
        )
        for name, view, _ in run.controllers
    ]
    log = _IncidentLog(rows)
    frames: list[Frame] = []
    while not run.over:
        objects, controls, active = env.state(), env.control_state(), env.masks[:rows].copy()
        log.before_step(len(frames), objects, active)
        for policy, controller in zip(policies, run.controllers, strict=True):
            if policy.observed:
                policy.observed.add(controller.view, len(frames), objects, followed)
        actions = run.act()
        ended = run.step(actions)
        rewards = env.reward_terms[:rows].copy()
        log.after_step(len(frames), ended)
        frames.append(Frame(objects, controls, np.array(actions)[:rows], rewards, active))
        if progress:
            progress.advance()
    if progress:
        progress.advance(progress.total)  # a run ends early once all its agents are done
    failed = [int(id) for ended in run.episodes for id in ended["id"][ended["score"] == 0]]
    about = (scene, source, env._config.replace(map_dir=None), policies, ego, player.seed)
    return Recording(*about, frames, log.incidents, run.totals(), failed)
