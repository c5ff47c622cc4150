"""Real Rays on loopback, each held by a process of its own so that tests can join and leave it."""

import contextlib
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
def ray_token():
    """Newer Rays admit only clients with the cluster's token; subprocesses inherit it."""
    if importlib.util.find_spec("ray") is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Ray is not installed")
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    yield
    del os.environ["RAY_AUTH_TOKEN"]


@contextlib.contextmanager
def holding(script, cwd=None, **variables):
    """Gives the process and its cluster's address. An empty line on its input must end it."""
    # Workers must find the functions that test modules send them.
    path = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
    with subprocess.Popen(
        [sys.executable, "-c", script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        cwd=cwd,
        env=os.environ | {"PYTHONPATH": path} | variables,
        text=True,
    ) as holder:
        address = holder.stdout.readline().strip()
        assert address.startswith("127.0.0.1:"), f"Ray did not start: {address!r}"
        yield holder, address
        # Not by closing the pipe: processes that tests have forked may hold it open.
        print(file=holder.stdin, flush=True)


@pytest.fixture(scope="session")
def ray_address(ray_token):
    """HOST:PORT of a cluster with two CPUs. Join it with `ray_runtime.connect`."""
    with holding(HOLDER) as (_, address):
        yield address
