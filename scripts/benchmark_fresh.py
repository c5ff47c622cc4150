"""What only a fresh process shows: a whole `drive eval`, and the first reset in lively towns.

Run as a script, it is that process. It prints the CPU seconds of its imports and of its work.
"""

import contextlib
import importlib
import json
import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import median

RULES = ("--env.offroad_rule", "area", "--env.lane_changes", "true")
JOBS = ("eval from a pack", "eval from the files", "first reset in lively towns")


def compare(ours: Path, theirs: Path, scenes: Path, scratch: Path, rounds: int) -> None:
    """Both trees play the weights of `theirs`, and they take turns on one core."""
    policy = ("--policy", str(theirs / "drive/policies/pretrained.npz"))
    jobs = []
    for number, tree in enumerate((ours, theirs)):
        pack = str(scratch / f"{number}.pack")
        _measure(tree, ["convert", str(scenes), "--out", pack, "--workers", "1"])
        evals = (["eval", "--map-dir", source, *policy, *RULES] for source in (pack, str(scenes)))
        jobs.append([(tree, arguments) for arguments in (*evals, ["reset"])])
    print("| CPU seconds | This tree | The other | Ratio | Ratio with the imports |")
    print("|---|---|---|---|---|")
    for name, *pair in zip(JOBS, *jobs, strict=True):
        # Reading the files takes long, and varies little.
        count = 1 if name == "eval from the files" else rounds
        runs = [[_measure(*job) for job in pair] for _ in range(count)]
        work = " | ".join(f"{median(run[side][1] for run in runs):.3f}" for side in (0, 1))
        ratios = sorted(then[1] / now[1] for now, then in runs)
        spread = f"{median(ratios):.2f}x ({ratios[0]:.2f} to {ratios[-1]:.2f})"
        whole = median(sum(then) / sum(now) for now, then in runs)
        print(f"| {name} | {work} | {spread} | {whole:.2f}x |", flush=True)


def _measure(tree: Path, arguments: Sequence[str]) -> list[float]:
    command = [sys.executable, __file__, *arguments]
    variables = os.environ | {"PYTHONPATH": str(tree), "OPENBLAS_NUM_THREADS": "1"}
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{arguments[0]} failed in {tree}:\n{done.stderr}")
    seconds: list[float] = json.loads(done.stdout)
    return seconds


def _work(arguments: list[str]) -> list[float]:
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    from drive import Drive
    from drive.cli import main

    if arguments != ["reset"]:
        importlib.import_module(f"drive.cli.{arguments[0]}")
    imported = time.process_time()
    if arguments == ["reset"]:
        Drive(num_agents=1024, town_style="lively", offroad_rule="area", lane_changes=True).reset()
    else:
        with contextlib.redirect_stdout(sys.stderr):
            if status := main(arguments):
                sys.exit(status)
    return [imported, time.process_time() - imported]


if __name__ == "__main__":
    print(json.dumps(_work(sys.argv[1:])))
