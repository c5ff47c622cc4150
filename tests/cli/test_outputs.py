"""What every command does with files, signals and streams."""

import os
import resource
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from drive.evaluation import evaluate
from drive.policies.load import PRETRAINED
from drive.scenes.pack import write_pack
from tests.helpers import view_scenes as scenes
from tests.helpers.commands import drive
from tests.helpers.scene_files import write_json

EVAL = "eval --policy coast --map-dir a.pack"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_pack("a.pack", [scenes.crash("東京"), scenes.clean()])
    return tmp_path


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def start(words, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-Bm", "drive", *words.split()], **pipes | options)


def room_for(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"{EVAL} --out a.pack", "is the input"),
        (f"{EVAL} --sim-agents ./a.pack", "is the input"),
        (f"{EVAL} --trajectories my.toml --config my.toml", "is the input"),
        (f"{EVAL} --baseline run --out run/policy.npz", "is the input"),
        ("eval --config my.toml --out logs/s.json", "is the input"),
        ("rollout --policy run/policy.npz --out run/policy.npz", "is the input"),
        ("render --policy run --out run/learning_curve.png", "is the input"),
        (f"{EVAL} --out b --trajectories ./b", "cannot share"),
        (f"{EVAL} --out r/index.html --report r", "cannot share"),
        (f"{EVAL} --out r --report r", "cannot share"),
        (f"{EVAL} --report logs", "index.html: is not part of a report"),
        (f"{EVAL} --report run", "scenes.csv: is not part of a report"),
        ("rollout --out new/", "is a folder"),
        ("rollout --map-dir a.pack --steps 1e9 --out big.npz", "MB are free: 'big.npz'"),
    ],
)
def test_a_refusal_comes_first_and_changes_nothing(folder, capsys, words, cause):
    write_json(folder / "logs" / "s.json")
    (folder / "run").mkdir()
    shutil.copy(PRETRAINED, "run/policy.npz")
    for name in ("logs/index.html", "run/scenes.csv", "run/learning_curve.png"):
        (folder / name).write_text("mine")
    (folder / "my.toml").write_text('[env]\nmap_dir = "logs"')
    before = contents(folder)
    status, result, log = drive(capsys, *words.split())
    assert (bool(status), result, log.count("\n"), contents(folder)) == (True, None, 1, before)
    assert cause in log


def test_results_may_be_written_again_beside_the_scenes(capsys):
    for _ in range(2):
        assert drive(capsys, *EVAL.split()[:3], "--map-dir=.", "--out=a.csv", "--report=.")[0] == 0


@pytest.mark.slow
@pytest.mark.parametrize("trouble", ["closed pipes", "closed streams", "latin-1"])
def test_a_failed_print_loses_nothing(folder, trouble):
    reader, writer = os.pipe()
    os.close(reader)
    options = {
        "closed pipes": {"stdout": writer, "stderr": writer},
        "closed streams": {"preexec_fn": lambda: os.closerange(1, 3)},
        "latin-1": {"env": os.environ | {"PYTHONIOENCODING": "latin-1"}},
    }
    with start(f"{EVAL} --out a.csv", **options[trouble]) as process:
        os.close(writer)
        printed, _ = process.communicate()
    assert process.returncode == 0
    assert (folder / "a.csv").read_text("utf-8").splitlines()[1].startswith("東京,3,")
    assert trouble != "latin-1" or rb"\u6771\u4eac" in printed


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_file_sent_to_standard_output_has_it_to_itself(folder):
    (folder / "stdout").symlink_to("/proc/self/fd/1")
    printed, log = start(f"{EVAL} --out stdout").communicate()
    assert (printed[:8], len(printed.splitlines())) == (b"scene,n,", 3)
    assert b"policy coast" in log


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_nothing_that_a_rerun_does_not_remove(folder, capsys, number):
    words = "rollout --map-dir a.pack --env.num_agents 1 --env.observation rays --out a.npz"
    with start(f"{words} --steps 1e5") as process:
        while not any(path.stat().st_size for path in folder.glob(".*")):
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(number)
        process.communicate()
    if number == signal.SIGKILL:
        assert drive(capsys, *words.split(), "--steps", 1)[0] == 0
        (folder / "a.npz").unlink()
    else:
        assert process.returncode == 128 + number
    assert [path.name for path in folder.iterdir()] == ["a.pack"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("words", "cause"),
    [("render --size 320x240 --steps 9", b"ffmpeg failed"), ("rollout --steps 9", b"needs ")],
)
def test_without_room_the_command_fails_and_the_old_file_stays(folder, words, cause):
    (folder / "v.mp4").write_text("older")
    before = contents(folder)
    process = start(
        f"{words} --policy coast --map-dir a.pack --out v.mp4", preexec_fn=room_for(999)
    )
    printed, log = process.communicate()
    assert (process.returncode, printed, contents(folder)) == (1, b"", before)
    assert cause in log


full_disk = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")  # noqa: PTH110


@full_disk
@pytest.mark.parametrize(
    ("words", "failures", "written"),
    [
        (f"{EVAL} --baseline idm --trajectories /dev/full --out a.csv", 1, "a.csv"),
        (f"{EVAL} --trajectories /dev/full --out /dev/full --report r", 2, "r/index.html"),
        ("rollout --policy coast --map-dir a.pack --env.num_agents 4 --out /dev/full", 1, "a.pack"),
    ],
)
def test_a_full_disk_costs_neither_the_figures_nor_another_output(
    folder, capsys, words, failures, written
):
    status, result, log = drive(capsys, *words.split())
    assert (status, log.count("No space left on device: '/dev/full'")) == (1, failures)
    assert 0 < result["score"] < 1
    assert (folder / written).exists()


@full_disk
def test_trajectories_that_found_no_room_can_be_written_elsewhere():
    with pytest.raises(OSError, match="No space left") as raised:
        evaluate("coast", map_dir="a.pack", baseline="idm", trajectories="/dev/full")
    raised.value.result.write_trajectories("later.npz")
    expected = evaluate("coast", map_dir="a.pack", baseline="idm", trajectories="first.npz")
    assert raised.value.result.summary() == expected.summary()
    with np.load("later.npz") as later, np.load("first.npz") as first:
        np.testing.assert_equal(dict(later), dict(first))
