"""`drive train` under torchrun, on two nodes that share no folder."""

import contextlib
import json
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

from drive.config.toml import write_config
from drive.storage.checkpoint import Checkpoint
from tests.helpers.running import ROOT
from tests.helpers.training import SMALL, metrics

pytestmark = pytest.mark.slow

NETWORK = "--policy.network=tests.train.own_classes:"
NEW = ["--config=small.toml", "--env.goal_radius=9"]
VALIDATED = ["--train.eval_map_dir=yards.pack", "--train.eval_count=1"]
# The nodes run these in turn, as starting them takes longer than all. NODE stands for its number.
COMMANDS = {
    "new": [*NEW, *VALIDATED, "--out=run", "--steps=2000"],
    "warm": [*NEW, "--init=run", "--out=warm", "--steps=1"],
    "resumed": ["--resume", "--map-dir=yards.pack", "--out=warm", "--steps=2500"],
    "at odds": [*NEW, "--out=refused", "--steps=100NODE"],
    "taken": [*NEW, "--out=run"],
    "failed": [*NEW, f"{NETWORK}FailsOnRankOne", "--out=failed", "--steps=1e9"],
    "killed": [*NEW, f"{NETWORK}DiesOnRankOne", "--out=killed", "--steps=1e9"],
}


class Node(NamedTuple):
    folder: Path
    notes: dict


@pytest.fixture(scope="module")
def nodes(torch, yards, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", "--nproc-per-node=1"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={port}"]
    variables = {"GLOO_SOCKET_IFNAME": socket.if_indextoname(1), "PYTHONPATH": str(ROOT)}
    folders = [tmp_path_factory.mktemp("node") for _ in range(2)]
    with contextlib.ExitStack() as stack:
        running = []
        for number, folder in enumerate(folders):
            shutil.copy(yards, folder / "yards.pack")
            scenes = {"env": SMALL["env"] | {"map_dir": "yards.pack"}}
            write_config(folder / "small.toml", SMALL | scenes)
            commands = json.dumps(list(COMMANDS.values())).replace("NODE", str(number))
            words = [*launcher, f"--node-rank={number}", "-m", "tests.train.rank_probe", commands]
            process = subprocess.Popen(words, cwd=folder, env=os.environ | variables)
            running.append(stack.enter_context(process))
            stack.callback(process.terminate)
        for process in running:
            process.wait(600)
    notes = (json.loads((folder / "notes.json").read_text()) for folder in folders)
    return [
        Node(folder, dict(zip(COMMANDS, noted, strict=False)))
        for folder, noted in zip(folders, notes, strict=True)
    ]


def position(folder):
    return Checkpoint.read(folder / "checkpoint.npz").meta.position


def test_the_ranks_end_with_equal_weights_and_share_no_stream(nodes):
    run, (first, second) = nodes[0].folder / "run", (node.notes["new"] for node in nodes)
    assert first["status"] == second["status"] == 0 and not second["printed"]
    result = json.loads(first["printed"])
    assert result["best_eval_score"] == metrics(run)[-1]["eval_score"]
    assert first["weights"] == second["weights"]
    assert (first["stream"], second["stream"]) == ([0, 1], [2, 3])
    assert not any(ids in second["scene_ids"] for ids in first["scene_ids"])
    assert first["samples"] != second["samples"]
    assert result["steps"] == sum(first["samples"] + second["samples"]) == position(run).steps
    assert len(metrics(run)) == len(first["samples"])


def test_only_the_first_node_needs_the_runs_folder(nodes):
    names = {path.name for path in nodes[1].folder.iterdir()}
    assert names == {"small.toml", "yards.pack", "notes.json"}
    samples = []
    for command in ("warm", "resumed"):
        first, second = (node.notes[command] for node in nodes)
        assert first["status"] == second["status"] == 0 and first["weights"] == second["weights"]
        samples += first["samples"] + second["samples"]
    run = nodes[0].folder / "warm"
    assert position(run).steps == sum(samples) >= 2500
    assert [row["update"] for row in metrics(run)] == list(range(1, len(samples) // 2 + 1))


@pytest.mark.parametrize(
    ("command", "message"),
    [("at odds", "train.steps is 1000 on rank 0 and 1001 on rank 1"), ("taken", "already holds")],
)
def test_a_refusal_ends_every_node(nodes, command, message):
    for node in nodes:
        assert node.notes[command]["status"] == 2 and message in node.notes[command]["shown"]
    assert not (nodes[0].folder / "refused").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [("failed", "FailsOnRankOne raised KeyError"), ("killed", "the link to another rank has")],
)
def test_the_first_node_saves_when_the_other_ends(nodes, command, message):
    run, note = nodes[0].folder / command, nodes[0].notes[command]
    assert note["status"] == 1 and message in note["shown"].splitlines()[-1]
    assert position(run).updates == len(metrics(run)) > 0
    assert (run / "learning_curve.png").exists()  # the last file of a save


def test_a_rank_that_fails_alone_waits_until_the_first_has_saved(nodes):
    """On one node, torchrun ends all ranks as soon as one has left."""
    saved = (nodes[0].folder / "failed/learning_curve.png").stat().st_mtime
    assert saved <= nodes[1].notes["failed"]["ended"]
