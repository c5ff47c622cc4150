"""`drive rollout`"""

import argparse
import contextlib
import time
import zlib

from drive.cli.options import add_common_arguments, counted, given_settings, positive, print_result
from drive.env import Drive
from drive.policies.load import BUILT_IN, load_policy
from drive.stats import EpisodeMeans
from drive.storage.rollout import RolloutWriter
from drive.system.files import check_writable
from drive.system.progress import Progress

RATES = ("score", "completion_rate", "collision_rate", "offroad_rate")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common_arguments(parser)
    names = ", ".join(BUILT_IN)
    parser.add_argument(
        "--policy", default="random", help=f"a run's folder, pretrained, {names}; default random"
    )
    parser.add_argument("--steps", type=positive, default=910, help="default 910")
    parser.add_argument("--out", metavar="FILE", help="save observations, actions and rewards")


def run(args: argparse.Namespace) -> None:
    if args.out is not None:
        check_writable(args.out)
    policy = load_policy(args.policy)
    settings = {**policy.env_settings, **given_settings(args)["env"]}
    with contextlib.ExitStack() as stack:
        env = stack.enter_context(Drive(seed=args.seed, **settings))
        env.reset()
        act = policy.start(env, args.seed)
        writer = args.out and stack.enter_context(RolloutWriter(args.out, env, args.steps))
        progress = stack.enter_context(Progress("rollout", args.steps, "steps"))
        episodes = EpisodeMeans()
        digest = zlib.crc32(env.observations.data)
        agent_steps, seconds = 0, 0.0
        for _ in range(args.steps):
            actions = act()
            agent_steps += int(env.masks.sum())
            if writer:
                writer.before_step(actions)
            started = time.perf_counter()
            *arrays, infos = env.step(actions)
            seconds += time.perf_counter() - started
            if writer:
                writer.after_step()
            for array in (*arrays, env.masks):
                digest = zlib.crc32(array.data, digest)  # type: ignore[attr-defined]
            episodes.add(infos)
            progress.advance()
        result = episodes.report() | {
            "policy": policy.name,
            "steps": args.steps,
            "agent_steps": agent_steps,
            "agent_steps_per_second": round(agent_steps / seconds),
            "resample_count": env.resample_count,
            "skipped_scenes": len(env.skipped_scenes),
            "digest": f"{digest:08x}",
        }
    print_result(args, result, _summary(result))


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
