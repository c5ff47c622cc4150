"""Recording one run of a scene, frame by frame."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.config.fields import check_number
from drive.drawing.picture import Lines, Table, subset
from drive.errors import ConfigError
from drive.policies.playback import Player
from drive.policies.run import concatenate
from drive.scenes.scene import Scene
from drive.stats import main_score
from drive.terminal.progress import Progress
from drive.view.incidents import CRASHES, KINDS, Ending, Incident, IncidentLog
from drive.view.intentions import RouteLog, plans_of
from drive.view.observations import ObservationLog
from drive.view.sight import SightLog

FOLLOW_WORDS = ("ego", "auto", "failure")
FOLLOW_CHOICES = "an object's id, ego, auto or failure"


class Frame(NamedTuple):
    """The world after so many steps, what the last step paid, and the action that comes next."""

    objects: Table  # `state(final=True)`, with the `ended` and `halo` of `IncidentLog.add`
    controls: Table
    rewards: NDArray[np.float32]  # [rows, REWARD_TERMS]
    active: NDArray[np.bool_]  # the rows that take an action
    actions: NDArray[Any]
    routes: Lines
    plans: Lines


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
    start_frame: int  # of the logs
    frames: list[Frame]  # one more than the run had steps
    incidents: list[Incident]  # in the order of time
    endings: list[Ending]
    totals: dict[str, float]  # as in an evaluation
    failed: dict[int, float]  # the lowest score of each scored agent that did not always get 1
    sight: SightLog | None  # None if the senses hide nothing
    baseline: "Recording | None" = None  # the same scene under another policy

    @property
    def steps(self) -> int:
        return len(self.frames) - 1

    @property
    def goal_radius(self) -> float | None:
        return self.config.goal_radius if self.config.task == "goal" else None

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
        """The first crash of a scored agent, or else its first offence or missed goal.

        Agents that did better under the baseline go first, and then those that did worst.
        """
        failures = [it for it in self.incidents if KINDS[it.kind].fails and it.id in self.failed]
        if not failures:
            raise ConfigError(f"follow: no scored agent failed in scene {self.name!r}")
        theirs = self.baseline.failed if self.baseline else {}
        return min(
            failures,
            key=lambda it: (
                *(theirs.get(it.id, 1) <= self.failed[it.id], self.failed[it.id]),
                *(it.kind not in CRASHES, it.kind in ("missed", "lost")),
                *(it.frame, not it.at_fault),
            ),
        )

    def scored_incidents(self) -> list[Incident]:
        first = self.policies[0].rows
        return [
            it
            for it in self.incidents
            for objects in [self.frames[it.frame].objects]
            if objects["row"][objects["id"] == it.id][0] in first
        ]

    def ghosts(self) -> list[Table]:
        """Frame by frame, the scored agents, and what they have hit while it has its halo."""
        struck = [it.other for it in self.scored_incidents() if it.other is not None]
        return [
            subset(
                objects,
                np.isin(objects["row"], self.policies[0].rows)
                | (np.isin(objects["id"], struck) & (objects["halo"] == "collision")),
            )
            for objects in (frame.objects for frame in self.frames)
        ]

    def as_long_as_baseline(self) -> "Recording":
        """Once its own run is over, it shows the baseline's traffic, and no agents."""
        last = self.frames[-1]
        later = [
            last._replace(
                objects=subset(frame.objects, frame.objects["row"] < 0),
                controls=frame.controls,
                rewards=np.zeros_like(last.rewards),
                routes={},
            )
            for frame in (self.baseline.frames[len(self.frames) :] if self.baseline else ())
        ]
        return replace(self, frames=self.frames + later)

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
        return max(agents, key=lambda id: (self.failed.get(id, 1) > 0, interest[id]))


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
    recording.baseline = rival = _play(baseline, scene, False, None, None) if baseline else None
    if recording.thinned and (follow == "auto" or (follow == "failure" and recording.failed)):
        recording = _play(player, scene, observations, recording.target(follow), None)
    return replace(recording, baseline=rival)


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
            lens.config.replace(map_dir=None),
            np.flatnonzero(lens.rows[:rows]).tolist(),
            ObservationLog(lens, rows) if observations and lens.follows_layout else None,
        )
        for name, lens, _ in run.controllers
    ]
    log = IncidentLog(env._config.replace(episode_length=env.episode_lengths[0]))
    frames: list[Frame] = []
    route_log, lenses = RouteLog(env), [each.lens for each in run.controllers]
    spans = [it.config.raster_span for it in policies if it.config.observation == "raster"]
    sight = SightLog(max(spans, default=0)) if env.occlusion or env.field_of_view < 360 else None
    _, [start_frame], _ = env._running().core.world_times()
    objects, controls = env.state(), env.control_state()
    shown = log.add(0, objects, {}, None, env.truncations)
    rewards = np.zeros_like(env.reward_terms[:rows])
    while not run.over:
        for policy, controller in zip(policies, run.controllers, strict=True):
            if policy.observed:
                policy.observed.add(controller.lens, len(frames), objects, followed)
        active, actions = env.masks[:rows].copy(), run.act()
        if sight:
            sight.add(env, shown, active)
        intentions = route_log.look(objects), plans_of(lenses, objects)
        frames.append(
            Frame(shown, controls, rewards, active, np.array(actions)[:rows], *intentions)
        )

        ended = run.step(actions)
        rewards, controls = env.reward_terms[:rows].copy(), env.control_state(final=True)
        objects = final = env.state(final=True)
        if run.over:
            # A log ends one step before an episode of its length does. Without its traffic, the
            # last picture would not show what kept an agent from its goal.
            before = frames[-1].objects
            final = _with_missing(final, subset(before, before["row"] < 0))
        elif ended:  # Others may have come into the world once these had left it.
            objects = env.state()
            final = _with_missing(final, objects)
        shown = log.add(len(frames), final, env.events(), ended, env.truncations)
        if progress:
            progress.advance()
    nobody, idle = np.zeros(rows, bool), np.zeros_like(frames[-1].actions)
    frames.append(Frame(shown, controls, rewards, nobody, idle, frames[-1].routes, {}))
    if sight:
        sight.add(env, shown, nobody)
    if progress:
        progress.advance(progress.total)  # a run ends early once all its agents are done
    scores = [
        pair
        for ended in run.episodes
        for pair in zip(ended[main_score(ended)].tolist(), ended["id"].tolist(), strict=True)
    ]
    failed = {id: score for score, id in sorted(scores, reverse=True) if score < 1}
    about = (scene, source, run.config.replace(map_dir=None), policies, ego, player.seed)
    return Recording(
        *about, start_frame, frames, log.incidents, log.endings, run.totals(), failed, sight
    )


def _with_missing(objects: Table, others: Table) -> dict[str, NDArray[Any]]:
    return concatenate([dict(objects), subset(others, ~np.isin(others["id"], objects["id"]))])
