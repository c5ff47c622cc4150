"""Timing this tree against an earlier commit of ours. Each runs in a process of its own.

Run as a script, it is that process: it plays a turn for each line of its input.
"""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from timing import STEPS, TURN, Run, start

ROOT = Path(__file__).resolve().parents[1]


def build(commit: str, folder: Path) -> None:
    archive = subprocess.run(
        ["git", "archive", commit], cwd=ROOT, check=True, stdout=subprocess.PIPE
    )
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)


def take_turns(trees: list[Path], settings: dict[str, Any], seed: int) -> list[Run]:
    """A run of each tree's `Drive(**settings)`, played an episode at a time."""
    with contextlib.ExitStack() as stack:
        command = [sys.executable, __file__, json.dumps(settings), str(seed)]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        players: list[Any] = [
            stack.enter_context(
                subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(tree)}, **pipes)
            )
            for tree in trees
        ]
        for player in players:
            player.stdout.readline()  # it is ready
        for _ in range(0, STEPS, TURN):
            for player in players:
                print(file=player.stdin, flush=True)
                player.stdout.readline()
        results = [json.loads(player.communicate()[0]) for player in players]
    return [Run(np.array(seconds), agent_steps) for seconds, agent_steps in results]


def _play(settings: dict[str, Any], seed: int) -> None:
    from drive import Drive

    run, play_step = start(Drive(**settings), seed)
    for first in range(0, STEPS, TURN):
        print(flush=True)
        input()
        for step in range(first, first + TURN):
            play_step(step)
    print(flush=True)
    sys.stdin.read()  # the others finish undisturbed
    print(json.dumps([run.seconds.tolist(), run.agent_steps]))


if __name__ == "__main__":
    _play(json.loads(sys.argv[1]), int(sys.argv[2]))
