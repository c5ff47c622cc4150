"""Workers that are Ray actors, which may live on other machines."""

import contextlib
import functools
from collections.abc import Callable
from types import ModuleType
from typing import Any

from drive.errors import WorkerError
from drive.workers.host import CLOSE_SECONDS, Host, pack
from drive.workers.outcome import Outcome, Reply, attempt, unwrap


class _ActorHost(Host):
    def answer(self, request: bytes) -> Outcome:
        return attempt_on_ray(self.perform, request)


def dumps_for_ray(value: Any) -> bytes:
    """By Ray's own pickler, which remembers the classes that it has carried by value."""
    from ray import cloudpickle

    return cloudpickle.dumps(value)


def attempt_on_ray(function: Callable[[Any], Any], item: Any) -> Outcome:
    return attempt(function, item, dumps_for_ray)


def fetch(ray: ModuleType, reference: Any, job: str) -> Any:
    """The result of an `attempt_on_ray`. `job` says what it was about."""
    try:
        outcome = ray.get(reference)
    except ray.exceptions.RayActorError as error:
        raise WorkerError(f"the Ray worker for {job} died") from error
    except ray.exceptions.RayError as error:
        reason = str(error).strip().splitlines()[-1]
        raise WorkerError(f"Ray could not finish {job}: {reason}") from error
    return unwrap(outcome)


class Team:
    """Actors on the Ray that is connected now."""

    def __init__(self, ray: ModuleType) -> None:
        self.ray = ray
        self._connection = self._current_connection()
        self._actors: list[Any] = []
        # No CPU is reserved: otherwise more workers than CPUs would wait for ever.
        self._kind = ray.remote(num_cpus=0, scheduling_strategy="SPREAD")(_ActorHost)

    def start(self, job: str, build: Callable[[], Any]) -> "Worker":
        """Add a worker that holds `build()`."""
        self._actors.append(self._kind.remote(pack(build, dumps_for_ray)))
        return Worker(self, job, self._actors[-1])

    def check_connected(self) -> None:
        if self._current_connection() != self._connection:
            raise WorkerError("Ray was shut down, and its workers with it")

    def close(self) -> None:
        with contextlib.suppress(WorkerError):
            self.check_connected()
            closing = [actor.close.remote() for actor in self._actors]
            try:
                self.ray.wait(closing, num_returns=len(closing), timeout=CLOSE_SECONDS)
            finally:
                for actor in self._actors:
                    self.ray.kill(actor)

    def _current_connection(self) -> str | None:
        """Without a connection, most calls to Ray would start a new cluster."""
        if not self.ray.is_initialized():
            return None
        context = self.ray.get_runtime_context()
        return f"{context.gcs_address} {context.get_job_id()}"


class Worker:
    """One actor of a team. `job` says what it works on, for the message about its death."""

    def __init__(self, team: Team, job: str, actor: Any) -> None:
        self._team, self.job, self.actor = team, job, actor

    def submit(self, method: str, *arguments: Any) -> Reply:
        """Call a method of the worker's object, after all that was submitted before."""
        self._team.check_connected()
        request = pack((method, arguments), dumps_for_ray)
        return functools.partial(self._fetch, self.actor.answer.remote(request))

    def _fetch(self, reference: Any) -> Any:
        self._team.check_connected()
        return fetch(self._team.ray, reference, self.job)
