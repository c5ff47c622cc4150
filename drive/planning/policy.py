"""`planner`: asking for plans, checking them, and driving along them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from drive._core import FEWEST_TRACKED, PLAN_POSES, Rules
from drive.env.lens import Lens
from drive.errors import ConfigError
from drive.planning.lookout import RANGE, Lookout, each_situation
from drive.planning.situation import Situation
from drive.policies.env_view import EnvView, lens_of
from drive.policies.load import PLANNER_SETTINGS
from drive.policies.policy import Act, Env, Policy
from drive.scenes.scene import LOG_DT, Floats
from drive.user_code import RefusalError

Plan = Callable[[Situation], ArrayLike]
Tracking = Literal["controller", "exact"]


def planner(plan: Plan, tracking: Tracking = "controller", *, batched: bool = False) -> Policy:
    """A policy that calls `plan(situation)` for each car on each step, and follows the result.

    A plan is `[n, 2]` positions or `[n, 3]` poses of the car's centre, in the source's frame, 0.1 s
    apart and from 0.1 s ahead. It must last a step, and for the controller have 5 points or more.
    With `tracking="exact"` the next step puts the car on it, whatever the action is.
    With `batched`, one call gets all cars in one `Situation`, and returns `[cars, n, 2 or 3]`.
    The policy asks for the route task, unless the settings name another.
    """
    if not callable(plan):
        raise ConfigError(f"plan must be a function of a situation, not {type(plan).__name__}")
    if tracking not in get_args(Tracking):
        raise ConfigError(f"tracking must be 'controller' or 'exact', not {tracking!r}")
    name = getattr(plan, "__name__", type(plan).__name__)
    return Policy(name, _Planner(name, plan, tracking, batched).start, dict(PLANNER_SETTINGS))


@dataclass(frozen=True)
class _Planner:
    name: str
    plan: Plan
    tracking: Tracking
    batched: bool

    def start(self, env: Env, seed: int) -> Act:
        name = env._policy_name if isinstance(env, EnvView) else self.name
        return _Driver(self, name, lens_of(env)).act


class _Driver:
    """A planner at work on one env."""

    def __init__(self, planner: _Planner, name: str, lens: Lens) -> None:
        if planner.tracking == "exact" and lens.config.action_repeat > 1:
            raise RefusalError(
                f"policy {name}: exact tracking moves a car for one tick, so action_repeat must "
                "be 1: for fewer plans, raise dt"
            )
        self._planner, self._name, self._lens = planner, name, lens
        self._lookout, self._rules = Lookout(lens), Rules(lens.config)
        self._plans: dict[int, Floats] = {}
        lens.plans = self._shown_plans
        a_step = math.ceil(lens.config.step_seconds / LOG_DT - 1e-6)
        self._fewest = max(a_step, FEWEST_TRACKED if planner.tracking == "controller" else 1)

    def act(self) -> NDArray[Any]:
        batch = self._lookout.look()
        self._plans = {} if batch is None else self._ask(batch)
        core = self._lens.env._running().core
        if self._planner.tracking == "controller":
            return core.track(self._plans, self._rules)
        try:
            core.give_poses(self._plans)
        except ValueError as error:
            reason, row = error.args
            self._refuse(row, f"cannot be driven: {reason}")
        return core.track({}, self._rules)

    def _ask(self, batch: Situation) -> dict[int, Floats]:
        # These are taken first, as a planner may write into its situation.
        rows, places = batch.row.tolist(), np.column_stack([batch.ego.x, batch.ego.y]).tolist()
        if self._planner.batched:
            plans = self._as_array(self._planner.plan(batch), rows[0])
            if plans.ndim != 3 or len(plans) != len(rows):
                wanted = f"[{len(rows)}, n, 2] or [{len(rows)}, n, 3]"
                self._refuse(rows[0], f"is in a batch of shape {list(plans.shape)}, not {wanted}")
            given = iter(plans)
        else:
            given = map(self._as_array, map(self._planner.plan, each_situation(batch)), rows)
        return {
            row: self._checked(plan, row, place)
            for row, plan, place in zip(rows, given, places, strict=True)
        }

    def _as_array(self, plan: Any, row: int) -> Floats:
        if plan is None:
            self._refuse(row, "is None")
        try:
            return np.asarray(plan).astype(np.float64, casting="same_kind", copy=False)
        except (ValueError, TypeError, RuntimeError) as error:  # the last: a tensor with a gradient
            self._refuse(row, f"is no array of numbers: {error}")

    def _checked(self, plan: Floats, row: int, place: list[float]) -> Floats:
        """A copy with three columns, as the core takes it."""
        if plan.ndim != 2 or plan.shape[1] not in (2, 3):
            self._refuse(row, f"has shape {list(plan.shape)}, but must be [n, 2] or [n, 3]")
        if len(plan) < self._fewest:
            self._refuse(row, f"is too short: it needs {self._fewest} points, and has {len(plan)}")
        if not (finite := np.isfinite(plan)).all():
            index = int(finite.all(axis=1).argmin())
            self._refuse(row, f"is not finite: point {index} is {plan[index].tolist()}")
        if (away := math.dist(plan[0, :2], place)) > RANGE:
            self._refuse(row, f"begins {away:.6g} m from the car: give it in the source's frame")
        poses = np.full((len(plan), 3), np.nan)
        poses[:, : plan.shape[1]] = plan
        return poses

    def _refuse(self, row: int, fault: str) -> NoReturn:
        env = self._lens.env
        state = env.state()
        [entry] = np.flatnonzero(state["row"] == row)
        scene = env.scene_ids[state["world"][entry]]
        plan = f"the plan for object {state['id'][entry]} of scene {scene!r}"
        raise RefusalError(f"policy {self._name}: {plan} {fault}") from None

    def _shown_plans(self) -> Floats:
        shown = np.full((len(self._lens.rows), PLAN_POSES, 3), np.nan)
        for row, plan in self._plans.items():
            shown[row, : len(plan)] = plan[:PLAN_POSES]
        return shown
