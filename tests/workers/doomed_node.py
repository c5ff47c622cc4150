"""A Ray node that dies in the middle of its work."""

import os
import signal
import time
from pathlib import Path

import psutil


def begin_item(node):
    """The node in that folder finishes one item and dies on its next. The other waits for that."""
    if not node.exists():
        return
    if Path.cwd() != node:
        deadline = time.monotonic() + 300
        while not (node / "died").exists():
            assert time.monotonic() < deadline
            time.sleep(0.05)
    elif (node / "worked").exists():
        raylet = psutil.Process().parent()
        assert raylet.name() == "raylet"
        (node / "died").touch()
        raylet.kill()
        os.kill(os.getpid(), signal.SIGKILL)
    else:
        (node / "worked").touch()
