"""The life of a worker process, from inside."""

import contextlib
import gc
import multiprocessing
import os
import pickle
import select
import signal
import threading
import time
from multiprocessing.connection import Connection
from typing import Any

from drive.workers.host import Host
from drive.workers.outcome import Dumps, attempt

WAKEFUL_SECONDS = 0.0005
PARENT_CHECK_SECONDS = 0.5


def serve(connection: Connection, host: Host, dumps: Dumps, direct_child: bool) -> None:
    """Answer numbered requests in order, until None comes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the caller may still want to save its run
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a fork inherits the caller's handler
    gc.freeze()  # inherited garbage, such as an env with threads, is not ours to finalise
    _yield_to_caller()
    threading.Thread(target=_exit_with_parent, args=(direct_child,), daemon=True).start()

    def perform(request: bytes) -> bytes:
        return dumps(host.perform(request))  # here, so that a failure to pickle is reported

    with contextlib.suppress(EOFError, ConnectionError):
        for number, request in iter(lambda: _next_request(connection), None):
            connection.send_bytes(dumps((number, attempt(perform, request, dumps))))
    host.close()


def _next_request(connection: Connection) -> Any:
    """Waking an idle core costs a good part of a step, so a worker first waits awake, briefly."""
    deadline = time.perf_counter() + WAKEFUL_SECONDS
    arrivals = select.poll()
    arrivals.register(connection, select.POLLIN)
    while not arrivals.poll(0) and time.perf_counter() < deadline:
        os.sched_yield()
    return pickle.loads(connection.recv_bytes())


def _yield_to_caller() -> None:
    """A woken worker would take the caller's core before it has woken the other workers."""
    with contextlib.suppress(AttributeError, OSError):  # Linux only
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def _exit_with_parent(direct_child: bool) -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    if direct_child:  # The parent's later forks would hold its pipes open after its death.
        while os.getppid() == parent.pid:
            time.sleep(PARENT_CHECK_SECONDS)
    else:
        parent.join()
    os._exit(1)
