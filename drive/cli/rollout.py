"""`drive rollout`"""

import argparse

from drive.cli.options import counted, given_settings, positive, print_result
from drive.cli.playing import add_policy_arguments, given_env_class, given_policies, spare_inputs
from drive.rollout import DEFAULT_EPISODES, roll_out

RATES = ("score", "arrival_score", "completion_rate", "collision_rate", "offroad_rate")
ROUTE_RATES = ("driving_score", "route_progress", "ttc_compliance", "speed_compliance", "comfort")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_policy_arguments(parser, "random")
    parser.add_argument(
        "--steps", type=positive, help=f"default: {DEFAULT_EPISODES} times the longest episode"
    )
    parser.add_argument(
        "--out", metavar="FILE", help="save observations, actions, rewards and poses"
    )


def run(args: argparse.Namespace) -> None:
    policy, _, _ = given_policies(args)
    settings, env_class = given_settings(args)["env"], given_env_class(args)
    outputs = [] if args.out is None else [args.out]
    spare_inputs(args, outputs, settings, env_class, policy)
    try:
        result = roll_out(policy, args.steps, args.seed, settings, args.out, env_class)
    except OSError as error:
        if hasattr(error, "result"):
            print_result(args, error.result, _summary(error.result), outputs)
        raise
    print_result(args, result, _summary(result), outputs)


def _summary(result: dict) -> str:
    lines = [
        f"{result['agent_steps']:,} agent-steps with policy {result['policy']}, "
        f"{result['agent_steps_per_second']:,} a second in the simulator"
    ]
    if result["n"]:
        keys = ROUTE_RATES if "driving_score" in result else RATES
        rates = ", ".join(f"{key} {result[key]:.3f}" for key in keys)
        lines.append(f"{counted(result['n'], 'episode')}: {rates}")
    else:
        lines.append(
            "no episode was scored: --steps must span a whole episode that no resample cuts"
        )
    if result["skipped_scenes"]:
        lines.append(f"{counted(result['skipped_scenes'], 'scene')} skipped; drive info says why")
    return "\n".join([*lines, f"digest {result['digest']}"])
