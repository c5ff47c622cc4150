"""Bringing torch in for a run. What is set for the whole process is put back afterwards."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from drive.config.run import RunConfig
from drive.errors import ConfigError, require
from drive.policies.torch_threads import torch_threads
from drive.storage.checkpoint import policy_view
from drive.train.plan import Plan, Stored, make_plan, under_launcher
from drive.train.update import Callback

if TYPE_CHECKING:
    from drive.train.run import Outcome

_WAIT_POLICY = "OMP_WAIT_POLICY"


@contextlib.contextmanager
def planned(*arguments: Any) -> Iterator[Plan]:
    """The plan for these arguments of `make_plan`.

    Under a launcher, the ranks meet first. So a refusal on one ends all, and only the first reads
    the run's folder and the initial weights, which other nodes may not have.
    """
    make: Callable[..., Plan] = functools.partial(make_plan, *arguments)
    if not under_launcher():
        yield make()
        return
    with _torch_loaded(1):
        from drive.train.ranks import Ranks

        with Ranks("cpu") as ranks:
            with ranks.together():
                plan = None if ranks.rank else make()
            stored = ranks.gather(plan and Stored(plan.start, plan.edits, plan.init))[0]
            with ranks.together():
                plan = plan or make(stored=stored)
            settings = ranks.gather(_shared_settings(plan.config))
            with ranks.together():
                _check_agreement(settings)
            yield plan


def _shared_settings(config: RunConfig) -> dict[str, Any]:
    """Those without which ranks would fall out of step. Each node may have paths of its own."""
    tables = {
        "env": policy_view(config.env),
        "vec": {"num_envs": config.vec.num_envs},
        "policy": config.policy.to_dict(),
        "train": config.train.replace(device="auto", threads=1).to_dict(),
    }
    return {
        f"{name}.{key}": "a path" if isinstance(value, str) and value.startswith("/") else value
        for name, table in tables.items()
        for key, value in table.items()
    }


def _check_agreement(settings: list[dict[str, Any]]) -> None:
    for rank, theirs in enumerate(settings):
        for key, value in settings[0].items():
            if theirs[key] != value:
                raise ConfigError(
                    f"{key} is {value!r} on rank 0 and {theirs[key]!r} on rank {rank}: "
                    "give every node the same settings"
                )


def launch(plan: Plan, callback: Callback | None = None) -> "Outcome":
    with _torch_loaded(plan.config.train.threads):
        from drive.train.forks import run_on_cores

        return run_on_cores(plan, callback)


@contextlib.contextmanager
def _torch_loaded(threads: int) -> Iterator[None]:
    with contextlib.ExitStack() as restore:
        # Threads that spin while they wait get many times slower once another program takes a
        # core. The variable is read as torch loads.
        if _WAIT_POLICY not in os.environ:
            os.environ[_WAIT_POLICY] = "PASSIVE"
            restore.callback(os.environ.pop, _WAIT_POLICY, None)
        require("torch", "train", "drive train")
        with torch_threads(threads):
            yield
