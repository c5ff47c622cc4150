import os
import socket
import subprocess
import sys
from subprocess import PIPE

import pytest

from drive.errors import ConfigError
from drive.workers.ray_runtime import connect

pytestmark = pytest.mark.slow

ray = pytest.importorskip("ray")


def test_an_address_is_joined_and_left_running(ray_address):
    before = dict(os.environ)
    for _ in range(2):
        with connect(ray_address):
            assert ray.cluster_resources()["CPU"] == 2
        assert not ray.is_initialized()
    for key in ("HOME", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"):
        assert os.environ.get(key) == before.get(key)


def test_overlapping_uses_share_a_connection(ray_address):
    first, second = connect(ray_address), connect(None)
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert ray.get(ray.remote(lambda: 7).remote()) == 7
    assert not ray.is_initialized()


def test_a_bad_address_is_named():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address in (f"127.0.0.1:{deaf.getsockname()[1]}", "127.0.0.1", "127.0.0.1:port", ""):
            with pytest.raises(ConfigError, match=f"cluster at '{address}'"), connect(address):
                pass
    assert not ray.is_initialized()


PRIVATE = """
import os, psutil, ray
from drive.workers.ray_runtime import connect

home = os.environ["HOME"]
with connect(None):
    assert os.environ["HOME"] == home
    read = lambda: open(os.path.expanduser("~/ray_bootstrap_config.yaml")).read()
    assert ray.get(ray.remote(read).remote()) == "{}"
    started = psutil.Process().children(recursive=True)
    hosts = set()
    for process in started:
        try:
            ends = [end for c in process.net_connections() for end in (c.laddr, c.raddr) if end]
        except psutil.NoSuchProcess:
            continue
        hosts |= {end.ip.removeprefix("::ffff:") for end in ends}
    assert hosts == {"127.0.0.1"}, hosts
alive = psutil.wait_procs(started, timeout=3)[1]
assert all(process.status() == psutil.STATUS_ZOMBIE for process in alive), alive
"""


def test_a_private_ray_is_silent_on_loopback_and_stopped(tmp_path):
    variables = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")}
    result = subprocess.run(
        [sys.executable, "-c", PRIVATE],
        env=variables | {"HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")
    assert not list(tmp_path.iterdir())


CLIENT_SERVER = """
import sys
from ray.util.client.server.server import serve
from drive.workers.ray_runtime import connect

with connect(sys.argv[1]):
    # Ray's own handler would start a cluster if this one were gone.
    server = serve("127.0.0.1", int(sys.argv[2]), lambda *args, **kwargs: None)
    print("serving", flush=True)
    sys.stdin.readline()
"""

CLIENT = """
import sys
import numpy as np
from drive import make_vec
from drive.workers.parallel import ordered_map
from drive.workers.ray_runtime import connect

def observe(backend):
    with make_vec(1, backend, num_agents=4, num_maps=1, town_size=1) as envs:
        envs.reset()
        return envs.step(np.full(4, 84))[0].tobytes()

with connect(sys.argv[1]):
    assert list(ordered_map(abs, [-1, -2], workers=1, ray_address=sys.argv[1])) == [1, 2]
    assert observe("ray") == observe("serial")
"""


def test_a_client_address_serves_tasks_and_vectors(ray_address, tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    options = {"env": os.environ | quiet | {"HOME": str(tmp_path)}, "text": True}
    serve = [sys.executable, "-c", CLIENT_SERVER, ray_address, str(port)]
    join = [sys.executable, "-c", CLIENT, f"ray://127.0.0.1:{port}"]
    with subprocess.Popen(serve, stdin=PIPE, stdout=PIPE, **options) as server:
        try:
            assert server.stdout.readline() == "serving\n"
            client = subprocess.run(join, capture_output=True, timeout=120, **options)
        finally:
            server.kill()
    assert client.returncode == 0, client.stderr
