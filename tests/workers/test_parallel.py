import multiprocessing
import os
import signal
import subprocess
import sys
import time
from itertools import count, islice
from pathlib import Path

import pytest

from drive.errors import ConfigError, SceneError, WorkerError
from drive.workers.parallel import ordered_map
from drive.workers.ray_runtime import connect

pytestmark = pytest.mark.slow


def slower_when_early(number):
    time.sleep(0.05 if number == 0 else 0)
    return number * number, os.getpid()


def fails_at_three(number):
    if number == 3:
        raise SceneError("three is bad")
    return number


def dies_at_three(number):
    if number == 3:
        os.kill(os.getpid(), signal.SIGKILL)
    return number


def announce_and_hang(_):
    os.write(1, f"{os.getpid()}\n".encode())
    time.sleep(600)


def test_results_keep_their_order_and_closing_ends_the_workers():
    others = set(multiprocessing.active_children())
    items = count()
    results = ordered_map(slower_when_early, items, workers=2)
    squares, processes = zip(*islice(results, 50), strict=True)
    assert squares == tuple(number * number for number in range(50))
    assert len(set(processes) - {os.getpid()}) == 2
    assert next(items) < 100
    results.close()
    assert set(multiprocessing.active_children()) <= others


@pytest.mark.parametrize("workers", [1, 2])
def test_an_exception_comes_at_its_turn(workers):
    results = ordered_map(fails_at_three, range(9), workers=workers)
    assert list(islice(results, 3)) == [0, 1, 2]
    with pytest.raises(SceneError, match="three is bad"):
        next(results)


def test_no_items_and_no_workers():
    assert list(ordered_map(abs, [], workers=4)) == []
    with pytest.raises(ConfigError, match="workers must be at least 1"):
        ordered_map(abs, [], workers=0)


def test_a_killed_worker_is_reported_with_its_item():
    with pytest.raises(WorkerError, match="for 3 was killed by signal 9"):
        list(ordered_map(dies_at_three, range(9), workers=2))


def test_busy_workers_end_when_their_parent_is_killed():
    code = (
        f"from {__name__} import announce_and_hang, ordered_map\n"
        "list(ordered_map(announce_and_hang, range(2), workers=2))"
    )
    root = Path(__file__).parents[2]
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, cwd=root) as parent:
        assert all(parent.stdout.readline() for _ in range(2))
        parent.kill()
        # The pipe reaches its end only once every worker has gone.
        assert parent.communicate(timeout=30)[0] == b""


def test_on_ray_errors_keep_their_type_and_the_users_session_stays_open(ray_address):
    with connect(ray_address) as ray:
        results = ordered_map(fails_at_three, count(), workers=1, ray_address=ray_address)
        assert list(islice(results, 3)) == [0, 1, 2]
        with pytest.raises(SceneError, match=r"^three is bad"):
            next(results)
        assert ray.get(ray.put(5)) == 5


def test_on_ray_an_item_that_kills_every_worker_is_named(ray_address):
    with pytest.raises(WorkerError, match="Ray could not finish 3: "):
        list(ordered_map(dies_at_three, [3], workers=1, ray_address=ray_address))
