"""`drive info`"""

import argparse
from collections import Counter
from typing import Any

from drive.cli.options import add_common_arguments, given_settings, positive, print_result
from drive.config.env import EnvConfig
from drive.config.town_sources import paths_of
from drive.errors import ConfigError
from drive.inventory import take_inventory

LISTED = 20  # lines of each list in the text; the JSON has them all


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("path", nargs="?", metavar="PATH", help="a scene file, folder or pack")
    parser.add_argument("--workers", type=positive, help="processes; default: up to one a core")
    add_common_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.path is not None and args.map_dir:
        raise ConfigError("give the scenes as PATH or with --map-dir, not both")
    config = EnvConfig.from_mapping(given_settings(args)["env"])
    if args.path is None and config.map_dir is None:
        raise ConfigError("name a scene file, a folder or a pack: drive info PATH")
    given: Any = config.map_dir
    paths = paths_of(given, "info") if args.path is None else [args.path]
    report = take_inventory(paths, config, args.workers)
    print_result(args, report, _summary(report))
    return 1 if report["failed"] else 0


def _summary(report: dict[str, Any]) -> str:
    scenes = report["details"]
    rows = {
        "scenes": _breakdown(report["formats"]),
        "objects": _breakdown(report["objects"]),
        "roads": _breakdown(report["roads"]),
        "signals": f"{report['signals']:,}",
        "controllable": f"{report['controllable_agents']:,} agents under {report['control_mode']}",
    }
    if len(scenes) == 1:
        rows = {"id": scenes[0]["id"], **rows, "log steps": f"{scenes[0]['steps']:,}"}
    if spawning := sum(scene["spawns_drivers"] for scene in scenes):
        rows["controllable"] += f", counting the most that {spawning:,} scenes spawn"
    if report["repeated_ids"]:
        rows["repeated ids"] = f"{report['repeated_ids']:,}, which the env calls ID#2 and so on"
    lines = [report["path"], *(f"  {name:<14}{value}" for name, value in rows.items())]
    lists = {
        "scenes that will be skipped": [f"{s['id']}: {s['reason']}" for s in report["skipped"]],
        "warnings": [f"{entry['id']}: {entry['text']}" for entry in report["warnings"]],
        "notes": [f"{entry['id']}: {entry['text']}" for entry in report["notes"]],
        "bad files or records": [failure["error"] for failure in report["failed"]],
        "ignored files": [f"{stray['file']}: {stray['is']}" for stray in report["ignored"]],
    }
    for title, entries in lists.items():
        if entries:
            lines += [f"{title}: {len(entries):,}", *(f"  {entry}" for entry in entries[:LISTED])]
        if len(entries) > LISTED:
            lines.append(f"  and {len(entries) - LISTED:,} more; --json lists them all")
    return "\n".join(lines)


def _breakdown(counts: Counter[str]) -> str:
    parts = ", ".join(f"{count:,} {name}" for name, count in counts.most_common())
    return f"{counts.total():,} ({parts})" if counts else "0"
