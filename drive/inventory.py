"""What the scenes at a path hold, and how many agents an env would find in them."""

from __future__ import annotations

import contextlib
from collections import Counter
from functools import partial
from typing import Any

from drive._core import Map
from drive.config.env import EnvConfig
from drive.env.pool import count_drivers, why_no_drivers
from drive.errors import SceneError
from drive.scenes.heights import height_warnings
from drive.scenes.load import Source, open_pack
from drive.scenes.maps import build_map
from drive.scenes.readers.formats import Format
from drive.scenes.scene import ObjectType
from drive.scenes.survey import Failure, or_failure, survey
from drive.terminal.progress import Progress
from drive.workers.parallel import ordered_map


def take_inventory(
    paths: list[str], config: EnvConfig, workers: int | None = None
) -> dict[str, Any]:
    """Read every scene, and return the report that `drive info --json` prints."""
    found = survey(paths)
    del found.sources[config.num_maps or len(found.sources) :]
    scenes, failures = [], found.failures
    describe = partial(or_failure, partial(_describe, config))
    results = ordered_map(describe, found.sources, workers=workers or found.workers())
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
    return {
        "path": ", ".join(paths),
        "scenes": len(scenes),
        "formats": Counter(scene["format"] for scene in scenes),
        "objects": sum((scene["objects"] for scene in scenes), Counter()),
        "roads": sum((scene["roads"] for scene in scenes), Counter()),
        "signals": sum(scene["signals"] for scene in scenes),
        "control_mode": config.control_mode,
        "controllable_agents": sum(scene["controllable_agents"] for scene in scenes),
        "repeated_ids": len(scenes) - len({scene["id"] for scene in scenes}),
        "skipped": [
            {key: scene[key] for key in ("id", "file", "reason")}
            for scene in scenes
            if scene["reason"]
        ],
        "warnings": _remarks(scenes, "warnings"),
        "notes": _remarks(scenes, "notes"),
        "failed": [failure._asdict() for failure in failures],
        "ignored": [{"file": str(file), "is": what} for file, what in found.strays],
        "details": scenes,
    }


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
        "warnings": height_warnings(scene),
        "notes": list(scene.notes),
    }


def _remarks(scenes: list[dict[str, Any]], key: str) -> list[dict[str, str]]:
    return [
        {"id": scene["id"], "file": scene["file"], "text": text}
        for scene in scenes
        for text in scene[key]
    ]
