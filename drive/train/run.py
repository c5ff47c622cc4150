"""A training run from start to end: updates, logs, checkpoints and interruptions."""

import contextlib
import signal
import threading
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from tqdm import tqdm

from drive.errors import DriveError, FormatError
from drive.policies.network import MisfitError
from drive.stats import EpisodeMeans
from drive.storage.checkpoint import CHECKPOINT_FILE, Position
from drive.system.progress import Progress
from drive.train.budget import Budget
from drive.train.curve import figure_class
from drive.train.folder import RunFolder, claim_numbered
from drive.train.loggers import check_loggers, open_loggers
from drive.train.plan import Plan
from drive.train.ppo import Trainer
from drive.train.ranks import Ranks

RECENT_UPDATES = 20  # behind the score that is shown and reported


@dataclass(frozen=True)
class Outcome:
    result: dict[str, Any]  # what `drive train --json` prints
    signal: int  # the one that ended the run early, or 0
    rank: int


def run(plan: Plan) -> Outcome:
    config, start = plan.config, plan.start
    check_loggers(config.train)
    figure_class()  # a missing package should show now, not at the first checkpoint
    with Ranks(config.train.device) as ranks, contextlib.ExitStack() as stack:
        position = start.meta.position if start else Position()
        positions = ranks.gather(position)
        with ranks.together():
            if any(other != position for other in positions):
                raise DriveError(f"the ranks read different checkpoints in {plan.out}")
            try:
                trainer = stack.enter_context(contextlib.closing(Trainer(config, ranks, start)))
            except MisfitError as error:
                raise FormatError(f"{plan.out}/{CHECKPOINT_FILE}: damaged: {error}") from None
        signals = stack.enter_context(_deferred_signals())
        with ranks.together():
            outputs = _Outputs(trainer, plan, position, stack) if ranks.rank == 0 else None
        return _run_updates(trainer, position, outputs, signals)


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Note Ctrl-C and SIGTERM instead of dying in mid-update. A third one is obeyed at once."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        received.append(number)
        if len(received) >= 3:  # launchers pass on a signal that their children also got
            raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Outputs:
    """Everything that is written or shown, which only the first rank does."""

    def __init__(
        self, trainer: Trainer, plan: Plan, at: Position, stack: contextlib.ExitStack
    ) -> None:
        self.out = out = plan.out or claim_numbered()
        config = trainer.run_config
        self._trainer, self._budget, self._saved_at = trainer, Budget(config.train), at.seconds
        first = trainer.checkpoint(at.seconds)
        self._folder = stack.enter_context(RunFolder(out, config, first, plan.start is not None))
        self._log = stack.enter_context(open_loggers(config, out, at.steps))
        progress = Progress("train", self._budget.total, self._budget.unit, self._budget.units(at))
        self._progress = stack.enter_context(progress)

    def report(self, at: Position, row: dict[str, Any], score: float | None) -> None:
        self._folder.log(row)
        self._log(row)
        notes = ["no score yet" if score is None else f"score {score:.3f}"]
        if self._budget.unit != "steps":
            notes.append(f"{tqdm.format_sizeof(at.steps)} steps")
        notes.append(f"{tqdm.format_sizeof(at.steps / at.seconds)} steps/s")
        self._progress.advance(self._budget.units(at) - self._progress.done, ", ".join(notes))
        if at.seconds - self._saved_at >= self._trainer.run_config.train.checkpoint_seconds:
            self.save(at, last=False)

    def save(self, at: Position, last: bool) -> None:
        self._saved_at = at.seconds
        self._folder.save(self._trainer.checkpoint(at.seconds), last)


def _run_updates(
    trainer: Trainer, at: Position, outputs: _Outputs | None, signals: list[int]
) -> Outcome:
    budget = Budget(trainer.run_config.train)
    origin = time.monotonic() - at.seconds
    history: deque[dict[str, float]] = deque(maxlen=RECENT_UPDATES)
    stop = 0
    try:
        while budget.share(at) < 1 and not stop:
            own = _means(trainer.collect()).means()
            losses = trainer.learn(budget.share(at))
            # The first rank's clock and any rank's signal count, so that all stop together.
            gathered = trainer.ranks.gather((own, time.monotonic() - origin, signals[:1]))
            means, clocks, received = zip(*gathered, strict=True)
            stop = max(max(received), default=0)
            before, at = at, Position(trainer.steps, trainer.updates, clocks[0])
            episodes = _means(means)
            history.append(episodes.means())
            speed = (at.steps - before.steps) / (at.seconds - before.seconds)
            row = {"update": at.updates, "steps": at.steps, "seconds": round(at.seconds, 3)}
            row |= {"steps_per_second": round(speed), **episodes.report(), **losses}
            with trainer.ranks.together():
                if outputs:
                    outputs.report(at, row, _means(history).report()["score"])
    except Exception:  # such as a dead worker: what was learnt until then is sound
        if outputs and trainer.is_finite():
            outputs.save(at, last=False)
        raise
    with trainer.ranks.together():
        if outputs:
            outputs.save(at, last=True)
    result = _means(history).report() | {
        "out": trainer.ranks.gather(outputs and str(outputs.out))[0],
        "steps": at.steps,
        "updates": at.updates,
        "seconds": round(at.seconds, 3),
        "agent_steps_per_second": round(at.steps / at.seconds),
        "interrupted": bool(stop),
    }
    return Outcome(result, stop, trainer.ranks.rank)


def _means(infos: Any) -> EpisodeMeans:
    episodes = EpisodeMeans()
    episodes.add(info for info in infos if info["n"])
    return episodes
