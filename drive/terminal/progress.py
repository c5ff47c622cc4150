"""One progress display for every command: a bar on a terminal, plain lines elsewhere."""

import sys
import time
from typing import Self

from tqdm import tqdm

from drive.terminal.console import tell, unless_closed

PLAIN_SECONDS = 10.0
_FORMAT = "{desc} {percentage:3.0f}%{bar} {n_fmt}/{total_fmt} {unit}, {remaining} left{postfix}"


class Progress:
    """Counts from `done` to `total` on standard error, and never past it."""

    def __init__(self, label: str, total: int, unit: str, done: int = 0) -> None:
        self.total, self.done = total, min(done, total)
        self._label, self._unit, self._note = label, unit, ""
        self._first, self._printed = self.done, -1
        self._started = self._printed_at = time.monotonic()
        self._bar = None
        with unless_closed():
            if total and sys.stderr is not None and sys.stderr.isatty():
                layout = _FORMAT.replace("{bar}", " |{bar}|")
                self._bar = tqdm(
                    desc=label, total=total, initial=self.done, unit=unit, bar_format=layout
                )

    def advance(self, count: int = 1, note: str | None = None) -> None:
        """Count `count` more units; `note` replaces the text at the end of the line."""
        count = min(count, self.total - self.done)
        self.done += count
        self._note = self._note if note is None else note
        if self._bar is not None:
            self._bar.set_postfix_str(self._note, refresh=False)
            with unless_closed():
                self._bar.update(count)
        elif self.total and time.monotonic() - self._printed_at >= PLAIN_SECONDS:
            self._print()

    def close(self) -> None:
        if self._bar is not None:
            with unless_closed():
                self._bar.close()
        elif self.total and self._printed != self.done:
            self._print()

    def _print(self) -> None:
        self._printed, self._printed_at = self.done, time.monotonic()
        line = tqdm.format_meter(
            self.done,
            self.total,
            self._printed_at - self._started,
            prefix=self._label,
            unit=self._unit,
            initial=self._first,
            postfix=self._note,
            bar_format=_FORMAT.replace("{bar}", ""),
        )
        tell(line)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception: object, *details: object) -> None:
        if exception is None or self._bar is not None:
            self.close()
