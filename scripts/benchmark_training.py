"""Times `drive train` on the CPU, on a GPU if there is one, and in another checkout."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import torch

from drive.config.env import EnvConfig
from drive.config.toml import read_config
from drive.evaluation import evaluate

ROOT = Path(__file__).resolve().parents[1]
# Today's defaults, which earlier releases need to be told.
RULES = ("--env.offroad_rule", "area", "--env.lane_changes", "true")


class Contender(NamedTuple):
    name: str
    tree: Path
    device: str
    map_dir: Path | None
    flags: tuple[str, ...] = ()


def flags_for_preset_of(tree: Path) -> tuple[str, ...]:
    """They make this checkout train on the env of another's default preset."""
    ours = read_config("default")["env"]
    # A checkout that has the preset `smooth` picks it by itself, as this one does.
    if not (tree / "configs" / "smooth.toml").exists():
        ours |= read_config("smooth")["env"]
    theirs = vars(EnvConfig()) | read_config(tree / "configs" / "default.toml")["env"]
    return tuple(
        f"--env.{key}={json.dumps(theirs[key])}" for key in ours if ours[key] != theirs[key]
    )


def measure(contender: Contender, args: argparse.Namespace, flags: list[str], seed: int) -> Any:
    """Agent-steps a second in all and in the updates after the first, and the policy's scores."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "drive", "train", "--json", "--out", out, *RULES]
        command += ["--steps", str(args.steps), "--seed", str(seed)]
        command += ["--train.device", contender.device, *contender.flags, *flags]
        command += ["--map-dir", str(contender.map_dir.resolve())] if contender.map_dir else []
        # With -P, the current folder cannot take the place of the contender's.
        command.insert(1, "-P")
        variables = os.environ | {"PYTHONPATH": str(contender.tree.resolve())}
        done = subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=False)
        if done.returncode:
            sys.exit(f"training failed for {contender.name}")
        result = json.loads(done.stdout)
        rows = list(map(json.loads, Path(out, "metrics.jsonl").read_text().splitlines()))
        if len(rows) < 2:
            sys.exit("a run was over after one update: raise --steps")
        steps, seconds = (rows[-1][key] - rows[0][key] for key in ("steps", "seconds"))
        figures = {"whole": result["agent_steps_per_second"], "updates": steps / seconds}
        figures["return"] = result.get("episode_return")
        if args.eval_map_dir:
            figures["score"] = evaluate(out, map_dir=args.eval_map_dir).summary()["score"]
        return figures


def report(runs: dict[Contender, list[Any]]) -> None:
    print("| | Agent-steps a second | Ratio | In updates alone | Ratio | Return | Score |")
    print("|---|---|---|---|---|---|---|")
    first: dict[str, float] = {}
    for contender, rounds in runs.items():
        cells = [contender.name]
        for key in ("whole", "updates"):
            speed = statistics.median(figures[key] for figures in rounds)
            cells += [f"{speed:,.0f}", f"{speed / first.setdefault(key, speed):.2f}"]
        for key in ("return", "score"):
            cells.append(", ".join(f"{f[key]:.3f}" for f in rounds if f.get(key) is not None))
        print(f"| {' | '.join(cells)} |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog="Other flags go to drive train.", allow_abbrev=False
    )
    add = parser.add_argument
    add("--map-dir", type=Path, help="the scenes; default generated towns")
    add("--steps", type=int, default=20_000_000, help="agent-steps of each run")
    add("--rounds", type=int, default=1, help="runs of each, with seeds from 0; speeds are medians")
    add("--against", type=Path, metavar="CHECKOUT", help="another one, built; both use its preset")
    add("--against-map-dir", type=Path, help="the same scenes in a pack which that one wrote")
    add("--eval-map-dir", type=Path, help="score each policy on these scenes")
    args, flags = parser.parse_known_args()

    contenders: list[Contender] = []
    alike: tuple[str, ...] = ()
    if args.against:
        if not (args.against / "drive").is_dir():  # or the installed package would stand in for it
            parser.error(f"--against: {args.against} is no checkout of drive")
        scenes = args.against_map_dir or args.map_dir
        contenders.append(Contender(f"CPU, {args.against}", args.against, "cpu", scenes))
        alike = flags_for_preset_of(args.against)
    contenders.append(Contender("CPU", ROOT, "cpu", args.map_dir, alike))
    if torch.cuda.is_available():
        contenders.append(
            Contender(torch.cuda.get_device_name(), ROOT, "cuda", args.map_dir, alike)
        )
    else:
        print("torch finds no GPU, so only the CPU is timed", file=sys.stderr)
    runs: dict[Contender, list[Any]] = {contender: [] for contender in contenders}
    for seed in range(args.rounds):
        for contender, rounds in runs.items():
            rounds.append(measure(contender, args, flags, seed))
    report(runs)


if __name__ == "__main__":
    main()
