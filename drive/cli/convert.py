"""`drive convert`"""

import argparse
import time
from collections.abc import Mapping
from typing import Any

from drive.cli.options import add_common_arguments, counted, given_settings, positive, print_result
from drive.config.env import EnvConfig
from drive.config.town_sources import paths_of
from drive.errors import ConfigError
from drive.scenes.convert import HELD_OUT_SHARE, convert
from drive.scenes.survey import Failure
from drive.terminal.console import tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="*", metavar="SRC", help="scene files, folders or packs")
    parser.add_argument("--out", required=True, metavar="PACK", help="the pack to write")
    parser.add_argument(
        "--held-out", metavar="PACK", help="split a share of the scenes off to here"
    )
    parser.add_argument(
        "--held-out-share",
        type=float,
        metavar="SHARE",
        help=f"chosen by scene id and --seed; default {HELD_OUT_SHARE}",
    )
    parser.add_argument(
        "--hardest", type=float, metavar="SHARE", help="keep only the scenes with most interaction"
    )
    parser.add_argument("--workers", type=positive, help="processes; default: up to one a core")
    parser.add_argument("--ray", metavar="ADDRESS", help="work on this Ray cluster instead")
    add_common_arguments(parser)
    parser.epilog = "One pack serves all env settings: only map_dir and num_maps act here."


def run(args: argparse.Namespace) -> int:
    if args.sources and args.map_dir:
        raise ConfigError("give the scenes as SRC or with --map-dir, not both")
    if args.ray is not None and args.workers:
        raise ConfigError("--workers has no effect with --ray, which uses the whole cluster")
    if args.held_out_share is not None and args.held_out is None:
        raise ConfigError("--held-out-share needs --held-out PACK")
    config = EnvConfig.from_mapping(given_settings(args)["env"])
    if not args.sources and config.map_dir is None:
        raise ConfigError("name the scenes to convert: drive convert SRC... --out PACK")
    for _, key, _ in args.overrides:
        if key not in ("map_dir", "num_maps"):
            tell(f"drive: note: a pack does not depend on --env.{key}")

    started = time.perf_counter()
    done = convert(
        args.sources or _paths(config.map_dir),
        args.out,
        workers=args.workers,
        ray_address=args.ray,
        limit=config.num_maps,
        held_out=args.held_out,
        held_out_share=HELD_OUT_SHARE if args.held_out_share is None else args.held_out_share,
        seed=args.seed,
        hardest=args.hardest,
        on_failure=_report,
    )
    result = {
        "out": args.out,
        "scenes": done.scenes,
        "held_out": args.held_out,
        "held_out_scenes": done.held_out,
        "kept": done.kept,
        "resumed": done.resumed,
        "failed": [failure._asdict() for failure in done.failures],
        "ignored_files": done.ignored_files,
        "bytes": done.bytes,
        "seconds": round(time.perf_counter() - started, 3),
    }
    print_result(args, result, _summary(result), filter(None, [args.out, args.held_out]))
    return 1 if done.failures else 0


def _paths(map_dir: Any) -> list[str]:
    if isinstance(map_dir, Mapping):
        tell("drive: note: a pack does not hold the weights of map_dir")
    return paths_of(map_dir, "convert")


def _report(failure: Failure) -> None:
    tell(f"drive: skipped {failure.error}")


def _summary(result: dict) -> str:
    packs = f"{counted(result['scenes'], 'scene')} to {result['out']}"
    if result["held_out"]:
        packs += f" and {result['held_out_scenes']:,} to {result['held_out']}"
    lines = [f"wrote {packs}: {result['bytes'] / 1e6:,.1f} MB in {result['seconds']:,.1f} s"]
    if result["kept"]:
        lines.append(f"{result['kept']:,} of them have no other source, and were kept from before")
    if result["resumed"]:
        lines.append(f"{result['resumed']:,} of them were done by an earlier run")
    if result["ignored_files"]:
        lines.append(f"{counted(result['ignored_files'], 'other file')} ignored; see drive info")
    if result["failed"]:
        lines.append(f"bad files or records skipped, as listed above: {len(result['failed']):,}")
    return "\n".join(lines)
