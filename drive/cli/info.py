"""`drive info`"""

import argparse
import contextlib
from collections import Counter
from functools import partial
from typing import Any

from drive._core import Map
from drive.cli.options import add_common_arguments, given_settings, positive, print_result
from drive.config.env import EnvConfig
from drive.env.pool import count_drivers, why_no_drivers
from drive.errors import ConfigError, SceneError
from drive.scenes.load import Source, open_pack
from drive.scenes.maps import build_map
from drive.scenes.readers.formats import Format
from drive.scenes.scene import ObjectType
from drive.scenes.survey import Failure, or_failure, survey
from drive.system.progress import Progress
from drive.workers.parallel import ordered_map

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
    path = str(config.map_dir) if args.path is None else args.path

    found = survey([path])
    del found.sources[config.num_maps or len(found.sources) :]
    scenes, failures = [], found.failures
    describe = partial(or_failure, partial(_describe, config))
    results = ordered_map(describe, found.sources, workers=args.workers or found.workers())
    with contextlib.ExitStack() as stack:
        stack.enter_context(contextlib.closing(results))
        many = len(found.sources) > 1
        progress = many and stack.enter_context(Progress("info", len(found.sources), "scenes"))
        for result in results:
            if isinstance(result, Failure):
                failures.append(result)
            else:
                scenes.append(result)
            if progress:
                progress.advance()
    if not scenes and len(failures) == 1:
        raise SceneError(failures[0].error)

    report = {
        "path": path,
        "scenes": len(scenes),
        "formats": Counter(scene["format"] for scene in scenes),
        "objects": _total(scenes, "objects"),
        "roads": _total(scenes, "roads"),
        "signals": sum(scene["signals"] for scene in scenes),
        "control_mode": config.control_mode,
        "controllable_agents": sum(scene["controllable_agents"] for scene in scenes),
        "repeated_ids": len(scenes) - len({scene["id"] for scene in scenes}),
        "skipped": [
            {key: scene[key] for key in ("id", "file", "reason")}
            for scene in scenes
            if scene["reason"]
        ],
        "failed": [failure._asdict() for failure in failures],
        "ignored": [{"file": str(file), "is": what} for file, what in found.strays],
        "details": scenes,
    }
    print_result(args, report, _summary(report))
    return 1 if failures else 0


def _describe(config: EnvConfig, source: Source) -> dict[str, Any]:
    scene = source.read()
    packed = source.format is Format.PACK
    data = open_pack(source.path).map_bytes(source.index) if packed else build_map(scene)
    indexed = Map(data)
    drivers = count_drivers(indexed, config)
    return {
        "id": scene.id,
        "file": str(source.path),
        "format": source.format.value,
        "steps": scene.tracks.steps,
        "objects": Counter(ObjectType(kind).name.lower() for kind in scene.tracks.type.tolist()),
        "roads": Counter(road.kind for road in scene.roads),
        "signals": len(scene.signals),
        "spawns_drivers": scene.spawn_drivers or not len(scene.tracks),
        "controllable_agents": drivers,
        "reason": None if drivers else why_no_drivers(indexed, config),
    }


def _total(scenes: list[dict[str, Any]], key: str) -> Counter[str]:
    total: Counter[str] = Counter()
    for scene in scenes:
        total.update(scene[key])
    return total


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
