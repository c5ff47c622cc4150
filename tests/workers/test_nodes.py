"""`eval` and `convert` on Ray nodes that have working folders of their own."""

import functools
from pathlib import Path

import pytest

from drive.scenes import convert as conversion
from tests.helpers.commands import drive
from tests.helpers.ray_cluster import holding
from tests.helpers.scene_files import write_json
from tests.workers.doomed_node import begin_item

pytestmark = pytest.mark.slow

pack_source = conversion._pack_source
# It starts a head node, and another node in each folder that is named on its input.
HOLDER = """
import os, sys
from ray.cluster_utils import Cluster

node = {"node_ip_address": "127.0.0.1", "include_dashboard": False}
# A node that refuses connections is given up after a second. A slow one is still waited for.
checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 200}
cluster = Cluster(initialize_head=True, head_node_args=node | {"_system_config": checks})
print(cluster.address, flush=True)
while folder := sys.stdin.readline().strip():
    os.chdir(folder)
    cluster.add_node(**node)
    print("added", flush=True)
cluster.shutdown()
"""
DOOMED = """
from pathlib import Path

from tests.helpers.env_classes import Noisy
from tests.workers.doomed_node import begin_item


class Doomed(Noisy):
    def reset(self, seed=None):
        begin_item(Path(__file__).parents[1] / "node")
        return super().reset(seed)
"""


def pack_until_killed(node, source):
    begin_item(node)
    return pack_source(source)


@pytest.fixture(scope="module")
def cluster(ray_token, tmp_path_factory):
    home = tmp_path_factory.mktemp("head")
    (home / "ray_bootstrap_config.yaml").write_text("{}")  # so that it asks no metadata server
    quiet = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    with holding(HOLDER, home, HOME=str(home), **quiet) as (holder, address):
        yield holder, address


@pytest.fixture
def here(tmp_path, monkeypatch):
    for number in range(8):
        write_json(tmp_path / f"caller/scenes/{number}.json")
    monkeypatch.chdir(tmp_path / "caller")
    return Path.cwd()


@pytest.mark.parametrize(
    "command",
    [
        ["convert", "scenes"],
        ["eval", "--map-dir=scenes", "--policy=pretrained", "--env-class=mine.py:Doomed"],
    ],
    ids=lambda command: command[0],
)
def test_a_node_that_is_killed_midway_changes_no_byte(capsys, monkeypatch, cluster, here, command):
    (holder, address), node = cluster, here.parent / "node"
    Path("mine.py").write_text(DOOMED)
    monkeypatch.setattr(conversion, "_pack_source", functools.partial(pack_until_killed, node))
    local = drive(capsys, *command, "--out=out")
    expected = Path("out").read_bytes()
    Path("out").unlink()
    node.mkdir()
    print(node, file=holder.stdin, flush=True)
    assert holder.stdout.readline() == "added\n"
    on_ray = drive(capsys, *command, "--out=out", "--ray", address)
    assert (node / "died").exists() and "warning" not in on_ray[2]
    assert local[0] == on_ray[0] == 0 and Path("out").read_bytes() == expected
    assert on_ray[1] | {"seconds": 0} == local[1] | {"seconds": 0}


@pytest.mark.skipif(not Path("/proc/self/cwd").exists(), reason="needs /proc")
def test_a_node_that_lacks_the_scenes_loses_none(capsys, cluster, here):
    _, address = cluster
    scenes = "/proc/self/cwd/scenes"  # In another working folder, this leads nowhere.
    assert drive(capsys, "convert", scenes, "--out=local.pack")[0] == 0
    status, _, shown = drive(capsys, "convert", scenes, "--out=ray.pack", "--ray", address)
    assert status == 0 and shown.count("such files are read here") == 1
    assert Path("ray.pack").read_bytes() == Path("local.pack").read_bytes()
    status, _, shown = drive(capsys, "eval", "--map-dir", scenes, "--ray", address)
    assert status == 1 and f"{scenes}: no such file" in shown and "every node" in shown
