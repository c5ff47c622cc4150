"""`drive train`"""

import argparse
import shlex
from typing import Any

from drive.cli.options import (
    add_common_arguments,
    add_env_class_argument,
    given_settings,
    positive,
    print_result,
)
from drive.config.run import GROUPS, RunConfig
from drive.stats import main_score
from drive.train.launch import launch, planned


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common_arguments(parser)
    add_env_class_argument(parser)
    parser.set_defaults(seed=None)  # so that the config's or the resumed run's stands
    parser.add_argument("--out", metavar="DIR", help="the run's folder; default runs/1, runs/2 ...")
    parser.add_argument("--minutes", type=float, help="train for so long, resumes included")
    parser.add_argument("--steps", type=positive, help="train for so many unmasked agent-steps")
    parser.add_argument("--resume", action="store_true", help="carry on from --out's checkpoint")
    parser.add_argument(
        "--init", metavar="POLICY", help="start from the weights of a run, an .npz or pretrained"
    )
    parser.add_argument(
        "--clone-only", action="store_true", help="imitate the logs or --train.anchor, without PPO"
    )
    parser.epilog = (
        "Set anything else with --env.KEY, --vec.KEY, --policy.KEY or --train.KEY VALUE; "
        "docs/settings.md lists them."
    )


def run(args: argparse.Namespace) -> int:
    flags_alone = argparse.Namespace(**vars(args) | {"config": None})
    tables = given_settings(flags_alone, GROUPS)
    if args.env_class is not None:
        tables["vec"]["env_class"] = args.env_class
    flags = {key: getattr(args, key) for key in ("seed", "steps", "minutes", "init")}
    shortcuts = {"train": {key: value for key, value in flags.items() if value is not None}}
    with planned(args.out, args.resume, args.config, tables, shortcuts, args.clone_only) as plan:
        outcome = launch(plan)
    if outcome.rank == 0:
        print_result(args, outcome.result, _summary(outcome.result, plan.config))
    return 128 + outcome.signal if outcome.signal else 0


def _summary(result: dict[str, Any], config: RunConfig) -> str:
    line = (
        f"{result['steps']:,} agent-steps in {result['seconds']:,.0f} s, "
        f"{result['agent_steps_per_second']:,} a second"
    )
    if "cloned_steps" in result:
        line = f"cloned from {result['cloned_steps']:,} agent-steps in {result['seconds']:,.0f} s"
    if result["n"]:
        line += f"; {main_score(result)} {result[main_score(result)]:.3f} in the last updates"
    if result.get("best_eval_score") is not None:
        line += f"; best.npz scores {result['best_eval_score']:.3f} in validation"
    then = ["train", "--resume", "--out"] if result["interrupted"] else ["eval", "--policy"]
    then.append(result["out"])
    if config.env.task != "goal" and not result["interrupted"]:
        then += ["--task", config.env.task]
    if not config.policy.built_in:
        then += ["--policy.network", config.policy.network]
    if config.vec.env_class:
        then += ["--env-class", config.vec.env_class]
    return f"{line}\nsaved; next: drive {shlex.join(then)}"
