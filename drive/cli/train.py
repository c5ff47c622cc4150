"""`drive train`"""

import argparse
import os
from pathlib import Path
from typing import Any

from drive.cli.options import add_common_arguments, given_settings, positive, print_result
from drive.config.run import GROUPS, RunConfig
from drive.config.toml import Tables, presets, read_config
from drive.errors import ConfigError
from drive.puffer import import_pufferlib
from drive.storage.checkpoint import CHECKPOINT_FILE, Checkpoint, check_view
from drive.system.console import warn
from drive.system.files import user_path
from drive.train.folder import check_unused, read_resumable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_common_arguments(parser)
    parser.set_defaults(seed=None)  # so that the config's or the resumed run's stands
    parser.add_argument("--out", metavar="DIR", help="the run's folder; default runs/1, runs/2 ...")
    parser.add_argument("--minutes", type=float, help="train for so long, resumes included")
    parser.add_argument("--steps", type=positive, help="train for so many unmasked agent-steps")
    parser.add_argument("--resume", action="store_true", help="carry on from --out's checkpoint")
    parser.epilog = (
        "Set anything else with --env.KEY, --vec.KEY, --policy.KEY or --train.KEY VALUE; "
        "docs/settings.md and docs/training.md list them."
    )


def run(args: argparse.Namespace) -> int:
    given = given_settings(args, GROUPS)
    flags = {key: getattr(args, key) for key in ("seed", "steps", "minutes")}
    from_flags = {key: value for key, value in flags.items() if value is not None}
    layers = [given, {"train": from_flags}]
    out, start = _folder(args), None
    if args.resume:
        start = read_resumable(out)
        config = _resumed_config(start, layers, out)
    else:
        check_unused(out)
        config = RunConfig.resolve({} if _names_preset(args) else read_config(_default()), *layers)
    if 0 < config.env.resample_frequency < config.env.episode_length:
        warn(
            f"no episode will be scored, as resample_frequency ({config.env.resample_frequency}) "
            f"cuts all short of episode_length ({config.env.episode_length})"
        )

    # Threads that spin while they wait get many times slower once another program takes a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    import_pufferlib("pufferlib.pytorch")  # says how to get it, before anything imports torch
    from drive.train.run import train

    outcome = train(config, out, start)
    at = outcome.position
    result = outcome.recent | {
        "out": str(out),
        "steps": at.steps,
        "updates": at.updates,
        "seconds": round(at.seconds, 3),
        "agent_steps_per_second": round(at.steps / at.seconds),
        "interrupted": bool(outcome.signal),
    }
    if outcome.rank == 0:
        print_result(args, result, _summary(result))
    return 128 + outcome.signal if outcome.signal else 0


def _default() -> Path:
    return presets()["default"]  # by its path, as a file named "default" may lie here


def _names_preset(args: argparse.Namespace) -> bool:
    if not args.config:
        return False
    path = user_path(args.config)
    return not path.is_file() or any(map(path.samefile, presets().values()))


def _folder(args: argparse.Namespace) -> Path:
    if args.out:
        return user_path(args.out)
    if args.resume or args.out is not None:
        raise ConfigError("--out must name the run's folder")
    taken = [int(run.name) for run in Path("runs").glob("*") if run.name.isdecimal()]
    return Path("runs", str(max(taken, default=0) + 1))


def _resumed_config(start: Checkpoint, layers: list[Tables], out: Path) -> RunConfig:
    stored = start.meta.config or {}
    before, config = RunConfig.resolve(stored), RunConfig.resolve(stored, *layers)
    name = os.fspath(out / CHECKPOINT_FILE)
    check_view(start.meta.env, config.env, name)
    check_view(before.policy.to_dict(), config.policy, name)
    check_view({"optimizer": before.train.optimizer}, config.train, name)
    return config


def _summary(result: dict[str, Any]) -> str:
    line = (
        f"{result['steps']:,} agent-steps in {result['seconds']:,.0f} s, "
        f"{result['agent_steps_per_second']:,} a second"
    )
    if result["n"]:
        line += f"; score {result['score']:.3f} in the last updates"
    then = "drive train --resume --out" if result["interrupted"] else "drive eval --policy"
    return f"{line}\nsaved; next: {then} {result['out']}"
