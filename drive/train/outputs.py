"""Everything that a run writes or shows, which only the first rank does."""

import contextlib
from typing import Any

from tqdm import tqdm

from drive.stats import main_score
from drive.storage.checkpoint import BEST_FILE, Position
from drive.terminal.progress import Progress
from drive.train.budget import Budget
from drive.train.folder import RunFolder, claim_numbered
from drive.train.loggers import open_loggers
from drive.train.plan import Plan
from drive.train.ppo import Trainer
from drive.train.validation import Validation


class Outputs:
    def __init__(
        self, trainer: Trainer, plan: Plan, at: Position, stack: contextlib.ExitStack
    ) -> None:
        config, first = plan.config, trainer.checkpoint(at.seconds)
        self._trainer, self._budget, self._saved_at = trainer, Budget(config.train), at.seconds
        self._validation = None
        if config.train.eval_map_dir:  # before the folder, which bad scenes must not leave behind
            self._validation = Validation(plan, first)
        self._out = out = plan.out or claim_numbered()
        self._folder = stack.enter_context(RunFolder(out, config, first, plan.start is not None))
        if self._validation:
            self._validation.resume(out / BEST_FILE)
        self._log = stack.enter_context(open_loggers(config, out, at.steps))
        progress = Progress("train", self._budget.total, self._budget.unit, self._budget.units(at))
        self._progress = stack.enter_context(progress)

    def validate(self, at: Position) -> dict[str, Any]:
        assert self._validation
        checkpoint = self._trainer.checkpoint(at.seconds)
        return self._validation.validate(checkpoint, self._out / BEST_FILE)

    def report(self, at: Position, row: dict[str, Any], score: float | None) -> None:
        self._folder.log(row)
        self._log(row)
        notes = ["no score yet" if score is None else f"{main_score(row)} {score:.3f}"]
        if self._validation and self._validation.best_score is not None:
            notes.append(f"best validation {self._validation.best_score:.3f}")
        if self._budget.unit != "steps":
            notes.append(f"{tqdm.format_sizeof(at.steps)} steps")
        notes.append(f"{tqdm.format_sizeof(at.steps / at.seconds)} steps/s")
        self._progress.advance(self._budget.units(at) - self._progress.done, ", ".join(notes))
        due = at.seconds - self._saved_at >= self._trainer.run_config.train.checkpoint_seconds
        if due or "eval_score" in row:  # or a kill could drop the line that best.npz belongs to
            self.save(at, last=False)

    def save(self, at: Position, last: bool) -> None:
        self._saved_at = at.seconds
        self._folder.save(self._trainer.checkpoint(at.seconds), last)

    def result(self) -> dict[str, Any]:
        best = {"best_eval_score": self._validation.best_score} if self._validation else {}
        return {"out": str(self._out), **best}
