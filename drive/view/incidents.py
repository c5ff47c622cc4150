"""The judge's events in a run, and how each episode ended, in words."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from drive.config.env import EnvConfig
from drive.drawing.picture import Table, records
from drive.env import Flags
from drive.stats import LOSSES

TYPE_NAMES = ("Object", "Car", "Pedestrian", "Cyclist")  # by ObjectType


class Kind(NamedTuple):
    label: str
    deed: str  # follows the agent's name
    noun: str  # follows "after" or "despite"
    fails: bool = True  # It costs the episode its score.


# The judge's kinds of event other than a goal, a goal that was not reached in time, and a driving
# score below 1.
KINDS = {
    "collision": Kind("collision", "collided", "a collision"),
    "offroad": Kind("off-road", "left the road", "leaving the road"),
    "red_light": Kind("red light", "ran a red light", "running a red light"),
    "wrong_way": Kind("wrong way", "drove the wrong way", "driving the wrong way"),
    "stall": Kind("stall", "stalled with nothing to wait for", "stalling"),
    "stop_sign": Kind("stop sign", "ran a stop sign", "running a stop sign", fails=False),
    "missed": Kind("missed goal", "missed its goal", "missing its goal"),
    "lost": Kind("lost points", "lost points", "losing points"),
}
CRASHES = {"collision": "collided", "offroad": "offroad"}  # with their flags in `state()`
_FATES = {"remove": "was removed", "stop": "was stopped"}  # in the core's order of precedence
_HALO_SECONDS = 1.0  # of an offence that is no crash; that of a crash lasts as long as its flag


class Incident(NamedTuple):
    frame: int  # the first that shows it
    id: int
    kind: str  # one of KINDS
    text: str
    other: int | None  # the id of the other party of a collision
    at_fault: bool
    x: float  # where it began; for a collision, the place of contact
    y: float


class Ending(NamedTuple):
    frame: int  # the last of the episode
    id: int
    text: str  # follows the agent's name


class IncidentLog:
    """Follows a run step by step. It judges nothing itself."""

    def __init__(self, config: EnvConfig) -> None:
        self.incidents: list[Incident] = []
        self.endings: list[Ending] = []
        self._config = config
        self._in_episode: defaultdict[int, list[Incident]] = defaultdict(list)  # by the agent's id
        self._contacts: set[tuple[int, int]] = set()  # the ids of both parties, while they touch

    def add(
        self, frame: int, objects: Table, events: Table, ended: Table | None, truncated: Flags
    ) -> Table:
        """Note the step that led to `frame`, from its final state and its events.

        `ended` has the figures of the episodes that it ended. Returns `objects` with the flag
        `ended`, and with `halo`, which is the kind of incident to mark an object with, or "".
        """
        index_of = {id: index for index, id in enumerate(objects["id"].tolist())}
        touching = set(objects["id"][objects["collided"]].tolist())
        self._contacts = {pair for pair in self._contacts if touching.issuperset(pair)}
        for event in records(events):
            if event["kind"] in KINDS:
                id, other = event["id"], event["other"] if event["other"] >= 0 else None
                deed = KINDS[event["kind"]].deed
                if other is not None:
                    self._contacts.add((id, other))
                    deed = (
                        "hit {}, at fault" if event["at_fault"] else "was hit by {}, not at fault"
                    )
                    deed = deed.format(_name(objects, index_of[other]).lower())
                text = _sentence(objects, index_of[id], deed)
                facts = other, event["at_fault"], event["x"], event["y"]
                self.incidents.append(Incident(frame, id, event["kind"], text, *facts))
                self._in_episode[id].append(self.incidents[-1])
        halos = self._halos(frame, objects, index_of)

        has_ended = np.zeros(len(halos), bool)
        for episode in records(ended or {}):
            id, index = episode["id"], index_of[episode["id"]]
            has_ended[index], was_cut = True, truncated[episode["row"]]
            place = float(objects["x"][index]), float(objects["y"][index])
            if self._config.task == "route":
                text = _marks(episode)
                if episode["driving_score"] < 1:
                    told = f"{_name(objects, index)} {text}"
                    self.incidents.append(Incident(frame, id, "lost", told, None, False, *place))
            else:
                if was_cut and not episode["goals"]:
                    halos[index] = halos[index] or "missed"
                    told = _sentence(objects, index, self._shortfall(frame, objects, index))
                    self.incidents.append(Incident(frame, id, "missed", told, None, False, *place))
                text = self._ending(frame, objects, index, int(episode["goals"]), was_cut)
            self.endings.append(Ending(frame, id, text))
            self._in_episode.pop(id, None)
        return {**objects, "ended": has_ended, "halo": np.array(halos, str)}

    def _halos(self, frame: int, objects: Table, index_of: dict[int, int]) -> list[str]:
        halos = [""] * len(index_of)
        for id, incidents in self._in_episode.items():
            for incident in reversed(incidents):
                if (frame - incident.frame) * self._config.step_seconds > _HALO_SECONDS:
                    break
                if incident.kind not in CRASHES:
                    halos[index_of[id]] = halos[index_of[id]] or incident.kind
        for kind, flag in reversed(CRASHES.items()):
            for index in np.flatnonzero(objects[flag] & (objects["row"] >= 0)):
                halos[index] = kind
        for _, other in self._contacts:
            halos[index_of[other]] = "collision"
        return halos

    def _ending(self, frame: int, objects: Table, index: int, goals: int, was_cut: bool) -> str:
        kinds = dict.fromkeys(it.kind for it in self._in_episode[int(objects["id"][index])])
        nouns = [KINDS[kind].noun for kind in kinds if KINDS[kind].fails]
        faults = " and ".join(filter(None, [", ".join(nouns[:-1]), *nouns[-1:]]))
        for behavior, fate in _FATES.items():
            for kind, flag in CRASHES.items():
                if getattr(self._config, f"{kind}_behavior") == behavior and objects[flag][index]:
                    return f"{fate} after {faults or KINDS[kind].noun}"
        if was_cut and not goals:
            return self._shortfall(frame, objects, index) + (faults and f", after {faults}")
        reached = f"{goals} goal{'s' * (goals > 1)}" if was_cut else "its goal"
        return f"reached {reached}" + (faults and f" despite {faults}")

    def _shortfall(self, frame: int, objects: Table, index: int) -> str:
        left = math.hypot(*(objects[f"goal_{axis}"][index] - objects[axis][index] for axis in "xy"))
        last = self._config.steps_for(self._config.episode_length or 0)
        lacking = "time" if frame == last else "road"
        return f"ran out of {lacking} {left:.{int(left < 10)}f} m from its goal"


def _marks(episode: Mapping[str, float]) -> str:
    """Its driving score, and each term that it lost."""
    lost: dict[str, str] = {}
    for loss in LOSSES.values():
        if loss.applies(episode):
            lost.setdefault(loss.statistic, loss.label.lower())
    terms = ", ".join(f"{deed} ({key} {_share(episode[key])})" for key, deed in lost.items())
    return f"scored {_share(episode['driving_score'])}" + (terms and f": {terms}")


def _share(value: float) -> str:
    """Only a full 1 is shown as that."""
    return f"{value if value == 1 else min(round(value, 2), 0.99):g}"


def _name(objects: Table, index: int) -> str:
    return f"{TYPE_NAMES[objects['type'][index]]} {objects['id'][index]}"


def _sentence(objects: Table, index: int, deed: str) -> str:
    speed = float(objects["speed"][index])
    rounded = round(abs(speed), 1 if abs(speed) < 1 else 0)
    reversing = "reversing " if speed < 0 and rounded else ""
    return f"{_name(objects, index)} {deed}, {reversing}at {rounded:g} m/s"
