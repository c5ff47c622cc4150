"""What the stagger does to training: scene changes and loss spikes per PPO update.

python scripts/stagger_study.py --out docs/stagger_study.png
"""

import argparse
import contextlib
from dataclasses import dataclass

import numpy as np
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray

from drive.cli.options import positive
from drive.config.run import RunConfig
from drive.config.toml import Tables
from drive.env.sampler import group_rows, resample_ticks
from drive.terminal.progress import Progress
from drive.train.plan import Plan
from drive.train.ppo import Trainer
from drive.train.ranks import Ranks

CASES = {
    "stagger off": {"stagger": False, "resample_groups": 1},
    "stagger on": {"stagger": True, "resample_groups": 1},
    "on, 4 groups": {"stagger": True, "resample_groups": 4},
}
RESAMPLE_FREQUENCY = 910
# The study's own task, so that its figures do not move with the presets.
TASK: Tables = {
    "env": {
        "observation": "rays",
        "max_controls": 0,
        "resample_frequency": RESAMPLE_FREQUENCY,
        "min_goal_distance": 10.0,
        "max_goal_distance": 80.0,
        "random_init_steps": 50,
        "random_spawn": 0.3,
        "collision_behavior": "remove",
        "offroad_behavior": "remove",
        "reward_progress": 0.02,
        "reward_vehicle_collision": -4.0,
        "reward_offroad_collision": -3.0,
    },
    "train": {
        "minutes": 10,
        "weight_decay": 0.05,
        "vf_coef": 1.0,
        "ent_coef": 0.005,
        "mirror": True,
    },
}
WINDOW = 9  # updates in the running median that a spike is measured against
Series = NDArray[np.float64]


@dataclass(frozen=True)
class Trace:
    """One entry per update of a training run."""

    changed: Series  # the share of rows that got a new scene
    value_loss: Series
    score: Series

    def spikes(self) -> Series:
        """The value loss over its running median, without the first quarter of the run."""
        padded = np.pad(self.value_loss, WINDOW // 2, mode="reflect")
        medians = np.median(np.lib.stride_tricks.sliding_window_view(padded, WINDOW), axis=1)
        return (self.value_loss / medians)[len(medians) // 4 :]


def changed_share(config: RunConfig, before: list[int], after: list[int]) -> float:
    """The share of rows whose group's turn lay between each env's two ticks."""
    period, sizes = RESAMPLE_FREQUENCY, group_rows(config.env)
    rows = sum(
        sizes[group]
        for old, new in zip(before, after, strict=True)
        for tick, group in resample_ticks(period, len(sizes)).items()
        if 0 < (tick - old) % period <= (new - old) % period
    )
    return rows / (len(before) * config.env.num_agents)


def trace(case: dict[str, object], seed: int, args: argparse.Namespace) -> Trace:
    env = {"num_agents": args.agents, "num_maps": args.towns, **case}
    study = {
        "env": env,
        "vec": {"num_envs": 16},
        "policy": {"hidden_size": 64, "layers": 2},
        "train": {"seed": seed, "horizon": 32, "anneal_lr": False},
    }
    config = RunConfig.resolve(TASK, study)
    rows = []
    with Ranks("cpu") as ranks, contextlib.closing(Trainer(Plan(config), ranks)) as trainer:
        for _ in range(args.updates):
            before = trainer.vec.get_env_attr("tick")
            infos = trainer.collect()
            changed = changed_share(config, before, trainer.vec.get_env_attr("tick"))
            episodes = sum(info["n"] for info in infos)
            successes = sum(info["n"] * info["score"] for info in infos)
            score = successes / episodes if episodes else np.nan
            rows.append((changed, trainer.learn()["value_loss"], score))
    return Trace(*np.array(rows).T)


def table(traces: dict[str, list[Trace]]) -> str:
    columns = {
        "Largest share changing scene": lambda run: run.changed.max(),
        "Largest spike": lambda run: run.spikes().max(),
        "Roughness": lambda run: np.log(run.spikes()).std(),
        "Final score": lambda run: np.nanmean(run.score[-max(len(run.score) // 4, 3) :]),
    }
    lines = ["| | " + " | ".join(columns) + " |", "|---" * (len(columns) + 1) + "|"]
    for name, runs in traces.items():
        figures = ([measure(run) for run in runs] for measure in columns.values())
        cells = (f"{np.mean(each):.2f} ({min(each):.2f} to {max(each):.2f})" for each in figures)
        lines.append(f"| {name} | " + " | ".join(cells) + " |")
    return "\n".join(lines)


def plot(traces: dict[str, list[Trace]], path: str) -> None:
    figure = Figure(figsize=(11, 5), layout="constrained")
    grid = figure.subplots(2, len(traces), sharex=True, sharey="row")
    for (name, runs), (top, bottom) in zip(traces.items(), grid.T, strict=True):
        for seed, run in enumerate(runs):
            top.plot(run.changed, linewidth=1, label=f"seed {seed}")
            bottom.semilogy(run.value_loss, linewidth=1)
        top.set_title(name)
        bottom.set_xlabel("PPO update")
    grid[0, 0].set_ylabel("share of rows changing scene")
    grid[1, 0].set_ylabel("value loss")
    grid[0, -1].legend()
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--out", default="stagger_study.png", help="the plot")
    parser.add_argument("--seeds", type=positive, default=3)
    parser.add_argument("--updates", type=positive, default=200)
    parser.add_argument("--agents", type=positive, default=64, help="rows in each of the 16 envs")
    parser.add_argument("--towns", type=positive, default=64)
    args = parser.parse_args()
    torch.set_num_threads(1)
    traces: dict[str, list[Trace]] = {name: [] for name in CASES}
    with Progress("stagger study", len(CASES) * args.seeds, "runs") as progress:
        for name, case in CASES.items():
            for seed in range(args.seeds):
                traces[name].append(trace(dict(case), seed, args))
                progress.advance()
    plot(traces, args.out)
    print(table(traces))


if __name__ == "__main__":
    main()
