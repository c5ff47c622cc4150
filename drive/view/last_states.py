"""The states that `state()` never shows, because an agent has left or the world has restarted."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.drawing.picture import Table, subset
from drive.env import Drive
from drive.env.pool import Pool
from drive.policies.run import concatenate
from drive.storage.snapshot import Snapshot

_ONLY_WHILE_DRIVING = ("ran_red_light", "ran_stop_sign")


def with_ended(before: Table, after: Table, env: Drive) -> Table:
    """`after`, but with the agents whose episodes have just ended as they were at that moment.

    The new flag `ended` marks them.
    """
    rows = np.flatnonzero(env.terminals | env.truncations)
    if len(rows):
        agents, last = env.agent_state(), subset(before, np.isin(before["row"], rows))
        last |= {key: agents[key][last["row"]] for key in last if key in agents}
        last |= {key: np.zeros(len(rows), bool) for key in _ONLY_WHILE_DRIVING}
        after = concatenate([subset(after, ~np.isin(after["row"], rows)), last])
    return {**after, "ended": np.isin(after["row"], rows)}


def with_vanished(before: Table, after: Table) -> Table:
    """`after`, and the traffic that has just vanished, where it last was.

    A log ends one step before an episode of its length does. Without its traffic, a run's last
    picture would not show what kept an agent from its goal.
    """
    vanished = subset(before, (before["row"] < 0) & ~np.isin(before["id"], after["id"]))
    vanished["struck"] = np.zeros_like(vanished["struck"])
    return concatenate([dict(after), vanished])


def without_restart(
    env: Drive, pool: Pool, snapshot: bytes, before: Table, actions: NDArray[Any]
) -> tuple[Table, Table]:
    """The objects and controls after a run's last step. Agents stay as they were `before` it.

    The step is taken again from its `snapshot`, under rules by which nothing ends the run.
    """
    rules = {
        "episode_length": env.episode_lengths[0] + 1,
        "goal_behavior": "new_goal" if env.goal_behavior == "new_goal" else "respawn",
        "collision_behavior": "ignore",
        "offroad_behavior": "ignore",
    }
    stored = Snapshot.decode(snapshot)
    stored.settings.update(rules)
    with Drive(**env._config.replace(map_dir=pool, **rules).to_dict()) as endless:
        endless.restore(stored.encode())
        endless.step(actions)
        after, controls = endless.state(), endless.control_state()
    parts = [subset(before, before["row"] >= 0), subset(after, after["row"] < 0)]
    return concatenate(parts), controls
