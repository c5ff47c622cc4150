"""A parallel `map` that keeps the order, on local processes or on a Ray cluster."""

import functools
import platform
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import redirect_stdout
from itertools import islice
from typing import Any, TypeVar

from drive.errors import ConfigError, DriveError, WorkerError, require
from drive.workers import processes
from drive.workers.actors import attempt_on_ray, dumps_for_ray, fetch
from drive.workers.host import pack, unpack
from drive.workers.outcome import Reply
from drive.workers.ray_runtime import cluster_cpus, connect

Item = TypeVar("Item")
Result = TypeVar("Result")

_AHEAD = 8  # items begun per worker beyond the one awaited, which bounds the results held
_RAY_RETRIES = 3


def available_cores() -> int:
    """The cores that this process may use, which in a container can be fewer than exist."""
    import loky  # It is slow to import.

    return loky.cpu_count()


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


def _on_processes(
    function: Callable[[Item], Result], items: Iterable[Item], count: int
) -> Generator[Result, None, None]:
    team = processes.Team("loky")  # A fork is unsafe once threads run.
    build = functools.partial(functools.partial, function)  # gives something to call
    todo = iter(items)
    idle: list[processes.Worker] = []
    busy: dict[processes.Worker, Reply] = {}
    begun: deque[Reply] = deque()
    try:
        while True:
            for item in islice(todo, min(count - len(busy), _AHEAD * count - len(begun))):
                worker = idle.pop() if idle else team.start("", build)
                worker.job = _describe(item)
                busy[worker] = worker.submit("__call__", item)
                begun.append(busy[worker])
            if not begun:
                return
            if begun[0] in busy.values():
                for worker in team.receive(busy):
                    del busy[worker]
                    idle.append(worker)
            else:
                yield begun.popleft()()
    finally:
        team.close(patience=0)


def _on_ray(
    function: Callable[[Item], Result], items: Iterable[Item], address: str
) -> Generator[Result, None, None]:
    """As tasks and not on actors, so that Ray can share out CPUs and run lost items again."""
    ray = require("ray", "ray", "Running on a Ray cluster")
    running: deque[tuple[Any, str]] = deque()
    # Ray announces a dead worker on standard output, where it would spoil a command's JSON.
    with redirect_stdout(sys.stderr), connect(address):
        task = ray.remote(num_cpus=1, max_retries=_RAY_RETRIES)(attempt_on_ray)
        shared = ray.put(functools.partial(_call_on_node, pack(function, dumps_for_ray)))
        window = _AHEAD * cluster_cpus(ray)
        try:
            for item in items:
                running.append((task.remote(shared, item), _describe(item)))
                if len(running) >= window:
                    yield fetch(ray, *running.popleft())
            while running:
                yield fetch(ray, *running.popleft())
        finally:
            for reference, _ in running:
                ray.cancel(reference)


def _call_on_node(packed: bytes, item: Any) -> Any:
    """Unpickling opens files. Left to Ray, its errors would lose their type and their message."""
    try:
        function = unpack(packed)
    except DriveError as error:
        node = platform.node()
        raise WorkerError(
            f"on the Ray node {node}, {error}; every node must have these files at the same paths"
        ) from error
    return function(item)


def _describe(item: Any) -> str:
    return f"{item!s:.300}"
