"""Ending on SIGTERM and SIGHUP as on Ctrl-C, so that unfinished files and workers are removed."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Iterator


class Stopped(KeyboardInterrupt):
    def __init__(self, number: int) -> None:
        super().__init__(number)
        self.signal = signal.Signals(number)


@contextlib.contextmanager
def stopping_on_signals() -> Iterator[None]:
    """Raise `Stopped` on either signal. One that is ignored, as under `nohup`, stays so."""
    process = os.getpid()

    def stop(number: int, frame: object) -> None:
        if os.getpid() != process:  # a forked worker, which has nothing to remove
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        elif not isinstance(sys.exception(), Stopped):  # a second must not cut the tidying short
            raise Stopped(number)

    in_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGHUP) if in_main else ()
    taken = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, stop)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
