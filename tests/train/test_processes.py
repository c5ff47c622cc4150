"""`drive train` as a process: signals, and the stagger study."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from drive.storage.checkpoint import Checkpoint
from tests.helpers.training import metrics

ROOT = Path(__file__).parents[2]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, "cwd": ROOT}
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("torch")]


def position(folder):
    return Checkpoint.read(folder / "checkpoint.npz").meta.position


@contextlib.contextmanager
def endless_run(config, out, ready, *flags):
    command = [sys.executable, "-m", "drive", "train", "--config", config, "--out", str(out)]
    command += ["--steps", "1e9", "--json", *flags]
    with subprocess.Popen(command, start_new_session=True, **PIPES) as process:
        try:
            deadline = time.monotonic() + 120
            while not ((out / "metrics.jsonl").exists() and ready()):
                assert process.poll() is None, process.stderr.read()
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("number", "flag"),
    [
        (signal.SIGINT, "--vec.backend=multiprocessing"),
        (signal.SIGHUP, "--train.ranks=1"),
        (signal.SIGINT, "--train.ranks=2"),
    ],
)
def test_a_signal_to_end_saves(small_config, tmp_path, number, flag):
    def ready():
        return (tmp_path / "metrics.jsonl").stat().st_size > 0

    with endless_run(small_config, tmp_path, ready, flag) as process:
        os.killpg(process.pid, number)  # to the workers as well, as a terminal does
        printed, shown = process.communicate(timeout=60)
    result = json.loads(printed)
    assert process.returncode == 128 + number and result["interrupted"] and "Traceback" not in shown
    assert position(tmp_path).steps == result["steps"] == metrics(tmp_path)[-1]["steps"] > 0


def test_a_killed_run_resumes_and_a_running_one_is_left_alone(train, small_config, tmp_path):
    def ready():
        return position(tmp_path).updates > 1

    with endless_run(small_config, tmp_path, ready, "--train.checkpoint_seconds", "0") as process:
        status, _, shown = train(tmp_path, "--resume")
        assert status == 2 and "in use by another drive train" in shown
        process.kill()
        process.wait()
    total = position(tmp_path).steps + 1000
    status, result, shown = train(tmp_path, "--resume", "--steps", total)
    assert status == 0 and f"{total}/{total} steps" in shown.splitlines()[-1]
    assert [row["update"] for row in metrics(tmp_path)] == list(range(1, result["updates"] + 1))


def test_the_stagger_study_runs(tmp_path):
    command = [sys.executable, "scripts/stagger_study.py", "--out", tmp_path / "plot.png"]
    command += ["--seeds=1", "--updates=30", "--agents=4", "--towns=1"]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(ROOT)}, **PIPES)
    assert done.returncode == 0, done.stderr
    off, on, groups = (float(row.split("|")[2].split()[0]) for row in done.stdout.splitlines()[2:])
    assert off == 1 and 0 < groups <= on < 0.4
    assert Image.open(tmp_path / "plot.png").width > 500


LEFT_BEHIND = """
import os, signal, sys, threading, warnings
import torch._dynamo  # as any optimiser does; it adds warning filters of torch's own
from drive.cli import main

def process():
    return {
        "precision": torch.get_float32_matmul_precision(),
        "cudnn": (torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic),
        "threads": torch.get_num_threads(),
        "random": torch.get_rng_state().tolist(),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "hook": sys.excepthook,
        "warnings": list(warnings.filters),
        "environment": dict(os.environ),
    }

torch.set_num_threads(3)
before = process()
assert main(sys.argv[1:]) == 0
assert [key for key, value in process().items() if value != before[key]] == []
"""


def test_a_run_leaves_the_process_as_it_was(small_config, tmp_path):
    command = [sys.executable, "-c", LEFT_BEHIND, "train", "--config", small_config]
    done = subprocess.run([*command, "--out", tmp_path, "--steps", "1"], **PIPES)
    assert done.returncode == 0, done.stderr
