"""What went wrong in a run and how each episode ended, in words."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from drive.config.env import EnvConfig
from drive.drawing.picture import Table
from drive.view.blame import other_party

TYPE_NAMES = ("Object", "Car", "Pedestrian", "Cyclist")  # by ObjectType
FAILURES = ("collision", "offroad", "missed")  # the kinds that cost an episode its score


class _Kind(NamedTuple):
    flag: str  # in `state()`
    rate: str  # the info key
    deed: str


_KINDS = {
    "collision": _Kind("collided", "collision_rate", "collided"),
    "offroad": _Kind("offroad", "offroad_rate", "left the road"),
    "red_light": _Kind("ran_red_light", "red_light_rate", "ran a red light"),
    "stop_sign": _Kind("ran_stop_sign", "stop_sign_rate", "ran a stop sign"),
}
CRASHES = {"collision": "a collision", "offroad": "leaving the road"}
_FATES = {"remove": "was removed", "stop": "was stopped"}  # in the core's order of precedence


class Incident(NamedTuple):
    frame: int  # the first that shows it
    id: int
    kind: str  # one of _KINDS, or "missed" for a goal that was not reached in time
    text: str
    other: int | None = None  # the id of the other party of a collision
    at_fault: bool = False


class Ending(NamedTuple):
    frame: int  # the last of the episode
    id: int
    text: str  # follows the agent's name


class IncidentLog:
    """Follows a run step by step."""

    def __init__(self, config: EnvConfig, rows: int) -> None:
        self.incidents: list[Incident] = []
        self.endings: list[Ending] = []
        self._config = config
        self._ongoing = {kind: np.zeros(rows, bool) for kind in _KINDS}
        self._in_episode = {kind: np.zeros(rows, bool) for kind in _KINDS}
        self._struck = np.full(rows, -1)

    def add(
        self,
        frame: int,
        before: Table,
        after: Table,
        drove: NDArray[np.bool_],
        ended: Table | None,
        truncated: NDArray[np.bool_],
    ) -> Table:
        """Note the step that led to `frame`, in which the rows `drove` moved.

        `ended` has the figures of the episodes that it ended, and `after` their last state.
        Returns `after` with two more flags: `struck`, for the other party of a collision, and
        `missed`.
        """
        indices = np.flatnonzero((after["row"] >= 0) & drove[after["row"]])
        rows = after["row"][indices]
        for name, kind in _KINDS.items():
            now = np.zeros_like(drove)
            now[rows] = after[kind.flag][indices]
            if ended:  # of an episode's last step, only the episode's figures know every offence
                last = ended["row"]
                now[last] |= (ended[kind.rate] > 0) & ~self._in_episode[name][last]
            for index in indices[(now & ~self._ongoing[name])[rows]]:
                self.incidents.append(self._incident(frame, name, before, after, index))
            self._ongoing[name] = now
            self._in_episode[name] |= now

        struck = np.isin(after["id"], self._struck[self._ongoing["collision"]])
        missed = np.zeros(len(struck), bool)
        for row, goals in zip(ended["row"], ended["goals"], strict=True) if ended else ():
            index = indices[rows == row][0]
            text = self._ending(frame, after, index, int(goals), truncated[row])
            self.endings.append(Ending(frame, int(after["id"][index]), text))
            if truncated[row] and not goals:
                missed[index] = True
                said = f"{_name(after, index)} {text}, {_speed(after, index)}"
                self.incidents.append(Incident(frame, int(after["id"][index]), "missed", said))
            for flags in (*self._ongoing.values(), *self._in_episode.values()):
                flags[row] = False
        return {**after, "struck": struck, "missed": missed}

    def _incident(self, frame: int, kind: str, before: Table, after: Table, index: int) -> Incident:
        id, name, speed = int(after["id"][index]), _name(after, index), _speed(after, index)
        if kind == "collision":
            other, at_fault = other_party(before, after, index, self._config.dt)
            if other is not None:
                self._struck[after["row"][index]] = other_id = int(after["id"][other])
                deed = "hit {}, at fault" if at_fault else "was hit by {}, not at fault"
                text = f"{name} {deed.format(_name(after, other).lower())}, {speed}"
                return Incident(frame, id, kind, text, other_id, at_fault)
        return Incident(frame, id, kind, f"{name} {_KINDS[kind].deed}, {speed}")

    def _ending(self, frame: int, after: Table, index: int, goals: int, truncated: bool) -> str:
        config, row = self._config, after["row"][index]
        behaviors = {"collision": config.collision_behavior, "offroad": config.offroad_behavior}
        for behavior, fate in _FATES.items():
            for kind, crash in CRASHES.items():
                if behaviors[kind] == behavior and self._ongoing[kind][row]:
                    return f"{fate} after {crash}"
        crashes = [crash for kind, crash in CRASHES.items() if self._in_episode[kind][row]]
        blemish = f" despite {' and '.join(crashes)}" if crashes else ""
        if not truncated:
            return f"reached its goal{blemish}"
        if goals:
            return f"reached {goals} goal{'s' * (goals > 1)}{blemish}"
        left = math.hypot(*(after[f"goal_{axis}"][index] - after[axis][index] for axis in "xy"))
        lacking = "time" if frame == config.episode_length else "road"
        return f"ran out of {lacking} {left:.{int(left < 10)}f} m from its goal"


def _name(objects: Table, index: int) -> str:
    return f"{TYPE_NAMES[objects['type'][index]]} {objects['id'][index]}"


def _speed(objects: Table, index: int) -> str:
    speed = float(objects["speed"][index])
    rounded = round(abs(speed), 1 if abs(speed) < 1 else 0)
    return f"{'reversing ' if speed < 0 and rounded else ''}at {rounded:g} m/s"
