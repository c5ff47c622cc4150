"""Which objects each agent of a run could see, where occlusion or a field of view hides any."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from drive.drawing.picture import Table
from drive.env import Drive, Flags

_LEAST_RANGE = 100.0  # metres, as far as a planner sees
_ID_BITS = 32


class SightLog:
    """It keeps only the changes from frame to frame, so that a long run stays small.

    An agent sees itself while it drives. When its episode ends, it has what it saw last.
    """

    def __init__(self, picture_span: float) -> None:
        self.range = max(_LEAST_RANGE, 1.2 * picture_span)  # No corner of a picture is further.
        self._pairs = np.empty(0, np.int64)  # Each has an agent's id above an object's.
        self._changes: list[NDArray[np.int64]] = []

    def add(self, env: Drive, objects: Table, active: Flags) -> None:
        """`objects` and `active` are those of the frame."""
        agents = np.flatnonzero((objects["row"] >= 0) & ~objects["ended"])
        agents = agents[active[objects["row"][agents]]]
        ids, id_of_row = objects["id"][agents].astype(np.int64), np.full(env.num_agents, -1)
        id_of_row[objects["row"][agents]] = ids
        seen = env.sightings(self.range)
        found = id_of_row[seen["row"]] << _ID_BITS | seen["id"]
        last = self._pairs[np.isin(self._pairs >> _ID_BITS, objects["id"][objects["ended"]])]
        pairs = np.concatenate([found[found >= 0], ids << _ID_BITS | ids, last])
        self._changes.append(np.setxor1d(self._pairs, pairs, assume_unique=True))
        self._pairs = pairs

    def changes(self) -> dict[str, NDArray[np.int64]]:
        """In this `frame`, the `agent` begins or ceases to see the object `id`. Agent by agent."""
        frames = np.repeat(np.arange(len(self._changes)), list(map(len, self._changes)))
        agents, ids = np.divmod(np.concatenate(self._changes), 1 << _ID_BITS)
        order = np.argsort(agents, kind="stable")
        return {"agent": agents[order], "frame": frames[order], "id": ids[order]}

    def seen_by(self, agent: int) -> Iterator[set[int]]:
        """Frame by frame, the ids. There are none while the agent does not drive."""
        seen: set[int] = set()
        for changes in self._changes:
            agents, ids = np.divmod(changes, 1 << _ID_BITS)
            yield (seen := seen ^ set(ids[agents == agent].tolist()))
