"""A real Ray on loopback, held by a process of its own so that tests can join and leave it."""

import importlib.util
import os
import secrets
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

HOLDER = """
import sys
from drive.workers.ray_runtime import private_cluster

with private_cluster(num_cpus=2, object_store_memory=200_000_000) as address:
    print(address, flush=True)
    sys.stdin.readline()
"""


@pytest.fixture(scope="session")
def ray_address():
    """HOST:PORT of a cluster with two CPUs. Join it with `ray_runtime.connect`."""
    if importlib.util.find_spec("ray") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Ray is not installed")
    # Workers must find the functions that test modules send them.
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    # Newer Rays admit only clients with the cluster's token; subprocesses inherit it.
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    with subprocess.Popen(
        [sys.executable, "-c", HOLDER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": path},
        text=True,
    ) as holder:
        address = holder.stdout.readline().strip()
        assert address.startswith("127.0.0.1:"), f"Ray did not start: {address!r}"
        yield address
        # Not by closing the pipe: processes that tests have forked may hold it open.
        holder.stdin.write("\n")
        holder.stdin.flush()
    del os.environ["RAY_AUTH_TOKEN"]
