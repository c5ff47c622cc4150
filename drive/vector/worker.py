"""The inside of a worker process, and the memory that it shares with the caller."""

import contextlib
import ctypes
import gc
import math
import multiprocessing
import os
import pickle
import select
import signal
import threading
import time
from multiprocessing.connection import Connection
from multiprocessing.sharedctypes import RawArray
from typing import Any

import numpy as np

from drive.env.buffers import CACHE_LINE
from drive.vector.shard import Buffers, Recipe, Shard
from drive.workers.outcome import attempt

WAKEFUL_SECONDS = 0.0005
PARENT_CHECK_SECONDS = 0.5


class SharedBuffers:
    """A vector's buffers, in a form that can be handed to a process as it starts."""

    def __init__(self, recipe: Recipe, envs: int) -> None:
        self._shapes = recipe.shapes(envs)
        self._blocks = {
            name: RawArray(ctypes.c_uint8, math.prod(shape) * dtype.itemsize + CACHE_LINE)
            for name, (shape, dtype) in self._shapes.items()
        }

    def arrays(self) -> Buffers:
        arrays: Buffers = {}
        for name, (shape, dtype) in self._shapes.items():
            # Mappings start on a page, so every process finds the same offset.
            offset = -ctypes.addressof(self._blocks[name]) % CACHE_LINE
            memory = memoryview(self._blocks[name])
            arrays[name] = np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
        return arrays


def serve(
    connection: Connection, recipe: Recipe, ids: range, shared: SharedBuffers, direct_child: bool
) -> None:
    """Build the envs (request 0), then answer numbered requests in order until None comes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller may still want to save its run
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a fork inherits the caller's handler
    gc.freeze()  # inherited garbage, such as an env with threads, is not ours to finalise
    _yield_to_caller()
    threading.Thread(target=_exit_with_parent, args=(direct_child,), daemon=True).start()

    def perform(request: tuple[str, tuple[Any, ...]]) -> bytes:
        method, args = request
        return pickle.dumps(getattr(shard, method)(*args))  # here, so that a failure is reported

    buffers = recipe.view(shared.arrays(), ids)
    shard, error = attempt(lambda ids: Shard(recipe, ids, buffers), ids)
    with contextlib.suppress(EOFError, ConnectionError):
        connection.send((0, (pickle.dumps(None), error)))
        for number, request in iter(lambda: _next_request(connection), None):
            connection.send_bytes(pickle.dumps((number, attempt(perform, request))))
    if shard is not None:
        shard.close()


def _next_request(connection: Connection) -> Any:
    """Waking an idle core costs a good part of a step, so a worker first waits awake, briefly."""
    deadline = time.perf_counter() + WAKEFUL_SECONDS
    arrivals = select.poll()
    arrivals.register(connection, select.POLLIN)
    while not arrivals.poll(0) and time.perf_counter() < deadline:
        os.sched_yield()
    return connection.recv()


def _yield_to_caller() -> None:
    """A woken worker would take the caller's core before it has woken the other workers."""
    with contextlib.suppress(AttributeError, OSError):  # Linux only
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _exit_with_parent(direct_child: bool) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    # The parent's later forks hold its pipes open after its death, so look at the process too.
    while parent.is_alive() and (not direct_child or os.getppid() == parent.pid):
        parent.join(PARENT_CHECK_SECONDS)
    os._exit(1)
