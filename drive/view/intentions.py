"""Where the agents of a run are to go, and where they plan to: their routes and their plans."""

from collections.abc import Sequence

import numpy as np

from drive.drawing.picture import SHOWN_ROUTE, Lines, Table, lines_by_id
from drive.env import Drive
from drive.env.lens import Lens

_ROUTE_STRIDE, _PLAN_STRIDE = 2, 3  # Every so many points are kept.
_ON_ROUTE = 1.1  # A place on a kept route is within so many metres of one of its points.


class RouteLog:
    """A route is kept for as long as enough of it lies ahead, so that a long run stays small."""

    def __init__(self, env: Drive) -> None:
        self._env = env
        self._routes: Lines = {}

    def look(self, objects: Table) -> Lines:
        """The routes now. Each is the array of the frame before, if that still serves."""
        if self._env.task != "route":
            return {}
        routes = {}
        for id, route in lines_by_id(objects, self._env.routes()).items():
            routes[id] = route[::_ROUTE_STRIDE] if len(route) > _ROUTE_STRIDE else route
            if (kept := self._routes.get(id)) is not None:
                ends = route[[0, min(SHOWN_ROUTE, len(route) - 1)], None]
                if np.linalg.norm(kept - ends, axis=2).min(axis=1).max() < _ON_ROUTE:
                    routes[id] = kept
        self._routes = routes
        return routes


def plans_of(lenses: Sequence[Lens], objects: Table) -> Lines:
    """The plans that the policies have just made, for those that make any."""
    plans: Lines = {}
    for lens in lenses:
        if lens.plans:
            own = np.where(lens.rows[:, None, None], lens.plans(), np.nan)
            plans |= lines_by_id(objects, own)
    return {id: plan[::-_PLAN_STRIDE][::-1].copy() for id, plan in plans.items()}
