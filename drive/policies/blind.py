"""The blind controller. It arrives at its goal on time or follows its route, and sees nobody."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from drive.env.actions import controls
from drive.policies.policy import Act, Env
from drive.scenes.scene import Floats, ObjectType

Agents = Mapping[str, NDArray[Any]]  # as from `agent_state`

_SECONDS_TO_SPARE = 0.2
_SHORTEST_PLAN = 0.5  # seconds; one that is late hurries as if it had so long
_AXLE_SHARE = 0.3  # of a car's length, from its centre to either axle, as in the core
# On a route, in metres and seconds.
_USUAL_LIMIT = 11.2  # where none is known
_CORNERING, _SLOWING, _SPEEDING_UP = 2.5, 1.5, 1.5
_AIMS_AHEAD, _AIMS_SECONDS_AHEAD = 4.0, 0.5
_BEND_SPAN = 4  # the points of a route, a metre apart, over which a bend is measured


def _to_goal(agents: Agents, seconds_left: Floats) -> tuple[NDArray[np.complex128], Floats]:
    """The point to steer at, as x + iy in each agent's frame, and the acceleration to get there."""
    way = agents["goal_x"] - agents["x"] + 1j * (agents["goal_y"] - agents["y"])
    seconds = np.maximum(seconds_left - _SECONDS_TO_SPARE, _SHORTEST_PLAN)
    acceleration = 2 * (np.abs(way) / seconds - agents["speed"]) / seconds
    return way * np.exp(-1j * agents["heading"].astype(float)), acceleration


def _along_route(agents: Agents, routes: Floats) -> tuple[NDArray[np.complex128], Floats]:
    """As `_to_goal`. It keeps to the limit, slows for bends, and stops where the route ends."""
    points, known = routes[..., 0] + 1j * routes[..., 1], ~np.isnan(routes[..., 0])
    chords = points[:, _BEND_SPAN:] - points[:, :-_BEND_SPAN]
    bends = np.abs(np.angle(chords[:, _BEND_SPAN:] * chords[:, :-_BEND_SPAN].conj())) / _BEND_SPAN
    limits = np.nan_to_num(routes[:, : bends.shape[1], 2], nan=_USUAL_LIMIT)
    squared = np.nan_to_num(np.minimum(limits**2, _CORNERING / np.maximum(bends, 1e-6)))
    wanted = np.sqrt((squared + 2 * _SLOWING * np.arange(bends.shape[1])).min(axis=1))
    ahead = np.round(_AIMS_AHEAD + _AIMS_SECONDS_AHEAD * np.abs(agents["speed"])).astype(int)
    aim = points[np.arange(len(points)), np.minimum(ahead, known.sum(axis=1) - 1)]
    way = np.nan_to_num(aim - agents["x"] - 1j * agents["y"])
    acceleration = np.minimum(wanted - agents["speed"], _SPEEDING_UP)
    return way * np.exp(-1j * agents["heading"].astype(float)), acceleration


def start_blind(env: Env, seed: int) -> Act:
    along, across = axes = controls(env._config)
    before = np.zeros((2, env.num_agents))  # the accelerations along and across, under jerk control

    def act() -> NDArray[Any]:
        agents = env.agent_state()
        if env.task == "route":
            point, acceleration = _along_route(agents, env.routes())
        else:
            limits = np.array(env.episode_lengths)[agents["world"]] * env.dt
            point, acceleration = _to_goal(agents, limits - agents["time"])
        acceleration = np.maximum(acceleration, -agents["speed"] / env.dt)  # It never reverses.
        curvature = 2 * point.imag / np.maximum(np.abs(point) ** 2, 1)  # of the arc to the point
        if env.dynamics_model == "jerk":
            wish = (np.array([acceleration, curvature * agents["speed"] ** 2]) - before) / env.dt
        else:
            wish = np.array(
                [acceleration, np.arctan(2 * _AXLE_SHARE * agents["length"] * curvature)]
            )
        shares = np.array(
            [np.interp(w, axis.levels, axis.shares) for w, axis in zip(wish, axes, strict=True)]
        )
        walks = agents["type"] == ObjectType.PEDESTRIAN  # These turn on the spot.
        shares[:, walks] = np.clip([acceleration[walks] / 2, np.angle(point[walks])], -1, 1)
        # A row whose episode has just ended still shows that one's last state.
        is_fresh = env.terminals | env.truncations | ~env.masks
        shares[:, is_fresh] = 0
        actions: NDArray[Any] = shares.T.astype(np.float32)
        if env.action_type == "discrete":
            first, second = (
                np.abs(share[:, None] - axis.shares).argmin(axis=1)
                for share, axis in zip(shares, axes, strict=True)
            )
            shares = np.array([along.shares[first], across.shares[second]])
            actions = first * len(across.shares) + second
        for so_far, share, axis in zip(before, shares, axes, strict=True):
            so_far[:] = (so_far + np.interp(share, axis.shares, axis.levels) * env.dt) * ~is_fresh
        return actions

    return act
