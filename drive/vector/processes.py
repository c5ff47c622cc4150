"""The back end whose workers are local processes that write into shared memory."""

import contextlib
import multiprocessing
import os
import pickle
import select
import time
import weakref
from typing import Any

from drive.errors import WorkerError
from drive.vector.base import Reply, Vector, puffer_vector
from drive.vector.shard import Buffers, Recipe
from drive.vector.worker import SharedBuffers, serve
from drive.workers.outcome import unwrap

MAX_UNANSWERED = 8  # few enough that a pipe is never full in both directions at once
CLOSE_SECONDS = 1.0


class _Answer:
    outcome: tuple[bytes, Exception | None] | None = None


class _Worker:
    """The caller's end of a worker. Answers are numbered, so abandoned ones do no harm."""

    def __init__(
        self, recipe: Recipe, ids: range, shared: SharedBuffers, team: list["_Worker"]
    ) -> None:
        # Asking for the default context would fix the program's start method for good.
        method = multiprocessing.get_start_method(allow_none=True)
        method = method or multiprocessing.get_all_start_methods()[0]
        context: Any = multiprocessing.get_context(method)
        self.connection, theirs = context.Pipe()
        with theirs:
            args = theirs, recipe, ids, shared, method != "forkserver"
            self.process = context.Process(target=serve, args=args, daemon=True)
            self.process.start()
        self._ids, self._team = ids, team
        self._asked, self._answered = 0, -1
        self._awaited = weakref.WeakValueDictionary[int, _Answer]()
        self.started = self._expect()

    def submit(self, method: str, args: tuple[Any, ...]) -> Reply:
        # Only steps are known to be small messages; any other waits for an empty pipe.
        while self._asked - self._answered > (MAX_UNANSWERED if method == "step" else 0):
            self._receive()
        try:
            self.connection.send_bytes(pickle.dumps((self._asked + 1, (method, args))))
        except OSError:
            raise self._death() from None
        self._asked += 1
        return self._expect()

    def _expect(self) -> Reply:
        answer = self._awaited[self._asked] = _Answer()

        def reply() -> Any:
            while answer.outcome is None:
                self._receive()
            return pickle.loads(unwrap(answer.outcome))

        return reply

    def _receive(self) -> None:
        arrivals = select.poll()  # lighter than `multiprocessing.connection.wait`
        sentinels = {worker.process.sentinel: worker for worker in self._team}
        for source in (self.connection.fileno(), *sentinels):
            arrivals.register(source, select.POLLIN)
        for ready, _ in arrivals.poll():
            if ready in sentinels:
                raise sentinels[ready]._death()
        try:
            self._answered, outcome = self.connection.recv()
        except (EOFError, OSError):
            raise self._death() from None
        if answer := self._awaited.get(self._answered):
            answer.outcome = outcome

    def _death(self) -> WorkerError:
        self.process.join(CLOSE_SECONDS)
        code = self.process.exitcode or 0
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        return WorkerError(
            f"the worker for envs {self._ids[0]} to {self._ids[-1]} (process {self.process.pid}) "
            f"{how}, so the vector is closed"
        )


def _stop(workers: list[_Worker], owner: int) -> None:
    if os.getpid() != owner:  # a fork of the caller is exiting
        return
    try:
        for worker in workers:
            with contextlib.suppress(OSError):
                worker.connection.send(None)
        deadline = time.monotonic() + CLOSE_SECONDS
        for worker in workers:
            worker.process.join(max(0, deadline - time.monotonic()))
    finally:
        for worker in workers:
            worker.process.kill()
        for worker in workers:
            worker.process.join()
            worker.connection.close()
        workers.clear()


class Multiprocessing(Vector, puffer_vector.Multiprocessing):  # type: ignore[name-defined]
    """`processes` lists the workers. They start by `multiprocessing`'s current start method."""

    def _start(self, resources: contextlib.ExitStack) -> Buffers:
        shared = SharedBuffers(self._recipe, self.num_environments)
        self._workers: list[_Worker] = []
        resources.callback(_stop, self._workers, os.getpid())
        for ids in self._shards:
            self._workers.append(_Worker(self._recipe, ids, shared, self._workers))
        self.processes = [worker.process for worker in self._workers]
        for worker in self._workers:
            worker.started()
        return shared.arrays()

    def _submit(self, worker: int, method: str, ids: Any, *args: Any) -> Reply:
        return self._workers[worker].submit(method, (ids, *args))
