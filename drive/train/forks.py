"""Using the machine's cores: further ranks, as forks of the process that was started.

A fork has torch, the scenes and the user's classes without loading or unpickling them.
"""

import contextlib

from drive.env.pool import open_pool
from drive.train.cores import fitted_to_machine
from drive.train.links import ForkLink, RankLostError
from drive.train.plan import Plan
from drive.train.run import Outcome, run
from drive.train.update import Callback
from drive.workers.processes import Team


def run_on_cores(plan: Plan, callback: Callback | None) -> Outcome:
    """This process is the first rank."""
    plan = fitted_to_machine(plan)
    count = plan.config.train.ranks // plan.merged_ranks
    if count == 1:
        return run(plan, callback)
    open_pool(plan.config.env)  # opened files are cached, so the ranks share one reading of them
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


class _Rank:
    def __init__(self, plan: Plan, callback: Callback | None, link: ForkLink, rank: int) -> None:
        link.become(rank)
        self._plan, self._callback, self._link = plan, callback, link

    def run(self) -> None:
        with contextlib.closing(self._link):
            run(self._plan, self._callback, self._link)
