"""A training run from start to end: updates, logs, checkpoints and interruptions."""

import contextlib
import signal
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from drive.errors import FormatError
from drive.policies.network import MisfitError
from drive.stats import EpisodeMeans, averageable, main_score
from drive.storage.checkpoint import CHECKPOINT_FILE, Position
from drive.terminal.console import tell
from drive.train.budget import Budget
from drive.train.curve import figure_class
from drive.train.links import Link
from drive.train.loggers import check_loggers
from drive.train.outputs import Outputs
from drive.train.plan import Plan
from drive.train.ppo import Trainer
from drive.train.ranks import Ranks
from drive.train.update import Callback, Update

RECENT_UPDATES = 20  # behind the score that is shown and reported


@dataclass(frozen=True)
class Outcome:
    result: dict[str, Any]  # what `drive train --json` prints
    signal: int  # the one that ended the run early, or 0
    rank: int


def run(plan: Plan, callback: Callback | None, link: Link | None = None) -> Outcome:
    config, start = plan.config, plan.start
    check_loggers(config.train)
    figure_class()  # a missing package should show now, not at the first checkpoint
    with Ranks(config.train.device, link) as ranks, contextlib.ExitStack() as stack:
        position = start.meta.position if start else Position()
        with ranks.together():
            try:
                trainer = stack.enter_context(contextlib.closing(Trainer(plan, ranks)))
            except MisfitError as error:
                file = f"{plan.out}/{CHECKPOINT_FILE}" if start else config.train.init
                raise FormatError(f"{file}: damaged: {error}") from None
        if ranks.rank == 0:
            _announce(trainer)
        began = time.monotonic()
        cloned = trainer.clone_policy() if plan.clone_only else 0
        if not plan.clone_only and Budget(config.train).share(position) < 1:
            trainer.make_anchor()
        cloning_seconds = time.monotonic() - began
        signals = stack.enter_context(_deferred_signals())
        with ranks.together():
            outputs = Outputs(trainer, plan, position, stack) if ranks.rank == 0 else None
        if plan.clone_only:
            result = _finish(trainer, Position(0, 0, cloning_seconds), outputs, [], 0)
            return Outcome(result | {"cloned_steps": cloned}, 0, ranks.rank)
        return _run_updates(trainer, position, cloning_seconds, outputs, signals, callback)


def _announce(trainer: Trainer) -> None:
    device, cores = trainer.hardware().values()
    dtype = str(trainer.policy.input_type).removeprefix("torch.")
    tell(f"training on {device} in {dtype}, with {cores} core{'s' * (cores > 1)}")


@contextlib.contextmanager
def _deferred_signals() -> Iterator[list[int]]:
    """Note a signal to end instead of dying in mid-update. A third one is obeyed at once."""
    received: list[int] = []

    def note(number: int, frame: object) -> None:
        received.append(number)
        if len(received) >= 3:  # launchers pass on a signal that their children also got
            raise KeyboardInterrupt

    in_main = threading.current_thread() is threading.main_thread()
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, note) for number in numbers if in_main}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _run_updates(
    trainer: Trainer,
    at: Position,
    cloning_seconds: float,
    outputs: Outputs | None,
    signals: list[int],
    callback: Callback | None,
) -> Outcome:
    ranks, budget = trainer.ranks, Budget(trainer.run_config.train)
    origin = time.monotonic() - at.seconds - cloning_seconds
    history: deque[dict[str, float]] = deque(maxlen=RECENT_UPDATES)
    stop, task = 0, trainer.run_config.env.task
    try:
        while budget.share(at) < 1 and not stop:
            infos = trainer.collect()
            losses = trainer.learn(budget.share(at))
            # The first rank's clock and any rank's signal count, so that all stop together.
            gathered = ranks.gather((_means(infos).means(), time.monotonic() - origin, signals[:1]))
            means, clocks, received = zip(*gathered, strict=True)
            stop = max(max(received), default=0)
            before, at = at, Position(trainer.steps, trainer.updates, clocks[0])
            episodes = _means(means)
            history.append(episodes.means())
            speed = (at.steps - before.steps) / (at.seconds - before.seconds)
            row = {"update": at.updates, "steps": at.steps, "seconds": round(at.seconds, 3)}
            row |= {"steps_per_second": round(speed), **episodes.report(task), **losses}
            if budget.validations(at) > budget.validations(before) and not stop:
                with ranks.together():
                    figures = outputs.validate(at) if outputs else {}
                row |= ranks.gather(figures)[0]
                origin = time.monotonic() - at.seconds  # validation is no training time
            update = Update(dict(row), infos, trainer.vec, ranks.rank)
            with ranks.together():
                if outputs:
                    outputs.report(at, row, _means(history).means().get(main_score(row)))
                if callback:
                    callback(update)
            if callback and any(ranks.gather(update.stopped)):
                break
    except Exception:  # such as a dead worker: what was learnt until then is sound
        if outputs and trainer.is_finite():
            outputs.save(at, last=False)
        raise
    return Outcome(_finish(trainer, at, outputs, history, stop), stop, ranks.rank)


def _finish(
    trainer: Trainer, at: Position, outputs: Outputs | None, history: Iterable[Any], stop: int
) -> dict[str, Any]:
    """Save the run, and give its result."""
    ranks = trainer.ranks
    with ranks.together():
        if outputs:
            outputs.save(at, last=True)
    return _means(history).report(trainer.run_config.env.task) | {
        **ranks.gather(outputs.result() if outputs else {})[0],
        "steps": at.steps,
        "updates": at.updates,
        "seconds": round(at.seconds, 3),
        "agent_steps_per_second": round(at.steps / at.seconds),
        **trainer.hardware(),
        "interrupted": bool(stop),
    }


def _means(infos: Any) -> EpisodeMeans:
    episodes = EpisodeMeans()
    episodes.add(averageable(infos))
    return episodes
