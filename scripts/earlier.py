"""Timing this tree against an earlier commit of ours. Each runs in a process of its own.

Run as a script, it is that process: each line of its input calls a method of a `_Player`.
"""

import contextlib
import itertools
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from benchmark_cases import CASES, make
from timing import STEPS, TURN, Run, one_core, start

from drive.errors import ConfigError

ROOT = Path(__file__).resolve().parents[1]
Runs = dict[str, list[Run]]  # by case, and then by round


def built_tree(commit: str, folder: Path) -> Path:
    """A commit is built in `folder`. The path of a tree is taken as built."""
    if Path(commit, "setup.py").is_file():
        return Path(commit).resolve()
    archive = subprocess.run(
        ["git", "archive", commit], cwd=ROOT, check=True, stdout=subprocess.PIPE
    )
    folder.mkdir()
    subprocess.run(["tar", "-x"], cwd=folder, input=archive.stdout, check=True)
    command = [sys.executable, "setup.py", "--quiet", "build_ext", "--inplace"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return folder


def take_turns(
    trees: Sequence[Path],
    cases: Sequence[str],
    folder: Path,
    scenes: Path,
    scratch: Path,
    pack_size: int,
    rounds: int,
) -> list[Runs]:
    """Each tree's runs of the cases that it has the settings for, played an episode at a time."""
    found: list[Runs] = [{} for _ in trees]
    sources = {CASES[name].source for name in cases}
    with contextlib.ExitStack() as stack:
        players = [stack.enter_context(_player(tree, folder)) for tree in trees]
        for number, call in enumerate(players):
            if "pack" in sources:
                call("write_pack", str(scratch / f"{number}.pack"), pack_size)
            if "scenes" in sources:
                call("convert", str(scenes), str(scratch / f"scenes-{number}.pack"))
        for seed in range(rounds):
            playing = [
                (name, call, runs)
                for name in cases
                for call, runs in zip(players, found, strict=True)
                if call("start", name, seed)
            ]
            for first, (name, call, _) in itertools.product(range(0, STEPS, TURN), playing):
                call("play", name, first)
            for name, call, runs in playing:
                seconds, agent_steps = call("finish", name)
                runs.setdefault(name, []).append(Run(np.array(seconds), agent_steps))
    return found


@contextlib.contextmanager
def _player(tree: Path, folder: Path) -> Iterator[Callable[..., Any]]:
    command = [sys.executable, __file__, str(tree), str(folder)]
    options: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process: Any = subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(tree)}, **options)

    def call(*request: Any) -> Any:
        print(json.dumps(request), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline() or sys.exit(f"the player of {tree} failed"))

    with process:
        yield call


class _Player:
    def __init__(self, tree: str, folder: str) -> None:
        sys.path.insert(0, str(Path(tree, "scripts")))
        import benchmark_data  # the tree's own, which writes packs as that tree has them

        self._packs, self._folder = benchmark_data, Path(folder)
        self._playing: dict[str, tuple[Any, Run, Callable[[int], None]]] = {}

    def write_pack(self, path: str, size: int) -> None:
        packs, small = self._packs, Path(f"{path}.small")
        packs.convert([self._folder], small, workers=1)
        self._pack = packs.write_copies(packs.Pack(small), Path(path), size)

    def convert(self, scenes: str, path: str) -> None:
        self._packs.convert([Path(scenes)], Path(path), workers=1)
        self._scenes = Path(path)

    def _source(self, kind: str) -> Any:
        if kind == "pack":
            return self._packs.Pack(self._pack)
        return self._scenes if kind == "scenes" else self._folder

    def start(self, name: str, seed: int) -> bool:
        case = CASES[name]
        try:
            env = make(case, self._source(case.source))
        except ConfigError as error:
            if not seed:
                print(f"{sys.argv[1]} cannot play {name!r}: {error}", file=sys.stderr)
            return False
        self._playing[name] = env, *start(env, seed)
        return True

    def play(self, name: str, first: int) -> None:
        with contextlib.nullcontext() if CASES[name].workers else one_core():
            for step in range(first, first + TURN):
                self._playing[name][2](step)

    def finish(self, name: str) -> tuple[list[float], int]:
        env, run, _ = self._playing.pop(name)
        env.close()
        return run.seconds.tolist(), run.agent_steps


if __name__ == "__main__":
    player = _Player(*sys.argv[1:])
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(player, method)(*arguments)), flush=True)
