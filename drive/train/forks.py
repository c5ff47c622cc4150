"""Using the machine's cores: further ranks, as forks of the process that was started.

A fork has torch, the scenes and the user's classes without loading or unpickling them.
"""

import contextlib
import dataclasses
import math
import multiprocessing
import sys

import torch

from drive.config.run import RunConfig
from drive.env.pool import open_pool
from drive.errors import ConfigError
from drive.train.links import ForkLink, RankLostError, under_launcher
from drive.train.plan import Plan
from drive.train.run import Outcome, run
from drive.train.update import Callback
from drive.workers.parallel import available_cores
from drive.workers.processes import Team

# Every rank adds its minibatch to one gradient step, and larger steps teach little more.
MOST_RANKS = 8
STEPS_PER_RANK = 5_000_000  # beyond two ranks; a shorter run would be over in a few updates


def run_on_cores(plan: Plan, callback: Callback | None) -> Outcome:
    """This process is the first rank."""
    count = rank_count(plan.config)
    config = dataclasses.replace(plan.config, train=plan.config.train.replace(ranks=count))
    plan = dataclasses.replace(plan, config=config)
    if count == 1:
        return run(plan, callback)
    open_pool(config.env)  # opened files are cached, so the ranks share one reading of them
    with contextlib.closing(Team("fork")) as team, contextlib.closing(ForkLink(count)) as link:
        others = [
            team.start(f"rank {rank}", _Rank, plan, callback, link, rank).submit("run")
            for rank in range(1, count)
        ]
        link.become(0)
        try:
            return run(plan, callback, link)
        except RankLostError:
            link.close()  # which ends the wait of those that are left
            for reply in others:
                with contextlib.suppress(RankLostError):
                    reply()  # raises what ended that rank
            raise


def rank_count(config: RunConfig) -> int:
    """How many ranks to fork into, this process included."""
    wanted, obstacle = config.train.ranks, _why_no_forks(config)
    if under_launcher():
        return 1
    if obstacle and wanted > 1:
        raise ConfigError(f"train.ranks is {wanted}, but {obstacle}: set it to 0 or 1")
    if obstacle or wanted:
        return max(wanted, 1)
    useful = max((config.train.steps or math.inf) / STEPS_PER_RANK, 2)
    return max(int(min(available_cores() / config.env.num_threads, useful, MOST_RANKS)), 1)


def _why_no_forks(config: RunConfig) -> str | None:
    if sys.platform != "linux":
        return "only on Linux are ranks started without torchrun"
    if multiprocessing.current_process().daemon:
        return "a daemonic process cannot start others"
    if config.vec.backend != "serial":
        return f"the {config.vec.backend} back end has workers of its own"
    if config.train.threads > 1:
        return "torch's threads do not survive a fork, so train.threads must be 1"
    if config.train.device != "cpu" and torch.cuda.is_available():
        return "ranks on GPUs are started by torchrun"
    return None


class _Rank:
    def __init__(self, plan: Plan, callback: Callback | None, link: ForkLink, rank: int) -> None:
        link.become(rank)
        self._plan, self._callback, self._link = plan, callback, link

    def run(self) -> None:
        with contextlib.closing(self._link):
            run(self._plan, self._callback, self._link)
