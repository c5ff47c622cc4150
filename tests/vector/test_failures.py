"""Bad calls change nothing, failures surface, and no worker is left behind."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import time
import traceback

import numpy as np
import pytest

from drive import Drive
from drive.errors import ConfigError, SceneError, WorkerError
from drive.vector import make_vec
from tests.helpers.running import ROOT, python
from tests.helpers.vectors import ROWS, SMALL, coast, trace, trace_alone

psutil = pytest.importorskip("psutil")
forks = pytest.mark.skipif(
    multiprocessing.get_all_start_methods()[0] != "fork", reason="workers must inherit a patch"
)


def gone(pids):
    """Whether these processes end. The limit only bounds a failing test."""

    def running(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    deadline = time.monotonic() + 10
    while any(map(running, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return not any(map(running, pids))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"num_envs": 0}, "num_envs must be at least 1"),
        ({"backend": "threads"}, "backend must be one of"),
        ({"batch_size": 3}, "must divide num_envs"),
        ({"num_workers": 5}, "must not exceed num_envs"),
        ({"num_workers": 0}, "num_workers must be at least 1"),
        ({"first_stream": -1}, "first_stream must be at least 0"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"stream": 1}, "pass first_stream"),
        ({"env_kwargs": {}}, "as keywords"),
        ({"num_agent": 1}, "did you mean 'num_agents'"),
    ],
)
def test_bad_arguments(keywords, message):
    with pytest.raises(ConfigError, match=message):
        make_vec(**{"num_envs": 4, "backend": "multiprocessing"} | keywords)


def test_missing_maps_are_found_in_the_caller(vec, tmp_path):
    with pytest.raises(SceneError, match="nowhere"):
        vec(2, "multiprocessing", map_dir=tmp_path / "nowhere")


WITHOUT_PUFFERLIB = """
import sys, pytest
from drive import make_vec
from tests.helpers.vectors import SMALL, trace, trace_alone

for backend in ("serial", "multiprocessing", "ray"):
    with make_vec(2, backend, 1, **SMALL) as vector:
        with pytest.raises(RuntimeError, match="call reset"):
            vector.recv()
        assert trace(vector, 10) == trace_alone(2, 10)
assert "pufferlib" not in sys.modules
"""


@pytest.mark.slow
def test_every_back_end_works_without_pufferlib(ray_address, tmp_path):
    (tmp_path / "pufferlib.py").write_text("raise ModuleNotFoundError('pufferlib')")
    path = os.pathsep.join([str(tmp_path), str(ROOT)])
    result = python("-c", WITHOUT_PUFFERLIB, PYTHONPATH=path, RAY_ADDRESS=ray_address)
    assert result.returncode == 0, result.stderr


def test_misuse_raises_pufferlibs_error_where_it_is_installed(vec, pufferlib):
    with pytest.raises(pufferlib.APIUsageError, match="call reset"):
        vec(1).recv()


@pytest.mark.parametrize("backend", ["serial", "multiprocessing"])
def test_refused_calls_leave_the_vector_as_it_was(vec, backend):
    vector, twin = vec(2, backend, num_workers=2), vec(2)
    for call in (vector.recv, lambda: vector.send(coast(vector))):
        with pytest.raises(RuntimeError, match="call reset"):
            call()
    vector.reset()
    twin.reset()
    last = np.arange(2 * ROWS) == 2 * ROWS - 1
    for actions, message in [
        (np.where(last, 91, 45), "row 19 has 91"),
        (np.where(last, -1, 45), "row 19 has -1"),
        (np.where(last, 2**32 + 45, 45), "row 19"),
        (np.where(last, np.nan, 45), "row 19"),
        (np.full(ROWS, 45), "shape"),
    ]:
        with pytest.raises(ValueError, match=message):
            vector.step(actions)
    with pytest.raises(RuntimeError, match="call send"):
        vector.recv()
    for seed, options in [(-1, {}), (0, {"stager": True}), (0, {"scenes": ["nowhere"]})]:
        with pytest.raises(ConfigError):
            vector.reset(seed, options | {"stagger": True})
    vector.send(coast(vector)[:, None].astype(np.uint8))
    with pytest.raises(RuntimeError, match="call recv"):
        vector.send(coast(vector))
    assert np.array_equal(vector.recv()[0], twin.step(coast(twin))[0])


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1.01])
def test_a_bad_continuous_action_steps_no_env(vec, bad):
    vector = vec(2, action_type="continuous")
    vector.reset()
    ticks, actions = vector.get_env_attr("tick"), np.zeros((2 * ROWS, 2))
    actions[ROWS + 2, 1] = bad
    with pytest.raises(ValueError, match="row 12"):
        vector.step(actions)
    assert vector.get_env_attr("tick") == ticks


@forks
def test_a_workers_exception_comes_with_its_traceback(vec, monkeypatch):
    step = Drive.step

    def faulty_step(env, actions):
        if env.reward_goal == 13:
            raise ZeroDivisionError("unlucky")
        return step(env, actions)

    monkeypatch.setattr(Drive, "step", faulty_step)
    vector = vec(3, "multiprocessing", num_workers=3)
    vector.reset()
    vector.set_env_attr("reward_goal", 13, id=[1, 2])
    with pytest.raises(ZeroDivisionError, match="unlucky") as caught:
        vector.step(coast(vector))
    assert "in faulty_step" in "".join(traceback.format_exception(caught.value))
    with pytest.raises(RuntimeError, match="call reset"):
        vector.step(coast(vector))
    vector.set_env_attr("reward_goal", 1)
    assert trace(vector, 5, 0, {"stagger": True}) == trace_alone(3, 5)


@forks
def test_a_worker_that_cannot_build_its_envs_takes_the_others_along(vec, monkeypatch):
    build = Drive.__init__

    def faulty_build(env, **keywords):
        if keywords["stream"] == 1:
            raise MemoryError("no room")
        build(env, **keywords)

    monkeypatch.setattr(Drive, "__init__", faulty_build)
    before = set(multiprocessing.active_children())
    with pytest.raises(MemoryError, match="no room"):
        vec(2, "multiprocessing", num_workers=2)
    assert set(multiprocessing.active_children()) <= before


@pytest.mark.parametrize("call", ["recv", "get_env_attr"])
@pytest.mark.slow
def test_a_killed_worker_raises_even_while_another_hangs(vec, call):
    vector = vec(2, "multiprocessing", num_workers=2)
    vector.reset()
    hung, killed = (process.pid for process in vector.processes)
    os.kill(hung, signal.SIGSTOP)
    os.kill(killed, signal.SIGSTOP)
    vector.send(coast(vector))
    os.kill(killed, signal.SIGKILL)
    with pytest.raises(WorkerError, match=r"envs 1 to 1 .* signal 9"):
        vector.recv() if call == "recv" else vector.get_env_attr("tick")
    assert gone([hung, killed])
    with pytest.raises(RuntimeError, match="closed"):
        vector.reset()


def test_idle_workers_sleep(vec):
    vector = vec(1, "multiprocessing")
    vector.reset()
    vector.step(coast(vector))
    worker = psutil.Process(vector.processes[0].pid)
    before = sum(worker.cpu_times()[:2])
    time.sleep(0.3)
    assert sum(worker.cpu_times()[:2]) - before < 0.03


def test_closing_or_dropping_a_vector_ends_its_workers():
    closed, dropped = (make_vec(2, "multiprocessing", 2, **SMALL) for _ in range(2))
    observations, _ = closed.reset()
    closed.send(coast(closed))
    closed.close()
    closed.close()
    assert [process.exitcode for process in closed.processes] == [0, 0]
    assert observations.any()

    dropped.reset()
    dropped.send(coast(dropped))
    pids = [process.pid for process in dropped.processes]
    del dropped
    gc.collect()
    assert gone(pids)


PARENT = f"""
import multiprocessing, os, signal, sys, time
from drive import make_vec

signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job ignores it
multiprocessing.set_start_method(sys.argv[1])
vector = make_vec(2, "multiprocessing", 2, **{SMALL})
vector.reset()
if not os.fork():  # holds the parent's pipes open, as a data loader would
    sys.stdin.read()
    os._exit(0)
print(*(process.pid for process in vector.processes), flush=True)
while True:
    vector.step([45] * vector.num_agents)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "ending"), [("fork", "Ctrl-C"), ("fork", "kill -9"), ("spawn", "kill -9")]
)
def test_no_worker_outlives_its_parent(method, ending):
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    command = [sys.executable, "-c", PARENT, method]
    with subprocess.Popen(command, start_new_session=True, text=True, **pipes) as parent:
        try:
            workers = [int(pid) for pid in parent.stdout.readline().split()]
            assert len(workers) == 2
            if ending == "Ctrl-C":
                os.killpg(parent.pid, signal.SIGINT)
            else:
                parent.kill()
            assert gone([parent.pid, *workers])
        finally:
            parent.kill()
        assert "in serve" not in parent.communicate()[1]


@pytest.mark.slow
def test_a_ray_workers_exception_and_death(vec):
    vector = vec(2, "ray", num_workers=2)
    vector.reset()
    ray, actor = vector.ray, vector.envs[1]
    ray.get(actor.__ray_call__.remote(lambda self: self.close()))
    with pytest.raises(RuntimeError, match="env is closed") as caught:
        vector.step(coast(vector))
    assert "in _open" in "".join(traceback.format_exception(caught.value))

    pids = ray.get([each.__ray_call__.remote(lambda self: os.getpid()) for each in vector.envs])
    assert len({*pids, os.getpid()}) == 3
    os.kill(pids[1], signal.SIGKILL)
    with pytest.raises(WorkerError, match="envs 1 to 1 died"):
        vector.get_env_attr("tick")
    assert gone(pids)
    assert ray.is_initialized()  # it was running before the vector was made


@pytest.mark.slow
def test_a_vector_does_not_restart_a_ray_that_was_shut_down(vec):
    vector = vec(1, "ray")
    vector.reset()
    vector.ray.shutdown()
    with pytest.raises(WorkerError, match="shut down"):
        vector.step(coast(vector))
    assert not vector.ray.is_initialized()
