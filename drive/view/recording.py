"""Recording one run of a scene, frame by frame."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.config.fields import check_number
from drive.drawing.picture import Table, subset
from drive.errors import ConfigError
from drive.policies.playback import Player
from drive.scenes.scene import Scene
from drive.terminal.progress import Progress
from drive.view.incidents import FAILURES, Ending, Incident, IncidentLog
from drive.view.last_states import with_ended, with_vanished, without_restart
from drive.view.observations import ObservationLog

FOLLOW_WORDS = ("ego", "auto", "failure")
FOLLOW_CHOICES = "an object's id, ego, auto or failure"


class Frame(NamedTuple):
    """The world after so many steps, what the last step paid, and the action that comes next."""

    objects: Table  # `state()`, and the flags `ended`, `struck` and `missed`
    controls: Table
    rewards: NDArray[np.float32]  # [rows, REWARD_TERMS]
    active: NDArray[np.bool_]  # the rows that take an action
    actions: NDArray[Any]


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
    frames: list[Frame]  # one more than the run had steps
    incidents: list[Incident]  # in the order of time
    endings: list[Ending]
    totals: dict[str, float]  # as in an evaluation
    failed: list[int]  # the scored agents with an episode that did not score
    baseline: "Recording | None"  # the same scene under another policy

    @property
    def steps(self) -> int:
        return len(self.frames) - 1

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
        """The id of the object that `follow` names: by that id, or by one of FOLLOW_WORDS."""
        if follow == "failure":
            return self.trouble().id
        id = self.busiest() if follow == "auto" else _named_object(self.name, self.ego, follow)
        if id is not None and not any(id in frame.objects["id"] for frame in self.frames):
            agents = self.agents
            listed = ", ".join(map(str, agents[:20])) + (", ..." if agents[20:] else "")
            raise ConfigError(
                f"follow: scene {self.name!r} has no object {id}; its agents are {listed}"
            )
        return id

    def trouble(self) -> Incident:
        """The first crash of a scored agent, or else the first missed goal."""
        failures = [it for it in self.incidents if it.kind in FAILURES and it.id in self.failed]
        if not failures:
            raise ConfigError(f"follow: no scored agent failed in scene {self.name!r}")
        return min(failures, key=lambda it: (it.kind == "missed", it.frame, not it.at_fault))

    def scored_objects(self, frame: int) -> Table:
        objects = self.frames[frame].objects
        return subset(objects, np.isin(objects["row"], self.policies[0].rows))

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
    if isinstance(follow, str) and follow not in FOLLOW_WORDS:
        raise ConfigError(f"follow: {follow!r} is not {FOLLOW_CHOICES}")
    if follow is None or isinstance(follow, str):
        return None
    return int(check_number("follow", follow, int, 0))


def record_run(
    player: Player,
    scene: str,
    *,
    observations: bool,
    follow: int | str | None = None,
    baseline: Player | None = None,
    progress: Progress | None = None,
) -> Recording:
    """Play the scene exactly as an evaluation does. `follow` never has its observations thinned."""
    recording = _play(player, scene, observations, follow, progress)
    if follow == "failure" and recording.failed and recording.thinned:
        recording = _play(player, scene, observations, recording.trouble().id, None)
    if baseline:
        recording.baseline = _play(baseline, scene, False, None, None)
    return recording


def _play(
    player: Player,
    scene: str,
    observations: bool,
    follow: int | str | None,
    progress: Progress | None,
) -> Recording:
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
    log = IncidentLog(env._config.replace(episode_length=env.episode_lengths[0]), rows)
    frames: list[Frame] = []
    objects, controls = env.state(), env.control_state()
    shown: Table = objects | dict.fromkeys(("ended", "struck", "missed"), objects["id"] < 0)
    rewards = np.zeros_like(env.reward_terms[:rows])
    while not run.over:
        for policy, controller in zip(policies, run.controllers, strict=True):
            if policy.observed:
                policy.observed.add(controller.view, len(frames), objects, followed)
        active, actions = env.masks[:rows].copy(), run.act()
        frames.append(Frame(shown, controls, rewards, active, np.array(actions)[:rows]))

        before, snapshot = objects, env.snapshot()
        ended = run.step(actions)
        rewards = env.reward_terms[:rows].copy()
        if run.over:
            objects, controls = without_restart(env, player.pool, snapshot, before, actions)
        else:
            objects, controls = env.state(), env.control_state()
        shown = with_ended(before, objects, env)
        shown = log.add(len(frames), before, shown, active, ended, env.truncations)
        if progress:
            progress.advance()
    nobody, idle = np.zeros(rows, bool), np.zeros_like(frames[-1].actions)
    frames.append(Frame(with_vanished(frames[-1].objects, shown), controls, rewards, nobody, idle))
    if progress:
        progress.advance(progress.total)  # a run ends early once all its agents are done
    failed = [int(id) for ended in run.episodes for id in ended["id"][ended["score"] == 0]]
    about = (scene, source, env._config.replace(map_dir=None), policies, ego, player.seed)
    return Recording(*about, frames, log.incidents, log.endings, run.totals(), failed, None)
