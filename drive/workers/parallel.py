"""A parallel `map` that keeps the order, on local processes or on a Ray cluster."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import redirect_stdout
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from drive.errors import ConfigError, WorkerError, require
from drive.workers.outcome import Outcome, attempt, unwrap

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 8  # items begun per worker beyond the one awaited, which bounds the results held
_RAY_RETRIES = 3


def available_cores() -> int:
    """The cores that this process may use, which in a container can be fewer than exist."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ordered_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    workers: int,
    ray_address: str | None = None,
) -> Generator[Result, None, None]:
    """Yield `function(item)` for each item in turn. An exception is raised at its item's turn.

    The function and the items must be picklable. One worker means this process. With
    `ray_address`, every CPU of that cluster is used, and an item whose worker dies is run again;
    standard output goes to standard error meanwhile. Closing the generator ends the work.
    """
    if workers < 1:
        raise ConfigError(f"workers must be at least 1, got {workers}")
    if ray_address is not None:
        return _on_ray(function, items, ray_address)
    if workers == 1:
        return (function(item) for item in items)
    return _on_processes(function, items, workers)


def _serve(connection: Connection, function: Callable[[Any], Any]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    try:
        while True:
            connection.send(attempt(function, connection.recv()))
    except (EOFError, ConnectionError):
        return


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


class _Worker:
    """A process with a pipe of its own.

    The standard pools share one result pipe, and hang if a worker is killed while it writes.
    """

    def __init__(self, function: Callable[[Any], Any]) -> None:
        context = multiprocessing.get_context("spawn")  # a fork is unsafe once threads run
        self.connection, theirs = context.Pipe()
        self.process = context.Process(target=_serve, args=(theirs, function), daemon=True)
        self.process.start()
        theirs.close()
        self.turn = 0
        self.item: Any = None

    def begin(self, turn: int, item: Any) -> None:
        self.turn, self.item = turn, item
        try:
            self.connection.send(item)
        except OSError:
            raise self._death() from None

    def finish(self) -> Outcome:
        try:
            return self.connection.recv()
        except (EOFError, OSError):
            raise self._death() from None

    def stop(self) -> None:
        self.process.kill()
        self.process.join()
        self.connection.close()

    def _death(self) -> WorkerError:
        self.process.join(5)
        code = self.process.exitcode or 0
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        hint = "; if memory ran out, use fewer workers" if code == -signal.SIGKILL else ""
        return WorkerError(f"the worker process for {self.item!s:.300} {how}{hint}")


def _on_processes(
    function: Callable[[Item], Result], items: Iterable[Item], count: int
) -> Generator[Result, None, None]:
    todo = enumerate(items)
    idle: list[_Worker] = []
    busy: dict[Any, _Worker] = {}
    finished: dict[int, Outcome] = {}
    turn = 0
    try:
        while True:
            while len(busy) < count and len(busy) + len(finished) < _AHEAD * count:
                if (task := next(todo, None)) is None:
                    break
                worker = idle.pop() if idle else _Worker(function)
                busy[worker.connection] = worker
                worker.begin(*task)
            if turn in finished:
                yield unwrap(finished.pop(turn))
                turn += 1
            elif busy:
                for connection in wait(list(busy)):
                    finished[busy[connection].turn] = busy[connection].finish()
                    idle.append(busy.pop(connection))
            else:
                return
    finally:
        for worker in [*idle, *busy.values()]:
            worker.stop()


def _on_ray(
    function: Callable[[Item], Result], items: Iterable[Item], address: str
) -> Generator[Result, None, None]:
    ray = require("ray", "ray", "Running on a Ray cluster")
    from drive.workers.ray_runtime import connect

    running: deque[tuple[Item, Any]] = deque()

    def oldest() -> Result:
        item, reference = running.popleft()
        try:
            outcome = ray.get(reference)
        except ray.exceptions.RayError as error:
            reason = str(error).strip().splitlines()[-1]
            raise WorkerError(f"Ray could not finish {item!s:.300}: {reason}") from error
        return unwrap(outcome)

    # Ray announces a dead worker on standard output, where it would spoil a command's JSON.
    with redirect_stdout(sys.stderr), connect(address):
        task = ray.remote(num_cpus=1, max_retries=_RAY_RETRIES)(attempt)
        shared = ray.put(function)
        window = _AHEAD * max(1, int(ray.cluster_resources().get("CPU", 1)))
        try:
            for item in items:
                running.append((item, task.remote(shared, item)))
                if len(running) >= window:
                    yield oldest()
            while running:
                yield oldest()
        finally:
            for _, reference in running:
                ray.cancel(reference)
