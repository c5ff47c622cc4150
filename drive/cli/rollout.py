"""`drive rollout`"""

import argparse

from drive.cli.options import add_common_arguments, counted, given_settings, positive, print_result
from drive.cli.playing import spare_inputs
from drive.evaluation.rollout import roll_out
from drive.policies.load import BUILT_IN, load_policy

RATES = ("score", "completion_rate", "collision_rate", "offroad_rate")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common_arguments(parser)
    names = ", ".join(BUILT_IN)
    parser.add_argument(
        "--policy", default="random", help=f"a run's folder, pretrained, {names}; default random"
    )
    parser.add_argument("--steps", type=positive, default=910, help="default 910")
    parser.add_argument(
        "--out", metavar="FILE", help="save observations, actions, rewards and poses"
    )


def run(args: argparse.Namespace) -> None:
    settings = given_settings(args)["env"]
    outputs = [] if args.out is None else [args.out]
    spare_inputs(args, outputs, settings)
    result = roll_out(load_policy(args.policy), args.steps, args.seed, settings, args.out)
    print_result(args, result, _summary(result), outputs)


def _summary(result: dict) -> str:
    lines = [
        f"{result['agent_steps']:,} agent-steps with policy {result['policy']}, "
        f"{result['agent_steps_per_second']:,} a second in the simulator"
    ]
    if result["n"]:
        rates = ", ".join(f"{key} {result[key]:.3f}" for key in RATES)
        lines.append(f"{counted(result['n'], 'episode')}: {rates}")
    else:
        lines.append("no episode was scored: --steps or resample_frequency cut all of them short")
    if result["skipped_scenes"]:
        lines.append(f"{counted(result['skipped_scenes'], 'scene')} skipped; drive info says why")
    return "\n".join([*lines, f"digest {result['digest']}"])
