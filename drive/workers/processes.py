"""Workers that are processes on this machine, as the caller sees them.

Each has a pipe of its own. The pools of loky and of the standard library share one for results, so
they hang if a worker is killed while it writes, and cannot say what a dead worker was doing.
"""

import contextlib
import multiprocessing
import os
import pickle
import select
import signal
import sys
import time
import weakref
from collections.abc import Callable, Iterable
from typing import Any

import cloudpickle

from drive.errors import WorkerError
from drive.workers.child import serve
from drive.workers.host import CLOSE_SECONDS, Host, pack
from drive.workers.outcome import Outcome, Reply, unwrap

MAX_UNANSWERED = 8  # small requests: few enough that a pipe is never full in both directions


class Team:
    """Processes that fail together: whoever waits for one learns of the death of any.

    They start by `method`, or else by `multiprocessing`'s current start method. "loky" starts a new
    interpreter that does not run the user's script again.
    """

    def __init__(self, method: str | None = None) -> None:
        # Asking for the default context would fix the program's start method for good.
        method = method or multiprocessing.get_start_method(allow_none=True)
        self._method = method or multiprocessing.get_all_start_methods()[0]
        # What a script or a notebook defines travels by value, unless the workers have it too.
        has_script = self._method != "loky" and hasattr(sys.modules["__main__"], "__file__")
        self.dumps = pickle.dumps if has_script or self._method == "fork" else cloudpickle.dumps
        self._owner = os.getpid()
        self._workers: dict[int, Worker] = {}  # by sentinel, which is readable after a death

    def start(self, job: str, build: Callable[..., Any], *arguments: Any) -> "Worker":
        """Add a worker that holds `build(*arguments)`. The arguments may hold shared memory."""
        host = Host(build if self._method == "fork" else pack(build, self.dumps), *arguments)
        ours, theirs = multiprocessing.Pipe()
        with theirs:
            args = theirs, host, self.dumps, self._method != "forkserver"
            process = self._process(target=serve, args=args, daemon=True)
            process.start()
        worker = self._workers[process.sentinel] = Worker(self, job, process, ours)
        return worker

    def _process(self, **keywords: Any) -> Any:
        if self._method != "loky":
            context: Any = multiprocessing.get_context(self._method)
            return context.Process(**keywords)
        from loky.backend.process import LokyProcess  # It is slow to import.

        # With more BLAS threads each worker spins on every core, and two are slower than one.
        threads = os.environ.get("OPENBLAS_NUM_THREADS", "1")
        return LokyProcess(env={"OPENBLAS_NUM_THREADS": threads}, **keywords)

    def receive(self, workers: Iterable["Worker"]) -> list["Worker"]:
        """Wait until some of these workers have answered a request, and give those."""
        arrivals = select.poll()  # lighter than `multiprocessing.connection.wait`
        pipes = {worker.connection.fileno(): worker for worker in workers}
        for source in (*pipes, *self._workers):
            arrivals.register(source, select.POLLIN)
        ready = [source for source, _ in arrivals.poll()]
        for source in ready:
            if source in self._workers:
                raise self._workers[source].death()
        for source in ready:
            pipes[source].read()
        return [pipes[source] for source in ready]

    def close(self, patience: float = CLOSE_SECONDS) -> None:
        """Ask the workers to end, and kill those that have not after `patience` seconds."""
        if os.getpid() != self._owner:  # a fork of the caller is exiting
            return
        workers, self._workers = self._workers.values(), {}
        try:
            for worker in workers if patience else ():
                with contextlib.suppress(OSError):
                    worker.connection.send(None)
            deadline = time.monotonic() + patience
            for worker in workers:
                worker.process.join(max(0, deadline - time.monotonic()))
        finally:
            for worker in workers:
                if worker.process.is_alive():  # loky's processes have no `kill`.
                    os.kill(worker.process.pid, signal.SIGKILL)
            for worker in workers:
                worker.process.join()
                worker.connection.close()


class _Answer:
    outcome: Outcome | None = None


class Worker:
    """One process of a team. `job` says what it works on, for the message about its death.

    Answers are numbered, so those that nobody waits for any more, as after Ctrl-C, do no harm.
    """

    def __init__(self, team: Team, job: str, process: Any, connection: Any) -> None:
        self._team, self.job, self.process, self.connection = team, job, process, connection
        self._asked = self._answered = 0
        self._awaited = weakref.WeakValueDictionary[int, _Answer]()

    def submit(self, method: str, *arguments: Any, small: bool = False) -> Reply:
        """Call a method of the worker's object, after all that was submitted before.

        Unless the request is known to be `small`, it waits for an empty pipe.
        """
        request = pack((method, arguments), self._team.dumps)
        while self._asked - self._answered > (MAX_UNANSWERED if small else 0):
            self._team.receive([self])
        try:
            self.connection.send_bytes(pickle.dumps((self._asked + 1, request)))
        except OSError:
            raise self.death() from None
        self._asked += 1
        answer = self._awaited[self._asked] = _Answer()

        def reply() -> Any:
            while answer.outcome is None:
                self._team.receive([self])
            return pickle.loads(unwrap(answer.outcome))

        return reply

    def read(self) -> None:
        """Take the next answer from the pipe."""
        try:
            self._answered, outcome = self.connection.recv()
        except (EOFError, OSError):
            raise self.death() from None
        if answer := self._awaited.get(self._answered):
            answer.outcome = outcome

    def death(self) -> WorkerError:
        self.process.join(5)
        code = self.process.exitcode or 0
        how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
        hint = "; if memory ran out, use fewer workers" if code == -signal.SIGKILL else ""
        return WorkerError(f"the worker process for {self.job} {how}{hint}")
